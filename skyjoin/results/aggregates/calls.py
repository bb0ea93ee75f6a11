"""The aggregates in an expression, taken out of it."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from skyjoin import arrays
from skyjoin.engine.shuffle.messaging import SIDE_KINDS
from skyjoin.expressions import evaluation, shapes, syntax
from skyjoin.expressions.operations import Operation
from skyjoin.expressions.syntax import ExpressionError, Node
from skyjoin.results import credible_levels
from skyjoin.results.columns import OutputColumn, column_for
from skyjoin.results.description import Aggregate, SortKey
from skyjoin.results.formulas import Formula

QUANTILES = ("median", "quantile")
ON_NUMBERS = ("sum", "mean", "std", *QUANTILES)
EXTREMES = ("min", "max")
LISTS = ("list", "nest")
ENDS = ("first", "last")
SEQUENCES = (*LISTS, *ENDS)
"""Those whose result depends on the order of a group's rows."""
UNION = "st_union"
KEEP_EVERY_VALUE = (*QUANTILES, *LISTS, "count_distinct", UNION)
"""Those that no summary of a fixed size can stand for."""
FUNCTIONS = syntax.AGGREGATES


class Call(NamedTuple):
    function: str
    operands: tuple[Node, ...]
    order_by: tuple[Node, ...] = ()
    """Operators of `syntax.DIRECTIONS`, each with its key."""
    quantile: float = 0.5


def function_in(node: Node, taken: Collection[str] = ()) -> str | None:
    """A name that is `taken`, by a user's function or a column of arrays, keeps that meaning."""
    name = {"avg": "mean"}.get(str(node.value).lower(), str(node.value).lower())
    return name if node.kind == "call" and name in FUNCTIONS and node.value not in taken else None


def extracted(tree: Node, calls: list[Call], taken: Collection[str] = ()) -> Node:
    """The tree with the name `@N` for each aggregate, which is at that place in `calls`."""
    if (function := function_in(tree, taken)) is None:
        return replace(tree, operands=tuple(extracted(operand, calls, taken) for operand in tree.operands))
    if inner := [node for node in list(tree.walk())[1:] if function_in(node, taken)]:
        raise ExpressionError("an aggregate cannot be inside another.", inner[0].position)
    calls.append(_call_of(function, tree))
    return Node("name", f"@{len(calls) - 1}", tree.position)


def _call_of(function: str, tree: Node) -> Call:
    order_by = tuple(node for node in tree.operands if node.is_operator(*syntax.DIRECTIONS))
    operands = tree.operands[: len(tree.operands) - len(order_by)]
    if order_by and function not in SEQUENCES:
        raise syntax.misplaced(order_by[0])
    for key in order_by:
        if not any(node.kind == "name" for node in key.walk()):
            problem = "a constant gives no order. Name a column, with no quotes or in backticks."
            raise ExpressionError(problem, key.operands[0].position)
    if function == "quantile":
        if len(operands) != 2:
            raise ExpressionError("quantile takes two arguments, as in quantile(mag, 0.9).", tree.position)
        return Call(function, operands[:1], quantile=_share_in(operands[1]))
    if function == "nest":
        if not operands:
            raise ExpressionError("nest takes columns, as in nest(mjd, mag order by mjd).", tree.position)
    elif len(operands) > 1 or not (operands or function == "count"):
        hint = {
            "min": " For each row's least, write minimum(a, b).",
            "max": " For each row's, write maximum(a, b).",
            "list": " For several columns, write nest(a, b).",
            **dict.fromkeys(ENDS, f" To say which row is {function}, write {function}(x order by t)."),
        }
        raise ExpressionError(f"{function} takes one argument.{hint.get(function, '')}", tree.position)
    return Call(function, operands, order_by)


def _share_in(tree: Node) -> float:
    is_constant = all(node.kind in ("constant", "operator") for node in tree.walk())
    if is_constant and not tree.is_operator(syntax.NAMED):
        share = evaluation.evaluate(tree, {}, 1)[0].as_py()
        if type(share) in (int, float) and 0 <= share <= 1:
            return float(share)
    problem = "a quantile is a constant from 0 to 1, such as 0.9 for the 90th percentile."
    raise ExpressionError(problem, tree.position)


def planned(
    call: Call,
    text: str,
    option: str,
    known: Mapping[str, OutputColumn],
    functions: Mapping[str, Operation] | None = None,
) -> Aggregate:
    """A call in `text` as the plan holds it."""

    def column_of(tree: Node) -> OutputColumn:
        formula = Formula.of(text, option, known, tree, functions)
        return column_for(formula.bare_input or text, formula, known)

    if call.function == "nest":
        try:
            operands = _members(call.operands, column_of)
        except ExpressionError as error:
            raise error.shown_in(text, option) from None
    elif call.function == UNION:
        operands = (column_of(Node("call", shapes.TO_UNITE, call.operands[0].position, call.operands)),)
    else:
        operands = tuple(map(column_of, call.operands))
    order_by = tuple(SortKey(column_of(key.operands[0]), key.value == "desc") for key in call.order_by)
    return Aggregate(call.function, operands, order_by, call.quantile)


def _members(trees: Sequence[Node], column_of: Callable[[Node], OutputColumn]) -> tuple[OutputColumn, ...]:
    """The operands of `nest`, named as its fields. A column drops its suffix unless that makes a repeat."""
    columns, short_names = [], []
    for tree in trees:
        if tree.is_operator(syntax.NAMED):
            operand, alias = tree.operands
            columns.append(column_of(operand).named(str(alias.value)))
            short_names.append(str(alias.value))
            continue
        column = column_of(tree)
        if column.formula and tree.kind != "name":
            raise ExpressionError("an expression in nest needs `as NAME`.", tree.position)
        name = str(tree.value) if column.formula else column.name
        # To nested-pandas, a dot parts a nested column from its field.
        columns.append(column.named(name.replace(".", "_")))
        short_names.append(name.rpartition(".")[2] if column.formula else _name_in_input(column))
    uses = Counter(short_names)
    members: dict[str, OutputColumn] = {}
    for tree, column, short_name in zip(trees, columns, short_names, strict=True):
        name = short_name if uses[short_name] == 1 else column.name
        if name in members:
            problem = f"nest would have two fields named {name!r}. Rename one with `as`."
            raise ExpressionError(problem, tree.position)
        members[name] = column.named(name)
    return tuple(members.values())


def _name_in_input(column: OutputColumn) -> str:
    """Without a side's suffix, or the name of a query's table."""
    if column.origin == credible_levels.ORIGIN:
        return credible_levels.NAME
    if column.declared:
        return str(arrays.schema_from(column.declared).names[0])
    return column.field if column.origin in SIDE_KINDS else column.name
