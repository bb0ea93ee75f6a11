"""Points within a distance of each other in three dimensions, or the nearest at any distance."""

from collections.abc import Iterator

import numpy as np

from joiner import indexes, plane
from joiner.boxes import Boxes, Candidates, Layers
from joiner.pairs import Pairs
from skyjoin.criteria import crowds
from skyjoin.criteria.plane.distance import WithinDistance
from skyjoin.criteria.plane.predicate import ByPredicate
from skyjoin.errors import UsageError
from skyjoin.geometry.plane.volume import points_of
from skyjoin.geometry.rows import Rows
from skyjoin.io.typed_json import plan_value
from skyjoin.settings import Settings


@plan_value
class WithinDistanceInVolume(WithinDistance):
    @classmethod
    def is_wanted(cls, settings: Settings, has_shapes: bool) -> bool:
        return any(side.z for side in settings.inputs)

    @classmethod
    def check(cls, settings: Settings) -> None:
        if settings.measures or settings.by or ByPredicate.is_wanted(settings, True):
            raise UsageError(
                "--z is for distances between points. Give --distance or --find nearest, with no "
                "--predicate, --measures or --by."
            )

    def anchors(self, rows: Rows) -> np.ndarray:
        return rows.derived(points_of)

    def pairs(self, left: Rows, right: Rows) -> Iterator[Pairs]:
        sides, a, b = (left, right), self.anchors(left), self.anchors(right)

        def measured(candidates: Candidates) -> Iterator[Pairs]:
            for i, j in candidates:
                apart = np.sqrt(np.square(a.take(i, axis=1) - b.take(j, axis=1)).sum(axis=0))
                yield Pairs(i, j, apart).where(apart <= self._limit)

        def in_crowd() -> Iterator[Pairs]:
            own = (a, b)[self.search.owner]
            return measured(crowds.candidates(self.search, sides, self._index_of, own, self._limit, 0.0))

        if self.distance is None:
            return in_crowd()
        boxes = Boxes(a, a), plane.in_reach(Boxes(b, b), self.distance)
        nearby = indexes.candidates(*boxes, self.search.index, Layers.of(left.layers, right.layers))
        return crowds.unless_crowded(self.search, sides, measured(nearby), in_crowd)
