"""Searching a table that is held whole. Its rows are looked up by small cells of the match's own space."""

from collections.abc import Generator, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from joiner.pairs import LEFT, RIGHT
from skyjoin.engine import locating
from skyjoin.engine.job import Job
from skyjoin.engine.planning import sampling
from skyjoin.engine.planning.thinning import Thinner
from skyjoin.engine.shuffle.messaging import Message
from skyjoin.engine.space import Space, Tiling
from skyjoin.errors import UsageError
from skyjoin.geometry.rows import Rows
from skyjoin.io import batches as batch_sizes
from skyjoin.io.sources.source import Source, Split
from skyjoin.operations.match.batches import holding
from skyjoin.operations.match.batches.holding import Cache, Piece
from tiler import ranges

_CELL_ROWS = 32
# The plane is cut in a Python call for each cell.
_MOST_CELLS = 4096
_SAMPLED_ROWS = 16 * _MOST_CELLS
_COARSENING = 8
_NUMBER_BYTES = 8


def too_large(table: Source) -> UsageError:
    return UsageError(
        f"{table.name} does not fit in memory. Give a larger --memory. Only a stored table or a HATS catalog "
        "may be of any size, and only where it is matched on the sky by its own position."
    )


class _Index(NamedTuple):
    space: Space
    tiling: Tiling
    pieces: list[Piece]


class WholeSearch:
    def __init__(self, job: Job, splits: Sequence[Split], cache: Cache, cell_rows: int | None) -> None:
        self._job, self._splits, self._cache = job, splits, cache
        self._cell_rows = cell_rows or _CELL_ROWS
        self._key = object()

    def loaded(self) -> Iterator[Message]:
        if self._key in self._cache:
            return
        batches = yield from self._located()
        index = self._indexed(batches)
        landmark_bytes = index.space.landmarks.batch.nbytes if index.space.landmarks else 0
        self._cache.add(self._key, index, landmark_bytes + sum(piece.nbytes for piece in index.pieces))

    def candidates(self, rows: Rows) -> Iterator[tuple[Rows, Iterator[pa.RecordBatch]]]:
        space, tiling, pieces = self._cache[self._key]
        home, copies = space.place(tiling, LEFT, rows)
        is_reached = np.zeros(len(tiling), bool)
        is_reached[home] = True
        for _, cells in copies:
            is_reached[cells] = True
        reached = np.flatnonzero(is_reached)
        edges = ranges.of(reached, reached + 1).astype(np.int32)
        yield rows, holding.rows_in(pieces, edges, self._job.plan.budget.block_bytes)

    def _located(self) -> Generator[Message, None, list[pa.RecordBatch]]:
        """Return the rows that can have a partner, and yield the accounts of all."""
        job, table = self._job, self._job.source_of(RIGHT)
        batches, needed_bytes = [], 0
        for split in self._splits:
            for block in job.blocks_of(split, job.plan.budget.block_bytes):
                reading = locating.read(job, split.source, block)
                yield from locating.accounts(job, split, block, reading)
                # A copy, since the columns may be slices of larger buffers.
                batches.append(pa.concat_batches([reading.sides[0].placed.batch]))
                needed_bytes += batches[-1].nbytes + _NUMBER_BYTES * len(batches[-1])
                if needed_bytes > self._cache.limit_bytes:
                    raise too_large(table)
                self._cache.make_room(needed_bytes)
        return batches

    def _indexed(self, batches: list[pa.RecordBatch]) -> _Index:
        job, thinner = self._job, Thinner(_SAMPLED_ROWS)
        thinner.add(sampling.no_rows(job, RIGHT))
        for batch in batches:
            thinner.add(Rows(batch))
        sample = thinner.rows
        assert sample is not None
        space = Space(job.geometry, job.criterion, None if job.criterion.landmark_side() is None else sample)
        samples = [(sampling.no_rows(job, LEFT), np.zeros(0)), (sample, sample["stands_for"])]
        batches = _joined(batches, job.plan.budget.block_bytes)
        room_bytes = self._cache.limit_bytes - sum(batch.nbytes for batch in batches)
        cell_rows = max(self._cell_rows, sum(map(len, batches)) / _MOST_CELLS)
        while True:
            tiling = space.tiling(space.divide(samples, cell_rows))
            pieces = _pieces(space, tiling, batches, room_bytes // _NUMBER_BYTES)
            if pieces is not None:
                return _Index(space, tiling, pieces)
            if cell_rows > sum(map(len, batches)):
                raise too_large(job.source_of(RIGHT))
            # Rows that reach far are in too many of these cells.
            cell_rows *= _COARSENING


def _joined(batches: list[pa.RecordBatch], max_bytes: int) -> list[pa.RecordBatch]:
    """Small batches joined. They leave their list one by one, so that no row is held twice for long."""
    batches.reverse()
    emptying = (batches.pop() for _ in range(len(batches)))
    return list(batch_sizes.joined(filter(len, emptying), max_bytes))


def _pieces(
    space: Space, tiling: Tiling, batches: list[pa.RecordBatch], most_entries: int
) -> list[Piece] | None:
    """Each row under every cell that it reaches. None if that makes too many entries."""
    pieces = []
    for batch in batches:
        home, copies = space.place(tiling, RIGHT, Rows(batch))
        entries = [(np.arange(len(batch), dtype=np.int32), home.astype(np.int32))]
        most_entries -= len(batch)
        for rows, cells in copies:
            rows, cells = np.divmod(np.unique((rows * len(tiling) + cells)[cells != home[rows]]), len(tiling))
            entries.append((rows.astype(np.int32), cells.astype(np.int32)))
            most_entries -= len(rows)
            if most_entries < 0:
                return None
        rows, cells = map(np.concatenate, zip(*entries, strict=True))
        order = np.argsort(cells, kind="stable")
        pieces.append(Piece(batch, cells[order], rows[order]))
    return pieces
