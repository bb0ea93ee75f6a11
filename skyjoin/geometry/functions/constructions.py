"""The functions that give shapes. They work on the map, where edges are straight, as predicates do."""

from collections.abc import Callable

import numpy as np
import shapely

from joiner import closest_points
from skyjoin.geometry.functions import measures
from skyjoin.geometry.functions.column import ShapeColumn


def centroid(shapes: ShapeColumn) -> ShapeColumn:
    return ShapeColumn.of(shapely.centroid(shapes.geometries), shapes.places, shapes.surface)


def convex_hull(shapes: ShapeColumn) -> ShapeColumn:
    return ShapeColumn.of(shapely.convex_hull(shapes.geometries), shapes.places, shapes.surface)


def closest_point(a: ShapeColumn, b: ShapeColumn) -> ShapeColumn:
    """The point of `a` that is nearest to `b`, by the distance that `st_distance` gives."""
    a, b = a.within_one_turn(), b.within_one_turn()
    lines = shapely.shortest_line(a.geometries[a.places], b.geometries[b.places])
    points = shapely.get_point(lines, 0)
    if a.surface.on_globe:
        # Where the shapes meet, or `a` is one point, the map's answer holds on the globe too.
        rows = np.flatnonzero((shapely.length(lines) > 0) & a.are_extended[a.places])
        shapes = a.geometries[a.places[rows]]
        points[rows] = shapely.points(closest_points.on_sphere(shapes, measures.on_sphere(b), b.places[rows]))
    return ShapeColumn.of(points, np.arange(len(points)), a.surface)


def overlay(
    operation: Callable[[np.ndarray, np.ndarray], np.ndarray], a: ShapeColumn, b: ShapeColumn
) -> ShapeColumn:
    """The intersection or the difference of each row's two shapes."""
    a, b = a.within_one_turn(), b.within_one_turn()
    first, second = a.geometries[a.places], b.geometries[b.places]
    rows = np.arange(len(first))
    try:
        return ShapeColumn.of(operation(first, second), rows, a.surface)
    except shapely.errors.GEOSException as error:
        suspects = rows
        while len(suspects) > 1:
            half, rest = np.array_split(suspects, 2)
            suspects = half if _fails(operation, first[half], second[half]) else rest
        a.refuse_rows(rows == suspects[0], f"cannot be cut by GEOS: {error}")
        raise


def _fails(operation: Callable[[np.ndarray, np.ndarray], np.ndarray], a: np.ndarray, b: np.ndarray) -> bool:
    try:
        operation(a, b)
    except shapely.errors.GEOSException:
        return True
    return False
