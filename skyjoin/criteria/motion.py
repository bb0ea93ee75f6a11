"""Proper motions, which carry one side to the other's epoch before any criterion on the sky is applied."""

from collections.abc import Sequence

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from joiner import sphere
from skyjoin import angles, arrays
from skyjoin.errors import UsageError
from skyjoin.geometry.contract import Located
from skyjoin.geometry.sky.columns import Finder, Measure
from skyjoin.geometry.sky.positions import Reader
from skyjoin.io.sources.blocks import Block


class Motion(msgspec.Struct, frozen=True):
    east: Measure
    north: Measure
    from_epoch: float | str
    """A Julian year, or the column that holds it."""
    to_epoch: float

    @property
    def columns(self) -> list[str]:
        epoch = [self.from_epoch] if isinstance(self.from_epoch, str) else []
        return [self.east.column, self.north.column, *epoch]

    def applied(self, block: Block, located: Located) -> Located:
        """A row that lacks its epoch or either part of its motion stays where it is."""
        reader = Reader(block, located.faults)
        start = _epochs(reader, self.from_epoch) if isinstance(self.from_epoch, str) else self.from_epoch
        east, north = (
            reader.degrees(one, np.nan) * (self.to_epoch - start) for one in (self.east, self.north)
        )
        offsets_deg = np.where(np.isfinite(east + north), (east, north), 0)
        ra, dec = sphere.moved(located.positions["ra"], located.positions["dec"], *offsets_deg)
        return Located({"ra": ra, "dec": dec}, located.present, reader.faults)


def of(finders: Sequence[Finder]) -> tuple[Motion | None, ...]:
    """Each side's. If both have proper motions, the right moves."""
    given = [finder.given for finder in finders]
    if any((settings.pmra is None) != (settings.pmdec is None) for settings in given):
        raise UsageError("A proper motion needs both --pmra and --pmdec.")
    movers = [side for side, settings in enumerate(given) if settings.pmra][-1:]
    epochs = [settings.epoch for settings in given]
    if movers and not all(epochs):
        raise UsageError("Proper motions need the epoch of each side. Give --epoch1 and --epoch2.")
    if any(epochs) and not movers:
        raise UsageError("Epochs need proper motions. Give --pmra1 and --pmdec1, or --pmra2 and --pmdec2.")
    # Those of the side that stays are not used, but a wrong name is still a mistake.
    speeds = [_speeds(finder) if finder.given.pmra else () for finder in finders]
    return tuple(
        _motion(finder, speeds[side], _fixed_epoch(finders[1 - side])) if side in movers else None
        for side, finder in enumerate(finders)
    )


def _speeds(finder: Finder) -> tuple[Measure, ...]:
    return tuple(
        finder.measure(getattr(finder.given, option), option, angles.yearly_units_per_degree, "mas/yr")
        for option in ("pmra", "pmdec")
    )


def _motion(finder: Finder, speeds: Sequence[Measure], to_epoch: float) -> Motion:
    east, north = speeds
    text = finder.given.epoch or ""
    is_number = text.isdecimal() and int(text) <= len(finder.source.schema)
    is_column = is_number or angles.parse_epoch(text) is None
    return Motion(east, north, finder.named(text, "epoch") if is_column else _fixed_epoch(finder), to_epoch)


def _fixed_epoch(finder: Finder) -> float:
    year, (first, last) = angles.parse_epoch(finder.given.epoch or ""), angles.EPOCH_RANGE
    if year is None or not first <= year <= last:
        raise UsageError(
            f"--epoch{finder.digit} {finder.given.epoch!r} must be a Julian year from {first} to {last}, "
            "or an ISO date. Only the side that moves may have a column."
        )
    return year


def _epochs(reader: Reader, column: str) -> np.ndarray:
    given = reader.block.column(column)
    if pa.types.is_temporal(given.type):
        years = _julian_years(given)
    else:
        years, unread = reader.block.floats(column)
        if len(unread):
            # Rows share their epochs, so each distinct one is read once.
            coded = given.take(unread).dictionary_encode()
            known = np.array([angles.parse_epoch(text) for text in coded.dictionary.to_pylist()], float)
            years = years.copy()
            years[unread] = np.nan_to_num(known)[arrays.numbers(coded.indices)]
    first, last = angles.EPOCH_RANGE
    reader.reject(
        (years < first) | (years > last), column, f"is no ISO date or Julian year from {first} to {last}"
    )
    return np.asarray(np.clip(years, first, last))


def _julian_years(times: pa.Array) -> np.ndarray:
    microseconds = (
        pc.cast(times, pa.timestamp("us"), safe=False).cast(pa.int64()).cast(pa.float64(), safe=False)
    )
    # J1970.0 is the start of 1970, from which timestamps count.
    return np.asarray(1970 + arrays.numbers(microseconds) / 1e6 / angles.SECONDS_PER_JULIAN_YEAR)
