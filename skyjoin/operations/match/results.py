"""Decided pairs and unmatched rows, as batches of results."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from joiner.boxes import runs_within
from joiner.pairs import Pairs
from skyjoin import arrays
from skyjoin.criteria.contract import SCORE
from skyjoin.engine.job import Job
from skyjoin.engine.shuffle import messaging
from skyjoin.engine.shuffle.messaging import SIDE_KINDS, Message
from skyjoin.geometry.rows import Rows
from skyjoin.operations.match.mode import Mode
from skyjoin.operations.match.plot import samples
from skyjoin.results.columns import TYPES
from skyjoin.results.description import IS_UNMATCHED, NO_ROW, Description
from skyjoin.results.stages import finish

_ADDED_BYTES = 48  # Two identities, and a score with its text.
_SMALL_PAIR_BYTES = 512


def paired(
    job: Job, left: Rows, right: Rows, pairs: Pairs, ranks: np.ndarray | None = None, is_final: bool = False
) -> Iterator[pa.RecordBatch]:
    """Pairs with their payloads, in bounded batches. Final ones stay in this task, and so need no copy."""
    take = arrays.refer_to_rows if is_final else arrays.copy_rows
    # Pairs that are aggregated never become lines, and so more of them fit.
    limit_bytes = job.plan.budget.batch_bytes * (4 if is_final and job.output(Description).aggregation else 1)
    for run in _runs(left, right, pairs, limit_bytes):
        i, j, score = some = pairs.where(run)
        columns = {"left_id": left.ids.take(i), "right_id": right.ids.take(j), SCORE: score}
        columns |= {"left": take(left.payload, i), "right": take(right.payload, j)}
        columns |= job.criterion.measure(left, right, some) | samples.ends_of(job, left, right, some)
        yield pa.record_batch(columns if ranks is None else columns | {"rank": ranks[run]})


def _runs(left: Rows, right: Rows, pairs: Pairs, limit_bytes: int) -> Iterator[slice]:
    """Where all rows are short, no pair needs to be measured."""
    most_bytes = int(left.most_payload_bytes + right.most_payload_bytes) + _ADDED_BYTES
    if most_bytes <= _SMALL_PAIR_BYTES:
        step = max(limit_bytes // most_bytes, 1)
        return (slice(start, start + step) for start in range(0, len(pairs.left), step))
    sizes = left.payload_bytes.take(pairs.left) + right.payload_bytes.take(pairs.right) + _ADDED_BYTES
    return runs_within(sizes, limit_bytes)


def of_pairs(job: Job, batch: pa.RecordBatch) -> Iterator[Message]:
    yield messaging.count(pairs=len(batch))
    yield from samples.of_pairs(job, batch)
    if job.operation(Mode).writes_pairs:
        yield from finish(job, batch)


def of_lone_rows(job: Job, side: int, ids: pa.Array, payload: pa.Array) -> Iterator[Message]:
    """Rows with no partner."""
    if not len(ids):
        return
    own, other, rows = SIDE_KINDS[side], SIDE_KINDS[1 - side], len(ids)
    columns = {f"{own}_id": ids, own: payload, f"{other}_id": np.full(rows, NO_ROW)}
    columns |= {other: pa.nulls(rows, job.payload_type(1 - side)), "rank": pa.nulls(rows, pa.int64())}
    columns |= {added.field: pa.nulls(rows, TYPES[added.kind]) for added in job.criterion.added_columns()}
    if job.operation(Mode).writes_pairs:
        columns[IS_UNMATCHED] = np.ones(rows, bool)
    yield messaging.count(**{f"{own}_unmatched": rows})
    yield from finish(job, pa.record_batch(columns))
