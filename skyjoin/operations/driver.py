"""One run from start to end: open the inputs, plan, run the steps, and deliver the result."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec
import pyarrow as pa

from skyjoin.engine import faults
from skyjoin.engine.budget import Budget
from skyjoin.engine.job import Job
from skyjoin.engine.output.reports import Reports
from skyjoin.engine.plan import Plan
from skyjoin.engine.planning import planner
from skyjoin.engine.runner import Progress, Runner
from skyjoin.engine.shuffle.messaging import RESULT
from skyjoin.errors import SkyjoinError, TaskError, UsageError
from skyjoin.io import storage, workspace
from skyjoin.io.sinks import destination
from skyjoin.io.sinks.destination import Destination
from skyjoin.io.sources.opening import open_source
from skyjoin.io.sources.source import Source
from skyjoin.io.text.reader import RecordSpansSplitsError
from skyjoin.io.workspace import Workspace
from skyjoin.operations import request
from skyjoin.runners.embedded.runner import EmbeddedRunner
from skyjoin.settings import Settings

Value = TypeVar("Value")


class Run:
    """A planned run. Its results can be taken once, and its reports are complete after that."""

    def __init__(self, planned: planner.Planned, runner: Runner, own_splits: bool) -> None:
        self.job, self.splits = planned
        self.runner, self.reports, self._own_splits = runner, Reports(self.job), own_splits

    def results(self, text_file: Path | None = None) -> Iterator[pa.RecordBatch]:
        """Those that the tasks do not append to `text_file` themselves."""
        with closing(self.runner.run(self.job, self.splits, self._own_splits, text_file)) as messages:
            for message in messages:
                if message.kind == RESULT:
                    yield message.batch
                else:
                    self.reports.take(message)


class Outcome(NamedTuple):
    value: object
    """What `deliver` returned."""
    plan: Plan
    counts: dict[str, int]
    seconds: float


def run(
    settings: Settings,
    inputs: Sequence[object],
    target: Destination | None,
    deliver: Callable[[Run], object],
    progress: Progress | None = None,
    explaining: bool = False,
) -> Outcome:
    """`inputs` are the left and right, or one for a self-join. With no `target`, results are typed."""
    started = time.perf_counter()
    wish = request.wish_of(settings, is_self=len(inputs) == 1)
    budget = budget_of(settings)
    for option, path in (("--rejects", settings.rejects), ("--plot", settings.plot)):
        destination.check_writable(path or ".skyjoin", option)
    with disk_errors(), workspace.opened(settings.work_dir) as space, ExitStack() as snapshots:
        sources = open_inputs(settings, inputs, space, snapshots)
        destination.refuse_overwriting([settings.output, settings.rejects, settings.plot], sources)
        if target and target.uri and storage.is_remote(target.uri) and not explaining:
            destination.try_writing(target.uri, space.scratch)
        plan = request.plan_of(settings, wish, sources, budget, target.format.delimiter if target else None)

        def attempt(plan: Plan) -> tuple[object, Run]:
            job, splits = Job(plan, space.scratch), planner.splits_for(plan)
            with ExitStack() as stack:
                runner = stack.enter_context(
                    closing(runner_for(settings, plan, target, space, progress or Progress()))
                )
                try:
                    job, splits = planned = planner.prepare(job, splits, settings, runner, explaining)
                    current = Run(planned, runner, own_splits=settings.command == "group")
                    return deliver(current), current
                except SkyjoinError as error:
                    raise faults.worded(error, job, splits) from None

        value, finished = recut_if_needed(attempt, plan)
    return Outcome(value, finished.job.plan, dict(finished.reports.counts), time.perf_counter() - started)


def budget_of(settings: Settings) -> Budget:
    if settings.mrjob_args and settings.runner == "embedded":
        raise UsageError(
            f"{settings.mrjob_args[0]} is an option of mrjob, and needs another runner than embedded."
        )
    return Budget.of(settings.memory, settings.workers, per_task=settings.runner != "embedded")


def recut_if_needed(attempt: Callable[[Plan], Value], plan: Plan) -> Value:
    try:
        return attempt(plan)
    except RecordSpansSplitsError:
        return attempt(_unsplit(plan))


def open_inputs(
    settings: Settings, inputs: Sequence[object], space: Workspace, held: ExitStack | None = None
) -> list[Source]:
    """One source for each side, or just one if both sides read the same thing in the same way.

    Stored tables come from one snapshot, which lasts as long as `held`.
    """
    on_cluster = settings.runner in ("hadoop", "emr")
    (left, right), options = (inputs[0], inputs[-1]), [side.read_options() for side in settings.inputs]
    same_input = left is right or (isinstance(left, str) and isinstance(right, str) and left == right)
    if same_input and options[0] != options[1] and isinstance(left, str) and left == "-":
        raise UsageError("Standard input can be read only once, so both sides need the same reading options.")
    wanted = [(left, options[0])] + [(right, options[1])] * (not same_input or options[0] != options[1])
    sources = {number: given for number, (given, _) in enumerate(wanted) if isinstance(given, Source)}
    names = {
        n: given[3:] for n, (given, _) in enumerate(wanted) if isinstance(given, str) and given[:3] == "db:"
    }
    if names:
        from skyjoin.store.layout import snapshots

        snapshot = (held or ExitStack()).enter_context(snapshots.opened(snapshots.root_of(settings.db)))
        for number, name in names.items():
            source = snapshot.source(snapshot.table(name))
            # A cluster is sent only the leaves.
            sources[number] = source.with_stored(margin_deg=-1.0, margins=()) if on_cluster else source
    return [
        sources.get(number) or open_source(given, read_options, space, on_cluster)
        for number, (given, read_options) in enumerate(wanted)
    ]


def runner_for(
    settings: Settings, plan: Plan, target: Destination | None, space: Workspace, progress: Progress
) -> Runner:
    if settings.runner == "embedded":
        return EmbeddedRunner(plan, space, progress)
    from skyjoin.runners.mrjob.runner import MrjobRunner

    return MrjobRunner(settings, target if target and target.is_folder else None, space, progress)


def _unsplit(plan: Plan) -> Plan:
    """The plan with each text file as one split, since a cut fell inside a quoted field."""
    replace = msgspec.structs.replace
    sources = (
        replace(
            source,
            parts=tuple(replace(part, splittable=part.text is None, multiline=True) for part in source.parts),
        )
        for source in plan.sources
    )
    return plan.but(sources=tuple(sources))


@contextmanager
def disk_errors() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        place = f" ({error.filename})" if error.filename else ""
        raise TaskError(f"{error.strerror or error}{place}.") from error
