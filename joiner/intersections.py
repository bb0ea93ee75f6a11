"""What pairs of planar shapes have in common."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import shapely

from joiner import predicates, windows
from joiner.ellipsoid import Ellipsoid
from joiner.kernels import areas
from joiner.shapes import Shapes

_VERTEX_BYTES = 16
# Rounding could give shapes that only touch an overlap, but far less than this share of the smaller.
_SLIVER_SHARE = 1e-5
# The scores of pairs that share a length lie below this, and those of pairs that share less lie above it.
_SHORTEST_LENGTH_SCORE = 1e300


class Sizes(NamedTuple):
    """For each pair, how much its shapes share and how large they are."""

    shared_area: np.ndarray
    shared_length: np.ndarray
    """0 where they share an area, and for two polygons, whose common border is no overlap."""
    shared_points: np.ndarray
    """How many. 0 where they share an area or a length, and for two polygons."""
    left_area: np.ndarray
    right_area: np.ndarray

    def measures(self) -> dict[str, np.ndarray]:
        """The ratios are of areas, and NaN for a pair of which neither has one."""
        shared, total = self.shared_area, self.left_area + self.right_area
        with np.errstate(invalid="ignore"):
            return {
                "overlap": np.where(shared > 0, shared, self.shared_length),
                "jaccard": shared / (total - shared),
                "dice": 2 * shared / total,
            }

    def scores(self, measure: str) -> np.ndarray:
        """Lowest for the pair with the largest measure. Any area beats any length, which beats any points."""
        by_area = -self.measures()[measure]
        by_length = 1 / np.maximum(self.shared_length, 1 / _SHORTEST_LENGTH_SCORE)
        by_points = _SHORTEST_LENGTH_SCORE * (2 + 1 / (1 + self.shared_points))
        return np.asarray(
            np.select([self.shared_area > 0, self.shared_length > 0], [by_area, by_length], by_points)
        )


def shapes(left: Shapes, right: Shapes, i: np.ndarray, j: np.ndarray) -> np.ndarray:
    """The intersection of each pair."""
    return predicates.naming_the_pair(
        lambda i, j: shapely.intersection(left.geometries(i), right.geometries(j)), i, j
    )


def sizes(
    left: Shapes, right: Shapes, i: np.ndarray, j: np.ndarray, ellipsoid: Ellipsoid | None = None
) -> Sizes:
    """The kernel measures the pairs that it is sure of, and GEOS the rest.

    With an ellipsoid, the shapes are in degrees, and the sizes are in metres and square metres.
    """
    area_of, length_of = (ellipsoid.area, ellipsoid.length) if ellipsoid else (shapely.area, shapely.length)
    shared_area, left_area, right_area = areas.shared(left.wkb, left.offsets, right.wkb, right.offsets, i, j)
    if ellipsoid:
        # Of the kernel's flat areas, only a zero still holds.
        shared_area[shared_area > 0] = np.nan
    shared_length, shared_points = np.zeros((2, len(i)))
    if len(rest := np.flatnonzero(np.isnan(shared_area))):
        a, b = left.geometries(i[rest]), right.geometries(j[rest])
        left_area[rest], right_area[rest] = (
            _each_once(area_of, left, i[rest]),
            _each_once(area_of, right, j[rest]),
        )
        shared_area[rest] = 0
        has_point = (left.sizes[i[rest]] == 0) | (right.sizes[j[rest]] == 0)
        # A single point shares itself or nothing, which is far quicker to test than to intersect.
        with_point, others = rest[has_point], rest[~has_point]
        shared_points[with_point] = predicates.holds(
            "st_intersects", left, right, i[with_point], j[with_point]
        )
        common = _shapes_to_measure(left, right, i[others], j[others])
        area, smaller = area_of(common), np.minimum(left_area[others], right_area[others])
        # The area of one shape, from its vertices in another order, differs in the last digits.
        shared_area[others] = np.where(area > smaller * (1 - 1e-12), smaller, area)
        are_polygons = np.isin(shapely.get_type_id([a, b]), windows.POLYGONAL)[:, ~has_point].all(axis=0)
        is_thin = (area == 0) & ~are_polygons
        length = length_of(common[is_thin])
        shared_length[others[is_thin]] = length
        shared_points[others[is_thin]] = np.where(length > 0, 0, shapely.get_num_coordinates(common[is_thin]))
    return Sizes(shared_area, shared_length, shared_points, left_area, right_area)


def _shapes_to_measure(left: Shapes, right: Shapes, i: np.ndarray, j: np.ndarray) -> np.ndarray:
    """As `shapes`, but for rounding, and in a time that does not grow with the larger of two polygons."""
    common = np.full(len(i), None, object)
    for left_is_huge in (True, False):
        large, small, large_rows, small_rows = (left, right, i, j) if left_is_huge else (right, left, j, i)
        least_bytes = np.maximum(windows.LEAST_VERTICES * _VERTEX_BYTES, small.sizes[small_rows])
        pairs = np.flatnonzero(large.sizes[large_rows] > least_bytes)
        for side, rows in ((large, large_rows), (small, small_rows)):
            pairs = pairs[np.isin(shapely.get_type_id(side.geometries(rows[pairs])), windows.POLYGONAL)]
        if len(pairs):
            work = partial(_with_huge_polygon, left, right, left_is_huge)
            common[pairs] = predicates.naming_the_pair(work, i[pairs], j[pairs])
    rest = np.flatnonzero(shapely.is_missing(common))
    common[rest] = shapes(left, right, i[rest], j[rest])
    return common


def _with_huge_polygon(
    left: Shapes, right: Shapes, left_is_huge: bool, i: np.ndarray, j: np.ndarray
) -> np.ndarray:
    """The intersections of pairs of polygons. None for a sliver, which only the whole polygon can settle."""
    large, small, i, j = (left, right, i, j) if left_is_huge else (right, left, j, i)
    whole, smaller = large.geometries(i), small.geometries(j)
    meet = shapely.intersects(whole, smaller)
    common: np.ndarray = np.where(meet, smaller, shapely.Polygon())
    crossing = np.flatnonzero(meet & ~shapely.contains_properly(whole, smaller))
    pieces = windows.pieces_around(large, small, i[crossing], j[crossing])
    common[crossing] = shapely.intersection(pieces, smaller[crossing])
    is_sliver = shapely.area(common[crossing]) < _SLIVER_SHARE * shapely.area(smaller[crossing])
    common[crossing[is_sliver]] = None
    return common


def _each_once(measure: Callable[[np.ndarray], np.ndarray], side: Shapes, rows: np.ndarray) -> np.ndarray:
    distinct, places = np.unique(rows, return_inverse=True)
    return np.asarray(measure(side.geometries(distinct))[places])
