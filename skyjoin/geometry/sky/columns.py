"""Which columns give a catalog's positions, errors and motions, and in which units."""

import re
from collections.abc import Callable, Sequence

import msgspec
import pyarrow as pa

from skyjoin import angles
from skyjoin.errors import UsageError
from skyjoin.io.columns import crs
from skyjoin.io.columns import names as column_names
from skyjoin.io.columns.tags import CRS, FRAME, ROLE, UNIT, tag
from skyjoin.io.sources.source import Source
from skyjoin.settings import InputSettings

_SEXAGESIMAL_UNITS = {
    "h:m:s": "hour",
    "hms": "hour",
    "hh:mm:ss": "hour",
    "d:m:s": "deg",
    "dms": "deg",
    "dd:mm:ss": "deg",
}
_UNIT_ENDING = re.compile(r"(?i).+_(?:(hour|hrs|radian)s?|h|hr|rad)(_\d+)*")


class Measure(msgspec.Struct, frozen=True):
    """A column and its unit."""

    column: str
    unit: str | None
    """None for a position whose unit nobody stated: degrees, or hours for sexagesimal RA."""
    per_degree: float


class Motion(msgspec.Struct, frozen=True):
    east: Measure
    north: Measure
    from_epoch: float | str
    """A Julian year, or the column that holds it."""
    to_epoch: float


class SkyColumns(msgspec.Struct, frozen=True, tag=True):
    position: tuple[Measure, Measure] | str
    """Two angles, or a column of points."""
    galactic: bool = False
    error: Measure | float | None = None
    """A column, or a constant in degrees."""
    sigma: float = 3.0
    motion: Motion | None = None

    @property
    def names(self) -> list[str]:
        motion = self.motion
        used: list[object] = [self.position] if isinstance(self.position, str) else list(self.position)
        used += [self.error, *([motion.east, motion.north, motion.from_epoch] if motion else [])]
        return [
            one.column if isinstance(one, Measure) else one for one in used if isinstance(one, Measure | str)
        ]

    def __str__(self) -> str:
        if isinstance(self.position, str):
            return f"points in {self.position}"
        where = ", ".join(
            f"{angle.column} ({angle.unit})" if angle.unit else angle.column for angle in self.position
        )
        moved = f", moved to {self.motion.to_epoch:g}" if self.motion else ""
        return f"position {where}{', galactic' * self.galactic}{moved}"


def resolve(
    sources: Sequence[Source], given: Sequence[InputSettings], sigma: float | None, digits: Sequence[str]
) -> list[SkyColumns]:
    """`digits` are what each side's options end in, for messages."""
    finders = [_Finder(*side) for side in zip(sources, given, digits, strict=True)]
    if sigma is not None and not any(settings.err for settings in given):
        raise UsageError("--sigma needs position errors. Give --err.")
    mover = _mover(given)
    columns = []
    for side, finder in enumerate(finders):
        position, galactic = finder.position()
        motion = finder.motion(finders[1 - side].fixed_epoch()) if side == mover else None
        columns.append(
            SkyColumns(position, galactic, finder.error(), 3.0 if sigma is None else sigma, motion)
        )
    systems = [
        tag(source.schema.field(own.position), CRS) if isinstance(own.position, str) else None
        for source, own in zip(sources, columns, strict=True)
    ]
    crs.require_same([source.name for source in sources], systems)
    return columns


def _mover(given: Sequence[InputSettings]) -> int | None:
    if any((settings.pmra is None) != (settings.pmdec is None) for settings in given):
        raise UsageError("A proper motion needs both --pmra and --pmdec.")
    movers = [side for side, settings in enumerate(given) if settings.pmra]
    epochs = [settings.epoch for settings in given]
    if movers and not all(epochs):
        raise UsageError("Proper motions need the epoch of each side. Give --epoch1 and --epoch2.")
    if any(epochs) and not movers:
        raise UsageError("Epochs need proper motions. Give --pmra1 and --pmdec1, or --pmra2 and --pmdec2.")
    return movers[-1] if movers else None


