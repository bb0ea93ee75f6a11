"""Rows within some multiple of their combined position errors."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from joiner import sphere
from joiner.pairs import LEFT, Pairs
from skyjoin.criteria import crowds
from skyjoin.criteria.contract import Search
from skyjoin.criteria.sky import axes
from skyjoin.criteria.sky.axes import Axes
from skyjoin.criteria.sky.base import Separation, SkyCriterion
from skyjoin.criteria.sky.motion import Motion
from skyjoin.geometry.contract import Located, Reach
from skyjoin.geometry.rows import Rows
from skyjoin.geometry.sky.finder import Finder
from skyjoin.io.sources.blocks import Block
from skyjoin.io.statistics import Statistics
from skyjoin.io.typed_json import plan_value
from skyjoin.settings import Settings

_DEFAULT_SIGMA = 3.0


@plan_value
class WithinErrors(SkyCriterion):
    search: Search
    separation: Separation
    motions: tuple[Motion | None, ...]
    errors: tuple[Axes, ...]
    """Each side's."""
    sigma: float

    @classmethod
    def is_wanted(cls, settings: Settings, has_shapes: bool) -> bool:
        return any(side.err is not None for side in settings.inputs)

    @classmethod
    def own_fields(cls, settings: Settings, finders: Sequence[Finder]) -> tuple[object, ...]:
        errors = tuple(axes.errors_of(finder) or Axes("circle", (0.0,)) for finder in finders)
        return errors, _DEFAULT_SIGMA if settings.sigma is None else settings.sigma

    def columns(self, side: int) -> list[str]:
        return super().columns(side) + self.errors[side].columns

    def read(self, side: int, block: Block, located: Located) -> Located:
        """A blank error counts as the one that reaches the radius."""
        limit_deg = self.separation.limit_deg
        unknown_deg = limit_deg / (self.sigma or 1) if limit_deg < 180 else None
        return self.errors[side].read(block, super().read(side, block, located), "error", unknown_deg)

    def reach_deg(self, side: int, rows: Rows) -> Reach:
        return np.minimum(self.sigma * self.errors[side].majors_deg(rows), self.separation.limit_deg)

    def greatest_reach_deg(self, side: int) -> float | None:
        if (greatest_deg := self.errors[side].greatest_deg) is not None:
            return self.sigma * greatest_deg
        return self.separation.limit_deg if self.separation.limit_deg < 180 else None

    def greatest_reaches_deg(self, side: int, statistics: Statistics) -> Reach:
        if self.separation.limit_deg < 180:
            # Statistics do not show a NaN, whose row reaches the radius.
            return super().greatest_reaches_deg(side, statistics)
        return np.asarray(np.fmin(self.sigma * self.errors[side].greatest_in_groups_deg(statistics), 180))

    def greatest_separation_deg(self, reaches_deg: Sequence[float]) -> float:
        return min(math.hypot(*reaches_deg), self.separation.limit_deg)

    def pairs(self, left: Rows, right: Rows) -> Iterator[Pairs]:
        found = self.within_circles(left, right)
        if self.search.depth is None or any("speed" in rows for rows in (left, right)):
            return found
        return crowds.unless_crowded(self.search, (left, right), found, lambda: self._in_crowd(left, right))

    def _in_crowd(self, left: Rows, right: Rows) -> Iterator[Pairs]:
        """If a row's nearest few would match it whatever their errors, they are the ones that it wants."""
        assert self.search.depth
        owner, cap_deg = self.search.owner, self.separation.limit_deg
        owners, partners = (left, right)[owner], (left, right)[1 - owner]
        least_reach_deg = np.min(self.reach_deg(1 - owner, partners))
        sure_deg = np.minimum(np.hypot(self.reach_deg(owner, owners), least_reach_deg), cap_deg)
        vectors, slack = sphere.unit_vectors(owners["ra"], owners["dec"]), sphere.VECTOR_ERROR[np.float64]
        tree = partners.derived(self._index_of).for_nearest
        chords = tree.kth_distances(vectors, self.search.depth, np.inf, owners.layers)
        is_sure = sphere.angles_deg(chords * (1 + 1e-6) + 2 * slack) < sure_deg

        def sides_with(rows: np.ndarray) -> tuple[Rows, Rows]:
            return (owners.take(rows), partners) if owner == LEFT else (partners, owners.take(rows))

        if len(sure := np.flatnonzero(is_sure)):
            sides, points = sides_with(sure), vectors.take(sure, axis=1)
            a, b = (sphere.Sources(rows["ra"], rows["dec"]) for rows in sides)
            for i, j in crowds.candidates(self.search, sides, self._index_of, points, np.inf, slack):
                yield self.kept(i, j, sphere.separations_of(a, b, i, j), cap_deg).renumbered(owner, sure)
        if len(others := np.flatnonzero(~is_sure)):
            yield from (batch.renumbered(owner, others) for batch in self.within_circles(*sides_with(others)))

    def _index_of(self, rows: Rows) -> crowds.Index:
        vectors = sphere.unit_vectors(rows["ra"], rows["dec"])
        return crowds.index_of(vectors, np.stack([rows["ra"], rows["dec"]]), rows, self.search)

    def within_circles(self, left: Rows, right: Rows) -> Iterator[Pairs]:
        """Every pair that is within its errors, each taken as a circle of its major axis."""
        reaches, cap_deg = (
            [self.reach_deg(*side) for side in enumerate((left, right))],
            self.separation.limit_deg,
        )
        a, b = np.broadcast_to(reaches[0], len(left)), np.broadcast_to(reaches[1], len(right))
        return self.pairs_within(
            (left, right), reaches, lambda i, j: np.minimum(np.hypot(a[i], b[j]), cap_deg)
        )
