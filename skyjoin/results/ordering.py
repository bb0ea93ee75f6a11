"""Results in order. Each key of the last step is one range of them, and the driver takes keys in turn.

To sort by expressions, rows wait in buckets while one task finds the ranges from a sample of their keys.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from joiner.pairs import LEFT, RIGHT
from skyjoin import arrays
from skyjoin.engine.job import Job
from skyjoin.engine.plan import Plan, Stage
from skyjoin.engine.shuffle import messaging, sorting
from skyjoin.engine.shuffle.messaging import DRIVER, RESULT, Message
from skyjoin.engine.shuffle.spill import Inbox
from skyjoin.io.batches import cut_evenly
from skyjoin.io.sources.source import Split
from skyjoin.results.description import NO_ROW, PAIR_ORDER, Description, Sorting
from skyjoin.results.sort_keys import sortable
from skyjoin.results.table import ResultTable

STEPS = {
    Sorting.NONE: (),
    Sorting.ONE_TASK: ("order",),
    Sorting.BY_IDENTITY: ("order",),
    Sorting.BY_SAMPLE: ("bounds", "deal", "order"),
}
_MOST_RANGES = 1024
_MOST_ROWS_FOR_ONE_TASK = 1_000_000
_BYTES_PER_SAMPLED_ROW = 1 << 16


def sorting_for(plan: Plan, output: Description, passes_driver: bool) -> Sorting:
    """Choose how to sort. Only the driver or a single task can count rows up to a limit."""
    if output.limit is not None and not passes_driver:
        return Sorting.ONE_TASK
    if not (output.order_by or output.ordered):
        return Sorting.NONE
    if output.limit is not None and output.limit <= _MOST_ROWS_FOR_ONE_TASK:
        return Sorting.ONE_TASK
    has_own_groups = output.aggregation is not None and output.aggregation.left_fields is None
    if has_own_groups and plan.input_bytes <= plan.budget.tile_bytes:
        return Sorting.ONE_TASK
    if output.order_by or has_own_groups or output.row_order != PAIR_ORDER:
        return Sorting.BY_SAMPLE
    return Sorting.BY_IDENTITY


def id_bounds(job: Job, splits: Sequence[Split]) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The identities that cut the left side, and the right, into ranges of about a split each."""

    def of_side(side: int) -> tuple[int, ...]:
        number = job.plan.sides[min(side, len(job.plan.sides) - 1)].source
        ids = job.plan.sources[number].id_bounds([split for split in splits if split.source == number])
        return tuple(ids[:: 2 * len(ids) // (_MOST_RANGES - 2) + 1])

    return (of_side(LEFT), of_side(RIGHT)) if job.plan.sides else ((), ())


def send(job: Job, table: ResultTable, row_order: Sequence[str]) -> Iterator[Message]:
    """Print rows, and send them with their keys to be sorted. Under a limit, only the best are printed."""
    output = job.output(Description)
    keys = _keys_of(job, table, row_order)
    if output.limit is not None and output.limit < len(table):
        best = _best(keys, _directions(output, keys), output.limit)
        table, keys = table.take(best), keys.take(best)
    batch = keys.append_column("row", table.finished_rows())
    if output.sorting == Sorting.ONE_TASK:
        yield Message("order", 0, RESULT, batch)
    elif output.sorting == Sorting.BY_IDENTITY:
        yield from messaging.addressed("order", RESULT, _ranges_by_identity(output, table.batch), batch)
    else:
        bucket = int(messaging.buckets_of(keys[:1].columns, _bucket_count(job.plan))[0])
        yield Message("deal", bucket, RESULT, batch)
        yield Message("bounds", 0, "sample", _sample(keys, batch.nbytes))


def _keys_of(job: Job, table: ResultTable, row_order: Sequence[str]) -> pa.RecordBatch:
    output = job.output(Description)
    columns = [sortable(job.plan, key.column, table.values(key.column)) for key in output.order_by]
    columns += table.order_columns(row_order)
    return pa.record_batch(columns, [str(place) for place in range(len(columns))])


def _directions(output: Description, batch: pa.RecordBatch) -> list[tuple[str, str]]:
    """The names of a batch's keys, which are numbers, each with the way in which it sorts."""
    descending = {str(place) for place, key in enumerate(output.order_by) if key.descends}
    names = (name for name in batch.schema.names if name.isdecimal())
    return [(name, "descending" if name in descending else "ascending") for name in names]


def _best(keys: pa.RecordBatch, directions: list[tuple[str, str]], count: int) -> np.ndarray:
    """The places of the first rows in order. A first key of numbers rules most rows out without a sort."""
    first, candidates = keys.column(0), np.arange(len(keys))
    is_number = pa.types.is_integer(first.type) or pa.types.is_floating(first.type)
    if is_number and len(first) - first.null_count > count:
        # Rounding to doubles can only make ties, and all the rows that tie with the last are kept.
        values = arrays.numbers(first).astype(np.float64)
        if directions[0][1] == "descending":
            values = -values
        candidates = np.flatnonzero(values <= np.partition(values, count)[count])
    return candidates.take(sorting.order_of(keys.take(candidates), directions)[:count])


def _ranges_by_identity(output: Description, batch: pa.RecordBatch) -> np.ndarray:
    """Rows with no left row come after all the others, in the order of the right."""
    left_ids, right_ids = arrays.numbers(batch["left_id"]), arrays.numbers(batch["right_id"])
    left_bounds, right_bounds = (np.array(bounds, np.int64) for bounds in output.id_bounds)
    ranges = np.searchsorted(left_bounds, left_ids, side="right")
    lone = np.flatnonzero(left_ids == NO_ROW)
    ranges[lone] += 1 + np.searchsorted(right_bounds, right_ids[lone], side="right")
    return _spread(ranges, len(left_bounds) + len(right_bounds) + 2)


def _spread(ranges: np.ndarray, range_count: int) -> np.ndarray:
    """Keys for the ranges, from all over those of the step, since a runner may share them out in runs."""
    return np.asarray(ranges * _MOST_RANGES // range_count)


def _bucket_count(plan: Plan) -> int:
    return max(plan.buckets, 4 * plan.budget.workers)


def _sample(keys: pa.RecordBatch, batch_bytes: int) -> pa.RecordBatch:
    """Evenly spaced keys, each with the bytes of results that it stands for."""
    count = min(batch_bytes // _BYTES_PER_SAMPLED_ROW + 1, len(keys))
    places = (2 * np.arange(count) + 1) * len(keys) // (2 * count)
    return keys.take(places).append_column("bytes", pa.array(np.full(count, batch_bytes / count)))


def bounds(job: Job, key: int, inbox: Inbox) -> Iterator[Message]:
    """The stage that cuts the sampled keys into ranges of equal size, and tells every bucket."""
    sample, budget = inbox["sample"], job.plan.budget
    directions = _directions(job.output(Description), next(iter(sample)))
    total_bytes = sum(arrays.numbers(batch["bytes"]).sum() for batch in sample.chunks(budget.block_bytes))
    range_bytes = max(min(budget.block_bytes, total_bytes / budget.workers), total_bytes / (_MOST_RANGES - 1))
    found, bytes_before = [], 0.0
    for batch in sorting.sorted_batches(sample, directions, budget.held_bytes, job.scratch):
        ends = bytes_before + np.cumsum(np.append(0, arrays.numbers(batch["bytes"])))
        found.append(batch.drop_columns("bytes").filter(np.diff(ends // range_bytes) > 0))
        bytes_before = ends[-1]
    last_keys = pa.concat_batches(found)
    for bucket in range(_bucket_count(job.plan)):
        yield Message("deal", bucket, "bounds", last_keys)


def deal(job: Job, key: int, inbox: Inbox) -> Iterator[Message]:
    """The stage that sends one bucket's rows to their ranges."""
    for batch in inbox[RESULT].chunks(job.plan.budget.tile_bytes):
        if not inbox["bounds"]:
            yield Message("order", 0, RESULT, batch)
            continue
        last_keys = inbox["bounds"].whole()
        ranges = sorting.bounds_passed(batch, _directions(job.output(Description), batch), last_keys)
        yield from messaging.addressed("order", RESULT, _spread(ranges, len(last_keys) + 1), batch)


def order(job: Job, key: int, inbox: Inbox) -> Iterator[Message]:
    """The stage that sorts one range."""
    budget, output = job.plan.budget, job.output(Description)
    directions, room = _directions(output, next(iter(inbox[RESULT]))), output.limit
    for batch in sorting.sorted_batches(inbox[RESULT], directions, budget.held_bytes, job.scratch):
        rows = batch.select(["row"])[:room]
        yield messaging.count(written=len(rows))
        for part in cut_evenly(rows, budget.batch_bytes, batch.nbytes / max(len(batch), 1)):
            yield Message(DRIVER, 0, RESULT, part)
        if room is not None:
            room -= len(rows)
            if not room:
                return


STAGES = {
    "bounds": Stage(bounds, is_single=True),
    "deal": Stage(deal),
    "order": Stage(order, ordered_keys=_MOST_RANGES),
}
