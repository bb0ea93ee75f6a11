"""A HATS catalog on a web server, which cannot be listed: its own files say where its leaves are."""

import html
import io
import re
from collections.abc import Iterable
from urllib.parse import quote, unquote

import pyarrow as pa

from skyjoin.errors import InputError
from skyjoin.io import faults, storage
from skyjoin.io.sources import hats
from skyjoin.io.sources.hats import Leaves, Pixel
from skyjoin.io.storage import Entry, web
from skyjoin.io.storage.contract import WebPageError

_ABSENT = (FileNotFoundError, PermissionError, WebPageError)
_PIXELS_IN_FOLDER = 10_000
_LINK = re.compile(r"""(?i)<a\s[^>]*href=["']([^"'?#]+)["']""")


def leaves(uri: str) -> Leaves | None:
    """The leaves of the catalog or collection there, with none of them asked for. None if it is neither."""
    name, properties = _properties(uri)
    if name == "collection.properties":
        folders = (storage.child(uri, quote(folder)) for folder in hats.primary_folders(properties))
        for folder in folders:
            if primary := _properties(folder)[1]:
                return hats.leaves_of(_files(folder, primary), primary)
        raise hats.no_primary_catalog(properties)
    return hats.leaves_of(_files(uri, properties), properties) if properties else None


def _properties(uri: str) -> tuple[str, dict[str, str]]:
    """The name of the folder's file of properties, and its content. Both are empty if it has none."""

    def read(name: str) -> dict[str, str]:
        try:
            # Only its start is fetched, since a service may answer any path with a large table.
            return hats.parsed_properties(web.probe(storage.child(uri, name)).content)
        except _ABSENT:
            return {}

    files = dict(zip(hats.PROPERTIES, storage.each(read, hats.PROPERTIES, uri), strict=True))
    return next(((name, content) for name, content in files.items() if hats.are_of_hats(content)), ("", {}))


def _files(uri: str, properties: dict[str, str]) -> dict[Pixel, list[Entry]]:
    suffix = hats.leaf_suffix(properties)
    try:
        pixels = hats.listed_pixels(storage.read_bytes(storage.child(uri, hats.PARTITION_INFO)))
    except _ABSENT as error:
        if files := _files_in_metadata(uri, properties):
            return files
        raise InputError(f"{error}. On a web server, that file must list the catalog's leaves.") from None
    if suffix != "/":
        return {pixel: [Entry(_leaf_uri(uri, pixel) + quote(suffix))] for pixel in pixels}
    files = _files_in_metadata(uri, properties)
    if set(files) == pixels:
        return files
    indexes = storage.each(lambda pixel: _files_in_index(_leaf_uri(uri, pixel)), pixels, uri)
    return dict(zip(pixels, indexes, strict=True))


def _leaf_uri(uri: str, pixel: Pixel) -> str:
    order, number = pixel
    folder = number - number % _PIXELS_IN_FOLDER
    return storage.child(uri, f"dataset/Norder={order}/Dir={folder}/Npix={number}")


def _files_in_metadata(uri: str, properties: dict[str, str]) -> dict[Pixel, list[Entry]]:
    """Those that `_metadata` names. There are none if it is missing, or if its rows are not the catalog's."""
    import pyarrow.parquet as pq

    try:
        content = storage.read_bytes(storage.child(uri, "dataset/_metadata"))
    except _ABSENT:
        return {}
    with faults.reading("a HATS catalog, because of dataset/_metadata"):
        metadata = pq.read_metadata(pa.BufferReader(content))
    if properties.get("hats_nrows", str(metadata.num_rows)) != str(metadata.num_rows):
        return {}
    paths = {metadata.row_group(group).column(0).file_path for group in range(metadata.num_row_groups)}
    entries = {path: Entry(storage.child(uri, quote(f"dataset/{path}", safe="/="))) for path in paths}
    return hats.by_pixel(entries, hats.leaf_suffix(properties))


def _files_in_index(folder: str) -> list[Entry]:
    """The files of a leaf that is a folder, from the server's page for it."""
    page = io.BytesIO()
    try:
        web.download(f"{folder}/", page, may_be_page=True)
    except _ABSENT:
        page = io.BytesIO()
    if names := _file_names(_LINK.findall(page.getvalue().decode("utf-8", "replace")), folder):
        return [Entry(storage.child(folder, quote(name, safe="="))) for name in names]
    raise InputError(
        f"the leaf {storage.printable(folder)} is a folder whose files neither the server nor "
        "dataset/_metadata lists. Read the catalog from a copy, or from S3."
    )


def _file_names(links: Iterable[str], folder: str) -> list[str]:
    leaf = folder.rpartition("/")[2]
    paths = (unquote(html.unescape(link)).rpartition("/") for link in links)
    names = {name for parent, slash, name in paths if not slash or parent == "." or parent.endswith(leaf)}
    return sorted(name for name in names if name and not name.startswith(("_", ".")))
