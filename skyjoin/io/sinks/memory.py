"""Results for the caller: as a table, or as an Arrow file in the work folder."""

from functools import partial
from pathlib import Path

import pyarrow as pa

from skyjoin.io import arrow
from skyjoin.io.sinks.contract import Results, Sink, typed_batches
from skyjoin.io.workspace import Workspace


class TableSink(Sink):
    def write(self, schema: pa.Schema, results: Results, scratch: Path) -> pa.Table:
        return pa.Table.from_batches(list(typed_batches(schema, results(None))), schema)


class SpoolSink(Sink):
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def write(self, schema: pa.Schema, results: Results, scratch: Path) -> Path:
        return self._workspace.spool(None, partial(arrow.save, schema, typed_batches(schema, results(None))))
