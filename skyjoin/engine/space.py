"""A geometry under a criterion. Two rows that match are placed in at least one common cell.

A criterion's keys and windows first cut the rows into slabs. A slab that is too heavy to be one cell is then
divided by position. With no key and no window there is one slab, which is always divided.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import msgspec
import numpy as np

from skyjoin.criteria.contract import Criterion
from skyjoin.engine.shuffle import messaging
from skyjoin.geometry.contract import Geometry
from skyjoin.geometry.rows import Rows
from tiler.placement import Placement, bounded_batches
from tiler.slabs import Entries, Level, Slabs, Span

# Dividing by position copies rows, so a slab stays whole until it is somewhat more than a tile.
_MOST_CELL_LOADS_UNDIVIDED = 5
Sample = tuple[Rows, np.ndarray]
"""Some rows of a side, and the weight that each stands for."""
_Copies = Iterator[tuple[np.ndarray, np.ndarray]]


class _Cells(msgspec.Struct):
    """A tiling as a plan holds it."""

    levels: list[Level]
    by_position: dict[int, bytes]
    """The geometry's cells, for each slab that is divided."""


class Tiling:
    """Cells are numbered slab by slab."""

    def __init__(self, slabs: Slabs, by_position: dict[int, Any]) -> None:
        self.slabs, self.by_position = slabs, by_position
        self.cell_counts = np.ones(len(slabs), np.int64)
        self.cell_counts[list(by_position)] = list(map(len, by_position.values()))
        self.first_cells = np.cumsum(self.cell_counts) - self.cell_counts

    def __len__(self) -> int:
        return int(self.cell_counts.sum())


class Space(NamedTuple):
    geometry: Geometry[Any]
    criterion: Criterion
    landmarks: Rows | None

    def divide(self, samples: Sequence[Sample], target: float) -> bytes:
        """Cells of up to `target` weight, from each side's sample."""
        spans = [self._spans(side, rows) for side, (rows, _) in enumerate(samples)]
        if not spans[0]:
            return msgspec.json.encode(_Cells([], {0: self._divided_by_position(samples, target)}))
        weights, most_undivided = _weights_of(samples), _MOST_CELL_LOADS_UNDIVIDED * target
        of_all_sides = [
            (np.concatenate([low for low, _ in axis]), np.concatenate([high for _, high in axis]))
            for axis in zip(*spans, strict=True)
        ]
        slabs = Slabs.balanced(of_all_sides, weights, target, most_undivided)
        entries = slabs.place(of_all_sides, len(weights))
        loads = np.bincount(entries.slabs, weights[entries.rows])
        by_position = {
            slab: self._divided_by_position(_among(samples, entries.rows[entries.slabs == slab]), target)
            for slab in np.flatnonzero(loads > most_undivided).tolist()
        }
        return msgspec.json.encode(_Cells(slabs.levels, by_position))

    def _divided_by_position(self, samples: Sequence[Sample], target: float) -> bytes:
        sides = [
            (rows, self.criterion.reach(side, rows, self.landmarks)) for side, (rows, _) in enumerate(samples)
        ]
        return self.geometry.divide(sides, _weights_of(samples), target)

    def tiling(self, cells: bytes) -> Tiling:
        """What `place` needs of the cells that `divide` gave."""
        decoded = msgspec.json.decode(cells, type=_Cells)
        by_position = {slab: self.geometry.tiling(own) for slab, own in decoded.by_position.items()}
        return Tiling(Slabs(decoded.levels), by_position)

    def place(self, tiling: Tiling, side: int, rows: Rows) -> Placement:
        if not tiling.slabs.levels:
            reach = self.criterion.reach(side, rows, self.landmarks)
            return self.geometry.place(tiling.by_position[0], rows, reach)
        rows = rows.without_payload()
        entries = tiling.slabs.place(self._spans(side, rows), len(rows))
        own = Entries(entries.rows[: len(rows)], entries.slabs[: len(rows)])
        in_several = np.zeros(len(rows), bool)
        in_several[entries.rows[len(rows) :]] = True
        home, copies = self._within_slabs(tiling, side, rows, own)
        within_one = ((row[~in_several[row]], cell[~in_several[row]]) for row, cell in copies)
        across = self._across_slabs(tiling, side, rows, entries, np.flatnonzero(in_several))
        return Placement(home, chain(within_one, across))

    def _spans(self, side: int, rows: Rows) -> list[Span]:
        windows = self.criterion.windows(side, rows)
        keys = self.criterion.keys(side, rows)
        if not keys:
            return windows
        hashes = messaging.buckets_of(keys, 1 << 31).astype(np.float64)
        return [(hashes, hashes), *windows]

    def _within_slabs(self, tiling: Tiling, side: int, rows: Rows, entries: Entries) -> Placement:
        """The own cell of each entry, and the other cells that its row reaches in that slab."""
        home = tiling.first_cells.take(entries.slabs)
        divided = np.flatnonzero(tiling.cell_counts.take(entries.slabs) > 1)
        if not len(divided):
            return Placement(home, iter(()))
        divided = divided[np.argsort(entries.slabs[divided], kind="stable")]
        places = entries.rows[divided]
        ordered = rows.take(places)
        reach = self.criterion.reach(side, ordered, self.landmarks)
        slabs, starts, sizes = np.unique(entries.slabs[divided], return_index=True, return_counts=True)
        copies = []
        for slab, start, size in zip(slabs.tolist(), starts.tolist(), sizes.tolist(), strict=True):
            run = slice(start, start + size)
            own_reach = reach[run] if isinstance(reach, np.ndarray) and reach.ndim else reach
            placement = self.geometry.place(tiling.by_position[slab], Rows(ordered.batch[run]), own_reach)
            home[divided[run]] += placement.home
            copies.append(_renumbered(placement.copies, places[run], tiling.first_cells[slab]))
        return Placement(home, chain.from_iterable(copies))

    def _across_slabs(
        self, tiling: Tiling, side: int, rows: Rows, entries: Entries, crossing: np.ndarray
    ) -> _Copies:
        """Every cell of the `crossing` rows, which are in several slabs. Each row is in one batch."""
        most_cells = int(tiling.cell_counts.max()) << len(tiling.slabs.levels)
        for some in bounded_batches(crossing, most_cells):
            chosen = np.isin(entries.rows, some, kind="table")
            own = Entries(entries.rows[chosen], entries.slabs[chosen])
            home, copies = self._within_slabs(tiling, side, rows, own)
            row, cell = map(np.concatenate, zip((own.rows, home), *copies, strict=True))
            yield row, cell


def _weights_of(samples: Sequence[Sample]) -> np.ndarray:
    return np.concatenate([weights for _, weights in samples])


def _among(samples: Sequence[Sample], places: np.ndarray) -> list[Sample]:
    """The samples' rows at some places, which count through one sample after the other."""
    found, start = [], 0
    for rows, weights in samples:
        own = places[(start <= places) & (places < start + len(rows))] - start
        found.append((rows.take(own), weights[own]))
        start += len(rows)
    return found


def _renumbered(copies: _Copies, places: np.ndarray, first_cell: int) -> _Copies:
    return ((places[row], cell + first_cell) for row, cell in copies)
