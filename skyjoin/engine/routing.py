"""Choosing a layout of tiles from a sample, and sending rows to their tiles."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from joiner.boxes import runs_within
from joiner.pairs import LEFT, RIGHT
from skyjoin import arrays
from skyjoin.engine.plan import Layout
from skyjoin.engine.shuffle import messaging
from skyjoin.engine.shuffle.messaging import SIDE_KINDS, Message
from skyjoin.engine.space import Space, Tiling
from skyjoin.geometry.rows import Rows
from tiler.balance import chunk_grid, pack_cells
from tiler.placement import counting_runs

# Several cells go to a tile, so that tiles can be even though cells are not.
_CELLS_PER_TILE = 4
_MAX_COPIES_HELD = 1 << 20


def lay_out(
    space: Space,
    samples: Sequence[tuple[Rows, np.ndarray]],
    target: float,
    rows_per_weight: Sequence[float] = (1, 1),
) -> Layout:
    """Tiles of about `target` weight, from each side's sampled rows and what each of those stands for."""
    cells = space.divide(samples, target / _CELLS_PER_TILE)
    tiling = space.tiling(cells)
    cell_loads = sum(
        _loads(space, tiling, side, *sample, np.arange(len(tiling))) for side, sample in enumerate(samples)
    )
    tile_of_cell = pack_cells(np.asarray(cell_loads), target)
    loads = np.transpose(
        [_loads(space, tiling, side, *sample, tile_of_cell) for side, sample in enumerate(samples)]
    )
    grids = tuple(chunk_grid(left, right, target) for left, right in loads.tolist())
    row_loads = tuple((round(left), round(right)) for left, right in (loads * rows_per_weight).tolist())
    return Layout(cells, tuple(tile_of_cell.tolist()), grids, row_loads)


def cells_reached(space: Space, layout: Layout, side: int, rows: Rows) -> tuple[int, ...]:
    tiling = space.tiling(layout.cells)
    loads = _loads(space, tiling, side, rows, np.ones(len(rows)), np.arange(len(tiling)))
    return tuple(np.flatnonzero(loads).tolist())


def _loads(
    space: Space, tiling: Tiling, side: int, rows: Rows, weights: np.ndarray, tile_of_cell: np.ndarray
) -> np.ndarray:
    placement, tiles = space.place(tiling, side, rows), int(tile_of_cell[-1]) + 1
    home = tile_of_cell[placement.home]
    loads = np.bincount(home, weights, tiles).astype(np.float64)
    for row, cell in placement.copies:
        row, tile = _elsewhere(row, tile_of_cell[cell], home, tiles)
        loads += np.bincount(tile, weights[row], tiles)
    return loads


def _elsewhere(
    row: np.ndarray, tile: np.ndarray, home: np.ndarray, tiles: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each (row, tile) once, without the row's own tile."""
    away = tile != home[row]
    return np.divmod(np.unique(row[away] * tiles + tile[away]), tiles)


class Router:
    """Addresses rows to the tasks of a layout. Each pair of chunks of each tile has its own key."""

    def __init__(self, space: Space, layout: Layout, step: str, batch_bytes: int) -> None:
        self._space, self._step, self._batch_bytes = space, step, batch_bytes
        self._tiling = space.tiling(layout.cells)
        self._tile_of_cell = np.array(layout.tile_of_cell)
        self._grids = np.array(layout.grids).T
        sizes = self._grids.prod(axis=0)
        self._first_keys, self._has_grids = np.cumsum(sizes) - sizes, sizes.max() > 1
        cells = np.arange(len(self._tile_of_cell))
        self._live = [None if live is None else np.isin(cells, live) for live in layout.live_cells]

    def route(self, side: int, rows: Rows) -> Iterator[Message]:
        placement, live = self._space.place(self._tiling, side, rows), self._live[min(side, RIGHT)]
        home = self._tile_of_cell.take(placement.home)
        if live is not None:
            home[~live[placement.home]] = -1
        copied = np.zeros(len(rows), bool)
        held: list[tuple[np.ndarray, np.ndarray]] = []
        for row, cell in placement.copies:
            useful = slice(None) if live is None else live[cell]
            held.append(
                _elsewhere(row[useful], self._tile_of_cell[cell[useful]], home, len(self._first_keys))
            )
            copied[held[-1][0]] = True
            if sum(len(row) for row, _ in held) > _MAX_COPIES_HELD:
                yield from self._send(side, rows.as_copies(copied, True), held, 0)
                held = []
        at_home = np.arange(len(rows)) if live is None else np.flatnonzero(home >= 0)
        entries = [(at_home, home if live is None else home.take(at_home)), *held]
        yield from self._send(side, rows.as_copies(copied, True), entries, len(at_home))

    def _send(
        self, side: int, rows: Rows, entries: list[tuple[np.ndarray, np.ndarray]], homes: int
    ) -> Iterator[Message]:
        """The first `homes` entries are rows with their own tiles."""
        all_rows, all_tiles = map(np.concatenate, zip(*entries, strict=True))
        kind, side = SIDE_KINDS[side], min(side, RIGHT)
        sizes = rows.row_bytes.take(all_rows) * (self._grids[1 - side][all_tiles] if self._has_grids else 1)
        for run in runs_within(sizes, self._batch_bytes):
            row, keys, is_copied = all_rows[run], all_tiles[run], np.zeros(run.stop - run.start, bool)
            is_home = np.zeros(len(row), bool)
            is_home[: max(homes - run.start, 0)] = True
            if self._has_grids:
                repeats = self._grids[1 - side][keys]
                row, tile, is_copied, is_home = (
                    np.repeat(column, repeats) for column in (row, keys, repeats > 1, is_home)
                )
                own_chunk = messaging.scattered(rows.ids[row], 1 << 30) % self._grids[side][tile]
                other_chunk = counting_runs(repeats)
                left_chunk, right_chunk = (
                    (own_chunk, other_chunk) if side == LEFT else (other_chunk, own_chunk)
                )
                keys = self._first_keys[tile] + left_chunk * self._grids[1][tile] + right_chunk
                is_home &= other_chunk == 0
            yield from messaging.by_key(
                self._step, kind, keys, partial(_arranged, rows, row, is_copied, is_home)
            )


def _arranged(
    rows: Rows, chosen: np.ndarray, is_copied: np.ndarray, is_home: np.ndarray, places: np.ndarray
) -> pa.RecordBatch:
    copied, away = np.zeros((2, len(places)), bool)
    copied[places[is_copied]], away[places[~is_home]] = True, True
    return Rows(arrays.rows_of(rows.batch, chosen, places)).as_copies(copied, ~away).batch
