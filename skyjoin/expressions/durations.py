"""Durations: reading `'5min'`, the arithmetic of times, and comparing lengths of time exactly."""

import re
from fractions import Fraction
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjoin import arrays
from skyjoin.expressions import arithmetic, text_order, times
from skyjoin.expressions.values import OperandError, Value, from_numpy, has_type, is_text, missing

NS_PER_TICK = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_NS_PER_UNIT = {
    spelling: nanoseconds
    for spellings, nanoseconds in {
        "ns nanosecond nanoseconds": 1,
        "us µs microsecond microseconds": 10**3,
        "ms millisecond milliseconds": 10**6,
        "s sec secs second seconds": 10**9,
        "min mins minute minutes": 60 * 10**9,
        "h hr hrs hour hours": 3600 * 10**9,
        "d day days": 86_400 * 10**9,
        "w week weeks": 7 * 86_400 * 10**9,
    }.items()
    for spelling in spellings.split()
}
_TERM = r"(\d+(?:\.\d*)?|\.\d+)\s*([a-zµ]+)\s*"
_NOT_A_DURATION = "is no duration. Write one as '30s', '5min', '2h' or '3d'"
_TOO_LONG = "gives a time or a duration too large for 64 bits. Work with seconds(duration)"
_BESIDE_A_NUMBER = (
    "a duration with a number. Give the number a unit, as in '5min', or write seconds(duration). "
    "To subtract numbers that are held as text, put each in to_number()"
)
_ONE_ZONE = (
    "subtracts a time that has a zone and one that has none. Give a zone to both or to neither; "
    "to_time(column) gives times in UTC"
)


def nanoseconds_in(text: str) -> int | None:
    """The length of a duration that is written as text, or None if the text is no duration.

    >>> nanoseconds_in("1.5us"), nanoseconds_in("-1min 30s"), nanoseconds_in("5m")
    (1500, -90000000000, None)
    """
    whole = re.fullmatch(rf"([-+]?)((?:{_TERM})+)", text.strip().lower())
    if not whole:
        return None
    terms = re.findall(_TERM, whole[2])
    if any(unit not in _NS_PER_UNIT for _, unit in terms):
        return None
    length = round(sum(Fraction(number) * _NS_PER_UNIT[unit] for number, unit in terms))
    return -length if whole[1] == "-" else length


def is_duration(value: Value) -> bool:
    """Whether it is a column of durations."""
    return has_type(value, pa.types.is_duration)


def _is_length(value: Value) -> bool:
    """Whether it is a column of durations, or a constant such as '5min'."""
    return is_duration(value) or (isinstance(value, str) and nanoseconds_in(value) is not None)


def _is_time(value: Value) -> bool:
    """Text is taken for times here, and is an error later if it holds none."""
    return has_type(value, times.is_instant) or (is_text(value) and not _is_length(value))


def _constant_ns(text: str) -> int:
    length = nanoseconds_in(text)
    if length is None:
        raise OperandError(text, text, _NOT_A_DURATION)
    return length


def _unit_for(*values: Value) -> str:
    """Microseconds span 290,000 years. Nanoseconds span 292, and are used only if an operand has them."""
    for value in values:
        if isinstance(value, pa.Array) and getattr(value.type, "unit", None) == "ns":
            return "ns"
        if isinstance(value, str) and (nanoseconds_in(value) or 0) % NS_PER_TICK["us"]:
            return "ns"
    return "us"


def _exact(function: np.ufunc, *ticks: Value) -> Value:
    try:
        return arithmetic.elementwise(function, *ticks)
    except TypeError:
        raise TypeError(_TOO_LONG) from None


