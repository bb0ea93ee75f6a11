"""Which pairs a match keeps, and the stages that it then needs."""

from dataclasses import dataclass

from joiner.pairs import LEFT, RIGHT
from skyjoin.criteria.contract import Search
from skyjoin.engine.plan import Stages
from skyjoin.engine.shuffle.messaging import SIDE_KINDS


@dataclass(frozen=True)
class Mode(Stages):
    """The options of a match. `matching.Matching` adds the stages, which read these."""

    find: str
    neighbors: int
    how: str
    is_self: bool
    plot_share: float = 0.0
    """The share of rows that is reported for a picture."""
    search_deg: float = 0.0
    """With a stored side, how far apart the rows of a pair can be stored."""
    keeps_ties: bool = False
    """Whether every partner is kept that is as close as the last of the nearest."""

    @property
    def owner(self) -> int:
        """The side whose rows choose their partners."""
        return RIGHT if self.find == "nearest-right" else LEFT

    @property
    def wants_nearest(self) -> bool:
        return self.find in ("nearest", "nearest-right")

    @property
    def allows_several(self) -> bool:
        """Whether a left row can be in more than one pair."""
        return self.find in ("all", "nearest-right") or self.neighbors > 1 or self.keeps_ties

    @property
    def writes_pairs(self) -> bool:
        return not self.how.endswith("-only")

    @property
    def wants_any_partner(self) -> bool:
        """Whether it matters only that a row has a partner, so that pairs need not all be found."""
        return self.find == "all" and not self.writes_pairs

    def keeps_unmatched(self, side: int) -> bool:
        return self.how == "outer" or self.how.startswith(SIDE_KINDS[side])

    def partner_side(self, side: int) -> int | None:
        return None if self.keeps_unmatched(side) else 1 - side

    def search(self, index: str) -> Search:
        """In a self-join, one of the nearest rows is the row itself."""
        depth = self.neighbors + self.is_self if self.wants_nearest else None
        return Search(self.owner, depth, self.find != "all", index, keeps_ties=self.keeps_ties)

    def later_steps(self, broadcast: int | None = None) -> tuple[str, ...]:
        """A broadcast needs none unless the small side's best matches or unmatched rows are wanted."""
        steps = []
        if self.find == "one-to-one":
            steps += ["settle", "attach"]
        elif broadcast is None or (self.wants_nearest and broadcast == self.owner):
            steps += ["dedup"]
        undecided = [side for side in (LEFT, RIGHT) if steps or side == broadcast]
        if any(map(self.keeps_unmatched, undecided)):
            steps += ["unmatched"]
        return tuple(steps)
