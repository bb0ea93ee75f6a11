"""The functions that read text as numbers or times. What they cannot read is missing, and is counted."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from skyjoin.expressions import arithmetic, numerals, tally, times
from skyjoin.expressions.values import OperandError, Value, has_type, is_text, missing, text_column


class Origin(NamedTuple):
    """Where the text came from."""

    name: str
    decimal_mark: str | None
    """That of its file. It is None where it comes from two files that differ."""


_UNKNOWN_ORIGIN = Origin("a constant", ".")


@dataclass(frozen=True)
class Conversion:
    """A function that is told the origin of its first argument."""

    convert: Callable[[Origin, Value, Value], Value]
    comma_columns: Sequence[pa.Array] = ()
    """The columns whose files have decimal commas."""

    def __call__(self, *values: Value, origin: Origin = _UNKNOWN_ORIGIN) -> Value:
        if len(values) not in (1, 2):
            raise TypeError("takes text, and perhaps a 'constant' that says how it is written")
        return self.convert(origin, values[0], values[1] if len(values) == 2 else None)


def to_number(origin: Origin, value: Value, decimal_mark: Value) -> Value:
    if not is_text(value):
        return value
    text = text_column(value)
    found = _numerals(origin, value, decimal_mark)
    loses_digits = (numerals.rounding_errors(text, found.values) != 0) & (np.abs(found.values) <= 2.0**63)
    if loses_digits.any():
        raise OperandError.at(
            value, loses_digits, "has too many digits for a double. Write to_integer({name})"
        )
    _count_unread("to_number", origin, found.is_unread)
    return _like(value, pa.array(found.values, from_pandas=True))


def to_integer(origin: Origin, value: Value, decimal_mark: Value) -> Value:
    """Signed integers of 64 bits. A number with a fraction is missing."""
    if is_text(value):
        found = _numerals(origin, value, decimal_mark)
        doubles, is_blank = found.values, found.is_blank
        errors = numerals.rounding_errors(text_column(value), doubles)
    else:
        numbers = np.atleast_1d(arithmetic.numeric(value))
        doubles, is_blank = numbers.astype(np.float64), np.atleast_1d(missing(value))
        errors = (
            arithmetic.rounding_errors(numbers) if arithmetic.is_integer(numbers) else np.zeros(1, np.int64)
        )
    is_whole = (doubles == np.floor(doubles)) & ~is_blank
    is_above = (doubles > 2.0**63) | ((doubles == 2.0**63) & (errors >= 0))
    is_below = (doubles < -(2.0**63)) | ((doubles == -(2.0**63)) & (errors < 0))
    too_large = is_whole & (is_above | is_below)
    if too_large.any():
        raise OperandError.at(value, too_large, "is too large for a signed integer of 64 bits")
    _count_unread("to_integer", origin, ~is_whole & ~is_blank)
    # The largest integers round to 2**63, which wraps round, and their errors bring them back.
    sizes = np.where(is_whole, np.abs(doubles), 0).astype(np.uint64).astype(np.int64)
    return _like(value, pa.array(np.where(doubles < 0, -sizes, sizes) + errors, mask=~is_whole))


def to_time(origin: Origin, value: Value, order: Value) -> Value:
    """Timestamps with no zone. A time that names its zone is given in UTC."""
    if order is not None and not (isinstance(order, str) and order in times.ORDERS):
        raise TypeError("takes 'dmy' or 'mdy' as its second argument")
    if has_type(value, times.is_instant):
        return times.of_typed(value).as_timestamps()
    if not isinstance(value, pa.Array):
        raise TypeError("takes a column. Write a constant time in ISO 8601, as '2019-12-31'")
    text = text_column(value)
    found = times.read(text, order)
    if found.is_ambiguous.any():
        raise OperandError.at(value, found.is_ambiguous, times.AMBIGUOUS)
    _count_unread("to_time", origin, ~numerals.read(text.filter(~found.is_time)).is_blank)
    return found.as_timestamps()


def _numerals(origin: Origin, value: Value, decimal_mark: Value) -> numerals.Numerals:
    if decimal_mark is not None and not (isinstance(decimal_mark, str) and decimal_mark in (".", ",")):
        raise TypeError("takes '.' or ',' as its second argument")
    marks = decimal_mark or origin.decimal_mark or ".,"
    for mark in marks:
        found = numerals.read(text_column(value), mark, is_certain=decimal_mark is not None)
        if found.is_ambiguous.any():
            raise OperandError.at(value, found.is_ambiguous, numerals.AMBIGUOUS)
    return found


def _count_unread(function_name: str, origin: Origin, is_unread: np.ndarray) -> None:
    if count := int(np.count_nonzero(is_unread)):
        tally.report(tally.Tally(unread={f"{function_name}({origin.name})": count}))


def _like(given: Value, result: pa.Array) -> Value:
    """A constant gives a constant."""
    if isinstance(given, pa.Array):
        return result
    return result[0].as_py() if result[0].is_valid else math.nan
