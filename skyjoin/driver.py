"""One run from start to end: plan an operation, run its steps, and give its results in batches.

    with session(settings) as opened, run(operation, inputs, opened) as result:
        for batch in result.batches:
            ...

A sink consumes the batches. A stream is the same thing with no sink.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import NamedTuple, Protocol

import pyarrow as pa

from skyjoin.engine import faults
from skyjoin.engine.budget import Budget
from skyjoin.engine.job import Job
from skyjoin.engine.plan import Plan
from skyjoin.engine.planning import planner
from skyjoin.engine.planning.planner import Planned
from skyjoin.engine.progress import Progress
from skyjoin.engine.reports import Reports
from skyjoin.engine.runner import Runner
from skyjoin.engine.shuffle.messaging import RESULT, Message
from skyjoin.errors import SkyjoinError, TaskError
from skyjoin.io import threads, workspace
from skyjoin.io.sinks.contract import Sink
from skyjoin.io.sources import listing
from skyjoin.io.sources.source import Split
from skyjoin.io.workspace import Workspace
from skyjoin.results import column_types
from skyjoin.results.output import Output, with_last_steps
from skyjoin.runners import registry
from skyjoin.settings import Settings

STOPPED_AT_LIMIT = "stopped_at_limit"
"""A count that is 1 if the run ended before it had read all its input."""


class Session(NamedTuple):
    """What the runs of one command share."""

    settings: Settings
    """They choose the runner."""
    budget: Budget
    space: Workspace
    progress: Progress
    warnings: list[str]
    """What may be a mistake, for a command that has no operation's summary to say it."""


@contextmanager
def session(settings: Settings, progress: Progress | None = None) -> Iterator[Session]:
    """A memory budget and a work folder, which is cleared away at the end."""
    budget = registry.budget_of(settings)
    with disk_errors(), workspace.opened(settings.work_dir) as space:
        kind = registry.kind_of(settings)
        space.tasks_know_secrets = kind.passes_secrets
        # A stream's caller may change its tables while the run goes on, and old work is known by its files.
        if settings.into != "stream" and not space.resumes:
            space.room_for_tables_bytes = kind.room_for_tables_bytes
        yield Session(settings, budget, space, progress or Progress(), [])


class Observer(Protocol):
    """Makes something beside the result, from what the tasks report."""

    def take(self, message: Message) -> None: ...

    def finish(self, counts: Mapping[str, int]) -> None: ...


class Runnable(ABC):
    """What the driver asks of an operation. Its tasks get only the `Stages` that it puts in its plan."""

    rejects: str | None = None
    """Where malformed rows go. With no such place, the first of them ends the run."""

    @abstractmethod
    def opened(self, inputs: Sequence[object], session: Session) -> Plan:
        """Open the inputs, and say what is wanted of them, before any choice of how."""

    def splits(self, plan: Plan) -> list[Split]:
        return planner.splits_for(plan)

    def prepare(self, job: Job, splits: list[Split], runner: Runner, explaining: bool) -> Planned:
        """Choose the steps. `explaining` spares the passes over the input that have no bearing on them."""
        return Planned(job, splits)

    def observer(self, job: Job) -> Observer | None:
        return None


