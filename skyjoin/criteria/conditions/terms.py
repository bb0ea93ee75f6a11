"""Expressions of one side's columns, such as each half of `a_1 == b_2`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import pyarrow as pa

from skyjoin.expressions.evaluation import Expression, columns_in
from skyjoin.expressions.operations import FUNCTIONS
from skyjoin.expressions.shapes import ShapeEvaluator
from skyjoin.expressions.syntax import Node
from skyjoin.io.sources.blocks import has_decimal_comma

Conversion = Callable[[pa.Array], pa.Array]
"""Turns a term's values into the form in which they are searched."""


@dataclass(frozen=True)
class Term:
    text: str
    option: str
    tree: Node
    """The part of the option's text that is this term."""
    columns: Mapping[str, str]
    """The input's column for each name that may stand in the tree."""
    of_shapes: ShapeEvaluator | None = None

    @property
    def columns_read(self) -> list[str]:
        return [self.columns[name] for name in columns_in(self.tree, self.columns)]

    def values(self, table: pa.RecordBatch) -> pa.Array:
        return self._evaluated(Expression(self.text, self.option, self.columns, self.tree), table)

    def converted(self, table: pa.RecordBatch, operator: str, conversion: Conversion) -> pa.Array:
        """What `conversion` makes of the values. Its errors are shown as those of the `operator`."""
        call = Node("call", operator, self.tree.position, (self.tree,))
        functions = {**FUNCTIONS, operator: conversion}
        return self._evaluated(Expression(self.text, self.option, self.columns, call, functions), table)

    def _evaluated(self, expression: Expression, table: pa.RecordBatch) -> pa.Array:
        if self.of_shapes:
            expression = expression.with_shapes(self.of_shapes)
        return expression.values(
            lambda name: table[self.columns[name]],
            len(table),
            lambda name: has_decimal_comma(table.schema.field(self.columns[name])),
        )

    def is_like(self, other: "Term") -> bool:
        """Whether both work out the same thing from the same columns, each of its own side."""
        return self._outline() == other._outline()

    def _outline(self) -> list[tuple[object, ...]]:
        outline: list[tuple[object, ...]] = []
        for node in self.tree.walk():
            value = node.value if node.kind == "constant" else self.columns.get(str(node.value), node.value)
            outline.append((node.kind, value, len(node.operands)))
        return outline
