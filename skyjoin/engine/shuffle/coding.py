"""A batch as bytes: its schema as an Arrow message, then its rows as another, or as packed columns."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from skyjoin import arrays
from skyjoin.engine.shuffle import columnar

# Beyond this, each column's own cost outweighs what packing saves.
_MOST_COLUMNS_PER_ROW = 32


def encode(batch: pa.RecordBatch) -> tuple[pa.Buffer, pa.Buffer]:
    return batch.schema.serialize(), batch.serialize()


def decode(content: bytes | memoryview) -> pa.RecordBatch:
    schema = schema_in(content)
    return pa.ipc.read_record_batch(
        pa.py_buffer(memoryview(content)[len(schema) :]), arrays.schema_from(schema)
    )


def schema_in(content: bytes | memoryview) -> bytes:
    # An Arrow message starts with a marker and its length, of four bytes each.
    return bytes(content[: 8 + int.from_bytes(content[4:8], "little")])


class Coded(NamedTuple):
    schema: bytes
    body: memoryview
    memory_bytes: int
    packed_rows: int
    """0 if the body is an Arrow message."""


def as_arrow(batch: pa.RecordBatch) -> Coded:
    schema, body = encode(batch)
    return Coded(schema.to_pybytes(), memoryview(body), len(body), 0)


class Packer:
    """Packs the batches that it can. It remembers the last schema, which the next usually has too."""

    def __init__(self) -> None:
        self._schema: pa.Schema | None = None
        self._serialized = b""

    def coded(self, batch: pa.RecordBatch) -> Coded:
        schema, rows = batch.schema, len(batch)
        if self._schema is None or not schema.equals(self._schema, check_metadata=True):
            self._schema, self._serialized = schema, schema.serialize().to_pybytes()
        widths = _widths(self._serialized)
        if 0 < len(widths) <= rows * _MOST_COLUMNS_PER_ROW and (packed := columnar.packed(batch, widths)):
            return Coded(self._serialized, *packed, rows)
        body = memoryview(batch.serialize())
        return Coded(self._serialized, body, len(body), 0)


class Unpacker:
    """One batch from several packed ones of one schema, of so many rows and bytes in all."""

    def __init__(self, schema: bytes, rows: int, memory_bytes: int) -> None:
        self._schema, self._rows = schema, rows
        self._columns = columnar.Columns(_widths(schema), rows, memory_bytes)

    def add(self, content: bytes, rows: int) -> None:
        schema = schema_in(content)
        if schema != self._schema and arrays.schema_from(schema) != arrays.schema_from(self._schema):
            raise ValueError("batches of one step and kind have other columns")
        self._columns.extend(content, len(schema), rows)

    def batch(self) -> pa.RecordBatch:
        buffers = zip(self._columns.values, self._columns.data, strict=True)
        schema = arrays.schema_from(self._schema)
        columns = [_column(kind, self._rows, buffers) for kind in schema.types]
        return pa.RecordBatch.from_arrays(columns, schema=schema)


def _column(
    kind: pa.DataType, rows: int, buffers: Iterator[tuple[np.ndarray, np.ndarray | None]]
) -> pa.Array:
    if pa.types.is_null(kind):
        return pa.nulls(rows)
    if pa.types.is_struct(kind):
        children = [_column(field.type, rows, buffers) for field in kind]
        return pa.Array.from_buffers(kind, rows, [None], children=children)
    values, data = next(buffers)
    own = [values] if data is None else [values, data[: values.view(np.int64)[-1]]]
    return pa.Array.from_buffers(kind, rows, [None, *map(pa.py_buffer, own)])


@lru_cache(maxsize=32)
def _widths(schema: bytes) -> np.ndarray:
    """Empty if some column cannot be packed."""
    found = [width for kind in arrays.schema_from(schema).types for width in _widths_in(kind)]
    return np.array([] if None in found else found, np.intc)


def _widths_in(kind: pa.DataType) -> Iterator[int | None]:
    if pa.types.is_struct(kind):
        for field in kind:
            yield from _widths_in(field.type)
    elif kind in (pa.large_binary(), pa.large_string()):
        yield columnar.BYTES
    elif kind in (pa.int64(), pa.uint64()):
        yield columnar.INTEGERS
    elif pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_temporal(kind):
        yield kind.byte_width
    elif not pa.types.is_null(kind):
        yield None
