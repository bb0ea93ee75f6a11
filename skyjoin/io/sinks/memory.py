"""Results for the caller: as a table, or as an Arrow file in the work folder."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa

from skyjoin.io import arrow
from skyjoin.io.sinks.contract import Sink, typed_batches
from skyjoin.io.workspace import Workspace


class TableSink(Sink):
    def write(self, schema: pa.Schema, batches: Iterator[pa.RecordBatch], workspace: Workspace) -> pa.Table:
        copies = [pa.concat_batches([batch]) for batch in typed_batches(schema, batches)]
        return pa.Table.from_batches(copies, schema)


class SpoolSink(Sink):
    def write(self, schema: pa.Schema, batches: Iterator[pa.RecordBatch], workspace: Workspace) -> Path:
        return workspace.spool(None, partial(arrow.save, schema, typed_batches(schema, batches)))
