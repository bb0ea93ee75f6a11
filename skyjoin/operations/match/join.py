"""The reduce step of a tile: find its pairs, finish those that it can decide, and pass on the rest."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from joiner.pairs import LEFT, RIGHT, Pairs
from skyjoin import arrays
from skyjoin.criteria import nearest
from skyjoin.engine import chunks
from skyjoin.engine.job import Job
from skyjoin.engine.shuffle import messaging
from skyjoin.engine.shuffle.messaging import SIDE_KINDS, Message
from skyjoin.engine.shuffle.spill import Inbox
from skyjoin.geometry.rows import Rows
from skyjoin.operations.match import any_partner, one_to_one, results, unmatched
from skyjoin.operations.match.ledger import Ledger
from skyjoin.operations.match.mode import Mode


def join(job: Job, key: int, inbox: Inbox) -> Iterator[Message]:
    for left, right in chunks.portions(job, inbox):
        if left and right:
            yield from join_rows(job, left, right)
            continue
        for side, rows in enumerate((left, right)):
            if rows and job.operation(Mode).keeps_unmatched(side):
                nobody = np.zeros(len(rows), bool)
                yield from unmatched.account_for(job, side, rows, matched=nobody, pending=nobody)


def join_rows(job: Job, left: Rows, right: Rows) -> Iterator[Message]:
    """Where many neighbours are wanted, a few rows choose at a time, so that their pairs fit in memory."""
    mode, sides = job.operation(Mode), [left, right]
    owners, partners = sides[mode.owner], sides[1 - mode.owner]
    step = max(1, job.plan.budget.pairs_held // min(mode.neighbors, len(partners) + 1))
    if mode.neighbors == 1 or len(owners) <= step:
        yield from _join_at_once(job, left, right)
        return
    for start in range(0, len(owners), step):
        sides[mode.owner] = Rows(owners.batch.slice(start, step))
        sides[1 - mode.owner] = partners.as_copies(True, start == 0)
        yield from _join_at_once(job, sides[0], sides[1])


def _join_at_once(job: Job, left: Rows, right: Rows) -> Iterator[Message]:
    mode, ledger = job.operation(Mode), Ledger(job, left, right)
    if mode.wants_any_partner and not mode.plot_share:
        written_side = LEFT if mode.keeps_unmatched(LEFT) else RIGHT
        pairs = any_partner.enough_pairs(partial(_pairs_of, job), ledger.sides, written_side)
    else:
        pairs = _pairs_of(job, left, right)
    yield from _FINDS[mode.find](ledger, pairs)
    yield from ledger.closing()


def _pairs_of(job: Job, left: Rows, right: Rows) -> Iterator[Pairs]:
    pairs = job.criterion.pairs(left, right) if len(left) and len(right) else iter(())
    if job.operation(Mode).is_self:
        pairs = (batch.where(left.ids[batch.left] != right.ids[batch.right]) for batch in pairs)
    return pairs


def _all(ledger: Ledger, pairs: Iterator[Pairs]) -> Iterator[Message]:
    """Only a pair of two copies can be found again in another tile."""
    left, right = ledger.sides
    for batch in pairs:
        may_repeat = left.copied.take(batch.left) & right.copied.take(batch.right)
        yield from ledger.finish(batch.where(~may_repeat))
        yield from _to_dedup(ledger, batch.where(may_repeat))


def _nearest(ledger: Ledger, pairs: Iterator[Pairs]) -> Iterator[Message]:
    """A row that is not copied has seen all its partners."""
    mode = ledger.job.operation(Mode)
    owners, partners = ledger.sides[mode.owner], ledger.sides[1 - mode.owner]
    wanted = mode.owner, partners.ids, mode.neighbors, ledger.job.plan.budget.pairs_held

    def search_again(rows: np.ndarray) -> Iterator[Pairs]:
        sides = list(ledger.sides)
        sides[mode.owner] = owners.take(rows)
        return (batch.renumbered(mode.owner, rows) for batch in _pairs_of(ledger.job, *sides))

    found = (
        nearest.best_with_ties(pairs, *wanted, search_again)
        if mode.keeps_ties
        else [nearest.best(pairs, *wanted)]
    )
    for best, rank in found:
        decided = ~owners.copied[best[mode.owner]]
        yield from ledger.finish(best.where(decided), rank[decided])
        yield from _to_dedup(ledger, best.where(~decided))


def _to_dedup(ledger: Ledger, pairs: Pairs) -> Iterator[Message]:
    job = ledger.job
    ledger.defer(pairs)
    for batch in results.paired(job, *ledger.sides, pairs):
        owner_ids = arrays.numbers(batch[f"{SIDE_KINDS[job.operation(Mode).owner]}_id"])
        yield from messaging.addressed(
            "dedup", "pairs", messaging.scattered(owner_ids, job.plan.buckets), batch
        )


_FINDS: dict[str, Callable[[Ledger, Iterator[Pairs]], Iterator[Message]]] = {
    "all": _all,
    "nearest": _nearest,
    "nearest-right": _nearest,
    "one-to-one": one_to_one.in_tile,
}
