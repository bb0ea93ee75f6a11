"""Writing a FITS binary table in two passes: the first learns what the header must say."""

import math
import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjoin import arrays
from skyjoin.errors import OutputError
from skyjoin.io.batches import cut_evenly
from skyjoin.io.columns import plain_types
from skyjoin.io.fits import header
from skyjoin.io.fits.header import ITEM_TYPES, RECORD_BYTES

MAX_COLUMNS = 999
_BLOCK_BYTES = 1 << 20
_CODES = {"bool": "L", "uint8": "B", "float32": "E", "float64": "D"}
_CODES |= {f"{sign}int{bits}": code for sign in ("", "u") for bits, code in ((16, "I"), (32, "J"), (64, "K"))}
_NULL_CANDIDATES = 256
_MAX_PADDED_WIDTH = 4096
"""Text wider than this goes to the heap if padding every row would more than quadruple it."""
_PRIMARY = {"SIMPLE": True, "BITPIX": 8, "NAXIS": 0, "EXTEND": True}


def write(schema: pa.Schema, batches: Iterable[pa.RecordBatch], path: Path, scratch: Path) -> None:
    schema, batches = plain_types.simplified(schema, batches, "FITS")
    if len(schema) > MAX_COLUMNS:
        raise OutputError(
            f"FITS holds at most {MAX_COLUMNS} columns, and the result has {len(schema)}. "
            "Write Parquet, or choose fewer with --columns."
        )
    prescans, rows = [_ColumnPrescan(field) for field in schema], 0
    with tempfile.TemporaryFile(dir=scratch) as spill:
        with pa.ipc.new_stream(spill, schema) as stream:
            for batch in batches:
                # The header needs it. It is slow to import, and now the tasks have work in the meantime.
                import_module("astropy.io.fits")
                stream.write_batch(batch)
                rows += len(batch)
                for prescan, column in zip(prescans, batch.columns, strict=True):
                    prescan.add(column)
        spill.seek(0)
        _write_table(
            schema, [_Encoder(prescan, rows) for prescan in prescans], rows, pa.ipc.open_stream(spill), path
        )


class _ColumnPrescan:
    """What the first pass learns about a column."""

    def __init__(self, field: pa.Field) -> None:
        self.field, self.layout = field, plain_types.layout_of(field.type)
        self.is_text = arrays.is_text(self.layout.item)
        if self.layout.is_variable and (self.is_text or self.layout.shape):
            raise plain_types.refusal(field, "FITS", "variable-length arrays of text or of arrays")
        self.dtype = np.dtype("u1" if self.is_text else self.layout.item.to_pandas_dtype())
        self.longest = self.total = self.greatest = 0
        self.has_nulls = False
        # Whether each value at the rarely used end of an integer type is still free to stand for null.
        self.free = np.ones(_NULL_CANDIDATES, bool)

    def add(self, column: pa.Array) -> None:
        items = plain_types.items(column)
        self.has_nulls |= items.null_count > 0
        if self.is_text or self.layout.is_variable:
            lengths = _lengths(items if self.is_text else column)
            self.longest, self.total = int(lengths.max(initial=self.longest)), self.total + int(lengths.sum())
        if self.is_text:
            if not arrays.bytes_and_offsets(items.drop_null())[0].all():
                raise plain_types.refusal(self.field, "FITS", "a NUL character in its text")
        elif self.dtype.kind in "iu":
            values, limits = arrays.numbers(items.drop_null()), np.iinfo(self.dtype)
            self.greatest = int(values.max(initial=self.greatest))
            if self.dtype.kind == "u":
                self.free[limits.max - values[values > limits.max - _NULL_CANDIDATES]] = False
            else:
                self.free[values[values < limits.min + _NULL_CANDIDATES].astype(np.int64) - limits.min] = (
                    False
                )

    def stored(self) -> tuple[np.dtype[Any], int | None]:
        """The type to write, and the value of it that stands for null."""
        dtype = self.dtype
        if self.is_text or dtype.kind not in "iu":
            return dtype, None
        # Readers disagree on TZERO beside TNULL, in the heap and on bytes, so a wider signed type is safer.
        is_offset = dtype.name == "int8" or (dtype.kind == "u" and dtype.itemsize > 1)
        is_awkward = is_offset and (self.has_nulls or self.layout.is_variable or dtype.itemsize == 1)
        is_full = self.has_nulls and not self.free.any()
        if (is_awkward or is_full) and dtype.name != "int64" and self.greatest < 1 << 63:
            wider = np.dtype(f"i{min(2 * dtype.itemsize, 8)}")
            return wider, int(np.iinfo(wider).min) if self.has_nulls else None
        if is_full:
            raise plain_types.refusal(self.field, "FITS", "nulls and no spare value to mark them with")
        limits, step = np.iinfo(dtype), int(self.free.argmax())
        return dtype, (
            limits.max - step if dtype.kind == "u" else limits.min + step
        ) if self.has_nulls else None


