"""Shapes within a distance of each other, or the nearest at any distance."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np

from joiner import nearest, plane
from joiner.pairs import LEFT, RIGHT, Pairs
from joiner.shapes import Shapes
from skyjoin.criteria.contract import AddedColumn, Criterion, Search
from skyjoin.geometry.contract import Reach
from skyjoin.geometry.plane.geometry import shapes_of
from skyjoin.geometry.rows import Rows
from skyjoin.io.sources.source import Source
from skyjoin.io.typed_json import plan_value
from skyjoin.settings import Settings


@plan_value
class WithinDistance(Criterion):
    search: Search
    distance: float | None

    @classmethod
    def is_wanted(cls, settings: Settings) -> bool:
        return True

    @classmethod
    def of(cls, settings: Settings, sources: Sequence[Source], digits: Sequence[str], search: Search) -> Self:
        return cls(search, settings.distance)

    @property
    def _limit(self) -> float:
        return np.inf if self.distance is None else self.distance

    def added_columns(self) -> list[AddedColumn]:
        return [AddedColumn("distance")]

    def landmark_side(self) -> int | None:
        """A row's nearest partners are no farther than its nearest in any sample of them."""
        return None if self.search.depth is None else 1 - self.search.owner

    def reach(self, side: int, rows: Rows, landmarks: Rows | None = None) -> Reach:
        if self.search.depth is None:
            return 0.0 if side == self.search.owner else self._limit
        if side != self.search.owner:
            return 0.0
        bound = landmarks.derived(self._bound) if landmarks else self._bound(None)
        return np.asarray(np.minimum(bound.distances(rows.derived(shapes_of).anchors()), self._limit))

    def pairs(self, left: Rows, right: Rows) -> Iterator[Pairs]:
        sides, owner = [left, right], self.search.owner
        if self.search.depth is None:
            return self._within([rows.derived(shapes_of) for rows in sides], (0.0, self._limit))
        partners, kept = sides[1 - owner], np.arange(len(sides[1 - owner]))
        if partners.derived(shapes_of).all_points:
            kept, partners = partners.derived(self._without_repeats)
        sides[1 - owner], reach = partners, self.reach(owner, sides[owner], partners)
        shapes = [rows.derived(shapes_of) for rows in sides]
        found = self._within(shapes, (reach, 0.0) if owner == LEFT else (0.0, reach))
        return (batch.renumbered(1 - owner, kept) for batch in found)

    def _within(self, sides: Sequence[Shapes], reaches: tuple[Reach, Reach]) -> Iterator[Pairs]:
        for found in plane.nearby_pairs(sides[LEFT], sides[RIGHT], reaches, self.search.index):
            yield Pairs(*found).where(found[2] <= self._limit)

    def _bound(self, partners: Rows | None) -> nearest.NeighbourBound:
        anchors = partners.derived(shapes_of).anchors() if partners else np.zeros((2, 0))
        return nearest.NeighbourBound(anchors, self.search.depth or 1)

    def _without_repeats(self, points: Rows) -> tuple[np.ndarray, Rows]:
        """Of points at one position, only the first few can be anyone's nearest."""
        kept = nearest.first_of_equals(
            points.derived(shapes_of).boxes.low, points.ids, self.search.depth or 1
        )
        return kept, points.take(kept)
