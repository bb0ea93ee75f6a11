"""Numbers written as text: with a decimal point or comma, and with or without groups of digits."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjoin import arrays
from skyjoin.arrays import Spans
from skyjoin.expressions.values import matches
from skyjoin.io.text import numbers as text_numbers

AMBIGUOUS = (
    "may be in thousands or have three decimals. Name its decimal mark: "
    "to_number({name}, '.') or to_number({name}, ',')"
)
_GROUP_MARKS = {".": "[, '’]", ",": "[. '’]"}


class Numerals(NamedTuple):
    values: np.ndarray
    """Doubles, which are NaN where there is no number."""
    is_blank: np.ndarray
    """The row is missing, or has a word for that, such as `NA`."""
    is_ambiguous: np.ndarray
    """The row is a number with either decimal mark, as `1,250` is."""

    @property
    def is_number(self) -> np.ndarray:
        return np.asarray(~np.isnan(self.values))

    @property
    def is_unread(self) -> np.ndarray:
        return np.asarray(~(self.is_number | self.is_blank))


def read(text: pa.Array, usual_mark: str = ".", is_certain: bool = False) -> Numerals:
    """Read each value that can mean only one number.

    `usual_mark` is the decimal mark of the file. If it `is_certain`, the other mark can only group digits.

    >>> read(pa.array(["1,250.5", "12,5", "1.250", "1,250", "<12"], pa.large_string())).values.tolist()
    [1250.5, 12.5, 1.25, nan, nan]
    """
    values, rest = text_numbers.floats(Spans.of(text))
    is_blank, is_ambiguous = np.isnan(values), np.zeros(len(text), bool)
    is_blank[rest] = False
    if usual_mark == ",":
        rest = np.union1d(rest, np.flatnonzero(arrays.flags(pc.match_substring(text, "."))))
    if len(rest):
        odd = text_numbers.tidied(text.take(rest), decimal_comma=False)
        usual = _with_mark(odd, usual_mark)
        if is_certain:
            values[rest] = usual
        else:
            other = _with_mark(odd, "," if usual_mark == "." else ".")
            # The file's own mark decides, unless it would have to take the other mark for a group's.
            is_ambiguous[rest] = np.abs(usual) > np.abs(other)
            values[rest] = np.where(np.isnan(usual), other, usual)
            values[is_ambiguous] = np.nan
    return Numerals(values, is_blank, is_ambiguous)


def _with_mark(text: pa.Array, decimal_mark: str) -> np.ndarray:
    group = _GROUP_MARKS[decimal_mark]
    grouped = rf"[1-9]\d{{0,2}}({group}\d{{3}})+"
    if decimal_mark == ".":
        # India's groups, as in 1,25,000.
        grouped += r"|[1-9]\d?(,\d\d)+,\d{3}"
    fits = matches(text, rf"^-?({grouped}|\d*)([{decimal_mark}]\d*)?([eE][-+]?\d+)?$")
    plain = pc.replace_substring_regex(pc.if_else(fits, text, None), group, "")
    return text_numbers.floats(Spans.of(plain), decimal_comma=decimal_mark == ",")[0]


def integer_digits(text: pa.Array, values: np.ndarray) -> pa.Array:
    """The sign and digits of the rows that `read` found to be integers with no exponent. Others are null."""
    bare = pc.replace_substring_regex(text_numbers.tidied(text, False), r"[.,](0{0,2}|0{4,})$", "")
    digits = pc.replace_substring_regex(bare, r"[,. '’]", "")
    digits = pc.if_else(matches(digits, r"^-?\d+$"), digits, None)
    # Where the mark that went was a decimal one, the digits are another number.
    return pc.if_else(arrays.numbers(digits.cast(pa.float64())) == values, digits, None)


def rounding_errors(text: pa.Array, values: np.ndarray) -> np.ndarray:
    """By how much each long integer exceeds its double in `values`. It is 0 for all other rows."""
    errors = np.zeros(len(text), np.int64)
    rows = np.flatnonzero((np.abs(values) >= 2**53) & (np.abs(values) < 1e33))
    if len(rows):
        exact = integer_digits(text.take(rows), values[rows]).cast(pa.decimal256(40, 0))
        rounded = pa.array(values[rows]).cast(pa.decimal256(40, 0))
        errors[rows] = arrays.numbers(pc.subtract(exact, rounded).cast(pa.int64()).fill_null(0))
    return errors
