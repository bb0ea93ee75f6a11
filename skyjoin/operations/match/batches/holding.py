"""A table's located rows in memory: how they are looked up, and which of them make room for others."""

from collections import OrderedDict
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from skyjoin.engine.shuffle.messaging import Message
from skyjoin.geometry.rows import Rows
from tiler.placement import counting_runs

# The slices for so many edges, most of whose ranges are empty, cost less than one call of `take`.
_FEW_EDGES = 96


class Search(Protocol):
    """Finds the right side's rows for some rows of a batch."""

    def loaded(self) -> Iterator[Message]:
        """Read what any batch will need, unless it is held. Gives the accounts of the rows that it reads."""

    def candidates(self, rows: Rows) -> Iterator[tuple[Rows, Iterator[pa.RecordBatch]]]:
        """The `rows` in groups, each with all the right rows that it may want. None of those comes twice."""


class Piece:
    """At least one located row, and the `numbers` under which the rows are looked up, in ascending order.

    If a row may have several, `places` has the row of each number. Otherwise the rows are in that order too.
    """

    def __init__(self, batch: pa.RecordBatch, numbers: np.ndarray, places: np.ndarray | None = None) -> None:
        self.batch, self.numbers, self.places = batch, numbers, places
        self.row_bytes = batch.nbytes / len(batch)
        index_bytes = numbers.nbytes + (0 if places is None else places.nbytes)
        self.nbytes: int = batch.get_total_buffer_size() + index_bytes

    def rows_in(self, edges: np.ndarray) -> list[pa.RecordBatch]:
        """The rows that have a number in some ranges. They may be slices, which keep the piece alive."""
        bounds = self.numbers.searchsorted(edges)
        if self.places is None and len(bounds) <= _FEW_EDGES:
            few = bounds.tolist()
            runs = zip(few[::2], few[1::2], strict=True)
            return [self.batch.slice(start, stop - start) for start, stop in runs if start < stop]
        starts, counts = bounds[::2], bounds[1::2] - bounds[::2]
        if not counts.any():
            return []
        found = starts.repeat(counts) + counting_runs(counts)
        return [self.batch.take(found if self.places is None else np.unique(self.places[found]))]


def rows_in(pieces: Sequence[Piece], edges: np.ndarray, batch_bytes: int) -> Iterator[pa.RecordBatch]:
    """Copies of the rows that have a number in some ranges, which are given as in `tiler.ranges`."""
    spans = np.array([(piece.numbers[0], piece.numbers[-1]) for piece in pieces], edges.dtype).reshape(-1, 2)
    # Each piece is asked only for the ranges that lie among its own numbers.
    first, last = edges.searchsorted(spans, side="right").T
    held: list[pa.RecordBatch] = []
    held_bytes = 0.0
    for piece, start, stop in zip(pieces, (first // 2 * 2).tolist(), (last + last % 2).tolist(), strict=True):
        for batch in piece.rows_in(edges[start:stop]):
            held.append(batch)
            held_bytes += batch.num_rows * piece.row_bytes
        if held_bytes > batch_bytes:
            yield pa.concat_batches(held)
            held, held_bytes = [], 0.0
    if held:
        yield pa.concat_batches(held)


class Cache:
    """Values within so many bytes. Those that have gone unused for longest make room for new ones."""

    def __init__(self, limit_bytes: int) -> None:
        self.limit_bytes = limit_bytes
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._held_bytes = 0

    def __contains__(self, key: Hashable) -> bool:
        return key in self._entries

    def __getitem__(self, key: Hashable) -> Any:
        self._entries.move_to_end(key)
        return self._entries[key][0]

    def add(self, key: Hashable, value: object, size_bytes: int) -> None:
        self.make_room(size_bytes)
        self._entries[key] = value, size_bytes
        self._held_bytes += size_bytes

    def make_room(self, size_bytes: int) -> None:
        while self._entries and self._held_bytes + size_bytes > self.limit_bytes:
            _, (_, freed_bytes) = self._entries.popitem(last=False)
            self._held_bytes -= freed_bytes

    def clear(self) -> None:
        self.make_room(self.limit_bytes + 1)
