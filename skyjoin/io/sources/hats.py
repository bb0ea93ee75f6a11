"""HATS catalogs and collections: which Parquet files hold the rows."""

import io
import re
from collections.abc import Sequence
from typing import NamedTuple

from skyjoin.errors import InputError
from skyjoin.io import faults, storage

PROPERTIES = ("collection.properties", "hats.properties", "properties")
PARTITION_INFO = "partition_info.csv"
_LEAF = re.compile(r"(?:dataset/)?Norder=(\d+)/Dir=\d+/Npix=(\d+)((?:[^\d/][^/]*)?(?:/[^_./][^/]*)*)")
_SETTING = re.compile(r"^[ \t]*([^#!\s=:]+)[ \t]*[=:][ \t]*(.*?)[ \t\r]*$", re.MULTILINE)
_DEEPEST_ORDER = 29
Pixel = tuple[int, int]
"""A HEALPix order, and a number in that order."""


class Leaves(NamedTuple):
    entries: list[storage.Entry]
    """In HEALPix order."""
    ra_column: str | None
    dec_column: str | None
    cells: dict[str, tuple[int, int]]
    """By URI, the start and stop of each file's order-29 pixels. Empty if the rows may lie elsewhere."""
    properties: dict[str, str]


def is_catalog(uri: str, entries: Sequence[storage.Entry]) -> bool:
    """Whether the folder, whose files are `entries`, is a catalog or a collection."""
    return are_of_hats(_properties(_by_name(uri, entries)))


def leaves(uri: str, entries: Sequence[storage.Entry]) -> Leaves:
    """The files of the catalog, or of a collection's primary catalog."""
    files = _by_name(uri, entries)
    properties = _properties(files)
    if "collection.properties" in files:
        inside = (_by_name(storage.child(uri, folder), entries) for folder in primary_folders(properties))
        files = next(filter(None, inside), {})
        if not files:
            raise no_primary_catalog(properties)
        properties = _properties(files)
    pixels = by_pixel(files, leaf_suffix(properties))
    listed = set(pixels)
    if PARTITION_INFO in files:
        listed = listed_pixels(storage.read_bytes(files[PARTITION_INFO].uri))
    if missing := listed - set(pixels):
        order, pixel = min(missing)
        raise InputError(
            f"the catalog lacks {len(missing)} of the {len(listed)} leaves that partition_info.csv lists, "
            f"such as Norder={order}, Npix={pixel}. Copy it again, or name the leaves with a glob."
        )
    if unlisted := _outside(set(pixels) - listed, listed):
        order, pixel = min(unlisted)
        raise InputError(
            f"partition_info.csv leaves out {len(unlisted)} of the catalog's leaves, such as Norder={order}, "
            f"Npix={pixel}. If it is cut short, copy it again or remove it. If they are old, remove them."
        )
    return leaves_of({pixel: pixels[pixel] for pixel in listed}, properties)


def _outside(pixels: set[Pixel], listed: set[Pixel]) -> list[Pixel]:
    """Those that overlap no listed one. The others are left from an earlier division of the sky."""

    def with_parents(order: int, number: int) -> set[Pixel]:
        return {(order - steps, number >> 2 * steps) for steps in range(order + 1)}

    around_listed = set[Pixel]().union(*(with_parents(*pixel) for pixel in listed)) if pixels else set()
    return [one for one in pixels if one not in around_listed and listed.isdisjoint(with_parents(*one))]


def leaves_of(pixels: dict[Pixel, list[storage.Entry]], properties: dict[str, str]) -> Leaves:
    if not pixels:
        raise InputError("the HATS catalog has no leaves.")
    ordered = sorted(pixels, key=lambda leaf: _pixel_range(*leaf))
    entries = [entry for leaf in ordered for entry in pixels[leaf]]
    ra_column, dec_column = properties.get("hats_col_ra"), properties.get("hats_col_dec")
    cells = {}
    # A margin's rows lie outside their leaves.
    if ra_column and dec_column and properties.get("dataproduct_type") != "margin":
        cells = {entry.uri: _pixel_range(*leaf) for leaf in ordered for entry in pixels[leaf]}
    return Leaves(entries, ra_column, dec_column, cells, properties)


def by_pixel(files: dict[str, storage.Entry], suffix: str) -> dict[Pixel, list[storage.Entry]]:
    """The files of each leaf, from files by their path in the catalog.

    Where a leaf has files with the catalog's own suffix, others beside them are copies or checksums.
    """
    with_suffix: dict[Pixel, list[storage.Entry]] = {}
    others: dict[Pixel, list[storage.Entry]] = {}
    for name, entry in sorted(files.items()):
        if (leaf := _LEAF.fullmatch(name)) and not name.endswith(".crc"):
            has_suffix = leaf[3] == suffix or leaf[3].startswith(f"{suffix.rstrip('/')}/")
            (with_suffix if has_suffix else others).setdefault((int(leaf[1]), int(leaf[2])), []).append(entry)
    return others | with_suffix


def leaf_suffix(properties: dict[str, str]) -> str:
    """What follows a leaf's number in its name. A slash means that each leaf is a folder."""
    return properties.get("hats_npix_suffix", ".parquet").replace("\\", "/")


def are_of_hats(properties: dict[str, str]) -> bool:
    return any(key.startswith("hats_") for key in properties)


def primary_folders(properties: dict[str, str]) -> list[str]:
    """Where in a collection its primary catalog may be. A copy may still give the old, full path."""
    primary = properties.get("hats_primary_table_url", "").rstrip("/")
    folders = [primary.rpartition("/")[2]]
    if not (primary.startswith(("/", "../")) or storage.scheme_of(primary)):
        folders.insert(0, primary.removeprefix("./"))
    return list(dict.fromkeys(filter(None, folders)))


def no_primary_catalog(properties: dict[str, str]) -> InputError:
    primary = storage.printable(properties.get("hats_primary_table_url", ""))
    return InputError(f"the collection's primary catalog {primary!r} is not in its folder.")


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
    return parsed_properties(storage.read_bytes(entry.uri)) if entry else {}


def parsed_properties(content: bytes) -> dict[str, str]:
    text = content.decode("utf-8-sig", "replace")
    return {key: re.sub(r"\\(u[0-9A-Fa-f]{4}|.)", _unescaped, value) for key, value in _SETTING.findall(text)}


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1][1:], 16)) if len(escape[1]) > 1 else escape[1]


def listed_pixels(partition_info: bytes) -> set[Pixel]:
    from pyarrow import csv

    with faults.reading("a HATS catalog, because of partition_info.csv"):
        options = csv.ConvertOptions(include_columns=["Norder", "Npix"])
        # Threads would keep the command from forking its workers.
        table = csv.read_csv(io.BytesIO(partition_info), csv.ReadOptions(use_threads=False), None, options)
        return set(zip(*(map(int, column.to_pylist()) for column in table.columns), strict=True))
