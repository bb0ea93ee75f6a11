"""The operators and functions of expressions. A missing operand gives a missing result, as in SQL."""

import datetime
import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjoin import arrays
from skyjoin.arrays import Spans
from skyjoin.io.text import numbers as text_numbers
from skyjoin.wording import count_of

Value = Any
"""An Arrow array, or a Python number, string or truth value that stands for every row."""
Operation = Callable[..., Value]
_FOR_A_DOUBLE = "For a double, multiply by 1.0 first"
_DIVISIONS = (np.floor_divide, np.mod, np.fmod)
_IN_DOUBLES: dict[Operation, Operation] = {
    **{one: one for one in (np.add, np.subtract, np.multiply, np.floor_divide, np.power)},
    **{one: one for one in (np.negative, np.absolute, np.square)},
    np.left_shift: lambda value, places: value * 2**places,
}


def _is(value: Value, test: Callable[[pa.DataType], bool], plain_type: type) -> bool:
    return bool(test(value.type)) if isinstance(value, pa.Array) else isinstance(value, plain_type)


def _is_condition(value: Value) -> bool:
    return _is(value, pa.types.is_boolean, bool)


def _is_text(value: Value) -> bool:
    return _is(value, arrays.is_text, str)


def _numeric(value: Value) -> Any:
    """Small integers are widened, so that arithmetic on them does not wrap round."""
    if _is_text(value):
        raise TypeError("needs numbers, and one of its operands is text")
    if not isinstance(value, pa.Array):
        return value
    if pa.types.is_decimal(value.type) or pa.types.is_null(value.type):
        value = value.cast(pa.float64())
    if pa.types.is_floating(value.type):
        return arrays.numbers(value)
    if not (pa.types.is_integer(value.type) or _is_condition(value)):
        raise TypeError(f"needs numbers, and one of its operands is of type {value.type}")
    return arrays.numbers(pc.fill_null(value if value.type == pa.uint64() else value.cast(pa.int64()), 0))


def missing(value: Value) -> np.ndarray | bool:
    if isinstance(value, pa.Array):
        return arrays.numbers(pc.is_null(value, nan_is_null=True))
    return bool(value != value)


def _wrapped(result: Any, unknown: np.ndarray | bool) -> Value:
    if np.ndim(result) == 0:
        return np.asarray(result).item()
    return pa.array(result, mask=np.broadcast_to(unknown, len(result)) if np.any(unknown) else None)


def _elementwise(function: Callable[..., Any], *values: Value) -> Value:
    operands = list(map(_numeric, values))
    nulls = (arrays.numbers(value.is_null()) for value in values if isinstance(value, pa.Array))
    unknown = reduce(np.logical_or, nulls, np.zeros((), bool))
    with np.errstate(all="ignore"):
        result = (
            _in_whole_numbers(function, operands)
            if _differ_in_sign(function, operands)
            else function(*operands)
        )
        if np.asarray(result).dtype.kind in "iu":
            unknown = unknown | (np.equal(operands[-1], 0) & (function in _DIVISIONS))
            _refuse_overflow(function, operands, result, unknown)
    return math.nan if np.ndim(result) == 0 and unknown else _wrapped(result, unknown)


def _differ_in_sign(function: Callable[..., Any], operands: list[Any]) -> bool:
    """Whether numpy would round to doubles only because signed and unsigned 64-bit numbers meet."""
    kinds = {operand.dtype.kind for operand in operands if isinstance(operand, np.ndarray)}
    samples = (np.ones(1, np.int64) if isinstance(one, np.ndarray) else one for one in operands)
    return kinds == {"i", "u"} and np.asarray(function(*samples)).dtype.kind == "i"


def _in_whole_numbers(function: Callable[..., Any], operands: list[Any]) -> np.ndarray:
    """The result is signed, whatever the values."""
    columns = [one for one in operands if isinstance(one, np.ndarray)]
    fits = all(one.max(initial=0) < 2**63 for one in columns)
    result = function(*(np.asarray(one).astype(np.int64 if fits else np.uint64) for one in operands))
    if not fits and (any(np.min(one) < 0 for one in operands) or result.max() >= 2**63):
        raise TypeError(f"mixes signed numbers with unsigned ones too large for a sign. {_FOR_A_DOUBLE}")
    return np.asarray(result, np.int64)


