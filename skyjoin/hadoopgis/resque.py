"""Join lines of TILE, TAG, UID, ROW within each tile. The lines of a tile must be together."""

import argparse
import sys
from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from joiner.pairs import Pairs
from joiner.predicates import UntestablePairError
from skyjoin import arrays
from skyjoin.hadoopgis import command, join_flags, lines, runs
from skyjoin.hadoopgis.matches import Match, PlaneMatch
from skyjoin.hadoopgis.sides import Side, print_pairs
from tiler.grid import counted_batches

# Up to this many pairs, testing them all costs less than indexing the tile.
_SMALL_TILE_PAIRS = 1024
# Unsorted input shows early, so the check for it need not grow with the input.
_MAX_TILES_REMEMBERED = 200_000


def main() -> NoReturn:
    parser = join_flags.parser("resque", __doc__)
    parser.add_argument("--margin-applied", action="store_true", help="hgtiler had a --margin of at least -d")
    command.run(parser, _join)


def _join(options: argparse.Namespace) -> None:
    join = join_flags.join_of(options)
    _warn_of_lost_pairs(join.match, options.margin_applied)
    reducer = _Reducer(join)
    for block in runs.whole_runs(map(lines.Lines.without_blanks, lines.read_blocks(sys.stdin.buffer))):
        reducer.join_tiles(block)


def _warn_of_lost_pairs(match: Match[Any], margin_applied: bool) -> None:
    if match.needs_margin and not margin_applied:
        command.warn(
            "pairs across a tile border are missed unless hgtiler ran with a --margin of at least -d. "
            "If it did, add --margin-applied."
        )
    if isinstance(match, PlaneMatch) and match.predicate == "st_disjoint":
        command.warn(
            "st_disjoint sees only pairs that share a tile. For all, use `skyjoin join` or skewresque."
        )


class _Reducer:
    def __init__(self, join: join_flags.Join) -> None:
        self._join = join
        self._tiles_seen: set[bytes] = set()
        self._warned_of_ids = False

    def join_tiles(self, block: lines.Lines) -> None:
        """Print the pairs of a block of whole tiles."""
        join = self._join
        names = block.field(1, "TILE")
        tiles = runs.run_numbers(names)
        self._check_grouping(block, names, tiles)
        is_left = self._is_left(block)
        rows = runs.first_copies(block.text, tiles)
        left, left_tiles = self._side(block, tiles, rows[is_left[rows]], join.left)
        right, right_tiles = (
            (left, left_tiles)
            if join.is_self_join
            else self._side(block, tiles, rows[~is_left[rows]], join.right)
        )
        print_pairs(
            left, right, _pairs_by_tile(join.match, left, right, left_tiles, right_tiles), join.is_self_join
        )

    def _check_grouping(self, block: lines.Lines, names: pa.Array, tiles: np.ndarray) -> None:
        starts = np.flatnonzero(np.diff(tiles, prepend=-1))
        new = names.take(starts).to_pylist()
        if len(set(new)) < len(new) or not self._tiles_seen.isdisjoint(new):
            for start, name in zip(starts.tolist(), new, strict=True):
                if name in self._tiles_seen:
                    raise block.error(start, "its tile came before. Pass the input through `LC_ALL=C sort`")
                self._tiles_seen.add(name)
        if len(self._tiles_seen) < _MAX_TILES_REMEMBERED:
            self._tiles_seen.update(new)

    def _is_left(self, block: lines.Lines) -> np.ndarray:
        known = [b"1"] if self._join.is_self_join else [b"1", b"2"]
        side = pc.index_in(block.field(2, "the tag"), pa.array(known, pa.large_binary()))
        if side.null_count:
            wanted = "1 in a self-join, which is what -i without -j means" if len(known) == 1 else "1 or 2"
            raise block.error(pc.index(side.is_null(), True).as_py(), f"the tag in field 2 must be {wanted}")
        return np.asarray(arrays.numbers(side) == 0)

    def _side(
        self, block: lines.Lines, tiles: np.ndarray, rows: np.ndarray, flags: join_flags.SideFlags
    ) -> tuple[Side, np.ndarray]:
        """A side, and the tile of each of its items."""
        tagged = block.take(rows)
        side = Side(
            tagged.from_field(4, "ROW"), tagged.from_field(3, "the UID").text, flags, self._join.match
        )
        if side.chosen and not self._warned_of_ids:
            uids = tagged.field(3, "the UID")
            if not np.any([arrays.flags(pc.equal(field, uids)) for field in side.chosen], axis=0).all():
                command.warn("-f leaves out the UID, so `hgdeduplicater.py uniq` may merge different pairs.")
                self._warned_of_ids = True
        return side, tiles[rows][side.positions.rows]


def _pairs_by_tile(
    match: Match[Any], left: Side, right: Side, left_tiles: np.ndarray, right_tiles: np.ndarray
) -> Iterator[Pairs]:
    """The small tiles are tested all together, and each of the others through its own index."""
    tiles, left_starts, left_counts = np.unique(left_tiles, return_index=True, return_counts=True)
    right_starts = np.searchsorted(right_tiles, tiles)
    right_counts = np.searchsorted(right_tiles, tiles, side="right") - right_starts
    sizes = left_counts * right_counts
    for tile, ordinal in counted_batches(np.where(sizes <= _SMALL_TILE_PAIRS, sizes, 0)):
        i, j = np.divmod(ordinal, right_counts[tile])
        yield match.among(left.items, right.items, left_starts[tile] + i, right_starts[tile] + j)
    for large in np.flatnonzero(sizes > _SMALL_TILE_PAIRS):
        i = left_starts[large] + np.arange(left_counts[large])
        j = right_starts[large] + np.arange(right_counts[large])
        try:
            for pairs in match.search(
                match.items(left.positions.take(i)), match.items(right.positions.take(j))
            ):
                yield pairs._replace(left=i[pairs.left], right=j[pairs.right])
        except UntestablePairError as error:
            raise UntestablePairError(i[error.left_row], j[error.right_row], error.reason) from None
