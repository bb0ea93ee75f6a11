"""The operators and functions of expressions. A missing operand gives a missing result, as in SQL."""

from collections.abc import Sequence
from functools import partial, reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjoin import arrays
from skyjoin.expressions import (
    comparisons,
    conversions,
    durations,
    members,
    shapes,
    sky_pixels,
    text_order,
    time_parts,
    times,
)
from skyjoin.expressions.arithmetic import elementwise, numeric
from skyjoin.expressions.conversions import Conversion
from skyjoin.expressions.truth import as_condition
from skyjoin.expressions.values import (
    Operation,
    TextForNumbersError,
    Value,
    from_arrow,
    from_numpy,
    has_type,
    is_condition,
    is_text,
    missing,
)
from skyjoin.wording import count_of

__all__ = ["CONSTANTS", "FUNCTIONS", "OPERATORS", "TEXT_FUNCTIONS", "Operation", "Value", "chain", "item"]


def _ufunc(function: np.ufunc, *values: Value) -> Value:
    # numpy would take a surplus argument as the place to write to.
    if len(values) != function.nin:
        raise TypeError(f"takes {count_of(function.nin, 'argument')}")
    if function.__name__ in comparisons.NAMES.values():
        return comparisons.compare(function.__name__, *values)
    if durations.is_about_time(function, values):
        return durations.calculated(function, *values)
    if function in _EXTREMES and any(is_text(one) or has_type(one, times.is_instant) for one in values):
        return _extreme(function, *values)
    return elementwise(function, *values)


def _extreme(function: np.ufunc, a: Value, b: Value) -> Value:
    """The lesser or the greater of two values, of which one at least is text or a time."""
    if not all(is_text(value) or has_type(value, times.is_instant) for value in (a, b)):
        numbers = (text_order.all_numbers(one) if has_type(one, arrays.is_text) else one for one in (a, b))
        return elementwise(function, *numbers)
    return _where(comparisons.compare(_EXTREMES[function], a, b), a, b)


def _logical(name: str, *values: Value) -> Value:
    values = tuple(map(as_condition, values))
    if not all(map(is_condition, values)):
        raise TypeError("needs conditions. Put brackets round each comparison")
    return reduce(lambda a, b: from_arrow(pc.call_function(name, [a, b])), values)


def chain(symbols: list[str], terms: list[Value], by_characters: Sequence[bool]) -> Value:
    """A chain of comparisons. A term that is marked makes those beside it go by characters alone."""
    links = []
    for place, symbol in enumerate(symbols):
        compare = comparisons.by_characters if any(by_characters[place : place + 2]) else comparisons.compare
        links.append(compare(comparisons.NAMES[symbol], *terms[place : place + 2]))
    return _logical("and_kleene", *links)


def _not(value: Value) -> Value:
    return _logical("xor", value, True)


def _bitwise(logical_name: str, function: np.ufunc, *values: Value) -> Value:
    return (
        _logical(logical_name, *values) if any(map(_may_be_condition, values)) else _ufunc(function, *values)
    )


def _may_be_condition(value: Value) -> bool:
    """Text has no bits, so `&`, `|`, `^` and `~` can only mean its `true` and `false`."""
    return is_condition(value) or has_type(value, arrays.is_text)


def _either(a: Value, b: Value) -> Value:
    if not (_may_be_condition(a) or _may_be_condition(b)):
        raise TypeError("is for conditions. Write ** for a power, or bitwise_xor(a, b) for bits")
    return _logical("xor", a, b)


def _as_text(value: Value) -> Value:
    if durations.is_duration(value):
        value = durations.seconds(value)
    return value.cast(pa.large_string()) if isinstance(value, pa.Array) else str(value)


def _among(value: Value, *choices: Value) -> Value:
    return _logical("or_kleene", False, *(comparisons.compare("equal", value, choice) for choice in choices))


def _is_null(value: Value) -> Value:
    return from_numpy(missing(value), False)


def _where(condition: Value, a: Value, b: Value) -> Value:
    for text, other in ((a, b), (b, a)):
        if is_text(text) and (
            has_type(other, pa.types.is_integer, int) or has_type(other, pa.types.is_floating, float)
        ):
            raise TextForNumbersError(text, "leaves a choice between text and a number")
    return from_arrow(pc.if_else(_logical("and", condition), _beside(a, b), _beside(b, a)))


def _beside(value: Value, other: Value) -> Value:
    """A constant in the type of the other choice, where Arrow would find no type for both."""
    if type(value) is int and has_type(other, pa.types.is_uint64) and value >= 0:
        return pa.scalar(value, other.type)
    if isinstance(value, str) and durations.is_duration(other):
        return durations.as_scalar(value, other.type)
    if isinstance(value, str) and has_type(other, pa.types.is_temporal):
        if zone := getattr(other.type, "tz", None):
            instants = times.in_zone(times.read(pa.array([value])), zone).as_timestamps()
            if instants[0].is_valid:
                return instants.cast(other.type)[0]
        return pa.scalar(value).cast(other.type)
    return value


