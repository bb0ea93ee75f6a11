"""The cells in which a match with a stored side is joined, and which task sees to each."""

from functools import lru_cache

import numpy as np

from joiner.pairs import LEFT, RIGHT
from skyjoin.engine.job import Job
from skyjoin.engine.plan import Plan
from skyjoin.engine.shuffle.messaging import SIDE_KINDS
from skyjoin.io.sources.source import Split
from skyjoin.operations.match.mode import Mode
from skyjoin.tables.stored import StoredTable, as_stored
from tiler.healpix import PIXEL_COUNT, HealpixTiling


def stored_sides(plan: Plan) -> list[int]:
    return [side for side in (LEFT, RIGHT) if isinstance(plan.sources[plan.sides[side].source], StoredTable)]


class Cells:
    """The cells of the stored sides. Where two sides differ, they are the finer."""

    def __init__(self, job: Job) -> None:
        sides = stored_sides(job.plan)
        self.anchor_is_stored = len(sides) == 2
        self.anchor = job.operation(Mode).owner if self.anchor_is_stored else 1 - sides[0]
        """The side of which each row is in one cell: a file, or else the side whose rows choose."""
        tables = {job.plan.sides[side].source: as_stored(job.source_of(side)) for side in sides}
        self.tiling = HealpixTiling(np.unique(np.concatenate([one.cell_starts for one in tables.values()])))
        self.leaf_numbers = {
            number: {leaf.uri: place for place, leaf in enumerate(table.parts)}
            for number, table in tables.items()
        }
        """For each stored source, the place of each of its leaves among its parts."""
        leaves_on_sky = [
            (leaf.keys[1] - leaf.keys[0], number, place, leaf.keys)
            for number, table in tables.items()
            for place, leaf in enumerate(table.parts)
            if leaf.keys and leaf.keys[0] < PIXEL_COUNT
        ]
        self._smallest_leaves = np.full((len(self.tiling), 2), -1)
        for _, number, place, keys in sorted(leaves_on_sky, reverse=True):
            self._smallest_leaves[slice(*np.searchsorted(self.tiling.starts, keys))] = number, place

    def keys_of(self, cell: int) -> np.ndarray:
        return np.array([self.tiling.starts[cell], self.tiling.starts[cell] + self.tiling.sizes[cell]])

    def kept_by(self, split: Split) -> list[int]:
        """The cells that a leaf's task sees to: those over which it is the smallest leaf."""
        return list(
            np.flatnonzero((self._smallest_leaves == (split.source, split.part)).all(axis=1)).tolist()
        )


# A task may run the matches with several catalogs in turn.
cells_of = lru_cache(maxsize=len(SIDE_KINDS))(Cells)
