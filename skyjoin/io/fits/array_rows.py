"""A table of one row of arrays, as IDL writes a structure. Each item of the arrays is a row."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from skyjoin.io.columns import names as column_names
from skyjoin.io.columns import plain_types
from skyjoin.io.columns.tags import ROLE, tag

_BATCH_BYTES = 1 << 20
_PAIRS = ({"ra", "dec"}, {"lon", "lat"}, {"glon", "glat"}, {"x", "y"})


def position_arrays(schema: pa.Schema, named: Sequence[str]) -> list[str]:
    """The columns of arrays that hold a position: those that the user has `named`, or else by their names."""
    listed = [field for field in schema if plain_types.is_list(field.type)]
    if named:
        wanted = {item.strip().lower() for text in named for item in (text, *text.split(","))}
        numbers = {field.name: str(number) for number, field in enumerate(schema, 1)}
        return [field.name for field in listed if wanted & {field.name.lower(), numbers[field.name]}]
    if marked := [field.name for field in listed if tag(field, ROLE) in ("ra", "dec")]:
        return marked
    array_names = [field.name for field in listed]
    other_roles = column_names.roles_named([name for name in schema.names if name not in array_names])
    # A row that has a position of its own is one source, and its arrays may be a track or an outline.
    if any(other_roles >= pair for pair in _PAIRS):
        return []
    for pair in _PAIRS:
        if column_names.roles_named(array_names) >= pair:
            return [name for name in array_names if column_names.roles_named([name]) & pair] or array_names
    return []


def unnested(row: pa.RecordBatch, position: str) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    """Arrays as long as the `position` column give an item to each row. Any other value is in every row."""
    count = len(row[position].flatten())
    fields, columns, repeated_bytes = [], [], 0
    for field, column in zip(row.schema, row.columns, strict=True):
        if plain_types.is_list(field.type) and len(column.flatten()) == count:
            column = column.flatten()
        else:
            repeated_bytes += column.nbytes
        fields.append(field.with_type(column.type))
        columns.append(column)
    schema = pa.schema(fields)
    step = max(_BATCH_BYTES // (repeated_bytes + row.nbytes // max(count, 1) + 1), 1)

    def batches() -> Iterator[pa.RecordBatch]:
        for start in range(0, count, step):
            first = np.zeros(min(step, count - start), np.int64)
            pieces = [one[start : start + step] if len(one) == count else one.take(first) for one in columns]
            yield pa.RecordBatch.from_arrays(pieces, schema=schema)

    return schema, batches()
