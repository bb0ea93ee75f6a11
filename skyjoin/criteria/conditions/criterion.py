"""The pairs of another criterion that also have equal keys, and meet a condition.

Keys, and bins along each window, become the rows' layers. The other criterion's index keeps layers apart, so
most rejected pairs are never made.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple, Self

import msgspec
import numpy as np
import pyarrow as pa

from joiner.pairs import LEFT, RIGHT, Pairs
from skyjoin import arrays
from skyjoin.criteria.conditions.layers import NO_LAYER, Layering
from skyjoin.criteria.conditions.rules import MATCH_IF, Rules
from skyjoin.criteria.contract import SCORE, AddedColumn, Attributes, Criterion, Search, UnusableRowsError
from skyjoin.errors import UsageError
from skyjoin.expressions.evaluation import Expression
from skyjoin.expressions.shapes import UnusableShapeError
from skyjoin.geometry.choice import Position
from skyjoin.geometry.contract import Located, Reach
from skyjoin.geometry.rows import LAYER, Rows
from skyjoin.io.sources.blocks import Block, has_decimal_comma
from skyjoin.io.sources.source import Source
from skyjoin.io.typed_json import plan_value
from skyjoin.settings import ERRORS, Settings


class _Partners(NamedTuple):
    """The rows that the owner's rows choose from, with their layers."""

    layering: Layering
    rows: Rows


