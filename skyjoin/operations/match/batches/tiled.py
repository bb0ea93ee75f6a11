"""Searching a stored table or a HATS catalog, of which only the cells that batches reach are read.

A cell's rows are sorted by the class of their reach, and then by the pixel in which they are matched. So a
few rows that reach far, such as fast stars, do not widen the search for all the others.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from joiner.pairs import LEFT, RIGHT
from skyjoin import arrays
from skyjoin.criteria.sky.base import SkyCriterion
from skyjoin.engine import locating
from skyjoin.engine.job import Job
from skyjoin.engine.shuffle.messaging import Message
from skyjoin.geometry.contract import Reach
from skyjoin.geometry.rows import Rows
from skyjoin.io import batches as batch_sizes
from skyjoin.io.sources.source import Part, Split
from skyjoin.operations.match.batches import holding
from skyjoin.operations.match.batches.holding import Cache, Piece
from skyjoin.tables.search import Vicinity
from skyjoin.tables.stored import StoredTable
from skyjoin.tables.tiled import TiledTable
from tiler import healpix, ranges
from tiler.healpix import PIXEL_COUNT

# A row's number is its class, and then its key without the last bits, which makes room for the class.
_KEY_BITS_DROPPED, _CLASS_SHIFT = 6, 56
# Each class reaches this many times as far as the one before. The first takes in most radii.
_CLASS_RATIO, _FIRST_CLASS_DEG = 4, 2 / 3600
# About two row groups of a stored leaf.
_SMALL_CELL_BYTES = 2_000_000
_MOST_SHARE_OF_CACHE = 1 / 8
# What a held row takes besides its columns: its identity, its flags, its angles and its number.
_ADDED_ROW_BYTES = 33
# The vicinity of more rows than this is a loose fit.
_ROWS_AT_ONCE = 2048
_WIDENING = 4


class _Cell(NamedTuple):
    """A leaf, or a share of a large one."""

    leaves: Sequence[Part]
    """A leaf of a HATS catalog may be several files."""
    start: int
    stop: int
    wanted: np.ndarray
    """The keys that are read. The outer cells of a leaf also take any row that lies a rounding outside it."""


class TiledSearch:
    """`farthest_deg` is the most that any row of the table reaches, counted from where it is stored.

    `check_unchanged` is called for the leaves of each cell, once they have been read.
    """

    def __init__(
        self, job: Job, cache: Cache, farthest_deg: float, check_unchanged: Callable[[Sequence[Part]], None]
    ) -> None:
        table = job.source_of(RIGHT)
        assert isinstance(table, TiledTable)
        self._job, self._table, self._cache = job, table, cache
        self._farthest_deg, self._check_unchanged = farthest_deg, check_unchanged
        self._columns = job.columns_read(job.plan.sides[RIGHT].source)
        self._leaf_numbers = {leaf.uri: number for number, leaf in enumerate(table.parts)}
        self._cells = list(_cells_of(table, self._cell_bytes(), self._held_bytes))
        self._starts = np.array([cell.start for cell in self._cells], np.int64)
        self._stops = np.array([cell.stop for cell in self._cells], np.int64)
        self._class_reaches_deg: dict[int, float] = {}
        """The greatest reach in each class, among the rows that have been read."""
        self._key = object()

    def loaded(self) -> Iterator[Message]:
        return iter(())

    def candidates(self, rows: Rows) -> Iterator[tuple[Rows, Iterator[pa.RecordBatch]]]:
        keys = healpix.finest_pixels(rows["ra"], rows["dec"])
        if len(rows) <= _ROWS_AT_ONCE:
            yield rows, self._near(keys, self._reach_deg(rows, keys))
            return
        order = np.argsort(keys)
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            yield from self.candidates(rows.take(order[start : start + _ROWS_AT_ONCE]))

    def _reach_deg(self, rows: Rows, keys: np.ndarray) -> Reach:
        """With no narrow radius, the search widens until each row has seen partners that bound it."""
        criterion = self._job.criterion
        if criterion.landmark_side() is None:
            return criterion.reach(LEFT, rows)
        by_position = criterion.by_position
        assert isinstance(by_position, SkyCriterion)
        bounds_deg = np.full(len(rows), by_position.separation.limit_deg) + by_position.drift_deg(LEFT, rows)
        radius_deg, unbounded = self._least_spacing_deg, np.arange(len(rows))
        while len(unbounded) and radius_deg < 180:
            searching = rows.take(unbounded)
            nearby = self._near(keys[unbounded], radius_deg)
            for landmarks in batch_sizes.joined(nearby, self._job.plan.budget.block_bytes):
                found_deg = criterion.reach(LEFT, searching, Rows(landmarks))
                bounds_deg[unbounded] = np.minimum(bounds_deg[unbounded], found_deg)
            radius_deg *= _WIDENING
            unbounded = unbounded[bounds_deg[unbounded] > radius_deg]
        return np.asarray(bounds_deg)

    @cached_property
    def _least_spacing_deg(self) -> float:
        """About how far apart the rows of the densest leaf are."""
        pixels_per_row = [
            (leaf.keys[1] - leaf.keys[0]) / max(leaf.extent, 1)
            for leaf in self._table.parts
            if leaf.keys and _is_on_sky(leaf)
        ]
        share_of_sky = min(pixels_per_row, default=PIXEL_COUNT) / PIXEL_COUNT
        return float(np.degrees(np.sqrt(4 * np.pi * share_of_sky)))

    def _near(self, keys: np.ndarray, reach_deg: Reach) -> Iterator[pa.RecordBatch]:
        """At least the rows whose reach meets that of some rows, each once."""
        vicinities: dict[float, np.ndarray] = {}

        def around(more_deg: float) -> np.ndarray:
            if more_deg not in vicinities:
                vicinity = Vicinity()
                vicinity.add_rows(keys, reach_deg + more_deg)
                vicinities[more_deg] = vicinity.keys
            return vicinities[more_deg]

        known_classes: dict[int, float] | None = None
        for pieces in self._pieces_in(around(self._farthest_deg)):
            if known_classes != self._class_reaches_deg:
                known_classes = dict(self._class_reaches_deg)
                edges = _numbers_of({kind: around(most_deg) for kind, most_deg in known_classes.items()})
            yield from holding.rows_in(pieces, edges, self._job.plan.budget.block_bytes)
            # The next cell may need their room.
            del pieces

    def _pieces_in(self, wanted: np.ndarray) -> Iterator[Sequence[Piece]]:
        """The pieces of the cells that have some of the `wanted` keys, some at a time."""
        first = self._stops.searchsorted(wanted[::2], side="right")
        past_last = self._starts.searchsorted(wanted[1::2])
        runs = ranges.of(first, past_last).reshape(-1, 2).tolist()
        numbers = [number for start, stop in runs for number in range(start, stop)]
        # Those that are held come first, or reading the others could push them out.
        missing = [number for number in numbers if (self._key, number) not in self._cache]
        held = sorted(set(numbers).difference(missing))
        yield [piece for number in held for piece in self._cache[self._key, number]]
        for number in missing:
            yield from self._read(number)

    def _read(self, number: int) -> Iterator[Sequence[Piece]]:
        """Read a cell, and keep it. One that turns out too large for that passes through in pieces."""
        cell, block_bytes = self._cells[number], self._job.plan.budget.block_bytes
        pieces: list[Piece] = []
        held_bytes = 0
        for batch in batch_sizes.joined(self._located(cell), 2 * block_bytes):
            pieces.append(self._piece_of(Rows(batch)))
            held_bytes += pieces[-1].nbytes
            if held_bytes > self._cache.limit_bytes / 2:
                yield pieces
                pieces = []
            else:
                self._cache.make_room(held_bytes)
        self._check_unchanged(cell.leaves)
        if held_bytes <= self._cache.limit_bytes / 2:
            self._cache.add((self._key, number), pieces, held_bytes)
        yield pieces

    def _located(self, cell: _Cell) -> Iterator[pa.RecordBatch]:
        job, source = self._job, self._job.plan.sides[RIGHT].source
        for leaf in cell.leaves:
            whole_leaf = Split(source, self._leaf_numbers[leaf.uri], 0, leaf.extent, leaf.first_id)
            for block in self._table.blocks(leaf, self._columns, job.plan.budget.block_bytes, cell.wanted):
                reading = locating.read(job, source, block)
                locating.refuse_faults(job, whole_leaf, block, reading)
                if len(placed := reading.sides[0].placed):
                    yield placed.batch

    def _piece_of(self, rows: Rows) -> Piece:
        criterion = self._job.criterion
        # Where landmarks bound the left rows' search, any will do to ask what is left for the right ones.
        landmarks = None if criterion.landmark_side() is None else rows
        reach_deg = np.atleast_1d(criterion.reach(RIGHT, rows, landmarks))
        ratios = np.maximum(np.minimum(reach_deg, 180) / _FIRST_CLASS_DEG, 1)
        classes = np.ceil(np.log(ratios) / np.log(_CLASS_RATIO)).astype(np.int64)
        for kind in np.unique(classes).tolist():
            most_deg = float(reach_deg[classes == kind].max())
            self._class_reaches_deg[kind] = max(most_deg, self._class_reaches_deg.get(kind, 0.0))
        keys = healpix.finest_pixels(rows["ra"], rows["dec"])
        numbers = (classes << _CLASS_SHIFT) | (keys >> _KEY_BITS_DROPPED)
        order = np.argsort(numbers, kind="stable")
        return Piece(arrays.rows_of(rows.batch, order), numbers[order])

    def _held_bytes(self, leaves: Sequence[Part]) -> float:
        """About how much memory some leaves would take."""
        share_carried = len(self._job.plan.sides[RIGHT].carried) / len(self._table.schema)
        return sum(leaf.memory_bytes * share_carried + leaf.extent * _ADDED_ROW_BYTES for leaf in leaves)

    def _cell_bytes(self) -> float:
        """Large cells make a warm batch quick. Where not all can be held, small ones make a cold one so.

        That takes leaves that are sorted, since any other is read whole for each of its cells.
        """
        fits = self._held_bytes(self._table.parts) <= self._cache.limit_bytes
        if isinstance(self._table, StoredTable) and not fits:
            return _SMALL_CELL_BYTES
        return self._cache.limit_bytes * _MOST_SHARE_OF_CACHE


def _is_on_sky(leaf: Part) -> bool:
    return leaf.keys is not None and leaf.keys[0] < PIXEL_COUNT


def _cells_of(
    table: TiledTable, cell_bytes: float, held_bytes: Callable[[Sequence[Part]], float]
) -> Iterator[_Cell]:
    """In the order of their keys."""
    leaves_by_keys: dict[tuple[int, int], list[Part]] = defaultdict(list)
    for leaf in filter(_is_on_sky, table.parts):
        assert leaf.keys
        leaves_by_keys[leaf.keys].append(leaf)
    for (start, stop), leaves in sorted(leaves_by_keys.items()):
        count = min(int(held_bytes(leaves) // cell_bytes) + 1, stop - start)
        edges = [start + (stop - start) * place // count for place in range(count + 1)]
        read_edges = np.array([ranges.EVERYTHING[0], *edges[1:-1], ranges.EVERYTHING[1]])
        for place in range(count):
            yield _Cell(leaves, edges[place], edges[place + 1], read_edges[place : place + 2])


def _numbers_of(keys_by_class: dict[int, np.ndarray]) -> np.ndarray:
    """The ranges of the rows' numbers, from the ranges of keys that are wanted of each class."""
    starts, stops = [ranges.NOTHING], [ranges.NOTHING]
    for kind, keys in keys_by_class.items():
        starts.append((kind << _CLASS_SHIFT) + (keys[::2] >> _KEY_BITS_DROPPED))
        stops.append((kind << _CLASS_SHIFT) + ((keys[1::2] - 1) >> _KEY_BITS_DROPPED) + 1)
    return ranges.of(np.concatenate(starts), np.concatenate(stops))
