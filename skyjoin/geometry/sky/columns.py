"""Which columns give a catalog's positions, and in which units."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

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


class SkyColumns(msgspec.Struct, frozen=True, tag=True):
    position: tuple[Measure, Measure] | str
    """Two angles, or a column of points."""
    galactic: bool = False
    most_ra_deg: int | None = 720
    """A larger one is a fill value such as -999, or a sum in a last row."""

    @property
    def names(self) -> list[str]:
        return [self.position] if isinstance(self.position, str) else [one.column for one in self.position]

    def __str__(self) -> str:
        if isinstance(self.position, str):
            return f"points in {self.position}"
        where = ", ".join(
            f"{angle.column} ({angle.unit})" if angle.unit else angle.column for angle in self.position
        )
        return f"position {where}{', galactic' * self.galactic}"


def resolve(finders: Sequence["Finder"]) -> list[SkyColumns]:
    sources, columns = [one.source for one in finders], [SkyColumns(*one.position()) for one in finders]
    # A stored row has its place on the sky already, and every command must find it there.
    columns = [
        msgspec.structs.replace(own, most_ra_deg=None) if source.stored else own
        for source, own in zip(sources, columns, strict=True)
    ]
    systems = [
        tag(source.schema.field(own.position), CRS) if isinstance(own.position, str) else None
        for source, own in zip(sources, columns, strict=True)
    ]
    crs.require_same([source.name for source in sources], systems)
    return columns


class Finder(NamedTuple):
    """Finds the columns that a side's options name."""

    source: Source
    given: InputSettings
    digit: str
    """What the side's options end in, for messages."""

    def position(self) -> tuple[tuple[Measure, Measure] | str, bool]:
        given = self.given
        if given.geom:
            return self._points(self.named(given.geom, "geom")), given.frame == "galactic"
        for roles in [("glon", "glat")] * (given.frame == "galactic") + [("ra", "dec"), ("lon", "lat")]:
            if given.frame == "galactic" and roles[0] == "ra" and not given.ra:
                continue
            ra = self.named(given.ra, "ra") if given.ra else self._usual(roles[0], "ra")
            dec = self.named(given.dec, "dec") if given.dec else self._usual(roles[1], "dec")
            if ra and dec:
                galactic = given.frame == "galactic" or (
                    not given.frame and column_names.is_usual("glon", ra)
                )
                self._refuse_other_frame(ra)
                return self._angles(ra, dec, galactic), galactic
        if not (given.ra or given.dec or given.frame) and (points := self._usual("geometry", "geom")):
            return self._points(points), False
        names, digit = self.source.schema.names, self.digit
        has_galactic = not given.frame and any(column_names.is_usual("glon", name) for name in names)
        raise UsageError(
            f"{self.source.name}: cannot tell which columns hold the position. Name them with "
            f"--ra{digit} and --dec{digit}{f', or give --frame{digit} galactic' * has_galactic}. "
            + column_names.listed(names)
        )

    def named(self, given: str, option: str) -> str:
        return column_names.named(
            given, self.source.numbered_names, f"--{option}{self.digit}", self.source.name
        )

    def _usual(self, role: str, option: str) -> str | None:
        return column_names.usual(role, self.source.schema, f"--{option}{self.digit}", self.source.name)

    def _points(self, column: str) -> str:
        system = tag(self.source.schema.field(column), CRS)
        if system and crs.is_not_in_degrees(system):
            raise UsageError(
                f"{self.source.name} is in {crs.name(system)}, not in degrees. Use join --distance."
            )
        return column_names.holding_shapes(column, self.source.schema, self.source.name)

    def _refuse_other_frame(self, ra: str) -> None:
        frame = "B1950" if "1950" in ra else tag(self.source.schema.field(ra), FRAME)
        if frame and not (self.given.frame or self.source.stored):
            digit = self.digit
            raise UsageError(
                f"{self.source.name}: {ra!r} is in {frame}, which skyjoin does not convert. Name ICRS or "
                f"J2000 columns with --ra{digit} and --dec{digit}, or give --frame{digit} icrs to take these "
                "as they are."
            )

    def _angles(self, ra: str, dec: str, galactic: bool) -> tuple[Measure, Measure]:
        if ra == dec:
            raise UsageError(f"{self.source.name}: {ra!r} cannot be both RA and Dec.")
        stated = self.given.ra_unit
        if stated and angles.units_per_degree(stated) is None:
            raise UsageError(f"--ra-unit{self.digit} {stated!r} must be deg, hour or rad.")
        # Dec is never in hours, but is in radians where RA is.
        in_radians = stated and angles.units_per_degree(stated) == angles.units_per_degree("rad")
        # Only a right ascension is in hours without saying so.
        usual = "deg" if galactic or column_names.is_usual("lon", ra) else None
        return self._angle(ra, stated, usual), self._angle(dec, stated if in_radians else None, None)

    def _unit_in_ending(self, field: pa.Field) -> str | None:
        """`ra_hours` says its unit. `ra_h` and `ra_rad` may as well be of the H band, or of radio sources."""
        ending = _UNIT_ENDING.fullmatch(field.name)
        if not ending or self.given.ra_unit or tag(field, ROLE):
            return None
        if not ending[1]:
            raise UsageError(
                f"{self.source.name}: the name {field.name!r} leaves its unit in doubt. "
                f"Give --ra-unit{self.digit} deg, hour or rad."
            )
        return "rad" if ending[1].lower() == "radian" else "hour"

    def _angle(self, column: str, stated: str | None, usual: str | None) -> Measure:
        field = self._numeric_field(column)
        unit = (tag(field, UNIT) or "").strip('"- ') or column_names.unit_in_name(column)
        unit = _SEXAGESIMAL_UNITS.get((unit or "").lower(), unit)
        if unit and angles.units_per_degree(unit) is None:
            if not stated and unit != column_names.unit_in_name(column):
                raise UsageError(
                    f"{self.source.name}: {column!r} is in {unit!r}, which is no angle. "
                    f"Give --ra-unit{self.digit}."
                )
            unit = None
        unit = unit or stated or self._unit_in_ending(field) or usual
        return Measure(column, unit, angles.units_per_degree(unit or "deg") or 1.0)

    def measure(
        self, text: str, option: str, per_degree: Callable[[str], float | None], default: str | None
    ) -> Measure:
        name, colon, unit = text.rpartition(":")
        if not colon or text in self.source.schema.names:
            name, unit = text, ""
        column = self.named(name, option)
        unit = unit or tag(self._numeric_field(column), UNIT) or default or ""
        count = per_degree(unit)
        if count is None:
            problem = f"is in {unit!r}, which does not fit" if unit else "has no unit"
            example = f"{column}:{default or 'arcsec'}"
            raise UsageError(f"--{option}{self.digit}: {column!r} {problem}. Give one, as in {example}.")
        return Measure(column, unit, count)

    def _numeric_field(self, column: str) -> pa.Field:
        return column_names.holding_numbers(column, self.source.schema, self.source.name)
