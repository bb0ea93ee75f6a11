"""Comparing two values. Each row's verdict, or error, depends on that row alone."""

import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjoin import arrays
from skyjoin.expressions import arithmetic, durations, text_order, times
from skyjoin.expressions.text_order import NOT_A_NUMBER, NOT_A_TIME, OR_AS_TEXT, ParsedText
from skyjoin.expressions.truth import as_condition
from skyjoin.expressions.values import (
    OperandError,
    TextForNumbersError,
    Value,
    from_arrow,
    from_numpy,
    has_type,
    is_condition,
    is_text,
    matches,
    missing,
    text_column,
)

NAMES = {
    "==": "equal",
    "!=": "not_equal",
    "<": "less",
    "<=": "less_equal",
    ">": "greater",
    ">=": "greater_equal",
}
"""What numpy and Arrow both call each comparison."""
_EQUALITIES = ("equal", "not_equal")
_NO_ZONE = (
    "has no zone, and is compared with a time that has one. Give a zone to both or to neither; "
    "to_time(column) gives times in UTC"
)
_DAY_S, _SERIAL_OF_1970, _MJD_OF_1970 = 86_400, 25_569, 40_587
Ranks = tuple[Any, Any]
"""What to compare first, and what settles its ties."""


def compare(name: str, a: Value, b: Value) -> Value:
    """The comparison that has one of the `NAMES`. It is missing where either value is."""
    for value in (a, b):
        if has_type(value, pa.types.is_null):
            return pa.nulls(len(value), pa.bool_())
    if durations.is_duration(a) or durations.is_duration(b):
        return durations.compare(name, a, b)
    if has_type(a, pa.types.is_temporal) or has_type(b, pa.types.is_temporal):
        return _with_typed_times(name, a, b)
    if is_condition(a) or is_condition(b):
        a, b = as_condition(a), as_condition(b)
    if is_text(a) and is_text(b):
        return _equal_texts(name, a, b) if name in _EQUALITIES else _ordered_texts(name, a, b)
    if is_text(a) or is_text(b):
        return _text_with_numbers(name, a, b)
    return _numbers(name, a, b)


def by_characters(name: str, a: Value, b: Value) -> Value:
    """The comparison of two texts, whatever they spell."""
    if not (is_text(a) and is_text(b)):
        raise TypeError("compares text with something else")
    return from_arrow(pc.call_function(name, [a, b]))


def _by_ranks(name: str, a: Ranks, b: Ranks) -> np.ndarray:
    test = getattr(np, name)
    return np.asarray(np.where(a[0] == b[0], test(a[1], b[1]), test(a[0], b[0])))


def _numbers(name: str, a: Value, b: Value) -> Value:
    first, second = arithmetic.numeric(a), arithmetic.numeric(b)
    if arithmetic.is_integer(first) != arithmetic.is_integer(second) and (
        _is_long(first) or _is_long(second)
    ):
        result = _by_ranks(name, _number_ranks(first), _number_ranks(second))
    else:
        result = getattr(np, name)(first, second)
    return from_numpy(result, missing(a) | missing(b))


def _is_long(operand: Any) -> bool:
    """Whether it holds an integer that numpy would round to compare it with a double."""
    return arithmetic.is_integer(operand) and bool(np.any((operand > 2**53) | (operand < -(2**53))))


def _number_ranks(operand: Any) -> Ranks:
    errors = arithmetic.rounding_errors(operand) if arithmetic.is_integer(operand) else 0
    return np.asarray(operand, np.float64), errors


def _text_with_numbers(name: str, a: Value, b: Value) -> Value:
    text = a if is_text(a) else b
    if isinstance(text, str):
        if isinstance(b if text is a else a, pa.Array) and _is_plainly_a_date(text):
            return _numbers_with_a_date(name, a, b)
        raise TypeError("compares text with a number. Write a number with no quotes")
    # `007` may or may not equal 7, but only as a number is it less than 8.
    if name in _EQUALITIES:
        raise TextForNumbersError(text, "compares text with a number")
    doubles = text_order.all_numbers(text)
    ranks = [
        ParsedText.of(text).number_ranks() if value is text else _number_ranks(arithmetic.numeric(value))
        for value in (a, b)
    ]
    return from_numpy(_by_ranks(name, *ranks), missing(doubles) | missing(b if text is a else a))


def _is_plainly_a_date(text: str) -> bool:
    reading = ParsedText.of(text)
    return bool(reading.times.is_time.all() and not reading.numerals.is_number.any())


def _numbers_with_a_date(name: str, a: Value, b: Value) -> Value:
    """A column of numbers and a date in quotes. Only a number such as 20191231 can mean just one date."""
    date, numbers = (a, b) if isinstance(a, str) else (b, a)
    digits = text_column(pc.if_else(missing(numbers), None, numbers))
    is_other = ~missing(numbers) & ~(matches(digits, r"^\d{8}$") & times.read(digits).is_time)
    if np.any(is_other):
        days = times.read(text_column(date)).seconds[0] / _DAY_S
        raise OperandError.at(
            numbers,
            is_other,
            f"is a number and no date. If it counts days, compare it with {days + _SERIAL_OF_1970:.12g} for "
            f"a spreadsheet's serial number, or with {days + _MJD_OF_1970:.12g} for an MJD",
        )
    typed = times.read(digits).as_timestamps()
    return _with_typed_times(name, *(typed if value is numbers else date for value in (a, b)))


