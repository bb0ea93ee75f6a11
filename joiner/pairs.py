"""Pairs of rows, by their places in two sides."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

LEFT, RIGHT = 0, 1


class Pairs(NamedTuple):
    left: np.ndarray
    right: np.ndarray
    score: np.ndarray
    """Lower is better. For most criteria it is the distance."""

    def where(self, chosen: np.ndarray | slice) -> "Pairs":
        if isinstance(chosen, slice):
            return Pairs(self.left[chosen], self.right[chosen], self.score[chosen])
        if chosen.dtype == bool:
            return self if chosen.all() else self.where(np.flatnonzero(chosen))
        return Pairs(self.left.take(chosen), self.right.take(chosen), self.score.take(chosen))

    def renumbered(self, side: int, rows: np.ndarray) -> "Pairs":
        """These pairs, where one side's numbers were places in `rows`."""
        return self._replace(right=rows[self.right]) if side else self._replace(left=rows[self.left])

    @classmethod
    def joined(cls, batches: Sequence["Pairs"]) -> "Pairs":
        none = cls(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))
        return cls(*map(np.concatenate, zip(none, *batches, strict=True)))
