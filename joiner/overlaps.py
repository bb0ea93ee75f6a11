"""Overlapping boxes, by the compiled indexes: a grid for boxes of like size, and a tree for the rest."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from joiner.boxes import BATCH_PAIRS, Boxes, Candidates, Layers
from joiner.kernels import buckets
from joiner.kernels.outlines import Outlines
from joiner.kernels.tree import Tree

_SAMPLED_ROWS = 256
# In wide cells a box is seldom in two. In narrow ones a query tests few boxes in vain.
_MOST_BOXES_PER_CELL, _LEAST_BOXES_PER_CELL = 8, 0.3
_CROWDING = 3
_MANY_PER_ROW = 16
_LARGEST = 1e300


def overlapping(left: Boxes, right: Boxes, layers: Layers | None = None) -> Candidates:
    """Every pair of boxes that overlap in one layer, and perhaps a few others. Neither side is empty."""
    if 2 * left.rows < right.rows:
        return swapped(_in_grid(right, left, layers.swapped() if layers else None))
    return _in_grid(left, right, layers)


def swapped(found: Candidates) -> Candidates:
    return ((i, j) for j, i in found)


def typical_size(boxes: Boxes) -> np.ndarray:
    """For each axis, a size that most boxes are within."""
    sizes = np.sort(_sampled(boxes.high) - _sampled(boxes.low))
    return sizes[:, sizes.shape[1] * 3 // 4]


def are_many(left: Boxes, right: Boxes, layers: Layers | None = None) -> bool:
    """Whether a sample says that the overlaps far outnumber the boxes."""
    if min(left.rows, right.rows) <= _MANY_PER_ROW:
        return False
    (a_low, a_high), (b_low, b_high) = (map(_sampled, boxes) for boxes in (left, right))
    share = (
        ((a_low[:, :, None] <= b_high[:, None]) & (a_high[:, :, None] >= b_low[:, None])).all(axis=0).mean()
    )
    if layers:
        share *= layers.share_of_pairs()
    return bool(share * left.rows * right.rows > _MANY_PER_ROW * (left.rows + right.rows))


def along_outlines(
    queries: Boxes, shapes: Outlines | None, reach: np.ndarray, items: Boxes, layers: Layers | None = None
) -> Candidates:
    """Overlaps by a tree. Items may be left out that are beyond the reach of the queries' own shapes."""
    query_layers, item_layers = layers or (None, None)
    tree = Tree(*_doubles(items), item_layers)
    search = partial(tree.overlapping, *_doubles(queries), shapes, reach, layers=query_layers)
    return in_batches(search, queries.rows)


def in_batches(search: Callable[[int, int], tuple[int, np.ndarray, np.ndarray]], queries: int) -> Candidates:
    """All that one of a tree's searches finds."""
    row = 0
    while row < queries:
        row, i, j = search(row, BATCH_PAIRS)
        yield from bounded([(i, j)])


def bounded(found: Iterable[tuple[np.ndarray, np.ndarray]]) -> Candidates:
    """A search ends a batch only between queries, and one query may find any number."""
    for i, j in found:
        for start in range(0, len(i), 2 * BATCH_PAIRS):
            yield i[start : start + 2 * BATCH_PAIRS], j[start : start + 2 * BATCH_PAIRS]


def _in_grid(queries: Boxes, items: Boxes, layers: Layers | None) -> Candidates:
    query_layers, item_layers = layers or (None, None)
    size = typical_size(queries) + typical_size(items)
    grid, to_steps = _grid(items, item_layers, size * _MOST_BOXES_PER_CELL)
    if grid.crowding > 2 * _CROWDING:
        least = _LEAST_BOXES_PER_CELL if queries.rows > 8 * items.rows and queries.low is queries.high else 1
        grid, to_steps = _grid(
            items, item_layers, size * max(_MOST_BOXES_PER_CELL * (_CROWDING / grid.crowding) ** 0.5, least)
        )
    steps, row, left_out = to_steps(queries, query_layers), 0, []
    while row < queries.rows:
        row, i, j, some = grid.search(*steps, row, 8 * BATCH_PAIRS)
        left_out.append(some)
        yield i, j
    large = grid.is_left_out
    yield from _in_tree(queries, np.concatenate(left_out), items, np.flatnonzero(~large), layers)
    if large.any():
        yield from _in_tree(queries, np.arange(queries.rows), items, np.flatnonzero(large), layers)


def _grid(
    items: Boxes, item_layers: np.ndarray | None, cell: np.ndarray
) -> tuple[buckets.Buckets, Callable[[Boxes, np.ndarray | None], Boxes]]:
    """The grid, and what turns boxes and their layers into its steps."""
    corners = np.sort(_sampled(items.low))
    count = corners.shape[1]
    origin, extent = corners[:, count // 2].copy(), corners[:, -1 - count // 20] - corners[:, count // 20]
    step = np.maximum(cell / buckets.STEPS_PER_CELL, 4 * extent / buckets.LAST_STEP)
    steps_per_unit = 1 / np.clip(step, 1 / _LARGEST, _LARGEST)

    def to_steps(boxes: Boxes, layers: np.ndarray | None) -> Boxes:
        low = high = buckets.to_steps(np.ascontiguousarray(boxes.low), origin, steps_per_unit)
        if boxes.high is not boxes.low:
            high = buckets.to_steps(np.ascontiguousarray(boxes.high), origin, steps_per_unit)
        if layers is not None:
            low[:, 3] = high[:, 3] = layers
        return Boxes(low, high)

    return buckets.Buckets(*to_steps(items, item_layers)), to_steps


def _in_tree(
    left: Boxes, left_rows: np.ndarray, right: Boxes, right_rows: np.ndarray, layers: Layers | None
) -> Candidates:
    """Among those rows. The fewer are put in the tree."""
    if len(left_rows) < len(right_rows):
        yield from swapped(_in_tree(right, right_rows, left, left_rows, layers.swapped() if layers else None))
    elif len(right_rows):
        own = Layers(layers.left.take(left_rows), layers.right.take(right_rows)) if layers else None
        for i, j in along_outlines(left.take(left_rows), None, np.zeros(0), right.take(right_rows), own):
            yield left_rows.take(i), right_rows.take(j)


def _sampled(corners: np.ndarray) -> np.ndarray:
    some = corners[:, :: corners.shape[1] // _SAMPLED_ROWS + 1]
    return np.clip(some.astype(np.float64), -_LARGEST, _LARGEST)


def _doubles(boxes: Boxes) -> Boxes:
    return Boxes(*(np.ascontiguousarray(corners, np.float64) for corners in boxes))
