"""The map step of a query: one cell of the first table, bounded, joined, filtered and worked out."""

from collections.abc import Iterator
from functools import partial
from itertools import chain

import pyarrow as pa

from skyjoin.engine.job import Job
from skyjoin.engine.shuffle import messaging
from skyjoin.engine.shuffle.messaging import RESULT, Message
from skyjoin.errors import UsageError
from skyjoin.io.sources import leaves
from skyjoin.io.sources.blocks import Block
from skyjoin.io.sources.source import Split
from skyjoin.io.text import writer as text_writer
from skyjoin.query import joins
from skyjoin.query.program import Scan


def results_of(job: Job, split: Split) -> Iterator[pa.RecordBatch]:
    """Blocks of the output, none of them empty."""
    program = job.operation(Scan).program
    first, source = program.members[0], job.plan.sources[0]
    parts, block_bytes = [source.parts[split.part]], job.plan.budget.batch_bytes
    stored = leaves.read(source, parts, first.columns, block_bytes, program.keys, program.limits.spans)
    blocks: Iterator[pa.RecordBatch] = (pa.record_batch(joins.slots_of(first, batch)) for batch in stored)
    if any(regions or times for regions, times in program.limits.alternatives):
        blocks = (block.filter(joins.in_bounds(job, block)) for block in blocks)
    for member in program.members[1:]:
        blocks = chain.from_iterable(map(partial(joins.joined, job, member), filter(len, blocks)))
    for block in filter(len, blocks):
        # A query may make its rows many times as wide as they were read.
        step = max(1, block_bytes // max(block.nbytes // len(block), 8 * len(program.outputs)))
        for start in range(0, len(block), step):
            columns = program.results(block.slice(start, step))
            if len(columns[0]):
                yield pa.RecordBatch.from_arrays(
                    list(map(_fitted, columns, program.schema)), schema=program.schema
                )


def _fitted(column: pa.Array, field: pa.Field) -> pa.Array:
    try:
        return column.cast(field.type)
    except pa.ArrowException:
        raise UsageError(
            f"query: {field.name!r} is {field.type} in the first rows and {column.type} in later ones. "
            "A function must keep to one type; ffitskw takes the type of its third argument, the default."
        ) from None


def select(job: Job, split: Split, blocks: Iterator[Block]) -> Iterator[Message]:
    delimiter = job.operation(Scan).program.delimiter
    for batch in results_of(job, split) if split.source == 0 else ():
        if delimiter:
            rows = text_writer.lines(list(map(text_writer.printable, batch.columns, batch.schema)), delimiter)
        else:
            rows = batch.to_struct_array()
        yield messaging.report(RESULT, row=rows)
