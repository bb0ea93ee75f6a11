"""What the commands on a database run their steps with."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import NamedTuple

from skyjoin.engine.budget import Budget
from skyjoin.engine.job import Job
from skyjoin.engine.plan import Plan, Stages
from skyjoin.engine.progress import Progress
from skyjoin.engine.runner import Runner
from skyjoin.engine.shuffle.messaging import Message
from skyjoin.io import workspace
from skyjoin.io.sources.source import Source, Split
from skyjoin.io.workspace import Workspace
from skyjoin.operations import driver
from skyjoin.runners import registry
from skyjoin.settings import Settings


class TableStages(Stages):
    """Stages on stored tables, which choose the columns that they read, and whose splits are their own."""

    reads_every_column = True

    @property
    def keeps_splits(self) -> bool:
        return True


class Work(NamedTuple):
    settings: Settings
    budget: Budget
    space: Workspace
    progress: Progress

    def plan(self, operation: Stages, sources: Sequence[Source]) -> Plan:
        """There are enough buckets for each to fit in memory, and for every worker to have some."""
        total_bytes = sum(source.memory_bytes for source in sources)
        buckets = min(max(total_bytes // self.budget.tile_bytes, 2 * self.budget.workers), 1024)
        return Plan(operation, tuple(operation.stages), tuple(sources), (), self.budget, buckets=buckets)

    def runner(self, plan: Plan) -> closing[Runner]:
        return closing(registry.new_runner(self.settings, plan, None, self.space, self.progress))

    def messages(self, runner: Runner, plan: Plan, splits: Sequence[Split]) -> Generator[Message, None, None]:
        return runner.run(Job(plan, self.space.scratch), splits)


def whole_parts(sources: Sequence[Source], first_number: int = 0) -> list[Split]:
    return [
        Split(source_number, number, 0, part.extent, number)
        for source_number, source in enumerate(sources, first_number)
        for number, part in enumerate(source.parts)
    ]


@contextmanager
def started(settings: Settings, progress: Progress | None) -> Iterator[Work]:
    budget = registry.budget_of(settings)
    with driver.disk_errors(), workspace.opened(settings.work_dir) as space:
        yield Work(settings, budget, space, progress or Progress())
