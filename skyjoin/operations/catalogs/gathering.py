"""Putting each row of the first input together with its partner in every catalog, by its identity."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from joiner.boxes import runs_within
from joiner.pairs import LEFT
from skyjoin import arrays
from skyjoin.engine.job import Job
from skyjoin.engine.shuffle import messaging, sorting
from skyjoin.engine.shuffle.messaging import SIDE_KINDS, Message
from skyjoin.engine.shuffle.spill import Inbox
from skyjoin.geometry.rows import Rows
from skyjoin.operations.catalogs.criterion import EachCatalog
from skyjoin.operations.catalogs.matches import Matches
from skyjoin.results.columns import TYPES
from skyjoin.results.description import IS_UNMATCHED, NO_ROW
from skyjoin.results.stages import finish

STEP = "gather"
_ID = "left_id"
# So many neighbouring rows stay together, which makes them quicker to send and to sort.
_RUN_BITS = 8


def field_of(side: int, added_field: str) -> str:
    """The name, in a batch of results, of a column that one catalog's criterion adds."""
    return f"{SIDE_KINDS[side]} {added_field}"


def first_rows(job: Job, rows: Rows) -> Iterator[Message]:
    return _sent(job, LEFT, pa.record_batch({_ID: rows.batch["id"], SIDE_KINDS[LEFT]: rows.payload}))


def partners(job: Job, side: int, pairs: pa.RecordBatch) -> Iterator[Message]:
    """Send on the finished pairs of one catalog's match."""
    kind = SIDE_KINDS[side]
    columns = {_ID: pairs[_ID], f"{kind}_id": pairs["right_id"], kind: arrays.decoded(pairs["right"])}
    for added in job.criterion_as(EachCatalog).of_catalog(side).added_columns():
        columns[field_of(side, added.field)] = pairs[added.field]
    return _sent(job, side, pa.record_batch(columns))


def _sent(job: Job, side: int, batch: pa.RecordBatch) -> Iterator[Message]:
    buckets = messaging.scattered(_ids(batch) >> _RUN_BITS, job.operation(Matches).row_buckets)
    return messaging.addressed(STEP, SIDE_KINDS[side], buckets, batch)


def gather(job: Job, key: int, inbox: Inbox) -> Iterator[Message]:
    """The stage that merges one bucket's rows and pairs, each sorted by the identity of the first row."""
    sides = range(len(job.plan.sides))
    held_bytes = job.plan.budget.held_bytes // len(sides)
    streams = [
        sorting.sorted_batches(inbox[SIDE_KINDS[side]], [_ID], held_bytes, job.scratch) for side in sides
    ]
    for first, *found in _in_step(streams):
        if first is not None:
            yield from _finished(job, first, found)


def _in_step(streams: Sequence[Iterator[pa.RecordBatch]]) -> Iterator[list[pa.RecordBatch | None]]:
    """Cut sorted streams at the same identities. A stream that has ended gives None."""
    waiting = [next(stream, None) for stream in streams]
    while waiting[LEFT] is not None:
        last_id = min(_ids(batch)[-1] for batch in waiting if batch is not None)
        portions: list[pa.RecordBatch | None] = []
        for side, batch in enumerate(waiting):
            if batch is None:
                portions.append(None)
                continue
            stop = int(np.searchsorted(_ids(batch), last_id, side="right"))
            portions.append(batch[:stop])
            waiting[side] = batch[stop:] if stop < len(batch) else next(streams[side], None)
        yield portions


def _finished(job: Job, first: pa.RecordBatch, found: Sequence[pa.RecordBatch | None]) -> Iterator[Message]:
    pairs = [_no_pairs(job, side) if batch is None else batch for side, batch in enumerate(found, 1)]
    # For each catalog and each row, the place of its pair, or -1.
    places = np.full((len(pairs), len(first)), -1)
    sizes = np.zeros(len(first)) + arrays.row_bytes(first.to_struct_array())
    for own, batch in zip(places, pairs, strict=True):
        rows = np.searchsorted(_ids(first), _ids(batch))
        own[rows] = np.arange(len(batch))
        sizes[rows] += arrays.row_bytes(batch.to_struct_array())
    is_matched = places >= 0
    has_all = is_matched.all(axis=0)
    yield messaging.count(complete=int(np.count_nonzero(has_all)))
    kept = np.arange(len(first)) if job.operation(Matches).keeps_unmatched else np.flatnonzero(has_all)
    for run in runs_within(sizes[kept], job.plan.budget.batch_bytes):
        rows = kept[run]
        columns = dict(zip(first.schema.names, arrays.rows_of(first, rows).columns, strict=True))
        for side, batch in enumerate(pairs, 1):
            own = places[side - 1, rows]
            partner = batch.drop_columns(_ID).take(pa.array(own, mask=own < 0))
            columns |= dict(zip(partner.schema.names, partner.columns, strict=True))
            columns[f"{SIDE_KINDS[side]}_id"] = partner[f"{SIDE_KINDS[side]}_id"].fill_null(NO_ROW)
        columns[IS_UNMATCHED] = ~is_matched[:, rows].any(axis=0)
        yield from finish(job, pa.record_batch(columns))


def _no_pairs(job: Job, side: int) -> pa.RecordBatch:
    kind = SIDE_KINDS[side]
    types = {_ID: pa.int64(), f"{kind}_id": pa.int64(), kind: job.payload_type(side)}
    for added in job.criterion_as(EachCatalog).of_catalog(side).added_columns():
        types[field_of(side, added.field)] = TYPES[added.kind]
    return pa.RecordBatch.from_pylist([], pa.schema(types))


def _ids(batch: pa.RecordBatch) -> np.ndarray:
    return arrays.numbers(batch[_ID])
