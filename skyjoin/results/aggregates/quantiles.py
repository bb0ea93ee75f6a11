"""`quantile` and `median`, which interpolate linearly between two neighbouring values, as numpy does."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from skyjoin import arrays


def of_runs(ascending: np.ndarray, lengths: np.ndarray, quantile: float) -> pa.Array:
    """The quantile of each run of so many values. It is missing where a run is empty."""
    below, above, share = _places(lengths, quantile)
    values, starts = np.append(ascending, np.nan), np.cumsum(lengths) - lengths
    return pa.array(_between(values[starts + below], values[starts + above], share), mask=lengths == 0)


def of_batches(ascending: Iterator[pa.Array], count: int, quantile: float) -> pa.Array:
    """The one quantile of `count` values, which are too many to hold."""
    below, above, share = _places(np.array([count]), quantile)
    places, found = np.append(below, above), np.zeros(0)
    for values in ascending:
        found = np.append(found, arrays.numbers(values)[places[(places >= 0) & (places < len(values))]])
        places -= len(values)
        if len(found) == 2:
            break
    return pa.array(_between(found[:1], found[1:], share))


def _places(lengths: np.ndarray, quantile: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The places of the two values round the quantile, and its share of the way from one to the other."""
    place = np.maximum(lengths - 1, 0) * quantile
    below = np.floor(place)
    return below.astype(np.int64), np.ceil(place).astype(np.int64), place - below


def _between(low: np.ndarray, high: np.ndarray, share: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore", over="ignore"):
        gap = high - low
        from_nearer_end = np.where(share < 0.5, low + gap * share, high - gap * (1 - share))
        # This form does not overflow, keeps an infinite end, and is the exact mean for a median.
        weighted = low * (1 - share) + high * share
    return np.where(low == high, low, np.where(np.isfinite(gap) & (share != 0.5), from_nearer_end, weighted))
