"""A query that ends in INTO: its rows are imported as a table, in the commit that they were read in."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from skyjoin import driver
from skyjoin.driver import Session
from skyjoin.errors import UsageError
from skyjoin.io.sinks.memory import SpoolSink
from skyjoin.io.sources.source import Source
from skyjoin.query.operation import QueryOperation
from skyjoin.query.planning import Request
from skyjoin.settings import Settings
from skyjoin.store import columns, commands, importing
from skyjoin.store.layout import commits, manifest, snapshots


class StoredRows(NamedTuple):
    path: Path
    """The rows, as an Arrow file that lasts as long as the session."""
    summary: list[str]


def table_named_by(request: Request, settings: Settings) -> str | None:
    """The table that the query writes, if any. Options that do not go with that are refused."""
    into = request.statement().into
    if not into and (settings.append or settings.replace):
        raise UsageError("--append and --replace are for a query that ends in INTO TABLE.")
    if not into and settings.tile_rows:
        raise UsageError(
            "--tile-rows sizes the cells of a table, and is for a query that ends in INTO TABLE."
        )
    if into and (settings.output or settings.format):
        raise UsageError("A query that ends in INTO writes a table. Leave out -o and --format.")
    if into and request.kernels:
        raise UsageError("Kernels take the place of INTO. Leave it out, or call fetch.")
    return into.text if into else None


def store(request: Request, name: str, session: Session) -> StoredRows:
    """Run the query, and commit its rows as the table `name`."""
    with commits.begun(snapshots.root_of(session.settings.db)) as commit:
        old = importing.table_to_extend(commit, session, name)
        operation = QueryOperation(replace(session.settings, into=None), request, commit)
        path, result = driver.write(operation, (), session, SpoolSink())
        assert isinstance(path, Path)
        session.warnings.extend(operation.warnings())
        # Only this machine writes in a database, whatever has run the query.
        settings = replace(session.settings, runner=Settings.runner, master=None, mrjob_args=())
        if not old:
            position = columns.evident_position(Source(name, manifest.serialized(result.schema), ()))
            settings = replace(settings, time=operation.query.time, no_position=not position)
        table, _ = importing.import_into(
            commit, session._replace(settings=settings), name, [path], f"INTO {name}"
        )
    return StoredRows(path, [commands.heading(table), *commit.notes, *operation.warnings()])
