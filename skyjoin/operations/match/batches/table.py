"""The table that batches are matched with, as it was when it was opened."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from pathlib import Path

import msgspec

from joiner.pairs import RIGHT
from skyjoin.driver import Session
from skyjoin.errors import InputError
from skyjoin.io import storage
from skyjoin.io.sources import listing
from skyjoin.io.sources.cuts import splits_of
from skyjoin.io.sources.source import Part, Source, Split
from skyjoin.operations.match.batches.whole import too_large
from skyjoin.tables.hats import HatsCatalog
from skyjoin.tables.opening import open_input
from skyjoin.tables.tiled import TiledTable


class OpenTable:
    """A stored table has its snapshot, and a file is copied. A HATS catalog is only checked for changes."""

    def __init__(self, given: object, session: Session, memory_bytes: int) -> None:
        self.given = given
        self.name = given.name if isinstance(given, Source) else given
        """As a result's record of its command has it."""
        settings, self._space = session.settings, session.space
        options = replace(settings.inputs[RIGHT].read_options(), with_index=settings.with_index)
        self.source = open_input(given, None, options, session.space, False)
        self.splits: list[Split]
        # Each answer of a web server is checked against the version that was opened.
        self._entries = {
            storage.printable(entry.uri): entry
            for entries in session.space.listed.values()
            for entry in entries
            if not storage.is_web(entry.uri)
        }
        if not isinstance(self.source, TiledTable):
            if self.source.memory_bytes > memory_bytes:
                raise too_large(self.source)
            self.source = self._copied(self.source)
            self.splits = list(splits_of(self.source, RIGHT, session.budget.block_bytes))
            return
        if isinstance(self.source, HatsCatalog):
            self.source = _with_row_numbers(self.source)
        leaves = enumerate(self.source.parts)
        self.splits = [Split(RIGHT, number, 0, leaf.extent, leaf.first_id) for number, leaf in leaves]

    def check_unchanged(self, leaves: Sequence[Part]) -> None:
        """Refuse rows that may be of a later state of the catalog than those that were read before."""
        for leaf in leaves:
            entry = self._entries.get(leaf.name)
            if entry and storage.files_under(entry.uri) != [entry]:
                raise InputError(f"{leaf.name}: it has changed since it was opened. Make a new Matcher.")

    def _copied(self, source: Source) -> Source:
        """The source, with none of its files outside the work folder."""
        copies = {
            uri: str(self._space.spool(None, partial(storage.download, uri)))
            for uri in {part.uri for part in source.parts}
            if not Path(uri).is_relative_to(self._space.kept)
        }
        listing.refuse_changes(self._space)
        return source.with_copies(copies)


def _with_row_numbers(catalog: HatsCatalog) -> HatsCatalog:
    """The catalog, with identities that count its rows from 0, as `index=True` gives them."""
    rows_before = accumulate((leaf.extent for leaf in catalog.parts), initial=0)
    leaves = (
        msgspec.structs.replace(leaf, first_id=first_id)
        for leaf, first_id in zip(catalog.parts, rows_before, strict=False)
    )
    return msgspec.structs.replace(catalog, parts=tuple(leaves))
