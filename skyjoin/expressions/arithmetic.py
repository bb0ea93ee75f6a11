"""numpy's functions on columns. Integers stay exact, and the result's type never depends on the rows."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjoin import arrays
from skyjoin.expressions.values import TextForNumbersError, Value, from_numpy, has_type, is_condition, is_text

Function = Callable[..., Any]
_DIGITS_IN_A_DOUBLE = 15
_FOR_A_DOUBLE = "For a double, multiply by 1.0 first"
_TOO_LARGE = f"gives a whole number too large for 64 bits. {_FOR_A_DOUBLE}"
_DIVISIONS = (np.floor_divide, np.mod, np.fmod)
_ROUNDINGS = (np.floor, np.ceil, np.trunc)
# The functions that can overflow, each with its estimate in doubles.
_ESTIMATES: dict[Function, Function] = {
    **{one: one for one in (np.add, np.subtract, np.multiply, np.floor_divide, np.power)},
    **{one: one for one in (np.negative, np.absolute, np.square)},
    np.left_shift: lambda value, places: value * 2**places,
}
_KEEP_INTEGERS = {
    *_ESTIMATES, *_DIVISIONS, np.positive, np.sign, np.right_shift, np.invert, np.clip,
    np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.minimum, np.maximum, np.fmin, np.fmax,
}  # fmt: skip


def numeric(value: Value) -> Any:
    """The value as numpy takes it. Integers are widened to 64 bits, and are 0 where they are missing."""
    if is_text(value):
        raise TextForNumbersError(value, "is text, where a number is needed")
    if not isinstance(value, pa.Array):
        return value
    if pa.types.is_decimal(value.type) and value.type.scale == 0:
        # Databases export their ids so.
        try:
            value = value.cast(pa.int64())
        except pa.ArrowInvalid:
            raise TypeError(f"is given a whole number too large for 64 bits. {_FOR_A_DOUBLE}") from None
    if pa.types.is_decimal(value.type) or pa.types.is_null(value.type):
        value = _as_doubles(value)
    if pa.types.is_floating(value.type):
        return arrays.numbers(value)
    if not (pa.types.is_integer(value.type) or is_condition(value)):
        raise TypeError(f"needs numbers, and one of its operands is of type {value.type}")
    return arrays.numbers(pc.fill_null(value if value.type == pa.uint64() else value.cast(pa.int64()), 0))


def _as_doubles(decimals: pa.Array) -> pa.Array:
    """Arrow's own cast can miss the nearest double, and a decimal would then differ from its digits."""
    kind = decimals.type
    if not (pa.types.is_decimal128(kind) and 0 <= kind.scale <= kind.precision <= _DIGITS_IN_A_DOUBLE):
        return decimals.cast(pa.string()).cast(pa.float64())
    # Both operands are exact, so their quotient is the nearest double.
    unscaled = decimals.view(pa.decimal128(kind.precision, 0)).cast(pa.int64(), safe=False)
    return pc.divide(unscaled.cast(pa.float64(), safe=False), float(10**kind.scale))


def is_integer(operand: Any) -> bool:
    """Whether a result of `numeric` is an integer, or an array of them."""
    return operand.dtype.kind in "iu" if isinstance(operand, np.ndarray) else isinstance(operand, int)


def rounding_errors(integers: Any) -> Any:
    """By how much each integer exceeds its nearest double."""
    if isinstance(integers, int):
        return integers - int(float(integers))
    low = integers & 0xFFFFFFFF
    high = (integers - low).astype(np.float64)
    return (high - integers.astype(np.float64) + low).astype(np.int64)


def elementwise(function: Function, *values: Value) -> Value:
    """Apply a function to each row. The result is missing where an operand is."""
    if any(has_type(value, pa.types.is_floating, float) for value in values):
        values = tuple(_as_doubles(one) if has_type(one, pa.types.is_decimal) else one for one in values)
    operands = list(map(numeric, values))
    nulls = (arrays.numbers(value.is_null()) for value in values if isinstance(value, pa.Array))
    unknown = reduce(np.logical_or, nulls, np.zeros((), bool))
    are_integers = all(map(is_integer, operands))
    if are_integers and function in _ROUNDINGS:
        function = np.positive
    with np.errstate(all="ignore"):
        if not (are_integers and _gives_integers(function, operands)):
            return from_numpy(_in_doubles(function, operands), unknown)
        if function in _DIVISIONS:
            unknown = unknown | (operands[1] == 0)
        if not any(isinstance(operand, np.ndarray) for operand in operands):
            return math.nan if unknown else _of_constants(function, operands)
        return from_numpy(_of_integer_columns(function, operands, unknown), unknown)


