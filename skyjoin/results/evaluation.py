"""Working out a result's computed columns, each once, on one batch of rows."""

from collections.abc import Callable, Mapping

import numpy as np
import pyarrow as pa

from skyjoin.engine.plan import Plan
from skyjoin.engine.shuffle.messaging import SIDE_KINDS
from skyjoin.errors import UsageError
from skyjoin.expressions.evaluation import Expression
from skyjoin.geometry.functions import reading
from skyjoin.geometry.functions.evaluator import ShapesOfColumns
from skyjoin.geometry.functions.reading import ShapeReading, Surface
from skyjoin.io.sources.blocks import has_decimal_comma
from skyjoin.results.columns import ADDED, OutputColumn, field_of
from skyjoin.results.description import Description
from skyjoin.results.formulas import Formula


class Evaluator:
    """`read` gives the values of any column that is not computed. Formulas name the `inputs`.

    `computed` holds the values that are known already, and gains the new ones. `fields` has the tags of
    added columns that are not yet declared.
    """

    def __init__(
        self,
        plan: Plan,
        inputs: Mapping[str, OutputColumn],
        read: Callable[[OutputColumn], pa.Array],
        rows: int,
        computed: dict[Formula, pa.Array],
        fields: Mapping[str, pa.Field] | None = None,
    ) -> None:
        self._plan, self._read, self._rows = plan, read, rows
        self._inputs = inputs
        self._known, self._fields = computed, fields or {}

    def values(self, column: OutputColumn) -> pa.Array:
        if not column.formula:
            return self._read(column)
        # A chain of aliases may be longer than Python lets calls nest.
        pending = [column]
        while pending:
            formula = pending[-1].formula
            if formula is None or formula in self._known:
                pending.pop()
            elif waiting := self._not_computed(formula):
                pending += waiting
            else:
                self._known[formula] = self._computed(pending.pop(), formula)
        return self._known[column.formula]

    def keeps(self, condition: Formula) -> np.ndarray:
        """Where the condition is true."""
        return self._expression(condition).keeps(*self._arguments(condition))

    def surface_of(self, formula: Formula) -> Surface | None:
        """What the formula's shapes are drawn on, or None if it gives no shapes."""
        if not self._expression(formula).gives_shapes:
            return None
        return self._shapes_of(formula).surface_of(formula.expression.tree)

    def _expression(self, formula: Formula) -> Expression:
        return formula.expression.with_shapes(self._shapes_of(formula))

    def _shapes_of(self, formula: Formula) -> ShapesOfColumns:
        inputs = dict(zip(formula.names, formula.inputs, strict=True))
        return ShapesOfColumns(inputs, lambda name: self._reading_of(self._inputs[inputs[name]]))

    def _reading_of(self, column: OutputColumn) -> ShapeReading:
        plan = self._plan
        positions = [side.position for side in plan.sides]
        if column.formula and not column.declared:
            surface = self.surface_of(column.formula)
            return ShapeReading(surface, surface.crs, holds_shapes=True) if surface else ShapeReading()
        if (
            column.origin == ADDED
            and column.field.startswith("key ")
            and isinstance(plan.output, Description)
        ):
            # A side's shape is read as that side's, also where it is what the rows are grouped by.
            assert plan.output.aggregation
            key = plan.output.aggregation.keys[int(column.field.removeprefix("key "))]
            column = key if key.origin in SIDE_KINDS else column
        if column.origin in SIDE_KINDS:
            return reading.of_input(field_of(plan, column), positions, SIDE_KINDS.index(column.origin))
        if column.origin == ADDED and column.field in self._fields:
            return reading.of_field(self._fields[column.field], positions)
        return reading.of_field(field_of(plan, column), positions)

    def _not_computed(self, formula: Formula) -> list[OutputColumn]:
        inputs = (self._inputs[name] for name in formula.inputs)
        return [column for column in inputs if column.formula and column.formula not in self._known]

    def _computed(self, column: OutputColumn, formula: Formula) -> pa.Array:
        values = self._expression(formula).values(*self._arguments(formula))
        if not column.declared:
            return values
        expected = field_of(self._plan, column).type
        try:
            return values.cast(expected)
        except pa.ArrowException:
            raise UsageError(
                f"{formula.option}: {column.name!r} is {expected} in the first rows and {values.type} in "
                "later ones. A function must keep to one type; ffitskw takes the type of its third argument, "
                "the default."
            ) from None

    def _arguments(self, formula: Formula) -> tuple[Callable[[str], pa.Array], int, Callable[[str], bool]]:
        columns = {name: self._inputs[own] for name, own in zip(formula.names, formula.inputs, strict=True)}
        return (
            lambda name: self.values(columns[name]),
            self._rows,
            lambda name: has_decimal_comma(field_of(self._plan, columns[name])),
        )
