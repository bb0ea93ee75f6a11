"""Shapes taken apart into flat arrays of vertices, and put together again."""

from typing import NamedTuple

import numpy as np
import shapely

from joiner import repair

POINT, LINE, RING = 0, 1, 2
"""The kinds of path. Each is also the dimension of the part that the path belongs to."""


class Paths(NamedTuple):
    """The points, lines and rings of some shapes. A polygon's shell comes before its holes."""

    vertices: np.ndarray
    """Of shape (vertices, 2), in the order of their paths."""
    path_of_vertex: np.ndarray
    part_of_path: np.ndarray
    kind_of_part: np.ndarray
    shape_of_part: np.ndarray
    shape_count: int

    @classmethod
    def of(cls, shapes: np.ndarray) -> "Paths":
        parts, shape_of_part = parts_of(shapes)
        kinds = shapely.get_dimensions(parts)
        rings, part_of_ring = shapely.get_rings(parts, return_index=True)
        others = np.flatnonzero(kinds != RING)
        vertices, path_of_vertex = shapely.get_coordinates(np.r_[rings, parts[others]], return_index=True)
        return cls(vertices, path_of_vertex, np.r_[part_of_ring, others], kinds, shape_of_part, len(shapes))

    @property
    def edges(self) -> np.ndarray:
        """The vertex at which each edge starts. It ends at the next."""
        return np.flatnonzero(self.path_of_vertex[:-1] == self.path_of_vertex[1:])

    @property
    def kind_of_path(self) -> np.ndarray:
        return np.asarray(self.kind_of_part[self.part_of_path])

    @property
    def shape_of_path(self) -> np.ndarray:
        return np.asarray(self.shape_of_part[self.part_of_path])

    @property
    def are_holes(self) -> np.ndarray:
        return np.asarray(np.diff(self.part_of_path, prepend=-1) == 0)

    def shapes_with(self, vertices: np.ndarray) -> np.ndarray:
        """A flag for each shape: whether it has any of these vertices."""
        found = np.zeros(self.shape_count, bool)
        found[self.shape_of_path[self.path_of_vertex[vertices]]] = True
        return found

    def parts(self) -> np.ndarray:
        """The single points, lines and polygons."""
        paths, kinds = np.empty(len(self.part_of_path), object), self.kind_of_path
        kind_of_vertex = kinds[self.path_of_vertex]
        for kind, make in enumerate((shapely.points, shapely.linestrings, shapely.linearrings)):
            if (chosen := kind_of_vertex == kind).any():
                make(self.vertices[chosen], indices=self.path_of_vertex[chosen], out=paths)
        parts, are_rings = np.empty(len(self.kind_of_part), object), kinds == RING
        parts[self.part_of_path[~are_rings]] = paths[~are_rings]
        if are_rings.any():
            shapely.polygons(paths[are_rings], indices=self.part_of_path[are_rings], out=parts)
        return parts

    def shapes(self) -> np.ndarray:
        return assembled(self.parts(), self.shape_of_part, self.shape_count)


def parts_of(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The single points, lines and polygons that are not empty, and the shape that each belongs to."""
    parts, owners = shapely.get_parts(shapes, return_index=True)
    while (shapely.get_type_id(parts) >= shapely.GeometryType.MULTIPOINT).any():
        parts, outer = shapely.get_parts(parts, return_index=True)
        owners = owners[outer]
    kept = ~shapely.is_empty(parts)
    return parts[kept], owners[kept]


def assembled(parts: np.ndarray, owners: np.ndarray, count: int) -> np.ndarray:
    """For each of `count` owners, the simplest shape that holds its parts. None if it has none.

    The parts may themselves have parts.
    """
    parts, outer = parts_of(parts)
    order = np.argsort(owners[outer], kind="stable")
    parts, owners = parts[order], owners[outer][order]
    dimensions, totals = shapely.get_dimensions(parts), np.bincount(owners, minlength=count)[owners]
    shapes, is_left = np.full(count, None, object), totals > 1
    shapes[owners[~is_left]] = parts[~is_left]
    for dimension, make in enumerate((shapely.multipoints, shapely.multilinestrings, shapely.multipolygons)):
        alike = np.bincount(owners[dimensions == dimension], minlength=count)[owners]
        if (chosen := is_left & (alike == totals)).any():
            make(parts[chosen], indices=owners[chosen], out=shapes)
            is_left &= ~chosen
    if is_left.any():
        shapely.geometrycollections(parts[is_left], indices=owners[is_left], out=shapes)
    return shapes


def clipped(shapes: np.ndarray, windows: np.ndarray | shapely.Geometry) -> np.ndarray:
    """What lies in the window, or None. The rim that a part leaves where it only touches is left out."""
    parts, owners = parts_of(shapes)
    windows = np.broadcast_to(np.asarray(windows, object), len(shapes))[owners]
    pieces, origins = parts_of(shapely.intersection(repaired(parts), windows))
    kept = shapely.get_dimensions(pieces) == shapely.get_dimensions(parts)[origins]
    return assembled(pieces[kept], owners[origins[kept]], len(shapes))


def repaired(shapes: np.ndarray) -> np.ndarray:
    """With crossing rings resolved, and polygons that share an edge made one."""
    shapes = shapes.copy()
    invalid = ~shapely.is_valid(shapes) & ~shapely.is_missing(shapes)
    shapes[invalid] = repair.repaired(shapes[invalid])
    return shapes
