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
        return pa.Table.from_batches(list(typed_batches(schema, batches)), schema)


class SpoolSink(Sink):
    def write(self, schema: pa.Schema, batches: Iterator[pa.RecordBatch], workspace: Workspace) -> Path:
        return workspace.spool(None, partial(arrow.save, schema, typed_batches(schema, batches)))
