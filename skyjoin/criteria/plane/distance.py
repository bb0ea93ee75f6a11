"""Shapes within a distance of each other, or the nearest at any distance."""

from collections.abc import Iterator, Sequence

import numpy as np

from joiner import plane, predicates
from joiner.pairs import LEFT, Pairs
from skyjoin.criteria import crowds
from skyjoin.criteria.contract import AddedColumn, Criterion, Search
from skyjoin.geometry.contract import Reach
from skyjoin.geometry.plane import comparison
from skyjoin.geometry.plane.columns import PlaneColumns
from skyjoin.geometry.plane.geometry import shapes_of
from skyjoin.geometry.rows import Rows
from skyjoin.io.columns import crs
from skyjoin.io.sources.source import Source
from skyjoin.io.statistics import Statistics
from skyjoin.io.typed_json import plan_value
from skyjoin.settings import Settings


@plan_value
class WithinDistance(Criterion):
    search: Search
    distance: float | None
    unit: str | None = None
    """The name of the coordinates' unit, if it is known."""

    @classmethod
    def is_wanted(cls, settings: Settings, has_shapes: bool) -> bool:
        return True

    @classmethod
    def of(
        cls, settings: Settings, sources: Sequence[Source], digits: Sequence[str], search: Search
    ) -> Criterion:
        sides = comparison.resolve(sources, settings, digits)
        limit = None
        if settings.distance is not None:
            limit = comparison.limit_of(settings.distance, "--distance", sides[LEFT])
        if sides[LEFT].on_globe:
            return _on_sphere(sides, 180.0 if limit is None else min(limit, 180.0), search)
        system = sides[LEFT].compared_crs
        return cls(search, limit, crs.unit_name(system) if system else None)

    @property
    def _limit(self) -> float:
        return np.inf if self.distance is None else self.distance

    def added_columns(self) -> list[AddedColumn]:
        return [AddedColumn("distance")]

    def note(self, side: int) -> str:
        return f"; distances are in the system's unit, {self.unit}" if self.unit and side == LEFT else ""

    def anchors(self, rows: Rows) -> np.ndarray:
        """A point on each row."""
        return rows.derived(shapes_of).anchors()

    def landmark_side(self) -> int | None:
        """A row's nearest partners are no farther than its nearest in any sample of them."""
        return None if self.search.depth is None else 1 - self.search.owner

    def reach(self, side: int, rows: Rows, landmarks: Rows | None = None) -> Reach:
        if self.search.depth is None:
            return 0.0 if side == self.search.owner else self._limit
        if side != self.search.owner:
            return 0.0
        if not landmarks:
            return np.full(len(rows), self._limit)
        tree = landmarks.derived(self._index_of).for_nearest
        return tree.kth_distances(self.anchors(rows), self.search.depth, self._limit, rows.layers)

    def reach_of_groups(self, side: int, statistics: Statistics, partners: Rows) -> Reach:
        side_that_reaches = 1 - self.search.owner if self.search.depth is None else self.search.owner
        return self._limit if side == side_that_reaches else 0.0

    def pairs(self, left: Rows, right: Rows) -> Iterator[Pairs]:
        sides, owner = (left, right), self.search.owner
        a, b = shapes = [rows.derived(shapes_of) for rows in sides]

        def within(reaches: tuple[Reach, Reach]) -> Iterator[Pairs]:
            for found in plane.nearby_pairs(a, b, reaches, self.search.index):
                yield Pairs(*found).where(found[2] <= self._limit)

        def in_crowd() -> Iterator[Pairs]:
            for i, j in crowds.candidates(
                self.search, sides, self._index_of, shapes[owner].anchors(), self._limit, 0.0
            ):
                apart = predicates.distances(a, b, i, j)
                yield Pairs(i, j, apart).where(apart <= self._limit)

        if a.all_points and b.all_points:
            if self.distance is None:
                return in_crowd()
            return crowds.unless_crowded(self.search, sides, within((0.0, self._limit)), in_crowd)
        if self.search.depth is None:
            return within((0.0, self._limit))
        kept = np.arange(len(sides[1 - owner]))
        if shapes[1 - owner].all_points:
            kept, partners = sides[1 - owner].derived(self._without_repeats)
            sides = (left, partners) if owner == LEFT else (partners, right)
            a, b = (rows.derived(shapes_of) for rows in sides)
        reach = self.reach(owner, sides[owner], sides[1 - owner])
        found = within((reach, 0.0) if owner == LEFT else (0.0, reach))
        return (batch.renumbered(1 - owner, kept) for batch in found)

    def _index_of(self, rows: Rows) -> crowds.Index:
        anchors = self.anchors(rows)
        return crowds.index_of(anchors, anchors, rows, self.search)

    def _without_repeats(self, points: Rows) -> tuple[np.ndarray, Rows]:
        """Of points at one position, only the first few can be anyone's nearest."""
        kept = crowds.without_repeats(points.derived(shapes_of).boxes.low, points, self.search)
        return kept, points.take(kept)


def _on_sphere(sides: Sequence[PlaneColumns], limit_deg: float, search: Search) -> Criterion:
    """The criterion of `xmatch --radius`, so that both commands give one `sep_m`."""
    from skyjoin.criteria.sky.base import Separation
    from skyjoin.criteria.sky.radius import WithinRadius

    separation = Separation(limit_deg, "sep_m", "m", comparison.metres_per_degree(sides[LEFT]))
    has_shapes = tuple(isinstance(side.position, str) for side in sides)
    if not any(has_shapes):
        return WithinRadius(search, separation)
    from skyjoin.criteria.sky.shapes import NearShapes

    return NearShapes(search, separation, has_shapes=has_shapes)
