"""Finding a column by its name, its number, or the names usual for its role."""

import re
from collections.abc import Sequence

import pyarrow as pa

from skyjoin import arrays
from skyjoin.errors import UsageError, suggestion
from skyjoin.io.columns.tags import ROLE, tag

_EQUATORIAL = r"([_ ]?(j2000|icrs|deg|degrees|mean|obj))*"
_USUAL = {
    "ra": rf"_?(r\.?a|alpha|alphawin|right[_ ]?ascension|coord_ra|s_ra){_EQUATORIAL}",
    "dec": rf"_?(de|dec|decl|delta|deltawin|declination|coord_dec|s_dec){_EQUATORIAL}",
    "lon": r"lon|lng|long|longitude",
    "lat": r"lat|latitude",
    "glon": r"_?(l|glon|gal_?l|gal_?lon|lii)",
    "glat": r"_?(b|glat|gal_?b|gal_?lat|bii)",
    "geometry": r"geometry|geom|the_geom|wkt|wkb|wkt_geom|wkb_geometry|geometry_wkt|geog|geography|shape",
    "x": r"x|easting",
    "y": r"y|northing",
}
_ANY_USUAL = re.compile("|".join(_USUAL.values()), re.IGNORECASE)
_UNIT_IN_NAME = re.compile(r"\s*[(\[]([^()\[\]]+)[)\]]$")
_JOIN_SUFFIX = r"(_(\d+|x|y|left|right))*"
_NOT_A_POSITION = re.compile(r"err|sig|unc|corr|cov|pm|std|off|flag|ivar|rms|type|area|len|^e_|_e$")


def unit_in_name(name: str) -> str | None:
    match = _UNIT_IN_NAME.search(name)
    return match[1] if match else None


def _bare(name: str) -> str:
    return _UNIT_IN_NAME.sub("", name).strip().lower().replace(".", "")


def is_usual(role: str, name: str) -> bool:
    return len(name) < 100 and re.fullmatch(f"({_USUAL[role]}){_JOIN_SUFFIX}", _bare(name)) is not None


def names_a_position(names: Sequence[str]) -> bool:
    """Whether a line of a text file has the usual names of a geometry or of two coordinates."""
    words = [name for name in names if _ANY_USUAL.match(name.strip())]
    roles = {role for role in _USUAL for name in words if is_usual(role, name)}
    return any(roles >= pair for pair in ({"geometry"}, {"ra", "dec"}, {"lon", "lat"}, {"x", "y"}))


def named(given: str, names: Sequence[str], option: str, table: str) -> str:
    """The column with this name, in this or any letter case, or with this number from 1."""
    matches = [given] if given in names else [name for name in names if name.lower() == given.lower()]
    if not matches and given.isdecimal() and len(given) < 9 and 1 <= int(given) <= len(names):
        matches = [names[int(given) - 1]]
    if len(matches) != 1:
        raise UsageError(
            f"{option}: {table} has no column {given!r}.{suggestion(given, names)} {listed(names)}"
        )
    return matches[0]


def listed(names: Sequence[str]) -> str:
    return f"Its columns are {', '.join(names[:40])}{', ...' * (len(names) > 40)}."


def usual(role: str, schema: pa.Schema, option: str, table: str) -> str | None:
    """The column that the file marks for the role or, failing that, the one with a usual name."""
    marked = [field.name for field in schema if tag(field, ROLE) == role]
    if marked:
        return str(marked[0])
    pattern = _USUAL[role]
    found = [name for name in schema.names if is_usual(role, name)]
    if not found:
        found = [
            name
            for name in schema.names
            if re.fullmatch(rf"({pattern})_\w+|\w+_({pattern})", _bare(name))
            and not _NOT_A_POSITION.search(_bare(name))
            and role in ("ra", "dec", "geometry")
        ]
    # VizieR adds `_RAJ2000`, in degrees, beside a catalog's own `RAJ2000`.
    found = [name for name in found if f"_{name}" not in found]
    if len(found) > 1:
        raise UsageError(
            f"{table} has several columns that could be {role}: {', '.join(found)}. Choose with {option}."
        )
    return str(found[0]) if found else None


def holding_numbers(column: str, schema: pa.Schema, table: str) -> pa.Field:
    field = schema.field(column)
    tests = (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_null, arrays.is_text)
    if not any(test(field.type) for test in tests):
        raise UsageError(f"{table}: {column!r} is of type {field.type}, and holds no numbers.")
    return field


def holding_shapes(column: str, schema: pa.Schema, table: str) -> str:
    kind = schema.field(column).type
    if not (arrays.is_text(kind) or arrays.is_binary(kind) or pa.types.is_null(kind)):
        raise UsageError(f"{table}: {column!r} is of type {kind}, and holds neither WKT nor WKB.")
    return column
