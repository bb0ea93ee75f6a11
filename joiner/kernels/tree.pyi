from collections.abc import Iterator

import numpy as np

from joiner.kernels.outlines import Outlines

_Batch = tuple[int, np.ndarray, np.ndarray]
"""The query to go on from, and the queries and boxes of the pairs."""

class Tree:
    """`layers` are small int32 numbers: the boxes' own, and in each search the queries'."""

    def __init__(self, low: np.ndarray, high: np.ndarray, layers: np.ndarray | None = None) -> None: ...
    def overlapping(
        self,
        low: np.ndarray,
        high: np.ndarray,
        shapes: Outlines | None,
        reach: np.ndarray,
        row: int,
        batch: int,
        layers: np.ndarray | None = None,
    ) -> _Batch:
        """With the queries' `shapes`, boxes that are out of their `reach` may be left out."""

    def links(
        self,
        points: np.ndarray,
        limit: float,
        slack: float,
        row: int,
        batch: int,
        layers: np.ndarray | None = None,
    ) -> _Batch:
        """The pairs that may be within the limit, less those that pairs surely within it have connected."""

class PointTree:
    """Of points, of shape (2 or 3, rows). `layers` are as for a `Tree`."""

    def __init__(self, points: np.ndarray, layers: np.ndarray | None = None) -> None: ...
    def kth_distances(
        self, points: np.ndarray, k: int, limit: float, layers: np.ndarray | None = None
    ) -> np.ndarray:
        """A little more than the distance to the kth nearest, or else the limit."""

    def nearest(
        self,
        points: np.ndarray,
        k: int,
        limit: float,
        slack: float,
        batch: int,
        layers: np.ndarray | None = None,
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The k nearest within the limit, and any that rounding or `slack` could make as near.

        Each batch has the queries and the points of about so many pairs.
        """
