"""Bringing shapes within longitudes ±180°, cut at the antimeridian and closed at the poles."""

import numpy as np
import shapely

from joiner import paths as shape_paths
from joiner.paths import RING, Paths

SLACK_DEG = 1e-9
"""A longitude may be this far beyond ±180° by rounding, and stays where it is."""
_WORLD = shapely.box(-180, -90, 180, 90)


def wrapped_longitudes(lon: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.where(np.abs(lon) > 180 + SLACK_DEG, shortest_way(lon), lon)


def shortest_way(degrees: np.ndarray) -> np.ndarray:
    """The same difference of longitudes, within ±180°."""
    return np.asarray(degrees - 360 * np.round(degrees / 360))


def wrapped(shapes: np.ndarray, margin_deg: float = 0.0) -> np.ndarray:
    """With whatever lies beyond ±180° moved by whole turns.

    Each piece reaches `margin_deg` past the cut, which is then inside the shape and not its boundary.
    """
    west, _, east, _ = shapely.bounds(shapes).T
    rows = np.flatnonzero((west < -180 - SLACK_DEG) | (east > 180 + SLACK_DEG))
    if not len(rows):
        return shapes
    limit, pieces, owners = 180 + margin_deg, [], []
    west, east = west[rows], east[rows]
    for turn in range(int((west.min() + 179) // 360), int((east.max() + 181) // 360) + 1):
        shift = 360.0 * turn
        near = np.flatnonzero((west - shift <= limit) & (east - shift >= -limit))
        moved = _moved_east(shapes[rows[near]], -shift)
        is_cut = (west[near] - shift < -limit) | (east[near] - shift > limit)
        moved[is_cut] = shape_paths.clipped(moved[is_cut], shapely.box(-limit, -91, limit, 91))
        pieces.append(moved)
        owners.append(near)
    shapes = shapes.copy()
    joined = shape_paths.assembled(np.concatenate(pieces), np.concatenate(owners), len(rows))
    shapes[rows] = shape_paths.repaired(joined)
    return shapes


def _moved_east(shapes: np.ndarray, degrees: float) -> np.ndarray:
    return np.asarray(shapely.transform(shapes, lambda vertices: vertices + np.array([degrees, 0])))


def rejoined(paths: Paths, pole_of_path: np.ndarray) -> np.ndarray:
    """The shapes of paths whose edges are all short, and so go the short way where longitudes jump.

    `pole_of_path` is the latitude of the pole that a ring holds, if it goes all the way round.
    """
    lon, lat = paths.vertices.T
    path = paths.path_of_vertex
    turns = np.cumsum(np.round(np.diff(lon, prepend=0) / 360))
    turns -= turns[np.searchsorted(path, path)]
    unwrapped = paths._replace(vertices=np.column_stack([lon - 360 * turns, lat]))
    parts = unwrapped.parts()
    # A hole may be a turn away from its shell, and a ring round a pole does not close.
    is_hard = np.zeros(len(parts), bool)
    is_hard[paths.part_of_path[path[turns != 0]]] = True
    for part in np.flatnonzero(is_hard & (paths.kind_of_part == RING)):
        first, stop = np.searchsorted(paths.part_of_path[paths.kind_of_path == RING], [part, part + 1])
        shell, *holes = (
            _inside(unwrapped.vertices[slice(*np.searchsorted(path, [ring, ring + 1]))], pole_of_path[ring])
            for ring in range(first, stop)
        )
        parts[part] = shapely.difference(shell, shapely.union_all(holes)) if holes else shell
    return shape_paths.assembled(wrapped(parts), paths.shape_of_part, paths.shape_count)


def _inside(ring: np.ndarray, pole_lat: float) -> shapely.Geometry:
    """What a ring with continuous longitudes encloses."""
    turn = 360 * np.round((ring[-1, 0] - ring[0, 0]) / 360)
    if not turn:
        return wrapped(shape_paths.repaired(np.array([shapely.polygons(ring)])))[0]
    # With the ring repeated to both sides, only the antimeridian cuts the cap.
    laps = int(np.abs(ring[:, 0]).max() // 360) + 2
    line = np.concatenate([ring[:-1] + np.array([lap * turn, 0]) for lap in range(-laps, laps + 1)])
    cap = shapely.polygons(np.vstack([line, (line[-1, 0], pole_lat), (line[0, 0], pole_lat)]))
    return shape_paths.clipped(np.array([cap]), _WORLD)[0]
