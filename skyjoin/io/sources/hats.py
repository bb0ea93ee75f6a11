"""HATS catalogs and collections: which Parquet files hold the rows."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from skyjoin.errors import InputError
from skyjoin.io import faults, storage

PROPERTIES = ("collection.properties", "hats.properties", "properties")
_LEAF = re.compile(r"(?:dataset/)?Norder=(\d+)/Dir=\d+/Npix=(\d+)(?:\.[^/]+)?(?:/[^_./][^/]*)*")
_SETTING = re.compile(r"^[ \t]*([^#!\s=:]+)[ \t]*[=:][ \t]*(.*?)[ \t\r]*$", re.MULTILINE)
_DEEPEST_ORDER = 29


class Leaves(NamedTuple):
    entries: list[storage.Entry]
    """In HEALPix order."""
    ra_column: str | None
    dec_column: str | None
    cells: dict[str, tuple[int, int]]
    """By URI, the start and stop of each file's order-29 pixels. Empty if the rows may lie elsewhere."""


def is_catalog(uri: str, entries: Sequence[storage.Entry]) -> bool:
    """Whether the folder, whose files are `entries`, is a catalog or a collection."""
    return any(key.startswith("hats_") for key in _properties(_by_name(uri, entries)))


def leaves(uri: str, entries: Sequence[storage.Entry]) -> Leaves:
    """The files of the catalog, or of a collection's primary catalog."""
    files = _by_name(uri, entries)
    if "collection.properties" in files:
        primary = _properties(files).get("hats_primary_table_url", "")
        # A collection that has been copied may still give the catalog's old, full path.
        folders = (primary.removeprefix("./"), primary.rstrip("/").rpartition("/")[2])
        inside = (_by_name(storage.child(uri, folder), entries) for folder in folders if folder)
        files = next(filter(None, inside), {})
        if not files:
            raise InputError(f"the collection's primary catalog {primary!r} is not in its folder.")
    pixels: dict[tuple[int, int], list[storage.Entry]] = {}
    for name, entry in sorted(files.items()):
        if (leaf := _LEAF.fullmatch(name)) and not name.endswith(".crc"):
            pixels.setdefault((int(leaf[1]), int(leaf[2])), []).append(entry)
    listed = _partitions(files["partition_info.csv"]) if "partition_info.csv" in files else set(pixels)
    if missing := listed - set(pixels):
        order, pixel = min(missing)
        raise InputError(
            f"the catalog lacks {len(missing)} of the {len(listed)} leaves that partition_info.csv lists, "
            f"such as Norder={order}, Npix={pixel}. Copy it again, or name the leaves with a glob."
        )
    if not listed:
        raise InputError("the HATS catalog has no leaves.")
    ordered = sorted(listed, key=lambda leaf: _pixel_range(*leaf))
    properties = _properties(files)
    ra_column, dec_column = properties.get("hats_col_ra"), properties.get("hats_col_dec")
    cells = {}
    # A margin's rows lie outside their leaves.
    if ra_column and dec_column and properties.get("dataproduct_type") != "margin":
        cells = {entry.uri: _pixel_range(*leaf) for leaf in ordered for entry in pixels[leaf]}
    return Leaves([entry for leaf in ordered for entry in pixels[leaf]], ra_column, dec_column, cells)


def _pixel_range(order: int, pixel: int) -> tuple[int, int]:
    size = 4 ** (_DEEPEST_ORDER - order)
    return pixel * size, (pixel + 1) * size


def _by_name(uri: str, entries: Sequence[storage.Entry]) -> dict[str, storage.Entry]:
    """The entries below the folder, by their path within it."""
    folder = uri if storage.is_remote(uri) else str(storage.local_path(uri))
    prefix = "" if folder == "." else storage.child(folder, "")
    return {entry.uri.removeprefix(prefix): entry for entry in entries if entry.uri.startswith(prefix)}


def _properties(files: dict[str, storage.Entry]) -> dict[str, str]:
    entry = next((files[name] for name in PROPERTIES if name in files), None)
    text = storage.read_bytes(entry.uri).decode("utf-8-sig", "replace") if entry else ""
    return {key: re.sub(r"\\(u[0-9A-Fa-f]{4}|.)", _unescaped, value) for key, value in _SETTING.findall(text)}


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1][1:], 16)) if len(escape[1]) > 1 else escape[1]


def _partitions(entry: storage.Entry) -> set[tuple[int, int]]:
    from pyarrow import csv

    with (
        faults.reading("a HATS catalog, because of partition_info.csv"),
        storage.open_stream(entry.uri) as text,
    ):
        table = csv.read_csv(text, convert_options=csv.ConvertOptions(include_columns=["Norder", "Npix"]))
        return set(zip(*(map(int, column.to_pylist()) for column in table.columns), strict=True))
