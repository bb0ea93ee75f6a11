"""The first step of a batch's match. The later ones are those of any match."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import chain

from joiner.pairs import LEFT, RIGHT
from skyjoin.engine.job import Job
from skyjoin.engine.plan import Stage
from skyjoin.engine.shuffle.messaging import Message
from skyjoin.geometry.rows import Rows
from skyjoin.io.sources.blocks import Block
from skyjoin.io.sources.source import Split
from skyjoin.operations.match import tile
from skyjoin.operations.match.batches.holding import Search
from skyjoin.operations.match.matching import Matching
from skyjoin.operations.match.stored.stages import joined, to_join

STEP = "look up"


@dataclass(frozen=True)
class LookingUp(Matching):
    """It holds the table's rows, and so its plan never leaves the process."""

    table: Search = field(kw_only=True)

    @property
    def stages(self) -> Mapping[str, Stage]:
        return {**super().stages, STEP: Stage(look_up)}


def look_up(job: Job, split: Split, blocks: Iterator[Block]) -> Iterator[Message]:
    """Join each block of a batch with the table's rows near it."""
    yield from job.operation(LookingUp).table.loaded()
    yield from tile.each_side(job, split, blocks, partial(_joined_with_candidates, job))


def _joined_with_candidates(job: Job, side: int, rows: Rows) -> Iterator[Message]:
    for some, candidates in job.operation(LookingUp).table.candidates(rows):
        partners = (to_join(RIGHT, Rows(batch)) for batch in candidates)
        yield from joined(job, chain([to_join(LEFT, some)], partners))