@plan_value
class WithConditions(Criterion):
    """A row carries what the rules read of it in each of its roles, as the left or right row of a pair.

    Its role is its side, unless both orders are tried.
    """

    inner: Criterion
    rules: Rules
    owner: int
    added: tuple[AddedColumn, ...]

    @classmethod
    def is_wanted(cls, settings: Settings, has_shapes: bool) -> bool:
        return settings.on is not None or settings.match_if is not None

    @classmethod
    def check(cls, settings: Settings) -> None:
        bounds = [settings.radius, settings.distance, settings.predicate, settings.by]
        bounds += [getattr(side, name) for side in settings.inputs for name in (*ERRORS, "semiaxes")]
        if settings.match_if is not None and settings.find.startswith("nearest") and not any(bounds):
            option = "--radius" if settings.command == "xmatch" else "--distance or --predicate"
            raise UsageError(
                f"{MATCH_IF} needs {option}, to bound the pairs that it is tried on. "
                "For the nearest row of the same key, however far, give --on alone."
            )

    @classmethod
    def of(cls, settings: Settings, sources: Sequence[Source], digits: Sequence[str], search: Search) -> Self:
        raise NotImplementedError("`around` makes one, from the criterion that the other options ask for")

    @classmethod
    def around(
        cls,
        kind: type[Criterion],
        settings: Settings,
        sources: Sequence[Source],
        digits: Sequence[str],
        search: Search,
        positions: Sequence[Position],
    ) -> Self:
        inner = kind.of(settings, sources, digits, search)
        added = tuple(inner.added_columns())
        rules = Rules.of(settings, sources, added, search.only_connects, positions)
        if rules.condition and (search.depth or search.only_connects):
            # The nearest row may fail the condition, and so no pair may be spared.
            every_pair = msgspec.structs.replace(search, depth=None, only_connects=False)
            inner = kind.of(settings, sources, digits, every_pair)
        return cls(inner, rules, search.owner, added)

    @property
    def by_position(self) -> Criterion:
        return self.inner

    def added_columns(self) -> list[AddedColumn]:
        return list(self.added)

    def measure(self, left: Rows, right: Rows, pairs: Pairs) -> dict[str, np.ndarray | pa.Array]:
        return self.inner.measure(left, right, pairs)

    def landmark_side(self) -> int | None:
        return self.inner.landmark_side()

    def note(self, side: int) -> str:
        on = ", ".join(key[side] for key in self.rules.on)
        return self.inner.note(side) + (f"; on {on}" if on else "")

    def columns(self, side: int) -> list[str]:
        return self.inner.columns(side) + self._own_columns(side)

    def typed_columns(self, side: int) -> list[str]:
        return self.inner.typed_columns(side) + self._own_columns(side)

    def _own_columns(self, side: int) -> list[str]:
        roles = (LEFT, RIGHT) if self.rules.in_either_order else (side,)
        return [name for role in roles for name in self.rules.columns[role]]

    def with_types(self, sources: Sequence[Source]) -> Self:
        rules = self.rules.with_types(sources, self.added)
        return replace(self, inner=self.inner.with_types(sources), rules=rules)

    def read(self, side: int, block: Block, located: Located) -> Located:
        return self.inner.read(side, block, located)

    def attributes(self, side: int, block: Block, chosen: np.ndarray) -> Attributes | None:
        if not self.rules.schemas:
            # The prescan that finds the types reads rows too.
            return None
        rows = np.flatnonzero(chosen)
        try:
            if not self.rules.tries_both_orders:
                return self._attributes_as(side, block, rows)
            as_left, as_right = (self._attributes_as(role, block, rows) for role in (LEFT, RIGHT))
        except UnusableShapeError as error:
            row_id = int(block.ids[rows[error.args[1]]])
            raise UnusableRowsError(f"<{side}>: {error}", row_id, row_id) from None
        columns = as_left.columns | as_right.columns
        for role, own in enumerate((as_left, as_right)):
            columns[f"{role} can pair"] = own.can_pair.astype(np.uint8)
        return Attributes(columns, as_left.can_pair | as_right.can_pair)

    def _attributes_as(self, role: int, block: Block, rows: np.ndarray) -> Attributes:
        rules, schema = self.rules, self.rules.schema(role)
        table = pa.RecordBatch.from_arrays(
            [block.typed_rows(name, rows) for name in schema.names], schema=schema
        )
        columns: dict[str, np.ndarray | pa.Array] = {}
        can_pair = np.ones(len(rows), bool)
        for number, key in enumerate(rules.keys):
            values = key.values(role, table)
            if values.null_count:
                can_pair &= arrays.flags(values.is_valid())
                values = values.fill_null(0 if values.type == pa.int64() else b"")
            columns[f"{role} key {number}"] = values
        for number, window in enumerate(rules.windows):
            places = window.places(role, table)
            can_pair &= ~np.isnan(places)
            columns[f"{role} window {number}"] = np.nan_to_num(places)
        for operand in rules.operands.values():
            if operand.side == role:
                columns[f"{role} column {operand.field}"] = table[operand.field]
        return Attributes(columns, can_pair)

    def keys(self, side: int, rows: Rows) -> list[pa.Array]:
        keys = zip(self.rules.keys, self._keys(side, rows), strict=True)
        return [values for key, values in keys if key.is_symmetric or not self.rules.tries_both_orders]

    def windows(self, side: int, rows: Rows) -> list[tuple[np.ndarray, np.ndarray]]:
        """The owner's rows are points, so that they are not copied."""
        return [
            (places, places) if side == self.owner else (places - 0.5, places + 0.5)
            for window, places in zip(self.rules.windows, self._places(side, rows), strict=True)
            if window.is_symmetric or not self.rules.tries_both_orders
        ]

    def _keys(self, role: int, rows: Rows) -> list[pa.Array]:
        return [rows.batch[f"{role} key {number}"] for number in range(len(self.rules.keys))]

    def _places(self, role: int, rows: Rows) -> list[np.ndarray]:
        return [rows[f"{role} window {number}"] for number in range(len(self.rules.windows))]

    def reach(self, side: int, rows: Rows, landmarks: Rows | None = None) -> Reach:
        """Only the landmarks of a row's own key bound its search."""
        if not landmarks or side != self.owner:
            return self.inner.reach(side, rows, landmarks)
        partners = landmarks.derived(self._partners)
        layers = partners.layering.of(self._keys(side, rows))
        return self.inner.reach(side, rows.with_column(LAYER, layers), partners.rows)

    def pairs(self, left: Rows, right: Rows) -> Iterator[Pairs]:
        """Where both orders are tried, a pair that passes in both comes twice."""
        if not self.rules.tries_both_orders:
            yield from self._in_order(left, right)
            return
        for first, second in ((left, right), (right, left)):
            i, j = np.flatnonzero(first[f"{LEFT} can pair"]), np.flatnonzero(second[f"{RIGHT} can pair"])
            for found in self._in_order(first.without_payload().take(i), second.without_payload().take(j)):
                ends = i[found.left], j[found.right]
                yield Pairs(*ends, found.score) if first is left else Pairs(ends[1], ends[0], found.score)

    def _in_order(self, left: Rows, right: Rows) -> Iterator[Pairs]:
        if not (len(left) and len(right)):
            return
        for found in self._candidates(left, right):
            if self.rules.expression and len(found.left):
                found = found.where(self._where_true(self.rules.expression, left, right, found))
            yield found

    def _candidates(self, left: Rows, right: Rows) -> Iterator[Pairs]:
        """The other criterion's pairs that have equal keys, and are in or near each window."""
        if not (self.rules.keys or self.rules.windows):
            yield from self.inner.pairs(left, right)
            return
        owner, sides = self.owner, [left, right]
        owners, partners = sides[owner].without_payload(), sides[1 - owner].derived(self._partners)
        sides[1 - owner] = partners.rows
        first_bins = [np.floor(places - 0.5).astype(np.int64) for places in self._places(owner, owners)]
        # A window meets two bins.
        for steps in product((0, 1), repeat=len(first_bins)):
            bins = [pa.array(first + step) for first, step in zip(first_bins, steps, strict=True)]
            layers = partners.layering.of(self._keys(owner, owners) + bins)
            searching = np.flatnonzero(layers != NO_LAYER)
            if not len(searching):
                continue
            sides[owner] = owners.with_column(LAYER, layers) if partners.layering.count > 1 else owners
            if len(searching) < len(owners):
                sides[owner] = sides[owner].take(searching)
            for found in self.inner.pairs(*sides):
                found = found.renumbered(owner, searching)
                yield found.where(
                    layers.take(found[owner]) == partners.layering.layers.take(found[1 - owner])
                )

    def _partners(self, rows: Rows) -> _Partners:
        role = 1 - self.owner
        bins = [pa.array(np.floor(places).astype(np.int64)) for places in self._places(role, rows)]
        layering = Layering(self._keys(role, rows) + bins)
        return _Partners(layering, rows.without_payload().with_column(LAYER, layering.layers))

    def _where_true(self, condition: Expression, left: Rows, right: Rows, pairs: Pairs) -> np.ndarray:
        values = self._operands(condition, left, right, pairs)
        try:
            return condition.keeps(values.__getitem__, len(pairs.left), self._has_commas)
        except UnusableShapeError as error:
            ids = int(left.ids[pairs.left[error.args[1]]]), int(right.ids[pairs.right[error.args[1]]])
            raise UnusableRowsError(f"<0> and <1>: {error}", *ids) from None

    def _operands(self, expression: Expression, left: Rows, right: Rows, pairs: Pairs) -> dict[str, pa.Array]:
        values, added = {}, {SCORE: pairs.score}
        for name in expression.columns:
            operand = self.rules.operands[name]
            if operand.side is not None:
                column = (left, right)[operand.side].batch[f"{operand.side} column {operand.field}"]
                values[name] = arrays.copy_rows(column, pairs[operand.side])
                continue
            if operand.field not in added:
                added |= self.inner.measure(left, right, pairs)
            values[name] = pa.array(added[operand.field])
        return values

    def _has_commas(self, name: str) -> bool:
        operand = self.rules.operands[name]
        return operand.side is not None and has_decimal_comma(
            self.rules.schema(operand.side).field(operand.field)
        )
