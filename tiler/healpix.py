"""Mixed-order HEALPix cells that cover the sphere."""

from collections.abc import Iterator
from functools import cached_property
from typing import Self

import hpgeom
import numpy as np

from tiler.interiors import Interiors
from tiler.placement import Placement, bounded_batches, counting_runs

FINEST_ORDER = 29
PIXEL_COUNT = 12 * 4**FINEST_ORDER
_BASE_RESOLUTION_DEG = float(np.degrees(np.sqrt(np.pi / 3)))
_LOOKUP_SHIFT = 2 * (FINEST_ORDER - 6)
# A nested pixel number interleaves the bits of the pixel's two coordinates.
_AXIS_BITS = (0x5555_5555_5555_5555, 0x2AAA_AAAA_AAAA_AAAA)


def finest_pixels(ra_deg: np.ndarray, dec_deg: np.ndarray) -> np.ndarray:
    """The nested order-29 pixel of each position: one integer that orders the sky."""
    if len(ra_deg) == 0:
        return np.zeros(0, np.int64)
    return np.asarray(hpgeom.angle_to_pixel(2**FINEST_ORDER, ra_deg, dec_deg))


def margin_order(reach_deg: np.ndarray | float) -> np.ndarray:
    """The finest order at which a pixel and its neighbours hold all within reach, or -1 if none does.

    Pixels are skewed near the poles: half the mean resolution is safe, and 0.7 of it loses pairs.
    """
    with np.errstate(divide="ignore"):
        order = np.floor(np.log2(np.divide(0.5 * _BASE_RESOLUTION_DEG, reach_deg)))
    return np.asarray(np.clip(order, -1, FINEST_ORDER), np.int64)


def neighbourhoods(pixels: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Each pixel of the given order, then its 8 neighbours. Where there are 7, the pixel stands twice."""
    around = hpgeom.neighbors(1 << order, pixels).reshape(-1, 8)
    return np.column_stack([pixels, np.where(around < 0, pixels[:, None], around)])


class HealpixTiling:
    """Cells given by their first order-29 pixels, in ascending order. Each cell is one whole pixel."""

    def __init__(self, starts: np.ndarray) -> None:
        self.starts = np.asarray(starts, np.int64)
        self.sizes = np.diff(self.starts, append=PIXEL_COUNT)
        coarse = self._cells_of(np.arange(PIXEL_COUNT >> _LOOKUP_SHIFT) << _LOOKUP_SHIFT)
        self._lookup = np.where(self.sizes[coarse] >= 1 << _LOOKUP_SHIFT, coarse, -1)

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
        home = self._lookup[pixels >> _LOOKUP_SHIFT]
        in_small_cell = np.flatnonzero(home < 0)
        home[in_small_cell] = self._cells_of(pixels[in_small_cell])
        if not np.any(reach_deg):
            return Placement(home, iter(()))
        order = margin_order(reach_deg)
        rows = np.flatnonzero(self._on_rim(pixels, home, np.maximum(order, 0)))
        return Placement(home, self._copies(rows, pixels, np.broadcast_to(order, pixels.shape)))

    def place_positions(
        self, ra_deg: np.ndarray, dec_deg: np.ndarray, reach_deg: np.ndarray | float
    ) -> Placement:
        """As `place`, but works out pixels only for the rows that are near a border or reach far."""
        home = self._interiors.cells_of(ra_deg, dec_deg, margin_order(reach_deg))
        rest = np.flatnonzero(home < 0)
        reach_deg = reach_deg[rest] if isinstance(reach_deg, np.ndarray) else reach_deg
        home[rest], copies = self.place(finest_pixels(ra_deg[rest], dec_deg[rest]), reach_deg)
        return Placement(home, ((rest[rows], cells) for rows, cells in copies))

    @cached_property
    def _interiors(self) -> Interiors:
        return Interiors(self.starts // self.sizes, FINEST_ORDER - np.log2(self.sizes).astype(np.int64) // 2)

    def _cells_of(self, pixels: np.ndarray) -> np.ndarray:
        return np.asarray(np.searchsorted(self.starts, pixels, side="right") - 1)

    def _on_rim(self, pixels: np.ndarray, home: np.ndarray, order: np.ndarray) -> np.ndarray:
        """Whether the row's pixel at `order` has a neighbour outside the row's cell."""
        within_cell = (self.sizes - 1)[home] & -(1 << 2 * (FINEST_ORDER - order))
        rim = np.zeros(len(pixels), bool)
        for axis in _AXIS_BITS:
            last = within_cell & axis
            coordinate = pixels & last
            rim |= (coordinate == 0) | (coordinate == last)
        return rim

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
