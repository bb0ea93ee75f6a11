"""Rows within the ellipse of an extended source, ranked by directional light radius (Gupta et al. 2016)."""

from collections.abc import Iterator, Sequence

import numpy as np

from joiner import sphere
from joiner.pairs import LEFT, RIGHT, Pairs
from skyjoin.criteria.contract import Search
from skyjoin.criteria.sky import axes
from skyjoin.criteria.sky.axes import Axes
from skyjoin.criteria.sky.base import Separation
from skyjoin.criteria.sky.motion import Motion
from skyjoin.criteria.sky.scored import Scored
from skyjoin.errors import UsageError
from skyjoin.geometry.contract import Located, Reach
from skyjoin.geometry.rows import Rows
from skyjoin.geometry.sky.finder import Finder
from skyjoin.io.sources.blocks import Block
from skyjoin.io.statistics import Statistics
from skyjoin.io.typed_json import plan_value
from skyjoin.settings import ERRORS, Settings


@plan_value
class WithinSemiaxes(Scored):
    search: Search
    separation: Separation
    motions: tuple[Motion | None, ...]
    extended: int
    """The side that has the semi-axes."""
    semiaxes: Axes

    @classmethod
    def is_wanted(cls, settings: Settings, has_shapes: bool) -> bool:
        return any(side.semiaxes for side in settings.inputs)

    @classmethod
    def check(cls, settings: Settings) -> None:
        super().check(settings)
        if all(side.semiaxes for side in settings.inputs):
            raise UsageError("Only one side can be extended. Give --semiaxes1 or --semiaxes2.")
        if settings.sigma is not None or any(
            getattr(side, name) for side in settings.inputs for name in ERRORS
        ):
            raise UsageError("--semiaxes matches by the sources' size, and takes no errors or --sigma.")

    @classmethod
    def own_fields(cls, settings: Settings, finders: Sequence[Finder]) -> tuple[object, ...]:
        side = RIGHT if finders[RIGHT].given.semiaxes else LEFT
        return side, axes.ellipses_of(finders[side], finders[side].given.semiaxes or (), "semiaxes")

    @property
    def score_name(self) -> str:
        return "dlr"

    def columns(self, side: int) -> list[str]:
        return super().columns(side) + self.semiaxes.columns * (side == self.extended)

    def read(self, side: int, block: Block, located: Located) -> Located:
        """A source of unknown size counts as a circle of the radius."""
        located = super().read(side, block, located)
        if side != self.extended:
            return located
        limit_deg = self.separation.limit_deg
        return self.semiaxes.read(block, located, "semi-axis", limit_deg if limit_deg < 180 else None)

    def reach_deg(self, side: int, rows: Rows) -> Reach:
        if side != self.extended:
            return 0.0
        return np.asarray(self.semiaxes.majors_deg(rows)).clip(0, self.separation.limit_deg)

    def greatest_reach_deg(self, side: int) -> float | None:
        return self.semiaxes.greatest_deg if side == self.extended else 0.0

    def greatest_reaches_deg(self, side: int, statistics: Statistics) -> Reach:
        if side != self.extended or self.separation.limit_deg < 180:
            # Statistics do not show a NaN, whose row reaches the radius.
            return super().greatest_reaches_deg(side, statistics)
        return np.asarray(np.fmin(self.semiaxes.greatest_in_groups_deg(statistics), 180))

    def pairs(self, left: Rows, right: Rows) -> Iterator[Pairs]:
        sides = (left, right)
        reaches = [self.reach_deg(*side) for side in enumerate(sides)]
        limits_deg = np.broadcast_to(reaches[self.extended], len(sides[self.extended]))
        nearby = self.pairs_within(sides, reaches, lambda *places: limits_deg[places[self.extended]])
        return self.rescored(sides, nearby, 1.0)

    def scores(self, sides: Sequence[Rows], pairs: Pairs, ends: Sequence[np.ndarray]) -> np.ndarray:
        source = self.semiaxes.of(sides[self.extended], pairs[self.extended])
        turn = source.off_axis(
            sphere.bearing_deg(*(ends if self.extended == LEFT else [*ends[2:], *ends[:2]]))
        )
        dlr = pairs.score * np.hypot(np.cos(turn) / source.major_deg, np.sin(turn) / source.minor_deg)
        return np.where(pairs.score > 0, dlr, 0)
