"""Columns reduced to what FITS, ECSV and VOTable hold: numbers, flags, text and arrays of those."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjoin import arrays
from skyjoin.errors import OutputError
from skyjoin.io.columns import uniform_types
from skyjoin.io.columns.tags import GEOMETRY, UNIT, tag, tagged


class ArrayLayout(NamedTuple):
    item: pa.DataType
    shape: tuple[int, ...]
    """Of each fixed array, slowest axis first. Empty for a single value."""
    is_variable: bool
    """Whether a row is a list, of any length, of such values or arrays."""


def layout_of(kind: pa.DataType) -> ArrayLayout:
    is_variable = is_list(kind) and not pa.types.is_fixed_size_list(kind)
    kind, shape = kind.value_type if is_variable else kind, []
    while pa.types.is_fixed_size_list(kind):
        shape.append(kind.list_size)
        kind = kind.value_type
    return ArrayLayout(kind, tuple(shape), is_variable)


def is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def items(column: pa.Array) -> pa.Array:
    """The innermost values in order. A null fixed array counts as that many nulls."""
    while is_list(column.type):
        if pa.types.is_fixed_size_list(column.type) and column.null_count:
            size = column.type.list_size
            missing = np.repeat(arrays.flags(column.is_null()), size)
            column = column.flatten().take(pa.array(np.cumsum(~missing) - 1, mask=missing))
        else:
            column = column.flatten()
    return column


def nested(values: pa.Array, rows: int, shape: tuple[int, ...]) -> pa.Array:
    """The converse of `items`, for fixed arrays."""
    for axis in reversed(range(len(shape))):
        count = rows * int(np.prod(shape[:axis]))
        values = pa.Array.from_buffers(pa.list_(values.type, shape[axis]), count, [None], children=[values])
    return values


def refusal(field: pa.Field, format_name: str, what: str) -> OutputError:
    return OutputError(
        f"{format_name} cannot hold column {field.name!r}, which has {what}. "
        "Write Parquet, or leave the column out with --columns."
    )


def simplified(
    schema: pa.Schema, batches: Iterable[pa.RecordBatch], format_name: str
) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    """Shapes become WKT; times, decimals and bytes become text; a struct's members become columns."""
    fields = _flattened(schema.empty_table()).schema
    if len(set(fields.names)) < len(fields):
        repeated = next(field for field in fields if fields.names.count(field.name) > 1)
        raise refusal(repeated, format_name, "the name of another column")
    target = pa.schema([_simple_field(field, format_name) for field in fields])
    flat = (part for batch in batches for part in _flattened(pa.Table.from_batches([batch])).to_batches())
    return target, (
        pa.RecordBatch.from_arrays(list(map(as_type, batch.columns, fields, target.types)), schema=target)
        for batch in flat
        if len(batch)
    )


def _flattened(table: pa.Table) -> pa.Table:
    table = uniform_types.uniform_batch(table)
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    return table


def _simple_field(field: pa.Field, format_name: str) -> pa.Field:
    kind = field.type
    if _is_bytes(kind):
        return tagged(field.with_type(pa.large_string()), GEOMETRY, tag(field, GEOMETRY) and "text")
    if pa.types.is_duration(kind):
        return tagged(field.with_type(pa.int64()), UNIT, kind.unit)
    item, shape, is_variable = layout_of(kind)
    if (
        pa.types.is_nested(item)
        or _is_bytes(item)
        or pa.types.is_interval(item)
        or pa.types.is_duration(item)
    ):
        raise refusal(field, format_name, f"the type {kind}")
    if pa.types.is_float16(item):
        item = pa.float32()
    elif not (pa.types.is_integer(item) or pa.types.is_floating(item) or pa.types.is_boolean(item)):
        item = pa.large_string()
    for size in reversed(shape):
        item = pa.list_(item, size)
    return field.with_type(pa.large_list(item) if is_variable else item)


