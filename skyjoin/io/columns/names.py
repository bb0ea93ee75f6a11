"""Finding a column by its name, its number, or the names usual for its role."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

import pyarrow as pa

from skyjoin import arrays
from skyjoin.errors import UsageError, suggestion
from skyjoin.io.columns.tags import GEOMETRY, ROLE, tag

_EQUATORIAL = r"([_ ]?(j2000|icrs|deg|degrees|mean|obj))*"
_USUAL = {
    "ra": rf"_?(r\.?a|alpha|alphawin|right[_ ]?ascension|coord_ra|s_ra){_EQUATORIAL}",
    "dec": rf"_?(de|dec|decl|delta|deltawin|declination|coord_dec|s_dec){_EQUATORIAL}",
    "lon": r"lon|lng|long|longitude",
    "lat": r"lat|latitude",
    "glon": r"_?(l|glon|gal_?l|gal_?lon|lii)",
    "glat": r"_?(b|glat|gal_?b|gal_?lat|bii)",
    "geometry": r"geometry|geom|the_geom|wkt|wkb|wkt_geom|wkb_geometry|geometry_wkt|geog|geography|shape",
    "position": r"coords?|coordinates?|position|ra[_ /,]*dec?",
    "x": r"x|easting",
    "y": r"y|northing",
}
_ANY_USUAL = re.compile("|".join(_USUAL.values()), re.IGNORECASE)
_UNIT_IN_NAME = re.compile(r"\s*[(\[]([^()\[\]]+)[)\]]$")
_JOIN_SUFFIX = r"(_(\d+|x|y|left|right))*"
_NOT_A_POSITION = re.compile(r"err|sig|unc|corr|cov|pm|std|off|flag|ivar|rms|type|area|len|^e_|_e$")
_EARTH_ROLES = ("lon", "lat")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
# Beside `lon` or `lat`, these words make it an error, a difference, a count, or an angle of the sky.
_NOT_A_PLACE = re.compile(
    r"e|err(or)?|sig(ma)?|unc(ertainty)?|std|rms|flag|precision|accuracy|delta|diff|offset|span|bin|idx|index"
    r"|pm|g|s?gal|(super)?galactic|ecl|ecliptic|helio|name|lon|lng|longitude|lat|latitude"
)


def unit_in_name(name: str) -> str | None:
    match = _UNIT_IN_NAME.search(name)
    return match[1] if match else None


def _bare(name: str) -> str:
    return _UNIT_IN_NAME.sub("", name).strip().lower().replace(".", "")


def is_usual(role: str, name: str) -> bool:
    """Whether a column's name says that it has this role.

    >>> [is_usual("lon", name) for name in ("LON", "stop_lon", "decimalLongitude", "lon_err", "colon")]
    [True, True, True, False, False]
    """
    return _is_plainly(role, name) or (role in _EARTH_ROLES and _qualifier(role, name) is not None)


# Every role is tried on every name many times over, which is felt in a call on a few rows.
@lru_cache(maxsize=4096)
def _is_plainly(role: str, name: str) -> bool:
    return len(name) < 100 and re.fullmatch(f"({_USUAL[role]}){_JOIN_SUFFIX}", _bare(name)) is not None


@lru_cache(maxsize=4096)
def _qualifier(role: str, name: str) -> tuple[str, ...] | None:
    """The other words of a name such as `pickup_longitude`. None if it names no longitude, or no latitude."""
    spaced = re.sub(r"(?i)(longitude|latitude)", r" \1 ", _UNIT_IN_NAME.sub("", name[:100]))
    words = [word.lower() for word in _WORD.findall(spaced)]
    others = tuple(word for word in words if not re.fullmatch(_USUAL[role], word))
    if len(others) != len(words) - 1 or any(map(_NOT_A_PLACE.fullmatch, others)):
        return None
    return others


def _qualified(role: str, names: Sequence[str]) -> list[str]:
    """The longitudes that have a latitude of the same name, or the reverse. Alone, `road_long` is neither."""
    other_role = "lat" if role == "lon" else "lon"
    paired = {_qualifier(other_role, name) for name in names} - {None}
    found = [name for name in names if _qualifier(role, name) in paired]
    # Darwin Core has the collector's own text, `verbatimLongitude`, beside `decimalLongitude`.
    return [name for name in found if not name.lower().startswith("verbatim")] or found


def names_a_position(names: Sequence[str]) -> bool:
    """Whether a line of a text file has the usual names of a geometry or of two coordinates."""
    words = [name for name in names if _ANY_USUAL.match(name.strip())]
    roles = {role for role in _USUAL for name in words if _is_plainly(role, name)}
    if _qualified("lon", [name for name in names if len(name.split()) <= 2]):
        return True
    return any(roles >= pair for pair in ({"geometry"}, {"ra", "dec"}, {"lon", "lat"}, {"x", "y"}))


def has_position(schema: pa.Schema, named: Sequence[str]) -> bool:
    """Whether a table has the `named` columns or, with none named, some that look like a position."""
    known = {name.lower() for name in schema.names}
    if named:
        items = [item for text in named for item in ([text] if text.lower() in known else text.split(","))]
        return all(int(item) <= len(schema) if item.isdecimal() else item.lower() in known for item in items)
    if any(tag(field, ROLE) or tag(field, GEOMETRY) for field in schema):
        return True
    roles = roles_named(schema.names)
    pairs = ({"geometry"}, {"position"}, {"ra", "dec"}, {"lon", "lat"}, {"glon", "glat"}, {"x", "y"})
    return any(roles >= pair for pair in pairs) or any(
        fields_after(name, schema.names) for name in schema.names
    )


def roles_named(names: Sequence[str]) -> set[str]:
    """The roles for which some column has a usual name. `RAh` has that of RA if its minutes follow."""
    in_parts = {"ra" if name[0] in "rR" else "dec" for name in names if fields_after(name, names)}
    return in_parts | {role for role in _USUAL if _candidates(role, names)}


def is_of_position(name: str) -> bool:
    return any(is_usual(role, name) for role in _USUAL)


def fields_after(first: str, names: Sequence[str]) -> tuple[str | None, list[str]] | None:
    """For `RAh` or `DEd`, the columns of the sign and of the minutes and seconds, if the table has them."""
    if not (found := re.fullmatch(r"(?i)((?:ra|dec?)[_ ]?)[hd]((?:\d{4}|_\d)*)", first)):
        return None
    by_name = {name.lower(): name for name in names}

    def with_ends(*ends: str) -> list[str]:
        spellings = (f"{found[1]}{end}{found[2]}".lower() for end in ends)
        return [by_name[name] for name in spellings if name in by_name]

    sign = next(iter(with_ends("-", "sign")), None)
    # CDS also has tenths, hundredths and thousandths, as in `RAdm` and `RAcs`.
    minutes, seconds = with_ends("m", "dm", "cm"), with_ends("s", "ds", "cs", "ms")
    # Programs that allow no dash in a name make it `DE_` or `DE.`.
    if found[1][0] in "dD" and first in names[1:]:
        before = names[names.index(first) - 1]
        sign = sign or (before if re.fullmatch(r"(?i)dec?[_. ]+|(dec?[_. ]*)?si?gn", before) else None)
    return (sign, minutes + seconds) if minutes else None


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


def usual(
    role: str, schema: pa.Schema, option: str, table: str, stems: Mapping[str, str] | None = None
) -> str | None:
    """The column that the file marks for the role or, failing that, the one with a usual name.

    `stems` has the names to judge the columns by, in place of their own.
    """
    marked = [field.name for field in schema if tag(field, ROLE) == role]
    if marked:
        return str(marked[0])
    judged_by = stems or {name: name for name in schema.names}
    typed = {name: stem for name, stem in judged_by.items() if tag(schema.field(name), GEOMETRY)}
    if role == "geometry" and typed:
        # What a column's type says counts for more than another's name, such as `wkt`.
        if len(typed) == 1 and _candidates(role, list(judged_by.values())):
            return next(iter(typed))
        judged_by = typed
    usual_names = _candidates(role, list(judged_by.values()))
    found = [name for name, stem in judged_by.items() if stem in usual_names]
    if len(found) > 1:
        raise UsageError(
            f"{table} has several columns that could be {role}: {', '.join(found)}. Choose with {option}."
        )
    return str(found[0]) if found else None


def _candidates(role: str, names: Sequence[str]) -> list[str]:
    found = [name for name in names if _is_plainly(role, name)]
    if role in _EARTH_ROLES and not all(
        any(_is_plainly(one, name) for name in names) for one in _EARTH_ROLES
    ):
        found = _qualified(role, names) or found
    if not found and role in ("ra", "dec", "geometry"):
        loosely = re.compile(rf"({_USUAL[role]})_\w+|\w+_({_USUAL[role]})")
        found = [
            name
            for name in names
            if loosely.fullmatch(_bare(name)) and not _NOT_A_POSITION.search(_bare(name))
        ]
    # VizieR adds `_RAJ2000`, in degrees, beside a catalog's own `RAJ2000`.
    return [name for name in found if f"_{name}" not in found]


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
