"""Results in file order. Each key is one range of identities, and the driver takes keys in turn."""

from collections.abc import Iterator

from skyjoin.engine.job import Job
from skyjoin.engine.output.results import ORDER_KEYS
from skyjoin.engine.shuffle import sorting
from skyjoin.engine.shuffle.messaging import DRIVER, RESULT, Message
from skyjoin.engine.shuffle.spill import Inbox


def order(job: Job, key: int, inbox: Inbox) -> Iterator[Message]:
    budget = job.plan.budget
    for batch in sorting.sorted_batches(inbox[RESULT], ORDER_KEYS, budget.held_bytes, job.scratch):
        step = max(1, len(batch) * budget.batch_bytes // batch.nbytes)
        for start in range(0, len(batch), step):
            yield Message(DRIVER, 0, RESULT, batch.select(["row"]).slice(start, step))