class _Encoder:
    """How a column is laid out, and the turning of its values into those bytes."""

    def __init__(self, prescan: _ColumnPrescan, rows: int) -> None:
        self.is_text, self.shape = prescan.is_text, prescan.layout.shape
        self.dtype, self.null = prescan.stored()
        self.code = "A" if self.is_text else _CODES[self.dtype.name]
        self.zero = 1 << 8 * self.dtype.itemsize - 1 if self.dtype.kind == "u" and self.code in "IJK" else 0
        self.longest = max(prescan.longest, 1)
        is_wasteful = self.longest > _MAX_PADDED_WIDTH and self.longest * rows > 4 * prescan.total
        self.in_heap = prescan.layout.is_variable or (is_wasteful and not self.shape)
        self.heap_bytes = prescan.total * self.dtype.itemsize if self.in_heap else 0
        self.repeat = math.prod(self.shape) * (self.longest if self.is_text else 1)
        self.cell_bytes = 16 if self.in_heap else self.repeat * self.dtype.itemsize

    def cards(self) -> dict[str, Any]:
        cards: dict[str, Any] = {"TFORM": f"{'' if self.repeat == 1 else self.repeat}{self.code}"}
        if self.in_heap:
            cards["TFORM"] = f"Q{self.code}({self.longest})"
        if self.shape:
            axes = [*self.shape, *[self.longest] * self.is_text]
            cards["TDIM"] = f"({','.join(map(str, reversed(axes)))})"
        if self.zero:
            cards["TZERO"] = self.zero
        if self.null is not None:
            cards["TNULL"] = self.null - self.zero
        return cards

    def cells(self, column: pa.Array, heap: IO[bytes], heap_offset: int) -> np.ndarray:
        """The column's part of each row. Whatever belongs in the heap is appended to it."""
        items = plain_types.items(column)
        data = self._bytes(items)
        if self.in_heap:
            counts = _lengths(column)
            offsets = heap.tell() - heap_offset + (np.cumsum(counts) - counts) * self.dtype.itemsize
            heap.write(data.data)
            data = np.column_stack([counts, offsets]).astype(">i8").view(np.uint8)
        elif self.is_text:
            padded = np.zeros((len(items), self.longest), np.uint8)
            padded[np.arange(self.longest) < _lengths(items)[:, None]] = data
            data = padded
        return data.reshape(len(column), self.cell_bytes)

    def _bytes(self, items: pa.Array) -> np.ndarray:
        if self.is_text:
            return arrays.bytes_and_offsets(items.drop_null())[0]
        if self.code == "L":
            letters = np.where(arrays.flags(items), ord("T"), ord("F")) * arrays.flags(items.is_valid())
            return np.asarray(letters, np.uint8)
        if self.null is not None:
            kind = pa.from_numpy_dtype(self.dtype)
            items = items.cast(kind).fill_null(pa.scalar(self.null, kind))
        values = arrays.numbers(items)
        return (values - self.zero if self.zero else values).astype(ITEM_TYPES[self.code]).view(np.uint8)


def _lengths(column: pa.Array) -> np.ndarray:
    measure = pc.binary_length if arrays.is_text(column.type) else pc.list_value_length
    return arrays.numbers(measure(column).fill_null(0))


def _side_by_side(cells: list[np.ndarray]) -> memoryview:
    """As `hstack`, which is slower since it takes each byte for an item."""
    items = [np.ascontiguousarray(some).view(f"V{some.shape[1]}")[:, 0] for some in cells if some.shape[1]]
    return np.rec.fromarrays(items).view(np.ndarray).view(np.uint8).data if items else memoryview(b"")


def _write_table(
    schema: pa.Schema, encoders: list[_Encoder], rows: int, batches: Iterable[pa.RecordBatch], path: Path
) -> None:
    row_bytes = sum(encoder.cell_bytes for encoder in encoders)
    cards: dict[str, Any] = {
        "XTENSION": "BINTABLE",
        "BITPIX": 8,
        "NAXIS": 2,
        "NAXIS1": row_bytes,
        "NAXIS2": rows,
    }
    cards |= {
        "PCOUNT": sum(encoder.heap_bytes for encoder in encoders),
        "GCOUNT": 1,
        "TFIELDS": len(encoders),
    }
    for number, (naming, encoder) in enumerate(zip(header.naming_cards(schema), encoders, strict=True), 1):
        cards |= {f"{key}{number}": value for key, value in (naming | encoder.cards()).items()}
    with path.open("wb") as table, path.open("r+b") as heap, ThreadPoolExecutor(1) as thread:
        table.write(header.header_bytes(_PRIMARY) + header.header_bytes(cards))
        heap_offset = heap.seek(table.tell() + rows * row_bytes)
        # The tasks are done, so another core is free to write one block while the next is encoded.
        written = thread.submit(int)
        for part in (part for batch in batches for part in cut_evenly(batch, _BLOCK_BYTES, row_bytes)):
            pairs = zip(encoders, part.columns, strict=True)
            block = _side_by_side([encoder.cells(column, heap, heap_offset) for encoder, column in pairs])
            written.result()
            written = thread.submit(table.write, block)
        written.result()
        heap.write(bytes(-heap.tell() % RECORD_BYTES))
