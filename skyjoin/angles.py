"""Angles, angular speeds and epochs as users type them."""

import datetime
import math
import re
from typing import NamedTuple

from skyjoin.errors import UsageError, excerpt

EARTH_RADIUS_M = 6_371_008.8
METRES_PER_DEGREE = math.radians(EARTH_RADIUS_M)
EPOCH_RANGE = (1800, 2200)
J2000 = datetime.datetime(2000, 1, 1, 12)
SECONDS_PER_JULIAN_YEAR = 365.25 * 86400

_SPELLINGS_BY_UNITS_PER_DEGREE = {
    1.0: ("deg", "degree", "degrees", "d", "°"),
    60.0: ("arcmin", "arcminute", "arcminutes", "amin", "'", "′"),
    3600.0: ("arcsec", "arcsecond", "arcseconds", "asec", "as", '"', "''", "″"),
    3.6e6: ("mas", "milliarcsec", "milliarcsecond", "milliarcseconds", "marcsec"),
    3.6e9: ("uas", "µas", "μas", "microarcsec", "microarcsecond", "uarcsec"),
    math.pi / 180: ("rad", "radian", "radians"),
    1 / 15: ("h", "hr", "hour", "hours", "hourangle"),
}
_UNITS_PER_DEGREE = {name: count for count, names in _SPELLINGS_BY_UNITS_PER_DEGREE.items() for name in names}
_METRES = {"m": 1.0, "km": 1000.0}
_KPC = {"pc": 0.001, "kpc": 1.0, "mpc": 1000.0}
_QUANTITY = re.compile(r"([+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)\s*(\S*)")
_PER_YEAR = re.compile(r"(.+?)(?:\s*/\s*(?:yr|year|a)|[ .*]+(?:yr|year|a)(?:\*\*|\^)?\(?-1\)?)")
_MAX_LENGTH = 200


class Angle(NamedTuple):
    degrees: float
    in_metres: bool = False
    """Whether it was given as a length on the ground."""
    has_unit: bool = True


def is_length(unit: str) -> bool:
    return unit.strip().lower() in _METRES


def units_per_degree(unit: str) -> float | None:
    """None if the unit is no angle."""
    unit = unit.strip().lower()
    return METRES_PER_DEGREE / _METRES[unit] if unit in _METRES else _UNITS_PER_DEGREE.get(unit)


def yearly_units_per_degree(unit: str) -> float | None:
    """The same for a proper motion.

    >>> [yearly_units_per_degree(unit) for unit in ("arcsec/yr", "mas.yr**-1", "mas yr-1", "km/s")]
    [3600.0, 3600000.0, 3600000.0, None]
    """
    match = _PER_YEAR.fullmatch(unit.strip()[:_MAX_LENGTH])
    return units_per_degree(match[1]) if match else None


def in_degrees(text: str, bare_unit: str) -> float | None:
    """None if the text is no angle.

    >>> in_degrees("-30", "deg"), in_degrees("30 arcmin", "deg"), in_degrees("pa", "deg")
    (-30.0, 0.5, None)
    """
    match = _QUANTITY.fullmatch(text.strip()[:_MAX_LENGTH])
    count = units_per_degree(match[2] or bare_unit) if match else None
    return float(match[1]) / count if match and count else None


def is_angle(text: str) -> bool:
    return in_degrees(text, "arcsec") is not None


def in_kpc(text: str) -> float | None:
    """None if the text is no length from 0 in pc, kpc or Mpc.

    >>> in_kpc("0.5 Mpc"), in_kpc("50km")
    (500.0, None)
    """
    match = _QUANTITY.fullmatch(text.strip()) if len(text) <= _MAX_LENGTH else None
    if not (match and match[2].lower() in _KPC and 0 <= float(match[1]) < math.inf):
        return None
    return float(match[1]) * _KPC[match[2].lower()]


def parse_angle(text: str, option: str, body_radius_m: float = EARTH_RADIUS_M) -> Angle:
    """Read a size such as `1arcsec` or `500m`. A bare number is in arcseconds.

    >>> parse_angle("90 arcmin", "--radius")
    Angle(degrees=1.5, in_metres=False, has_unit=True)
    """
    match = _QUANTITY.fullmatch(text.strip()) if len(text) <= _MAX_LENGTH else None
    count = units_per_degree(match[2] or "arcsec") if match else None
    if in_kpc(text) is not None:
        raise UsageError(
            f"{option} {excerpt(text)} is not an angle. Only the --radius of xmatch, link and group can be "
            "in parsecs, with --redshift COLUMN."
        )
    if not match or count is None:
        raise UsageError(f"{option} {excerpt(text)} is not an angle. Write it like 1arcsec, 0.5deg or 500m.")
    if not 0 <= float(match[1]) < math.inf:
        raise UsageError(f"{option} {excerpt(text)} must be finite and not negative.")
    if is_length(match[2]):
        count = math.radians(body_radius_m) / _METRES[match[2].lower()]
    return Angle(float(match[1]) / count, is_length(match[2]), bool(match[2]))


def parse_placeless_angle(text: str, option: str) -> Angle:
    """As `parse_angle`, where nothing says whether the positions are on the Earth.

    `2m` then has two meanings.
    """
    angle = parse_angle(text, option)
    if angle.in_metres and angle.degrees and not text.strip().lower().endswith("km"):
        number = float(text.strip()[:-1])
        raise UsageError(
            f"{option} {excerpt(text)} may be minutes or metres. Write {number:.12g}arcmin, "
            f"or on the Earth {number / 1000:.12g}km."
        )
    return angle


def parse_epoch(text: str) -> float | None:
    """The Julian year of `2016.0`, `J2000` or an ISO date. None if the text is neither.

    >>> parse_epoch("J1991.25"), parse_epoch("2000-01-01T12:00"), parse_epoch("ref_epoch")
    (1991.25, 2000.0, None)
    """
    if re.fullmatch(r"[Jj]?[0-9]+(\.[0-9]*)?", text.strip()):
        return float(text.strip().lstrip("Jj"))
    try:
        date = datetime.datetime.fromisoformat(text.strip())
    except ValueError:
        return None
    since = date - J2000.replace(tzinfo=datetime.UTC if date.tzinfo else None)
    return 2000 + since.total_seconds() / SECONDS_PER_JULIAN_YEAR
