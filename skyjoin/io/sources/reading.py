"""Reading a split of a source, block by block."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from functools import singledispatch

import numpy as np
import pyarrow as pa

from skyjoin.errors import InputError, naming
from skyjoin.io import storage
from skyjoin.io.columns import fill_values
from skyjoin.io.registry import FORMATS
from skyjoin.io.sources import partitions
from skyjoin.io.sources.blocks import Block, TextBlock, TypedBlock, has_decimal_comma
from skyjoin.io.sources.source import Part, Source, Split
from skyjoin.io.text import numbers as text_numbers
from skyjoin.io.text import reader as text_reader
from skyjoin.io.text import scan
from skyjoin.io.text import tables as text_tables
from skyjoin.io.text.fields import Fields


@singledispatch
def read_split(
    source: Source, split: Split, columns: Sequence[str], block_bytes: int
) -> Generator[Block, None, None]:
    """A split's blocks. A typed format reads only `columns`. A subclass of `Source` may register its own."""
    part = source.parts[split.part]
    if part.text:
        lines = _lines_of(part, split, block_bytes)
        if part.text.has_unseen_foot:
            has_commas = any(map(has_decimal_comma, source.schema))
            lines = text_tables.refusing_totals(lines, part.uri, part.compression, part.text, has_commas)
        yield from text_blocks(source, split, lines)
        return
    rows = range(split.start, split.stop)
    in_file = [name for name in columns if name not in dict(part.constants)]
    with naming(part.name):
        batches = FORMATS[part.format].range_reader().read(part.uri, part.table, rows, in_file, block_bytes)
        yield from typed_blocks(source, split, columns, batches)


def typed_blocks(
    source: Source, split: Split, columns: Sequence[str], batches: Iterable[pa.RecordBatch]
) -> Iterator[Block]:
    part, schema, done = source.parts[split.part], pa.schema(map(source.schema.field, columns)), 0
    for batch in batches:
        batch = partitions.completed(batch, part, schema) if part.constants else batch
        places = np.arange(done, done + len(batch))
        done += len(batch)
        try:
            batch = batch if batch.schema.types == schema.types else batch.cast(schema)
        except pa.ArrowInvalid as error:
            raise InputError(f"a column does not fit the type that the other parts have ({error})") from None
        if part.fills and batch.num_columns:
            batch = pa.record_batch(
                [fill_values.as_nulls(one, part.fills) for one in batch.columns], schema=batch.schema
            )
        yield TypedBlock(source.schema, split.first_id + places, places, len(batch), [], batch)


def text_blocks(source: Source, split: Split, lines: Iterator[bytearray]) -> Iterator[Block]:
    """Blocks from a split's lines. Those of a file's first split start after its header."""
    part = source.parts[split.part]
    assert part.text
    dialect, next_id = part.text.dialect, split.first_id
    next_line, counted_lines = part.text.lines_before_data * (split.start == 0), 0
    try:
        for records in text_reader.records_in(lines, dialect):
            places = np.arange(len(records.lines))
            if records.faults:
                places += np.searchsorted(sorted(fault.line for fault in records.faults), records.lines)
            faults = [fault._replace(line=fault.line + next_line) for fault in records.faults]
            end_line = next_line + records.line_count
            yield TextBlock(
                source.schema, next_id + places, next_line + records.lines, end_line - counted_lines, faults,
                fields_of(source, part, records.fields), dialect.delimiter,
            )  # fmt: skip
            next_id, next_line, counted_lines = next_id + len(places) + len(faults), end_line, end_line
    except text_reader.LineTooLongError:
        raise InputError(f"{place_of(part, split.start, next_line)}: {text_reader.TOO_LONG}") from None


def fields_of(source: Source, part: Part, fields: Fields) -> Fields:
    """As the source's schema has them: with no edges of a box, no fill values, and the part's constants."""
    assert part.text
    if part.text.is_boxed:
        fields = fields.only(range(1, fields.tabs.shape[1] - 1))
    if part.fills:
        spans, numbers = fields.all_spans(), fill_values.numbers_among(part.fills)
        has_commas = any(map(has_decimal_comma, source.schema))
        values, _ = text_numbers.floats(spans, True) if has_commas else scan.numbers(*spans, False)
        fields = fields.emptied(fill_values.spelled_as(spans, part.fills) | np.isin(values, numbers))
    return fields.followed_by([text for _, text in part.constants]) if part.constants else fields


def _lines_of(part: Part, split: Split, block_bytes: int) -> Iterator[bytearray]:
    assert part.text
    seeks = part.compression is None and storage.is_seekable(part.uri)
    position, ahead = split.start or part.text.data_start, b""
    try:
        with (
            storage.open_file(part.uri)
            if seeks
            else storage.open_stream(part.uri, part.compression) as stream
        ):
            stream.seek(position) if seeks else stream.read(position)
            if split.start:
                skipped, ahead = text_reader.rest_of_line(stream)
                position += len(skipped)
            yield from text_reader.whole_lines(
                stream, block_bytes, ahead, min(split.stop + 1, part.extent) - position
            )
    except OSError as error:
        raise InputError(f"{part.name}: cannot be read, or is cut short ({error})") from None


def place_of(part: Part, split_start: int, line: int) -> str:
    """The file and line for a message. Only a local file is worth reading again to count its lines."""
    if part.text is None:
        return f"{part.name}, row {split_start + line + 1}"
    if split_start == 0:
        return f"{part.name}, line {line + 1}"
    if storage.is_remote(part.uri):
        return f"{part.name}, line {line + 1} of the split at byte {split_start}"
    with storage.open_file(part.uri) as file:
        before = sum(
            lines.count(b"\n") for lines in text_reader.whole_lines(file, 1 << 22, length=split_start + 1)
        )
    return f"{part.name}, line {before + line + 1}"
