"""The functions of shapes, as far as an expression knows them: their names, and what they take and give.

They need coordinate systems, which lie a layer above. So whoever works out an expression brings a
`ShapeEvaluator`, from `geometry/functions/`.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from skyjoin.errors import UsageError
from skyjoin.expressions.syntax import Node
from skyjoin.expressions.values import Value


@dataclass(frozen=True)
class ShapeFunction:
    arguments: int
    """How many it needs. All are shapes, except those of `st_point`."""
    gives_shapes: bool

    def __call__(self, *values: Value) -> Value:
        raise TypeError("is a function of shapes, which this option does not take")


TO_UNITE = "@to_unite"
"""The function that prepares each operand of the aggregate `st_union`."""
POINT = "st_point"
FUNCTIONS = {
    POINT: ShapeFunction(2, True),
    "st_area": ShapeFunction(1, False),
    "st_length": ShapeFunction(1, False),
    "st_perimeter": ShapeFunction(1, False),
    "st_x": ShapeFunction(1, False),
    "st_y": ShapeFunction(1, False),
    "st_distance": ShapeFunction(2, False),
    "st_centroid": ShapeFunction(1, True),
    "st_convexhull": ShapeFunction(1, True),
    "st_closestpoint": ShapeFunction(2, True),
    "st_intersection": ShapeFunction(2, True),
    "st_difference": ShapeFunction(2, True),
    TO_UNITE: ShapeFunction(1, True),
}
_CALL = re.compile(rf"(?i)\b({'|'.join([*FUNCTIONS, 'st_union'])})\s*\(")


class ShapeEvaluator(Protocol):
    def holds_shapes(self, column: str) -> bool:
        """Whether the column is known to hold shapes, before any function is given it."""

    def value(self, node: Node, value_of: Callable[[Node], Value], rows: int) -> Value:
        """The numbers, or the WKB, of a function of shapes or of a choice between shapes.

        `value_of` works out the nodes below it that are neither.
        """


class UnusableShapeError(UsageError):
    """A function cannot take the shape in one row. Whoever knows where that row came from says so.

    Its arguments are the message, and the row's place in its batch.
    """

    def __str__(self) -> str:
        return str(self.args[0])


def are_called_in(text: str) -> bool:
    """Whether the text of some options calls a function of shapes.

    >>> are_called_in("id, ST_Area(geometry) as area"), are_called_in("st_area, first_x(0)")
    (True, False)
    """
    return _CALL.search(text) is not None


def choices_of(node: Node) -> tuple[Node, ...]:
    """The operands among which `where` or `coalesce` chooses. Any other node has none."""
    if node.kind == "call" and node.value == "where" and len(node.operands) == 3:
        return node.operands[1:]
    if node.kind == "call" and node.value == "coalesce" and len(node.operands) > 1:
        return node.operands
    return ()


def gives_shapes(node: Node, holds_shapes: Callable[[str], bool]) -> bool:
    """Whether the node's values are shapes. `holds_shapes` says that of a column."""
    if node.kind == "name":
        return holds_shapes(str(node.value))
    if node.kind == "call" and node.value in FUNCTIONS:
        return FUNCTIONS[str(node.value)].gives_shapes
    return any(gives_shapes(choice, holds_shapes) for choice in choices_of(node))
