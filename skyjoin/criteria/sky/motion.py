"""What moves a side before any criterion on the sky is applied: its proper motions, and a shift.

Where all its partners have one epoch, a side goes there as it is read. Otherwise the side *drifts*: its rows
carry `speed` (degrees a year) and `heading_pa`, every side's carry `epoch`, and each pair moves on its own.
"""

from collections.abc import Sequence

import msgspec
import numpy as np

from joiner import sphere
from joiner.pairs import LEFT, RIGHT
from skyjoin import angles
from skyjoin.criteria.sky import epochs
from skyjoin.criteria.sky.epochs import Epoch, EpochColumn
from skyjoin.errors import UsageError
from skyjoin.geometry.contract import Located, Reach
from skyjoin.geometry.rows import Rows
from skyjoin.geometry.sky import positions
from skyjoin.geometry.sky.columns import Measure, SkyColumns
from skyjoin.geometry.sky.geometry import conversion_of
from skyjoin.geometry.sky.positions import Reader
from skyjoin.io.sources.blocks import Block
from skyjoin.io.statistics import Statistics

# Ten times that of Barnard's star.
_MOST_ARCSEC_A_YEAR = 100
_FILL_VALUES = (-99, -99.9, -99.99, -999, -999.9, -999.99, -9999, -9999.9, -9999.99, 999, 999.9, 999.99, 9999)
# A direction is converted by converting a point so far along it.
_STEP_DEG = 1e-3


class Speeds(msgspec.Struct, frozen=True):
    """The columns of a side's proper motions."""

    east: Measure
    north: Measure
    frame: str | None = None
    """`equatorial` or `galactic`, if they are along other axes than those of `position`."""
    position: SkyColumns | None = None
    is_found: bool = False
    """Whether no option named them."""

    def read(self, reader: Reader, ra: np.ndarray, dec: np.ndarray) -> tuple[np.ndarray, ...]:
        """Degrees a year east and north in the position's frame, 0 for none, and which were fill values."""
        east, north = reader.degrees(self.east, np.nan), reader.degrees(self.north, np.nan)
        is_fill = np.hypot(east, north) > _MOST_ARCSEC_A_YEAR / 3600
        if self.is_found:
            is_fill |= (east == north) & np.isin(np.round(east * self.east.per_degree, 2), _FILL_VALUES)
        east, north = np.where(np.isfinite(east + north) & ~is_fill, (east, north), 0)
        if self.frame:
            turn = np.radians(self._bearing_of_north_deg(ra, dec))
            sin, cos = np.sin(turn), np.cos(turn)
            east, north = east * cos - north * sin, east * sin + north * cos
        return east, north, is_fill

    def fastest_in_groups(self, statistics: Statistics) -> np.ndarray:
        """For each unread group of rows, a speed in degrees a year that no row is moved faster than."""
        east, north = (
            np.abs(statistics.numbers(measure.column)).max(axis=0) / measure.per_degree
            for measure in (self.east, self.north)
        )
        return np.asarray(np.fmin(np.hypot(east, north), _MOST_ARCSEC_A_YEAR / 3600))

    def _bearing_of_north_deg(self, ra: np.ndarray, dec: np.ndarray) -> np.ndarray:
        """Where the north of the position's frame points, in the frame of the motions."""
        assert self.position
        points = [(ra, dec), sphere.moved_north(ra, dec, _STEP_DEG)]
        if to_icrs := conversion_of(self.position, to_icrs=True):
            points = [to_icrs(*point) for point in points]
        if self.frame == "galactic":
            points = [positions.to_galactic(*point) for point in points]
        return sphere.bearing_deg(*points[0], *points[1])


