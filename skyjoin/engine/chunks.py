"""A tile's rows in portions that fit in memory, however many the tile turns out to hold."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from skyjoin.engine import routing
from skyjoin.engine.job import Job
from skyjoin.engine.shuffle import spill
from skyjoin.engine.shuffle.messaging import PAIR_KINDS
from skyjoin.engine.shuffle.spill import Inbox, Spilled
from skyjoin.geometry.rows import Rows
from skyjoin.io.batches import every_nth

Portion = tuple[Rows | None, Rows | None]
"""Left and right rows, flagged as a tile's would be. None where a side has no rows."""
_SAMPLE_BYTES = 4_000_000


def portions(job: Job, inbox: Inbox) -> Iterator[Portion]:
    """Every left row meets every right row in its reach in at least one portion."""
    budget = job.plan.budget
    if inbox.nbytes <= budget.held_bytes or not all(inbox[kind] for kind in PAIR_KINDS):
        yield from _chunk_by_chunk(inbox, budget.held_bytes)
        return
    samples = [_sample(inbox[kind], budget.block_bytes) for kind in PAIR_KINDS]
    router = routing.Router(
        job.space, routing.lay_out(job.space, samples, budget.tile_bytes), "", 2 * budget.block_bytes
    )
    routed = chain.from_iterable(
        router.route(side, Rows(batch))
        for side, kind in enumerate(PAIR_KINDS)
        for batch in inbox[kind].chunks(budget.block_bytes)
    )
    with spill.sorted_locally(routed, job.scratch) as smaller_tiles:
        for _, smaller in smaller_tiles:
            yield from _chunk_by_chunk(smaller, budget.held_bytes)


def _sample(spilled: Spilled, chunk_bytes: int) -> tuple[Rows, np.ndarray]:
    """Some of the rows, each weighted by the bytes that it stands for."""
    sampled = []
    for batch in spilled.chunks(chunk_bytes):
        places, _ = every_nth(len(batch), spilled.nbytes // _SAMPLE_BYTES)
        sampled.append(batch.take(places))
    rows = Rows.joined(sampled)
    return rows, rows.row_bytes * (spilled.nbytes / rows.row_bytes.sum())


def _chunk_by_chunk(inbox: Inbox, held_bytes: int) -> Iterator[Portion]:
    left_spilled, right_spilled = (inbox[kind] for kind in PAIR_KINDS)
    left_bytes = held_bytes - min(right_spilled.nbytes, held_bytes // 2)
    right_bytes = held_bytes - min(left_spilled.nbytes, held_bytes // 2)
    for left_number, left in enumerate(_chunks(left_spilled, left_bytes)):
        for right_number, right in enumerate(_chunks(right_spilled, right_bytes)):
            yield (
                _flagged(left, right_spilled.nbytes > right_bytes, right_number == 0),
                _flagged(right, left_spilled.nbytes > left_bytes, left_number == 0),
            )


def _chunks(spilled: Spilled, limit_bytes: int) -> Iterator[Rows | None]:
    return map(Rows, spilled.chunks(limit_bytes)) if spilled else iter([None])


def _flagged(rows: Rows | None, meets_several: bool, is_first_meeting: bool) -> Rows | None:
    return rows.as_copies(True, is_first_meeting) if rows and meets_several else rows
