"""Arrow files: the form in which tables from memory, and formats that cannot stream, wait for tasks."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from joiner.boxes import runs_within
from skyjoin.io import batches as batch_sizes
from skyjoin.io import faults, held_tables, storage
from skyjoin.io.arrow_layout import BatchLayout
from skyjoin.io.columns import geoarrow, uniform_types
from skyjoin.io.contract import ReadOptions, TableDescription

_BATCH_BYTES = 1 << 20
_MAX_BLOCKS_HELD = 4
"""A stored batch of more blocks than this is read a column at a time."""


def save(schema: pa.Schema, batches: Iterable[pa.RecordBatch], path: Path) -> None:
    with pa.ipc.new_file(str(path), schema) as writer:
        for piece in small_batches(batches):
            writer.write_batch(piece)


def small_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """A table is cut into splits only between its batches."""
    return (piece for batch in batches for piece in batch_sizes.cut(batch, _BATCH_BYTES))


def write(schema: pa.Schema, batches: Iterable[pa.RecordBatch], path: Path, scratch: Path) -> None:
    """Write a result, with its shapes marked as other tools know them."""
    save(geoarrow.with_declared_shapes(schema), batches, path)


def validated(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Arrow's reader takes a file's offsets on trust, and a damaged one would crash the process."""
    batch.validate(full=True)
    return batch


def describe(uri: str, options: ReadOptions) -> TableDescription:
    if held := held_tables.BY_PATH.get(uri):
        return held.describe()
    with faults.reading("Arrow"), storage.open_file(uri) as file:
        schema = uniform_types.uniform_schema(pa.ipc.open_file(file).schema)
        layout = BatchLayout(file)
        return TableDescription(schema, int(layout.row_bounds[-1]), int(_memory_bytes(file, layout).sum()))


def cuts(uri: str, table: int, split_bytes: int) -> list[int]:
    if held := held_tables.BY_PATH.get(uri):
        return held.cuts(split_bytes)
    with faults.reading("Arrow"), storage.open_file(uri) as file:
        layout = BatchLayout(file)
        stops = [run.stop for run in runs_within(_memory_bytes(file, layout), split_bytes)]
    return sorted({0, *layout.row_bounds[stops].tolist()})


def read(
    uri: str, table: int, rows: range, columns: Sequence[str], block_bytes: int
) -> Iterator[pa.RecordBatch]:
    if held := held_tables.BY_PATH.get(uri):
        yield from faults.reading_each("Arrow", map(validated, held.read(rows, columns, block_bytes)))
        return
    pieces = map(uniform_types.uniform_batch, _pieces(uri, rows, columns, block_bytes))
    for run in batch_sizes.gathered(faults.reading_each("Arrow", pieces), block_bytes):
        # The copy also lets go of the rest of a large batch.
        yield pa.concat_batches(run)


def _memory_bytes(file: pa.NativeFile, layout: BatchLayout) -> np.ndarray:
    """About how large each batch is once read. The largest shows how far all are compressed."""
    if not layout.stored_bytes.any():
        return layout.stored_bytes
    largest = int(layout.stored_bytes.argmax())
    unpacked_bytes = float(layout.unpacked_bytes(largest))
    for field in pa.ipc.open_file(file).schema:
        if pa.types.is_dictionary(field.type):
            column = validated(_reader_of(file, [field.name]).get_batch(largest)).column(0)
            unpacked_bytes += np.sum(batch_sizes.decoded_row_bytes(column))
    return np.asarray(layout.stored_bytes * (unpacked_bytes / layout.stored_bytes[largest]))


def _reader_of(file: pa.NativeFile, columns: Sequence[str]) -> pa.ipc.RecordBatchFileReader:
    """A reader of those columns alone."""
    places = sorted(set(map(pa.ipc.open_file(file).schema.get_field_index, columns)))
    return pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(included_fields=places, use_threads=False))


def _pieces(uri: str, rows: range, columns: Sequence[str], block_bytes: int) -> Iterator[pa.RecordBatch]:
    """The rows in their stored types, in batches that decode to about a block at most."""
    with storage.open_file(uri) as file:
        layout, reader = BatchLayout(file), _reader_of(file, columns)
        bounds = layout.row_bounds
        for number in np.flatnonzero((bounds[1:] > rows.start) & (bounds[:-1] < rows.stop)).tolist():
            first, stop = bounds[number : number + 2].tolist()
            wanted = slice(max(rows.start - first, 0), min(rows.stop, stop) - first)
            if not columns:
                yield pa.record_batch({"rows": pa.nulls(stop - first)})[wanted].select([])
            elif layout.unpacked_bytes(number) <= _MAX_BLOCKS_HELD * block_bytes:
                batch = validated(reader.get_batch(number))
                yield from batch_sizes.cut(batch.select(columns)[wanted], block_bytes)
            elif first < stop:
                yield from _pieces_of_large_batch(file, number, wanted, columns, block_bytes)


def _pieces_of_large_batch(
    file: pa.NativeFile, number: int, wanted: slice, columns: Sequence[str], block_bytes: int
) -> Iterator[pa.RecordBatch]:
    """Arrow unpacks a batch's column whole, so each in turn is cut up and waits in a temporary file."""
    row_count = wanted.stop - wanted.start
    piece_bytes = max(block_bytes // (2 * len(columns)), 1)
    with tempfile.SpooledTemporaryFile(_MAX_BLOCKS_HELD * block_bytes) as spill:
        spilled = []
        for name in columns:
            column = validated(_reader_of(file, [name]).get_batch(number))[wanted]
            places = []
            for piece in batch_sizes.cut(column, piece_bytes):
                start = spill.tell()
                spill.write(uniform_types.uniform_batch(piece).serialize())
                places.append((start, spill.tell() - start))
            spilled.append((uniform_types.uniform_schema(column.schema), places))
            del column, piece

        def pieces_of(schema: pa.Schema, places: list[tuple[int, int]]) -> Iterator[pa.Array]:
            for start, size_bytes in places:
                spill.seek(start)
                yield pa.ipc.read_record_batch(pa.py_buffer(spill.read(size_bytes)), schema).column(0)

        schema = pa.schema(own_schema.field(0) for own_schema, _ in spilled)
        yield from _side_by_side([pieces_of(*column) for column in spilled], schema, row_count, piece_bytes)


def _side_by_side(
    columns: list[Iterator[pa.Array]], schema: pa.Schema, row_count: int, piece_bytes: int
) -> Iterator[pa.RecordBatch]:
    """Batches from columns that are each cut at rows of their own."""
    held = [next(pieces) for pieces in columns]
    while row_count:
        # Each column is topped up early, or a batch would end at every cut of every column.
        for place, pieces in enumerate(columns):
            rest = held[place]
            if len(rest) < row_count and (len(rest) == 0 or rest.nbytes < piece_bytes):
                held[place] = pa.concat_arrays([rest, next(pieces)])
        step = min(map(len, held))
        yield pa.RecordBatch.from_arrays([values[:step] for values in held], schema=schema)
        held = [values[step:] for values in held]
        row_count -= step
