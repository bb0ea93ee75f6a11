"""Keys: two sides' values in one form, int64 or bytes, so that equal values have equal bits."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjoin import arrays
from skyjoin.criteria.conditions import zones
from skyjoin.criteria.conditions.terms import Conversion, Term
from skyjoin.errors import UsageError
from skyjoin.expressions import arithmetic, durations, text_order, times
from skyjoin.expressions.values import is_text, missing

_DAY_S = 86_400


class Key(NamedTuple):
    terms: tuple[Term, Term]
    conversion: Conversion

    @classmethod
    def exact(cls, terms: tuple[Term, Term], kinds: Sequence[pa.DataType]) -> "Key":
        """For `--on`: the keys are equal exactly if the values are."""
        conversion = _exact_conversion(kinds)
        if conversion is None:
            raise UsageError(_unlike_types(terms, kinds))
        return cls(terms, conversion)

    @classmethod
    def for_equality(cls, terms: tuple[Term, Term], kinds: Sequence[pa.DataType]) -> "Key | None":
        """For `==` in a condition: the keys are equal at least if `==` is true. None if there are none."""
        if all(map(arrays.is_text, kinds)):
            return cls(terms, partial(_texts_or_their_times, terms))
        conversion = _number_conversion(kinds) or _exact_conversion(kinds)
        return cls(terms, conversion) if conversion else None

    @property
    def is_symmetric(self) -> bool:
        return self.terms[0].is_like(self.terms[1])

    def values(self, side: int, table: pa.RecordBatch) -> pa.Array:
        """Null for a row that can equal none of the other side."""
        return self.terms[side].converted(table, "==", self.conversion)


def _exact_conversion(kinds: Sequence[pa.DataType]) -> Conversion | None:
    types = pa.types
    if any(map(types.is_nested, kinds)):
        return None
    if any(map(types.is_null, kinds)):
        return lambda values: pa.nulls(len(values), pa.int64())
    if all(map(arrays.is_text, kinds)) or all(map(_holds_bytes, kinds)):
        return _bytes
    decimals = list(filter(types.is_decimal, kinds))
    if decimals and all(types.is_decimal(kind) or types.is_integer(kind) for kind in kinds):
        common = pa.decimal256(76, max(0, *(kind.scale for kind in decimals)))
        return lambda values: _bytes(values.cast(common).cast(pa.large_string()))
    return _number_conversion(kinds) or _time_conversion(kinds)


def _holds_bytes(kind: pa.DataType) -> bool:
    kind = getattr(kind, "storage_type", kind)
    return bool(arrays.is_binary(kind) or pa.types.is_fixed_size_binary(kind))


def _bytes(values: pa.Array) -> pa.Array:
    return getattr(values, "storage", values).cast(pa.large_binary())


def is_number(kind: pa.DataType) -> bool:
    return bool(_is_whole(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def _is_whole(kind: pa.DataType) -> bool:
    is_whole_decimal = pa.types.is_decimal(kind) and kind.scale == 0
    return bool(pa.types.is_integer(kind) or pa.types.is_boolean(kind) or is_whole_decimal)


def _number_conversion(kinds: Sequence[pa.DataType]) -> Conversion | None:
    if not all(map(is_number, kinds)):
        return None
    if not any(map(_is_whole, kinds)):
        return _bits_of_doubles
    return partial(_integers, np.dtype(np.uint64 if pa.uint64() in kinds else np.int64))


def _bits_of_doubles(values: pa.Array) -> pa.Array:
    # Adding zero turns -0.0 into 0.0.
    doubles = arithmetic.numeric(values).astype(np.float64) + 0.0
    return pa.array(doubles.view(np.int64), mask=np.isnan(doubles))


def _integers(common: np.dtype[np.integer], values: pa.Array) -> pa.Array:
    """A number that the `common` type cannot hold equals none of the side that has that type."""
    if values.type == pa.int64() and common == np.int64:
        return values
    numbers, limits = arithmetic.numeric(values), np.iinfo(common)
    if arithmetic.is_integer(numbers):
        fits = (numbers >= 0) | (limits.min < 0)
    else:
        numbers = numbers.astype(np.float64)
        fits = (numbers == np.floor(numbers)) & (limits.min <= numbers) & (numbers < float(limits.max + 1))
    bits = np.where(fits, numbers, 0).astype(common).view(np.int64)
    return pa.array(bits, mask=~fits | missing(values))


def _time_conversion(kinds: Sequence[pa.DataType]) -> Conversion | None:
    unit = "ns" if any(getattr(kind, "unit", None) == "ns" for kind in kinds) else "us"
    if all(map(pa.types.is_duration, kinds)):
        return lambda values: values.cast(pa.duration(unit)).view(pa.int64())
    if all(map(pa.types.is_time, kinds)):
        return lambda values: values.cast(pa.time64("ns")).view(pa.int64())
    typed_zones = [getattr(kind, "tz", None) for kind in kinds if times.is_instant(kind)]
    if len(typed_zones) + sum(map(arrays.is_text, kinds)) < len(kinds) or any(typed_zones) != all(
        typed_zones
    ):
        return None
    return partial(_instants, unit, typed_zones[0])


def times_of(values: pa.Array, zone: str | None) -> times.ParsedTimes:
    """Text that gives no zone is in the `zone` of the times that it is compared with."""
    found = text_order.all_times(values)
    return times.in_zone(found, zone) if zone and is_text(values) else found


def _instants(unit: str, zone: str | None, values: pa.Array) -> pa.Array:
    found = times_of(values, zone)
    if not zone and np.any(found.offset_s):
        raise TypeError("compares a time that has a zone with one that has none. to_time(column) gives UTC")
    fits_unit = found.nanoseconds % durations.NS_PER_TICK[unit] == 0
    return durations.time_ticks(found._replace(is_time=found.is_time & fits_unit), unit)


def _texts_or_their_times(terms: tuple[Term, Term], values: pa.Array) -> pa.Array:
    """`==` takes two spellings of one time for equal, and refuses 3/4/2020 beside 3 April or 4 March.

    So a time gets a key that does not tell its day from its month.
    """
    text = values.cast(pa.large_string())
    found = times.read(text, "dmy")
    if found.is_time.all() or not (either := times.read(text, "mdy")).is_time.any():
        either = found
    is_time, seconds = found.is_time | either.is_time, np.where(found.is_time, found.seconds, either.seconds)
    if not is_time.any():
        return _bytes(text)
    # A code such as `2019` is seldom meant as a time.
    is_code = arrays.flags(pc.ascii_is_decimal(text))
    for parsed in (found, either):
        zones.report(terms, text, parsed, parsed.is_time & ~is_code)
    moments = pa.array(seconds, pa.timestamp("s"))
    year, month, day = (arrays.numbers(part(moments)) for part in (pc.year, pc.month, pc.day))
    codes = (year * 1000 + month * day) * _DAY_S + seconds % _DAY_S
    return _bytes(pc.if_else(is_time, pa.array(codes).cast(text.type), text))


def _unlike_types(terms: tuple[Term, Term], kinds: Sequence[pa.DataType]) -> str:
    left, right = (term.text for term in terms)
    left_kind, right_kind = map(_described, kinds)
    problem = f"--on: the left input's {left} holds {left_kind}, and the right input's {right} {right_kind}."
    if any(map(pa.types.is_nested, kinds)):
        return f"{problem} A key must be a column of plain values."
    if any(map(arrays.is_text, kinds)) and any(map(is_number, kinds)):
        quoted = [name if name.isidentifier() or "(" in name else f"`{name}`" for name in (left, right)]
        sides = list(zip(quoted, map(arrays.is_text, kinds), strict=True))
        convert = "to_integer" if any(map(_is_whole, kinds)) else "to_number"
        as_numbers = "=".join(f"{convert}({name})" if holds_text else name for name, holds_text in sides)
        as_text = "=".join(name if holds_text else f"as_text({name})" for name, holds_text in sides)
        return (
            f"{problem} A column is text if any of its values is no number, or has a zero in front. "
            f"Give --on '{as_numbers}' if 007 equals 7, or --on '{as_text}' if it does not."
        )
    if all(map(times.is_instant, kinds)):
        return f"{problem} Only one has a zone. to_time(column) gives times in UTC, with no zone."
    return f"{problem} Choose keys of one type, or convert one, as in --on 'as_text(a)=b'."


def _described(kind: pa.DataType) -> str:
    if arrays.is_text(kind):
        return "text"
    return "numbers" if is_number(kind) else f"values of type {kind}"
