"""Connected components of rows, from links that arrive in batches."""

import numpy as np


class Forest:
    """Union-find over numbered rows. A group's root is its lowest row.

    `steps` holds each row's distance down to its parent. It starts as zeros, as a new file does.

    >>> forest = Forest(np.zeros(5, np.int64))
    >>> forest.link(np.array([4, 3]), np.array([3, 1]))
    >>> forest.roots(np.arange(5)).tolist()
    [0, 1, 2, 1, 1]
    """

    def __init__(self, steps: np.ndarray) -> None:
        self._steps = steps

    def roots(self, rows: np.ndarray) -> np.ndarray:
        roots = rows - self._steps[rows]
        climbing = np.flatnonzero(self._steps[roots])
        while len(climbing):
            roots[climbing] -= self._steps[roots[climbing]]
            # Writing each gain back lets rows on one path leap over each other: a chain takes log n rounds.
            self._steps[rows[climbing]] = rows[climbing] - roots[climbing]
            climbing = climbing[self._steps[roots[climbing]] > 0]
        return np.asarray(roots)

    def link(self, a: np.ndarray, b: np.ndarray) -> None:
        while len(a):
            a, b = self.roots(a), self.roots(b)
            apart = a != b
            a, b = np.minimum(a[apart], b[apart]), np.maximum(a[apart], b[apart])
            np.maximum.at(self._steps, b, b - a)
            self.roots(b)
