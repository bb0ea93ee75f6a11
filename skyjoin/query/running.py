"""Running a query on one snapshot, and delivering its rows: to the caller, a file or a table."""

import pickle
import sys
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import cloudpickle
import msgspec
import pyarrow as pa

from skyjoin.engine.plan import Output
from skyjoin.engine.progress import Progress
from skyjoin.engine.shuffle.messaging import RESULT
from skyjoin.errors import UsageError
from skyjoin.io.sinks import destination
from skyjoin.io.sinks.contract import typed_batches
from skyjoin.io.sinks.folder import FolderSink
from skyjoin.io.sinks.memory import SpoolSink
from skyjoin.io.sources.source import Source, Split
from skyjoin.operations.aggregate import merging
from skyjoin.query import planning, scan
from skyjoin.query.planning import Planned
from skyjoin.query.program import KERNEL_STEPS, Scan
from skyjoin.runners import registry
from skyjoin.settings import Settings
from skyjoin.store import work as works
from skyjoin.store.layout import commits, manifest, snapshots
from skyjoin.store.layout.snapshots import Snapshot
from skyjoin.store.work import Work
from skyjoin.wording import count_of

# What a kernel costs is unknown, so two cells count as enough work to start the workers for.
_LEAST_KERNEL_BYTES = 6_000_000


class Request(NamedTuple):
    text: str
    functions: Mapping[str, Callable[..., Any]]
    bounds: object
    settings: Settings
    progress: Progress | None = None

    def planned(self, snapshot: Snapshot) -> Planned:
        return planning.planned(snapshot, self.text, self.functions, self.bounds)

    @property
    def into(self) -> str | None:
        name = planning.statement_of(self.text).into
        if not name and (self.settings.append or self.settings.replace):
            raise UsageError("--append and --replace are for a query that ends in INTO TABLE.")
        return name.text if name else None


class Result(NamedTuple):
    schema: pa.Schema
    batches: Iterator[pa.RecordBatch]
    notes: list[str]


@contextmanager
def _reading(request: Request) -> Iterator[tuple[Work, Planned]]:
    root = snapshots.root_of(request.settings.db)
    with works.started(request.settings, request.progress) as work, snapshots.opened(root) as snapshot:
        yield work, request.planned(snapshot)


def _results(work: Work, planned: Planned, **changes: Any) -> Generator[pa.RecordBatch, None, None]:
    program, (first, *others) = planned.program._replace(**changes), planned.sources
    later = (merging.STEP,) * bool(program.grouping) + ("order",) * bool(program.sort_keys)
    if program.kernels and (later or program.limit is not None):
        raise UsageError(
            "Kernels take the place of aggregates, ORDER BY and LIMIT. Leave them out, or call fetch."
        )
    names = KERNEL_STEPS[: len(program.kernels)] or ("select", *later)
    output = Output(ordered=bool(program.sort_keys), descending=planned.descending, limit=program.limit)
    if program.kernels and work.budget.workers > 1:
        weighted = (
            msgspec.structs.replace(one, memory_bytes=max(one.memory_bytes, _LEAST_KERNEL_BYTES))
            for one in first.parts
        )
        first = msgspec.structs.replace(first, parts=tuple(weighted))
    try:
        plan = work.plan(Scan(cloudpickle.dumps(program)), [first]).but(steps=names, output=output)
    except (TypeError, pickle.PicklingError) as error:
        raise UsageError(f"A kernel or function cannot be sent to the tasks: {error}.") from None
    splits = works.whole_parts([first])
    if splits and registry.kind_of(work.settings).is_cluster:
        # A cluster is sent the files that splits name. An empty split is no work.
        splits += [Split(one.source, one.part, 0, 0, one.first_id) for one in works.whole_parts(others, 1)]
    room = most = sys.maxsize if program.limit is None else program.limit
    with (
        work.runner(plan) as runner,
        closing(work.messages(runner, plan.but(sources=(first, *others)), splits)) as messages,
    ):
        for batch in (message.batch for message in (messages if room else ()) if message.kind == RESULT):
            yield batch[:room]
            if (room := room - len(batch)) <= 0:
                return
    if room == most > 0 and (batch := scan.of_no_rows(program)) is not None:
        yield batch


@contextmanager
def rows(request: Request) -> Iterator[Result]:
    """With INTO, the table is committed before the first row is given."""
    if into := request.into:
        with works.started(request.settings, request.progress) as work:
            yield _stored(request, work, into)
        return
    with _reading(request) as (work, planned), closing(_results(work, planned)) as results:
        yield Result(planned.program.shown, typed_batches(planned.program.shown, results), [])


def _stored(request: Request, work: Work, into: str) -> Result:
    from skyjoin.store import columns, commands, importing

    with commits.begun(snapshots.root_of(work.settings.db)) as commit:
        old, planned = importing.table_to_extend(commit, work, into), request.planned(commit)
        schema = planned.program.shown
        path = SpoolSink(work.space).write(schema, lambda _: _results(work, planned), work.space.scratch)
        settings = replace(work.settings, runner=Settings.runner, mrjob_args=())
        if not old:
            position = columns.evident_position(Source(into, manifest.serialized(schema), ()))
            placed = position and not planned.zeroed & set(position.names)
            settings = replace(settings, time=planned.time, no_position=not placed)
        table, _ = importing.import_into(
            commit, work._replace(settings=settings), into, [path], f"INTO {into}"
        )
    file = pa.ipc.open_file(pa.OSFile(str(path)))
    return Result(
        schema,
        map(file.get_batch, range(file.num_record_batches)),
        [commands.heading(table), *planned.notes, *commit.notes],
    )


def write(request: Request) -> list[str]:
    """Deliver as the command line does, and say what was done."""
    settings, count = request.settings, 0
    if request.into:
        if settings.output or settings.format:
            raise UsageError("A query that ends in INTO writes a table. Leave out -o and --format.")
        with rows(request) as result:
            return result.notes
    sink = destination.sink_for(settings.output, settings.format)
    if isinstance(sink, FolderSink):
        raise UsageError(f"-o {settings.output}: a query writes a local file.")

    def counted(batch: pa.RecordBatch) -> pa.RecordBatch:
        nonlocal count
        count += len(batch)
        return batch

    with _reading(request) as (work, planned):
        destination.refuse_overwriting([settings.output], planned.sources)
        with closing(_results(work, planned, delimiter=sink.delimiter)) as results:
            sink.write(planned.program.shown, lambda _: map(counted, results), work.space.scratch)
    return [f"{count_of(count, 'row')} written", *planned.notes]


@contextmanager
def values(request: Request, kernels: tuple[tuple[Any, ...], ...]) -> Iterator[Iterator[Any]]:
    """What the last kernel yields."""
    if request.into:
        raise UsageError("Kernels take the place of INTO. Leave it out, or call fetch.")
    with _reading(request) as (work, planned), closing(_results(work, planned, kernels=kernels)) as results:
        yield (pickle.loads(pickled) for batch in results for pickled in batch["pickle"].to_pylist())
