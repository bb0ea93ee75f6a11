"""What the command line and the Python API both do with settings and inputs, for every command."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa

from skyjoin import driver
from skyjoin.driver import Session
from skyjoin.engine.progress import Progress
from skyjoin.errors import UsageError
from skyjoin.io.sinks.folder import FolderSink
from skyjoin.io.sinks.memory import TableSink
from skyjoin.io.storage import addresses
from skyjoin.operations import explanation, s3_access
from skyjoin.operations.contract import Operation
from skyjoin.operations.explanation import Summary
from skyjoin.operations.registry import operation_of
from skyjoin.runners import registry
from skyjoin.settings import Settings, combinations

if TYPE_CHECKING:
    from skyjoin.operations.info import Info
    from skyjoin.query.planning import Request
    from skyjoin.runners.mrjob.emr_steps import Cluster, Staged
    from skyjoin.store.layout.snapshots import Snapshot


class Outcome(NamedTuple):
    value: object
    """What the operation's sink gave."""
    summary: Summary


class Running(NamedTuple):
    """A run that goes on as its batches are taken."""

    schema: pa.Schema
    batches: Iterator[pa.RecordBatch]
    """As `driver.Result` has them."""
    summary: Callable[[], Summary]
    """Of what has been taken so far."""


def execute(settings: Settings, inputs: Sequence[object], progress: Progress, prints: bool) -> Outcome:
    """Run a command to its end. With no output named, the result is printed if it `prints`, or else given.

    The one input of a query is its `Request`.
    """
    if _stores_rows(settings, inputs):
        with running(settings, inputs, progress) as stored:
            return Outcome(None, stored.summary())
    started = time.perf_counter()
    with _operation(settings, inputs) as (operation, opened):
        sink = operation.sink(prints)
        if isinstance(sink, TableSink) and (frames := registry.frames_of(settings, inputs)):
            sink = frames.FrameSink()
        with driver.session(settings, progress) as session:
            value, result = driver.write(operation, opened, session, sink)
    return Outcome(value, explanation.summary(operation, result, time.perf_counter() - started))


@contextmanager
def running(settings: Settings, inputs: Sequence[object], progress: Progress) -> Iterator[Running]:
    """Start a command whose rows the caller takes. Leaving the block ends it, and removes its files."""
    started = time.perf_counter()
    if table := _stores_rows(settings, inputs):
        with driver.session(s3_access.applied_to_database(settings), progress) as session:
            yield _stored(_request_in(inputs), table, session)
        return
    with (
        _operation(settings, inputs) as (operation, opened),
        driver.session(settings, progress) as session,
        driver.run(operation, opened, session) as result,
    ):
        yield Running(
            result.schema,
            result.batches,
            lambda: explanation.summary(operation, result, time.perf_counter() - started),
        )


def explain(settings: Settings, inputs: Sequence[object]) -> str:
    """The plan of a command in words. Nothing is written."""
    with (
        _operation(settings, inputs) as (operation, opened),
        driver.session(settings) as session,
        driver.run(operation, opened, session, explaining=True) as result,
    ):
        return explanation.explain(operation, result.plan)


def check(settings: Settings, inputs: Sequence[object]) -> None:
    """Raise what is wrong with a query, without running it."""
    with _operation(settings, inputs) as (operation, opened), driver.session(settings) as session:
        operation.opened(opened, session)


def describe(settings: Settings, given: object) -> "Info":
    """What one input holds."""
    from skyjoin.operations import info

    settings, inputs = s3_access.applied(settings, [given])
    with with_stored_tables(settings, inputs) as [opened], driver.session(settings) as session:
        return info.describe(opened, settings, session.space)


def stage_for_emr(
    settings: Settings, inputs: Sequence[object], cluster: "Cluster", progress: Progress
) -> "Staged":
    """Plan a join here, and leave it where EMR steps can run it with no driver."""
    from skyjoin.runners.mrjob import emr_steps

    emr_steps.check(settings, cluster)
    on_emr = replace(settings, runner="emr")
    with _operation(on_emr, inputs) as (operation, opened), driver.session(on_emr, progress) as session:
        sink = operation.sink(prints=True)
        assert isinstance(sink, FolderSink)
        planning = session._replace(settings=emr_steps.for_prescans(settings, cluster))
        with driver.run(operation, opened, planning, sink) as result:
            return emr_steps.stage(result.job, result.splits, sink, settings.rejects, cluster)


