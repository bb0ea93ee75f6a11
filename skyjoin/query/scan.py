"""The steps of a query. The first bounds, joins, filters and works out one cell of the first table."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import chain

import pyarrow as pa

from skyjoin.engine.job import Job
from skyjoin.engine.output import ordering
from skyjoin.engine.shuffle import messaging
from skyjoin.engine.shuffle.messaging import RESULT, Message
from skyjoin.engine.shuffle.spill import Inbox
from skyjoin.errors import UsageError
from skyjoin.expressions.syntax import Node
from skyjoin.io.sources import leaves
from skyjoin.io.sources.blocks import Block
from skyjoin.io.sources.source import Split
from skyjoin.io.text import writer as text_writer
from skyjoin.operations.aggregate import merging, states
from skyjoin.query import grouping, joins
from skyjoin.query.program import Grouping, Program, Scan


def results_of(job: Job, split: Split) -> Iterator[pa.RecordBatch]:
    """Blocks of the output, none of them empty."""
    program = job.operation(Scan).program
    return (
        _as_batch(program, columns)
        for columns in map(program.results, _joined(job, split))
        if len(columns[0])
    )


def _joined(job: Job, split: Split) -> Iterator[pa.RecordBatch]:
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
        yield from (block.slice(start, step) for start in range(0, len(block), step))


def _as_batch(program: Program, columns: list[pa.Array]) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays(list(map(_fitted, columns, program.schema)), schema=program.schema)


def _fitted(column: pa.Array, field: pa.Field) -> pa.Array:
    try:
        return column.cast(field.type)
    except pa.ArrowException:
        raise UsageError(
            f"query: {field.name!r} is {field.type} in the first rows and {column.type} in later ones. "
            "A function must keep to one type; ffitskw takes the type of its third argument, the default."
        ) from None


def select(job: Job, split: Split, blocks: Iterator[Block]) -> Iterator[Message]:
    program = job.operation(Scan).program
    if split.source != 0:
        return
    if program.grouping:
        yield from _partial(job, split, program.grouping)
        return
    room = math.inf if program.limit is None or program.sort_keys else program.limit
    for batch in results_of(job, split):
        yield from _sent(job, batch)
        if (room := room - len(batch)) <= 0:
            return


def _partial(job: Job, split: Split, groups: Grouping) -> Iterator[Message]:
    """A list is in the order of import."""
    program = job.operation(Scan).program
    ids = [Node("name", member.slot(leaves.ID), 0) for member in program.members]
    with_ids = program._replace(outputs=program.outputs + ids)
    for columns in map(with_ids.results, _joined(job, split)):
        typed = [
            _fitted(column, pa.field("an aggregate", kind))
            for column, kind in zip(columns, groups.types, strict=False)
        ]
        batch = grouping.states_of(groups, typed, columns[len(typed) :])
        yield from merging.sent(job, states.combined(batch, groups.functions))


def aggregate(job: Job, key: int, inbox: Inbox) -> Iterator[Message]:
    program = job.operation(Scan).program
    assert program.grouping
    for groups in merging.merged(job, inbox, program.grouping.functions):
        yield from _sent(job, _as_batch(program, grouping.results(program, groups)))


def of_no_rows(program: Program) -> pa.RecordBatch | None:
    """Aggregates with no GROUP BY are one row, even of nothing."""
    if not (groups := program.grouping) or groups.key_count:
        return None
    nothing = grouping.states_of(groups, [pa.nulls(1, kind) for kind in groups.types], merging.one_group(1))
    batch = _as_batch(program, grouping.results(program, merging.of_states(nothing, groups.functions)))
    return pa.record_batch({"row": _rows(program, batch)})


def _rows(program: Program, batch: pa.RecordBatch) -> pa.Array:
    batch = batch.select(range(batch.num_columns - program.sort_keys))
    if not program.delimiter:
        return batch.to_struct_array()
    return text_writer.lines(list(map(text_writer.printable, batch.columns, batch.schema)), program.delimiter)


def _sent(job: Job, batch: pa.RecordBatch) -> Iterator[Message]:
    program = job.operation(Scan).program
    if not program.sort_keys:
        return iter([messaging.report(RESULT, row=_rows(program, batch))])
    keys = list(map(states.comparable, batch.columns[-program.sort_keys :]))
    return ordering.sent(job, keys, _rows(program, batch))