def _ticks(length: Value, unit: str) -> Value:
    """A duration or a time of day as integers, in a unit that is no coarser than its own."""
    if isinstance(length, str):
        return _constant_ns(length) // NS_PER_TICK[unit]
    integers = length.view(pa.int32() if length.type.bit_width == 32 else pa.int64())
    return _exact(np.multiply, integers, NS_PER_TICK[length.type.unit] // NS_PER_TICK[unit])


def _typed(ticks: Value, kind: pa.DataType) -> pa.Array:
    if not isinstance(ticks, pa.Array):
        raise TypeError("needs a column beside a constant time or duration")
    return ticks.view(kind)


def from_ticks(ticks: pa.Array, unit: str) -> pa.Array:
    """Durations from numbers of that unit. A double is rounded, and is missing if it is not finite."""
    if pa.types.is_floating(ticks.type):
        doubles = np.rint(arrays.numbers(ticks))
        is_finite = np.isfinite(doubles)
        if np.any(np.abs(doubles[is_finite]) >= 2.0**63):
            raise TypeError(_TOO_LONG)
        ticks = pa.array(np.where(is_finite, doubles, 0).astype(np.int64), mask=~is_finite)
    return ticks.cast(pa.int64()).view(pa.duration(unit))


def time_ticks(found: times.ParsedTimes, unit: str) -> pa.Array:
    """Times as integers of that unit since 1970, and null where there is none."""
    seconds = pa.array(found.seconds, mask=~found.is_time)
    whole = _exact(np.multiply, seconds, 10**9 // NS_PER_TICK[unit])
    return _exact(np.add, whole, pa.array(found.nanoseconds // NS_PER_TICK[unit]))


def _instant_ticks(value: Value, found: times.ParsedTimes, unit: str) -> Value:
    ticks = time_ticks(found, unit)
    return ticks if isinstance(value, pa.Array) else ticks[0].as_py()


def _difference(a: Value, b: Value) -> pa.Array:
    """How long after the times `b` the times `a` are."""
    found = []
    for value, other in ((a, b), (b, a)):
        own = text_order.all_times(value, refuses_numbers=is_text(other))
        zone = getattr(getattr(other, "type", None), "tz", None)
        found.append(times.in_zone(own, zone) if zone and is_text(value) else own)
    first, second = found
    has_one_zone = first.is_time & second.is_time & (first.has_zone != second.has_zone)
    # As in a comparison, text in UTC may meet a time with no zone, since there is then one reading.
    if np.any(has_one_zone & ((first.offset_s != 0) | (second.offset_s != 0))):
        raise TypeError(_ONE_ZONE)
    if not (is_text(a) or is_text(b)) and _has_zone(a) != _has_zone(b):
        raise TypeError(_ONE_ZONE)
    unit = _unit_for(a, b)
    ticks = _exact(np.subtract, _instant_ticks(a, first, unit), _instant_ticks(b, second, unit))
    return _typed(ticks, pa.duration(unit))


def _has_zone(typed: pa.Array) -> bool:
    return getattr(typed.type, "tz", None) is not None


def _shifted(function: np.ufunc, time: Value, length: Value) -> pa.Array:
    """A time plus or minus a duration. Text with a zone gives UTC, as it does in `to_time`."""
    unit = _unit_for(time, length)
    start = _instant_ticks(time, text_order.all_times(time), unit)
    zone = time.type.tz if has_type(time, pa.types.is_timestamp) else None
    return _typed(_exact(function, start, _ticks(length, unit)), pa.timestamp(unit, zone))


def is_about_time(function: np.ufunc, values: tuple[Value, ...]) -> bool:
    """Whether `calculated` is what applies this function to these operands."""
    if any(map(is_duration, values)):
        return True
    if function in (np.add, np.subtract) and any(has_type(one, pa.types.is_temporal) for one in values):
        return True
    if function in (np.add, np.subtract, np.multiply) and any(map(_is_length, values)):
        return True
    if function is np.absolute:
        return _has_no_type(values[0])
    return function is np.subtract and all(is_text(one) or _has_no_type(one) for one in values)


def _has_no_type(value: Value) -> bool:
    """So it is with a text file's column that has no values."""
    return has_type(value, pa.types.is_null)


def calculated(function: np.ufunc, *values: Value) -> Value:
    """Arithmetic in which a time or a duration takes part."""
    if all(map(_has_no_type, values)):
        # They may be meant as numbers or as times, so the result must compare with either.
        return values[0]
    if function in (np.add, np.subtract):
        return _sum_or_difference(function, *values)
    unit = _unit_for(*values)
    are_lengths = [_is_length(value) for value in values]
    operands = [_ticks(value, unit) if _is_length(value) else value for value in values]
    keeps_unit = (np.negative, np.positive, np.absolute, np.fabs, np.minimum, np.maximum, np.fmin, np.fmax)
    if all(are_lengths) and function in (*keeps_unit, np.mod):
        integer_function = np.absolute if function is np.fabs else function
        return _typed(_exact(integer_function, *operands), pa.duration(unit))
    if all(are_lengths) and function in (np.true_divide, np.floor_divide, np.sign):
        return arithmetic.elementwise(function, *operands)
    is_scaled = function is np.multiply and not all(are_lengths)
    is_divided = function is np.true_divide and are_lengths == [True, False]
    if (is_scaled or is_divided) and any(isinstance(value, pa.Array) for value in values):
        return from_ticks(arithmetic.elementwise(function, *operands), unit)
    raise TypeError("cannot work that out with a duration. seconds(duration) gives a number")


def _sum_or_difference(function: np.ufunc, a: Value, b: Value) -> pa.Array:
    # A column with no values has no type, and stands for times.
    a, b = (one.cast(pa.large_string()) if _has_no_type(one) else one for one in (a, b))
    are_times_of_day = has_type(a, pa.types.is_time) and has_type(b, pa.types.is_time)
    if (_is_length(a) and _is_length(b)) or (are_times_of_day and function is np.subtract):
        unit = _unit_for(a, b)
        return _typed(_exact(function, _ticks(a, unit), _ticks(b, unit)), pa.duration(unit))
    if _is_time(a) and _is_length(b):
        return _shifted(function, a, b)
    if function is np.add and _is_length(a) and _is_time(b):
        return _shifted(function, b, a)
    if function is np.subtract and _is_time(a) and _is_time(b):
        return _difference(a, b)
    for value in (a, b):
        if isinstance(value, str):
            _constant_ns(value)
    raise TypeError(
        "takes a time and a duration, or two durations, or subtracts two times. A number is neither: "
        "write a duration as '5min', or as n * '1d'"
    )


def compare(name: str, a: Value, b: Value) -> Value:
    """The comparison that numpy calls `name`, where one value at least is a column of durations."""
    for value in (a, b):
        if not (is_duration(value) or isinstance(value, str)):
            is_other = is_text(value) or has_type(value, pa.types.is_temporal)
            other = "a duration with a column that holds none" if is_other else _BESIDE_A_NUMBER
            raise TypeError(f"compares {other}")
    (a_seconds, a_nanoseconds), (b_seconds, b_nanoseconds) = map(_seconds_and_nanoseconds, (a, b))
    test = getattr(np, name)
    verdicts = np.where(
        a_seconds == b_seconds, test(a_nanoseconds, b_nanoseconds), test(a_seconds, b_seconds)
    )
    return from_numpy(verdicts, missing(a) | missing(b))


def _seconds_and_nanoseconds(length: Value) -> tuple[Any, Any]:
    """Two parts, which hold a duration of any unit with no overflow."""
    if isinstance(length, str):
        return divmod(_constant_ns(length), 10**9)
    ns_per_tick = NS_PER_TICK[length.type.unit]
    whole, ticks = np.divmod(arrays.numbers(pc.fill_null(length.view(pa.int64()), 0)), 10**9 // ns_per_tick)
    return whole, ticks * ns_per_tick


def as_scalar(text: str, kind: pa.DataType) -> pa.Scalar:
    """A constant such as '5min', to stand beside durations of that type."""
    length = _constant_ns(text)
    unit = kind.unit if length % NS_PER_TICK[kind.unit] == 0 else _unit_for(text)
    return pa.scalar(length // NS_PER_TICK[unit], pa.duration(unit))


def seconds(length: Value) -> Value:
    """A duration as a number of seconds."""
    if isinstance(length, str):
        return _constant_ns(length) / 10**9
    if _has_no_type(length):
        return length.cast(pa.float64())
    if not is_duration(length):
        raise TypeError("takes a duration, such as the difference of two times")
    return arithmetic.elementwise(
        np.true_divide, length.view(pa.int64()), 10**9 // NS_PER_TICK[length.type.unit]
    )
