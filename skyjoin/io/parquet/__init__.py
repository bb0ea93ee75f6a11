"""Parquet and GeoParquet, read by ranges of rows and written a row group at a time."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from skyjoin import arrays
from skyjoin.errors import InputError, OutputError
from skyjoin.io import batches as batch_sizes
from skyjoin.io import faults, storage, threads
from skyjoin.io.columns import uniform_types
from skyjoin.io.contract import ReadOptions, TableDescription
from skyjoin.io.parquet import covering, footers, iso_wkb, pages
from skyjoin.io.parquet import metadata as parquet_metadata
from skyjoin.io.parquet.sizes import Profile, RowGroupSizes
from skyjoin.io.parquet.splicing import Splicer

ROW_GROUP_BYTES = 24 << 20
"""The driver holds two row groups, and the encoded pieces of one."""
_MOST_ROWS_IN_GROUP = 1 << 20
_PIECES_PER_THREAD = 4
_ENOUGH_SPLITS = 4
"""Only a file with fewer row groups is cut inside them, since a split must decode the rows before it."""
# A column of distinct values outgrows this soon, and wastes little time on a dictionary.
_DICTIONARY_BYTES = 1 << 17
# What pandas calls the row numbers of a frame that was filtered.
_PANDAS_INDEX = re.compile(r"__index_level_\d+__")
# A dictionary and a page of values, at the size that most writers give them.
_FIRST_PAGES_BYTES = 2 << 20
_ROWS_LOOKED_AT = 4096
_GLANCE_BYTES, _GLANCE_ROWS = 1 << 14, 32
"""Blocks that are no larger are for a look at the first rows, for which no row group is fetched whole."""


def describe(uri: str, options: ReadOptions) -> TableDescription:
    faults.choose_table([""], options.table)
    with faults.reading("Parquet"), storage.open_file(uri) as source:
        file = pq.ParquetFile(source, metadata=footers.metadata_of(uri, source))
        footers.refuse_several_files(uri, source, file.metadata)
        stored = parquet_metadata.stored_fields(file)
        flags = set(parquet_metadata.masks(file, stored).values())
        fields = [
            uniform_types.uniform_field(field)
            for name, field in stored.items()
            if name not in flags
            and not covering.is_added(field)
            and not (_PANDAS_INDEX.fullmatch(name) and pa.types.is_integer(field.type))
        ]
        schema = pa.schema(parquet_metadata.annotated(file, fields))
        is_rough = options.only_head and not storage.is_remote(uri)
        memory_bytes = sum(size_bytes for _, size_bytes in _groups(source, file.metadata, is_rough))
        return TableDescription(
            schema,
            file.metadata.num_rows,
            memory_bytes,
            keywords=parquet_metadata.keywords_of(file),
            row_groups=file.num_row_groups,
        )


def cuts(uri: str, table: int, split_bytes: int) -> list[int]:
    with faults.reading("Parquet"), storage.open_file(uri) as source:
        groups = _groups(source, footers.metadata_of(uri, source) or pq.read_metadata(source))
    found, start, held_bytes = {0}, 0, 0
    for rows, size_bytes in groups:
        if held_bytes + size_bytes > split_bytes:
            splits = min(size_bytes // split_bytes, _ENOUGH_SPLITS // len(groups)) or 1
            found.update(start + rows * split // splits for split in range(splits))
            held_bytes = 0
        start, held_bytes = start + rows, held_bytes + size_bytes
    return sorted(found | {start})


def read(
    uri: str, table: int, rows: range, columns: Sequence[str], block_bytes: int
) -> Iterator[pa.RecordBatch]:
    batches = faults.reading_each("Parquet", _read(uri, rows, columns, block_bytes))
    return batch_sizes.joined(batches, block_bytes) if columns else batches


def write(schema: pa.Schema, batches: Iterable[pa.RecordBatch], path: Path, scratch: Path) -> None:
    """Threads share the columns of one row group while the next is gathered, so more need no more memory."""
    shapes = covering.ShapeSummary(schema)
    stored = pa.schema([*schema, *shapes.added_fields], parquet_metadata.file_metadata(schema))
    # Asking for the first rows starts the run, so a column that cannot be written is refused before that.
    _empty_file(stored)
    small = (part for batch in batches for part in batch_sizes.cut(batch, ROW_GROUP_BYTES))
    completed = (shapes.completed(iso_wkb.converted(batch, schema)) for batch in small)
    pieces_per_group = min(len(stored), _PIECES_PER_THREAD * threads.allowed())
    pieces = _pieces(_row_groups(stored, completed), pieces_per_group)
    with open(path, "wb") as file, closing(threads.in_order(_encoded, pieces, pieces_per_group)) as encoded:
        splicer = Splicer(file)
        for count, piece in enumerate(encoded, 1):
            splicer.add(piece)
            if count % pieces_per_group == 0:
                splicer.end_row_group()
        splicer.end_file(_empty_file(stored.with_metadata(shapes.described(stored.metadata or {}))))


def _empty_file(schema: pa.Schema) -> pa.Buffer:
    file = pa.BufferOutputStream()
    try:
        pq.ParquetWriter(file, schema).close()
    except pa.ArrowNotImplementedError as error:
        raise OutputError(f"Parquet cannot hold one of the columns: {error}") from None
    return file.getvalue()


class _Piece(NamedTuple):
    columns: pa.Table
    use_dictionary: list[str] | bool


def _row_groups(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    # A covering may have doubled a batch.
    small = (part for batch in batches for part in batch_sizes.cut(batch, ROW_GROUP_BYTES))
    for run in batch_sizes.gathered(small, ROW_GROUP_BYTES):
        table = pa.Table.from_batches(run, schema)
        for start in range(0, len(table), _MOST_ROWS_IN_GROUP):
            yield table.slice(start, _MOST_ROWS_IN_GROUP)
        del run, table


def _pieces(groups: Iterable[pa.Table], pieces_per_group: int) -> Iterator[_Piece]:
    use_dictionary = None
    for group in groups:
        if use_dictionary is None:
            use_dictionary = _worth_a_dictionary(group)
        for number in range(pieces_per_group):
            start, stop = (group.num_columns * edge // pieces_per_group for edge in (number, number + 1))
            yield _Piece(group.select(range(start, stop)), use_dictionary)
        del group


def _encoded(piece: _Piece) -> pa.Buffer:
    file = pa.BufferOutputStream()
    pq.write_table(
        piece.columns,
        file,
        row_group_size=_MOST_ROWS_IN_GROUP,
        use_dictionary=piece.use_dictionary,
        dictionary_pagesize_limit=_DICTIONARY_BYTES,
        write_page_checksum=True,
        write_page_index=False,
        store_schema=False,
    )
    return file.getvalue()


def _worth_a_dictionary(table: pa.Table) -> list[str] | bool:
    """The columns but those of distinct numbers. Arrow would try one for each again in every row group."""
    table = table.drop_columns([field.name for field in table.schema if covering.is_added(field)])
    # A nested column goes by the paths of its leaves.
    if any(kind.num_fields or isinstance(kind, pa.BaseExtensionType) for kind in table.schema.types):
        return True
    first = table[:_ROWS_LOOKED_AT]
    return [
        name
        for name, column in zip(first.column_names, first.columns, strict=True)
        if column.type not in (pa.int64(), pa.float64()) or len(column.unique()) < 0.99 * _ROWS_LOOKED_AT
    ]


def chunk_spans(file: pq.ParquetFile, groups: Iterable[int], columns: Sequence[str]) -> list[tuple[int, int]]:
    """Where those columns of those row groups lie in the file."""
    leaves = _leaves(file, columns)
    return [pages.span_of(file.metadata.row_group(group).column(leaf)) for group in groups for leaf in leaves]


def _spans_of_rows(file: pq.ParquetFile, rows: range, columns: Sequence[str]) -> list[tuple[int, int]]:
    """Of a row group that is read only in part, about that part. Any more is fetched when it is reached."""
    spans = []
    for group, own_rows in _groups_with(file, rows).items():
        share = min((rows.stop - own_rows.start) / len(own_rows), 1)
        for start, stop in chunk_spans(file, [group], columns):
            spans.append((start, min(start + int(share * (stop - start)) + _FIRST_PAGES_BYTES, stop)))
    return spans


def _leaves(file: pq.ParquetFile, columns: Sequence[str]) -> list[int]:
    """The numbers of those columns, and of the columns nested in them, in Parquet's own schema."""
    wanted = set(columns)
    return [leaf for leaf, path in enumerate(file.reader.column_paths) if path[0] in wanted]


