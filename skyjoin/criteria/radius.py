"""Rows within one angle of each other."""

from collections.abc import Iterator, Sequence

import numpy as np

from joiner import nearest, sphere
from joiner.pairs import LEFT, RIGHT, Pairs
from skyjoin.criteria.contract import Search
from skyjoin.criteria.motion import Motion
from skyjoin.criteria.sky import Separation, SkyCriterion
from skyjoin.errors import UsageError
from skyjoin.geometry.contract import Reach
from skyjoin.geometry.rows import Rows
from skyjoin.io.typed_json import plan_value
from skyjoin.settings import Settings

# Past this many pairs a row, a search for the nearest first bounds how far each row need look.
_CROWD_PAIRS_PER_ROW = 4


@plan_value
class WithinRadius(SkyCriterion):
    search: Search
    separation: Separation
    motions: tuple[Motion | None, ...] = (None, None)

    @classmethod
    def is_wanted(cls, settings: Settings) -> bool:
        if settings.radius is None:
            raise UsageError("Give --radius, such as --radius 1arcsec, or position errors with --err.")
        if settings.sigma is not None:
            raise UsageError("--sigma needs position errors. Give --err.")
        return True

    def greatest_reach_deg(self, side: int) -> float:
        return 0.0 if side == self.search.owner else self.separation.limit_deg

    def reach_deg(self, side: int, rows: Rows) -> Reach:
        return self.greatest_reach_deg(side)

    def pairs(self, left: Rows, right: Rows) -> Iterator[Pairs]:
        found = self._within([left, right], [self.greatest_reach_deg(side) for side in (LEFT, RIGHT)])
        if self.search.depth is None:
            return found
        batches, allowance = [], _CROWD_PAIRS_PER_ROW * (len(left) + len(right)) + 100_000
        for batch in found:
            batches.append(batch)
            allowance -= len(batch.left)
            if allowance < 0:
                return self._nearest_in_crowd([left, right], self.search.depth)
        return iter(batches)

    def _within(self, sides: Sequence[Rows], reaches: Sequence[Reach]) -> Iterator[Pairs]:
        return self.pairs_within(sides, reaches, lambda i, j: self.separation.limit_deg)

    def _nearest_in_crowd(self, sides: list[Rows], depth: int) -> Iterator[Pairs]:
        owner = self.search.owner
        owners, partners = sides[owner], sides[1 - owner]
        kept = nearest.first_of_equals(np.stack([partners["ra"], partners["dec"]]), partners.ids, depth)
        partners = sides[1 - owner] = partners.take(kept)
        bound = nearest.NeighbourBound(sphere.unit_vectors(partners["ra"], partners["dec"]), depth)
        chord = bound.distances(sphere.unit_vectors(owners["ra"], owners["dec"]))
        reach = np.minimum(np.degrees(2 * np.arcsin(np.minimum(chord / 2, 1))), self.separation.limit_deg)
        for batch in self._within(sides, (reach, 0.0) if owner == LEFT else (0.0, reach)):
            yield batch.renumbered(1 - owner, kept)
