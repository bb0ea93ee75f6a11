"""From results to the partial states of their groups, and from merged states to the groups' columns."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from joiner.pairs import LEFT
from skyjoin import arrays
from skyjoin.criteria.contract import SCORE
from skyjoin.engine.job import Job
from skyjoin.engine.plan import Plan
from skyjoin.engine.shuffle.messaging import Message
from skyjoin.engine.shuffle.spill import Inbox
from skyjoin.errors import UsageError
from skyjoin.expressions import durations, text_order
from skyjoin.io.sources import blocks
from skyjoin.io.sources.blocks import Block
from skyjoin.results import sort_keys
from skyjoin.results.aggregates import merging, sequences, states
from skyjoin.results.aggregates.calls import EXTREMES, LISTS, ON_NUMBERS, SEQUENCES
from skyjoin.results.aggregates.merging import Groups
from skyjoin.results.columns import OutputColumn, field_of
from skyjoin.results.description import IS_UNMATCHED, PAIR_ORDER, Aggregate, Aggregation, Description
from skyjoin.results.table import ResultTable

_OF_LEFT_ROW = (Aggregate("count"), Aggregate("any"))
"""A left row's group has two more aggregates: whether it has any results, and the row itself."""


def _aggregation_of(job: Job) -> Aggregation:
    aggregation = job.output(Description).aggregation
    assert aggregation
    return aggregation


def _all_aggregates(aggregation: Aggregation) -> tuple[Aggregate, ...]:
    if aggregation.left_fields is None:
        return aggregation.aggregates
    return aggregation.aggregates + _OF_LEFT_ROW


def _order_in_group(job: Job) -> list[str]:
    """The columns that put one group's results in the order of `--ordered`."""
    is_left_row = _aggregation_of(job).left_fields is not None
    return [name for name in job.output(Description).row_order if not (is_left_row and name == "left_id")]


def columns_of(aggregation: Aggregation, groups: Groups) -> dict[str, pa.Array]:
    """The groups' keys and aggregates, by the names under which the output's columns read them."""
    columns = {f"key {number}": key for number, key in enumerate(groups.keys)}
    for number in range(len(aggregation.aggregates)):
        values = groups.values[number]
        columns[f"@{number}"] = text_order.texts_of(values) if number in aggregation.text_extremes else values
    for number, unit in aggregation.duration_units:
        columns[f"@{number}"] = durations.from_ticks(groups.values[number], unit)
    return columns


def of_results(job: Job, batch: pa.RecordBatch) -> Iterator[Message]:
    """Add up a batch of results, and send each of its groups' states to the group's bucket."""
    aggregation = _aggregation_of(job)
    table = yield from ResultTable(job, batch, aggregation.inputs).filtered_and_counted(aggregation.where)
    batch, aggregates = table.batch, aggregation.aggregates
    if not len(batch):
        return
    is_matched = np.ones(len(batch), bool)
    if IS_UNMATCHED in batch.schema.names:
        is_matched = ~arrays.flags(batch[IS_UNMATCHED])
    types = arrays.schema_from(aggregation.operand_types).types
    keys = [table.values(key).cast(kind) for key, kind in zip(aggregation.keys, types, strict=False)]
    operands = _operands(job, table, is_matched, types[len(keys) :])
    if aggregation.left_fields is not None:
        keys = [batch["left_id"]]
    order = table.order_columns(_order_in_group(job))
    items = states.Items(order, _are_listed(aggregation, operands, is_matched), is_matched)
    partial = states.partly_combined(
        states.of_rows(keys or merging.one_group(len(batch)), aggregates, operands, items), aggregates
    )
    if aggregation.left_fields is not None:
        row_type = blocks.payload_type(job.source_of(LEFT), aggregation.left_fields)
        no_rows = sequences.lists_of(np.zeros(len(partial), np.int64), pa.nulls(0, row_type))
        partial = states.extended(partial, len(aggregates), _OF_LEFT_ROW, [partial.column(0), no_rows])
    yield from merging.sent(job, partial)


