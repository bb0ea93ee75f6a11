"""HATS catalogs and collections: which Parquet files hold the rows."""

import re
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from skyjoin.errors import InputError
from skyjoin.io import faults, storage
from tiler import ranges

PROPERTIES = ("collection.properties", "hats.properties", "properties")
_LEAF = re.compile(r"(?:dataset/)?Norder=(\d+)/Dir=\d+/Npix=(\d+)(?:\.[^/]+)?(?:/[^_./][^/]*)*")
_SETTING = re.compile(r"^[ \t]*([^#!\s=:]+)[ \t]*[=:][ \t]*(.*?)[ \t\r]*$", re.MULTILINE)
_DEEPEST_ORDER = 29


class Leaves(NamedTuple):
    entries: list[storage.Entry]
    """In HEALPix order."""
    ra_column: str | None
    dec_column: str | None


def is_catalog(uri: str, entries: Sequence[storage.Entry]) -> bool:
    """Whether the folder, whose files are `entries`, is a catalog or a collection."""
    return any(key.startswith("hats_") for key in _properties(_by_name(uri, entries)))


def leaves(uri: str, entries: Sequence[storage.Entry], only: bytes | None = None) -> Leaves:
    """The files of the catalog, or of a collection's primary catalog. `only` is as in `ReadOptions`."""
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
    ordered = sorted(listed, key=lambda leaf: leaf[1] * 4 ** (_DEEPEST_ORDER - leaf[0]))
    properties = _properties(files)
    # A margin's rows lie outside their leaves.
    if only is not None and properties.get("dataproduct_type") != "margin" and "hats_col_ra" in properties:
        orders, numbers = np.array(ordered).T
        starts, stops = (numbers + end << 2 * (_DEEPEST_ORDER - orders) for end in (0, 1))
        # One leaf is needed for the columns.
        ordered = (
            list(compress(ordered, ranges.overlaps(np.frombuffer(only, np.int64), starts, stops)))
            or ordered[:1]
        )
    found = [entry for leaf in ordered for entry in pixels[leaf]]
    return Leaves(found, properties.get("hats_col_ra"), properties.get("hats_col_dec"))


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
