"""Counts by whole-number key, in bounded memory."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dedup.ranks import starts_of_runs
from skyjoin import arrays

_SIGN = np.int64(2**63 - 1)


class Histogram(NamedTuple):
    """A bin has the keys that agree but for their last `shift` bits.

    It is as fine as its limit allows, and so the same in whatever parts and order it was added up.

    >>> found = Histogram.of(np.array([0, 1, 1, 4, 17]), most_bins=3)
    >>> found.shift, found.bins.tolist(), found.counts.tolist()
    (2, [0, 1, 4], [3, 1, 1])
    """

    shift: int
    bins: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, keys: np.ndarray, most_bins: int, shift: int = 0) -> "Histogram":
        return cls(shift, *np.unique(keys >> shift, return_counts=True))._within(most_bins)

    def coarsened(self, bits: int) -> "Histogram":
        starts = np.flatnonzero(starts_of_runs(bins := self.bins >> bits))
        return Histogram(self.shift + bits, bins[starts], np.add.reduceat(self.counts, starts))

    def _within(self, most_bins: int) -> "Histogram":
        return self if len(self.bins) <= most_bins else self.coarsened(2)._within(most_bins)

    def to_batch(self) -> pa.RecordBatch:
        shifts = np.full(len(self.bins), self.shift, np.int8)
        return pa.record_batch({"shift": shifts, "bin": self.bins, "count": self.counts})

    @classmethod
    def summed(cls, batches: list[pa.RecordBatch], most_bins: int) -> "Histogram":
        shifts, bins, counts = map(arrays.numbers, pa.concat_batches(batches).columns)
        shift = int(shifts.max(initial=0))
        order = np.argsort(bins := bins >> (shift - shifts), kind="stable")
        return cls(shift, bins[order], counts[order]).coarsened(0)._within(most_bins)


def keys_of(values: np.ndarray) -> np.ndarray:
    """Keys in the order of the numbers, whose last bits are their last digits."""
    bits = (values + 0.0).view(np.int64)
    return np.asarray(bits ^ (bits >> 63 & _SIGN))


def values_of(keys: np.ndarray) -> np.ndarray:
    return np.asarray(keys ^ (keys >> 63 & _SIGN)).view(np.float64)