def _operands(
    job: Job, table: ResultTable, is_matched: np.ndarray, types: Sequence[pa.DataType]
) -> list[pa.Array]:
    operands = []
    for aggregate, kind in zip(_aggregation_of(job).aggregates, types, strict=True):
        if not aggregate.operands:
            mask = None if is_matched.all() else ~is_matched
            operands.append(pa.array(np.zeros(len(table), np.int64), mask=mask))
            continue
        try:
            operands.append(operand_of(job.plan, aggregate, table.values).cast(kind))
        except pa.ArrowInvalid as error:
            raise UsageError(f"{aggregate.function} needs numbers: {error}.") from None
    return operands


def takes_ticks(function: str, values: pa.Array) -> bool:
    """Whether these are durations that the aggregate takes as integers, and gives back as a duration."""
    return durations.is_duration(values) and function in (*ON_NUMBERS, *EXTREMES)


def operand_of(plan: Plan, aggregate: Aggregate, values_of: Callable[[OutputColumn], pa.Array]) -> pa.Array:
    """Values as an aggregate takes them. Text becomes numbers to be added up, or keys to be compared."""
    if aggregate.function in SEQUENCES:
        return sequences.operand_of(plan, aggregate, values_of)
    function, [column] = aggregate.function, aggregate.operands
    values = values_of(column)
    if takes_ticks(function, values):
        return values.view(pa.int64())
    if function in ON_NUMBERS and arrays.is_text(values.type):
        return text_order.summands(values, column.name, blocks.has_decimal_comma(field_of(plan, column)))
    if function in EXTREMES:
        return sort_keys.sortable(plan, column, values)
    return values


def _are_listed(aggregation: Aggregation, operands: Sequence[pa.Array], is_matched: np.ndarray) -> np.ndarray:
    """Which rows are items of the lists. It is the same for all of them, so that their items line up."""
    is_listed = is_matched
    if aggregation.left_fields is None and not is_matched.all():
        for aggregate, operand in zip(aggregation.aggregates, operands, strict=True):
            if aggregate.function in LISTS:
                is_listed = is_listed | sequences.has_value(aggregate, operand)
    return is_listed


def of_left_rows(job: Job, source: int, block: Block) -> Iterator[Message]:
    """Where each left row is a group, send the row there once, and not with each of its pairs."""
    aggregation = job.output(Description).aggregation
    if aggregation and aggregation.left_fields is not None and source == 0:
        rows = sequences.lists_of(np.ones(len(block), np.int64), block.payload(aggregation.left_fields))
        row_values = [pa.nulls(len(block)), rows]
        yield from merging.sent(job, _empty_states(job, [pa.array(block.ids)], row_values))


def of_no_rows(job: Job) -> Iterator[Message]:
    """Where all the results are one group, make sure of that group, since there may be no results."""
    aggregation = job.output(Description).aggregation
    if aggregation and not aggregation.keys and aggregation.left_fields is None:
        yield from merging.sent(job, _empty_states(job, merging.one_group(1), []))


def _empty_states(job: Job, keys: list[pa.Array], row_values: list[pa.Array]) -> pa.RecordBatch:
    aggregation, rows = _aggregation_of(job), len(keys[0])
    operand_types = arrays.schema_from(aggregation.operand_types).types[len(aggregation.keys) :]
    operands = [pa.nulls(rows, kind) for kind in operand_types]
    order = [pa.nulls(rows, pa.float64() if name == SCORE else pa.int64()) for name in _order_in_group(job)]
    items = states.Items(order, np.zeros(rows, bool), np.zeros(rows, bool))
    return states.of_rows(keys, _all_aggregates(aggregation), operands + row_values, items)


def merged(job: Job, inbox: Inbox) -> Iterator[tuple[ResultTable, tuple[str, ...]]]:
    """One bucket's groups in bounded batches, each with the columns that put groups in order."""
    aggregation, inputs = _aggregation_of(job), job.output(Description).inputs
    for groups in merging.merged(job, inbox, _all_aggregates(aggregation)):
        columns = columns_of(aggregation, groups)
        if aggregation.left_fields is None:
            key_names = tuple(columns)[: len(groups.keys)]
            yield ResultTable(job, pa.record_batch(columns), inputs), key_names
            continue
        *_, result_counts, payload = groups.values
        batch = pa.record_batch(
            columns | {"left_id": groups.keys[0], "right_id": groups.keys[0], "left": payload}
        )
        batch = batch.filter(arrays.numbers(result_counts) > 0)
        yield ResultTable(job, batch, inputs, aggregation.left_fields), PAIR_ORDER
