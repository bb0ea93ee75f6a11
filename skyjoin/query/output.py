"""What a query wants of its joined rows, as the output that any other command would describe."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa

from skyjoin import arrays
from skyjoin.expressions import shapes
from skyjoin.expressions.operations import Operation
from skyjoin.expressions.syntax import Node
from skyjoin.io.columns import annotations
from skyjoin.io.columns.tags import GEOMETRY, ROLE, UNIT, tag, tagged
from skyjoin.query import grouping
from skyjoin.query.binding import Binding
from skyjoin.query.parser import Statement
from skyjoin.query.program import DIST
from skyjoin.results import choosing
from skyjoin.results.aggregates import calls
from skyjoin.results.columns import ADDED, OutputColumn, column_for, inputs_of
from skyjoin.results.description import Aggregation, SortKey
from skyjoin.results.formulas import Formula
from skyjoin.results.output import Output
from skyjoin.tables.tiled import ID

OPTION = "query"
"""What messages call the text."""


class Formulas(NamedTuple):
    """Makes formulas of the trees of one query."""

    text: str
    functions: Mapping[str, Operation]

    def of(self, tree: Node, known: Mapping[str, OutputColumn]) -> Formula:
        return Formula.of(self.text, OPTION, known, tree, self.functions)

    def column(self, name: str, tree: Node, known: Mapping[str, OutputColumn]) -> OutputColumn:
        return column_for(name, self.of(tree, known), known)


def slot_columns(binding: Binding) -> dict[str, OutputColumn]:
    """Each slot as a column of the joined rows. Only the first table's position is marked as the result's."""
    first, columns = next(iter(binding.tables)), {}
    for slot in binding.used:
        field = binding.fields.get(slot)
        if field is None:
            continue
        if slot.partition(".")[0] != first:
            field = annotations.not_main(tagged(field, ROLE, None))
        if field.name == DIST:
            field = tagged(field, UNIT, "deg")
        columns[slot] = OutputColumn(slot, ADDED, slot).declaring(field)
    return columns


def output_of(statement: Statement, binding: Binding, formulas: Formulas) -> Output:
    """The query's columns, condition, groups, order and limit."""
    grouping.refuse_in_condition(binding, binding.where)
    known, aggregation, where_tree = slot_columns(binding), None, binding.where
    trees = [*binding.outputs.values(), *binding.order_by]
    if grouping.is_needed(binding):
        parts = grouping.cut(binding)
        aggregation, where_tree, trees = _aggregation(parts, formulas, known), None, parts.of_groups
        names = [f"key {n}" for n in range(len(parts.keys))] + [f"@{n}" for n in range(len(parts.calls))]
        known = {name: OutputColumn(name, ADDED, name) for name in names}

    written = []
    for number, (name, tree) in enumerate(zip(binding.outputs, trees, strict=False)):
        written.append(formulas.column(name, tree, known))
        known[f"#{number}"] = written[-1].named(f"#{number}")
    order_by = [
        SortKey(formulas.column(f"key {number} of ORDER BY", tree, known), descends)
        for number, (tree, (_, descends)) in enumerate(
            zip(trees[len(written) :], statement.order_by, strict=True), 1
        )
    ]
    where = formulas.of(where_tree, known) if where_tree else None
    read = [where, *(column.formula for column in written), *(key.column.formula for key in order_by)]
    return Output(
        tuple(written),
        inputs_of(read, known),
        where,
        aggregation,
        tuple(order_by),
        # Which groups a limit keeps should not depend on how they fall into buckets.
        ordered=aggregation is not None and statement.limit is not None,
        row_order=tuple(f"{name}.{ID}" for name in binding.tables),
        limit=statement.limit,
    )


def _aggregation(parts: grouping.Parts, formulas: Formulas, known: Mapping[str, OutputColumn]) -> Aggregation:
    where = formulas.of(parts.where, known) if parts.where else None
    keys = [
        formulas.column(f"key {number} of GROUP BY", key, known) for number, key in enumerate(parts.keys, 1)
    ]
    aggregates = [
        calls.planned(call, formulas.text, OPTION, known, formulas.functions) for call in parts.calls
    ]
    operands = (column.formula for aggregate in aggregates for column in aggregate.columns)
    inputs = inputs_of([where, *(key.formula for key in keys), *operands], known)
    return Aggregation(inputs, where, tuple(keys), tuple(aggregates))


def with_points(
    output: Output, binding: Binding, formulas: Formulas, position_slots: Sequence[str]
) -> Output:
    """Give a result that needs shapes, and has none, the first table's positions as points."""
    known = slot_columns(binding)
    selected = (binding.fields.get(column.field) for column in output.columns)
    trees = (column.formula.expression.tree for column in output.columns if column.formula)
    makes_shapes = any(shapes.gives_shapes(tree, lambda name: False) for tree in trees)
    if output.aggregation or makes_shapes or any(field and tag(field, GEOMETRY) for field in selected):
        return output
    tree = Node("call", "points", 0, tuple(Node("name", slot, 0) for slot in position_slots))
    column = formulas._replace(functions={"points": _points}).column("geometry", tree, known)
    column = column.declaring(tagged(pa.field("geometry", pa.large_binary()), GEOMETRY, "wkb"))
    choosing.refuse_repeats([*output.columns, column], "Rename it with AS.")
    inputs = (*output.inputs, *(known[slot] for slot in position_slots))
    return replace(output, columns=(*output.columns, column), inputs=inputs)


def _points(ra: pa.Array, dec: pa.Array) -> pa.Array:
    from skyjoin.io.columns import wkt

    return wkt.of_points(arrays.numbers(ra.cast(pa.float64())), arrays.numbers(dec.cast(pa.float64())))
