"""Writing a FITS binary table in two passes: the first learns what the header must say.

In each, threads work on several batches at once. Between them, every batch waits in a file of its own.
"""

import math
import tempfile
from collections.abc import Iterable
from contextlib import closing
from functools import partial
from importlib import import_module
from itertools import compress, count
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjoin import arrays
from skyjoin.errors import OutputError
from skyjoin.io import batches as batch_sizes
from skyjoin.io import threads
from skyjoin.io.columns import plain_types
from skyjoin.io.fits import cards as table_cards
from skyjoin.io.fits import escapes, header
from skyjoin.io.fits.header import ITEM_TYPES, RECORD_BYTES

MAX_COLUMNS = 999
_BLOCK_BYTES = 1 << 20
_SPILL_BYTES = 4 << 20
_MOST_BATCHES_AHEAD = 8
_CODES = {"bool": "L", "uint8": "B", "float32": "E", "float64": "D"}
_CODES |= {f"{sign}int{bits}": code for sign in ("", "u") for bits, code in ((16, "I"), (32, "J"), (64, "K"))}
_NULL_CANDIDATES = 256
_MAX_PADDED_WIDTH = 4096
"""Text wider than this goes to the heap if padding every row would more than quadruple it."""
_PRIMARY = {"SIMPLE": True, "BITPIX": 8, "NAXIS": 0, "EXTEND": True}


def write(schema: pa.Schema, batches: Iterable[pa.RecordBatch], path: Path, scratch: Path) -> None:
    metadata = schema.metadata
    schema, batches = plain_types.simplified(schema, batches, "FITS")
    if len(schema) > MAX_COLUMNS:
        raise OutputError(
            f"FITS holds at most {MAX_COLUMNS} columns, and the result has {len(schema)}. "
            "Write Parquet, or choose fewer with --columns."
        )
    prescans, spills = [_ColumnPrescan(field) for field in schema], []
    parts = (part for batch in batches for part in batch_sizes.cut(batch, _SPILL_BYTES))
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        numbered = enumerate(batch_sizes.joined(parts, _SPILL_BYTES))
        first_pass = threads.in_order(partial(_spilled, Path(folder)), numbered, _MOST_BATCHES_AHEAD)
        with closing(first_pass):
            for spill, own_prescans in first_pass:
                # The header needs it. It is slow to import, and now the tasks have work in the meantime.
                import_module("astropy.io.fits")
                spills.append(spill)
                for prescan, own in zip(prescans, own_prescans, strict=True):
                    prescan.merge(own)
        _write_table(schema.with_metadata(metadata or {}), prescans, spills, path)


class _Spill(NamedTuple):
    """A batch that waits for the second pass."""

    path: Path
    rows: int
    items: np.ndarray
    """How many each column has that may go to the heap."""
    escaped_items: np.ndarray
    """The same, if its text is percent-encoded."""


def _spilled(folder: Path, numbered: tuple[int, pa.RecordBatch]) -> tuple[_Spill, list["_ColumnPrescan"]]:
    number, batch = numbered
    prescans = [_ColumnPrescan(field) for field in batch.schema]
    for prescan, column in zip(prescans, batch.columns, strict=True):
        prescan.add(column)
    path = folder / str(number)
    with path.open("wb") as file, pa.ipc.new_stream(file, batch.schema) as stream:
        stream.write_batch(batch)
    totals = np.array([(prescan.total, prescan.escaped_total) for prescan in prescans], np.int64)
    return _Spill(path, len(batch), *totals.reshape(-1, 2).T), prescans


