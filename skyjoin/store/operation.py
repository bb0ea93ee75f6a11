"""What the operations on stored tables share: their sources are open already, and their stages are fixed."""

from collections.abc import Sequence

from skyjoin.driver import Runnable, Session
from skyjoin.engine.budget import Budget
from skyjoin.engine.plan import Plan, Stages
from skyjoin.io.sources.source import Source, Split
from skyjoin.results.output import Output

_MOST_BUCKETS = 1024


class TableStages(Stages):
    """Stages on stored tables, which choose the columns that they read, and whose splits are their own."""

    reads_every_column = True

    @property
    def keeps_splits(self) -> bool:
        return True


class TableOperation(Runnable):
    """Runs all of some stages, in their order, on some sources."""

    def __init__(self, stages: Stages, sources: Sequence[Source]) -> None:
        self._stages, self._sources = stages, sources

    def opened(self, inputs: Sequence[object], session: Session) -> Plan:
        return plan_for(self._stages, self._sources, session.budget)


def plan_for(stages: Stages, sources: Sequence[Source], budget: Budget) -> Plan:
    """A plan with enough buckets for each to fit in memory, and for every worker to have some."""
    total_bytes = sum(source.memory_bytes for source in sources)
    buckets = min(max(total_bytes // budget.tile_bytes, 2 * budget.workers), _MOST_BUCKETS)
    return Plan(stages, tuple(stages.stages), tuple(sources), (), budget, Output(), buckets=buckets)


def whole_parts(sources: Sequence[Source], first_number: int = 0) -> list[Split]:
    """One split for each leaf. The sources are numbered from `first_number`."""
    return [
        Split(source_number, number, 0, part.extent, number)
        for source_number, source in enumerate(sources, first_number)
        for number, part in enumerate(source.parts)
    ]
