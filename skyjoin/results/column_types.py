"""The types of a result's columns. Formulas are tried first, so a wrong type fails before any work."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial

import msgspec
import numpy as np
import pyarrow as pa

from skyjoin.arrays import Spans
from skyjoin.engine.job import Job
from skyjoin.engine.plan import Plan
from skyjoin.engine.planning import prescan
from skyjoin.engine.runner import Runner
from skyjoin.engine.shuffle.messaging import SIDE_KINDS
from skyjoin.errors import UsageError
from skyjoin.expressions import shapes
from skyjoin.geometry import peek
from skyjoin.io.columns.tags import (
    CRS,
    DESCRIPTION,
    EDGES,
    GEOMETRY,
    NESTED,
    ORIENTATION,
    STRAIGHT,
    UNIT,
    tag,
    tagged,
)
from skyjoin.io.sources.blocks import has_decimal_comma
from skyjoin.io.sources.source import Source, Split
from skyjoin.io.text import numbers as text_numbers
from skyjoin.results import sort_keys
from skyjoin.results.aggregates import calls, groups, merging, states
from skyjoin.results.columns import ADDED, OutputColumn, field_of, written_field
from skyjoin.results.description import Aggregation, Description, SortKey
from skyjoin.results.evaluation import Evaluator


def with_types(
    job: Job, splits: Sequence[Split], runner: Runner, explaining: bool
) -> tuple[Job, list[Split]]:
    """The job with the types that its filters and its output need. `explaining` spares those of the output.

    The splits come back with row numbers for identities, if the operation or the output needs those.
    """
    plan, output = job.plan, job.output(Description)
    wanted = _text_columns_read(job, [] if explaining else _columns_read_as_values(output))
    if output.aggregation and not explaining:
        plan = _with_evident_doubles(plan, output.aggregation, wanted)
    numbers_rows = (plan.operation.numbers_rows or output.numbers_rows) and not explaining
    names = [sorted(set(columns)) for columns in wanted]
    plan, splits, _ = prescan.find_types(Job(plan, job.scratch), splits, names, runner, numbers_rows)
    if plan.criterion:
        plan = plan.but(
            criterion=plan.criterion.with_types([plan.sources[side.source] for side in plan.sides])
        )
    job = Job(plan, job.scratch)
    if _calls_shape_function(plan, output):
        job = job.but(sources=tuple(_with_srids(job, number) for number in range(len(plan.sources))))
    for side, condition in enumerate(job.filters):
        if condition:
            no_rows = pa.RecordBatch.from_pylist([], job.source_of(side).schema)
            condition.keeps(no_rows.column, 0)
    return (job if explaining else job.but(output=declared(job.plan, output))), splits


def _calls_shape_function(plan: Plan, output: Description) -> bool:
    formulas = [output.where, *(one.formula for one in output.finishing_columns + output.result_columns)]
    if output.aggregation:
        formulas.append(output.aggregation.where)
    texts = [*(formula.text for formula in formulas if formula), *(side.where for side in plan.sides)]
    return any(shapes.are_called_in(text) for text in texts if text)


def _with_srids(job: Job, number: int) -> Source:
    """The source, where each column that is read has the coordinate system that its first rows declare."""
    source = job.plan.sources[number]
    schema = source.schema
    for name in job.columns_read(number):
        schema = schema.set(schema.get_field_index(name), peek.field_with_crs(source, name))
    return source.with_schema(schema)


def _columns_read_as_values(output: Description) -> list[OutputColumn]:
    """Text that is only copied to lines of text needs no type."""
    columns = [*output.inputs, *(key.column for key in output.order_by)]
    if not output.delimiter:
        columns += output.columns
    if output.aggregation:
        columns += output.aggregation.columns_read
    return columns


def _text_columns_read(job: Job, columns: Sequence[OutputColumn]) -> list[list[str]]:
    """For each source of text, its fields among the columns, its filters and the criterion, once a use."""
    wanted: list[list[str]] = [[] for _ in job.plan.sources]
    for side, condition in enumerate(job.filters):
        if job.source_of(side).is_text:
            own = wanted[job.plan.sides[side].source]
            own += [column.field for column in columns if column.origin == SIDE_KINDS[side]]
            own += condition.columns if condition else []
            own += job.criterion.typed_columns(side) if job.plan.criterion else []
    return wanted


def _with_evident_doubles(plan: Plan, aggregation: Aggregation, wanted: list[list[str]]) -> Plan:
    """Type the columns that need no prescan, and take them off the `wanted` ones.

    A column that is only added up, and that starts with fractions, holds doubles or is an error.
    """
    sources = list(plan.sources)
    for side, kind in zip(plan.sides, SIDE_KINDS, strict=False):
        added_up = [
            operand.field
            for aggregate in aggregation.aggregates
            for operand in aggregate.operands
            if aggregate.function in calls.ON_NUMBERS and operand.origin == kind
        ]
        only_added_up = {name for name in added_up if wanted[side.source].count(name) == added_up.count(name)}
        for name in _starting_with_fractions(sources[side.source], sorted(only_added_up)):
            schema = sources[side.source].schema
            field = schema.field(name).with_type(pa.float64())
            sources[side.source] = sources[side.source].with_schema(
                schema.set(schema.get_field_index(name), field)
            )
            wanted[side.source] = [other for other in wanted[side.source] if other != name]
    return plan.but(sources=tuple(sources))


def _starting_with_fractions(source: Source, names: Sequence[str]) -> list[str]:
    found = []
    for name, text in peek.first_values(source, names).items():
        # Among decimal commas, a later `1.250` would be a double that is not what was meant.
        if has_decimal_comma(source.schema.field(name)):
            continue
        if text_numbers.type_for(text_numbers.kinds_seen(Spans.of(text), False)) == pa.float64():
            found.append(name)
    return found


def declared(plan: Plan, output: Description, trial_rows: pa.RecordBatch | None = None) -> Description:
    """The output with the type of each computed and aggregated column.

    Formulas are tried on no rows, or on `trial_rows` of the operation's added columns. An output that has its
    types already keeps them.
    """
    if output.has_types:
        return output
    given = dict(zip(trial_rows.schema.names, trial_rows.columns, strict=True)) if trial_rows else {}
    aggregation = output.aggregation
    fields: dict[str, pa.Field] = {}
    if aggregation:
        aggregation, given, fields = _tried_groups(plan, aggregation, given)
    functions = aggregation.functions if aggregation else []
    unions = [f"@{number}" for number, function in enumerate(functions) if function == calls.UNION]
    trial = _Trial(plan, output.inputs, given, fields, unions)
    if output.where:
        trial.evaluator.keeps(output.where)
    order_by = tuple(SortKey(trial.declared(key.column), key.descends) for key in output.order_by)
    for key in order_by:
        if pa.types.is_nested(kind := field_of(plan, key.column).type):
            raise UsageError(
                f"Rows cannot be sorted by {key.column.name!r}: cannot compare values of {kind}."
            )
    return replace(
        output,
        columns=tuple(map(trial.declared, output.columns)),
        inputs=tuple(map(trial.declared, output.inputs)),
        order_by=order_by,
        aggregation=aggregation,
        has_types=True,
    )


def as_made_shapes(column: OutputColumn, system: str | None) -> OutputColumn:
    """The column, declared to hold shapes that the run has made."""
    field = tagged(tagged(pa.field(column.name, pa.large_binary()), GEOMETRY, "wkb"), CRS, system)
    return msgspec.structs.replace(column.declaring(field), kind="shape")


class _Trial:
    """Columns worked out on a few rows. `given` has the values, and `fields` the tags, of added columns."""

    def __init__(
        self,
        plan: Plan,
        inputs: Sequence[OutputColumn],
        given: Mapping[str, pa.Array],
        fields: Mapping[str, pa.Field],
        unions: Collection[str] = (),
    ) -> None:
        """`unions` are those of the added columns that `st_union` makes."""
        self._plan, self._given, self._fields, self._unions = plan, given, fields, unions
        self.rows = len(next(iter(given.values()), ()))
        self.evaluator = Evaluator(
            plan, {column.name: column for column in inputs}, self._read, self.rows, {}, fields
        )

    def _read(self, column: OutputColumn) -> pa.Array:
        if column.origin == ADDED and column.field in self._given:
            return self._given[column.field]
        return pa.nulls(self.rows, field_of(self._plan, column).type)

    def declared(self, column: OutputColumn) -> OutputColumn:
        if column.formula and not column.declared:
            kind = self.evaluator.values(column).type
            if surface := self.evaluator.surface_of(column.formula):
                return as_made_shapes(column, surface.crs)
            if pa.types.is_null(kind):
                # A member of JSON may be of any type, and text holds them all.
                kind = pa.large_string() if column.formula.expression.is_part_of_column else pa.float64()
            return column.declaring(pa.field(column.name, kind))
        if column.origin == ADDED and column.field in self._fields:
            field = self._fields[column.field]
            is_union = column.field in self._unions
            return as_made_shapes(column, tag(field, CRS)) if is_union else column.declaring(field)
        return column

    def typed_values(self, column: OutputColumn, if_unknown: pa.DataType) -> pa.Array:
        values = self.evaluator.values(column)
        return values.cast(if_unknown) if pa.types.is_null(values.type) else values


def _tried_groups(
    plan: Plan, aggregation: Aggregation, given: Mapping[str, pa.Array]
) -> tuple[Aggregation, dict[str, pa.Array], dict[str, pa.Field]]:
    """The aggregation with its types, then the columns of the trial's groups, and their fields."""
    trial = _Trial(plan, aggregation.inputs, given, {})
    if aggregation.where:
        trial.evaluator.keeps(aggregation.where)
    keys = [trial.typed_values(key, pa.large_string()) for key in aggregation.keys]
    operands, text_extremes, duration_units = [], [], []
    values_of = partial(trial.typed_values, if_unknown=pa.float64())
    for number, aggregate in enumerate(aggregation.aggregates):
        if not aggregate.operands:
            operands.append(pa.nulls(trial.rows, pa.int64()))
            continue
        function, operand = aggregate.function, aggregate.operands[0]
        values = values_of(operand)
        if function in calls.EXTREMES and sort_keys.is_read_for_order(operand, values):
            text_extremes.append(number)
        if groups.takes_ticks(function, values):
            duration_units.append((number, values.type.unit))
        operands.append(groups.operand_of(plan, aggregate, values_of))
    aggregation = replace(
        aggregation, text_extremes=tuple(text_extremes), duration_units=tuple(duration_units)
    )
    one_group = merging.one_group(trial.rows)
    items = states.Items(one_group, np.ones(trial.rows, bool), np.ones(trial.rows, bool))
    row_states = states.of_rows(keys or one_group, aggregation.aggregates, operands, items)
    tried = merging.of_states(row_states, aggregation.aggregates, plan.budget.held_bytes)
    columns = groups.columns_of(aggregation, tried)

    fields = {name: pa.field(name, values.type) for name, values in columns.items()}
    for number, key in enumerate(aggregation.keys):
        name = f"key {number}"
        fields[name] = written_field(plan, trial.declared(key)).with_type(fields[name].type)
    for number, aggregate in enumerate(aggregation.aggregates):
        name, operand_columns = f"@{number}", [trial.declared(operand) for operand in aggregate.operands]
        if aggregate.function == calls.UNION:
            fields[name] = field_of(plan, operand_columns[0])
        elif not aggregate.function.startswith("count"):
            sources = [written_field(plan, column) for column in operand_columns]
            fields[name] = _tagged_aggregate(aggregate.function, fields[name], sources)

    types = pa.schema((str(number), values.type) for number, values in enumerate(keys + operands))
    inputs = tuple(map(trial.declared, aggregation.inputs))
    return replace(aggregation, inputs=inputs, operand_types=types.serialize().to_pybytes()), columns, fields


def _tagged_aggregate(function: str, field: pa.Field, operands: Sequence[pa.Field]) -> pa.Field:
    """An aggregate's field, with the tags of its operands that still hold."""
    if function == "nest":
        members = zip(field.type.value_type, operands, strict=True)
        struct = pa.struct(_with_tags(member, source, UNIT, DESCRIPTION, CRS) for member, source in members)
        return tagged(field.with_type(pa.large_list(struct)), NESTED, "nest")
    if function in calls.ENDS:
        return _with_tags(field, operands[0], UNIT, CRS, GEOMETRY, EDGES, STRAIGHT, ORIENTATION)
    return _with_tags(field, operands[0], UNIT, CRS)


def _with_tags(field: pa.Field, source: pa.Field, *keys: bytes) -> pa.Field:
    for key in keys:
        field = tagged(field, key, tag(source, key))
    return field
