"""A HATS catalog that another program wrote, as a tiled table. `io/sources/hats.py` finds its files."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import msgspec
import numpy as np
import pyarrow as pa

from skyjoin import arrays
from skyjoin.errors import InputError
from skyjoin.io import storage
from skyjoin.io.contract import ReadOptions
from skyjoin.io.sources import opening
from skyjoin.io.sources.blocks import Block, TypedBlock
from skyjoin.io.sources.listing import Listing
from skyjoin.io.sources.reading import read_split
from skyjoin.io.sources.source import Part, Source, Split
from skyjoin.io.workspace import Workspace
from skyjoin.tables.tiled import ID, KEY, LeafRows, TiledTable, TimeSpans, numbers_overlapping
from tiler import healpix, ranges

ROUNDING_DEG = 1e-4
"""How far outside its leaf a row may lie, as where its angles were stored as float32 after it was placed."""


class HatsCatalog(TiledTable, frozen=True, kw_only=True, tag=f"{__name__}:HatsCatalog"):
    """Its leaves need have neither keys nor an order, so they are read whole and keys come from positions."""

    def read(
        self,
        parts: Iterable[Part],
        columns: Sequence[str],
        block_bytes: int,
        wanted: np.ndarray = ranges.EVERYTHING,
        times: TimeSpans | None = None,
    ) -> Iterator[LeafRows]:
        columns = [name for name in columns if name not in (KEY, ID)]
        for leaf in parts:
            for block, keys in self._keyed_blocks(leaf, columns, block_bytes):
                values = {KEY: keys, ID: block.ids} | {name: block.column(name) for name in columns}
                if (is_wanted := ranges.holds(wanted, keys)).any():
                    yield LeafRows(leaf, pa.record_batch(values), block.lines).where(is_wanted)

    def blocks(
        self, leaf: Part, columns: Sequence[str], block_bytes: int, wanted: np.ndarray
    ) -> Iterator[Block]:
        """The catalog may have columns of its own that are named like `KEY` and `ID`, and these keep them."""
        for block, keys in self._keyed_blocks(leaf, columns, block_bytes):
            assert isinstance(block, TypedBlock)
            kept = ranges.holds(wanted, keys)
            if kept.all():
                yield block
            elif kept.any():
                yield replace(
                    block, ids=block.ids[kept], lines=block.lines[kept], batch=block.batch.filter(kept)
                )

    def _keyed_blocks(
        self, leaf: Part, columns: Sequence[str], block_bytes: int
    ) -> Iterator[tuple[Block, np.ndarray]]:
        assert self.position
        needed = list(dict.fromkeys([*self.position, *columns]))
        whole_leaf = Split(0, self.parts.index(leaf), 0, leaf.extent, leaf.first_id)
        for block in read_split(self, whole_leaf, needed, block_bytes):
            ra, dec = (arrays.numbers(block.column(name).cast(pa.float64())) for name in self.position)
            keys = healpix.PIXEL_COUNT + block.ids
            is_placed = np.isfinite(ra + dec)
            keys[is_placed] = healpix.finest_pixels(ra[is_placed] % 360, dec[is_placed])
            yield block, keys


def open_catalog(
    name: str,
    listing: Listing,
    wanted: np.ndarray | None,
    options: ReadOptions,
    workspace: Workspace,
    on_cluster: bool,
) -> Source:
    """Open the leaves that have some of the `wanted` keys. The others' footers are not even read."""
    entries = listing.entries
    if wanted is not None:
        numbers = numbers_overlapping([listing.cells[entry.uri] for entry in entries], wanted)
        # One leaf is needed for the columns.
        entries = [entries[number] for number in numbers or [0]]
    files = opening.open_source(name, options, workspace, on_cluster, listing._replace(entries=entries))
    if storage.is_web(name) and len(entries) == len(listing.cells):
        _refuse_unlisted_leaves(files, listing)
    cells = {storage.printable(entry.uri): listing.cells[entry.uri] for entry in entries}
    if any(part.name not in cells for part in files.parts):
        # The leaves are archives, whose members are the parts.
        return files
    parts = tuple(msgspec.structs.replace(part, keys=cells[part.name]) for part in files.parts)
    fields = msgspec.structs.asdict(msgspec.structs.replace(files, parts=parts))
    return HatsCatalog(**fields, position=(listing.roles["ra"], listing.roles["dec"]))


def _refuse_unlisted_leaves(files: Source, listing: Listing) -> None:
    """A web server cannot be listed, so only the number of rows shows that the list of leaves is short."""
    declared, rows = listing.hats_properties.get("hats_nrows", ""), sum(part.extent for part in files.parts)
    if declared.isdecimal() and rows < int(declared):
        raise InputError(
            f"{files.name}: its properties say that it has {int(declared):,} rows, but the leaves that it "
            f"lists have {rows:,}. Either partition_info.csv is cut short, or hats_nrows is out of date."
        )
