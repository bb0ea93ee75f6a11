"""A geometry under a criterion. Two rows that match are placed in at least one common cell."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from skyjoin.criteria.contract import Criterion
from skyjoin.geometry.contract import Geometry
from skyjoin.geometry.rows import Rows
from tiler.placement import Placement


class Space(NamedTuple):
    geometry: Geometry[Any]
    criterion: Criterion
    landmarks: Rows | None

    def divide(self, samples: Sequence[tuple[Rows, np.ndarray]], target: float) -> bytes:
        """Cells of up to `target` weight, from each side's rows and their weights."""
        sides = [
            (rows, self.criterion.reach(side, rows, self.landmarks)) for side, (rows, _) in enumerate(samples)
        ]
        return self.geometry.divide(sides, np.concatenate([weights for _, weights in samples]), target)

    def place(self, tiling: Any, side: int, rows: Rows) -> Placement:
        return self.geometry.place(tiling, rows, self.criterion.reach(side, rows, self.landmarks))
