"""The frames that files declare for positions, as the `FRAME` tag holds them.

A tag is astropy's name for a frame, then any equinox and time of observation, as in `fk4 B1950`.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from skyjoin.io.columns.names import is_usual
from skyjoin.io.columns.tags import AXIS, FRAME, ROLE, UCD, tag, tagged

ECLIPTIC = "barycentricmeanecliptic"
EQUATORIAL = ("fk4", "fk4noeterms", "fk5")
CONVERTIBLE = (*EQUATORIAL, "galactic", "supergalactic", ECLIPTIC, "barycentrictrueecliptic")
_SPELLINGS = {"fk4-no-e": "fk4noeterms", "ecl_fk5": ECLIPTIC, "ecliptic": ECLIPTIC, "ecl_icrs": ECLIPTIC}
_SPELLINGS |= {"super_galactic": "supergalactic"}
_FIRST_FK5_YEAR = 1984
# A J and a year, as in RAJ2016, is an epoch more often than an equinox.
_BESSELIAN_NAME = re.compile(
    r"(?i)_?(?:ra|alpha)[_. ]?(?:b(1[89]\d\d)|(1855|1875|1900|1950))(?:[_ ]?deg|_\d)*"
)
_DEC_PREFIX = re.compile(r"(?i)^(_?)(?:delta|dec?)")
_ROLES = dict.fromkeys(("ra", "l", "lon", "sgl"), "ra") | dict.fromkeys(("dec", "b", "lat", "sgb"), "dec")
_SYSTEMS_OF_AXES = {
    "galactic": "galactic",
    "supergalactic": "supergalactic",
    "ecliptic": f"{ECLIPTIC} J2000",
    "helioecliptic": "helioecliptic",
}
_UCDS_OF_AXES = {
    f"{system} {angle}": f"pos.{word}.{angle}"
    for system, word in [
        *((name, name) for name in ("galactic", "supergalactic", "ecliptic")),
        ("ground", "earth"),
    ]
    for angle in ("lon", "lat")
} | {"equatorial lon": "pos.eq.ra", "equatorial lat": "pos.eq.dec"}
_AXES_OF_UCDS = {ucd: axis for axis, ucd in _UCDS_OF_AXES.items()} | {
    f"pos_{word}_{angle}": f"{system} {angle}"
    for word, system in (("gal", "galactic"), ("sg", "supergalactic"), ("ec", "ecliptic"))
    for angle in ("lon", "lat")
}
_AXIS_LETTERS = {"G": "galactic", "S": "supergalactic", "E": "ecliptic", "H": "helioecliptic"}


def axis_of_ucd(ucd: str, name: str) -> str | None:
    """The `AXIS` tag for a column's UCD. The first word says what it is, so an error or a motion has none.

    >>> [axis_of_ucd(ucd, "lon") for ucd in ("pos.galactic.lon;meta.main", "stat.error;pos.galactic.lon")]
    ['galactic lon', None]
    """
    axis = _AXES_OF_UCDS.get(ucd.lower().split(";")[0].strip())
    # Equatorial is what any other name is taken for.
    if axis and axis.startswith("equatorial") and not (is_usual("lon", name) or is_usual("lat", name)):
        return None
    return axis


def ucd_of_axis(field: pa.Field) -> str | None:
    return _UCDS_OF_AXES.get(tag(field, AXIS) or "")


def axis_of_type(axis_type: str) -> str | None:
    """The `AXIS` tag for a FITS `TCTYPn`.

    >>> axis_of_type("GLON-CAR"), axis_of_type("SLAT"), axis_of_type("RA---TAN")
    ('galactic lon', 'supergalactic lat', None)
    """
    found = re.fullmatch(r"([GSEH])(LON|LAT)(-.*)?", axis_type.strip().upper())
    return f"{_AXIS_LETTERS[found[1]]} {found[2].lower()}" if found else None


def declared(system: object, equinox: object = None) -> str | None:
    """The tag for a FITS, VOTable or IPAC declaration. None for ICRS, and for J2000, which is taken as that.

    >>> declared("eq_FK4"), declared(None, 1950.0), declared("FK5", 1975), declared("eq_FK5", "J2000")
    ('fk4 B1950', 'fk4 B1950', 'fk5 J1975', None)
    """
    name = str(system or "").strip().lower().removeprefix("eq_")
    name, given = (
        _SPELLINGS.get(name, name),
        re.fullmatch(r"([BJ]?)(\d{4}(\.\d*)?)", str(equinox).strip().upper()),
    )
    if name in ("", "equatorial") and given:
        is_old = given[1] == "B" or (not given[1] and float(given[2]) < _FIRST_FK5_YEAR)
        name = "fk4" if is_old else "fk5"
    if name in ("", "icrs", "equatorial"):
        return None
    if name not in CONVERTIBLE or name.endswith("galactic"):
        return name if name in CONVERTIBLE else str(system).strip()
    letter, usual = ("B", 1950) if name.startswith("fk4") else ("J", 2000)
    found = f"{name} {(given and given[1]) or letter}{float(given[2]) if given else usual:g}"
    return None if found == "fk5 J2000" else found


def of_table(frames: Iterable[str | None]) -> str | None:
    """The frame of columns that refer to none of those that their table declares."""
    distinct = set(frames)
    # Archives add galactic columns to a table, and never the other way round.
    equatorial = {one for one in distinct if one is None or one.split()[0] in EQUATORIAL}
    names = sorted(one or "ICRS" for one in equatorial or distinct)
    return " or ".join(names) if len(names) > 1 else next(iter(equatorial or distinct), None)


def of_column(field: pa.Field) -> str | None:
    """A name such as `RAJ2000` or `RA1950` says more than what is declared for a whole table."""
    system, of_its_table = (tag(field, AXIS) or "").partition(" ")[0], tag(field, FRAME) or ""
    if system in _SYSTEMS_OF_AXES:
        return _with_equinox(system, of_its_table)
    if system == "ground" or re.search("(?i)2000|icrs", field.name):
        return None
    if named := _BESSELIAN_NAME.fullmatch(field.name):
        return f"fk4 B{named[1] or named[2]}"
    return tag(field, FRAME) or ("B1950 or an epoch of 1950" if "1950" in field.name else None)


def of_positions(schema: pa.Schema) -> dict[str, str | None]:
    """By name, the frame of each column that is an angle on the sky, for a writer to declare.

    Where no name or UCD tells which those are, any column that has a frame may be one.
    """
    frames = {}
    for field in schema:
        # A declination's name says as much about its frame as a right ascension's.
        as_ra = field.with_name(_DEC_PREFIX.sub(r"\1ra", field.name))
        is_marked = tag(field, ROLE) in ("ra", "dec") or tag(field, AXIS)
        is_named = is_usual("ra", as_ra.name) or _BESSELIAN_NAME.fullmatch(as_ra.name)
        has_ucd = (tag(field, UCD) or "").lower().startswith(("pos.eq.ra", "pos.eq.dec"))
        if is_marked or is_named or has_ucd or is_usual("dec", field.name):
            frames[field.name] = of_column(as_ra)
    frames = frames or {field.name: tag(field, FRAME) for field in schema if tag(field, FRAME)}
    return {name: frame for name, frame in frames.items() if frame is None or is_convertible(frame)}


def _with_equinox(system: str, of_its_table: str) -> str:
    """The frame of an axis. Only the ecliptic moves, so only it needs the equinox that its table declares."""
    if system != "ecliptic" or not of_its_table or of_its_table.endswith("galactic"):
        return _SYSTEMS_OF_AXES[system]
    name, _, equinox = of_its_table.partition(" ")
    if name == "fk5":
        return f"{ECLIPTIC} {equinox}"
    return of_its_table if "ecliptic" in name else f"the ecliptic of {of_its_table}"


def is_convertible(frame: str) -> bool:
    return frame.split()[0] in CONVERTIBLE and " or " not in frame


def to_icrs(lon_deg: np.ndarray, lat_deg: np.ndarray, frame: str) -> tuple[np.ndarray, np.ndarray]:
    from astropy.coordinates import SkyCoord

    name, *times = frame.split()
    attributes = dict(zip(("equinox", "obstime"), times, strict=False))
    found = SkyCoord(lon_deg, lat_deg, unit="deg", frame=name, **attributes).icrs
    return found.ra.deg, found.dec.deg


def with_saved_coordinates(fields: list[pa.Field], serialized: Mapping[str, Any]) -> list[pa.Field]:
    """The parts of a `SkyCoord` that astropy saved get its frame and, failing a plain RA, their roles."""
    has_plain = any(is_usual("ra", field.name) for field in fields)
    by_name = {field.name: field for field in fields}
    for saved in (one for one in serialized.values() if "frame" in one):
        for part, role in _ROLES.items():
            if (name := saved.get(part, {}).get("value", {}).get("name")) in by_name:
                field = tagged(by_name[name], FRAME, _frame_of_saved(saved))
                by_name[name] = field if has_plain else tagged(field, ROLE, role)
    return list(by_name.values())


def _frame_of_saved(saved: Mapping[str, Any]) -> str | None:
    from astropy.time import Time

    name = saved["frame"]
    keys = [] if name == "icrs" else ["equinox"]
    if name.startswith("fk4"):
        keys.append("obstime")
    times = [
        Time(float(saved[key]["jd1"]), float(saved[key]["jd2"]), format="jd") for key in keys if key in saved
    ]
    years = [f"B{time.byear:.8g}" if name.startswith("fk4") else f"J{time.jyear:.8g}" for time in times]
    found = " ".join([name, *dict.fromkeys(years)])
    return None if found in ("icrs", "fk5 J2000") else found
