"""What `--on` and `--match-if` ask of a pair, checked against the inputs' columns and then their types."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import pyarrow as pa

from joiner.pairs import LEFT, RIGHT
from skyjoin import arrays
from skyjoin.criteria.conditions.conjuncts import Conjuncts, Halves
from skyjoin.criteria.conditions.keys import Key
from skyjoin.criteria.conditions.terms import Term
from skyjoin.criteria.conditions.windows import Window
from skyjoin.criteria.contract import AddedColumn
from skyjoin.errors import UsageError
from skyjoin.expressions import lists, shapes
from skyjoin.expressions.evaluation import Expression
from skyjoin.expressions.syntax import Node
from skyjoin.geometry import peek
from skyjoin.geometry.choice import Position
from skyjoin.geometry.functions import reading
from skyjoin.geometry.functions.evaluator import ShapesOfColumns
from skyjoin.io.columns import names as column_names
from skyjoin.io.sources.source import Source
from skyjoin.settings import Settings

MATCH_IF = "--match-if"
# Each window doubles the searches in a tile.
_MOST_WINDOWS = 3
_EQUALS = re.compile(r"==?(?=[^`]*(?:`[^`]*`[^`]*)*$)")
"""Outside backticks."""
_SIDES = (LEFT, RIGHT)
_ADDED_TYPES = {"double": pa.float64(), "integer": pa.int64(), "shape": pa.large_binary()}


@dataclass(frozen=True)
class Operand:
    """A column that the condition names."""

    side: int | None
    """None for one that the criterion adds."""
    field: str


@dataclass(frozen=True)
class Rules:
    on: tuple[tuple[str, str], ...]
    """Each key's left and right column or expression."""
    condition: str | None
    operands: dict[str, Operand]
    """By the names that the condition uses."""
    columns: tuple[tuple[str, ...], ...]
    """All that is read of each side."""
    in_either_order: bool
    positions: tuple[Position, ...]
    """Each side's, which say how functions of shapes read its columns."""
    schemas: tuple[bytes, ...] = ()
    """Of those columns, once their types are known."""

    @classmethod
    def of(
        cls,
        settings: Settings,
        sources: Sequence[Source],
        added: Sequence[AddedColumn],
        in_either_order: bool,
        positions: Sequence[Position],
    ) -> Self:
        names = [source.visible.schema.names for source in sources]
        on = tuple(
            (_key_text(left, sources[LEFT]), _key_text(right, sources[RIGHT]))
            for left, right in key_pairs(settings.on, [*names[LEFT], *names[RIGHT]])
        )
        operands = _operands_of(settings, names, added)
        columns = []
        for side in _SIDES:
            read = [name for key in on for name in _key_term(key[side], names[side]).columns_read]
            read += [operand.field for operand in operands.values() if operand.side == side]
            columns.append(tuple(dict.fromkeys(read)))
        return cls(
            on, settings.match_if, operands, tuple(columns), in_either_order, (positions[0], positions[-1])
        )

    def with_types(self, sources: Sequence[Source], added: Sequence[AddedColumn]) -> Self:
        """The rules are tried on no rows, so that a wrong type fails before any work."""
        schemas = map(self._schema_read, sources, self.columns)
        typed = replace(self, schemas=tuple(schema.serialize().to_pybytes() for schema in schemas))
        if typed.expression:
            added_types = {column.field: _ADDED_TYPES[column.kind] for column in added}
            no_values = {
                name: pa.nulls(0, added_types[one.field])
                if one.side is None
                else typed._no_rows(one.side)[one.field]
                for name, one in self.operands.items()
            }
            typed.expression.keeps(no_values.__getitem__, 0)
        for key in typed.keys:
            for side in _SIDES:
                key.values(side, typed._no_rows(side))
        return typed

    def _schema_read(self, source: Source, names: Sequence[str]) -> pa.Schema:
        """Functions of shapes need each column's coordinate system, which only its rows may declare."""
        texts = [self.condition or "", *(half for key in self.on for half in key)]
        if any(map(shapes.are_called_in, texts)):
            return pa.schema(peek.field_with_crs(source, name) for name in names)
        return pa.schema(map(source.schema.field, names))

    def spelled_keys(self) -> tuple[str, ...]:
        """The keys as `--on` takes them, with each column under its own name."""

        def spelled(side: int, text: str) -> str:
            return f"`{text}`" if text in self.columns[side] and not text.isidentifier() else text

        halves = ((spelled(LEFT, left), spelled(RIGHT, right)) for left, right in self.on)
        return tuple(left if left == right else f"{left}={right}" for left, right in halves)

    def schema(self, side: int) -> pa.Schema:
        return arrays.schema_from(self.schemas[side])

    def _no_rows(self, side: int) -> pa.RecordBatch:
        return pa.RecordBatch.from_pylist([], self.schema(side))

    @cached_property
    def expression(self) -> Expression | None:
        if not self.condition:
            return None
        return Expression(self.condition, MATCH_IF, self.operands).with_shapes(self._shapes_of_operands)

    @cached_property
    def _shapes_of_operands(self) -> ShapesOfColumns:
        def reading_of(name: str) -> reading.ShapeReading:
            operand = self.operands[name]
            if operand.side is None:
                return reading.of_measure(self.positions)
            return reading.of_input(
                self.schema(operand.side).field(operand.field), self.positions, operand.side
            )

        return ShapesOfColumns(self.operands, reading_of)

    def _on_term(self, text: str, side: int) -> Term:
        of_shapes = ShapesOfColumns.of_side(self.schema(side), self.positions, side)
        return replace(_key_term(text, self.columns[side]), of_shapes=of_shapes)

    @cached_property
    def keys(self) -> list[Key]:
        """Those of `--on`, and then the condition's equalities."""
        keys = []
        for left, right in self.on:
            terms = self._on_term(left, LEFT), self._on_term(right, RIGHT)
            keys.append(Key.exact(terms, self._types_of(terms)))
        for terms in map(self._terms_of, self._conjuncts.equalities if self._conjuncts else ()):
            if key := Key.for_equality(terms, self._types_of(terms)):
                keys.append(key)
        return keys

    @cached_property
    def windows(self) -> list[Window]:
        windows = []
        for halves, bounds in self._conjuncts.bounds.items() if self._conjuncts else ():
            if not bounds.is_subtracted or math.isinf(bounds.least) or math.isinf(bounds.greatest):
                continue
            terms = self._terms_of(halves)
            window = Window.of(terms, bounds.least, bounds.greatest, self._types_of(terms))
            if window:
                windows.append(window.in_either_order() if self.in_either_order else window)
        return windows[:_MOST_WINDOWS]

    @cached_property
    def tries_both_orders(self) -> bool:
        """Whether a pair that fails in one order may still be wanted, and pass, in the other."""
        is_symmetric = not self.condition and all(key.is_symmetric for key in self.keys)
        return self.in_either_order and not is_symmetric

    @cached_property
    def _conjuncts(self) -> Conjuncts | None:
        if not self.expression:
            return None
        return Conjuncts(self.expression.tree, {name: one.side for name, one in self.operands.items()})

    def _terms_of(self, halves: Halves) -> tuple[Term, Term]:
        columns = {name: operand.field for name, operand in self.operands.items()}
        left, right = (
            Term(str(self.condition), MATCH_IF, half, columns, self._shapes_of_operands) for half in halves
        )
        return left, right

    def _types_of(self, terms: tuple[Term, Term]) -> list[pa.DataType]:
        return [term.values(self._no_rows(side)).type for side, term in enumerate(terms)]


