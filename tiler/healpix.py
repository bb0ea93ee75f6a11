"""Mixed-order HEALPix cells that cover the sphere.

Pixels come from the key kernel, and not from healpy, which would take each task over a second to import.
"""

from collections.abc import Iterator
from typing import Self

import numpy as np

from tiler import key
from tiler.placement import Placement, bounded_batches, counting_runs

FINEST_ORDER = 29
PIXEL_COUNT = 12 * 4**FINEST_ORDER
GREATEST_RADIUS_DEG = 62.0
"""Over 2 ** order, this is more than the way from any pixel's centre to its corners."""
_BASE_RESOLUTION_DEG = float(np.degrees(np.sqrt(np.pi / 3)))
# A plan may hold a thousand tilings of few cells, one for each heavy key. Those get small lookup tables.
_FEW_CELLS, _LOOKUP_ORDER_FOR_FEW, _LOOKUP_ORDER = 100, 4, 6


def finest_pixels(ra_deg: np.ndarray, dec_deg: np.ndarray) -> np.ndarray:
    """The nested order-29 pixel of each position: one integer that orders the sky."""
    return key.finest_pixels(*(np.ascontiguousarray(angle, np.float64) for angle in (ra_deg, dec_deg)))


def margin_order(reach_deg: np.ndarray | float) -> np.ndarray:
    """The finest order at which a pixel and its neighbours hold all within reach, or -1 if none does.

    Pixels are skewed near the poles: half the mean resolution is safe, and 0.7 of it loses pairs.
    """
    with np.errstate(divide="ignore"):
        order = np.floor(np.log2(np.divide(0.5 * _BASE_RESOLUTION_DEG, reach_deg)))
    return np.asarray(np.clip(order, -1, FINEST_ORDER), np.int64)


def neighbourhoods(pixels: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Each pixel of the given order, then its 8 neighbours. Where there are 7, the pixel stands twice."""
    return key.neighbourhoods(pixels, np.broadcast_to(order, pixels.shape))


class HealpixTiling:
    """Cells given by their first order-29 pixels, in ascending order. Each cell is one whole pixel."""

    def __init__(self, starts: np.ndarray) -> None:
        self.starts = np.asarray(starts, np.int64)
        self.sizes = np.diff(self.starts, append=PIXEL_COUNT)
        self._edges = np.append(self.starts, PIXEL_COUNT)
        lookup_order = _LOOKUP_ORDER_FOR_FEW if len(self) <= _FEW_CELLS else _LOOKUP_ORDER
        self._lookup_shift = 2 * (FINEST_ORDER - lookup_order)
        self._first_cells = self._cells_of(np.arange(12 * 4**lookup_order + 1) << self._lookup_shift)

    def __len__(self) -> int:
        return len(self.starts)

    @classmethod
    def balanced(cls, pixels: np.ndarray, weights: np.ndarray, target: float, max_order: int) -> Self:
        """Split cells in four until the sampled order-29 `pixels` in each weigh at most `target`."""
        by_pixel = np.argsort(pixels)
        pixels, total = pixels[by_pixel], np.concatenate([[0], np.cumsum(weights[by_pixel])])
        size = 4**FINEST_ORDER
        pending, settled = np.arange(12) * size, []
        for _ in range(max_order):
            first, last = np.searchsorted(pixels, [pending, pending + size])
            heavy = (total[last] - total[first] > target) & (last - first > 1)
            settled.append(pending[~heavy])
            size //= 4
            pending = (pending[heavy, None] + np.arange(4) * size).ravel()
        return cls(np.sort(np.concatenate([*settled, pending])))

    def place(self, pixels: np.ndarray, reach_deg: np.ndarray | float) -> Placement:
        """Place rows by their order-29 pixels. The copies may be a superset of the cells in reach."""
        orders = np.broadcast_to(margin_order(reach_deg), pixels.shape)
        home, on_rim = key.healpix_cells(pixels, orders, self._edges, self._first_cells, self._lookup_shift)
        copies = self._copies(np.flatnonzero(on_rim), pixels, orders) if np.any(reach_deg) else iter(())
        return Placement(home, copies)

    def _cells_of(self, pixels: np.ndarray) -> np.ndarray:
        return np.asarray(np.searchsorted(self.starts, pixels, side="right") - 1)

    def _copies(
        self, rim_rows: np.ndarray, pixels: np.ndarray, orders: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for rows in bounded_batches(rim_rows, len(self) + 9):
            order = np.maximum(orders[rows], 0)
            shift = 2 * (FINEST_ORDER - order)
            around = neighbourhoods(pixels[rows] >> shift, order)
            first = self._cells_of(around << shift[:, None])
            counts = self._cells_of(((around + 1) << shift[:, None]) - 1) - first + 1
            everywhere = orders[rows] < 0
            first[everywhere], counts[everywhere] = 0, [len(self)] + [0] * 8
            counts = counts.ravel()
            cells = np.repeat(first.ravel(), counts) + counting_runs(counts)
            yield np.repeat(np.repeat(rows, 9), counts), cells
