"""Working out a result's computed columns, each once, on one batch of rows."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from skyjoin.engine.plan import Plan
from skyjoin.errors import UsageError
from skyjoin.io.sources.blocks import has_decimal_comma
from skyjoin.results.columns import OutputColumn, field_of
from skyjoin.results.formulas import Formula


class Evaluator:
    """`read` gives the values of any column that is not computed. Formulas name the `inputs`.

    `computed` holds the values that are known already, and gains the new ones.
    """

    def __init__(
        self,
        plan: Plan,
        inputs: Sequence[OutputColumn],
        read: Callable[[OutputColumn], pa.Array],
        rows: int,
        computed: dict[Formula, pa.Array],
    ) -> None:
        self._plan, self._read, self._rows = plan, read, rows
        self._inputs = {column.name: column for column in inputs}
        self._known = computed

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
        return condition.expression.keeps(*self._arguments(condition))

    def _not_computed(self, formula: Formula) -> list[OutputColumn]:
        inputs = (self._inputs[name] for name in formula.inputs)
        return [column for column in inputs if column.formula and column.formula not in self._known]

    def _computed(self, column: OutputColumn, formula: Formula) -> pa.Array:
        values = formula.expression.values(*self._arguments(formula))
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
