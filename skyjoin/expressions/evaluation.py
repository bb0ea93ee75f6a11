"""Working out a parsed expression on whole columns."""

import copy
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from skyjoin import arrays
from skyjoin.errors import suggestion
from skyjoin.expressions import members, operations, shapes, syntax, time_parts
from skyjoin.expressions.conversions import Conversion, Origin
from skyjoin.expressions.operations import CONSTANTS, FUNCTIONS, OPERATORS, Operation, Value
from skyjoin.expressions.shapes import ShapeEvaluator, ShapeFunction
from skyjoin.expressions.syntax import ExpressionError, Node
from skyjoin.expressions.truth import as_condition
from skyjoin.expressions.values import OperandError

ColumnGetter = Callable[[str], pa.Array]
Commas = Callable[[str], bool]
"""Tells the columns whose text has decimal commas."""
_TESTS_OF_ONE_VALUE = ("startswith", "contains", "lower", "isnull")


def plain_name(node: Node) -> str:
    return str(node.value).removeprefix("np.").removeprefix("numpy.")


def is_function(node: Node, functions: Collection[str], names: Collection[str]) -> bool:
    """A column of arrays may well be called `lower`, and is then indexed. So is `day` in `day(0)`."""
    has_index = bool(node.operands) and node.operands[0].kind == "constant"
    has_index = has_index and isinstance(node.operands[0].value, int)
    may_be_column = node.value in operations.TEXT_FUNCTIONS or (
        has_index and node.value in time_parts.FUNCTIONS
    )
    is_column = may_be_column and node.value in names
    return node.kind == "call" and plain_name(node) in functions and not is_column


def columns_in(
    tree: Node, names: Collection[str], functions: Mapping[str, Operation] = FUNCTIONS
) -> list[str]:
    """The columns that an expression reads. A name that is nothing known is an error."""
    used: dict[str, None] = {}
    for node in tree.walk():
        name = str(node.value)
        if node.is_operator(*syntax.DIRECTIONS, syntax.NAMED):
            raise syntax.misplaced(node)
        refuse_quoted_column(node, names)
        if is_function(node, functions, names):
            continue
        if node.kind in ("name", "call") and name in names:
            used[name] = None
        elif node.kind in ("name", "call") and (owner := members.owner_of(name, names)):
            used[owner] = None
        elif node.kind == "call":
            raise unknown(node, functions)
        elif node.kind == "name" and plain_name(node) not in CONSTANTS:
            raise unknown(node, names)
    return list(used)


def refuse_quoted_column(node: Node, names: Collection[str]) -> None:
    """In SQL and QGIS, `"kind" == 'star'` tests a column. Here it would test text, and keep no row."""
    if node.kind == "comparison":
        tested = node.operands
    elif node.is_operator("in") or (node.kind == "call" and node.value in _TESTS_OF_ONE_VALUE):
        tested = node.operands[:1]
    else:
        return
    if node.value in names or any(operand.kind != "constant" for operand in node.operands):
        return
    for operand in tested:
        if isinstance(operand.value, str) and operand.value in names:
            raise ExpressionError(
                f"quotes make this text. For the column, write `{operand.value}` in backticks.",
                operand.position,
            )


def refuse_unknown_functions(text: str, option: str, names: Collection[str]) -> None:
    """Raise the error for a call of no function, aggregate or column. Other mistakes are let pass."""
    try:
        calls = [node for node in syntax.parse(text).walk() if node.kind == "call"]
    except ExpressionError:
        return
    for node in calls:
        name = str(node.value)
        is_aggregate = name.lower() in (*syntax.AGGREGATES, "avg")
        if not (
            is_aggregate or plain_name(node) in FUNCTIONS or name in names or members.owner_of(name, names)
        ):
            raise unknown(node, FUNCTIONS).shown_in(text, option)


def unknown(node: Node, known: Collection[str]) -> ExpressionError:
    name = str(node.value)[:100]
    hint = suggestion(name, known)
    if node.kind == "call":
        hint = syntax.sql_hint(name) or suggestion(name, [*known, *syntax.AGGREGATES])
    elif longer := [other for other in known if re.match(rf"{re.escape(name)}[^\w.]", other)]:
        hint = f" Put `{longer[0]}` in backticks."
    elif not hint and re.fullmatch(r"geometry(_\d)?", name):
        hint = " If the points are in two columns, st_point(x, y) makes shapes of them."
    return ExpressionError(
        f"there is no {'function' if node.kind == 'call' else 'column'} {name!r}.{hint}", node.position
    )


