"""Cuts along axes other than position, such as a key's hash or a time. Each cuts the slabs of the last."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from tiler.balance import pack_cells

Span = tuple[np.ndarray, np.ndarray]
"""Each row's closed interval along one axis. None is longer than 1."""
Level = tuple[list[int], list[float]]
"""The cuts along one axis, in ascending order: the slab that each cuts, and where."""
# Cuts are at multiples of this, so that few intervals cross one, and none crosses two.
_LEAST_THICKNESS = 8


class Entries(NamedTuple):
    """Rows in slabs. Every row stands first with its own slab, in order. Its other slabs follow those."""

    rows: np.ndarray
    slabs: np.ndarray


class Slabs:
    """With no level, one slab holds everything.

    >>> slabs = Slabs([([0, 0], [8.0, 24.0])])
    >>> [found.tolist() for found in slabs.place([(np.array([-5, 23.5]), np.array([-4, 24.5]))], 2)]
    [[0, 1, 1], [0, 1, 2]]
    """

    def __init__(self, levels: Sequence[Level]) -> None:
        self.levels = list(levels)
        self._cuts = [_Cuts(*level) for level in levels]

    def __len__(self) -> int:
        return 1 + sum(len(places) for _, places in self.levels)

    @classmethod
    def balanced(cls, spans: Sequence[Span], weights: np.ndarray, target: float, most_uncut: float) -> Self:
        """Cut each slab whose sampled rows weigh over `most_uncut` into slabs of about `target`."""
        levels: list[Level] = []
        for axis, (low, _) in enumerate(spans):
            rows, slabs = cls(levels).place(spans[:axis], len(weights))
            level: Level = ([], [])
            for slab in np.flatnonzero(np.bincount(slabs, weights[rows]) > most_uncut).tolist():
                own = rows[slabs == slab]
                places = _cuts_between(low[own], weights[own], target)
                level[0].extend([slab] * len(places))
                level[1].extend(places)
            levels.append(level)
        return cls(levels)

    def place(self, spans: Sequence[Span], row_count: int) -> Entries:
        """Two rows whose intervals overlap along every axis get a slab in common."""
        rows, slabs = np.arange(row_count), np.zeros(row_count, np.int64)
        for cuts, (low, high) in zip(self._cuts, spans, strict=True):
            first = cuts.parts_at(slabs, low.take(rows))
            if high is low:
                slabs = first
                continue
            may_cross = np.flatnonzero((_rounded_down(high) > low).take(rows))
            last = cuts.parts_at(slabs[may_cross], high[rows[may_cross]])
            crosses = last != first[may_cross]
            rows, slabs = np.append(rows, rows[may_cross[crosses]]), np.append(first, last[crosses])
        return Entries(rows, slabs)


class _Cuts:
    """One level, with each cut as one ascending number, so that all slabs are searched at once."""

    def __init__(self, slabs: list[int], places: list[float]) -> None:
        self._places, ranks = np.unique(places, return_inverse=True)
        self._cuts_only_the_first = not any(slabs)
        self._stride = len(self._places) + 1
        self._numbers = np.array(slabs, np.int64) * self._stride + ranks

    def parts_at(self, slabs: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The number that the part of each slab with that value has in the next level."""
        places_passed = np.searchsorted(self._places, values, side="right")
        if self._cuts_only_the_first and not slabs.any():
            return places_passed
        return np.asarray(slabs + np.searchsorted(self._numbers, slabs * self._stride + places_passed))


def _rounded_down(values: np.ndarray) -> np.ndarray:
    """To where a cut may be."""
    return np.asarray(np.floor(values / _LEAST_THICKNESS) * _LEAST_THICKNESS)


def _cuts_between(values: np.ndarray, weights: np.ndarray, target: float) -> list[float]:
    starts, start_of = np.unique(_rounded_down(values), return_inverse=True)
    parts = pack_cells(np.bincount(start_of, weights), target)
    return list(starts[1:][np.diff(parts) > 0].tolist())
