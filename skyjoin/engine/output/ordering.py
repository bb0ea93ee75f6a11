"""Results in file order. Each key is one range of identities, and the driver takes keys in turn."""

from collections.abc import Iterator, Sequence

import msgspec

from joiner.pairs import LEFT, RIGHT
from skyjoin.engine.job import Job
from skyjoin.engine.output.results import ORDER_KEYS
from skyjoin.engine.plan import Stage
from skyjoin.engine.shuffle import sorting
from skyjoin.engine.shuffle.messaging import DRIVER, RESULT, Message
from skyjoin.engine.shuffle.spill import Inbox
from skyjoin.io.sources.source import Split

STAGE = Stage(f"{__name__}:order")
_MOST_RANGES = 512


def with_ranges(job: Job, splits: Sequence[Split]) -> Job:
    """If its results are to be ordered, the job with this stage last, and the ranges that it sorts."""
    plan = job.plan

    def bounds(side: int) -> tuple[int, ...]:
        ids = [split.first_id for split in splits if split.source == plan.sides[side].source][1:]
        if stored := job.source_of(side).stored:
            ids = [stored.id_count * (number + 1) // (len(ids) + 1) for number in range(len(ids))]
        return tuple(ids[:: len(ids) // _MOST_RANGES + 1])

    output = msgspec.structs.replace(plan.output, order_bounds=(bounds(LEFT), bounds(RIGHT)))
    return job.but(steps=(*plan.steps, "order"), output=output) if plan.output.ordered else job


def order(job: Job, key: int, inbox: Inbox) -> Iterator[Message]:
    budget = job.plan.budget
    for batch in sorting.sorted_batches(inbox[RESULT], ORDER_KEYS, budget.held_bytes, job.scratch):
        step = max(1, len(batch) * budget.batch_bytes // batch.nbytes)
        for start in range(0, len(batch), step):
            yield Message(DRIVER, 0, RESULT, batch.select(["row"]).slice(start, step))
