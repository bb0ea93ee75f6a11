"""Rows with no partner. A row that any tile or step has matched is cleared by its identity."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from dedup.one_to_one import IdSet
from skyjoin import arrays
from skyjoin.engine.job import Job
from skyjoin.engine.shuffle import messaging
from skyjoin.engine.shuffle.messaging import PAIR_KINDS, SIDE_KINDS, Message
from skyjoin.engine.shuffle.spill import Inbox
from skyjoin.geometry.rows import Rows
from skyjoin.operations.match import results


def account_for(
    job: Job, side: int, rows: Rows, matched: np.ndarray, pending: np.ndarray
) -> Iterator[Message]:
    """At the close of a tile. `pending` rows have a pair that a later step decides."""
    in_doubt = rows.copied | pending
    alone = rows.take(np.flatnonzero(~matched & ~in_doubt))
    yield from results.of_lone_rows(job, side, alone.batch["id"], alone.payload)
    yield from suspects(job, side, rows.take(np.flatnonzero(~matched & in_doubt & rows.home)))
    yield from clear(job, side, rows.ids[matched & ~rows.home])


def suspects(job: Job, side: int, rows: Rows) -> Iterator[Message]:
    batch = rows.batch.select(["id", "payload"])
    return messaging.addressed("unmatched", SIDE_KINDS[side], _keys(job, rows.ids), batch)


def clear(job: Job, side: int, ids: np.ndarray) -> Iterator[Message]:
    return messaging.addressed(
        "unmatched", f"{SIDE_KINDS[side]}_ids", _keys(job, ids), pa.record_batch({"id": ids})
    )


def _keys(job: Job, ids: np.ndarray) -> np.ndarray:
    """Neighbouring identities stay together, which keeps a set of them small."""
    return messaging.scattered(ids >> 6, job.plan.buckets)


def unmatched(job: Job, key: int, inbox: Inbox) -> Iterator[Message]:
    for side, kind in enumerate(PAIR_KINDS):
        matched = IdSet()
        for batch in inbox[f"{kind}_ids"].chunks(job.plan.budget.block_bytes):
            matched.add(arrays.numbers(batch["id"]))
        for batch in inbox[kind].chunks(job.plan.budget.batch_bytes):
            alone = batch.filter(~matched.holds(arrays.numbers(batch["id"])))
            yield from results.of_lone_rows(job, side, alone["id"], alone["payload"])
