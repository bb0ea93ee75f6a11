"""States on their way to one task for each bucket of groups, and the aggregates that it makes of them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from joiner.boxes import runs_within
from skyjoin import arrays
from skyjoin.engine.job import Job
from skyjoin.engine.shuffle import messaging, sorting, spill
from skyjoin.engine.shuffle.messaging import Message
from skyjoin.engine.shuffle.spill import Inbox, Spilled
from skyjoin.errors import InputError
from skyjoin.results.aggregates import quantiles, states
from skyjoin.results.aggregates.calls import LISTS, QUANTILES, UNION
from skyjoin.results.description import Aggregate

STEP = "aggregate"


class Groups(NamedTuple):
    keys: list[pa.Array]
    values: list[pa.Array]


def one_group(rows: int) -> list[pa.Array]:
    """The keys where nothing is grouped by."""
    return [pa.array(np.zeros(rows, np.int8))]


def sent(job: Job, batch: pa.RecordBatch) -> Iterator[Message]:
    buckets = messaging.buckets_of(batch.select(states.keys_in(batch)).columns, job.plan.buckets)
    return messaging.addressed(STEP, "states", buckets, batch)


def of_states(batch: pa.RecordBatch, aggregates: Sequence[Aggregate], held_bytes: int) -> Groups:
    batch = states.combined(batch, aggregates)
    values = [
        states.result(batch, aggregate, str(number), held_bytes)
        for number, aggregate in enumerate(aggregates)
    ]
    return Groups(batch.select(states.keys_in(batch)).columns, values)


def merged(job: Job, inbox: Inbox, aggregates: Sequence[Aggregate]) -> Iterator[Groups]:
    """In bounded batches."""
    spilled, held_bytes = inbox["states"], job.plan.budget.held_bytes // 2
    for one in sorting.ranges(spilled, states.keys_in(next(iter(spilled))), held_bytes, job.scratch):
        if one.nbytes > held_bytes:
            yield _large_group(job, one, aggregates)
            continue
        keys, values = of_states(one.whole(), aggregates, job.plan.budget.held_bytes)
        sizes = np.broadcast_to(sum(map(arrays.row_bytes, keys + values)), len(keys[0]))
        for run in runs_within(sizes, job.plan.budget.batch_bytes):
            yield Groups([key[run] for key in keys], [value[run] for value in values])


def _large_group(job: Job, spilled: Spilled, aggregates: Sequence[Aggregate]) -> Groups:
    """Its lists stay on disk."""
    total: list[pa.RecordBatch] = []
    for batch in spilled.chunks(job.plan.budget.block_bytes):
        summaries = batch.select([name for name in batch.schema.names if not name.startswith("items")])
        total = [states.combined(pa.concat_batches([*total, summaries]), aggregates)]
    values = [
        _of_items(job, spilled, aggregate, f"items {number}")
        if f"items {number}" in batch.schema.names
        else states.result(total[0], aggregate, str(number), job.plan.budget.held_bytes)
        for number, aggregate in enumerate(aggregates)
    ]
    return Groups(total[0].select(states.keys_in(batch)).columns, values)


def _union_of_items(job: Job, spilled: Spilled, name: str) -> pa.Array:
    from skyjoin.results.aggregates import unions

    budget = job.plan.budget

    def items() -> Iterator[Message]:
        for batch in spilled.chunks(budget.block_bytes):
            wkb = batch[name].flatten().field(0)
            yield Message("", 0, "items", pa.record_batch({"west": unions.western_edges(wkb), "wkb": wkb}))

    with spill.sorted_locally(items(), job.scratch) as inboxes:
        own = next(inboxes, (0, Inbox()))[1]["items"]
        # Most of the memory is left to the union itself.
        from_west = sorting.sorted_batches(own, ["west", "wkb"], budget.block_bytes, job.scratch)
        return unions.of_large_group((batch["wkb"] for batch in from_west), budget.held_bytes)


def _of_items(job: Job, spilled: Spilled, aggregate: Aggregate, name: str) -> pa.Array:
    if aggregate.function == UNION:
        return _union_of_items(job, spilled, name)
    count, budget, empty = 0, job.plan.budget, next(iter(spilled)).select([name])[:0]

    def items() -> Iterator[Message]:
        nonlocal count
        for batch in spilled.chunks(budget.block_bytes):
            count += len(found := batch[name].flatten())
            yield Message("", 0, "items", pa.RecordBatch.from_struct_array(found))

    with spill.sorted_locally(items(), job.scratch) as inboxes:
        own = next(inboxes, (0, Inbox()))[1]["items"]
        if own.nbytes <= budget.held_bytes:
            found = own.whole().to_struct_array() if own else empty[name].flatten()
            lists = pa.LargeListArray.from_arrays([0, count], found)
            state = pa.record_batch([*one_group(1), lists], ["key 0", "items 0"])
            return of_states(state, [aggregate], budget.held_bytes).values[0]
        if aggregate.function in LISTS:
            raise InputError(
                f"One group's {aggregate.function} has {count:,} items, which do not fit in --memory. Give "
                "more --memory or fewer --workers, or make smaller groups with --group-by."
            )
        ascending = (
            batch["0"] for batch in sorting.sorted_batches(own, ["0"], budget.held_bytes, job.scratch)
        )
        if aggregate.function in QUANTILES:
            return quantiles.of_batches(ascending, count, aggregate.quantile)
        return _distinct_count(ascending)


def _distinct_count(ascending: Iterator[pa.Array]) -> pa.Array:
    count, last = 0, None
    for values in ascending:
        # Counting the changes of value takes no memory, where a hash table takes several times the values'.
        changes = pc.sum(pc.not_equal(values[1:], values[:-1]), min_count=0).as_py()
        count, last = count + changes + (values[0] != last), values[-1]
    return pa.array([count], pa.int64())
