"""Pairs of copied rows: drop the repeats by identity, and rank what several tiles found for one row."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from dedup import ranks
from joiner.boxes import runs_within
from skyjoin import arrays
from skyjoin.criteria.contract import SCORE
from skyjoin.engine.job import Job
from skyjoin.engine.shuffle import sorting
from skyjoin.engine.shuffle.messaging import SIDE_KINDS, Message
from skyjoin.engine.shuffle.spill import Inbox
from skyjoin.operations.match import ledger
from skyjoin.operations.match.mode import Mode


def dedup(job: Job, key: int, inbox: Inbox) -> Iterator[Message]:
    mode, budget = job.operation(Mode), job.plan.budget
    owner, partner = (f"{SIDE_KINDS[side]}_id" for side in (mode.owner, 1 - mode.owner))
    # The last pair of the batch before, since one row's pairs may run over several batches.
    last_owner, last_partner, last_place, last_rank, last_score = -1, -1, 0, 0, 0.0
    for batch, order in sorting.batches_with_orders(
        inbox["pairs"], (owner, SCORE, partner), budget.held_bytes, job.scratch
    ):
        owners, partners, scores = (
            arrays.numbers(batch[name]).take(order) for name in (owner, partner, SCORE)
        )
        kept = np.flatnonzero(
            ranks.starts_of_runs(np.append(last_owner, owners), np.append(last_partner, partners))[1:]
        )
        rank = place = ranks.ranks_in_runs(owners[kept]) + last_place * (owners[kept] == last_owner)
        if mode.keeps_ties:
            rank = ranks.shared_by_ties(
                np.append(last_rank, place),
                np.append(last_owner, owners[kept]),
                np.append(last_score, scores[kept]),
            )[1:]
        if len(kept):
            last_owner, last_partner, last_score = owners[-1], partners[-1], scores[-1]
            last_place, last_rank = place[-1], rank[-1]
        if mode.wants_nearest:
            kept, rank = kept[rank <= mode.neighbors], rank[rank <= mode.neighbors]
        rows = order.take(kept)
        sizes = np.broadcast_to(arrays.row_bytes(batch.to_struct_array()), len(batch))[rows]
        for run in runs_within(sizes, budget.batch_bytes):
            yield from ledger.finish_late(
                job, arrays.rows_of(batch, rows[run]).append_column("rank", pa.array(rank[run]))
            )