def _coalesce(*values: Value) -> Value:
    """The first of the values that is not missing."""
    if len(values) < 2:
        raise TypeError("takes at least 2 arguments")
    return reduce(lambda rest, first: _where(_not(_is_null(first)), first, rest), reversed(values))


def _rounded(value: Value, digits: int = 0) -> Value:
    if has_type(value, pa.types.is_integer, int) and isinstance(digits, int):
        # numpy goes through doubles.
        return value if digits >= 0 else from_arrow(pc.round(elementwise(np.positive, value), digits))
    return elementwise(lambda x: np.round(x, digits), value)


def _clipped(value: Value, low: Value, high: Value) -> Value:
    return elementwise(np.clip, value, low, high)


def _on_text(kernel: str, takes_pattern: bool, *values: Value) -> Value:
    if len(values) != 1 + takes_pattern or not all(isinstance(pattern, str) for pattern in values[1:]):
        raise TypeError("takes text and a 'constant'" if takes_pattern else "takes text")
    text = (
        values[0].cast(pa.large_string()) if has_type(values[0], pa.types.is_null, type(None)) else values[0]
    )
    if not is_text(text):
        raise TypeError("needs text, and was given numbers")
    return from_arrow(getattr(pc, kernel)(text, *values[1:]))


def item(lists: Value, index: Value) -> Value:
    """Each row's element at `index`, from 0. Missing where the row has no such element."""
    if has_type(lists, members.may_be_json) and type(index) is int:
        return members.item_of_json(lists, index)
    if not isinstance(lists, pa.Array) or not hasattr(lists, "value_lengths"):
        raise TypeError("is no function, and no array column")
    lengths = arrays.numbers(pc.fill_null(pc.list_value_length(lists), 0))
    place = np.asarray(numeric(index)).astype(np.int64, casting="same_kind")
    absent = (place < 0) | (place >= lengths) | missing(index)
    return pc.list_flatten(lists).take(pa.array(np.cumsum(lengths) - lengths + place, mask=absent))


_ARITHMETIC = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "/": np.true_divide, "//": np.floor_divide, "%": np.mod,
    "**": np.power, "<<": np.left_shift, ">>": np.right_shift,
    "negative": np.negative, "positive": np.positive,
}  # fmt: skip
_EXTREMES: dict[np.ufunc, str] = {
    np.minimum: "less",
    np.fmin: "less",
    np.maximum: "greater",
    np.fmax: "greater",
}

OPERATORS: dict[str, Operation] = {
    **{symbol: partial(_ufunc, function) for symbol, function in _ARITHMETIC.items()},
    "&": partial(_bitwise, "and_kleene", np.bitwise_and),
    "|": partial(_bitwise, "or_kleene", np.bitwise_or),
    "^": _either,
    "~": lambda value: _not(value) if _may_be_condition(value) else _ufunc(np.invert, value),
    "and": partial(_logical, "and_kleene"),
    "or": partial(_logical, "or_kleene"),
    "not": _not,
    "in": _among,
    "item": item,
}
TEXT_FUNCTIONS: dict[str, Operation] = {
    "startswith": partial(_on_text, "starts_with", True),
    "contains": partial(_on_text, "match_substring", True),
    "lower": partial(_on_text, "utf8_lower", False),
    "len": members.length,
}
FROM_NUMPY = (
    "abs", "absolute", "fabs", "sign", "copysign", "rint", "floor", "ceil", "trunc",
    "minimum", "maximum", "fmin", "fmax", "mod", "remainder", "fmod",
    "sqrt", "cbrt", "square", "hypot", "power", "pow", "float_power",
    "exp", "exp2", "expm1", "log", "log10", "log2", "log1p", "logaddexp",
    "radians", "deg2rad", "degrees", "rad2deg", "sin", "cos", "tan",
    "arcsin", "arccos", "arctan", "arctan2", "asin", "acos", "atan", "atan2",
    "sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh", "asinh", "acosh", "atanh",
    "bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_count",
    "logical_and", "logical_or", "logical_xor", "logical_not", "isinf",
)  # fmt: skip
FUNCTIONS: dict[str, Operation] = {
    **TEXT_FUNCTIONS,
    **time_parts.FUNCTIONS,
    **shapes.FUNCTIONS,
    **{name: partial(_ufunc, getattr(np, name)) for name in FROM_NUMPY},
    "healpix": sky_pixels.healpix,
    "isnull": _is_null,
    "isnan": _is_null,
    "isfinite": lambda value: from_numpy(np.isfinite(numeric(value)) & np.logical_not(missing(value)), False),
    "to_number": Conversion(conversions.to_number),
    "to_integer": Conversion(conversions.to_integer),
    "to_time": Conversion(conversions.to_time),
    "as_text": _as_text,
    "where": _where,
    "coalesce": _coalesce,
    "round": _rounded,
    "clip": _clipped,
}
CONSTANTS = {"pi": np.pi, "inf": np.inf, "nan": np.nan}