class _TreeWalk(NamedTuple):
    """A nested function that called itself would hold the columns until the next garbage collection."""

    columns: Mapping[str, pa.Array]
    rows: int
    functions: Mapping[str, Operation]
    of_shapes: ShapeEvaluator | None

    def value_of(self, node: Node, members_as_text: bool = False) -> Value:
        if self.of_shapes and _is_shape_function(node, self.functions):
            return self.of_shapes.value(node, self.value_of, self.rows)
        keeps_digits = node.kind == "call" and plain_name(node) == "to_integer"
        operands = [self.value_of(operand, keeps_digits) for operand in node.operands]
        return _apply(node, operands, self.columns, self.functions, members_as_text)


def evaluate(
    tree: Node,
    columns: Mapping[str, pa.Array],
    rows: int,
    functions: Mapping[str, Operation] = FUNCTIONS,
    of_shapes: ShapeEvaluator | None = None,
) -> pa.Array:
    """`columns` holds those that `columns_in` named."""
    value_of = _TreeWalk(columns, rows, functions, of_shapes).value_of
    if of_shapes and shapes.choices_of(tree) and shapes.gives_shapes(tree, of_shapes.holds_shapes):
        return of_shapes.value(tree, value_of, rows)
    value = value_of(tree)
    if isinstance(value, pa.Array):
        return value
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        raise ExpressionError("this constant does not fit in a column. Write it as 1e30.", tree.position)
    try:
        return pa.repeat(
            pa.scalar(value, pa.uint64()) if type(value) is int and value >= 2**63 else value, rows
        )
    except ValueError:
        raise ExpressionError("this constant does not fit in a column.", tree.position) from None


def _is_shape_function(node: Node, functions: Mapping[str, Operation]) -> bool:
    """A user's own function may have taken the name of one."""
    return node.kind == "call" and isinstance(functions.get(str(node.value)), ShapeFunction)


def orders_as_text(tree: Node) -> bool:
    """Whether the expression asks for its values to be ordered by their characters, whatever they spell."""
    return tree.kind == "call" and plain_name(tree) == "as_text"


def _apply(
    node: Node,
    operands: list[Value],
    columns: Mapping[str, pa.Array],
    functions: Mapping[str, Operation],
    members_as_text: bool = False,
) -> Value:
    name = str(node.value)
    if node.kind == "constant":
        return node.value
    if node.kind == "name" and name in columns:
        return columns[name]
    try:
        if node.kind == "name":
            is_member = members.owner_of(name, columns) is not None
            return _member(name, columns, members_as_text) if is_member else CONSTANTS[plain_name(node)]
        if (node.kind, name) == ("operator", "member"):
            return members.of(operands[0], operands[1], members_as_text)
        if node.kind == "comparison":
            return operations.chain(name.split(), operands, list(map(orders_as_text, node.operands)))
        if node.kind == "operator":
            return _operator(node)(*operands)
        if not is_function(node, functions, columns):
            return operations.item(columns[name] if name in columns else _member(name, columns), *operands)
        function = functions[plain_name(node)]
        if isinstance(function, Conversion) and operands:
            return function(*operands, origin=_origin(node.operands[0], columns, function))
        return function(*operands)
    except OperandError as error:
        at_fault = next(
            (one for one, value in zip(node.operands, operands, strict=True) if value is error.operand), node
        )
        names = ", ".join(_sources(at_fault, columns))
        raise ExpressionError(error.message(names or None), at_fault.position) from None
    except (TypeError, ValueError, OverflowError, pa.ArrowException) as error:
        problem = f"{name!r} {str(error).partition(chr(10))[0].rstrip('.')}."
        raise ExpressionError(problem, node.position) from error.__cause__


def _member(name: str, columns: Mapping[str, pa.Array], as_text: bool = False) -> pa.Array:
    owner = members.owner_of(name, columns)
    assert owner
    return members.of(columns[owner], name[len(owner) + 1 :], as_text)


def _operator(node: Node) -> Operation:
    last = node.operands[-1]
    # `10 ** -n` is meant as a fraction, and a column has one type whatever the signs in it.
    if node.value == "**" and (last.kind, last.value) == ("operator", "negative"):
        return FUNCTIONS["float_power"]
    return OPERATORS[str(node.value)]


