"""How many rows a catalog has for each steradian, about each of its rows."""

import numpy as np

from skyjoin.operations.associate.histograms import Histogram
from tiler import healpix

FINEST_ORDER = 16
"""Of the pixels that are counted."""
# A pixel is judged by its 16 parts, which are two orders finer.
_PART_BITS, _PARTS = 4, 16
_ROWS_PER_PIXEL, _LEAST_SHARE = 50, 0.4
# The chi-square of 16 even parts is 15, give or take the root of 30.
_UNEVEN = 15 + 4 * np.sqrt(30)


def order_of(histogram: Histogram) -> int:
    return healpix.FINEST_ORDER - histogram.shift // 2


def pixel_steradians(order: int) -> float:
    return float(np.pi / 3 / 4**order)


def local(counted: Histogram) -> tuple[int, np.ndarray, np.ndarray]:
    """An order, the first order-29 pixel of each of its pixels that has rows, and the density there.

    It is the finest order whose pixels have about 50 rows. One that has far fewer takes its parent's density.
    """
    rows = counted.counts.sum()
    wanted_rows = np.clip(rows / 4, 2, _ROWS_PER_PIXEL)
    while order_of(counted) > 2 and rows / len(counted.coarsened(_PART_BITS).bins) < wanted_rows:
        counted = counted.coarsened(2)
    pixels = counted.coarsened(_PART_BITS)
    starts, densities = pixels.bins << pixels.shift, np.full(len(pixels.bins), np.nan)
    while np.isnan(densities).any():
        wholes, estimates = _estimated(counted)
        place = np.searchsorted(wholes.bins, starts >> wholes.shift)
        has_enough = (wholes.counts[place] >= _LEAST_SHARE * wanted_rows) | (order_of(wholes) == 0)
        densities = np.where(np.isnan(densities) & has_enough, estimates[place], densities)
        counted = counted.coarsened(2)
    return order_of(pixels), starts, densities


def _estimated(parts: Histogram) -> tuple[Histogram, np.ndarray]:
    """In a pixel on a survey's edge, the rows' own parts tell the density, and the empty parts do not."""
    wholes = parts.coarsened(_PART_BITS)
    squares = parts._replace(counts=parts.counts.astype(np.float64) ** 2).coarsened(_PART_BITS).counts
    mean = wholes.counts / _PARTS
    is_uneven = squares / mean - wholes.counts > _UNEVEN
    per_part = np.where(is_uneven, np.maximum(squares / wholes.counts - 1, mean), mean)
    return wholes, per_part / pixel_steradians(order_of(parts))
