"""When a side's positions hold: one Julian year, or a column."""

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjoin import angles, arrays
from skyjoin.errors import UsageError
from skyjoin.geometry.sky.columns import Finder
from skyjoin.geometry.sky.positions import Reader
from skyjoin.io.columns.tags import EPOCH, tag

_J2000_IN_DAYS = {"mjd": 51_544.5, "jd": 2_451_545.0}
FIRST, LAST = angles.EPOCH_RANGE


class EpochColumn(msgspec.Struct, frozen=True):
    column: str
    scale: str | None = None
    """`mjd` or `jd`. Without one, it holds Julian years or dates."""

    def years(self, reader: Reader) -> np.ndarray:
        """NaN for a blank."""
        given = reader.block.column(self.column)
        if pa.types.is_temporal(given.type):
            years = _of_times(given)
        elif self.scale:
            days, unread = reader.block.floats(self.column)
            reader.reject(unread, self.column, "is not a number")
            years = 2000 + (days - _J2000_IN_DAYS[self.scale]) / 365.25
        else:
            years, unread = reader.block.floats(self.column)
            if len(unread):
                # Rows share their epochs, so each distinct one is read once.
                coded = given.take(unread).dictionary_encode()
                known = np.array([angles.parse_epoch(text) for text in coded.dictionary.to_pylist()], float)
                years = years.copy()
                years[unread] = np.nan_to_num(known)[arrays.numbers(coded.indices)]
        problem = (
            f"is no ISO date or Julian year from {FIRST} to {LAST}. For days, add :mjd or :jd to its name"
        )
        problem = f"is no {self.scale.upper()} of the years {FIRST} to {LAST}" if self.scale else problem
        reader.reject((years < FIRST) | (years > LAST), self.column, problem)
        return np.asarray(np.clip(years, FIRST, LAST))


Epoch = EpochColumn | float


def of(finder: Finder) -> Epoch | None:
    """That of `--epoch`, or else any that the input brings."""
    text, schema = finder.given.epoch, finder.source.schema
    if not text:
        column = finder.source.brought("epoch")
        year = column and tag(schema.field(column), EPOCH)
        return float(year) if year else EpochColumn(column) if column else None
    name, _, scale = text.rpartition(":")
    if text in schema.names or (scale := scale.lower()) not in _J2000_IN_DAYS:
        name, scale = text, ""
    value = angles.parse_epoch(name)
    if value is None or (name.isdecimal() and int(name) <= len(schema)):
        return EpochColumn(finder.named(name, "epoch"), scale or None)
    value = 2000 + (value - _J2000_IN_DAYS[scale]) / 365.25 if scale else value
    if not FIRST <= value <= LAST:
        raise UsageError(
            f"--epoch{finder.digit} {text!r} must be a Julian year from {FIRST} to {LAST}, an ISO date, or "
            "a column. Days take :mjd or :jd after them."
        )
    return value


def _of_times(times: pa.Array) -> np.ndarray:
    microseconds = (
        pc.cast(times, pa.timestamp("us"), safe=False).cast(pa.int64()).cast(pa.float64(), safe=False)
    )
    # J1970.0 is the start of 1970, from which timestamps count.
    return np.asarray(1970 + arrays.numbers(microseconds) / 1e6 / angles.SECONDS_PER_JULIAN_YEAR)
