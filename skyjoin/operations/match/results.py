"""Decided pairs and unmatched rows, as batches of results."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from joiner.boxes import runs_within
from joiner.pairs import Pairs
from skyjoin import arrays
from skyjoin.criteria.contract import SCORE
from skyjoin.engine.job import Job
from skyjoin.engine.output.columns import TYPES
from skyjoin.engine.output.results import finished
from skyjoin.engine.output.table import NO_ROW
from skyjoin.engine.shuffle import messaging
from skyjoin.engine.shuffle.messaging import SIDE_KINDS, Message
from skyjoin.geometry.rows import Rows
from skyjoin.operations.match.mode import Mode
from skyjoin.operations.match.plot import samples

_ADDED_BYTES = 48  # Two identities, and a score with its text.


def paired(
    job: Job, left: Rows, right: Rows, pairs: Pairs, ranks: np.ndarray | None = None
) -> Iterator[pa.RecordBatch]:
    """Pairs with their payloads, in bounded batches."""
    sizes = left.payload_bytes.take(pairs.left) + right.payload_bytes.take(pairs.right) + _ADDED_BYTES
    for run in runs_within(sizes, job.plan.budget.batch_bytes):
        i, j, score = some = pairs.where(run)
        columns = {"left_id": left.ids.take(i), "right_id": right.ids.take(j), SCORE: score}
        columns |= {"left": arrays.taken(left.payload, i), "right": arrays.taken(right.payload, j)}
        columns |= job.criterion.measure(left, right, some) | samples.ends_of(job, left, right, some)
        yield pa.record_batch(columns if ranks is None else columns | {"rank": ranks[run]})


def of_pairs(job: Job, batch: pa.RecordBatch) -> Iterator[Message]:
    yield messaging.count(pairs=len(batch))
    yield from samples.of_pairs(job, batch)
    if job.operation(Mode).writes_pairs:
        yield from finished(job, batch)


def of_lone_rows(job: Job, side: int, ids: pa.Array, payload: pa.Array) -> Iterator[Message]:
    """Rows with no partner."""
    own, other, rows = SIDE_KINDS[side], SIDE_KINDS[1 - side], len(ids)
    columns = {f"{own}_id": ids, own: payload, f"{other}_id": np.full(rows, NO_ROW)}
    columns |= {other: pa.nulls(rows, job.payload_type(1 - side)), "rank": pa.nulls(rows, pa.int64())}
    columns |= {added.field: pa.nulls(rows, TYPES[added.kind]) for added in job.criterion.added_columns()}
    yield messaging.count(**{f"{own}_unmatched": rows})
    yield from finished(job, pa.record_batch(columns))
