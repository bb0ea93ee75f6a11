"""What moves a side before any criterion on the sky is applied: its proper motions, and a shift.

A side goes to the other's epoch as it is read. Where each partner has its own, the side *drifts*: its rows
carry `speed` (degrees a year), `heading_pa` and `epoch`, and each pair is moved on its own.
"""

from collections.abc import Sequence

import msgspec
import numpy as np

from joiner import sphere
from skyjoin import angles
from skyjoin.criteria.sky import epochs
from skyjoin.criteria.sky.epochs import Epoch, EpochColumn
from skyjoin.errors import UsageError
from skyjoin.geometry.contract import Located
from skyjoin.geometry.rows import Rows
from skyjoin.geometry.sky.columns import Finder, Measure
from skyjoin.geometry.sky.positions import Reader
from skyjoin.io.sources.blocks import Block

# Ten times that of Barnard's star.
_MOST_ARCSEC_A_YEAR = 100


class Motion(msgspec.Struct, frozen=True):
    speeds: tuple[Measure, ...] = ()
    """East and north, for the side that moves."""
    epoch: Epoch | None = None
    to_epoch: float | None = None
    shift_deg: float = 0.0

    @property
    def drifts(self) -> bool:
        return bool(self.speeds) and self.to_epoch is None

    @property
    def columns(self) -> list[str]:
        return [one.column for one in (*self.speeds, self.epoch) if isinstance(one, Measure | EpochColumn)]

    def __str__(self) -> str:
        target = "each partner's epoch" if self.to_epoch is None else f"{self.to_epoch:g}"
        shifted = f", shifted {self.shift_deg * 3600:g} arcsec north"
        return f", moved to {target}" * bool(self.speeds) + shifted * bool(self.shift_deg)

    def applied(self, block: Block, located: Located) -> Located:
        """A row that lacks its epoch or either part of its motion stays where it is."""
        reader, columns, remarks = Reader(block, located.faults), {}, {}
        ra, dec = located.positions["ra"], located.positions["dec"]
        years = np.full(len(block), np.nan if isinstance(self.epoch, EpochColumn) else self.epoch or 0.0)
        if isinstance(self.epoch, EpochColumn):
            years = columns["epoch"] = self.epoch.years(reader)
            remarks["with a blank epoch"] = np.isnan(years)
        if self.speeds:
            east, north = (reader.degrees(one, np.nan) for one in self.speeds)
            is_fill = np.hypot(east, north) > _MOST_ARCSEC_A_YEAR / 3600
            remarks[f"left in place for a motion above {_MOST_ARCSEC_A_YEAR} arcsec/yr"] = is_fill
            east, north = np.where(np.isfinite(east + north + years) & ~is_fill, (east, north), 0)
            years = np.nan_to_num(years, nan=2000)
            if self.to_epoch is None:
                heading_deg = np.degrees(np.arctan2(east, north))
                columns = {"speed": np.hypot(east, north), "heading_pa": heading_deg, "epoch": years}
            else:
                ra, dec = sphere.moved(
                    ra, dec, east * (self.to_epoch - years), north * (self.to_epoch - years)
                )
                columns = {}
        if self.shift_deg:
            ra, dec = sphere.moved_north(ra, dec, self.shift_deg)
        return located.extended(columns | {"ra": ra, "dec": dec}, reader.faults, remarks)


def drift_deg(rows: Rows, partners: Rows | None = None) -> np.ndarray:
    """The farthest that each drifting row goes, for these partners or for any."""
    years = np.array(angles.EPOCH_RANGE) if partners is None else partners["epoch"]
    first, last = np.nanmin(years, initial=epochs.LAST), np.nanmax(years, initial=epochs.FIRST)
    return np.asarray(rows["speed"] * np.maximum(rows["epoch"] - first, last - rows["epoch"]).clip(0))


def drifted(rows: Rows, places: np.ndarray, years: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For a partner with no epoch, a row stays where it is."""
    ra, dec, speed, heading_deg, start = (
        rows[name].take(places) for name in ("ra", "dec", "speed", "heading_pa", "epoch")
    )
    return sphere.moved_towards(ra, dec, speed * np.nan_to_num(years - start), heading_deg)


def of(finders: Sequence[Finder]) -> tuple[Motion | None, ...]:
    """Each side's. If both have proper motions, the right moves."""
    motions = [
        msgspec.structs.replace(motion, shift_deg=shift_deg(finder.given.shift, f"--shift{finder.digit}"))
        for motion, finder in zip(_proper_motions(finders), finders, strict=True)
    ]
    return tuple(None if motion == Motion() else motion for motion in motions)


def shift_deg(text: str | None, option: str) -> float:
    degrees = 0.0 if text is None else angles.parse_angle(text, option).degrees
    if degrees > 180:
        raise UsageError(f"{option} {text} must be at most 180deg.")
    return degrees


def _proper_motions(finders: Sequence[Finder]) -> list[Motion]:
    """Motions and epochs that inputs bring are used only if they are all there. Those of options must be."""
    given = [finder.given for finder in finders]
    if any((settings.pmra is None) != (settings.pmdec is None) for settings in given):
        raise UsageError("A proper motion needs both --pmra and --pmdec.")
    is_asked = any(settings.pmra or settings.epoch for settings in given)
    movers = [side for side, settings in enumerate(given) if settings.pmra]
    movers = movers or [side for side, finder in enumerate(finders) if finder.source.brought("pmra")]
    if is_asked and not movers:
        raise UsageError("Epochs need proper motions. Give --pmra1 and --pmdec1, or --pmra2 and --pmdec2.")
    years = list(map(epochs.of, finders))
    if is_asked and None in years:
        raise UsageError("Proper motions need the epoch of each side. Give --epoch1 and --epoch2.")
    motions = [Motion(), Motion()]
    if movers and None not in years:
        # Those of the side that stays are not used, but a wrong name is still a mistake.
        mover, speeds = movers[-1], [_speeds(finders[side]) for side in movers][-1]
        target = years[1 - mover]
        motions[mover] = Motion(speeds, years[mover], None if isinstance(target, EpochColumn) else target)
        motions[1 - mover] = Motion(epoch=target if isinstance(target, EpochColumn) else None)
    return motions


def _speeds(finder: Finder) -> tuple[Measure, ...]:
    texts = {name: getattr(finder.given, name) or finder.source.brought(name) for name in ("pmra", "pmdec")}
    return tuple(
        finder.measure(str(text), option, angles.yearly_units_per_degree, "mas/yr")
        for option, text in texts.items()
    )
