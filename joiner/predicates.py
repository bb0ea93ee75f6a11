"""The planar predicates and distances, on candidate pairs of valid shapes.

A pair's answer depends on its two shapes alone. The kernel answers only where rounding cannot matter. GEOS's
prepared and plain tests differ within rounding, so the shapes' own sizes choose between them.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import shapely

from joiner.boxes import Boxes
from joiner.kernels import outlines
from joiner.kernels.outlines import Verdict
from joiner.shapes import Shapes

_Test = Callable[..., np.ndarray]
# Less than the share by which `plane.in_reach` pads a reach.
_RELATIVE_ROUNDING = 1e-10


class Predicate(NamedTuple):
    """A test of (left, right), and the same test of (right, left)."""

    test: _Test
    converse: _Test


def _properly_within(inner: np.ndarray, outer: np.ndarray) -> np.ndarray:
    return np.asarray(shapely.contains_properly(outer, inner))


_INTERSECTS = Predicate(shapely.intersects, shapely.intersects)
PREDICATES = {
    "st_intersects": _INTERSECTS,
    "st_adjacent": _INTERSECTS,
    "st_touches": Predicate(shapely.touches, shapely.touches),
    "st_crosses": Predicate(shapely.crosses, shapely.crosses),
    "st_contains": Predicate(shapely.contains, shapely.within),
    "st_within": Predicate(shapely.within, shapely.contains),
    "st_covers": Predicate(shapely.covers, shapely.covered_by),
    "st_covered_by": Predicate(shapely.covered_by, shapely.covers),
    "st_contains_properly": Predicate(shapely.contains_properly, _properly_within),
    "st_overlaps": Predicate(shapely.overlaps, shapely.overlaps),
    "st_equals": Predicate(shapely.equals, shapely.equals),
    "st_disjoint": Predicate(shapely.disjoint, shapely.disjoint),
}


class UntestablePairError(Exception):
    """GEOS gave up on a pair, as rounding can make it do even for valid shapes."""

    def __init__(self, left_row: int, right_row: int, reason: str) -> None:
        super().__init__(left_row, right_row, reason)
        self.left_row, self.right_row, self.reason = left_row, right_row, reason


def holds(name: str, left: Shapes, right: Shapes, i: np.ndarray, j: np.ndarray) -> np.ndarray:
    """Whether predicate(left[i], right[j]) is true, for each pair."""
    verdicts = outlines.verdicts(left.outlines, right.outlines, *map(np.ascontiguousarray, (i, j)))
    settled = Verdict.MEET if _follows_from_meeting(name, left, right) else Verdict.APART
    found: np.ndarray = verdicts == (Verdict.APART if name == "st_disjoint" else Verdict.MEET).value
    if len(rest := np.flatnonzero(verdicts > settled.value)):
        found[rest] = holds_in_geos(name, left, right, i[rest], j[rest])
    return found


def _follows_from_meeting(name: str, left: Shapes, right: Shapes) -> bool:
    """Whether it is enough to know that two shapes meet. That they are apart is always enough."""
    inner = {"st_within": left, "st_covered_by": left, "st_contains": right, "st_covers": right}.get(name)
    if inner is not None:
        return inner.all_points
    return name in ("st_intersects", "st_adjacent", "st_disjoint")


def holds_in_geos(name: str, left: Shapes, right: Shapes, i: np.ndarray, j: np.ndarray) -> np.ndarray:
    predicate = PREDICATES[name]

    def tested(i: np.ndarray, j: np.ndarray) -> np.ndarray:
        a, b, found = left.geometries(i), right.geometries(j), np.empty(len(i), bool)
        # GEOS uses only its first argument's preparation.
        is_swapped = right.are_prepared(j) & (right.sizes[j] > left.sizes[i])
        found[~is_swapped] = predicate.test(a[~is_swapped], b[~is_swapped])
        found[is_swapped] = predicate.converse(b[is_swapped], a[is_swapped])
        return found

    return naming_the_pair(tested, i, j)


def naming_the_pair(work: _Test, i: np.ndarray, j: np.ndarray) -> np.ndarray:
    """`work(i, j)`, or an error for the first pair that GEOS gives up on."""
    try:
        return work(i, j)
    except shapely.errors.GEOSException as error:
        if len(i) == 1:
            raise UntestablePairError(int(i[0]), int(j[0]), str(error)) from None
    halves = (slice(len(i) // 2), slice(len(i) // 2, None))
    return np.concatenate([naming_the_pair(work, i[half], j[half]) for half in halves])


def distances(left: Shapes, right: Shapes, i: np.ndarray, j: np.ndarray, limit: float = np.inf) -> np.ndarray:
    """The true distance of each pair. Beyond the limit it may be infinite."""
    found = outlines.distances(left.outlines, right.outlines, i, j, limit)
    if len(rest := np.flatnonzero(np.isnan(found))):
        found[rest] = shapely.distance(left.geometries(i[rest]), right.geometries(j[rest]))
    if not (left.all_points and right.all_points):
        # Rounding can put a shape nearer to a long edge than to that edge's box. Tiles and indexes go by
        # boxes, so only some of them would propose such a pair.
        near = np.flatnonzero(found <= limit)
        gaps = _gaps(left.boxes.take(i[near]), right.boxes.take(j[near]))
        is_too_near = found[near] < gaps * (1 - _RELATIVE_ROUNDING)
        found[near[is_too_near]] = gaps[is_too_near]
    return found


def _gaps(a: Boxes, b: Boxes) -> np.ndarray:
    """The wider of the gaps in x and in y between each pair of boxes. Negative where they overlap."""
    return np.asarray(np.maximum(a.low - b.high, b.low - a.high).max(axis=0))
