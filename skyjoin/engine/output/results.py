"""From decided rows to finished results: filtered, cut to their columns and printed.

A batch of results has `left_id`, `right_id`, the payloads `left` and `right`, and any added columns.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from joiner.pairs import LEFT, RIGHT
from skyjoin import arrays
from skyjoin.criteria.contract import SCORE
from skyjoin.engine.job import Job
from skyjoin.engine.output import ordering
from skyjoin.engine.output.table import NO_ROW, ResultTable
from skyjoin.engine.shuffle import messaging
from skyjoin.engine.shuffle.messaging import DRIVER, PAIR_KINDS, RESULT, Message


def finished(job: Job, batch: pa.RecordBatch) -> Iterator[Message]:
    """The last that an operation's stages do with a result."""
    if job.plan.output.aggregation:
        return job.stage("of_results")(job, batch)
    return printed(job, ResultTable(job, batch, job.plan.output.inputs))


def printed(job: Job, table: ResultTable, order_by: Sequence[str] = ()) -> Iterator[Message]:
    """If results are ordered, that is by those columns of the batch, or else as the input is."""
    output = job.plan.output
    if not len(batch := (table := table.filtered(output.where)).batch):
        return
    rows = (
        table.lines(output.columns, output.delimiter) if output.delimiter else table.structs(output.columns)
    )
    yield messaging.count(written=len(batch))
    if not output.ordered:
        yield Message(DRIVER, 0, RESULT, pa.record_batch({"row": rows}))
    elif order_by:
        yield from ordering.sent(job, batch.select(order_by).columns, rows)
    else:
        left_ids, right_ids = (arrays.numbers(batch[f"{side}_id"]) for side in PAIR_KINDS)
        has_score = SCORE in batch.schema.names
        score = np.nan_to_num(arrays.numbers(batch[SCORE])) if has_score else np.zeros(len(batch))
        left_range = np.searchsorted(np.array(output.order_bounds[LEFT], np.int64), left_ids, side="right")
        right_range = np.searchsorted(np.array(output.order_bounds[RIGHT], np.int64), right_ids, side="right")
        ranges = np.where(left_ids == NO_ROW, left_range + 1 + right_range, left_range)
        yield from ordering.sent(job, [left_ids, score, right_ids], rows, ranges)
