"""Rows as TSV or CSV lines."""

import json
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjoin import arrays
from skyjoin.io.columns import plain_types
from skyjoin.io.text import fields as text_fields
from skyjoin.io.text import printing, quotes
from skyjoin.io.text.fields import FIRST_STAND_IN


def printable(column: pa.Array, field: pa.Field) -> pa.Array:
    """A typed column as a part of `lines`."""
    if column.type in (pa.float64(), pa.int64()):
        return column
    text = (
        as_json(column)
        if pa.types.is_nested(column.type)
        else plain_types.as_type(column, field, pa.large_string())
    )
    text = pc.fill_null(text, "") if text.null_count else text
    is_number = pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
    return arrays.joined(text.view(pa.large_binary()) if is_number else text_fields.escaped(text), b"\t")


def as_json(column: pa.Array) -> pa.Array:
    kind = column.type
    item = kind.field(0).type if kind.num_fields == 1 and not pa.types.is_struct(kind) else pa.binary()
    if pa.types.is_primitive(item) and not pa.types.is_temporal(item):
        lists = column.cast(pa.large_list(pa.large_string()))
        items = pa.LargeListArray.from_arrays(lists.offsets, pc.fill_null(lists.values, "null"))
        text = pc.binary_join(items, pa.scalar(",", pa.large_string())).view(pa.large_binary())
        return pc.if_else(column.is_valid(), arrays.joined(b"[", text, b"]"), None).view(pa.large_string())
    # Arrow has no kernel that prints deeper structures.
    values = [None if value is None else json.dumps(value, default=str) for value in column.to_pylist()]
    return pa.array(values, pa.large_string())


def lines(parts: Sequence[pa.Array], delimiter: str) -> pa.Array:
    """Lines from parts side by side: 64-bit numbers, or rows of `text_fields`, perhaps referred to."""
    data, offsets = printing.side_by_side(list(map(_buffers, parts)), len(parts[0]))
    if printing.finish_plainly(data, offsets, ord(delimiter), FIRST_STAND_IN):
        return arrays.from_bytes(data, offsets)
    return arrays.from_bytes(*quotes.lines(data, offsets, ord(delimiter)))


def _buffers(part: pa.Array) -> tuple[np.ndarray | None, ...]:
    if pa.types.is_dictionary(part.type):
        return *arrays.bytes_and_offsets(part.dictionary), arrays.numbers(part.indices)
    if part.type == pa.large_binary():
        return *arrays.bytes_and_offsets(part), np.arange(len(part))
    if not part.null_count:
        return arrays.numbers(part), None
    return arrays.numbers(part.fill_null(0)), arrays.flags(part.is_valid())


def header_line(names: Sequence[str], delimiter: str) -> bytes:
    fields = arrays.joined(text_fields.escaped(pa.array(names, pa.large_string())), b"\t")
    data, _ = arrays.bytes_and_offsets(fields)
    return bytes(lines([arrays.from_bytes(data, np.array([0, len(data)]))], delimiter)[0].as_py())
