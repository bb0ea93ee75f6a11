"""The parts of a condition that can guide a search: equalities, and bounds on a difference."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

import pyarrow as pa

from joiner.pairs import LEFT, RIGHT
from skyjoin.expressions import durations
from skyjoin.expressions.evaluation import columns_in, evaluate, plain_name
from skyjoin.expressions.syntax import Node

Halves = tuple[Node, Node]
"""An expression of the left side's columns, and one of the right side's."""
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
_ABSOLUTE = ("abs", "absolute", "fabs")


@dataclass
class Bounds:
    """On a right half less its left half. For times they are in seconds."""

    least: float = -math.inf
    greatest: float = math.inf
    is_subtracted: bool = False
    """Whether the condition takes one half from the other. If it only compares them, they may be words."""

    def narrow(self, symbol: str, value: float) -> None:
        if symbol in (">", ">=", "=="):
            self.least = max(self.least, value)
        if symbol in ("<", "<=", "=="):
            self.greatest = min(self.greatest, value)


class Conjuncts:
    """What must hold for a condition to be true. `sides` has each name's side, or None for an added column.

    >>> from skyjoin.expressions.syntax import parse
    >>> found = Conjuncts(parse("a < b and 2 * 3 >= abs(a - b)"), {"a": LEFT, "b": RIGHT})
    >>> [(bounds.least, bounds.greatest) for bounds in found.bounds.values()]
    [(0.0, 6.0)]
    """

    def __init__(self, condition: Node, sides: Mapping[str, int | None]) -> None:
        self._sides = sides
        self.equalities: list[Halves] = []
        self.bounds: dict[Halves, Bounds] = {}
        for first, symbol, second in _comparisons(condition):
            self._take(first, symbol, second)
            self._take(second, _MIRRORED[symbol], first)

    def _take(self, first: Node, symbol: str, second: Node) -> None:
        if (self._sides_in(first), self._sides_in(second)) == ({RIGHT}, {LEFT}):
            if symbol == "==":
                self.equalities.append((second, first))
            else:
                self.bounds.setdefault((second, first), Bounds()).narrow(symbol, 0.0)
        elif not self._sides_in(second):
            self._take_difference(first, symbol, _constant(second))

    def _take_difference(self, node: Node, symbol: str, value: float) -> None:
        is_absolute = False
        while node.kind == "call" and plain_name(node) in (*_ABSOLUTE, "seconds") and len(node.operands) == 1:
            is_absolute |= plain_name(node) in _ABSOLUTE
            node = node.operands[0]
        if (node.kind, node.value) != ("operator", "-") or not math.isfinite(value):
            return
        minuend, subtrahend = node.operands
        sides = self._sides_in(minuend), self._sides_in(subtrahend)
        if sides not in (({LEFT}, {RIGHT}), ({RIGHT}, {LEFT})):
            return
        is_right_first: bool = sides[0] == {RIGHT}
        halves: Halves = (subtrahend, minuend) if is_right_first else (minuend, subtrahend)
        bounds = self.bounds.setdefault(halves, Bounds())
        bounds.is_subtracted = True
        if is_absolute:
            if symbol in ("<", "<=", "=="):
                bounds.narrow("<=", value)
                bounds.narrow(">=", -value)
        elif is_right_first:
            bounds.narrow(symbol, value)
        else:
            bounds.narrow(_MIRRORED[symbol], -value)

    def _sides_in(self, node: Node) -> set[int | None]:
        return {self._sides[name] for name in columns_in(node, self._sides)}


def _comparisons(node: Node) -> Iterator[tuple[Node, str, Node]]:
    """Each comparison that is joined to the rest by `and` alone."""
    if node.kind == "operator" and node.value in ("and", "&"):
        for operand in node.operands:
            yield from _comparisons(operand)
    elif node.kind == "comparison":
        for symbol, (first, second) in zip(str(node.value).split(), pairwise(node.operands), strict=True):
            yield first, symbol, second


def _constant(node: Node) -> float:
    """A number, or a duration in seconds. Anything else is NaN."""
    value = node.value if node.kind == "constant" else evaluate(node, {}, 1)[0]
    if isinstance(value, pa.Scalar):
        value = value.as_py()
    if isinstance(value, str):
        nanoseconds = durations.nanoseconds_in(value)
        return math.nan if nanoseconds is None else nanoseconds / 1e9
    return float(value) if isinstance(value, int | float) and abs(value) < 1e300 else math.nan