def key_pairs(on: Sequence[str] | None, names: Sequence[str]) -> list[tuple[str, str]]:
    """The left and right half of each key in `--on`. One of the columns' `names` is whole, however odd.

    >>> key_pairs(["night", " band=filter"], [])
    [('night', 'night'), ('band', 'filter')]
    """
    if on is None:
        return []
    pairs, text = [], ",".join(on)
    for item in [text] if text in names else lists.rejoined(on, names):
        halves = [item] if item in names else [half.strip() for half in _EQUALS.split(item)]
        if len(halves) > 2 or not all(halves):
            raise UsageError(f"--on {text!r} must be KEY or LEFT=RIGHT, or several such with commas between.")
        pairs.append((halves[0], halves[-1]))
    return pairs


def _key_text(given: str, source: Source) -> str:
    """A column's own name, or an expression that calls a function."""
    names = source.visible.schema.names
    if "(" not in given or given.strip("`").lower() in map(str.lower, names):
        return column_names.named(given.strip("`"), names, "--on", source.name)
    if not Expression(given, "--on", names).columns:
        raise UsageError(f"--on {given} is the same for every row. Name a column.")
    return given


def _key_term(text: str, names: Sequence[str]) -> Term:
    tree = Node("name", text, 0) if text in names else Expression(text, "--on", names).tree
    return Term(text, "--on", tree, {name: name for name in names})


def _operands_of(
    settings: Settings, names: Sequence[Sequence[str]], added: Sequence[AddedColumn]
) -> dict[str, Operand]:
    if settings.match_if is None:
        return {}
    known = {name + settings.suffixes[side]: Operand(side, name) for side in _SIDES for name in names[side]}
    suffix = settings.suffixes[RIGHT]
    taken = set(known)
    for column in added:
        # Among several catalogs, the result has it with the suffix.
        for spelled in (column._replace(name=column.name + suffix), column):
            known[spelled.beside(taken, suffix).name] = Operand(None, column.field)
    used = Expression(settings.match_if, MATCH_IF, known).columns
    on_the_left = {name + settings.suffixes[LEFT] for name in names[LEFT]}
    for name in used:
        if name in on_the_left and known[name].side != LEFT:
            raise UsageError(f"{MATCH_IF}: {name!r} names two columns. Choose other --suffixes.")
    return {name: known[name] for name in used}
