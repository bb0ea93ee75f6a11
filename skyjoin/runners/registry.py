"""The runners, and what each can do. A runner's module is imported only when it is used."""

import pkgutil
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NamedTuple

import msgspec

from skyjoin.engine.budget import Budget
from skyjoin.engine.plan import Plan
from skyjoin.engine.progress import Progress
from skyjoin.engine.runner import Runner
from skyjoin.errors import UsageError
from skyjoin.io.sinks.contract import Sink
from skyjoin.io.workspace import Workspace
from skyjoin.settings import Settings


class RunnerKind(NamedTuple):
    class_name: str
    """As `module:name`. The class takes the arguments of `new_runner`."""
    is_cluster: bool = False
    """Its tasks cannot read the driver's files, and there may be many."""
    shares_memory: bool = False
    """`--memory` bounds the whole run, and not each task."""
    passes_secrets: bool = False
    """Its tasks learn a URL's secrets through memory alone. For other runners the driver copies the file."""
    room_for_tables_bytes: int = 0
    """How much of the caller's tables its tasks read from memory. The rest is written to files for them."""
    takes_mrjob_args: bool = True
    library: str | None = None
    """That of tables which only it can read. The module `frames` has their `source_of` and `FrameSink`."""
    frames: str = ""


_EMBEDDED = "skyjoin.runners.embedded.runner:EmbeddedRunner"
_MRJOB = "skyjoin.runners.mrjob.runner:MrjobRunner"
RUNNERS = {
    "embedded": RunnerKind(
        _EMBEDDED,
        shares_memory=True,
        passes_secrets=True,
        room_for_tables_bytes=60_000_000,
        takes_mrjob_args=False,
    ),
    "inline": RunnerKind(_MRJOB),
    "local": RunnerKind(_MRJOB),
    "hadoop": RunnerKind(_MRJOB, is_cluster=True),
    "emr": RunnerKind(_MRJOB, is_cluster=True),
    "spark": RunnerKind(
        "skyjoin.runners.spark.runner:SparkRunner",
        is_cluster=True,
        takes_mrjob_args=False,
        library="pyspark",
        frames="skyjoin.runners.spark.frames",
    ),
}
_MOST_TILES_ON_A_CLUSTER = 20_000


def kind_of(settings: Settings) -> RunnerKind:
    if settings.runner not in RUNNERS:
        raise UsageError(f"--runner {settings.runner!r} must be one of {', '.join(RUNNERS)}.")
    if settings.mrjob_args and not RUNNERS[settings.runner].takes_mrjob_args:
        flag = settings.mrjob_args[0]
        raise UsageError(f"{flag} is an option of mrjob, and needs another runner than {settings.runner}.")
    if settings.master and settings.runner != "spark":
        raise UsageError("--master needs -r spark.")
    return RUNNERS[settings.runner]


def runner_of(given: object) -> str | None:
    """The one whose own kind of table that is, if any."""
    library = type(given).__module__.partition(".")[0]
    return next((name for name, kind in RUNNERS.items() if kind.library == library), None)


def frames_of(settings: Settings, inputs: Sequence[object]) -> Any:
    """The runner's module for its own tables, if an input is one."""
    if (owner := next(filter(None, map(runner_of, inputs)), None)) is None:
        return None
    if owner != settings.runner:
        raise UsageError(f"An input's rows are in {owner}, and need --runner {owner!r}.")
    return import_module(RUNNERS[owner].frames)


def budget_of(settings: Settings) -> Budget:
    kind = kind_of(settings)
    budget = Budget.of(settings.memory, settings.workers, per_task=not kind.shares_memory)
    return msgspec.structs.replace(budget, most_tiles=_MOST_TILES_ON_A_CLUSTER) if kind.is_cluster else budget


def new_runner(
    settings: Settings, plan: Plan, sink: Sink | None, workspace: Workspace, progress: Progress
) -> Runner:
    runner: Runner = pkgutil.resolve_name(kind_of(settings).class_name)(
        settings, plan, sink, workspace, progress
    )
    return runner
