"""The grid on which a sweep sorts: zones across one axis, and fine columns along another."""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np

_ZONE_BITS = 14
_SAMPLED_ROWS = 2048
# Looking into one more zone costs about as much as testing this many candidates.
_CANDIDATES_PER_LOOKUP = 2.5
_QUERIES_PER_ZONE_HEIGHT = (0.2, 4)
# A crowd is counted in cells larger than a query, so that a small sample sees it.
_QUERIES_PER_CELL_SIDE = 2
_LARGEST = 1e300


class Scale(NamedTuple):
    """Maps one axis to whole steps. It never reverses an order, so rounding loses no pair."""

    axis: int
    origin: float
    steps_per_unit: float
    last_step: int

    def steps(self, corners: np.ndarray) -> np.ndarray:
        # In single precision the last step would round up, and spill into the zone's bits.
        scaled = np.subtract(corners[self.axis], self.origin, dtype=np.float64)
        scaled *= self.steps_per_unit
        return np.asarray(np.clip(scaled, 0, self.last_step, out=scaled), np.int64)


class Grid(NamedTuple):
    zones: Scale
    columns: Scale

    @property
    def column_bits(self) -> int:
        return self.columns.last_step.bit_length()

    def keys(self, corners: np.ndarray) -> np.ndarray:
        """Numbers that sort by zone, then by column."""
        return np.asarray(self.zones.steps(corners) << self.column_bits | self.columns.steps(corners))


def grid_for(points: np.ndarray, query_sizes: np.ndarray) -> Grid:
    """The grid on which queries find the points soonest. `query_sizes` are a sample, by axis and query."""
    spans = [_span(values) for values in points]
    extents = [high - low for low, high in spans]

    def scale(axis: int, step: float) -> Scale:
        step = min(max(step, extents[axis] / 2**_ZONE_BITS), extents[axis])
        return Scale(axis, spans[axis][0], 1 / step, min(int(extents[axis] / step), 2**_ZONE_BITS - 1))

    sizes = middle(query_sizes).tolist()
    coarse = [scale(axis, _QUERIES_PER_CELL_SIDE * size) for axis, size in enumerate(sizes)]
    # A cluster on a sphere is flat, and seen on edge it would fall into one zone.
    crowds = {
        (x, y): _crowd(Grid(coarse[y], coarse[x]), points) / _QUERIES_PER_CELL_SIDE**2
        for x, y in combinations(np.argsort(np.negative(extents)).tolist(), 2)
    }
    x, y = min(crowds, key=crowds.__getitem__)
    # Few, tall zones are quickest where most queries find nothing; low ones waste least in a crowd.
    best = math.sqrt(_CANDIDATES_PER_LOOKUP / (crowds[x, y] + 1e-9))
    zones = scale(y, sizes[y] * float(np.clip(best, *_QUERIES_PER_ZONE_HEIGHT)))
    # Shorter keys sort sooner, and will do if a column is no wider than any query.
    bits = 32 - zones.last_step.bit_length()
    bits += 16 * (extents[x] > float(query_sizes[x].min()) * 2**bits)
    return Grid(zones, Scale(x, spans[x][0], 2**bits / extents[x], 2**bits - 1))


def sampled(values: np.ndarray) -> np.ndarray:
    return values[..., :: max(1, values.shape[-1] // _SAMPLED_ROWS)]


def middle(values: np.ndarray) -> np.ndarray:
    """A median that is one of the values, so that infinite ones do no harm."""
    return np.asarray(np.sort(values)[..., values.shape[-1] // 2])


def _crowd(grid: Grid, points: np.ndarray) -> float:
    """About how many others share a cell with the average point."""
    some = sampled(points)
    counts = np.unique(grid.keys(some), return_counts=True)[1]
    return float(counts @ (counts - 1) * points.shape[1] / some.shape[1] ** 2)


def _span(values: np.ndarray) -> tuple[float, float]:
    """The range to resolve: all the values, less any stray that would squeeze the rest into one step."""
    some = np.sort(sampled(values))
    low, high = float(some[len(some) // 20]), float(some[-1 - len(some) // 20])
    slack = 8 * (high - low) or np.inf
    low, high = max(float(values.min()), low - slack), min(float(values.max()), high + slack)
    low, high = (min(max(end, -_LARGEST), _LARGEST) for end in (low, high))
    return low, max(high, low + 1e-30 + abs(low) * 1e-6)
