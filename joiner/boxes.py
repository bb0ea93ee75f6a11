"""The boxes that indexes compare, and the bounded batches in which they answer."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

Candidates = Iterator[tuple[np.ndarray, np.ndarray]]
"""Batches of (left row, right row). No pair stands twice."""

# Small enough for the arrays of one batch to stay in the processor's cache.
BATCH_PAIRS = 1 << 16


class Boxes(NamedTuple):
    """Closed boxes in two or three dimensions, as corners of shape (dimensions, rows)."""

    low: np.ndarray
    high: np.ndarray

    @property
    def rows(self) -> int:
        return int(self.low.shape[1])

    def take(self, rows: np.ndarray) -> "Boxes":
        low = self.low.take(rows, axis=1)
        return Boxes(low, low if self.high is self.low else self.high.take(rows, axis=1))

    def grown(self, reach: np.ndarray | float) -> "Boxes":
        return Boxes(self.low - reach, self.high + reach) if np.any(reach) else self


class Layers(NamedTuple):
    """A small int32 number for each row of two sides. Only rows with the same number can pair."""

    left: np.ndarray
    right: np.ndarray

    @classmethod
    def of(cls, left: np.ndarray | None, right: np.ndarray | None) -> "Layers | None":
        return None if left is None or right is None else cls(left, right)

    def swapped(self) -> "Layers":
        return Layers(self.right, self.left)

    def share_of_pairs(self) -> float:
        """The share of all pairs of rows that lie in one layer."""
        in_one_layer = np.bincount(self.right, minlength=self.left.max() + 1).take(self.left).sum()
        return float(in_one_layer / len(self.left) / len(self.right))


def runs_within(sizes: np.ndarray, limit: float) -> Iterator[slice]:
    """Cut items into runs whose sizes add up to about `limit`. A larger item still gets a run.

    >>> [(run.start, run.stop) for run in runs_within(np.array([2, 2, 9, 4]), 4)]
    [(0, 2), (2, 3), (3, 4)]
    """
    limits = np.arange(limit, max(sizes.sum(), limit), limit)
    cuts = np.searchsorted(np.cumsum(sizes), limits, side="right").tolist() if len(limits) else []
    for start, stop in pairwise(sorted({0, *cuts, len(sizes)})):
        yield slice(start, stop)


def expand_ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """List the members of each range.

    >>> expand_ranges(np.array([5, 0]), np.array([2, 3])).tolist()
    [5, 6, 0, 1, 2]
    """
    return np.asarray(np.repeat(starts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum()))


def members_of_ranges(starts: np.ndarray | int, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `expand_ranges`, after the number of each member's range. It is the quicker for short ranges.

    >>> [found.tolist() for found in members_of_ranges(np.array([5, 9, 0]), np.array([2, 0, 1]))]
    [[0, 0, 2], [5, 6, 0]]
    """
    ends = np.cumsum(counts)
    owners = np.cumsum(np.bincount(ends, minlength=1)[:-1])
    return owners, (starts - ends + counts).take(owners) + np.arange(len(owners))


def all_pairs(left_rows: int, right_rows: int) -> Candidates:
    total = left_rows * right_rows
    for start in range(0, total, BATCH_PAIRS):
        yield np.divmod(np.arange(start, min(start + BATCH_PAIRS, total)), right_rows)
