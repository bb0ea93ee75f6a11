"""What the criteria share whose score is not the separation, but depends on its direction too."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from joiner import sphere
from joiner.pairs import Pairs
from skyjoin.criteria.contract import SCORE, AddedColumn
from skyjoin.criteria.sky.base import SkyCriterion
from skyjoin.geometry.rows import Rows

SEPARATION = "separation"
# Covers the rounding of a bearing, for a pair that is placed exactly on the edge.
_EDGE_TOLERANCE = 1 + 1e-12


class Scored(SkyCriterion):
    @property
    @abstractmethod
    def score_name(self) -> str: ...

    @abstractmethod
    def scores(self, sides: Sequence[Rows], pairs: Pairs, ends: Sequence[np.ndarray]) -> np.ndarray:
        """The score that `pairs` come with is their separation in degrees."""

    def added_columns(self) -> list[AddedColumn]:
        [separation] = SkyCriterion.added_columns(self)
        return [separation._replace(field=SEPARATION), AddedColumn(self.score_name, SCORE)]

    def measure(self, left: Rows, right: Rows, pairs: Pairs) -> dict[str, np.ndarray]:
        apart_deg = sphere.separation_deg(*self.ends((left, right), pairs[:2]))
        return {SEPARATION: np.minimum(apart_deg, self.separation.limit_deg) * self.separation.per_degree}

    def rescored(self, sides: Sequence[Rows], nearby: Iterable[Pairs], most: float) -> Iterator[Pairs]:
        for found in nearby:
            in_degrees = found._replace(score=found.score / self.separation.per_degree)
            with np.errstate(divide="ignore", invalid="ignore"):
                scores = self.scores(sides, in_degrees, self.ends(sides, found[:2]))
            yield found._replace(score=np.minimum(scores, most)).where(scores <= most * _EDGE_TOLERANCE)
