"""The Parquet files of a stored table. Rows are sorted by key, so a range of keys is read on its own."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from joiner.boxes import runs_within
from skyjoin import arrays
from skyjoin.errors import InputError
from skyjoin.io import parquet, storage
from skyjoin.io.parquet import footers
from skyjoin.io.parquet import metadata as parquet_metadata
from skyjoin.io.sources.source import Part
from skyjoin.tables.tiled import LeafRows, TimeSpans
from skyjoin.wording import count_of
from tiler import ranges

# A small search reads one row group, and a scan pays a fixed cost for each of its columns.
_GROUP_BYTES, _LEAST_COLUMN_BYTES = 1 << 20, 1 << 14
_LEAST_DICTIONARY_ROWS = 4096


def write(schema: pa.Schema, batches: Iterable[pa.RecordBatch], path: Path) -> None:
    """Write a leaf or a margin. The key is the first column."""
    schema = schema.with_metadata(parquet_metadata.file_metadata(schema))
    first = next(batches := iter(batches), pa.RecordBatch.from_pylist([], schema))
    # Snappy is slow on bytes that repeat only a few at a time, as those of plain numbers do.
    integers = [field.name for field in schema if pa.types.is_integer(field.type)]
    # A name with a dot may also be the path of a nested column's leaf, of any type.
    deltas = {name: "DELTA_BINARY_PACKED" for name in integers if "." not in name}
    coded = _worth_a_dictionary(first[: _group_bytes(len(schema)) // (8 * len(schema))])
    with pq.ParquetWriter(
        path, schema, use_dictionary=coded, column_encoding=deltas, write_page_checksum=True
    ) as writer:
        for batch in filter(len, chain([first], batches)):
            sizes = np.broadcast_to(arrays.row_bytes(batch.to_struct_array()), len(batch))
            for run in runs_within(sizes, _group_bytes(len(schema))):
                writer.write_batch(batch[run])


def _worth_a_dictionary(group: pa.RecordBatch) -> list[str]:
    """Text, and doubles that repeat. Each row group has its own, which a short one does not repay."""

    def repeats(column: pa.Array) -> bool:
        is_long = len(column) >= _LEAST_DICTIONARY_ROWS
        return is_long and column.type == pa.float64() and len(column.unique()) < 0.6 * len(column)

    columns = zip(group.schema.names, group.columns, strict=True)
    return [name for name, column in columns if arrays.is_text(column.type) or repeats(column)]


def _group_bytes(columns: int) -> int:
    return max(_GROUP_BYTES, _LEAST_COLUMN_BYTES * columns)


class LeafSelection(NamedTuple):
    """Which rows of a file are read. All but `keys` only spare whole row groups."""

    keys: np.ndarray
    time_column: str | None = None
    times: TimeSpans | None = None
    group_starts: range | None = None
    """The places in the file at which a row group may start."""


def is_in_time(span: tuple[float, float] | None, times: TimeSpans | None) -> bool:
    """Whether a span of times may overlap one of `times`. None is unknown, or any time."""
    return span is None or times is None or any(first <= span[1] and span[0] <= last for first, last in times)


def read(leaf: Part, schema: pa.Schema, block_bytes: int, selection: LeafSelection) -> Iterator[LeafRows]:
    """The selected rows of a leaf or a margin, with the columns of `schema`."""
    with storage.open_file(leaf.uri) as stream:
        file = pq.ParquetFile(stream, pre_buffer=False, page_checksum_verification=True)
        if file.metadata.num_rows != leaf.extent:
            raise InputError(
                f"it has {count_of(file.metadata.num_rows, 'row')}, and the database says {leaf.extent:,}. "
                "Restore the database, or copy it again."
            )
        groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
        edges = np.cumsum([0, *(group.num_rows for group in groups)])
        numbers = _groups_selected(file, groups, edges[:-1], selection)
        if storage.is_remote(leaf.uri):
            storage.prefetch(stream, parquet.chunk_spans(file, numbers, schema.names))
        groups_at_once = max(1, block_bytes // _group_bytes(len(schema)))
        for start in range(0, len(numbers), groups_at_once):
            some = numbers[start : start + groups_at_once]
            table = file.read_row_groups(some, schema.names, use_threads=False)
            # Parquet has no exact form for a few types, such as times in seconds.
            columns = [arrays.whole(table[field.name]).cast(field.type) for field in schema]
            rows = LeafRows(leaf, pa.RecordBatch.from_arrays(columns, schema=schema), _places(some, edges))
            if (is_wanted := ranges.holds(selection.keys, rows.keys)).any():
                yield rows.where(is_wanted)


def _places(numbers: list[int], edges: np.ndarray) -> np.ndarray:
    """Where the rows of some row groups are in their file."""
    if numbers[-1] - numbers[0] == len(numbers) - 1:
        return np.arange(edges[numbers[0]], edges[numbers[-1] + 1])
    return np.concatenate([np.arange(edges[number], edges[number + 1]) for number in numbers])


def _groups_selected(
    file: pq.ParquetFile, groups: list[pq.RowGroupMetaData], starts: np.ndarray, selection: LeafSelection
) -> list[int]:
    first_keys, last_keys = np.array([_span(group, 0) for group in groups], np.int64).T
    is_needed = ranges.overlaps(selection.keys, first_keys, last_keys + 1)
    if selection.group_starts is not None:
        is_needed &= (selection.group_starts.start <= starts) & (starts < selection.group_starts.stop)
    if selection.time_column and selection.times is not None:
        column = [one.path for one in footers.schema_of(file.metadata)].index(selection.time_column)
        is_needed &= [is_in_time(_span(group, column), selection.times) for group in groups]
    return list(np.flatnonzero(is_needed).tolist())


def _span(group: pq.RowGroupMetaData, column: int) -> tuple[float, float] | None:
    known = group.column(column).statistics
    return (known.min, known.max) if known is not None and known.has_min_max else None