def _sources(node: Node, columns: Collection[str]) -> list[str]:
    """The names of the columns, or of their members, from which a node's values come."""
    name = str(node.value)
    if node.kind == "name":
        return [name] if name in columns or members.owner_of(name, columns) else []
    if node.kind == "call" and name in columns and name not in FUNCTIONS:
        return [name]
    only_chooses = node.kind == "call" and plain_name(node) == "where"
    operands = node.operands[1:] if only_chooses else node.operands
    return list(dict.fromkeys(source for operand in operands for source in _sources(operand, columns)))


def _origin(node: Node, columns: Mapping[str, pa.Array], conversion: Conversion) -> Origin:
    names = _sources(node, columns)
    have_commas = [any(columns.get(name) is one for one in conversion.comma_columns) for name in names]
    if any(have_commas) and not all(have_commas):
        return Origin(", ".join(names), None)
    return Origin(", ".join(names) or "a constant", "," if any(have_commas) else ".")


def with_commas(functions: Mapping[str, Operation], columns: list[pa.Array]) -> dict[str, Operation]:
    """The functions, where `to_number` and its like know that those columns have decimal commas."""
    return {
        name: Conversion(function.convert, columns) if isinstance(function, Conversion) else function
        for name, function in functions.items()
    }


def holds(
    tree: Node,
    columns: Mapping[str, pa.Array],
    rows: int,
    functions: Mapping[str, Operation] = FUNCTIONS,
    of_shapes: ShapeEvaluator | None = None,
) -> np.ndarray:
    """Where a condition is true. It is not where it depends on a missing value."""
    result = evaluate(tree, columns, rows, functions, of_shapes)
    # Only a column, or a part or a choice of columns, may spell booleans.
    if names := ", ".join(_sources(tree, columns)):
        try:
            result = as_condition(result)
        except OperandError as error:
            raise ExpressionError(error.message(names), tree.position) from None
    if not pa.types.is_boolean(result.type):
        raise ExpressionError("this is a value, not a condition. Compare it with something.", tree.position)
    return arrays.flags(result)


class Expression:
    """One that was given to an option."""

    def __init__(
        self,
        text: str,
        option: str,
        names: Collection[str],
        tree: Node | None = None,
        functions: Mapping[str, Operation] = FUNCTIONS,
    ) -> None:
        """With a `tree`, it is that part of the text."""
        self._text, self._option, self._functions = text, option, functions
        self._of_shapes: ShapeEvaluator | None = None
        with self.explained():
            self.tree = tree or syntax.parse(text)
            self.columns = columns_in(self.tree, names, functions)

    def with_shapes(self, of_shapes: ShapeEvaluator) -> Self:
        """This expression, able to work out functions of shapes."""
        able = copy.copy(self)
        able._of_shapes = of_shapes
        return able

    @property
    def is_part_of_column(self) -> bool:
        """Whether all that it does last is to take a member or an element."""
        if self.tree.kind == "operator":
            return self.tree.value in ("member", "item")
        return self.tree.kind in ("name", "call") and not is_function(
            self.tree, self._functions, self.columns
        )

    @property
    def gives_shapes(self) -> bool:
        """Whether it makes shapes, or chooses among them."""
        may_give = _is_shape_function(self.tree, self._functions) or shapes.choices_of(self.tree)
        if not (self._of_shapes and may_give):
            return False
        return shapes.gives_shapes(self.tree, self._of_shapes.holds_shapes)

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except ExpressionError as error:
            raise error.shown_in(self._text, self._option) from error.__cause__

    def values(self, column: ColumnGetter, rows: int, has_commas: Commas = lambda name: False) -> pa.Array:
        with self.explained():
            return evaluate(self.tree, *self._given(column, rows, has_commas), self._of_shapes)

    def keeps(self, column: ColumnGetter, rows: int, has_commas: Commas = lambda name: False) -> np.ndarray:
        with self.explained():
            return holds(self.tree, *self._given(column, rows, has_commas), self._of_shapes)

    def _given(
        self, column: ColumnGetter, rows: int, has_commas: Commas
    ) -> tuple[dict[str, pa.Array], int, dict[str, Operation]]:
        columns = {name: column(name) for name in self.columns}
        return (
            columns,
            rows,
            with_commas(self._functions, [columns[name] for name in filter(has_commas, columns)]),
        )
