"""What the criteria on the sky share: a greatest separation, its unit, and a side that may move."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from joiner import sphere
from joiner.pairs import Pairs
from skyjoin import angles
from skyjoin.criteria import motion
from skyjoin.criteria.contract import AddedColumn, Criterion, Search
from skyjoin.criteria.motion import Motion
from skyjoin.geometry.contract import Located, Reach
from skyjoin.geometry.rows import Rows
from skyjoin.geometry.sky.columns import Finder
from skyjoin.io.sources.blocks import Block
from skyjoin.io.sources.source import Source
from skyjoin.settings import Settings

# Covers the rounding of a pixel's edge, and the many names of a pole.
PLACEMENT_SLACK_DEG = 1e-9


class Separation(NamedTuple):
    """The greatest that is wanted, and the column that reports it."""

    limit_deg: float = 180.0
    name: str = "sep_arcsec"
    unit: str = "arcsec"
    per_degree: float = 3600.0

    @classmethod
    def of(cls, settings: Settings) -> "Separation":
        if settings.radius is None:
            return cls()
        radius = angles.parse_angle(settings.radius, "--radius")
        limit_deg = min(radius.degrees, 180.0)
        return cls(limit_deg, "sep_m", "m", angles.METRES_PER_DEGREE) if radius.in_metres else cls(limit_deg)


class SkyCriterion(Criterion):
    search: Search
    separation: Separation
    motions: tuple[Motion | None, ...]
    """Each side's."""

    @classmethod
    def check(cls, settings: Settings) -> None:
        Separation.of(settings)

    @classmethod
    def of(cls, settings: Settings, sources: Sequence[Source], digits: Sequence[str], search: Search) -> Self:
        finders = list(map(Finder, sources, settings.inputs, digits))
        return cls(search, Separation.of(settings), motion.of(finders), *cls.own_fields(settings, finders))  # type: ignore[call-arg]

    @classmethod
    def own_fields(cls, settings: Settings, finders: Sequence[Finder]) -> tuple[object, ...]:
        """The values of the fields that follow those three."""
        return ()

    @abstractmethod
    def reach_deg(self, side: int, rows: Rows) -> Reach: ...

    @abstractmethod
    def greatest_reach_deg(self, side: int) -> float | None:
        """None if only a pass over the rows can tell."""

    def greatest_separation_deg(self, reaches_deg: Sequence[float]) -> float:
        return min(sum(reaches_deg), self.separation.limit_deg)

    def reach(self, side: int, rows: Rows, landmarks: Rows | None = None) -> Reach:
        return self.reach_deg(side, rows) + PLACEMENT_SLACK_DEG * (side != self.search.owner)

    def added_columns(self) -> list[AddedColumn]:
        return [AddedColumn(self.separation.name, unit=self.separation.unit)]

    def columns(self, side: int) -> list[str]:
        return moves.columns if (moves := self.motions[side]) else []

    def read(self, side: int, block: Block, located: Located) -> Located:
        return moves.applied(block, located) if (moves := self.motions[side]) else located

    def note(self, side: int) -> str:
        return f", moved to {moves.to_epoch:g}" if (moves := self.motions[side]) else ""

    def pairs_within(
        self, sides: Sequence[Rows], reaches: Sequence[Reach], limit_deg: Callable[..., Reach]
    ) -> Iterator[Pairs]:
        """Of the rows in reach of each other, those within `limit_deg(left places, right places)`."""
        left, right = (
            sphere.Sources(rows["ra"], rows["dec"], reach) for rows, reach in zip(sides, reaches, strict=True)
        )
        for i, j, apart_deg in sphere.nearby_pairs(left, right, self.search.index):
            yield self.kept(i, j, apart_deg, limit_deg(i, j))

    def kept(self, i: np.ndarray, j: np.ndarray, apart_deg: np.ndarray, limit_deg: Reach) -> Pairs:
        found = Pairs(i, j, np.minimum(apart_deg, limit_deg) * self.separation.per_degree)
        return found.where(apart_deg <= limit_deg * sphere.EDGE_TOLERANCE)
