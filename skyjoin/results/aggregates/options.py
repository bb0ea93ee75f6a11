"""What --aggregate and --group-by say, and whether --where then tests the results or the groups."""

from collections.abc import Mapping
from typing import NamedTuple

from skyjoin.errors import UsageError
from skyjoin.expressions import evaluation, lists, syntax
from skyjoin.expressions.syntax import ExpressionError, Node
from skyjoin.io.columns import names as column_names
from skyjoin.results.aggregates import calls, states
from skyjoin.results.columns import ADDED, OutputColumn, by_name, column_for, inputs_of
from skyjoin.results.description import Aggregate, Aggregation
from skyjoin.results.formulas import Formula, with_hint_for_expression
from skyjoin.settings import Settings


class Grouped(NamedTuple):
    aggregation: Aggregation
    columns: list[OutputColumn]
    """Those that a group has."""
    hidden: list[OutputColumn]
    """Each aggregate's value, which those may read."""
    having: str | None
    """The condition, if it tests the groups."""


def grouped(
    settings: Settings, columns: list[OutputColumn], left_columns: list[OutputColumn] | None
) -> Grouped:
    """Plan the groups of results with those `columns`. With no keys, each left row is one, or all are."""
    states.load_kernels()
    known = by_name(columns)
    keys = [_key(item, known) for item in lists.rejoined(settings.group_by or (), known)]
    of_group = {key.name: OutputColumn(key.name, ADDED, f"key {number}") for number, key in enumerate(keys)}
    shown = [OutputColumn(key.name, ADDED, f"key {number}") for number, key in enumerate(keys)]

    found: list[calls.Call] = []
    aggregates: list[Aggregate] = []
    for text, alias in map(lists.aliased, lists.rejoined(settings.aggregate or ())):
        evaluation.refuse_unknown_functions(text, "--aggregate", known)
        tree = _without_aggregates(text, found, known.keys() - of_group.keys())
        for number in range(len(aggregates), len(found)):
            aggregates.append(calls.planned(found[number], text, "--aggregate", known))
            of_group[f"@{number}"] = OutputColumn(f"@{number}", ADDED, f"@{number}")
        shown.append(column_for(alias or text, Formula.of(text, "--aggregate", of_group, tree), of_group))

    new_names = {column.name for column in shown} - {key.name for key in keys if known.get(key.name) == key}
    where = _condition_on_results(settings.where, known, new_names)
    operands = (column.formula for aggregate in aggregates for column in aggregate.columns)
    inputs = inputs_of([where, *(key.formula for key in keys), *operands], known)
    is_by_left_row = left_columns is not None and not keys
    aggregation = Aggregation(inputs, where, tuple(keys), tuple(aggregates), () if is_by_left_row else None)
    if is_by_left_row:
        shown = [*(left_columns or ()), *shown]
    hidden = [column for name, column in of_group.items() if name.startswith("@")]
    return Grouped(aggregation, shown, hidden, None if where else settings.where)


def _key(item: str, known: Mapping[str, OutputColumn]) -> OutputColumn:
    text, alias = (item, None) if item in known else lists.aliased(item)
    if alias or ("." in text and text not in known):
        return column_for(alias or text.strip("`"), Formula.of(text, "--group-by", known), known)
    try:
        return known[column_names.named(text.strip("`"), list(known), "--group-by", "the result")]
    except UsageError as error:
        raise with_hint_for_expression(error, text, "--group-by", known) from None


def _without_aggregates(text: str, found: list[calls.Call], ungrouped: set[str]) -> Node:
    """The tree of one item, whose aggregates are added to `found`."""
    try:
        tree = syntax.parse(text)
        # A column of arrays may be called `first`, and `first(0)` is then its element. `count(1)` is SQL's.
        indexed = {str(node.value) for node in tree.walk() if node.value in ungrouped and _has_index(node)}
        tree = calls.extracted(tree, found, indexed - {"count", "sum"})
        for node in tree.walk():
            if node.kind == "name" and node.value in ungrouped:
                raise ExpressionError("a column must be inside an aggregate, such as sum().", node.position)
    except ExpressionError as error:
        raise error.shown_in(text, "--aggregate") from None
    return tree


def _has_index(node: Node) -> bool:
    return node.kind == "call" and [type(operand.value) for operand in node.operands] == [int]


def _condition_on_results(
    condition: str | None, known: Mapping[str, OutputColumn], new_names: set[str]
) -> Formula | None:
    """The condition, unless it reads a column that only the groups have, and so tests those."""
    if not condition:
        return None
    formula = Formula.of(condition, "--where", {*known, *new_names})
    for name in formula.names:
        if name in new_names and name in known:
            raise UsageError(
                f"--where: {name!r} may be each row's own or its group's. Give the group's another name with "
                f"`as`. Then {name!r} tests the rows, and the new name tests the groups."
            )
    return None if new_names.intersection(formula.names) else formula