def _refuse_overflow(
    function: Callable[..., Any], operands: list[Any], result: Any, unknown: np.ndarray
) -> None:
    """numpy's whole numbers wrap round in silence, and are then far from the result in doubles."""
    if function in _IN_DOUBLES:
        true = _IN_DOUBLES[function](*(np.asarray(operand, np.float64) for operand in operands))
        if np.any((np.abs(true - result) > 2.0**62) & ~unknown):
            raise TypeError(f"gives a whole number too large for 64 bits. {_FOR_A_DOUBLE}")


def _ufunc(function: np.ufunc, *values: Value) -> Value:
    # numpy would take a surplus argument as the place to write to.
    if len(values) != function.nin:
        raise TypeError(f"takes {count_of(function.nin, 'argument')}")
    return _elementwise(function, *values)


def _plain(result: Value) -> Value:
    return result.as_py() if isinstance(result, pa.Scalar) else result


def _moment(text: str, kind: pa.DataType) -> pa.Scalar:
    """A time that names no zone is in the column's."""
    if getattr(kind, "tz", None) and datetime.datetime.fromisoformat(text).tzinfo is None:
        return pc.assume_timezone(pa.scalar(text).cast(pa.timestamp(kind.unit)), kind.tz)
    return pa.scalar(text).cast(kind)


def _compare(name: str, a: Value, b: Value) -> Value:
    for time, other in ((a, b), (b, a)):
        if _is(time, pa.types.is_temporal, datetime.date):
            moment = _moment(other, time.type) if isinstance(other, str) else other
            return pc.call_function(name, [time, moment] if time is a else [moment, time])
    if _is_text(a) and _is_text(b):
        return _plain(pc.call_function(name, [a, b]))
    if _is_text(a) or _is_text(b):
        for value in (a, b):
            if isinstance(value, pa.Array) and pa.types.is_null(value.type):
                return pa.nulls(len(value), pa.bool_())
        raise TypeError(
            "compares text with a number. A column is text if any of its values is no number: "
            "to_number(column) makes those missing"
        )
    return _wrapped(getattr(np, name)(_numeric(a), _numeric(b)), missing(a) | missing(b))


def _logical(name: str, *values: Value) -> Value:
    if not all(map(_is_condition, values)):
        raise TypeError("needs conditions. Put brackets round each comparison")
    return reduce(lambda a, b: _plain(pc.call_function(name, [a, b])), values)


def chain(symbols: list[str], terms: list[Value]) -> Value:
    links = (_compare(_COMPARISONS[symbol], *terms[n : n + 2]) for n, symbol in enumerate(symbols))
    return _logical("and_kleene", *links)


def _not(value: Value) -> Value:
    return _logical("xor", value, True)


def _bitwise(logical_name: str, function: np.ufunc, *values: Value) -> Value:
    return _logical(logical_name, *values) if any(map(_is_condition, values)) else _ufunc(function, *values)


def _either(a: Value, b: Value) -> Value:
    if not (_is_condition(a) or _is_condition(b)):
        raise TypeError("is for conditions. Write ** for a power, or bitwise_xor(a, b) for bits")
    return _logical("xor", a, b)


def to_number(value: Value, with_commas: Sequence[pa.Array] = ()) -> Value:
    if not (isinstance(value, pa.Array) and _is_text(value)):
        return value
    decimal_comma = any(value is column for column in with_commas)
    numbers, _ = text_numbers.floats(Spans.of(value.cast(pa.large_string())), decimal_comma)
    return pa.array(numbers, from_pandas=True)


def _among(value: Value, *choices: Value) -> Value:
    return _logical("or_kleene", False, *(_compare("equal", value, choice) for choice in choices))


