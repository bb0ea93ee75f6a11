"""A HATS catalog whose leaves are opened only once it is known which of them are wanted."""

from dataclasses import dataclass
from itertools import compress

import msgspec

from skyjoin.errors import InputError
from skyjoin.io import storage
from skyjoin.io.contract import ReadOptions
from skyjoin.io.sources import opening, skipping
from skyjoin.io.sources.listing import Listing
from skyjoin.io.sources.outline import Outline
from skyjoin.io.sources.source import Source
from skyjoin.io.statistics import RowGroup, Sieve, Statistics
from skyjoin.io.storage import Entry
from skyjoin.io.workspace import Workspace
from skyjoin.tables import hats

_DESCRIPTION = "_common_metadata"
"""A Parquet file beside the `Norder=` folders, which has the leaves' columns and no rows."""
# A web server tells no sizes until it is asked for each file.
_TYPICAL_LEAF_BYTES = 100_000_000


@dataclass(frozen=True)
class Catalog:
    """Where a catalog's leaves are, and how they are opened."""

    name: str
    listing: Listing
    options: ReadOptions
    workspace: Workspace
    on_cluster: bool

    def with_leaves(self, entries: list[Entry]) -> Source:
        listing = self.listing._replace(entries=entries)
        return hats.open_catalog(self.name, listing, None, self.options, self.workspace, self.on_cluster)

    def description(self) -> Source | None:
        """The columns alone. None if the catalog has no readable description of them."""
        uri = self.listing.entries[0].uri.rpartition("Norder=")[0] + _DESCRIPTION
        try:
            entries = storage.files_under(uri)
            if len(entries) != 1:
                return None
            listing = Listing(entries, self.listing.roles)
            source = opening.open_source(uri, self.options, self.workspace, self.on_cluster, listing)
        except (InputError, OSError):
            return None
        parts = tuple(msgspec.structs.replace(part, extent=0, memory_bytes=0) for part in source.parts)
        return msgspec.structs.replace(source, name=storage.printable(self.name), parts=parts)


@dataclass(frozen=True)
class CatalogOutline(Outline):
    catalog: Catalog
    entries: list[Entry]
    """The files of the leaves that may be wanted. There is at least one."""
    is_description: bool

    @classmethod
    def of(cls, catalog: Catalog, entries: list[Entry], takes_description: bool = True) -> "CatalogOutline":
        description = catalog.description() if takes_description else None
        source = description or catalog.with_leaves(entries[:1])
        # No output may take the place of a leaf, whether or not that is read.
        files = (
            *catalog.listing.other_files,
            *(storage.printable(entry.uri) for entry in catalog.listing.entries),
        )
        return cls(msgspec.structs.replace(source, other_files=files), catalog, entries, bool(description))

    @property
    def can_skip(self) -> bool:
        return True

    @property
    def size_bytes(self) -> int:
        return sum(
            _TYPICAL_LEAF_BYTES if entry.size_bytes < 0 else entry.size_bytes for entry in self.entries
        )

    @property
    def lacks_rows(self) -> bool:
        return self.is_description

    def with_rows(self) -> Outline:
        return self.of(self.catalog, self.entries, takes_description=False) if self.is_description else self

    def opened(self, sieve: Sieve | None) -> Source:
        listing, entries = self.catalog.listing, self.entries
        position = listing.roles["ra"], listing.roles["dec"]
        if sieve:
            leaves = [RowGroup(keys=listing.cells[entry.uri]) for entry in entries]
            entries = list(compress(entries, sieve.keeps(Statistics(leaves, placed_by=position))))
        # One leaf is needed for the columns.
        source = self.catalog.with_leaves(entries or self.entries[:1])
        if not entries:
            unread = tuple(msgspec.structs.replace(part, kept=()) for part in source.parts)
            source = msgspec.structs.replace(source, parts=unread)
        elif sieve:
            source = skipping.sieved(source, sieve, position)
        return skipping.with_share_read(source, leaf_count=len(set(listing.cells.values())))
