"""k-d splits of the plane or of space. Boxes are `low` and `high` corners of shape (2 or 3, rows)."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np

from tiler import key
from tiler.placement import Placement, bounded_batches

Split = tuple[int, float]
"""An axis and a coordinate. What lies below the coordinate goes to the first branch."""
LEAF: Split = (-1, 0.0)
# A split that leaves more than this share of the load on one side only makes copies.
_MAX_BRANCH_SHARE = 0.85


class KdTiling:
    """A tree given by its nodes in pre-order. Its leaves are the cells, and the outer ones are unbounded."""

    def __init__(self, nodes: Sequence[Split]) -> None:
        self.nodes = list(nodes)
        self._axis = np.array([max(axis, 0) for axis, _ in nodes])
        self._cut = np.array([cut for _, cut in nodes], np.float64)
        self._is_leaf = np.array([axis < 0 for axis, _ in nodes])
        self._cell = np.cumsum(self._is_leaf) - 1
        # A leaf is its own branch.
        self._branches = np.repeat(np.arange(len(nodes)), 2)
        self._high = np.empty((3, len(nodes)))
        self._link(0, np.full(3, np.inf))

    def __len__(self) -> int:
        return int(self._cell[-1]) + 1

    @classmethod
    def balanced(cls, low: np.ndarray, high: np.ndarray, weights: np.ndarray, target: float) -> Self:
        """Split at weighted medians until the sampled boxes in each cell weigh at most `target`."""
        return cls(list(_split_all(low, high, weights, target)))

    def place(self, low: np.ndarray, high: np.ndarray) -> Placement:
        """Place closed boxes. A box's own cell is that of its low corner."""
        node = key.kd_leaves(low, self._axis, self._cut, self._branches)
        crossing = np.flatnonzero((high >= self._high[: len(high)].take(node, axis=1)).any(axis=0))
        copies = (self._cells_touched(rows, low, high) for rows in bounded_batches(crossing, len(self)))
        return Placement(self._cell[node], copies)

    def _link(self, node: int, high: np.ndarray) -> int:
        """Record the branches and upper bounds of a subtree, and return the node after it."""
        self._high[:, node] = high
        if self._is_leaf[node]:
            return node + 1
        below = high.copy()
        below[self._axis[node]] = min(self._cut[node], high[self._axis[node]])
        second = self._link(node + 1, below)
        self._branches[2 * node : 2 * node + 2] = node + 1, second
        return self._link(second, high)

    def _cells_touched(
        self, rows: np.ndarray, low: np.ndarray, high: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        corners = low.take(rows, axis=1), high.take(rows, axis=1)
        places, nodes = key.kd_leaves_touched(*corners, self._axis, self._cut, self._branches)
        return rows.take(places), self._cell.take(nodes)


def _split_all(low: np.ndarray, high: np.ndarray, weights: np.ndarray, target: float) -> Iterator[Split]:
    axis, cut = _best_split(low, high, weights) if weights.sum() > target else LEAF
    yield axis, cut
    if axis >= 0:
        for branch in (low[axis] < cut, high[axis] >= cut):
            rows = np.flatnonzero(branch)
            yield from _split_all(low.take(rows, axis=1), high.take(rows, axis=1), weights.take(rows), target)


def _best_split(low: np.ndarray, high: np.ndarray, weights: np.ndarray) -> Split:
    """The median of the longest axis, or of the next if that divides nothing."""
    bounded = np.isfinite(low).all(axis=0) & np.isfinite(high).all(axis=0)
    if not bounded.any():
        return LEAF
    centres = low.compress(bounded, axis=1) / 2 + high.compress(bounded, axis=1) / 2
    for axis in np.argsort(-np.ptp(centres, axis=1)):
        values, value_of = np.unique(centres[axis], return_inverse=True)
        if len(values) < 2:
            continue
        below = np.cumsum(np.bincount(value_of, weights[bounded]))
        gap = np.argmin(np.abs(below[:-1] - below[-1] / 2))
        cut = float(values[gap] / 2 + values[gap + 1] / 2)
        heavier = max((weights * (low[axis] < cut)).sum(), (weights * (high[axis] >= cut)).sum())
        if heavier <= _MAX_BRANCH_SHARE * weights.sum():
            return int(axis), cut
    return LEAF
