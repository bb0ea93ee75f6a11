"""Opening an input of which only some of the sky is wanted."""

import os

import numpy as np

from skyjoin.io.contract import ReadOptions
from skyjoin.io.sources import opening
from skyjoin.io.sources.outline import Files, Outline, Whole
from skyjoin.io.sources.source import Source
from skyjoin.io.workspace import Workspace
from skyjoin.tables import hats
from skyjoin.tables.hats_outline import Catalog, CatalogOutline
from skyjoin.tables.tiled import TiledTable, numbers_overlapping


def open_input(
    given: object, wanted: np.ndarray | None, options: ReadOptions, workspace: Workspace, on_cluster: bool
) -> Source:
    """Open any input. A tiled table loses the leaves with none of the `wanted` keys, unless that is None."""
    if isinstance(given, TiledTable):
        table = given if wanted is None else given.narrowed_to(wanted)
        return table.for_cluster() if on_cluster else table
    if isinstance(given, Source):
        return given
    listing = opening.listing_for(given)
    if listing and listing.cells:
        assert isinstance(given, str | os.PathLike)
        return hats.open_catalog(os.fspath(given), listing, wanted, options, workspace, on_cluster)
    return opening.open_source(given, options, workspace, on_cluster, listing)


def outline_of(
    given: object, wanted: np.ndarray | None, options: ReadOptions, workspace: Workspace, on_cluster: bool
) -> Outline:
    """As `open_input`, but what a plan may yet rule out is not opened."""
    listing = opening.listing_for(given)
    if listing is None:
        return Whole(open_input(given, wanted, options, workspace, on_cluster))
    assert isinstance(given, str | os.PathLike)
    if not listing.cells:
        return Files.of(given, listing, options, workspace, on_cluster)
    entries = listing.entries
    if wanted is not None:
        numbers = numbers_overlapping([listing.cells[entry.uri] for entry in entries], wanted)
        entries = [entries[number] for number in numbers or [0]]
    return CatalogOutline.of(Catalog(os.fspath(given), listing, options, workspace, on_cluster), entries)