def _is_null(value: Value) -> Value:
    return _wrapped(missing(value), False)


def _where(condition: Value, a: Value, b: Value) -> Value:
    return _plain(pc.if_else(_logical("and", condition), a, b))


def _coalesce(*values: Value) -> Value:
    """The first of the values that is not missing."""
    if len(values) < 2:
        raise TypeError("takes at least 2 arguments")
    return reduce(lambda rest, first: _where(_not(_is_null(first)), first, rest), reversed(values))


def _rounded(value: Value, digits: int = 0) -> Value:
    if _is(value, pa.types.is_integer, int) and isinstance(digits, int):
        # numpy goes through doubles.
        return value if digits >= 0 else _plain(pc.round(_elementwise(np.positive, value), digits))
    return _elementwise(lambda x: np.round(x, digits), value)


def _clipped(value: Value, low: Value, high: Value) -> Value:
    return _elementwise(np.clip, value, low, high)


def _on_text(kernel: str, takes_pattern: bool, *values: Value) -> Value:
    if len(values) != 1 + takes_pattern or not all(isinstance(pattern, str) for pattern in values[1:]):
        raise TypeError("takes text" + " and a 'constant'" * takes_pattern)
    text = values[0].cast(pa.large_string()) if _is(values[0], pa.types.is_null, type(None)) else values[0]
    if not _is_text(text):
        raise TypeError("needs text, and was given numbers")
    return _plain(getattr(pc, kernel)(text, *values[1:]))


def item(lists: Value, index: Value) -> Value:
    """Each row's element at `index`, from 0. Missing where the row has no such element."""
    if not isinstance(lists, pa.Array) or not hasattr(lists, "value_lengths"):
        raise TypeError("is no function, and no array column")
    lengths = arrays.numbers(pc.fill_null(pc.list_value_length(lists), 0))
    place = np.asarray(_numeric(index)).astype(np.int64, casting="same_kind")
    absent = (place < 0) | (place >= lengths) | missing(index)
    return pc.list_flatten(lists).take(pa.array(np.cumsum(lengths) - lengths + place, mask=absent))


_ARITHMETIC = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "/": np.true_divide, "//": np.floor_divide, "%": np.mod,
    "**": np.float_power, "<<": np.left_shift, ">>": np.right_shift,
    "negative": np.negative, "positive": np.positive,
}  # fmt: skip
_COMPARISONS = {
    "==": "equal",
    "!=": "not_equal",
    "<": "less",
    "<=": "less_equal",
    ">": "greater",
    ">=": "greater_equal",
}

OPERATORS: dict[str, Operation] = {
    **{symbol: partial(_ufunc, function) for symbol, function in _ARITHMETIC.items()},
    "&": partial(_bitwise, "and_kleene", np.bitwise_and),
    "|": partial(_bitwise, "or_kleene", np.bitwise_or),
    "^": _either,
    "~": lambda value: _not(value) if _is_condition(value) else _ufunc(np.invert, value),
    "and": partial(_logical, "and_kleene"),
    "or": partial(_logical, "or_kleene"),
    "not": _not,
    "in": _among,
}
TEXT_FUNCTIONS: dict[str, Operation] = {
    "startswith": partial(_on_text, "starts_with", True),
    "contains": partial(_on_text, "match_substring", True),
    "lower": partial(_on_text, "utf8_lower", False),
}
FUNCTIONS: dict[str, Operation] = {
    **TEXT_FUNCTIONS,
    **{
        name: partial(_ufunc, function)
        for name, function in vars(np).items()
        if isinstance(function, np.ufunc) and function.nout == 1 and function.signature is None
    },
    "isnull": _is_null,
    "isnan": _is_null,
    "isfinite": lambda value: _wrapped(np.isfinite(_numeric(value)) & np.logical_not(missing(value)), False),
    "to_number": to_number,
    "where": _where,
    "coalesce": _coalesce,
    "round": _rounded,
    "clip": _clipped,
}
CONSTANTS = {"pi": np.pi, "inf": np.inf, "nan": np.nan}
