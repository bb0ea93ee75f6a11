"""A query with aggregates, cut in two: what is worked out for each row, and what for each group."""

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from skyjoin.expressions import evaluation
from skyjoin.expressions.syntax import ExpressionError, Node
from skyjoin.operations.aggregate import calls, merging, states
from skyjoin.operations.aggregate.merging import Groups
from skyjoin.query.binding import Binding
from skyjoin.query.program import REAL, Grouping, Program, shown

_MOST_NODES = 100_000


def is_needed(binding: Binding) -> bool:
    trees = [*binding.outputs.values(), *binding.order_by]
    return bool(binding.group_by) or any(_aggregates(binding, tree) for tree in trees)


def _aggregates(binding: Binding, tree: Node) -> list[Node]:
    return [node for node in tree.walk() if calls.function_in(node, binding.taken)]


def refuse_in_condition(binding: Binding, condition: Node | None) -> None:
    if condition and (found := _aggregates(binding, condition)):
        problem = "WHERE tests rows, and not aggregates. Store the groups with INTO, and query those."
        raise ExpressionError(problem, found[0].position)


def cut(binding: Binding, results: list[Node]) -> tuple[list[Node], Node | None, Grouping]:
    """The keys and operands, the condition, and the grouping that makes the `results` of them."""
    outputs, room = list(binding.outputs.values()), _MOST_NODES

    def spelt_out(node: Node) -> Node:
        nonlocal room
        if (room := room - 1) < 0:
            raise ExpressionError(f"its aliases stand for more than {_MOST_NODES:,} terms.", node.position)
        if node.kind == "name" and str(node.value).startswith("#"):
            return spelt_out(outputs[int(str(node.value)[1:])])
        return replace(node, operands=tuple(map(spelt_out, node.operands)))

    def of_groups(node: Node) -> Node:
        if node in keys:
            return Node("name", f"key {keys.index(node)}", node.position)
        if node.kind in ("name", "call") and node.value in binding.fields:
            raise ExpressionError("this column must be in GROUP BY, or inside an aggregate.", node.position)
        return replace(node, operands=tuple(map(of_groups, node.operands)))

    keys, where = list(map(spelt_out, binding.group_by)), binding.where and spelt_out(binding.where)
    refuse_in_condition(binding, where)
    if wrong := [node for key in keys for node in _aggregates(binding, key)]:
        raise ExpressionError("GROUP BY takes no aggregate.", wrong[0].position)
    found: list[calls.Call] = []
    trees = [of_groups(calls.extracted(spelt_out(tree), found, binding.taken)) for tree in results]
    operands = [call.operand or Node("name", REAL, 0) for call in found]
    return keys + operands, where, Grouping(len(keys), [call.function for call in found], trees)


def states_of(grouping: Grouping, columns: Sequence[pa.Array], order: Sequence[pa.Array]) -> pa.RecordBatch:
    keys = columns[: grouping.key_count] or merging.one_group(len(order[0]))
    return states.of_rows(keys, grouping.functions, columns[grouping.key_count :], order)


def results(program: Program, groups: Groups) -> list[pa.Array]:
    assert program.grouping
    slots = {f"key {number}": key for number, key in enumerate(groups.keys)}
    slots |= {f"@{number}": values for number, values in enumerate(groups.values)}
    try:
        rows = len(groups.keys[0])
        return [
            evaluation.evaluate(tree, slots, rows, program.functions) for tree in program.grouping.outputs
        ]
    except ExpressionError as error:
        raise shown(error, program.text) from error.__cause__
