"""The indexes that propose candidate pairs. Each gives at least every pair of overlapping boxes."""

from collections.abc import Callable

import numpy as np

from joiner import overlaps
from joiner.boxes import BATCH_PAIRS, Boxes, Candidates, Layers

_LARGEST_COORDINATE = 1e100  # The trees multiply side lengths.
_MAX_PAIRS_PER_QUERY_BATCH = 64 * BATCH_PAIRS


def _in_batches(
    query: Callable[[slice], tuple[np.ndarray, np.ndarray]], queries: int, items: int
) -> Candidates:
    """A tree cannot tell how much a query will find, so ask no more than fits if each finds all."""
    step = max(1, _MAX_PAIRS_PER_QUERY_BATCH // items)
    for start in range(0, queries, step):
        i, j = query(slice(start, start + step))
        for first in range(0, len(i), BATCH_PAIRS):
            yield i[first : first + BATCH_PAIRS] + start, j[first : first + BATCH_PAIRS]


def _corners(boxes: Boxes) -> list[np.ndarray]:
    bounded = (np.clip(c.T.astype(np.float64), -_LARGEST_COORDINATE, _LARGEST_COORDINATE) for c in boxes)
    return [np.ascontiguousarray(corner) for corner in bounded]


def _rtree(left: Boxes, right: Boxes) -> Candidates:
    from rtree import index

    settings = index.Property(dimension=len(right.low), leaf_capacity=16, index_capacity=16)
    settings.near_minimum_overlap_factor = 8
    tree = index.Index((np.arange(right.rows), *_corners(right)), properties=settings)
    low, high = _corners(left)

    def query(rows: slice) -> tuple[np.ndarray, np.ndarray]:
        found, counts = tree.intersection_v(low[rows], high[rows])
        return np.repeat(np.arange(len(counts)), counts.astype(np.int64)), found

    return _in_batches(query, left.rows, right.rows)


def _strtree(left: Boxes, right: Boxes) -> Candidates:
    import shapely

    axes = np.argsort(-np.ptp(_corners(right)[0], axis=0))[:2]
    queries, items = (
        shapely.box(*low[:, axes].T, *high[:, axes].T) for low, high in (_corners(left), _corners(right))
    )
    tree = shapely.STRtree(items)
    return _in_batches(lambda rows: tuple(tree.query(queries[rows])), left.rows, right.rows)


INDEXES: dict[str, Callable[[Boxes, Boxes], Candidates]] = {
    # The default is a grid, since that needs no sort. It has a tree for boxes of odd size.
    "auto": overlaps.overlapping,
    "rtree": _rtree,
    "strtree": _strtree,
}


def candidates(left: Boxes, right: Boxes, index: str = "auto", layers: Layers | None = None) -> Candidates:
    """Empty input gives no batch. Only the compiled indexes know `layers`, and so those then serve."""
    if not (left.rows and right.rows):
        return iter(())
    if layers:
        return overlaps.overlapping(left, right, layers)
    return INDEXES[index](left, right)
