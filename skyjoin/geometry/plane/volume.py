"""Points with a third coordinate. Cells are cut along it too, so a tall column of rows is many tiles."""

import numpy as np

from joiner.boxes import Boxes
from skyjoin.geometry.contract import Located
from skyjoin.geometry.plane.geometry import Plane, coordinate_of
from skyjoin.geometry.rows import Rows
from skyjoin.io.sources.blocks import Block


def points_of(rows: Rows) -> np.ndarray:
    """An array of shape (3, rows)."""
    return np.stack([rows["min_x"], rows["min_y"], rows["z"]])


class Volume(Plane):
    def locate(self, side: int, block: Block) -> Located:
        flat, height = super().locate(side, block), self._sides[side].height
        assert height
        z, faults = coordinate_of(block, height.column)
        return _with_heights(flat._replace(faults=faults | flat.faults), z * height.scale)

    def aligned(self, side: int, located: Located) -> Located:
        return _with_heights(super().aligned(side, located), located.positions["z"])

    def boxes(self, rows: Rows) -> Boxes:
        points = rows.derived(points_of)
        return Boxes(points, points)

    def are_points(self, rows: Rows) -> np.ndarray:
        """Rows with the same x and y may yet be far apart."""
        return np.zeros(len(rows), bool)


def _with_heights(flat: Located, z: np.ndarray) -> Located:
    return flat._replace(positions={**flat.positions, "z": z}, present=flat.present & np.isfinite(z))