def _with_typed_times(name: str, a: Value, b: Value) -> Value:
    if not (is_text(a) or is_text(b)):
        if not (has_type(a, pa.types.is_temporal) and has_type(b, pa.types.is_temporal)):
            raise TypeError("compares a time with a number. Write a time in quotes, as '2019-12-31'")
        return pc.call_function(name, [a, b])
    typed, text = (b, a) if is_text(a) else (a, b)
    if pa.types.is_time(typed.type) and isinstance(text, str):
        time_of_day = datetime.time.fromisoformat(text)
        if time_of_day.tzinfo:
            raise TypeError("compares times of day, which have no zone")
        return pc.call_function(name, [time_of_day if value is text else typed for value in (a, b)])
    if not times.is_instant(typed.type):
        raise TypeError(f"cannot compare text with values of type {typed.type}")
    read = text_order.all_times(text)
    if getattr(typed.type, "tz", None):
        read = times.in_zone(read, typed.type.tz)
    first, second = (read if value is text else times.of_typed(typed) for value in (a, b))
    are_times = first.is_time & second.is_time
    return from_numpy(_times(name, (a, first), (b, second), are_times), ~are_times)


def _times(
    name: str, a: tuple[Value, times.ParsedTimes], b: tuple[Value, times.ParsedTimes], rows: np.ndarray
) -> np.ndarray:
    """A time with no zone may be in UTC or in the other's zone. It is an error where that would matter."""
    (_, first), (_, second) = a, b
    in_utc = _by_ranks(name, (first.seconds, first.nanoseconds), (second.seconds, second.nanoseconds))
    if np.any(first.offset_s) or np.any(second.offset_s):
        clocks = ((one.seconds + one.offset_s, one.nanoseconds) for one in (first, second))
        is_doubtful = rows & (first.has_zone != second.has_zone) & (in_utc != _by_ranks(name, *clocks))
        for value, own in (a, b):
            if np.any(is_doubtful & ~own.has_zone):
                raise OperandError.at(value, is_doubtful & ~own.has_zone, _NO_ZONE)
    return in_utc


def _equal_texts(name: str, a: Value, b: Value) -> Value:
    """Texts are equal if their characters are, or if they spell the same time."""
    result = by_characters(name, a, b)
    found = {}
    # A constant that is no date settles it, with no look at the column.
    for place, value in sorted(enumerate((a, b)), key=lambda item: isinstance(item[1], pa.Array)):
        found[place] = times.read(text_column(value))
        if not np.any(found[place].is_time | found[place].is_ambiguous):
            return result
    first, second = found[0], found[1]
    for value, own, other in ((a, first, second), (b, second, first)):
        if np.any(own.is_ambiguous & other.is_time):
            _refuse_if_either_reading_equals(value, own.is_ambiguous & other.is_time, other)
    # Codes such as `2019` and `2019001` are not the same.
    are_codes = _is_digits(a) & _is_digits(b)
    are_times = first.is_time & second.is_time & ~are_codes
    return _replaced(result, are_times, _times(name, (a, first), (b, second), are_times))


def _refuse_if_either_reading_equals(value: Value, rows: np.ndarray, other: times.ParsedTimes) -> None:
    for order in times.ORDERS:
        own = times.read(text_column(value), order)
        on_the_same_clock = own.seconds + own.offset_s == other.seconds + other.offset_s
        may_be_equal = rows & ((own.seconds == other.seconds) | on_the_same_clock)
        if may_be_equal.any():
            raise OperandError.at(value, may_be_equal, times.AMBIGUOUS)


def _is_digits(value: Value) -> np.ndarray:
    return arrays.flags(pc.ascii_is_decimal(text_column(value)))


def _ordered_texts(name: str, a: Value, b: Value) -> Value:
    result = by_characters(name, a, b)
    # Whoever compares with a word asks for the order of words.
    if any(isinstance(value, str) and ParsedText.of(value).is_plain_text.all() for value in (a, b)):
        return result
    first, second = ParsedText.of(a), ParsedText.of(b)
    for reading in (first, second):
        reading.refuse_doubtful(np.asarray(True))
    are_numbers = first.numerals.is_number & second.numerals.is_number
    are_times = first.times.is_time & second.times.is_time & ~are_numbers
    are_words = first.is_plain_text & second.is_plain_text
    is_blank = ~are_words & (first.numerals.is_blank | second.numerals.is_blank)
    is_mixed = ~(are_numbers | are_times | are_words | is_blank)
    if is_mixed.any():
        _refuse_mixed(first, second, is_mixed)
    result = _replaced(result, are_numbers, _by_ranks(name, first.number_ranks(), second.number_ranks()))
    result = _replaced(result, are_times, _times(name, (a, first.times), (b, second.times), are_times))
    return pc.if_else(is_blank, None, result) if is_blank.any() else result


def _refuse_mixed(first: ParsedText, second: ParsedText, rows: np.ndarray) -> None:
    for own, other in ((first, second), (second, first)):
        beside_a_number = rows & own.is_plain_text & other.numerals.is_number
        if beside_a_number.any():
            raise OperandError.at(own.value, beside_a_number, NOT_A_NUMBER + OR_AS_TEXT)
    for own, other in ((first, second), (second, first)):
        beside_a_time = rows & ~own.times.is_time & other.times.is_time
        if beside_a_time.any():
            raise OperandError.at(own.value, beside_a_time, NOT_A_TIME + OR_AS_TEXT)


def _replaced(result: Value, rows: np.ndarray, verdicts: np.ndarray) -> Value:
    if not rows.any():
        return result
    return pc.if_else(rows, verdicts, result) if isinstance(result, pa.Array) else bool(verdicts[0])
