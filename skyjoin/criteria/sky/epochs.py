"""When a side's positions hold: one Julian year, or a column."""

import re

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjoin import angles, arrays
from skyjoin.criteria.sky import motion_columns
from skyjoin.errors import UsageError
from skyjoin.geometry import peek
from skyjoin.geometry.sky.finder import Finder
from skyjoin.geometry.sky.positions import Reader
from skyjoin.io.columns import names as column_names
from skyjoin.io.columns.tags import DESCRIPTION, EPOCH, MOTION, tag
from skyjoin.io.statistics import Statistics

_J2000_IN_DAYS = {"mjd": 51_544.5, "jd": 2_451_545.0}
FIRST, LAST = angles.EPOCH_RANGE
# VizieR describes a position as "Right ascension (ICRS) at Ep=2016.0".
_DESCRIBED_EPOCH = re.compile(r"(?i)\bep(?:och)?\s*=\s*J?((?:19|20)\d\d(?:\.\d+)?)")


class EpochColumn(msgspec.Struct, frozen=True):
    column: str
    scale: str | None = None
    """`mjd` or `jd`. Without one, it holds Julian years or dates."""
    is_found: bool = False
    """Whether no option named it. Each value's size then tells a year from an MJD or a JD."""

    def __str__(self) -> str:
        return self.column

    def years(self, reader: Reader, is_needed: np.ndarray) -> np.ndarray:
        """NaN for a blank. A value that is no epoch is a fault in the rows that need one, and else blank."""
        years = self._as_written(reader)
        is_wrong = (years < FIRST) | (years > LAST)
        if self.scale:
            problem = f"is no {self.scale.upper()} of the years {FIRST} to {LAST}"
        elif self.is_found:
            problem = "is no epoch, which proper motions need. Give --epoch, --null or --no-motion"
        else:
            problem = (
                f"is no ISO date or Julian year from {FIRST} to {LAST}. For days, add :mjd or :jd to its name"
            )
        reader.reject(is_wrong & is_needed, self.column, problem)
        return np.where(is_wrong, np.nan, years)

    def years_in_groups(self, statistics: Statistics) -> np.ndarray:
        """Bounds on the `years` of each unread group of rows, of shape (2, groups)."""
        numbers = statistics.numbers(self.column)
        years, has_one_scale = numbers, np.ones(len(statistics), bool)
        if self.scale:
            years = _of_days(numbers, self.scale)
        elif self.is_found:
            years, has_one_scale = _of_any_scale(numbers), numbers[1] <= 2 * numbers[0]
        is_known = has_one_scale & (years[0] >= FIRST) & (years[1] <= LAST)
        return np.where(is_known, years, [[FIRST], [LAST]])

    def is_zero(self, reader: Reader) -> np.ndarray:
        """Which rows have the 0 that catalogs write where an epoch does not matter."""
        if pa.types.is_temporal(reader.block.column(self.column).type):
            return np.zeros(len(reader.block), bool)
        return np.asarray(reader.block.floats(self.column)[0] == 0)

    def _as_written(self, reader: Reader) -> np.ndarray:
        given = reader.block.column(self.column)
        if pa.types.is_temporal(given.type):
            return _of_times(given)
        numbers, unread = reader.block.floats(self.column)
        if self.scale:
            reader.reject(unread, self.column, "is not a number")
            return _of_days(numbers, self.scale)
        years = numbers.copy()
        if len(unread):
            # Rows share their epochs, so each distinct one is read once.
            coded = given.take(unread).dictionary_encode()
            known = np.array([angles.parse_epoch(text) for text in coded.dictionary.to_pylist()], float)
            years[unread] = np.nan_to_num(known)[arrays.numbers(coded.indices)]
        return _of_any_scale(years) if self.is_found else years


Epoch = EpochColumn | float


def exists(finder: Finder) -> bool:
    """Whether a side has an epoch, even if several columns could be it."""
    return bool(finder.given.epoch or finder.source.brought("epoch") or columns_of(finder))