def _is_bytes(kind: pa.DataType) -> bool:
    return arrays.is_binary(kind) or pa.types.is_fixed_size_binary(kind)


def as_type(column: pa.Array, field: pa.Field, kind: pa.DataType) -> pa.Array:
    """A cast, except that times become ISO text, shapes WKT and other bytes hexadecimal.

    Durations become seconds, unless they become integers, whose field names the unit.
    """
    if pa.types.is_duration(column.type) and not pa.types.is_integer(kind):
        return _as_seconds(column).cast(kind)
    if pa.types.is_timestamp(column.type):
        return pc.replace_substring(column.cast(pa.large_string()), " ", "T")
    if not _is_bytes(column.type):
        return column.cast(kind)
    if tag(field, GEOMETRY):
        return _as_wkt(column, field)
    data, offsets = arrays.bytes_and_offsets(column.cast(pa.large_binary()))
    digits = np.frombuffer(data.tobytes().hex().encode(), np.uint8)
    text = arrays.from_bytes(digits, 2 * offsets, pa.large_string())
    return pc.if_else(column.is_valid(), text, None)


def _as_seconds(durations: pa.Array) -> pa.Array:
    """As text, with every digit."""
    decimals = {"s": 0, "ms": 3, "us": 6, "ns": 9}[durations.type.unit]
    ticks = durations.cast(pa.int64()).cast(pa.large_string())
    # With zeros in front, even the shortest has a digit before the point.
    padded = pc.replace_substring_regex(ticks, r"^(-?)", r"\1" + "0" * decimals, max_replacements=1)
    pointed = pc.replace_substring_regex(padded, rf"^(-?)0*(\d+)(\d{{{decimals}}})$", r"\1\2.\3")
    return pc.utf8_rtrim(pc.utf8_rtrim(pointed, "0"), ".")


def _as_wkt(column: pa.Array, field: pa.Field) -> pa.Array:
    import shapely

    from skyjoin.io.columns import wkt

    shapes, faults = wkt.to_geometries(column)
    if faults:
        raise wkt.unwritable(field, faults)
    with np.errstate(invalid="ignore"):
        # "Full" precision stops at 16 decimals, which loses bits. With more, GEOS prints just enough digits.
        return pa.array(shapely.to_wkt(shapes, rounding_precision=30), pa.large_string())


def to_numpy(column: pa.Array) -> np.ndarray:
    """A missing float is NaN and missing text is None. Whole numbers and flags are masked where missing."""
    item, shape, is_variable = layout_of(column.type)
    if shape and not is_variable:
        return to_numpy(items(column)).reshape(len(column), *shape)
    if column.null_count and not is_variable and (pa.types.is_integer(item) or pa.types.is_boolean(item)):
        filled = column.fill_null(pa.scalar(0).cast(item))
        return np.ma.MaskedArray(arrays.numbers(filled), arrays.numbers(column.is_null()))
    if _nests_missing_integers(column):
        # Arrow would turn all the integers into doubles, which round 64-bit identifiers.
        return _nested_to_numpy(column)
    return arrays.numbers(column)


def _nests_missing_integers(column: pa.Array) -> bool:
    if pa.types.is_struct(column.type):
        members = column.flatten()
    elif pa.types.is_nested(column.type) and not pa.types.is_map(column.type):
        members = [column.flatten()]
    else:
        return False
    return any(
        (pa.types.is_integer(member.type) and member.null_count) or _nests_missing_integers(member)
        for member in members
    )


def _nested_to_numpy(column: pa.Array) -> np.ndarray:
    """A dict for each struct, or an array for each list."""
    if pa.types.is_struct(column.type):
        return np.fromiter(column.to_pylist(), object, len(column))
    lengths = arrays.numbers(pc.list_value_length(column).fill_null(0))
    lists = np.fromiter(np.split(to_numpy(column.flatten()), np.cumsum(lengths)[:-1]), object, len(column))
    lists[arrays.numbers(column.is_null())] = None
    return lists
