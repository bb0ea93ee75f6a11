"""A query with aggregates, cut in two: what is worked out for each row, and what for each group."""

from dataclasses import replace
from typing import NamedTuple

from skyjoin.expressions.syntax import NAMED, ExpressionError, Node
from skyjoin.query.binding import Binding
from skyjoin.results.aggregates import calls

_MOST_NODES = 100_000


class Parts(NamedTuple):
    """The trees of a query with aggregates. None of them names an alias."""

    where: Node | None
    keys: list[Node]
    calls: list[calls.Call]
    of_groups: list[Node]
    """The output's columns and then its sort keys, which name `key N` and the aggregates `@N`."""


def is_needed(binding: Binding) -> bool:
    trees = [*binding.outputs.values(), *binding.order_by]
    return bool(binding.group_by) or any(_aggregates(binding, tree) for tree in trees)


def _aggregates(binding: Binding, tree: Node) -> list[Node]:
    return [node for node in tree.walk() if calls.function_in(node, binding.taken)]


def refuse_in_condition(binding: Binding, condition: Node | None) -> None:
    if condition and (found := _aggregates(binding, condition)):
        problem = "WHERE tests rows, and not aggregates. Store the groups with INTO, and query those."
        raise ExpressionError(problem, found[0].position)


def cut(binding: Binding) -> Parts:
    outputs, room = list(binding.outputs.values()), _MOST_NODES

    def spelt_out(node: Node) -> Node:
        nonlocal room
        room -= 1
        if room < 0:
            raise ExpressionError(f"its aliases stand for more than {_MOST_NODES:,} terms.", node.position)
        if node.kind == "name" and str(node.value).startswith("#"):
            return spelt_out(outputs[int(str(node.value)[1:])])
        operands = node.operands
        if calls.function_in(node, binding.taken) == "nest":
            operands = tuple(map(as_field, operands))
        return replace(node, operands=tuple(map(spelt_out, operands)))

    def as_field(node: Node) -> Node:
        """An alias names the field of `nest` that it stands for."""
        if node.kind != "name" or not str(node.value).startswith("#"):
            return node
        alias = Node("constant", list(binding.outputs)[int(str(node.value)[1:])], node.position)
        return Node("operator", NAMED, node.position, (node, alias))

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
    trees = [calls.extracted(spelt_out(tree), found, binding.taken) for tree in outputs + binding.order_by]
    return Parts(where, keys, found, list(map(of_groups, trees)))
