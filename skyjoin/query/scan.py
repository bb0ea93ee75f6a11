"""The first stage of a query: bound and join one leaf of the first table, and hand the rows on as results."""

from collections.abc import Iterator
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa

from skyjoin import arrays
from skyjoin.engine.job import Job
from skyjoin.engine.shuffle.messaging import Message
from skyjoin.io.batches import cut_evenly
from skyjoin.io.sources.blocks import Block
from skyjoin.io.sources.source import Split
from skyjoin.query import joins
from skyjoin.query.program import ISNULL, Member, ProgramStages
from skyjoin.results import stages as results
from skyjoin.results.aggregates import groups
from skyjoin.results.description import IS_UNMATCHED, Description
from skyjoin.results.table import ResultTable
from skyjoin.tables.stored import as_stored


def select(job: Job, split: Split, blocks: Iterator[Block]) -> Iterator[Message]:
    """The stage. It reads its leaf itself, by ranges of keys."""
    yield from groups.of_no_rows(job)
    if split.source != 0:
        return
    outer = [member for member in job.operation(ProgramStages).program.members if member.is_outer]
    for batch in joined(job, split):
        if outer:
            is_unmatched = np.any([arrays.flags(batch[member.slot(ISNULL)]) for member in outer], axis=0)
            batch = batch.append_column(IS_UNMATCHED, pa.array(is_unmatched))
        yield from results.finish(job, batch)


def joined(job: Job, split: Split) -> Iterator[pa.RecordBatch]:
    """The slots of all the tables for one leaf of the first, in batches that are never empty."""
    program, table = job.operation(ProgramStages).program, as_stored(job.plan.sources[0])
    first, *others = program.members
    batch_bytes = job.plan.budget.batch_bytes
    stored = table.read(
        [table.parts[split.part]], first.columns, batch_bytes, program.keys, program.limits.spans
    )
    batches: Iterator[pa.RecordBatch] = (
        pa.record_batch(joins.slots_of(first, rows.batch)) for rows in stored
    )
    if any(regions or times for regions, times in program.limits.alternatives):
        batches = (batch.filter(joins.in_bounds(job, batch)) for batch in batches)
    batches = _filtered(job, first, batches)
    for member in others:
        batches = _filtered(
            job, member, chain.from_iterable(map(partial(joins.joined, job, member), batches))
        )
    # A query may make its rows many times as wide as they were read.
    least_row_bytes = 8 * len(job.output(Description).result_columns) + 1
    for batch in batches:
        yield from cut_evenly(batch, batch_bytes, max(batch.nbytes / len(batch), least_row_bytes))


def _filtered(job: Job, member: Member, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    output = job.output(Description)
    inputs = output.aggregation.inputs if output.aggregation else output.inputs
    for batch in batches:
        table = ResultTable(job, batch, inputs)
        for condition in member.early_filters:
            table = table.filtered(condition)
        if len(table):
            yield table.batch