class Result:
    """A planned job. It runs as its `batches` are taken, and its `counts` are whole once they all are."""

    def __init__(self, operation: Runnable, planned: Planned, runner: Runner, space: Workspace) -> None:
        self.job, self.splits = planned
        self._operation, self._runner, self._space = operation, runner, space
        self._reports = Reports(self.job)
        self.batches = self._batches()
        """Each has the one column `row`: lines of text if the sink has a delimiter, or else structs."""

    @property
    def plan(self) -> Plan:
        return self.job.plan

    @property
    def schema(self) -> pa.Schema:
        return self.plan.output.schema(self.plan)

    @property
    def counts(self) -> Counter[str]:
        return self._reports.counts

    @property
    def notes(self) -> list[str]:
        """What expressions have met that may be a mistake."""
        return self._reports.expressions.notes()

    def _batches(self) -> Generator[pa.RecordBatch, None, None]:
        with disk_errors(), _rows_named(self.job, self.splits):
            observer = self._operation.observer(self.job)
            # Observers and the file of rejects speak of all the input.
            can_stop = observer is None and not self._operation.rejects
            yield from self._up_to_limit(self._results(observer), can_stop)
            listing.refuse_changes(self._space)
            if self._operation.rejects:
                self._reports.write_rejects(self._operation.rejects)
            if observer:
                observer.finish(self.counts)

    def _results(self, observer: Observer | None) -> Generator[pa.RecordBatch, None, None]:
        with closing(self._runner.run(self.job, self.splits)) as messages:
            for message in messages:
                if message.kind == RESULT:
                    yield message.batch
                    continue
                self._reports.take(message)
                if observer:
                    observer.take(message)

    def _up_to_limit(
        self, batches: Generator[pa.RecordBatch, None, None], can_stop: bool
    ) -> Iterator[pa.RecordBatch]:
        output = self.job.output(Output)
        if output.limit is None:
            yield from batches
            return
        # Where rows are sorted, all the work is done before the first comes.
        can_stop = can_stop and not output.is_sorted
        room = output.limit
        with closing(batches):
            while room or not can_stop:
                if (batch := next(batches, None)) is None:
                    break
                if room:
                    yield batch[:room]
                    room -= min(room, len(batch))
            else:
                # The tasks' own counts may not all have come.
                self.counts[STOPPED_AT_LIMIT], self.counts["written"] = 1, output.limit
        self.counts["written"] = min(self.counts["written"], output.limit)


@contextmanager
def run(
    operation: Runnable,
    inputs: Sequence[object],
    session: Session,
    sink: Sink | None = None,
    explaining: bool = False,
) -> Iterator[Result]:
    """Plan a run, whose workers last for the block. Leaving the block early stops them.

    The `sink` is only asked how it wants its batches. A plan that is made for `explaining` cannot be run.
    """
    plan = operation.opened(inputs, session)
    assert isinstance(plan.output, Output)
    output = replace(plan.output, delimiter=sink.delimiter if sink else None)
    plan = plan.but(output=output, keeps_rejects=operation.rejects is not None)
    job, splits = Job(plan, session.space.scratch), operation.splits(plan)
    with closing(
        registry.new_runner(session.settings, plan, sink, session.space, session.progress)
    ) as runner:
        with _rows_named(job, splits):
            job, splits = column_types.with_types(job, splits, runner, explaining)
        with _rows_named(job, splits):
            job, splits = operation.prepare(job, splits, runner, explaining)
        passes_driver = not (sink and (sink.stays_in_runner or sink.folder_for_tasks(shares_disk=True)))
        result = Result(operation, with_last_steps(job, splits, passes_driver), runner, session.space)
        with closing(result.batches):
            yield result


def write(
    operation: Runnable, inputs: Sequence[object], session: Session, sink: Sink
) -> tuple[object, Result]:
    """Run an operation to its end. Gives what the sink made of the results, and the finished run."""
    sink.begin(session.space.scratch)
    with run(operation, inputs, session, sink) as result, threads.allowing(session.budget.workers):
        return sink.write(result.schema, result.batches, session.space), result


@contextmanager
def _rows_named(job: Job, splits: Sequence[Split]) -> Iterator[None]:
    """A task knows only where in its split a bad row is. Put the file and the line in the message."""
    try:
        yield
    except SkyjoinError as error:
        worded = faults.worded(error, job, splits)
        if worded is error:
            raise
        raise worded from None


@contextmanager
def disk_errors() -> Iterator[None]:
    """Turn a failure of the disk into an error that the user can read."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        place = f" ({error.filename})" if error.filename else ""
        raise TaskError(f"{error.strerror or error}{place}.") from error
