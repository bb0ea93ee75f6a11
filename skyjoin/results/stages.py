"""From an operation's batches to finished rows.

A batch has the columns of the output's `row_order`, the payload of each side under its kind, and any added
columns. A finished batch has the one column `row`: lines of text, or structs.
"""

from collections.abc import Iterator

import pyarrow as pa

from skyjoin.engine.job import Job
from skyjoin.engine.shuffle import messaging
from skyjoin.engine.shuffle.messaging import DRIVER, RESULT, Message
from skyjoin.engine.shuffle.spill import Inbox
from skyjoin.results import ordering
from skyjoin.results.aggregates import groups
from skyjoin.results.description import Description
from skyjoin.results.table import ResultTable


def finish(job: Job, batch: pa.RecordBatch) -> Iterator[Message]:
    """Take a batch of results from an operation's stage, and send it on its way out."""
    output = job.output(Description)
    if output.is_intermediate:
        return iter([Message(DRIVER, 0, RESULT, batch)])
    if output.aggregation:
        return groups.of_results(job, batch)
    return _printed(job, ResultTable(job, batch, output.inputs), output.row_order)


def aggregate(job: Job, key: int, inbox: Inbox) -> Iterator[Message]:
    """The stage that merges one bucket's partial aggregates, and finishes its groups."""
    for table, group_order in groups.merged(job, inbox):
        yield from _printed(job, table, group_order)


def _printed(job: Job, table: ResultTable, row_order: tuple[str, ...]) -> Iterator[Message]:
    output = job.output(Description)
    if output.where and not output.aggregation:
        table = yield from table.filtered_and_counted(output.where)
    else:
        table = table.filtered(output.where)
    if not len(table):
        return
    if output.is_sorted:
        yield from ordering.send(job, table, row_order)
        return
    if output.limit is not None:
        table = table.head(output.limit)
    yield messaging.count(written=len(table))
    yield Message(DRIVER, 0, RESULT, pa.record_batch({"row": table.finished_rows()}))
