"""Finding a catalog's position, from its options, the names of its columns and its metadata."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa

from skyjoin import angles, arrays
from skyjoin.errors import UsageError
from skyjoin.geometry import edges, first_side, peek
from skyjoin.geometry.edges import EdgeRule
from skyjoin.geometry.sky import angle_units, bodies
from skyjoin.geometry.sky.columns import Measure, SkyColumns
from skyjoin.io.columns import celestial_frames, crs, match_results
from skyjoin.io.columns import names as column_names
from skyjoin.io.columns.tags import AXIS, BODY, CRS, GEOMETRY, ROLE, UNIT, tag
from skyjoin.io.sources.source import Source
from skyjoin.settings import InputSettings

_GIVEN_FRAMES = {"galactic": "galactic", "fk4": "fk4 B1950", "ecliptic": f"{celestial_frames.ECLIPTIC} J2000"}
_USUAL_POSITIONS = (("geometry",), ("position",), ("ra", "dec"), ("lon", "lat"), ("glon", "glat"))
_TWO_DECIMALS = r"[(\[ ]*[-+]?[\d.]+[ ,;]+[-+]?[\d.]+[ )\]]*"


def resolve(finders: Sequence["Finder"]) -> list[SkyColumns]:
    columns = [finder.position() for finder in finders]
    if any(finder.given.edges for finder in finders) and not any(
        isinstance(own.position, str) or own.unused_shapes for own in columns
    ):
        raise UsageError("--edges needs a column of shapes on some side (--geom).")
    # The rows of a stored table must stay in their cells, so its system comes first.
    systems = sorted(zip(finders, columns, strict=True), key=lambda side: not side[0].source.placed_by)
    if not (target := next((own.crs for _, own in systems if own.crs), None)):
        return columns
    for side, (finder, own) in enumerate(zip(finders, columns, strict=True)):
        if not own.crs and not crs.has_greenwich_meridian(target):
            raise UsageError(
                f"{finder.source.name} declares no coordinate system, and longitudes in {crs.name(target)} "
                "do not count from Greenwich. Use join, and say what it is in with --crs."
            )
        if own.crs and not crs.same(own.crs, target):
            if finder.source.placed_by:
                raise UsageError(
                    f"{finder.source.name} is stored in {crs.name(own.crs)}, and the other table in "
                    f"{crs.name(target)}. Convert the files of one, and import them again."
                )
            crs.conversion(own.crs, target)
            columns[side] = msgspec.structs.replace(own, to_crs=target)
    return columns


def sites_of(finders: Sequence["Finder"]) -> list[bodies.Site]:
    return [finder.site() for finder in finders]


def _in_frame(position: tuple[Measure, Measure] | str, frame: str | None, **others: Any) -> SkyColumns:
    """Galactic positions have a conversion of their own, which two galactic sides do without."""
    return SkyColumns(position, frame == "galactic", None if frame == "galactic" else frame, **others)


class Finder(NamedTuple):
    """Finds the columns that a side's options name."""

    source: Source
    given: InputSettings
    digit: str
    """What the side's options end in, for messages."""

    @property
    def stems(self) -> first_side.Stems:
        """The columns among which those that no option names are looked for."""
        given = self.given
        named = [given.ra, given.dec, given.lon, given.lat, given.position, given.geom]
        stems = first_side.columns(self.source, _USUAL_POSITIONS)
        chosen = [*filter(None, named)] or self.source.placed_by or ()
        return stems if all(name in stems for name in chosen) else first_side.every_column(self.source)

    def _stem_of(self, column: str) -> str:
        return self.stems.get(column, column)

    def position(self) -> SkyColumns:
        found = self._position()
        if self.source.placed_by:
            self._refuse_unconverted_directions()
            # A stored row has its place on the sky already, and every command must find it there.
            return msgspec.structs.replace(found, most_ra_deg=None)
        given = self.given
        is_chosen = given.ra or given.lon or given.position or given.ra_unit or given.frame
        if isinstance(found.position, str) or is_chosen:
            return found
        return msgspec.structs.replace(found, unused_shapes=self._shapes_besides(found))

    def site(self) -> bodies.Site:
        found, digit = self._position(), self.digit
        advice = f"name their columns with --lon{digit} and --lat{digit}"
        if self.source.placed_by:
            advice = "import them with --lon and --lat"
        return bodies.Site(self.source.name, found.body, found.crs, advice)

    def _shapes_besides(self, found: SkyColumns) -> str | None:
        """The column of shapes that `join` would take. Points say no more than an RA and a Dec."""
        source, stems = self.source, self.stems
        names = [name for name in stems if tag(source.schema.field(name), GEOMETRY)]
        named = [name for name, stem in stems.items() if column_names.is_usual("geometry", stem)]
        if not names and (named or found.body == "ground"):
            in_text = first_side.shapes_among(source, stems)
            in_bytes = [name for name in named if arrays.is_binary(source.schema.field(name).type)]
            names = in_bytes + [name for name in in_text if name in named or found.body == "ground"]
        # The file's own geometry comes first.
        for name in sorted(
            names, key=lambda name: not (tag(source.schema.field(name), ROLE) or name in named)
        ):
            system = peek.crs_of(source, name)
            takes_points = found.body == "ground" and not (system and crs.is_not_in_degrees(system))
            if takes_points or not peek.shows_only_points(source, name):
                return str(name)
        return None

    def _refuse_unconverted_directions(self) -> None:
        """An import converts positions, and leaves position angles and motions in the frame of its file."""
        given, placed_by, digit = self.given, self.source.placed_by, self.digit
        has_directions = given.err_ellipse or given.err_radec or given.pmra or len(given.semiaxes or ()) > 1
        if not (placed_by and has_directions) or given.position_options():
            return
        if placed_by[0] in self.source.hidden and (frame := self._imported_frame()):
            raise UsageError(
                f"{self.source.name} was imported from {frame} positions. If its position angles or motions "
                f"are in that frame, name the file's position with --ra{digit}, --dec{digit} and "
                f"--frame{digit}. If they are equatorial, give --ra{digit} {placed_by[0]} "
                f"--dec{digit} {placed_by[1]}."
            )

    def _imported_frame(self) -> str | None:
        found = self._imported_position()
        if found is None:
            return next(filter(None, map(celestial_frames.of_column, self.source.visible.schema)), None)
        return "galactic" if found.galactic else found.frame

    def _imported_position(self) -> SkyColumns | None:
        """None if a stored table's file marked its position in a way that the table does not keep."""
        file = Source(self.source.name, self.source.visible.schema_bytes, self.source.parts)
        options: dict[str, Any] = dict(self.source.import_options)
        try:
            return Finder(file, InputSettings(**options), self.digit)._position()
        except UsageError:
            return None

    def _position(self) -> SkyColumns:
        """A plan asks a dozen times, and each search goes through all the columns."""
        findings, key = self.source.findings, (Finder, id(self.given), self.digit)
        if key not in findings:
            # While the options are kept, no others can have their id.
            findings[key] = self._search(), self.given
        found: SkyColumns = findings[key][0]
        return found

    def _search(self) -> SkyColumns:
        given = self.given
        if given.lon or given.lat:
            return self._on_earth()
        if given.geom:
            return self._points(self.named(given.geom, "geom"))
        if given.position:
            return self._in_one(self.named(given.position, "position"))
        role_pairs = [("ra", "dec"), ("lon", "lat")]
        if given.frame == "galactic":
            role_pairs.insert(0, ("glon", "glat"))
        for roles in role_pairs:
            if given.frame in ("galactic", "ecliptic") and roles[0] == "ra" and not given.ra:
                continue
            ra, dec = self._written_in(given.ra, roles[0], "ra"), self._written_in(given.dec, roles[1], "dec")
            if ra and dec and (ra != dec or given.ra or not column_names.is_usual("position", ra.column)):
                return self._of_angles(ra, dec)
        if not (given.ra or given.dec) and (axes := self._declared_axes()):
            return self._of_angles(*axes)
        if not (given.ra or given.dec or given.frame) and (points := self._usual("geometry", "geom")):
            return self._points(points)
        if not (given.ra or given.dec) and (both := self._usual("position", "position")):
            first = peek.first_values(self.source, [both]).get(both, pa.nulls(0))
            if "ra" not in both.lower() and any(re.fullmatch(_TWO_DECIMALS, str(one)) for one in first[:9]):
                raise UsageError(
                    f"{self.source.name}: {both!r} may have either angle first. If RA or longitude comes "
                    f"first, give --position{self.digit} {both}."
                )
            return self._in_one(both)
        if (
            not (given.ra or given.dec)
            and len(shapes := first_side.shapes_among(self.source, self.stems)) == 1
        ):
            return self._points(shapes[0])
        names, digit = self.source.schema.names, self.digit
        has_galactic = not given.frame and "glon" in column_names.roles_named(list(self.stems.values()))
        raise UsageError(
            f"{self.source.name}: cannot tell which columns hold the position. Name them with "
            f"--ra{digit} and --dec{digit}, or on the Earth with --lon{digit} and --lat{digit}"
            + (f", or give --frame{digit} galactic. " if has_galactic else ". ")
            + first_side.remark(self.source)
            + column_names.listed(names)
        )

    def _on_earth(self) -> SkyColumns:
        given, digit = self.given, self.digit
        if other := next(
            (name for name in ("ra", "dec", "position", "geom", "frame") if getattr(given, name)), None
        ):
            raise UsageError(
                f"--lon{digit} and --lat{digit} are on the Earth, and go with no --{other}{digit}."
            )
        lon, lat = self._written_in(given.lon, "lon", "lon"), self._written_in(given.lat, "lat", "lat")
        if not (lon and lat):
            raise UsageError(f"{self.source.name}: give both --lon{digit} and --lat{digit}.")
        system = tag(self.source.schema.field(lon.column), CRS)
        return SkyColumns(self._angles(lon, lat, is_longitude=True), body="ground", crs=system)

    def _declared_axes(self) -> tuple[Measure, Measure] | None:
        """The one pair of columns that the file declares to be a longitude and a latitude, by any names."""
        axes = {name: axis for name in self.stems if (axis := tag(self.source.schema.field(name), AXIS))}
        lon, lat = ([name for name in axes if axes[name].endswith(angle)] for angle in ("lon", "lat"))
        if len(lon) != 1 or len(lat) != 1:
            return None
        return Measure(lon[0], None, 1), Measure(lat[0], None, 1)

    def _written_in(self, given: str | None, role: str, option: str) -> Measure | None:
        """An angle's columns, with no unit yet."""
        names = self.source.schema.names
        if given and "," in given and given.lower() not in map(str.lower, names):
            listed = [self.named(item.strip(), option) for item in given.split(",")]
            has_sign = len(listed) == 4 or re.search(r"(?i)(-|sign)$", listed[0])
            first, *fractions = listed[bool(has_sign) :]
            if len(fractions) > 2:
                raise UsageError(
                    f"--{option}{self.digit} takes at most a sign, degrees, minutes and seconds."
                )
            return Measure(first, None, 1, tuple(fractions), listed[0] if has_sign else None)
        stems = self.stems
        bare_names = list(stems.values())
        # The columns of whole hours or degrees, each with the stem of its sign.
        leading = {
            name: fields[0]
            for name, stem in stems.items()
            if stem.lower().startswith(role[:2]) and (fields := column_names.fields_after(stem, bare_names))
        }
        has_own = any(
            column_names.is_usual(role, stem) and stem not in leading.values() for stem in bare_names
        )
        if given:
            column: str | None = self.named(given, option)
        else:
            column = next(iter(leading)) if len(leading) == 1 and not has_own else self._usual(role, option)
        sign, fractions = (column and match_results.fields_after(column, names)) or (None, [])
        if len(fractions) > 2:
            raise UsageError(
                f"{self.source.name}: {', '.join(fractions)} cannot all be the minutes and seconds of "
                f"{column!r}. Name the parts with --{option}{self.digit}, with commas between them."
            )
        return Measure(column, None, 1, tuple(fractions), sign) if column else None

    def _in_one(self, column: str) -> SkyColumns:
        if not arrays.is_text(self.source.schema.field(column).type):
            raise UsageError(
                f"{self.source.name}: {column!r} is no text. Give --ra{self.digit} and --dec{self.digit}."
            )
        return self._of_angles(Measure(column, None, 1, half=0), Measure(column, None, 1, half=1))

    def _of_angles(self, ra: Measure, dec: Measure) -> SkyColumns:
        frame = self._frame(ra.column)
        is_equatorial = frame is None or frame.split()[0] in celestial_frames.EQUATORIAL
        equinox = None if frame or self.given.frame or self.source.placed_by else self._equinox_column()
        body, system = ("sky", None) if frame or self.given.frame else self._body(ra)
        position = self._angles(ra, dec, is_longitude=not is_equatorial or body == "ground")
        return _in_frame(position, frame, equinox=equinox, body=body, crs=system)

    def _body(self, ra: Measure) -> tuple[bodies.Body, str | None]:
        """Where angles with no frame are, and any coordinate system that a stored table has kept for them."""
        field, placed_by = self.source.schema.field(ra.column), self.source.placed_by
        if placed_by and ra.column in self.source.hidden and not tag(field, BODY):
            # Version 0.1 did not record it.
            found = self._imported_position()
            return (found.body, found.crs) if found else ("unknown", None)
        says_ra = not placed_by and (ra.half is None or "ra" in ra.column.lower())
        return bodies.declared_by(field) or ("sky" if says_ra else "unknown"), tag(field, CRS)

    def named(self, given: str, option: str) -> str:
        return column_names.named(
            given, self.source.numbered_names, f"--{option}{self.digit}", self.source.name
        )

    def _usual(self, role: str, option: str) -> str | None:
        return first_side.usual(role, self.source, self.stems, f"--{option}{self.digit}")

    def _points(self, column: str) -> SkyColumns:
        column = column_names.holding_shapes(column, self.source.schema, self.source.name)
        system = peek.crs_of(self.source, column)
        if system and crs.is_not_in_degrees(system):
            return self._on_map(column, system)
        if self.given.ra_unit and angles.units_per_degree(self.given.ra_unit) != 1:
            raise UsageError(
                f"{self.source.name}: the shapes in {column!r} must be in degrees, and take no --ra-unit. "
                "If that is for another input, append its number, as in --ra-unit1."
            )
        body: bodies.Body = "ground" if system else "unknown"
        own_edges = edges.of_column(self.source.schema.field(column), self.given.edges, has_crs=bool(system))
        frame = _GIVEN_FRAMES.get(self.given.frame or "")
        return _in_frame(column, frame, crs=system, edges=own_edges, body="sky" if self.given.frame else body)

    def _on_map(self, column: str, system: str) -> SkyColumns:
        """Shapes that are reprojected to longitude and latitude as they are read."""
        given, digit = self.given, self.digit
        if not (crs.is_projected(system) or crs.is_geographic(system)):
            raise UsageError(
                f"{self.source.name} is in {crs.name(system)}, which is neither geographic nor projected. "
                f"Use join, or name columns of degrees with --lon{digit} and --lat{digit}."
            )
        if given.frame or given.ra_unit or given.edges == "spherical":
            raise UsageError(
                f"{self.source.name} is in {crs.name(system)}, whose shapes take no --frame, --ra-unit or "
                "--edges spherical. If that is for another input, append its number, as in --edges1."
            )
        straight = EdgeRule(are_straight=True, are_chosen=True)
        return SkyColumns(column, crs=crs.in_degrees(system), map_crs=system, edges=straight, body="ground")

    def _frame(self, ra: str) -> str | None:
        """The option comes first, then the column's name, then what the file declares."""
        placed_by = self.source.placed_by
        declared = celestial_frames.of_column(self.source.schema.field(ra).with_name(self._stem_of(ra)))
        if given := self.given.frame:
            has_its_equinox = declared and declared.split()[0] == given and " or " not in declared
            return declared if has_its_equinox else _GIVEN_FRAMES.get(given)
        if placed_by and placed_by[0] == ra:
            return None
        if column_names.is_usual("glon", self._stem_of(ra)) and not tag(self.source.schema.field(ra), AXIS):
            return "galactic"
        # A table that has both kinds of column declares this frame for the others.
        has_galactic = any(column_names.is_usual("glon", name) for name in self.source.schema.names)
        if declared == "galactic" and has_galactic and column_names.is_usual("ra", ra):
            return None
        if declared and not celestial_frames.is_convertible(declared):
            raise UsageError(
                f"{self.source.name}: {ra!r} is in {declared}, which skyjoin cannot convert. Name other "
                f"columns with --ra{self.digit} and --dec{self.digit}, or say what to take these for with "
                f"--frame{self.digit}."
            )
        return declared

    def _equinox_column(self) -> str | None:
        return next((name for name, stem in self.stems.items() if stem.strip().lower() == "equinox"), None)

    def _angles(self, ra: Measure, dec: Measure, is_longitude: bool) -> tuple[Measure, Measure]:
        if ra == dec:
            raise UsageError(f"{self.source.name}: {ra.column!r} cannot be both RA and Dec.")
        stated = self.given.ra_unit
        if stated and (angles.units_per_degree(stated) is None or angles.is_length(stated)):
            raise UsageError(f"--ra-unit{self.digit} {stated!r} must be deg, hour or rad.")
        # Dec is never in hours, but is in radians where RA is.
        in_radians = stated and angles.units_per_degree(stated) == angles.units_per_degree("rad")
        # Only a right ascension is in hours without saying so.
        usual = "deg" if is_longitude or column_names.is_usual("lon", self._stem_of(ra.column)) else None
        if ra.fractions and not usual:
            usual = "deg" if re.fullmatch(r"(?i)ra[_ ]?d(\d{4})?(_\w+)?", ra.column) else "hour"
        return self._angle(ra, stated, usual), self._angle(dec, stated if in_radians else None, None)

    def _angle(self, angle: Measure, stated: str | None, usual: str | None) -> Measure:
        column = angle.column
        if angle.sign and "-" in (self.given.null or ()):
            raise UsageError(
                f"{self.source.name}: --null - would erase the signs in {angle.sign!r}. Leave it out."
            )
        field, *parts = map(self._numeric_field, (column, *angle.fractions))
        # A name may end in its unit, which a match's suffix would hide.
        field = field.with_name(self._stem_of(column))
        reading = angle_units.AngleInput(self.source.name, self.digit, is_stated=bool(self.given.ra_unit))
        unit = angle_units.declared(field, reading) or stated
        if not unit and not parts:
            unit = angle_units.in_ending(field, reading)
        unit = unit or usual
        parts_per_whole = tuple(
            angle_units.per_whole(part, place, unit or "deg", reading) for place, part in enumerate(parts, 1)
        )
        per_degree = angles.units_per_degree(unit or "deg") or 1.0
        return msgspec.structs.replace(
            angle, unit=unit, per_degree=per_degree, parts_per_whole=parts_per_whole
        )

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
        if angles.is_length(unit):
            bodies.refuse_length_off_earth(f"--{option}{self.digit}: {column!r} in {unit}", [self.site()])
        return Measure(column, unit, count)

    def numbers(self, given: str, option: str) -> str:
        return str(self._numeric_field(self.named(given, option)).name)

    def _numeric_field(self, column: str) -> pa.Field:
        return column_names.holding_numbers(column, self.source.schema, self.source.name)