def _groups_with(file: pq.ParquetFile, rows: range) -> dict[int, range]:
    """The rows of each row group that has some of `rows`."""
    counts = (file.metadata.row_group(number).num_rows for number in range(file.num_row_groups))
    spans = enumerate(pairwise(accumulate(counts, initial=0)))
    return {
        n: range(start, stop) for n, (start, stop) in spans if max(start, rows.start) < min(stop, rows.stop)
    }


def _read(uri: str, rows: range, columns: Sequence[str], block_bytes: int) -> Iterator[pa.RecordBatch]:
    # Unbuffered or pre-buffered, Arrow holds each column of a row group whole.
    buffer_bytes = max(block_bytes // max(len(columns), 1), 64 << 10)
    with storage.open_file(uri) as source:
        file = pq.ParquetFile(
            source,
            metadata=footers.metadata_of(uri, source),
            buffer_size=buffer_bytes,
            pre_buffer=False,
            page_checksum_verification=True,
        )
        stored = parquet_metadata.stored_fields(file)
        masks = parquet_metadata.masks(file, stored)
        schema = pa.schema([uniform_types.uniform_field(stored[name]) for name in columns])
        needed = [*columns, *(masks[name] for name in columns if name in masks)]
        is_remote_glance = storage.is_remote(uri) and block_bytes <= _GLANCE_BYTES
        if storage.is_remote(uri) and not is_remote_glance:
            storage.prefetch(source, _spans_of_rows(file, rows, needed))
        for batch in _stored_batches(source, file, rows, needed, block_bytes, is_remote_glance):
            values = [uniform_types.uniform_column(batch[name], stored[name]) for name in columns]
            values = [
                pc.if_else(batch[masks[name]], pa.nulls(len(batch), column.type), column)
                if name in masks
                else column
                for name, column in zip(columns, values, strict=True)
            ]
            yield pa.RecordBatch.from_arrays(values, schema=schema) if columns else batch


def _stored_batches(
    source: pa.NativeFile,
    file: pq.ParquetFile,
    rows: range,
    columns: list[str],
    block_bytes: int,
    is_glance: bool,
) -> Iterator[pa.RecordBatch]:
    sizes, leaves = RowGroupSizes(source, file.metadata), _leaves(file, columns)
    for number, own_rows in _groups_with(file, rows).items():
        start, stop = own_rows.start, own_rows.stop
        if is_glance:
            # A true profile would take a request for each page.
            profile = Profile(
                np.array([0, len(own_rows)]), np.array([0, len(own_rows) * block_bytes / _GLANCE_ROWS])
            )
        else:
            profile = sizes.profile(number, leaves, harmless_bytes=block_bytes)
        batch_rows = min(profile.rows_within(0, block_bytes), rows.stop - start)
        for batch in file.iter_batches(batch_rows, [number], columns, use_threads=False):
            first, last = max(rows.start - start, 0), min(rows.stop - start, len(batch))
            if first < last:
                # A column that was saved as a dictionary comes as one, and is yet to grow.
                yield from batch_sizes.cut(_checked(batch[first:last]), 2 * block_bytes)
            start += len(batch)
            if start >= rows.stop:
                return
            batch_rows = profile.rows_within(start - own_rows.start, block_bytes)
            file.reader.set_batch_size(min(batch_rows, rows.stop - start))
        if start != stop:
            raise InputError(f"row group {number + 1} is damaged: {stop - start} of its rows are missing.")


def _checked(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Arrow's reader takes it on trust that text is UTF-8."""
    for column in batch.columns:
        if arrays.is_text(column.type):
            column.validate(full=True)
    return batch


def _groups(
    source: pa.NativeFile, metadata: pq.FileMetaData, is_rough: bool = False
) -> list[tuple[int, int]]:
    """Each row group's rows, and about how many bytes they take once read. A rough size is the footer's."""
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    if not metadata.num_rows:
        return []
    row_bytes = 0.0 if is_rough else RowGroupSizes(source, metadata).mean_row_bytes(range(len(groups)))
    return [(group.num_rows, max(group.total_byte_size, int(group.num_rows * row_bytes))) for group in groups]