class _Finder:
    def __init__(self, source: Source, given: InputSettings, digit: str) -> None:
        self._source, self._given, self._digit = source, given, digit

    def position(self) -> tuple[tuple[Measure, Measure] | str, bool]:
        given = self._given
        if given.geom:
            return self._points(self._named(given.geom, "geom")), given.frame == "galactic"
        for roles in [("glon", "glat")] * (given.frame == "galactic") + [("ra", "dec"), ("lon", "lat")]:
            if given.frame == "galactic" and roles[0] == "ra" and not given.ra:
                continue
            ra = self._named(given.ra, "ra") if given.ra else self._usual(roles[0], "ra")
            dec = self._named(given.dec, "dec") if given.dec else self._usual(roles[1], "dec")
            if ra and dec:
                galactic = given.frame == "galactic" or (
                    not given.frame and column_names.is_usual("glon", ra)
                )
                self._refuse_other_frame(ra)
                return self._angles(ra, dec, galactic), galactic
        if not (given.ra or given.dec or given.frame) and (points := self._usual("geometry", "geom")):
            return self._points(points), False
        names, digit = self._source.schema.names, self._digit
        has_galactic = not given.frame and any(column_names.is_usual("glon", name) for name in names)
        raise UsageError(
            f"{self._source.name}: cannot tell which columns hold the position. Name them with "
            f"--ra{digit} and --dec{digit}{f', or give --frame{digit} galactic' * has_galactic}. "
            + column_names.listed(names)
        )

    def error(self) -> Measure | float | None:
        text = self._given.err
        if text is None:
            return None
        if angles.is_angle(text) and text not in self._source.schema.names:
            return angles.parse_angle(text, f"--err{self._digit}").degrees
        return self._measure(text, "err", angles.units_per_degree, None)

    def motion(self, to_epoch: float) -> Motion:
        assert self._given.pmra and self._given.pmdec and self._given.epoch
        east = self._measure(self._given.pmra, "pmra", angles.yearly_units_per_degree, "mas/yr")
        north = self._measure(self._given.pmdec, "pmdec", angles.yearly_units_per_degree, "mas/yr")
        text = self._given.epoch
        is_column = angles.parse_epoch(text) is None or (
            text.isdecimal() and int(text) <= len(self._source.schema)
        )
        return Motion(east, north, self._named(text, "epoch") if is_column else self.fixed_epoch(), to_epoch)

    def fixed_epoch(self) -> float:
        year, (first, last) = angles.parse_epoch(self._given.epoch or ""), angles.EPOCH_RANGE
        if year is None or not first <= year <= last:
            raise UsageError(
                f"--epoch{self._digit} {self._given.epoch!r} must be a Julian year from {first} to {last}, "
                "or an ISO date. Only the side that moves may have a column."
            )
        return year

    def _named(self, given: str, option: str) -> str:
        return column_names.named(
            given, self._source.numbered_names, f"--{option}{self._digit}", self._source.name
        )

    def _usual(self, role: str, option: str) -> str | None:
        return column_names.usual(role, self._source.schema, f"--{option}{self._digit}", self._source.name)

    def _points(self, column: str) -> str:
        system = tag(self._source.schema.field(column), CRS)
        if system and crs.is_not_in_degrees(system):
            raise UsageError(
                f"{self._source.name} is in {crs.name(system)}, not in degrees. Use join --distance."
            )
        return column_names.holding_shapes(column, self._source.schema, self._source.name)

    def _refuse_other_frame(self, ra: str) -> None:
        frame = "B1950" if "1950" in ra else tag(self._source.schema.field(ra), FRAME)
        if frame and not (self._given.frame or self._source.stored):
            digit = self._digit
            raise UsageError(
                f"{self._source.name}: {ra!r} is in {frame}, which skyjoin does not convert. Name ICRS or "
                f"J2000 columns with --ra{digit} and --dec{digit}, or give --frame{digit} icrs to take these "
                "as they are."
            )

    def _angles(self, ra: str, dec: str, galactic: bool) -> tuple[Measure, Measure]:
        if ra == dec:
            raise UsageError(f"{self._source.name}: {ra!r} cannot be both RA and Dec.")
        stated = self._given.ra_unit
        if stated and angles.units_per_degree(stated) is None:
            raise UsageError(f"--ra-unit{self._digit} {stated!r} must be deg, hour or rad.")
        # Dec is never in hours, but is in radians where RA is.
        in_radians = stated and angles.units_per_degree(stated) == angles.units_per_degree("rad")
        # Only a right ascension is in hours without saying so.
        usual = "deg" if galactic or column_names.is_usual("lon", ra) else None
        return self._angle(ra, stated, usual), self._angle(dec, stated if in_radians else None, None)

    def _unit_in_ending(self, field: pa.Field) -> str | None:
        """`ra_hours` says its unit. `ra_h` and `ra_rad` may as well be of the H band, or of radio sources."""
        ending = _UNIT_ENDING.fullmatch(field.name)
        if not ending or self._given.ra_unit or tag(field, ROLE):
            return None
        if not ending[1]:
            raise UsageError(
                f"{self._source.name}: the name {field.name!r} leaves its unit in doubt. "
                f"Give --ra-unit{self._digit} deg, hour or rad."
            )
        return "rad" if ending[1].lower() == "radian" else "hour"

    def _angle(self, column: str, stated: str | None, usual: str | None) -> Measure:
        field = self._numeric_field(column)
        unit = (tag(field, UNIT) or "").strip('"- ') or column_names.unit_in_name(column)
        unit = _SEXAGESIMAL_UNITS.get((unit or "").lower(), unit)
        if unit and angles.units_per_degree(unit) is None:
            if not stated and unit != column_names.unit_in_name(column):
                raise UsageError(
                    f"{self._source.name}: {column!r} is in {unit!r}, which is no angle. "
                    f"Give --ra-unit{self._digit}."
                )
            unit = None
        unit = unit or stated or self._unit_in_ending(field) or usual
        return Measure(column, unit, angles.units_per_degree(unit or "deg") or 1.0)

    def _measure(
        self, text: str, option: str, per_degree: Callable[[str], float | None], default: str | None
    ) -> Measure:
        name, colon, unit = text.rpartition(":")
        if not colon or text in self._source.schema.names:
            name, unit = text, ""
        column = self._named(name, option)
        unit = unit or tag(self._numeric_field(column), UNIT) or default or ""
        count = per_degree(unit)
        if count is None:
            problem = f"is in {unit!r}, which does not fit" if unit else "has no unit"
            example = f"{column}:{default or 'arcsec'}"
            raise UsageError(f"--{option}{self._digit}: {column!r} {problem}. Give one, as in {example}.")
        return Measure(column, unit, count)

    def _numeric_field(self, column: str) -> pa.Field:
        return column_names.holding_numbers(column, self._source.schema, self._source.name)
