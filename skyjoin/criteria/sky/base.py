"""What the criteria on the sky share: a greatest separation, its unit, and a side that may move."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar, NamedTuple, Self

import numpy as np

from joiner import sphere
from joiner.pairs import Pairs
from skyjoin import angles
from skyjoin.criteria.contract import SCORE, AddedColumn, Criterion, Search
from skyjoin.criteria.sky import motion, motion_choice
from skyjoin.criteria.sky.motion import Motion
from skyjoin.errors import UsageError
from skyjoin.geometry.contract import Located, Reach
from skyjoin.geometry.rows import Rows
from skyjoin.geometry.sky import bodies
from skyjoin.geometry.sky.finder import Finder, sites_of
from skyjoin.io.sources.blocks import Block
from skyjoin.io.sources.source import Source
from skyjoin.io.statistics import Statistics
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
    def of(cls, settings: Settings, finders: Sequence[Finder] = (), on_ground: bool = False) -> "Separation":
        """It is in metres if the radius is a length or, with no radius, if `on_ground`."""
        body_radius_m = bodies.radius_m(sites_of(finders))
        limit_deg, in_metres = 180.0, on_ground
        if settings.radius is not None:
            radius = angles.parse_angle(settings.radius, "--radius", body_radius_m)
            limit_deg, in_metres = min(radius.degrees, 180.0), radius.in_metres
        return cls(limit_deg, "sep_m", "m", math.radians(body_radius_m)) if in_metres else cls(limit_deg)


class SkyCriterion(Criterion):
    takes_shapes: ClassVar[bool] = False
    search: Search
    separation: Separation
    motions: tuple[Motion | None, ...]
    """Each side's."""

    @classmethod
    def check(cls, settings: Settings) -> None:
        Separation.of(settings)
        if settings.predicate and not cls.takes_shapes:
            raise UsageError(
                "--predicate needs a column of shapes on some side (--geom), and takes no errors, motions "
                "or shift."
            )

    @classmethod
    def of(cls, settings: Settings, sources: Sequence[Source], digits: Sequence[str], search: Search) -> Self:
        finders = list(map(Finder, sources, settings.inputs, digits))
        separation = Separation.of(settings, finders)
        motions = motion_choice.motions_of(settings, finders)
        return cls(search, separation, motions, *cls.own_fields(settings, finders))  # type: ignore[call-arg]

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

    def drifts(self, side: int) -> bool:
        return bool((moves := self.motions[side]) and moves.drifts)

    def reach(self, side: int, rows: Rows, landmarks: Rows | None = None) -> Reach:
        slack_deg = PLACEMENT_SLACK_DEG * (side != self.search.owner)
        return self.reach_deg(side, rows) + self.drift_deg(side, rows) + slack_deg

    def reach_of_groups(self, side: int, statistics: Statistics, partners: Rows) -> Reach:
        moves = self.motions[side]
        moved_deg = moves.farthest_deg(statistics, partners) if moves else 0.0
        return self.greatest_reaches_deg(side, statistics) + moved_deg

    def greatest_reaches_deg(self, side: int, statistics: Statistics) -> Reach:
        """The same for rows that stay where they are."""
        greatest_deg = self.greatest_reach_deg(side)
        return self.separation.limit_deg if greatest_deg is None else greatest_deg

    def drift_deg(self, side: int, rows: Rows) -> Reach:
        """The farthest that each row moves, for any partner."""
        return motion.drift_deg(rows)

    def added_columns(self) -> list[AddedColumn]:
        return [AddedColumn(self.separation.name, SCORE, self.separation.unit)]

    def columns(self, side: int) -> list[str]:
        return moves.columns if (moves := self.motions[side]) else []

    def read(self, side: int, block: Block, located: Located) -> Located:
        moves = self.motions[side]
        if moves and (moves.displaces or moves.epoch is not None):
            return moves.applied(block, located)
        return located

    def note(self, side: int) -> str:
        return str(self.motions[side] or "")

    def ends(self, sides: Sequence[Rows], places: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Each pair's left RA and Dec, then its right, at the pair's epoch."""
        is_self_join = any(moves and moves.is_self_join for moves in self.motions)
        return motion.ends(sides, places, is_self_join)

    def pairs_within(
        self, sides: Sequence[Rows], reaches: Sequence[Reach], limit_deg: Callable[..., Reach]
    ) -> Iterator[Pairs]:
        """Of the rows in reach of each other, those within `limit_deg(left places, right places)`."""
        left, right = (
            sphere.Sources(
                rows["ra"], rows["dec"], reaches[side] + motion.drift_deg(rows, sides[1 - side]), rows.layers
            )
            for side, rows in enumerate(sides)
        )
        for i, j, apart_deg in sphere.nearby_pairs(left, right, self.search.index):
            if any("speed" in rows for rows in sides):
                apart_deg = sphere.separation_deg(*self.ends(sides, (i, j)))
            yield self.kept(i, j, apart_deg, limit_deg(i, j))

    def kept(self, i: np.ndarray, j: np.ndarray, apart_deg: np.ndarray, limit_deg: Reach) -> Pairs:
        found = Pairs(i, j, np.minimum(apart_deg, limit_deg) * self.separation.per_degree)
        return found.where(apart_deg <= limit_deg * sphere.EDGE_TOLERANCE)
