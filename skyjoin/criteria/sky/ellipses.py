"""Rows within some multiple of their combined error ellipses (Pineau et al. 2011)."""

from collections.abc import Iterator, Sequence

import numpy as np

from joiner import sphere
from joiner.pairs import Pairs
from skyjoin.criteria.sky.errors import WithinErrors
from skyjoin.criteria.sky.scored import Scored
from skyjoin.geometry.rows import Rows
from skyjoin.io.typed_json import plan_value
from skyjoin.settings import Settings


@plan_value
class WithinEllipses(Scored, WithinErrors):
    @classmethod
    def is_wanted(cls, settings: Settings, has_shapes: bool) -> bool:
        return any(side.err_ellipse or side.err_radec for side in settings.inputs)

    @property
    def score_name(self) -> str:
        return "sigmas"

    def pairs(self, left: Rows, right: Rows) -> Iterator[Pairs]:
        return self.rescored((left, right), self.within_circles(left, right), self.sigma)

    def scores(self, sides: Sequence[Rows], pairs: Pairs, ends: Sequence[np.ndarray]) -> np.ndarray:
        """Each covariance is taken along and across the line between the two, which holds at a pole."""
        one, other = (self.errors[side].of(rows, pairs[side]) for side, rows in enumerate(sides))
        turns = (
            one.off_axis(sphere.bearing_deg(*ends)),
            other.off_axis(sphere.bearing_deg(*ends[2:], *ends[:2])),
        )
        (a1, b1), (a2, b2) = ((own.major_deg**2, own.minor_deg**2) for own in (one, other))
        (s1, c1), (s2, c2), (s, c) = ((np.sin(t) ** 2, np.cos(t) ** 2) for t in (*turns, turns[0] - turns[1]))
        along, across = a1 * c1 + b1 * s1 + a2 * c2 + b2 * s2, a1 * s1 + b1 * c1 + a2 * s2 + b2 * c2
        # As a sum of terms that are never negative, it keeps its digits for thin ellipses.
        determinant = a1 * b1 + a2 * b2 + (a1 * a2 + b1 * b2) * s + (a1 * b2 + b1 * a2) * c
        variance = np.where(across > 0, determinant / across, along)
        return np.where(pairs.score > 0, pairs.score / np.sqrt(variance), 0)
