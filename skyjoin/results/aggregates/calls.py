"""The aggregates in an expression, taken out of it."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

from skyjoin.expressions import shapes
from skyjoin.expressions.operations import Operation
from skyjoin.expressions.syntax import ExpressionError, Node
from skyjoin.results.columns import OutputColumn, column_for
from skyjoin.results.description import Aggregate
from skyjoin.results.formulas import Formula

ON_NUMBERS = ("sum", "mean", "std", "median")
EXTREMES = ("min", "max")
UNION = "st_union"
FUNCTIONS = ("count", *ON_NUMBERS, *EXTREMES, "count_distinct", "list", UNION)


class Call(NamedTuple):
    function: str
    operand: Node | None
    """None in `count()`."""


def function_in(node: Node, taken: Collection[str] = ()) -> str | None:
    """A name that is `taken`, by a user's function or a column of arrays, keeps that meaning."""
    name = {"avg": "mean"}.get(str(node.value).lower(), str(node.value).lower())
    return name if node.kind == "call" and name in FUNCTIONS and node.value not in taken else None


def extracted(tree: Node, calls: list[Call], taken: Collection[str] = ()) -> Node:
    """The tree with the name `@N` for each aggregate, which is at that place in `calls`."""
    if (function := function_in(tree, taken)) is None:
        return replace(tree, operands=tuple(extracted(operand, calls, taken) for operand in tree.operands))
    if len(tree.operands) > 1 or not (tree.operands or function == "count"):
        hint = {
            "min": " For each row's least, write minimum(a, b).",
            "max": " For each row's, write maximum(a, b).",
        }
        raise ExpressionError(f"{function} takes one argument.{hint.get(function, '')}", tree.position)
    if inner := [node for node in list(tree.walk())[1:] if function_in(node, taken)]:
        raise ExpressionError("an aggregate cannot be inside another.", inner[0].position)
    calls.append(Call(function, next(iter(tree.operands), None)))
    return Node("name", f"@{len(calls) - 1}", tree.position)


def planned(
    call: Call,
    text: str,
    option: str,
    known: Mapping[str, OutputColumn],
    functions: Mapping[str, Operation] | None = None,
) -> Aggregate:
    """A call in `text` as the plan holds it."""
    if call.operand is None:
        return Aggregate(call.function, None)
    operand = call.operand
    if call.function == UNION:
        operand = Node("call", shapes.TO_UNITE, operand.position, (operand,))
    formula = Formula.of(text, option, known, operand, functions)
    return Aggregate(call.function, column_for(formula.bare_input or text, formula, known))