def on_database(settings: Settings, arguments: Sequence[Any], progress: Progress) -> Outcome:
    """Run a command that changes or describes stored tables. The value is the area of a footprint."""
    # These load Parquet, which the list of commands should not wait for.
    from skyjoin.store import commands as store_commands
    from skyjoin.store import footprint
    from skyjoin.store.layout import snapshots

    combinations.refuse_unused(settings)
    if settings.command == "import":
        settings, files = s3_access.applied(settings, arguments[1], are_one_table=True)
        arguments = [arguments[0], files]
    else:
        settings = s3_access.applied_to_database(settings)
    if settings.command == "tables":
        return Outcome(None, Summary("\n".join(store_commands.listing(settings, arguments[0])), []))
    snapshots.refuse_writing_inside(snapshots.root_of(settings.db), [settings.output, settings.rejects])
    with driver.session(settings, progress) as session:
        if settings.command == "footprint":
            coverage = footprint.footprint(session, arguments[0])
            return Outcome(coverage.area_deg2, Summary(str(coverage), []))
        lines = store_commands.BY_NAME[settings.command](session, *arguments)
        return Outcome(None, Summary("\n".join(lines), session.warnings))


def _request_in(inputs: Sequence[object]) -> "Request":
    from skyjoin.query.planning import Request

    assert isinstance(inputs[0], Request)
    return inputs[0]


def _stores_rows(settings: Settings, inputs: Sequence[object]) -> str | None:
    """The table that a query's INTO names."""
    if settings.command != "query":
        return None
    from skyjoin.query import into

    return into.table_named_by(_request_in(inputs), settings)


def _stored(request: "Request", table: str, session: Session) -> Running:
    """The table is committed before the first row is given."""
    from skyjoin.query import into

    path, lines = into.store(request, table, session)
    file = pa.ipc.open_file(pa.OSFile(str(path)))
    rows = (file.get_batch(number).to_struct_array() for number in range(file.num_record_batches))
    summary = Summary("\n".join(lines), session.warnings)
    return Running(file.schema, (pa.record_batch({"row": some}) for some in rows), lambda: summary)


@contextmanager
def _operation(settings: Settings, inputs: Sequence[object]) -> Iterator[tuple[Operation, Sequence[object]]]:
    """The command's operation and inputs. Stored tables are of one snapshot, which lasts for the block."""
    combinations.refuse_unused(settings)
    if settings.command == "query":
        from skyjoin.query.operation import QueryOperation

        settings = s3_access.applied_to_database(settings)
        with _snapshot(settings) as snapshot:
            yield QueryOperation(settings, _request_in(inputs), snapshot), ()
        return
    settings, inputs = s3_access.applied(settings, inputs)
    with with_stored_tables(settings, inputs) as opened:
        yield operation_of(settings, len(inputs)), opened


@contextmanager
def with_stored_tables(settings: Settings, inputs: Sequence[object]) -> Iterator[Sequence[object]]:
    """The inputs, with a source in place of each `db:NAME`."""
    names = [given for given in inputs if isinstance(given, str) and given.startswith("db:")]
    if not names:
        yield inputs
        return
    with _snapshot(settings) as snapshot:
        sources = {name: snapshot.source(snapshot.table(name.removeprefix("db:"))) for name in names}
        yield [sources.get(given, given) if isinstance(given, str) else given for given in inputs]


@contextmanager
def _snapshot(settings: Settings) -> Iterator["Snapshot"]:
    from skyjoin.store.layout import snapshots

    with driver.disk_errors(), snapshots.opened(snapshots.root_of(settings.db)) as snapshot:
        snapshots.refuse_writing_inside(snapshot.root, [settings.output, settings.rejects, settings.plot])
        if addresses.has_secret(str(snapshot.root)) and not registry.kind_of(settings).passes_secrets:
            raise UsageError(
                "The URL of --db has credentials or a query string, which this runner's tasks cannot be "
                "told safely. Leave out --runner, or copy the database to S3 or HDFS."
            )
        yield snapshot