class Motion(msgspec.Struct, frozen=True):
    speeds: Speeds | None = None
    epoch: Epoch | None = None
    to_epoch: float | None = None
    shift_deg: float = 0.0
    is_self_join: bool = False
    unused: str | None = None
    """Why the side's proper motions are not applied, for the summary."""

    @property
    def drifts(self) -> bool:
        return self.speeds is not None and self.to_epoch is None

    @property
    def displaces(self) -> bool:
        """Whether a row may be matched somewhere else than its columns say."""
        return self.speeds is not None or self.shift_deg > 0

    @property
    def columns(self) -> list[str]:
        names = [self.speeds.east.column, self.speeds.north.column] if self.speeds else []
        return [*names, self.epoch.column] if isinstance(self.epoch, EpochColumn) else names

    def __str__(self) -> str:
        text = ""
        if self.speeds:
            target = "each partner's epoch" if self.to_epoch is None else f"{self.to_epoch:g}"
            start = f"{self.epoch:g}" if isinstance(self.epoch, float) else self.epoch
            text += f", moved to {target} from {start}"
            text += f" by the proper motions {self.speeds.east.column}, {self.speeds.north.column}"
        elif isinstance(self.epoch, EpochColumn):
            text += f", at the epoch {self.epoch}"
        if self.unused:
            text += f", not moved, since {self.unused}"
        if self.shift_deg:
            text += f", shifted {self.shift_deg * 3600:g} arcsec north"
        return text

    def farthest_deg(self, statistics: Statistics, partners: Rows) -> Reach:
        """For each unread group of rows, the farthest that one is moved to meet any of the partners."""
        if not self.speeds:
            return self.shift_deg
        own_years = np.array([epochs.FIRST, epochs.LAST], float)
        if isinstance(self.epoch, EpochColumn):
            own_years = self.epoch.years_in_groups(statistics)
        elif self.epoch is not None:
            own_years[:] = self.epoch
        first = last = self.to_epoch
        if first is None or last is None:
            years = partners["epoch"] if "epoch" in partners else np.zeros(0)
            first, last = np.nanmin(years, initial=epochs.LAST), np.nanmax(years, initial=epochs.FIRST)
        longest_years = np.maximum(own_years[1] - first, last - own_years[0]).clip(0)
        return np.asarray(self.speeds.fastest_in_groups(statistics) * longest_years + self.shift_deg)

    def applied(self, block: Block, located: Located) -> Located:
        """A row that lacks its epoch or either part of its motion stays where it is."""
        reader, columns, remarks = Reader(block, located.faults), {}, {}
        ra, dec = located.positions["ra"], located.positions["dec"]
        east = north = np.zeros(len(block))
        if self.speeds:
            east, north, remarks["left in place for a motion that is a fill value"] = self.speeds.read(
                reader, ra, dec
            )
        if isinstance(self.epoch, EpochColumn):
            is_needed = (east != 0) | (north != 0) if self.speeds else ~self.epoch.is_zero(reader)
            years = self.epoch.years(reader, is_needed & located.present)
            remarks["with a blank epoch"] = np.isnan(years)
        else:
            years = np.full(len(block), np.nan if self.epoch is None else self.epoch)
        if self.to_epoch is not None:
            elapsed = np.nan_to_num(self.to_epoch - years)
            ra, dec = sphere.moved(ra, dec, east * elapsed, north * elapsed)
        elif self.epoch is not None:
            columns["epoch"] = years
        if self.drifts:
            columns["speed"] = np.where(np.isnan(years), 0, np.hypot(east, north))
            columns["heading_pa"] = np.degrees(np.arctan2(east, north))
        if self.shift_deg:
            ra, dec = sphere.moved_north(ra, dec, self.shift_deg)
        return located.extended(columns | {"ra": ra, "dec": dec}, reader.faults, remarks)


def drift_deg(rows: Rows, partners: Rows | None = None) -> Reach:
    """The farthest that each row goes, for these partners or for any."""
    if "speed" not in rows or (partners is not None and "epoch" not in partners):
        return 0.0
    years = np.array(angles.EPOCH_RANGE) if partners is None else partners["epoch"]
    first, last = np.nanmin(years, initial=epochs.LAST), np.nanmax(years, initial=epochs.FIRST)
    longest = np.nan_to_num(np.maximum(rows["epoch"] - first, last - rows["epoch"])).clip(0)
    return np.asarray(rows["speed"] * longest)


def values_at(rows: Rows, places: np.ndarray, name: str, otherwise: float) -> np.ndarray:
    """Some rows' values of a column that only some sides carry."""
    return rows[name].take(places) if name in rows else np.full(len(places), otherwise)


def ends(sides: Sequence[Rows], places: Sequence[np.ndarray], is_self_join: bool = False) -> list[np.ndarray]:
    """Each pair's left RA and Dec, then its right, at one epoch.

    The right row goes to the left's epoch. If it has no motion, the left row goes to the right's. In a
    self-join the later row counts as the right one, so that a pair is as wide in both of its orders.
    """
    found = [sides[side][name].take(places[side]) for side in (LEFT, RIGHT) for name in ("ra", "dec")]
    if not any("speed" in rows for rows in sides):
        return found
    speeds = [values_at(sides[side], places[side], "speed", 0.0) for side in (LEFT, RIGHT)]
    years = [values_at(sides[side], places[side], "epoch", np.nan) for side in (LEFT, RIGHT)]
    right_moves = speeds[RIGHT] > 0
    if is_self_join:
        is_later = sides[RIGHT].ids.take(places[RIGHT]) > sides[LEFT].ids.take(places[LEFT])
        right_moves &= is_later | (speeds[LEFT] == 0)
    for side, moves in ((LEFT, ~right_moves), (RIGHT, right_moves)):
        if "speed" in sides[side]:
            offset_deg = np.where(moves, speeds[side] * np.nan_to_num(years[1 - side] - years[side]), 0)
            own = slice(2 * side, 2 * side + 2)
            ra, dec = found[own]
            found[own] = sphere.moved_towards(
                ra, dec, offset_deg, sides[side]["heading_pa"].take(places[side])
            )
    return found


def shift_deg(text: str | None, option: str) -> float:
    degrees = 0.0 if text is None else angles.parse_angle(text, option).degrees
    if degrees > 180:
        raise UsageError(f"{option} {text} must be at most 180deg.")
    return degrees
