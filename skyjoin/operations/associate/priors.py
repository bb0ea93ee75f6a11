"""How much likelier a value is in a counterpart than in the field."""

from typing import NamedTuple

import numpy as np

from skyjoin.operations.associate import histograms
from skyjoin.operations.associate.histograms import Histogram

SECURE = 0.5
"""The least probability, by positions alone, of a counterpart that a prior is learnt from."""
LEAST_SECURE = 30
DOUBT_UNITS = 1000
"""Probabilities are added up as whole thousandths, whose sum does not depend on their order."""
_MOST_BINS = 32


class Prior(NamedTuple):
    """Bins in ascending order: each one's median, and its share of counterparts and of the field."""

    values: tuple[float, ...]
    counterparts: tuple[float, ...]
    field: tuple[float, ...]

    def log_ratios(self, values: np.ndarray) -> np.ndarray:
        """A blank says nothing either way."""
        ratios = np.log(self.counterparts) - np.log(self.field)
        return np.where(np.isnan(values), 0, np.interp(values, self.values, ratios))


def learnt(field: Histogram, secure: np.ndarray, false_matches: float) -> Prior:
    """From the secure matches in each bin of `field`, of which so many are expected to be false.

    Those are like the field, and are taken out. Bins hold even shares of the two kinds of rows together.
    """
    shares = field.counts / field.counts.sum()
    both = (shares + secure / secure.sum()) / 2
    middles = np.cumsum(both) - both / 2
    count = min(int(np.sqrt(secure.sum())), _MOST_BINS)
    _, bin_of = np.unique((middles * count).astype(int), return_inverse=True)
    in_field, in_secure, weights = (np.bincount(bin_of, one) for one in (shares, secure, both))
    # Half a match in every bin, so that no value rules a row out.
    true_matches = np.maximum(in_secure - false_matches * in_field, 0) + 0.5
    medians = np.searchsorted(np.cumsum(both), np.cumsum(weights) - weights / 2)
    values = histograms.values_of((field.bins[medians] << field.shift) + (1 << field.shift) // 2)
    return Prior(*(tuple(one.tolist()) for one in (values, true_matches / true_matches.sum(), in_field)))
