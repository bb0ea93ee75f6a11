"""The rows of a tiled table that are near some rows."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from joiner.pairs import LEFT, Pairs
from skyjoin.criteria import nearest
from skyjoin.criteria.contract import Criterion
from skyjoin.geometry.rows import Rows
from skyjoin.tables.tiled import LeafRows, TiledTable, TimeSpans, overlapping
from tiler import healpix, ranges


class Vicinity:
    """At least all of the sky that is within reach of some rows, which may be added a block at a time."""

    def __init__(self) -> None:
        self.keys = ranges.NOTHING
        """As ranges. `TiledTable.narrowed_to` takes them, to skip the leaves that are out of reach."""
        self._greatest_reach_deg = 0.0

    def add_rows(self, keys: np.ndarray, reach_deg: np.ndarray | float) -> None:
        """Add what is around some rows. They may have a reach each."""
        self._greatest_reach_deg = float(np.max(reach_deg, initial=self._greatest_reach_deg))
        if not isinstance(reach_deg, np.ndarray):
            self.add_ranges(ranges.around(keys, reach_deg))
            return
        # Rows of like reach go together, so that one which reaches far does not widen the others' search.
        orders = healpix.margin_order(reach_deg + ranges.SLACK_DEG)
        for order in np.unique(orders):
            self.add_ranges(ranges.around(keys[orders == order], reach_deg[orders == order].max()))

    def add_ranges(self, keys: np.ndarray) -> None:
        self.keys = ranges.combined(np.logical_or, self.keys, keys) if len(self.keys) else keys

    def rows_of(
        self,
        table: TiledTable,
        columns: Sequence[str],
        block_bytes: int,
        times: TimeSpans | None = None,
        cell: np.ndarray | None = None,
    ) -> Iterator[LeafRows]:
        """The table's rows here, each once.

        If all that was added lies in one of the table's cells, `cell` may give a range within that cell that
        holds it. A margin that is wide enough then stands in for all the leaves around.
        """
        if not len(self.keys):
            return iter(())
        if cell is not None and self._is_within_margin(table):
            files = overlapping(table.parts + table.margins, cell)
            return table.read(files, columns, block_bytes, self.keys, times)
        return table.rows_in(self.keys, columns, block_bytes, times)

    def _is_within_margin(self, table: TiledTable) -> bool:
        return (
            table.margin_deg is not None and self._greatest_reach_deg <= table.margin_deg + ranges.SLACK_DEG
        )


class Partners(NamedTuple):
    """Pairs of a row that searched and a row of a tiled table, which its key and identity find again."""

    row: np.ndarray
    """Among the rows that searched."""
    key: np.ndarray
    id: np.ndarray
    score: np.ndarray
    rank: np.ndarray
    """From 0."""

    def where(self, kept: np.ndarray) -> "Partners":
        return Partners(*(column[kept] for column in self))


def nearest_partners(
    rows: Rows,
    candidates: Iterable[tuple[Rows, np.ndarray]],
    criterion: Criterion,
    count: int,
    pairs_held: int,
) -> Partners:
    """Up to `count` best partners of each row, in order. `candidates` are blocks of rows with their keys."""
    best = Partners._make([ranges.NOTHING] * len(Partners._fields))
    for others, other_keys in candidates:
        # The partners so far compete again, numbered after the new candidates.
        keys, ids = np.append(other_keys, best.key), np.append(others.ids, best.id)
        so_far = Pairs(best.row, np.arange(len(others), len(ids)), best.score)
        pairs = chain([so_far], criterion.pairs(rows, others))
        (row, partner, score), rank = nearest.best(pairs, LEFT, ids, count, pairs_held)
        best = Partners(row, keys[partner], ids[partner], score, rank - 1)
    return best.where(np.lexsort((best.rank, best.row)))
