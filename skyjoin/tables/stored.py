"""A table of a skyjoin database, as tasks read it."""

from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from typing import Self

import msgspec
import numpy as np
import pyarrow as pa

from skyjoin.errors import naming
from skyjoin.io import faults
from skyjoin.io.sources.blocks import Block
from skyjoin.io.sources.reading import read_split
from skyjoin.io.sources.source import Part, Source, Split
from skyjoin.tables import leaves
from skyjoin.tables.tiled import ID, KEY, LeafRows, TiledTable, TimeSpans
from tiler import ranges


class StoredTable(TiledTable, frozen=True, kw_only=True, tag=f"{__name__}:StoredTable"):
    """Its leaves are sorted by key, and hold each row's identity, so that import order decides ties."""

    time: str | None
    added_columns: tuple[str, ...]
    """Those that the store added, and that a user sees only by asking for them."""
    id_count: int
    cell_starts: tuple[int, ...]
    """They cover the sky. A cell with no rows has no leaf."""
    position_options: dict[str, str]
    only: bytes | None = None
    """Ranges of keys, outside which no row is read."""

    def read(
        self,
        parts: Iterable[Part],
        columns: Sequence[str],
        block_bytes: int,
        wanted: np.ndarray = ranges.EVERYTHING,
        times: TimeSpans | None = None,
    ) -> Iterator[LeafRows]:
        for leaf in parts:
            if leaves.is_in_time(leaf.times, times):
                yield from self._read(
                    leaf, columns, block_bytes, leaves.LeafSelection(wanted, self.time, times)
                )

    def rows_of(self, split: Split, columns: Sequence[str], block_bytes: int) -> Iterator[LeafRows]:
        """The rows of the row groups that start in a split."""
        selection = leaves.LeafSelection(ranges.EVERYTHING, group_starts=range(split.start, split.stop))
        return self._read(self.parts[split.part], columns, block_bytes, selection)

    def _read(
        self, leaf: Part, columns: Sequence[str], block_bytes: int, selection: leaves.LeafSelection
    ) -> Iterator[LeafRows]:
        whole_schema = self.schema
        schema = pa.schema(whole_schema.field(name) for name in dict.fromkeys([KEY, ID, *columns]))
        selection = selection._replace(keys=self._visible_among(selection.keys))
        with naming(leaf.name):
            yield from faults.reading_each("Parquet", leaves.read(leaf, schema, block_bytes, selection))

    def narrowed_to(self, wanted: np.ndarray) -> Self:
        """It is then as if no row had any other key."""
        only = self._visible_among(wanted).tobytes()
        return msgspec.structs.replace(super().narrowed_to(wanted), only=only)

    def _visible_among(self, keys: np.ndarray) -> np.ndarray:
        if self.only is None:
            return keys
        return ranges.combined(np.logical_and, keys, np.frombuffer(self.only, np.int64))

    @property
    def is_read_by_splits(self) -> bool:
        """Matches and queries choose the leaves and margins that they read, which may be none."""
        return False

    @property
    def hidden(self) -> tuple[str, ...]:
        return self.added_columns

    @property
    def placed_by(self) -> tuple[str, str] | None:
        return self.position

    @property
    def import_options(self) -> Mapping[str, str]:
        return self.position_options

    def id_bounds(self, splits: Sequence[Split]) -> list[int]:
        return [self.id_count * number // len(splits) for number in range(1, len(splits))]

    def name_of_row(self, row_id: int) -> str:
        return f"row {row_id + 1} of {self.name}"


def as_stored(source: Source) -> StoredTable:
    """A plan's source, for a stage that runs only on stored tables."""
    assert isinstance(source, StoredTable)
    return source


@read_split.register
def _read_split(
    table: StoredTable, split: Split, columns: Sequence[str], block_bytes: int
) -> Generator[Block, None, None]:
    for rows in table.rows_of(split, columns, block_bytes):
        yield rows._replace(places=rows.places - split.start).block(table.schema)
