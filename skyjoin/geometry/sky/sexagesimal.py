"""Angles written with minutes and seconds, or with letters: `12:30:45`, `+49 21.4`, `12h30m`, `33.5°S`."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjoin import arrays
from skyjoin.arrays import Spans
from skyjoin.io.text import numbers as text_numbers

_NUMBER = r"\d{1,30}(?:\.\d*)?"
_PATTERN = (
    rf"^(?P<sign>[-+]?) *(?P<whole>{_NUMBER})(?: *(?P<mark>[hHdD°º:]) *| +|$)"
    rf"(?:(?P<minutes>{_NUMBER})(?: *[mM'′:] *| +|$)"
    rf"""(?:(?P<seconds>{_NUMBER}) *(?:s|"|″|'')?)?)? *(?P<compass>[NSEW]?)$"""
)
# The first angle, what parts the two, and the second: a sign, a comma, or the middle one of their spaces.
_PAIRS = [
    (r".*?[^-+eE ,;]", r"[ ,;]*", r"[-+].*"),
    (r"[^,;]*[^,; ]", r" *[,;] *", r"[^,;]+"),
    *((rf"\S+(?: +\S+){{{more}}}", " +", rf"\S+(?: +\S+){{{more}}}") for more in range(3)),
]


class Angles(NamedTuple):
    values: np.ndarray
    """In units of the first field. NaN where the text is no angle."""
    says_hours: np.ndarray
    says_degrees: np.ndarray
    says_north_or_south: np.ndarray
    says_east_or_west: np.ndarray


def parse(text: pa.Array) -> Angles:
    """
    >>> parse(pa.array(["-00:30:00", "12h 15m", "1 60 00"])).values.tolist()
    [-0.5, 12.25, nan]
    """
    text = pc.replace_substring_regex(
        text_numbers.tidied(text, decimal_comma=True), r"^([NSEW]) *(.*)", r"\2\1"
    )
    parts = pc.extract_regex(pc.replace_substring_regex(text, r"([\d.])([NSEW])$", r"\1 \2"), _PATTERN)
    sign, whole, mark, minutes, seconds, compass = parts.flatten()
    first, second, third = (text_numbers.floats(Spans.of(part))[0] for part in (whole, minutes, seconds))

    def among(part: pa.Array, *choices: str) -> np.ndarray:
        return arrays.flags(pc.is_in(part, pa.array(choices)))

    has_compass = among(compass, *"NSEW")
    # Catalogs that round seconds do print 60.0.
    impossible = (second >= 60) | (third > 60) | (has_compass & among(sign, "-"))
    impossible |= ((first % 1 > 0) & ~np.isnan(second)) | ((second % 1 > 0) & ~np.isnan(third))
    size = first + np.nan_to_num(second) / 60 + np.nan_to_num(third) / 3600
    values = np.where(impossible, np.nan, np.where(among(sign, "-") | among(compass, "S", "W"), -size, size))
    return Angles(
        values,
        among(mark, "h", "H"),
        among(mark, *"dD°º") | has_compass,
        among(compass, *"NS"),
        among(compass, *"EW"),
    )


def halves(text: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Two angles that share a field. Where they cannot be told apart, neither is an angle.

    >>> [half.to_pylist() for half in halves(pa.array(["10 00 30 -02 30", "1:2 3:4", "1 2 3 4", "1 2 3"]))]
    [['10 00 30', '1:2', '1 2', '1 2 3?'], ['-02 30', '3:4', '3 4', '1 2 3?']]
    """
    text = text_numbers.tidied(pc.utf8_trim(text.cast(pa.large_string()), " ()[]"), decimal_comma=False)
    found = [
        pc.extract_regex(text, rf"^(?P<ra>{ra}){gap}(?P<dec>{dec})$").flatten() for ra, gap, dec in _PAIRS
    ]
    neither = pc.replace_substring_regex(text, r"(.)$", r"\1?")
    return pc.coalesce(*(ra for ra, _ in found), neither), pc.coalesce(*(dec for _, dec in found), neither)
