"""The order of text. Numbers and dates in it are ordered as such, and never by their characters."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjoin import arrays
from skyjoin.errors import UsageError
from skyjoin.expressions import numerals, tally, times
from skyjoin.expressions.tally import TextKind
from skyjoin.expressions.values import OperandError, Value, has_type, is_text, matches, text_column

NOT_A_NUMBER = "is no number. to_number({name}) makes such values missing"
NOT_A_TIME = "is no date or time. to_time({name}) makes such values missing"
OR_AS_TEXT = ", and as_text({name}) orders it as text"
_NO_CONSTANT_TIME = "is no date or time. Write one as '2019-12-31' or '2019-12-31 23:59'"
_NUMBER_OR_TIME = "is a number in a column of text. Write to_number({name}), or to_time({name}) for times"
_NEITHER = "is no time and no number. to_time({name}) or to_number({name}) makes such values missing"
# A limit, a number with a flag or a currency, and a time of day or an angle that sorts wrongly as text.
_ALMOST_A_NUMBER = (
    r"(?i)^\s*(([<>≤≥~$€£]=?\s*[-+]?[\d.,]*\d)|([-+]?[\d.,]*\d\s*[:*?%€])"
    r"|((\d|-\d+):\d\d[\d:.]*)|(\d\d?:\d\d[\d:.]* ?[ap]m))\s*$"
)
# It starts as no number does, and as no word such as `inf` or `NA`. Such rows need not be parsed.
_WORD = r"(?i)^([a-hj-mo-z]|[in].{7}\S)"
_KEY_PREFIX_BYTES = 16


class ParsedText(NamedTuple):
    """What each row of some text can be read as. `20190601` is both a number and a time."""

    value: Value
    numerals: numerals.Numerals
    times: times.ParsedTimes
    is_almost_a_number: np.ndarray

    @classmethod
    def of(cls, value: Value, has_decimal_commas: bool = False) -> "ParsedText":
        text = text_column(value)
        found_times = times.read(text)
        if np.all(found_times.is_time) and pc.all(pc.match_substring(text, "-")).as_py():
            # No date with a hyphen is a number, and finding that out row by row is slow.
            nowhere = np.zeros(len(text), bool)
            return cls(
                value, numerals.Numerals(np.full(len(text), np.nan), nowhere, nowhere), found_times, nowhere
            )
        is_word = matches(text, _WORD)
        found = numerals.read(pc.if_else(is_word, None, text), "," if has_decimal_commas else ".")
        found = found._replace(is_blank=found.is_blank & ~is_word)
        return cls(value, found, found_times, matches(text, _ALMOST_A_NUMBER))

    @property
    def is_doubtful(self) -> np.ndarray:
        """The rows that are meant as numbers or times, and cannot be read as one."""
        doubtful_times = self.times.is_ambiguous | self.times.is_unreadable
        return np.asarray(doubtful_times | self.numerals.is_ambiguous | self.is_almost_a_number)

    @property
    def is_plain_text(self) -> np.ndarray:
        return np.asarray(~(self.numerals.is_number | self.times.is_time | self.is_doubtful))

    def number_ranks(self) -> tuple[np.ndarray, np.ndarray]:
        """The doubles, and what tells apart the long integers that share one."""
        return self.numerals.values, numerals.rounding_errors(text_column(self.value), self.numerals.values)

    def refuse_doubtful(self, rows: np.ndarray) -> None:
        """Raise the error for the first kind of doubt that any of those rows has."""
        for is_doubtful, problem in (
            (self.times.is_ambiguous, times.AMBIGUOUS),
            (self.times.is_unreadable, times.UNREADABLE),
            (self.numerals.is_ambiguous, numerals.AMBIGUOUS),
            (self.is_almost_a_number, NOT_A_NUMBER + OR_AS_TEXT),
        ):
            if np.any(is_doubtful & rows):
                raise OperandError.at(self.value, is_doubtful & rows, problem)


def sort_keys(column: pa.Array, name: str, has_decimal_commas: bool = False) -> pa.Array:
    """Bytes that sort as a text column should: dates by time, numbers by size, and other text as it is.

    Keys of different blocks compare, and `texts_of` gives the values back. A column that mixes those kinds
    is an error, here or when the tallies of its blocks are added up.

    >>> texts_of(sort_keys(pa.array(["10.2", "9.5"]), "mag").sort()).to_pylist()
    ['9.5', '10.2']
    """
    text = text_column(column)
    reading, is_given = ParsedText.of(text, has_decimal_commas), arrays.numbers(text.is_valid())
    try:
        reading.refuse_doubtful(is_given)
    except OperandError as error:
        raise UsageError(error.message(name)) from None
    is_number, found = reading.numerals.is_number, reading.times
    is_time = found.is_time & ~is_number
    kinds = {
        TextKind.NUMBER: is_number,
        TextKind.TEXT: is_given & reading.is_plain_text,
        TextKind.TIME: is_time & ~found.has_zone,
        TextKind.UTC_TIME: is_time & found.has_zone & (found.offset_s == 0),
        TextKind.OFFSET_TIME: is_time & (found.offset_s != 0),
    }
    examples = {kind: text[int(rows.argmax())].as_py()[:60] for kind, rows in kinds.items() if rows.any()}
    tally.report(tally.Tally(examples={name: examples}))

    doubles, rounding_errors = reading.number_ranks()
    bits = doubles.view(np.int64)
    ranks = np.zeros((len(text), 2), np.int64)
    ranks[is_number] = np.column_stack([np.where(bits < 0, -(bits & (2**63 - 1)), bits), rounding_errors])[
        is_number
    ]
    ranks[is_time] = np.column_stack([found.seconds, found.nanoseconds])[is_time]
    prefixes = (ranks.view(np.uint64) ^ np.uint64(2**63)).astype(">u8").view(np.uint8).ravel()
    offsets = np.arange(len(text) + 1) * _KEY_PREFIX_BYTES
    return arrays.joined(arrays.from_bytes(prefixes, offsets), text.cast(pa.large_binary()))


def texts_of(keys: pa.Array) -> pa.Array:
    """The values of which `sort_keys` made these keys."""
    return pc.binary_replace_slice(keys, 0, _KEY_PREFIX_BYTES, b"").cast(pa.large_string())


def all_numbers(value: Value, has_decimal_commas: bool = False) -> pa.Array:
    """Text as doubles. Any value that is no number is an `OperandError`."""
    found = numerals.read(text_column(value), "," if has_decimal_commas else ".")
    if found.is_ambiguous.any():
        raise OperandError.at(value, found.is_ambiguous, numerals.AMBIGUOUS)
    if found.is_unread.any():
        raise OperandError.at(value, found.is_unread, NOT_A_NUMBER)
    return pa.array(found.values, from_pandas=True)


def all_times(value: Value, refuses_numbers: bool = False) -> times.ParsedTimes:
    """Typed times, or text as times. Any value that is neither a time nor blank is an `OperandError`.

    `refuses_numbers` where `2019` might as well be meant as a number.
    """
    if has_type(value, times.is_instant):
        return times.of_typed(value)
    if not (is_text(value) or has_type(value, pa.types.is_null)):
        raise TypeError("needs times, or text that spells them")
    reading = ParsedText.of(value)
    reading.refuse_doubtful(reading.times.is_ambiguous | reading.times.is_unreadable)
    is_stray = ~(reading.times.is_time | reading.numerals.is_blank)
    if refuses_numbers and reading.numerals.is_number.any():
        raise OperandError.at(value, reading.numerals.is_number, _NUMBER_OR_TIME)
    if isinstance(value, str) and not reading.times.is_time.all():
        raise OperandError(value, value, _NO_CONSTANT_TIME)
    if is_stray.any():
        raise OperandError.at(value, is_stray, _NEITHER if refuses_numbers else NOT_A_TIME)
    return reading.times


def summands(column: pa.Array, name: str, has_decimal_commas: bool = False) -> pa.Array:
    """A text column as doubles, for a sum or a mean. A stray value is an error that names it."""
    try:
        return all_numbers(column, has_decimal_commas)
    except OperandError as error:
        raise UsageError(error.message(name)) from None
