"""Planar shapes that become GEOS objects only when a test needs them."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import shapely

from joiner import oriented_boxes
from joiner.boxes import Boxes
from joiner.kernels.outlines import Outlines

# About 64 vertices. A plain test reads all of a shape for each pair, which is slow for larger ones.
_LEAST_BYTES_PREPARED = 1024


class Shapes:
    """Valid shapes that are neither missing nor empty.

    `wkb` and its `offsets` are empty for a single point. `build` makes the geometries of other rows.
    """

    def __init__(
        self, boxes: Boxes, wkb: np.ndarray, offsets: np.ndarray, build: Callable[[np.ndarray], np.ndarray]
    ) -> None:
        self.boxes, self.all_points = boxes, not len(wkb)
        self.layers: np.ndarray | None = None
        """If both sides have these, a search may leave out the pairs of two layers."""
        self.outlines = Outlines(wkb, offsets, boxes.low)
        self.wkb, self.offsets, self._build = wkb, offsets, build
        self._geometries = np.empty(0 if self.all_points else boxes.rows, object)
        self._built = np.zeros(len(self._geometries), bool)

    def __len__(self) -> int:
        return self.boxes.rows

    @cached_property
    def sizes(self) -> np.ndarray:
        """These grow with a shape's vertices, and are 0 for a single point."""
        return np.diff(self.offsets)

    def xy(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The coordinates of rows that are points."""
        return self.boxes.low[0][rows], self.boxes.low[1][rows]

    def are_prepared(self, rows: np.ndarray) -> np.ndarray:
        """Which rows' geometries are prepared. That goes by size, and never by how often one is used."""
        return np.asarray(self.sizes[rows] >= _LEAST_BYTES_PREPARED)

    def geometries(self, rows: np.ndarray) -> np.ndarray:
        if self.all_points:
            return np.asarray(shapely.points(*self.xy(rows)))
        if len(unbuilt := rows[~self._built[rows]]):
            new = np.flatnonzero(np.bincount(unbuilt))
            points, others = new[self.sizes[new] == 0], new[self.sizes[new] > 0]
            self._geometries[points] = shapely.points(*self.xy(points))
            self._geometries[others] = _dissolved(self._build(others))
            shapely.prepare(self._geometries[others[self.are_prepared(others)]])
            self._built[new] = True
        return np.asarray(self._geometries[rows])

    def boxes_along(self, rows: np.ndarray) -> np.ndarray:
        """The oriented boxes of some rows."""
        return oriented_boxes.on_plane(*shapely.get_coordinates(self.geometries(rows), return_index=True))

    def anchors(self) -> np.ndarray:
        """One point on each shape, of shape (2, rows). Shapes are no farther apart than their anchors."""
        if self.all_points:
            return self.boxes.low
        anchors = self.boxes.low.copy()
        others = np.flatnonzero(self.sizes)
        vertices, owner = shapely.get_coordinates(self.geometries(others), return_index=True)
        anchors[:, others] = vertices[np.searchsorted(owner, np.arange(len(others)))].T
        return anchors


def _dissolved(geometries: np.ndarray) -> np.ndarray:
    """Replace each collection that has an area by the union of its members.

    Where members overlap, GEOS counts their area twice, and can deny that a shape is within them.
    """
    is_collection = shapely.get_type_id(geometries) == shapely.GeometryType.GEOMETRYCOLLECTION
    rows = np.flatnonzero(is_collection & (shapely.get_dimensions(geometries) == 2))
    if len(rows):
        geometries[rows] = shapely.union_all(geometries[rows, np.newaxis], axis=1)
    return geometries
