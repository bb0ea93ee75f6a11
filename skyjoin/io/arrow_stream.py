"""Arrow's stream format, which is read from its start, and written a batch at a time to a file or a pipe."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa

from skyjoin.io import arrow, faults
from skyjoin.io.columns import geoarrow, uniform_types
from skyjoin.io.contract import Loaded, ReadOptions

_FILE_MAGIC = b"ARROW1"
_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"


def load(path: Path, options: ReadOptions) -> Loaded:
    """Read a stream. An Arrow file, which `--input-format arrow` may name too, is read in the same way."""
    warnings: tuple[str, ...] = ()
    with faults.reading("Arrow"):
        file = pa.OSFile(str(path))
        if file.read_at(len(_FILE_MAGIC), 0) == _FILE_MAGIC:
            indexed = pa.ipc.open_file(file)
            schema, batches = indexed.schema, map(indexed.get_batch, range(indexed.num_record_batches))
        else:
            batches = pa.ipc.open_stream(pa.OSFile(str(path)))
            schema = batches.schema
            # The mark is optional, and without it a stream that was cut between two batches looks whole.
            if file.read_at(len(_END_OF_STREAM), max(file.size() - len(_END_OF_STREAM), 0)) != _END_OF_STREAM:
                warnings = ("lacks the mark that ends an Arrow stream, so it may have been cut short",)
        uniform = (uniform_types.uniform_batch(arrow.validated(batch)) for batch in batches)
        uniform_schema = uniform_types.uniform_schema(schema)
    return Loaded(uniform_schema, faults.reading_each("Arrow", uniform), warnings=warnings)


def messages(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Iterator[memoryview]:
    """A stream without the optional mark of its end. The schema comes before any batch is asked for."""
    yield memoryview(geoarrow.with_declared_shapes(schema).serialize()).cast("B")
    for batch in batches:
        yield memoryview(batch.serialize()).cast("B")


def encoded(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Iterator[memoryview]:
    yield from messages(schema, batches)
    yield memoryview(_END_OF_STREAM)
