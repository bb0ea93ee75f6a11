"""The planar predicates and distances, on candidate pairs of rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import shapely

from joiner.kernels import outlines
from joiner.kernels.outlines import Verdict
from joiner.shapes import Shapes

_Test = Callable[..., np.ndarray]
# Preparing a shape costs about as much as this many plain tests.
_USES_WORTH_PREPARING = 3


class Predicate(NamedTuple):
    """A test of (left, right), its converse, and each one's form for a point as second argument."""

    test: _Test
    converse: _Test
    test_xy: _Test | None = None
    converse_xy: _Test | None = None


def _disjoint_xy(geometries: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.asarray(~shapely.intersects_xy(geometries, x, y))


def _properly_within(inner: np.ndarray, outer: np.ndarray) -> np.ndarray:
    return np.asarray(shapely.contains_properly(outer, inner))


_INTERSECTS = Predicate(shapely.intersects, shapely.intersects, shapely.intersects_xy, shapely.intersects_xy)
PREDICATES = {
    "st_intersects": _INTERSECTS,
    "st_adjacent": _INTERSECTS,
    "st_touches": Predicate(shapely.touches, shapely.touches),
    "st_crosses": Predicate(shapely.crosses, shapely.crosses),
    "st_contains": Predicate(shapely.contains, shapely.within, test_xy=shapely.contains_xy),
    "st_within": Predicate(shapely.within, shapely.contains, converse_xy=shapely.contains_xy),
    "st_covers": Predicate(shapely.covers, shapely.covered_by, test_xy=shapely.intersects_xy),
    "st_covered_by": Predicate(shapely.covered_by, shapely.covers, converse_xy=shapely.intersects_xy),
    "st_contains_properly": Predicate(shapely.contains_properly, _properly_within),
    "st_overlaps": Predicate(shapely.overlaps, shapely.overlaps),
    "st_equals": Predicate(shapely.equals, shapely.equals),
    "st_disjoint": Predicate(shapely.disjoint, shapely.disjoint, _disjoint_xy, _disjoint_xy),
}


class UntestablePairError(Exception):
    """GEOS gave up on a pair, which it does only for invalid shapes."""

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
    return inner.all_points if inner is not None else PREDICATES[name].test_xy is not None


def holds_in_geos(name: str, left: Shapes, right: Shapes, i: np.ndarray, j: np.ndarray) -> np.ndarray:
    def tested(i: np.ndarray, j: np.ndarray) -> np.ndarray:
        predicate = PREDICATES[name]
        # GEOS uses only its first argument's preparation, so the larger shapes go first.
        if left.sizes[i].sum() >= right.sizes[j].sum():
            return _test(predicate.test, predicate.test_xy, left, right, i, j)
        return _test(predicate.converse, predicate.converse_xy, right, left, j, i)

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


def _test(
    test: _Test, test_xy: _Test | None, a: Shapes, b: Shapes, i: np.ndarray, j: np.ndarray
) -> np.ndarray:
    if not a.all_points:
        shapely.prepare(a.geometries(np.flatnonzero(np.bincount(i) >= _USES_WORTH_PREPARING)))
    if test_xy and b.all_points:
        return test_xy(a.geometries(i), *b.xy(j))
    return test(a.geometries(i), b.geometries(j))


def distances(left: Shapes, right: Shapes, i: np.ndarray, j: np.ndarray, limit: float = np.inf) -> np.ndarray:
    """The true distance of each pair. Beyond the limit it may be infinite."""
    found = outlines.distances(left.outlines, right.outlines, i, j, limit)
    if len(rest := np.flatnonzero(np.isnan(found))):
        found[rest] = shapely.distance(left.geometries(i[rest]), right.geometries(j[rest]))
    return found
