"""Converting edges, which are straight in their own coordinate system and curved in another."""

from typing import NamedTuple

import numpy as np

from joiner.paths import Paths
from skyjoin.geometry.plane.antimeridian import shortest_way
from skyjoin.io.columns.crs import Conversion

# A converted edge may stray from its true course by this share of its length, within these limits.
_TOLERANCE_SHARE, _LEAST_TOLERANCE_M, _MOST_TOLERANCE_M = 1e-5, 0.01, 1.0
# An edge as short as the least tolerance, whose ends land farther apart than this, crosses a cut in the map.
_TEAR_M = 1000.0
_LONGEST_STEP_DEG = 30


class Step(NamedTuple):
    """A conversion, and about how many metres a unit is before and after it."""

    convert: Conversion
    source_unit_m: float
    target_unit_m: float
    gives_degrees: bool

    def images(self, vertices: np.ndarray) -> np.ndarray:
        return np.column_stack(self.convert(*vertices.T))


class Bent(NamedTuple):
    source: Paths
    """With the vertices that were added."""
    target: Paths
    are_broken: np.ndarray
    """The shapes that leave the map or cross a cut in it."""


def followed(paths: Paths, step: Step) -> Bent:
    """Cut each edge in three, again and again, until its pieces are straight after the conversion too.

    An edge gets the same vertices whichever way it runs, so neighbours keep their common border.
    """
    images, starts = step.images(paths.vertices), paths.edges
    # Each vertex is ordered by the given one that it follows, and then by how far along that edge it is.
    found = [(np.arange(len(images)), np.zeros(len(images)), paths.vertices, images)]
    ends = np.stack([paths.vertices[starts], paths.vertices[starts + 1]])
    end_images = np.stack([images[starts], images[starts + 1]])
    given_m = np.hypot(*np.diff(paths.vertices, axis=0).T) * step.source_unit_m
    tolerance_m = np.clip(given_m * _TOLERANCE_SHARE, _LEAST_TOLERANCE_M, _MOST_TOLERANCE_M)
    along, share = np.zeros(len(starts)), 1.0
    broken = [np.flatnonzero(~np.isfinite(images).all(axis=1))]
    while len(starts):
        thirds = ends + (ends[::-1] - ends) / 3
        points = np.stack([ends[0], *thirds, ends[1]])
        point_images = np.stack([end_images[0], *map(step.images, thirds), end_images[1]])
        is_lost = ~np.isfinite(point_images).all(axis=(0, 2))
        point_images[:, is_lost] = 0
        length_m = np.hypot(*(ends[1] - ends[0]).T) * step.source_unit_m
        is_short = length_m <= _LEAST_TOLERANCE_M
        if not step.gives_degrees:
            gap_m = np.hypot(*(point_images[3] - point_images[0]).T) * step.target_unit_m
            is_lost |= is_short & (gap_m > _TEAR_M)
        broken.append(starts[is_lost])
        cut = np.flatnonzero(
            ~is_short & ~is_lost & _are_bent(point_images, length_m, tolerance_m[starts], step)
        )
        starts, along, share = starts[cut], along[cut], share / 3
        points, point_images = points[:, cut], point_images[:, cut]
        found += [(starts, along + third * share, points[third], point_images[third]) for third in (1, 2)]
        starts, along = np.tile(starts, 3), np.concatenate([along + third * share for third in range(3)])
        ends, end_images = _pieces(points), _pieces(point_images)
    follows, along, vertices, images = map(np.concatenate, zip(*found, strict=True))
    order = np.lexsort((along, follows))
    source = paths._replace(vertices=vertices[order], path_of_vertex=paths.path_of_vertex[follows[order]])
    images = np.nan_to_num(images[order], posinf=0, neginf=0)
    return Bent(source, source._replace(vertices=images), paths.shapes_with(np.concatenate(broken)))


def _pieces(points: np.ndarray) -> np.ndarray:
    """The starts and the ends of the three pieces between each edge's four points."""
    return np.stack([points[:-1].reshape(-1, 2), points[1:].reshape(-1, 2)])


def _are_bent(images: np.ndarray, length_m: np.ndarray, tolerance_m: np.ndarray, step: Step) -> np.ndarray:
    """Whether the two inner of each edge's four images are off the line between the outer two."""
    steps = np.diff(images, axis=0)
    is_far = np.zeros(len(length_m), bool)
    if step.gives_degrees:
        steps[..., 0] = shortest_way(steps[..., 0])
        is_far |= (np.abs(steps[..., 0]) > _LONGEST_STEP_DEG).any(axis=0)
        steps[..., 0] *= np.cos(np.radians(np.abs(images[..., 1]).min(axis=0)))
    x, y = np.moveaxis(np.cumsum(steps, axis=0) * step.target_unit_m, -1, 0)
    chord_m = np.hypot(x[2], y[2])
    with np.errstate(invalid="ignore", divide="ignore"):
        aside_m = np.abs(x[:2] * y[2] - y[:2] * x[2]).max(axis=0) / chord_m
        # Where a map is enlarged, so is the tolerance.
        is_curved = aside_m > tolerance_m * np.maximum(chord_m / length_m, 1)
    # Over a cut or a fold the images may be in line, but they are not evenly spaced.
    step_m = np.hypot(steps[..., 0], steps[..., 1]) * step.target_unit_m
    is_uneven = step_m.max(axis=0) > np.maximum(chord_m / 2, tolerance_m)
    return np.asarray(is_far | is_curved | is_uneven)
