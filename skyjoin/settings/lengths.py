"""Lengths as users type them: `100`, `500m` or `2km`."""

import math
import re
from typing import Any, NamedTuple

from skyjoin.settings import values

_SPELLINGS_BY_METRES = {
    1.0: ("m", "metre", "metres", "meter", "meters"),
    1000.0: ("km",),
    0.01: ("cm",),
    0.001: ("mm",),
    0.3048: ("ft", "foot", "feet"),
    1200 / 3937: ("us-ft", "ftus"),
    0.9144: ("yd",),
    1609.344: ("mi", "mile", "miles"),
    1852.0: ("nmi",),
}
_METRES = {name: metres for metres, names in _SPELLINGS_BY_METRES.items() for name in names}
_UNIT = re.compile(r"(?i)[a-z-]{1,8}$")


class Length(NamedTuple):
    number: float
    unit_m: float | None
    """None for a plain number, which is in the units of the coordinates."""


def parse(text: str) -> Length:
    """Raises ValueError with what the text must be.

    >>> parse("2 km"), parse("1e3")
    (Length(number=2.0, unit_m=1000.0), Length(number=1000.0, unit_m=None))
    """
    ending = _UNIT.search(text.strip())
    unit = ending[0] if ending else ""
    number = values.number(text.strip().removesuffix(unit))
    if not 0 <= number < math.inf or (unit and unit.lower() not in _METRES):
        raise ValueError("a number from 0, alone or with a unit: m, km, cm, mm, ft, us-ft, yd, mi or nmi")
    return Length(number, _METRES.get(unit.lower()))


def checked(value: Any) -> str:
    """An option's value, which in Python may be a number or an astropy quantity."""
    text = values.text(value)
    parse(text)
    return text