def _gives_integers(function: Function, operands: list[Any]) -> bool:
    if function is np.power and isinstance(operands[1], int):
        return operands[1] >= 0
    return function in _KEEP_INTEGERS


def _in_doubles(function: Function, operands: list[Any]) -> Any:
    operands = [float(one) if isinstance(one, int) and abs(one) >= 2**63 else one for one in operands]
    if function is np.power:
        return np.float_power(*operands)
    return function(*operands)


def _of_constants(function: Function, constants: list[int]) -> int:
    """Constants may exceed 64 bits, as in `flux * 10**30` and `2**64 - 1`."""
    _refuse_negative_counts(function, constants)
    if function in _ESTIMATES and np.isinf(_estimate(function, constants)):
        raise TypeError("gives a number too large for a double")
    return int(_unbounded(function, [np.array([int(one)], object) for one in constants])[0])


def _of_integer_columns(function: Function, operands: list[Any], unknown: np.ndarray) -> np.ndarray:
    if unknown.any():
        # No function fails on ones, so a missing row raises no error.
        operands = [np.where(unknown, 1, one) if isinstance(one, np.ndarray) else one for one in operands]
        if unknown.all():
            return np.zeros(len(unknown), _result_type(function, operands))
    _refuse_negative_counts(function, operands)
    kind = _result_type(function, operands)
    estimate = np.where(unknown, 0, _estimate(function, operands)) if function in _ESTIMATES else None
    if estimate is not None and np.any(np.abs(estimate) > 2.0**66):
        raise TypeError(_TOO_LARGE)
    if all(_fits(one, kind) for one in operands):
        result: np.ndarray = function(*(np.asarray(one, kind) for one in operands))
        # numpy's integers wrap round in silence, and are then far from the estimate.
        if estimate is None or not np.any((np.abs(estimate - result) > 2.0**62) & ~unknown):
            return result
    result = np.where(unknown, 0, _unbounded(function, [np.asarray(one).astype(object) for one in operands]))
    if kind is np.uint64 and np.any(result < 0):
        raise TypeError("gives a negative number from an unsigned column. Write to_integer(column)")
    if not _fits(result, kind):
        raise TypeError(_TOO_LARGE)
    return result.astype(kind)


def _unbounded(function: Function, operands: list[np.ndarray]) -> Any:
    """With Python's integers. It is slow, and only for operands that no one type of 64 bits holds."""
    if function is np.fmod:
        return np.sign(operands[0]) * (abs(operands[0]) % abs(operands[1]))
    if function is np.left_shift:
        # The estimate has bounded all shifts but those of zero.
        return operands[0] << np.minimum(operands[1], 1024)
    return function(*operands)


def _estimate(function: Function, operands: list[Any]) -> Any:
    return _ESTIMATES[function](*(np.asarray(operand, np.float64) for operand in operands))


def _refuse_negative_counts(function: Function, operands: list[Any]) -> None:
    if function is np.power and np.any(operands[1] < 0):
        raise TypeError("raises an integer to a negative power. Make either a double, as in 10.0 ** n")
    if function in (np.left_shift, np.right_shift) and np.any(operands[1] < 0):
        raise TypeError("shifts by a negative number of bits")


def _result_type(function: Function, operands: list[Any]) -> type[np.integer[Any]]:
    """Unsigned if all the columns are, unless the function is apt to give negative numbers."""
    columns = [one for one in operands if isinstance(one, np.ndarray)]
    if any(column.dtype != np.uint64 for column in columns) or function is np.negative:
        return np.int64
    if function is np.subtract and isinstance(operands[1], np.ndarray):
        return np.int64
    has_negative_constant = any(isinstance(one, int) and one < 0 for one in operands)
    if has_negative_constant and function in (np.multiply, np.floor_divide, np.mod, np.minimum, np.fmin):
        return np.int64
    return np.uint64


def _fits(operand: Any, kind: type[np.integer[Any]]) -> bool:
    limits = np.iinfo(kind)
    if not isinstance(operand, np.ndarray):
        return bool(limits.min <= operand <= limits.max)
    if operand.dtype == kind:
        return True
    return bool(limits.min <= operand.min(initial=0) and operand.max(initial=0) <= limits.max)
