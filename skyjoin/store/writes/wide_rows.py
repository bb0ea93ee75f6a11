"""Fusing a wide table's columns of numbers into one, for the way to their cells.

A message has a cost for each column, and an import cuts each block into a message for every cell. For 500
columns and 200 cells, fusing makes that four to seven times as quick. The spill then packs the fused batch as
it does any other.
"""

import numpy as np
import pyarrow as pa

from skyjoin import arrays

_PACKED = "_packed"
_LEAST_COLUMNS = 24


def packed(batch: pa.RecordBatch) -> pa.RecordBatch:
    if not (groups := _by_width(batch.schema)):
        return batch
    numbers = [number for group in groups.values() for number in group]
    columns = batch.columns
    missing = np.zeros((len(numbers), len(batch)), bool)
    for place, number in enumerate(numbers):
        if columns[number].null_count:
            missing[place] = arrays.flags(columns[number].is_null())
    parts = [
        np.stack([_values(columns[number], width) for number in group]) for width, group in groups.items()
    ]
    rows = np.hstack(
        [np.ascontiguousarray(part.T).view(np.uint8) for part in (*parts, np.packbits(missing, axis=0))]
    )
    column = pa.Array.from_buffers(pa.binary(rows.shape[1]), len(batch), [None, pa.py_buffer(rows)])
    return batch.select(np.setdiff1d(range(len(columns)), numbers).tolist()).append_column(_PACKED, column)


def unpacked(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """`schema` is that of the batch that was packed."""
    if not (groups := _by_width(schema)):
        return batch
    *others, column = batch.columns
    size, start = column.type.byte_width, 0
    values: dict[int, np.ndarray] = {}
    rows = np.frombuffer(column.buffers()[1], np.uint8, len(batch) * size, column.offset * size).reshape(
        -1, size
    )
    for width, group in groups.items():
        part = rows[:, start : start + width * len(group)].view(f"u{width}")
        values |= dict(zip(group, np.ascontiguousarray(part.T), strict=True))
        start += width * len(group)
    missing = np.unpackbits(np.ascontiguousarray(rows[:, start:].T), axis=0, count=len(values))
    present = dict(zip(values, np.packbits(missing == 0, axis=1, bitorder="little"), strict=True))
    columns = [
        pa.Array.from_buffers(kind, len(batch), [pa.py_buffer(present[number]), pa.py_buffer(values[number])])
        if number in values
        else others.pop(0)
        for number, kind in enumerate(schema.types)
    ]
    return pa.RecordBatch.from_arrays(columns, schema=schema)


def _by_width(schema: pa.Schema) -> dict[int, list[int]]:
    """The columns of numbers, by the bytes of one value. There are none unless they are many."""
    groups: dict[int, list[int]] = {}
    for number, kind in enumerate(schema.types):
        if pa.types.is_integer(kind) or pa.types.is_floating(kind):
            groups.setdefault(kind.byte_width, []).append(number)
    return groups if sum(map(len, groups.values())) >= _LEAST_COLUMNS else {}


def _values(column: pa.Array, width: int) -> np.ndarray:
    return np.frombuffer(column.buffers()[1] or b"", f"u{width}", len(column), column.offset * width)
