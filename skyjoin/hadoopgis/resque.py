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
from skyjoin.errors import UsageError
from skyjoin.hadoopgis import command, join_flags, lines, margins, runs
from skyjoin.hadoopgis.matches import PlaneMatch, SkyMatch, TileMatch
from skyjoin.hadoopgis.sides import TaggedRows, print_pairs
from tiler.grid import counted_batches

# Up to this many pairs, testing them all costs less than indexing the tile.
_SMALL_TILE_PAIRS = 1024
# Unsorted input shows early, so the check for it need not grow with the input.
_MAX_TILES_REMEMBERED = 200_000
# All tiles have one size, so a few of them tell it.
_ROWS_FOR_TILE_SIZE = 1000


def main() -> NoReturn:
    parser = join_flags.parser("resque", __doc__)
    parser.add_argument("--margin-applied", action="store_true", help="hgtiler had a --margin of at least -d")
    parser.add_argument(
        "--within-tiles", action="store_true", help="for st_disjoint, pair only rows that share a tile"
    )
    command.run(parser, _join)


def _join(options: argparse.Namespace) -> None:
    join = join_flags.join_of(options)
    is_disjoint = isinstance(join.match, PlaneMatch) and join.match.predicate == "st_disjoint"
    if is_disjoint and not options.within_tiles:
        raise UsageError(
            "st_disjoint would see only pairs that share a tile. For all, use `skyjoin join` or skewresque. "
            "For only those, add --within-tiles."
        )
    if options.within_tiles and not is_disjoint:
        raise UsageError("--within-tiles goes only with st_disjoint.")
    checks_margin = join.match.needs_margin and not options.margin_applied
    reducer = _Reducer(join, options.distance.strip() if checks_margin else None)
    for block in runs.whole_runs(map(lines.Lines.without_blanks, lines.read_blocks(sys.stdin.buffer))):
        reducer.join_tiles(block)


def _check_margin(match: TileMatch[Any], typed: str, names: list[bytes], side: TaggedRows) -> None:
    """Refuse a distance that hgtiler's default margin does not cover. `names` are the first rows' tiles."""
    if isinstance(match, SkyMatch):
        covered_deg = margins.covered_by_pixels_deg(names, *side.positions.coordinates[:, : len(names)])
        is_covered = match.radius_deg <= (covered_deg or 0)
        default = "" if covered_deg is None else f" of {covered_deg * 3600:g}arcsec"
    else:
        assert isinstance(match, PlaneMatch)
        covered = margins.covered_by_grid(names)
        is_covered = match.distance <= (covered or 0)
        default = "" if covered is None else f" of {covered:g}"
    if not is_covered:
        problem = "is beyond" if default else "may be beyond"
        raise UsageError(
            f"-d {typed} {problem} hgtiler's default margin{default}, so pairs across a tile border would be "
            f"lost. Run hgtiler with --margin {typed}, and add --margin-applied here."
        )


class _Reducer:
    def __init__(self, join: join_flags.Join, unchecked_distance: str | None) -> None:
        """`unchecked_distance` is -d as it was typed, if the tiles' margin may not cover it."""
        self._join = join
        self._unchecked_distance = unchecked_distance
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
        if self._unchecked_distance and len(left_tiles):
            first_lines = np.searchsorted(tiles, left_tiles[:_ROWS_FOR_TILE_SIZE])
            _check_margin(join.match, self._unchecked_distance, names.take(first_lines).to_pylist(), left)
            self._unchecked_distance = None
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
    ) -> tuple[TaggedRows, np.ndarray]:
        """A side, and the tile of each of its items."""
        tagged = block.take(rows)
        side = TaggedRows(
            tagged.from_field(4, "ROW"), tagged.from_field(3, "the UID").text, flags, self._join.match
        )
        if side.chosen and not self._warned_of_ids:
            uids = tagged.field(3, "the UID")
            if not np.any([arrays.flags(pc.equal(field, uids)) for field in side.chosen], axis=0).all():
                command.warn("-f leaves out the UID, so `hgdeduplicater.py uniq` may merge different pairs.")
                self._warned_of_ids = True
        return side, tiles[rows][side.positions.rows]


def _pairs_by_tile(
    match: TileMatch[Any],
    left: TaggedRows,
    right: TaggedRows,
    left_tiles: np.ndarray,
    right_tiles: np.ndarray,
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
