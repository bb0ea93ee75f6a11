"""A size or an angle that each row has for itself: a column, or an expression of columns."""

import re
from collections.abc import Collection
from functools import cached_property
from typing import Self

import msgspec
import numpy as np
import pyarrow as pa

from skyjoin import angles, arrays
from skyjoin.errors import UsageError
from skyjoin.expressions import evaluation, members, operations, shapes
from skyjoin.expressions.conversions import Conversion
from skyjoin.expressions.evaluation import Expression
from skyjoin.expressions.syntax import Node
from skyjoin.geometry import peek
from skyjoin.geometry.functions import reading
from skyjoin.geometry.functions.evaluator import ShapesOfColumns
from skyjoin.geometry.sky import bodies
from skyjoin.geometry.sky.columns import Measure
from skyjoin.geometry.sky.finder import Finder
from skyjoin.geometry.sky.positions import Reader
from skyjoin.io.columns.tags import CRS, UNIT, tag, tagged

_OPERATOR = re.compile(r"[-+*/%(`]")
_UNIT = re.compile(r"""(?s)(.*):\s*([^:()`]+)""")


class RowAmount(msgspec.Struct, frozen=True, dict=True):
    text: str
    """The column's name, or the expression."""
    per_degree: float
    columns: tuple[str, ...]
    option: str | None = None
    """The option that gave an expression. None for a plain column."""
    systems: dict[str, str | None] = {}
    """Each column's coordinate system, for functions of shapes. Only the first rows may declare it."""

    @classmethod
    def angle(cls, finder: Finder, text: str, option: str, default_unit: str | None) -> Self:
        """From `COLUMN[:UNIT]` or `EXPRESSION[:UNIT]`."""
        names = finder.source.schema.names
        with_unit = None if text in names else _UNIT.fullmatch(text)
        formula, unit = with_unit.groups() if with_unit else (text, None)
        if not _is_expression(formula, names):
            measure = finder.measure(text, option, angles.units_per_degree, default_unit)
            return cls(measure.column, measure.per_degree, (measure.column,))
        flag = f"--{option}{finder.digit}"
        columns = _checked_columns(finder, formula, flag)
        # An expression may or may not have changed the unit of its columns.
        declared = filter(None, (tag(finder.source.schema.field(name), UNIT) for name in columns))
        if unit is None and all(angles.units_per_degree(one) in (1, None) for one in declared):
            unit = default_unit
        per_degree = angles.units_per_degree(unit or "")
        if unit is None or per_degree is None:
            example = f"{formula}:{default_unit or 'arcsec'}"
            raise UsageError(f"{flag}: an expression needs an angle's unit. Give one, as in {example}.")
        if angles.is_length(unit):
            bodies.refuse_length_off_earth(f"{flag}: {formula!r} in {unit}", [finder.site()])
        return cls(formula, per_degree, columns, flag, _systems_of(finder, formula, columns))

    @classmethod
    def number(cls, finder: Finder, text: str, option: str) -> Self:
        """From a column or an expression that has no unit."""
        if _is_expression(text, finder.source.schema.names):
            flag = f"--{option}{finder.digit}"
            columns = _checked_columns(finder, text, flag)
            return cls(text, 1, columns, flag, _systems_of(finder, text, columns))
        column = finder.numbers(text, option)
        return cls(column, 1, (column,))

    @cached_property
    def _expression(self) -> Expression:
        return Expression(self.text, str(self.option), self.columns)

    def degrees(self, reader: Reader) -> np.ndarray:
        """Each row's value, with NaN for a blank."""
        if self.option is None:
            return reader.degrees(Measure(self.text, None, self.per_degree), np.nan)
        block, kept_as_text = reader.block, _read_as_text(self._expression)

        def operand(name: str) -> pa.Array:
            column = block.column(name)
            if name in kept_as_text or not arrays.is_text(column.type):
                return column
            return pa.array(reader.degrees(Measure(name, None, 1), np.nan), from_pandas=True)

        fields = (tagged(field, CRS, self.systems.get(field.name)) for field in block.schema)
        found = _with_shapes(self._expression, pa.schema(fields)).values(
            operand, len(block), block.has_commas
        )
        values = arrays.numbers(found.cast(pa.float64(), safe=False))
        self.reject(reader, np.isinf(values), "is not finite")
        return np.where(np.isinf(values), np.nan, values / self.per_degree)

    def reject(self, reader: Reader, rows: np.ndarray, problem: str) -> None:
        """Take those rows as malformed, for a problem with their value."""
        if self.option is None:
            reader.reject(rows, self.text, problem)
        else:
            reader.faults = (
                dict.fromkeys(np.flatnonzero(rows).tolist(), f"{self.text} {problem}") | reader.faults
            )


def _is_expression(text: str, names: Collection[str]) -> bool:
    """A column's name comes first, however much it looks like arithmetic."""
    if text.lower() in (name.lower() for name in names):
        return False
    return bool(_OPERATOR.search(text) or members.owner_of(text, names))


def _checked_columns(finder: Finder, text: str, flag: str) -> tuple[str, ...]:
    """The columns that an expression reads. A trial on no rows finds mistakes before any work."""
    schema = finder.source.schema
    expression = Expression(text, flag, schema.names)
    if not expression.columns:
        raise UsageError(f"{flag}: {text!r} names no column. Write a constant as 0.5arcsec.")
    kept_as_text = _read_as_text(expression)

    def no_rows(name: str) -> pa.Array:
        kind = schema.field(name).type
        return pa.array([], pa.float64() if arrays.is_text(kind) and name not in kept_as_text else kind)

    kind = _with_shapes(expression, schema).values(no_rows, 0).type
    if not any(test(kind) for test in (pa.types.is_floating, pa.types.is_integer, pa.types.is_null)):
        raise UsageError(f"{flag}: {text!r} gives values of type {kind}, and no numbers.")
    return tuple(expression.columns)


def _systems_of(finder: Finder, text: str, columns: Collection[str]) -> dict[str, str | None]:
    if not shapes.are_called_in(text):
        return {}
    return {name: tag(peek.field_with_crs(finder.source, name), CRS) for name in columns}


def _with_shapes(expression: Expression, schema: pa.Schema) -> Expression:
    return expression.with_shapes(
        ShapesOfColumns(schema.names, lambda name: reading.of_field(schema.field(name)))
    )


def _read_as_text(expression: Expression) -> set[str]:
    """The columns that it uses as text. Other text is read as numbers, with no prescan for its type."""
    found = set()
    for node in expression.tree.walk():
        if _takes_text(node):
            found |= {str(operand.value) for operand in node.operands if operand.kind == "name"}
        if node.kind == "name" and (owner := members.owner_of(str(node.value), expression.columns)):
            found.add(owner)
    return found


def _takes_text(node: Node) -> bool:
    if node.kind == "call":
        name = evaluation.plain_name(node)
        is_conversion = isinstance(operations.FUNCTIONS.get(name), Conversion)
        return is_conversion or name in operations.TEXT_FUNCTIONS or name in shapes.FUNCTIONS
    has_text = any(one.kind == "constant" and isinstance(one.value, str) for one in node.operands)
    return has_text and (node.kind == "comparison" or node.value == "in")
