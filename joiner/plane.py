"""Pairs of shapes on the plane."""

from collections.abc import Iterator

import numpy as np

from joiner import oriented_boxes, overlaps
from joiner.boxes import Boxes, Candidates, Layers, all_pairs
from joiner.indexes import candidates
from joiner.pairs import LEFT, RIGHT
from joiner.predicates import PREDICATES, distances, holds
from joiner.shapes import Shapes

PREDICATE_NAMES = (*PREDICATES, "st_dwithin")
_SAMPLED_ROWS = 32
_LEAST_SLENDER_SHARE = 0.1
# Sums of oriented boxes' coordinates must stay finite.
_LARGEST_ORIENTED = 1e100


def predicate_named(text: str) -> str | None:
    """The predicate that a user means, in any letter case and with or without `st_`.

    >>> predicate_named("Within"), predicate_named("ST_CoveredBy"), predicate_named("near")
    ('st_within', 'st_covered_by', None)
    """
    letters = "st" + text.strip().lower().removeprefix("st_").replace("-", "").replace("_", "")
    return next((name for name in PREDICATE_NAMES if name.replace("_", "") == letters), None)


def in_reach(boxes: Boxes, reach: np.ndarray | float) -> Boxes:
    """The boxes grown by their reach, and by enough more to cover the rounding of a distance."""
    return boxes.grown(_padded(boxes, reach)) if np.any(reach) else boxes


def _padded(boxes: Boxes, reach: np.ndarray | float) -> np.ndarray:
    magnitude = np.maximum(np.abs(boxes.low), np.abs(boxes.high)).max(axis=0)
    return np.asarray(reach * (1 + 1e-9) + magnitude * 1e-14)


def nearby_pairs(
    left: Shapes, right: Shapes, reaches: tuple[np.ndarray | float, np.ndarray | float], index: str = "auto"
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Batches of (left row, right row, distance): every pair in reach, and some beyond it."""
    limit = float(np.max(reaches[0], initial=0) + np.max(reaches[1], initial=0))
    for i, j in _candidates(left, right, reaches, index):
        yield i, j, distances(left, right, i, j, limit)


def _candidates(
    left: Shapes, right: Shapes, reaches: tuple[np.ndarray | float, np.ndarray | float], index: str
) -> Candidates:
    boxes = in_reach(left.boxes, reaches[0]), in_reach(right.boxes, reaches[1])
    layers = Layers.of(left.layers, right.layers)
    are_points = left.all_points and right.all_points
    if index != "auto" or are_points or not overlaps.are_many(*boxes, layers):
        return candidates(*boxes, index, layers)
    # The box of a long, slanting shape is mostly empty, so the larger shapes search by their outlines.
    sizes = [-1 if side.all_points else overlaps.typical_size(side.boxes).max() for side in (left, right)]
    own = int(sizes[RIGHT] > sizes[LEFT])
    shapes = (left, right)[own]
    # The rounding of a distance grows with the coordinates of both shapes.
    items = boxes[1 - own].grown(_padded(boxes[1 - own], 0.0))
    if layers and own == RIGHT:
        layers = layers.swapped()
    reach = _padded(shapes.boxes, reaches[own])
    found = None if layers else _side_by_side(shapes, (left, right)[1 - own], reaches[own], reaches[1 - own])
    found = found or overlaps.along_outlines(boxes[own], shapes.outlines, reach, items, layers)
    return overlaps.swapped(found) if own == RIGHT else found


def _side_by_side(
    larger: Shapes, smaller: Shapes, larger_reach: np.ndarray | float, smaller_reach: np.ndarray | float
) -> Candidates | None:
    """Candidates by oriented boxes, if the smaller shapes are long too and a sample says that this pays."""
    if smaller.all_points:
        return None
    queries, items = in_reach(larger.boxes, larger_reach), in_reach(smaller.boxes, smaller_reach)
    if not all(np.abs(corners).max() < _LARGEST_ORIENTED for corners in (*queries, *items)):
        return None
    sample = np.arange(0, len(smaller), len(smaller) // _SAMPLED_ROWS + 1)
    if oriented_boxes.slender_share(smaller.boxes_along(sample)) < _LEAST_SLENDER_SHARE:
        return None
    long_queries = oriented_boxes.grown(larger.boxes_along(np.arange(len(larger))), larger_reach)
    sample_reach = np.broadcast_to(smaller_reach, len(smaller))[sample]
    long_sample = oriented_boxes.grown(smaller.boxes_along(sample), sample_reach)
    reach = _padded(larger.boxes, larger_reach)
    by_outlines = _count(overlaps.along_outlines(queries, larger.outlines, reach, items.take(sample)))
    if 2 * _count(oriented_boxes.overlapping(long_queries, long_sample)) >= by_outlines:
        return None
    long_items = oriented_boxes.grown(smaller.boxes_along(np.arange(len(smaller))), smaller_reach)
    return oriented_boxes.overlapping(long_queries, long_items)


def _count(found: Candidates) -> int:
    return sum(len(i) for i, _ in found)


def _everywhere(left: Shapes, right: Shapes) -> Candidates:
    """Every pair, or every pair of one layer."""
    layers = Layers.of(left.layers, right.layers)
    if not (layers and len(left) and len(right)):
        return all_pairs(len(left), len(right))
    return overlaps.along_outlines(left.boxes.grown(np.inf), None, np.zeros(0), right.boxes, layers)


def matching_pairs(
    left: Shapes, right: Shapes, predicate: str, distance: float = 0.0, index: str = "auto"
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Batches of (left row, right row) for which the predicate holds. Only `st_dwithin` uses `distance`."""
    if predicate == "st_dwithin":
        for i, j, apart in nearby_pairs(left, right, (0.0, distance), index):
            yield i[apart <= distance], j[apart <= distance]
        return
    everywhere = predicate == "st_disjoint"
    for i, j in _everywhere(left, right) if everywhere else _candidates(left, right, (0.0, 0.0), index):
        kept = np.flatnonzero(holds(predicate, left, right, i, j))
        yield i.take(kept), j.take(kept)
