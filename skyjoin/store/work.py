"""What the commands on a database run their steps with."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import NamedTuple

import cloudpickle

from skyjoin.engine.budget import Budget
from skyjoin.engine.job import Job
from skyjoin.engine.plan import Plan
from skyjoin.engine.runner import Progress, Runner
from skyjoin.engine.shuffle.messaging import Message
from skyjoin.geometry.contract import Match
from skyjoin.io import workspace
from skyjoin.io.sources.source import Source, Split
from skyjoin.io.workspace import Workspace
from skyjoin.operations import driver
from skyjoin.settings import Settings


class Work(NamedTuple):
    settings: Settings
    budget: Budget
    space: Workspace
    progress: Progress

    def plan(self, steps: Sequence[str], sources: Sequence[Source], brief: object = None) -> Plan:
        """There are enough buckets for each to fit in memory, and for every worker to have some."""
        total_bytes = sum(source.memory_bytes for source in sources)
        buckets = min(max(total_bytes // self.budget.tile_bytes, 2 * self.budget.workers), 1024)
        plan = Plan(tuple(steps), tuple(sources), (), Match(0.0), self.budget, buckets=buckets)
        return briefed(plan, brief)

    def runner(self, plan: Plan) -> closing[Runner]:
        return closing(driver.runner_for(self.settings, plan, None, self.space, self.progress))

    def messages(self, runner: Runner, plan: Plan, splits: Sequence[Split]) -> Iterator[Message]:
        return runner.run(Job(plan, self.space.scratch), splits, own_splits=True)


def briefed(plan: Plan, brief: object) -> Plan:
    return plan.but(brief=cloudpickle.dumps(brief))


def whole_parts(sources: Sequence[Source], first_number: int = 0) -> list[Split]:
    return [
        Split(source_number, number, 0, part.extent, number)
        for source_number, source in enumerate(sources, first_number)
        for number, part in enumerate(source.parts)
    ]


@contextmanager
def started(settings: Settings, progress: Progress | None) -> Iterator[Work]:
    budget = driver.budget_of(settings)
    with driver.disk_errors(), workspace.opened(settings.work_dir) as space:
        yield Work(settings, budget, space, progress or Progress())
