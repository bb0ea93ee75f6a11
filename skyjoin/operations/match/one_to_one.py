"""One-to-one matches. Tiles decide what they can, one reducer settles the rest from identities alone,
and a last step puts the rows back on the winners."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import xxhash

from dedup import one_to_one
from joiner.pairs import Pairs
from skyjoin import arrays
from skyjoin.criteria.contract import SCORE
from skyjoin.engine.job import Job
from skyjoin.engine.shuffle import messaging, sorting
from skyjoin.engine.shuffle.messaging import PAIR_KINDS, Message
from skyjoin.engine.shuffle.spill import Inbox
from skyjoin.geometry.rows import Rows
from skyjoin.operations.match import results
from skyjoin.operations.match.ledger import Ledger, finish_late

_BEST_FIRST = (SCORE, "left_id", "right_id")


def in_tile(ledger: Ledger, pairs: Iterator[Pairs]) -> Iterator[Message]:
    left, right = ledger.sides
    # The open pairs' rows wait under a key of this tile's own, to which its winners come back.
    tile = xxhash.xxh3_64_intdigest(left.ids.tobytes() + b"|" + right.ids.tobytes()) >> 2
    held, room = [], ledger.job.plan.budget.pairs_held
    for batch in pairs:
        held.append(batch)
        room -= len(batch.left)
        if room < 0:
            yield from _left_open(ledger, tile, Pairs.joined(held))
            held = []
    found = Pairs.joined(held)
    verdict = _verdicts(left, right, found)
    yield from ledger.finish(found.where(verdict == one_to_one.WON))
    yield from _left_open(ledger, tile, found.where(verdict == one_to_one.OPEN))
    for kind, rows, pending in zip(PAIR_KINDS, ledger.sides, ledger.pending, strict=True):
        yield Message("attach", tile, kind, rows.batch.filter(pending))


def _verdicts(left: Rows, right: Rows, pairs: Pairs) -> np.ndarray:
    """Most pairs have no rival, and only the others are sorted."""
    a, b = pairs.left, pairs.right + len(left)
    in_doubt = np.concatenate([left.copied, right.copied])
    plain = (np.bincount(np.concatenate([a, b]), minlength=len(in_doubt)) == 1) & ~in_doubt
    rest = np.flatnonzero(~(plain[a] & plain[b]))
    rest = rest[np.lexsort((right.ids[pairs.right[rest]], left.ids[a[rest]], pairs.score[rest]))]
    verdict = np.full(len(a), one_to_one.WON, np.int8)
    verdict[rest] = one_to_one.decide(a[rest], b[rest], in_doubt)
    return verdict


def _left_open(ledger: Ledger, tile: int, pairs: Pairs) -> Iterator[Message]:
    ledger.defer(pairs)
    left, right = ledger.sides
    columns = [pairs.score, left.ids[pairs.left], right.ids[pairs.right], np.full(len(pairs.left), tile)]
    yield Message("settle", 0, "pairs", pa.record_batch(columns, [*_BEST_FIRST, "tile"]))


def settle(job: Job, key: int, inbox: Inbox) -> Iterator[Message]:
    winners = one_to_one.Winners()
    for batch in sorting.sorted_batches(
        inbox["pairs"], _BEST_FIRST, job.plan.budget.held_bytes // 2, job.scratch
    ):
        won = batch.take(winners.of(arrays.numbers(batch["left_id"]), arrays.numbers(batch["right_id"])))
        yield from messaging.addressed("attach", "winners", arrays.numbers(won["tile"]), won)


def attach(job: Job, key: int, inbox: Inbox) -> Iterator[Message]:
    if not inbox["winners"]:
        return
    won, (left, right) = inbox["winners"].whole(), (Rows(inbox[kind].whole()) for kind in PAIR_KINDS)
    i, j = (
        _places(rows.ids, arrays.numbers(won[f"{kind}_id"]))
        for rows, kind in zip((left, right), PAIR_KINDS, strict=True)
    )
    for batch in results.paired(job, left, right, Pairs(i, j, arrays.numbers(won[SCORE]))):
        yield from finish_late(job, batch)


def _places(ids: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    order = np.argsort(ids)
    return order[np.searchsorted(ids[order], wanted)]
