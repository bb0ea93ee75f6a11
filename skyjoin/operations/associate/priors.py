"""How much likelier a value is in a counterpart than in the field."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dedup.ranks import starts_of_runs
from skyjoin import arrays
from skyjoin.operations.associate import histograms, lessons
from skyjoin.operations.associate.histograms import Histogram

SECURE = 0.5
"""The least probability, by positions alone, of a secure match."""
LEAST_SECURE = 30
"""With fewer secure matches, positions say too little for a prior to be learnt."""
_MOST_BINS = 32
_ROUNDS = 20

Key = tuple[int, int]
"""A side, and the place of a column among its priors."""


class Prior(NamedTuple):
    """Bins in ascending order: each one's median, and its share of counterparts and of the field."""

    values: tuple[float, ...]
    counterparts: tuple[float, ...]
    field: tuple[float, ...]

    def log_ratios(self, values: np.ndarray) -> np.ndarray:
        """A blank says nothing either way."""
        ratios = np.log(self.counterparts) - np.log(self.field)
        return np.where(np.isnan(values), 0, np.interp(values, self.values, ratios))


def learnt(
    sample: pa.RecordBatch, fields: Mapping[Key, Histogram], completeness: Sequence[float], lone_share: float
) -> dict[Key, Prior]:
    """The priors that best explain a sample of `lessons`, by expectation-maximization.

    Each round counts every candidate by its probability, under the priors of the round before. It also counts
    how often each set of catalogs has the counterpart. With the user's `completeness` in place of that, true
    matches of ordinary values would be put down to chance, and the prior would then rule such values out.
    `lone_share` is that of the primary's rows that have no partner, and so are in no sample.
    """
    owners = np.cumsum(starts_of_runs(arrays.numbers(sample["id"]))) - 1
    catalogs, by_position = (arrays.numbers(sample[name]) for name in ("catalogs", "log_weight"))
    lone_rows = (owners[-1] + 1) * lone_share / (1 - lone_share)
    sets = np.arange(1 << len(completeness))
    assumed_log_odds = (sets[:, None] >> np.arange(len(completeness)) & 1) @ np.log(completeness)
    bins = {
        key: _bins_of(arrays.numbers(sample[lessons.value_column(*key)]), field)
        for key, field in fields.items()
    }

    log_weights, priors = by_position, {}
    for _ in range(_ROUNDS):
        weights = np.exp(log_weights)
        probabilities = weights / np.bincount(owners, weights)[owners]
        rows_by_set = np.bincount(catalogs, probabilities, len(sets)) + 1
        rows_by_set[0] += lone_rows
        log_weights = by_position + (np.log(rows_by_set) - assumed_log_odds)[catalogs]
        for key, field in fields.items():
            counterparts = np.bincount(bins[key], probabilities, len(field.bins) + 1)[:-1]
            priors[key] = _binned(field, counterparts)
            log_weights += np.append(priors[key].log_ratios(_middles(field)), 0)[bins[key]]
    return priors


def _bins_of(values: np.ndarray, field: Histogram) -> np.ndarray:
    """Each value's place among the field's bins. A blank's is after the last."""
    places = np.searchsorted(field.bins, histograms.keys_of(values) >> field.shift)
    return np.where(np.isnan(values), len(field.bins), places).astype(np.int32)


def _middles(field: Histogram) -> np.ndarray:
    return histograms.values_of((field.bins << field.shift) + (1 << field.shift) // 2)


def _binned(field: Histogram, counterparts: np.ndarray) -> Prior:
    """From the counterparts that are expected in each of the field's fine bins.

    The prior's bins hold even shares of the two kinds of rows together.
    """
    shares, expected = field.counts / field.counts.sum(), max(counterparts.sum(), 1.0)
    both = (shares + counterparts / expected) / 2
    middles = np.cumsum(both) - both / 2
    count = min(int(np.sqrt(expected)), _MOST_BINS)
    _, bin_of = np.unique((middles * count).astype(int), return_inverse=True)
    in_field, matches, weights = (np.bincount(bin_of, one) for one in (shares, counterparts, both))
    # Half a match in every bin, so that no value rules a row out.
    shares_matched = (matches + 0.5) / (matches + 0.5).sum()
    values = _middles(field)[np.searchsorted(np.cumsum(both), np.cumsum(weights) - weights / 2)]
    return Prior(*(tuple(one.tolist()) for one in (values, shares_matched, in_field)))