def of(finder: Finder) -> Epoch | None:
    """That of `--epoch`, or else any that the input brings or has a column for."""
    if finder.given.epoch:
        return _named(finder, finder.given.epoch)
    if column := finder.source.brought("epoch"):
        year = tag(finder.source.schema.field(column), EPOCH)
        return float(year) if year else EpochColumn(column)
    candidates = columns_of(finder)
    if not candidates:
        return None
    ra = finder.position().names[0]
    # The column may say when the source was seen, and the position have been carried to another epoch.
    if described := _DESCRIBED_EPOCH.search(tag(finder.source.schema.field(ra), DESCRIPTION) or ""):
        return float(described[1])
    column = motion_columns.only_one(candidates, finder, "epoch")
    _refuse_second_position(finder, ra, column)
    return EpochColumn(column, is_found=True)


def _named(finder: Finder, text: str) -> Epoch:
    schema = finder.source.schema
    name, _, scale = text.rpartition(":")
    if text in schema.names or (scale := scale.lower()) not in _J2000_IN_DAYS:
        name, scale = text, ""
    value = angles.parse_epoch(name)
    if value is None or (name.isdecimal() and int(name) <= len(schema)):
        return EpochColumn(finder.named(name, "epoch"), scale or None)
    value = float(_of_days(np.array(value), scale)) if scale else value
    if not FIRST <= value <= LAST:
        raise UsageError(
            f"--epoch{finder.digit} {text!r} must be a Julian year from {FIRST} to {LAST}, an ISO date, or "
            "a column. Days take :mjd or :jd after them."
        )
    return value


def columns_of(finder: Finder) -> list[str]:
    """Those that may hold the side's epochs, by their names and their first values."""
    return [name for name in motion_columns.epochs(finder) if not _numbers_visits(finder, name)]


def _numbers_visits(finder: Finder, column: str) -> bool:
    """Whether a column that is merely called `epoch` holds labels such as 1, 2 and 3, and no times."""
    field = finder.source.schema.field(column)
    if pa.types.is_nested(field.type):
        return True
    if tag(field, MOTION) or column.lower().startswith("ref") or pa.types.is_temporal(field.type):
        return False
    first = peek.first_values(finder.source, [column]).get(column, pa.nulls(0))
    texts = [str(value).replace(",", ".") for value in first.drop_null().unique().to_pylist()]
    texts = [text for text in texts if text.strip().lower() not in ("", "nan", "null")]
    years = _of_any_scale(np.array([angles.parse_epoch(text) for text in texts], float))
    return bool(texts) and not np.any((years >= FIRST) & (years <= LAST))


def _refuse_second_position(finder: Finder, ra: str, epoch_column: str) -> None:
    """VizieR adds positions for the year 2000 to a catalog's own, for which its epochs hold."""
    others = [
        name
        for name in finder.source.visible.schema.names
        if column_names.is_usual("ra", name) and "2000" not in name
    ]
    if "2000" in ra and others:
        raise UsageError(
            f"{finder.source.name}: {epoch_column!r} may be the epoch of {others[0]!r}, and not of {ra!r}. "
            f"Give --epoch{finder.digit} 2000, --epoch{finder.digit} {epoch_column} or --no-motion."
        )


def _of_days(days: np.ndarray, scale: str) -> np.ndarray:
    return np.asarray(2000 + (days - _J2000_IN_DAYS[scale]) / 365.25)


def _of_any_scale(values: np.ndarray) -> np.ndarray:
    """Years, MJDs since 1886 and JDs do not overlap.

    >>> _of_any_scale(np.array([2016.0, 51544.5, 2451545.0, 3.0])).tolist()
    [2016.0, 2000.0, 2000.0, 3.0]
    """
    return np.select([values > 1e6, values > 1e4], [_of_days(values, "jd"), _of_days(values, "mjd")], values)


def _of_times(times: pa.Array) -> np.ndarray:
    microseconds = (
        pc.cast(times, pa.timestamp("us"), safe=False).cast(pa.int64()).cast(pa.float64(), safe=False)
    )
    # J1970.0 is the start of 1970, from which timestamps count.
    return np.asarray(1970 + arrays.numbers(microseconds) / 1e6 / angles.SECONDS_PER_JULIAN_YEAR)