class _ColumnPrescan:
    """What the first pass learns about a column."""

    def __init__(self, field: pa.Field) -> None:
        self.field, self.layout = field, plain_types.layout_of(field.type)
        self.is_text = arrays.is_text(self.layout.item)
        if self.layout.is_variable and (self.is_text or self.layout.shape):
            raise plain_types.refusal(field, "FITS", "variable-length arrays of text or of arrays")
        self.dtype = np.dtype("u1" if self.is_text else self.layout.item.to_pandas_dtype())
        self.longest = self.total = self.greatest = 0
        # If any text is not printable ASCII, all the column is percent-encoded, and then has these sizes.
        self.needs_escapes, self.escaped_longest, self.escaped_total = False, 0, 0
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
            self._add_text(items.drop_null())
        elif self.dtype.kind in "iu":
            values, limits = arrays.numbers(items.drop_null()), np.iinfo(self.dtype)
            self.greatest = int(values.max(initial=self.greatest))
            if self.dtype.kind == "u":
                self.free[limits.max - values[values > limits.max - _NULL_CANDIDATES]] = False
            else:
                self.free[values[values < limits.min + _NULL_CANDIDATES].astype(np.int64) - limits.min] = (
                    False
                )

    def _add_text(self, text: pa.Array) -> None:
        data = arrays.bytes_and_offsets(text)[0]
        if not data.all():
            raise plain_types.refusal(self.field, "FITS", "a NUL character in its text")
        self.needs_escapes |= not escapes.is_printable(data)
        lengths = _lengths(escapes.encoded(text))
        self.escaped_longest = int(lengths.max(initial=self.escaped_longest))
        self.escaped_total += int(lengths.sum())

    def merge(self, other: "_ColumnPrescan") -> None:
        self.longest, self.greatest = max(self.longest, other.longest), max(self.greatest, other.greatest)
        self.total += other.total
        self.needs_escapes |= other.needs_escapes
        self.escaped_longest = max(self.escaped_longest, other.escaped_longest)
        self.escaped_total += other.escaped_total
        self.has_nulls |= other.has_nulls
        self.free &= other.free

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
        self.is_escaped = prescan.needs_escapes
        self.longest = max(prescan.escaped_longest if self.is_escaped else prescan.longest, 1)
        total = prescan.escaped_total if self.is_escaped else prescan.total
        is_wasteful = self.longest > _MAX_PADDED_WIDTH and self.longest * rows > 4 * total
        self.in_heap = prescan.layout.is_variable or (is_wasteful and not self.shape)
        self.heap_bytes = total * self.dtype.itemsize if self.in_heap else 0
        self.repeat = math.prod(self.shape) * (self.longest if self.is_text else 1)
        self.cell_bytes = 16 if self.in_heap else self.repeat * self.dtype.itemsize

    def cards(self) -> dict[str, Any]:
        cards: dict[str, Any] = {"TFORM": f"{'' if self.repeat == 1 else self.repeat}{self.code}"}
        if self.in_heap:
            cards["TFORM"] = f"Q{self.code}({self.longest})"
        if self.shape:
            axes = [*self.shape, self.longest] if self.is_text else list(self.shape)
            cards["TDIM"] = f"({','.join(map(str, reversed(axes)))})"
        if self.zero:
            cards["TZERO"] = self.zero
        if self.null is not None:
            cards["TNULL"] = self.null - self.zero
        return cards

    def cells(self, column: pa.Array, heap: IO[bytes], heap_offset: int) -> np.ndarray:
        """The column's part of each row. Whatever belongs in the heap is appended to it."""
        items = plain_types.items(column)
        if self.is_escaped:
            items = escapes.encoded(items)
        data = self._bytes(items)
        if self.in_heap:
            counts = _lengths(items if self.is_text else column)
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


def _write_table(schema: pa.Schema, prescans: list[_ColumnPrescan], spills: list[_Spill], path: Path) -> None:
    rows = sum(spill.rows for spill in spills)
    encoders = [_Encoder(prescan, rows) for prescan in prescans]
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
    is_escaped = [encoder.is_escaped for encoder in encoders]
    namings = header.naming_cards(schema, set(compress(schema.names, is_escaped)))
    for number, (naming, encoder) in enumerate(zip(namings, encoders, strict=True), 1):
        cards |= {f"{key}{number}": value for key, value in (naming | encoder.cards()).items()}
    comments = [
        ("COMMENT", f"The text of column {number} is UTF-8, percent-encoded as in a URL.")
        for number in compress(count(1), is_escaped)
    ]
    with path.open("wb") as table:
        table.write(header.header_bytes(_PRIMARY.items()))
        table.write(header.header_bytes([*cards.items(), *comments, *table_cards.of_table(schema)]))
        row_start = table.tell()
        heap_offset = heap_start = row_start + rows * row_bytes
        heap_item_bytes = np.array([one.dtype.itemsize if one.in_heap else 0 for one in encoders], np.int64)
        places = []
        for spill in spills:
            places.append(_Place(spill.path, row_start, heap_start))
            row_start += spill.rows * row_bytes
            heap_start += int(np.where(is_escaped, spill.escaped_items, spill.items) @ heap_item_bytes)
        write_batch = partial(_write_batch, encoders, path, heap_offset)
        list(threads.in_order(write_batch, places, _MOST_BATCHES_AHEAD))
        table.seek(heap_start)
        table.write(bytes(-heap_start % RECORD_BYTES))


class _Place(NamedTuple):
    """Where in the file a spilled batch's rows and its part of the heap begin."""

    spill: Path
    row_start: int
    heap_start: int


def _write_batch(encoders: list[_Encoder], path: Path, heap_offset: int, place: _Place) -> None:
    batch = pa.ipc.open_stream(place.spill.read_bytes()).read_next_batch()
    place.spill.unlink()
    row_bytes = sum(encoder.cell_bytes for encoder in encoders)
    with path.open("r+b") as table, path.open("r+b") as heap:
        table.seek(place.row_start)
        heap.seek(place.heap_start)
        for part in batch_sizes.cut_evenly(batch, _BLOCK_BYTES, row_bytes):
            pairs = zip(encoders, part.columns, strict=True)
            table.write(
                _side_by_side([encoder.cells(column, heap, heap_offset) for encoder, column in pairs])
            )
