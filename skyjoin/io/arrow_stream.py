"""Arrow's stream format, which is read from its start, and written a batch at a time to a file or a pipe."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa

from skyjoin.errors import InputError
from skyjoin.io import arrow, faults
from skyjoin.io.arrow_layout import BatchLayout
from skyjoin.io.columns import geoarrow, keywords, uniform_types
from skyjoin.io.contract import Loaded, ReadOptions

_FILE_MAGIC = b"ARROW1"
_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"


def load(path: Path, options: ReadOptions) -> Loaded:
    """Read a stream. An Arrow file, which `--input-format arrow` may name too, is read in the same way."""
    warnings: tuple[str, ...] = ()
    batches: Iterator[pa.RecordBatch]
    with faults.reading("Arrow"):
        file = pa.OSFile(str(path))
        if file.read_at(len(_FILE_MAGIC), 0) == _FILE_MAGIC:
            # Unlike Arrow's own count, the layout refuses files that `cat` has joined.
            indexed, batch_count = pa.ipc.open_file(file), len(BatchLayout(file).stored_bytes)
            schema, batches = indexed.schema, map(indexed.get_batch, range(batch_count))
        else:
            stream = pa.OSFile(str(path))
            reader = pa.ipc.open_stream(stream)
            schema, batches = reader.schema, _to_end_of_file(reader, stream)
            warnings = _end_warnings(file, schema)
        uniform = (uniform_types.uniform_batch(arrow.validated(batch)) for batch in batches)
        uniform_schema = uniform_types.uniform_schema(schema)
    return Loaded(uniform_schema, faults.reading_each("Arrow", uniform), warnings=warnings)


def _end_warnings(file: pa.NativeFile, schema: pa.Schema) -> tuple[str, ...]:
    """The mark is optional, and without it a stream that was cut between two batches looks whole."""
    if file.read_at(len(_END_OF_STREAM), max(file.size() - len(_END_OF_STREAM), 0)) == _END_OF_STREAM:
        return ()
    if (schema.metadata or {}).get(keywords.CREATOR.encode(), b"").startswith(b"skyjoin "):
        raise InputError(
            "is cut short: it lacks the mark with which skyjoin ends an Arrow stream. Write it again or, "
            "if your own program wrote it, close the writer."
        )
    return ("lacks the mark that ends an Arrow stream, so it may have been cut short",)


def _to_end_of_file(reader: pa.RecordBatchReader, stream: pa.NativeFile) -> Iterator[pa.RecordBatch]:
    """Arrow stops at the first stream's end, and would lose the rows of any that `cat` put after it."""
    yield from reader
    if stream.tell() < stream.size():
        raise InputError(
            "it goes on after the end of its Arrow stream. If it is several streams, keep each in a file of "
            "its own, and name their folder."
        )


def messages(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Iterator[memoryview]:
    """A stream without the optional mark of its end. The schema comes before any batch is asked for."""
    yield memoryview(geoarrow.with_declared_shapes(schema).serialize()).cast("B")
    for batch in batches:
        yield memoryview(batch.serialize()).cast("B")


def encoded(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Iterator[memoryview]:
    yield from messages(schema, batches)
    yield memoryview(_END_OF_STREAM)
