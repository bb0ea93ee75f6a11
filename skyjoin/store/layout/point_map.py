"""HATS's `point_map.fits`: how many of a table's rows are in each HEALPix pixel."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from skyjoin import arrays
from skyjoin.errors import naming
from skyjoin.io import faults
from skyjoin.tables.tiled import KEY
from tiler.healpix import FINEST_ORDER

FILE_NAME = "point_map.fits"
# Every write makes the map anew, and every reader holds it whole. At this order it takes under 10 MB.
ORDER = 8
_PIXEL_COUNT = 12 * 4**ORDER
_ENTRY = np.dtype([("PIXEL", ">i4"), ("VALUE", ">i8")])
_RECORD_BYTES, _CARD_BYTES = 2880, 80
_KEYS_AT_ONCE = 1 << 18


def counted(leaves: Iterable[Path]) -> np.ndarray:
    """The rows of some leaves in each pixel. Only their keys are read."""
    counts = np.zeros(_PIXEL_COUNT, np.int64)
    for leaf in leaves:
        with naming(str(leaf)), faults.reading("Parquet"), pq.ParquetFile(leaf) as file:
            for batch in file.iter_batches(_KEYS_AT_ONCE, columns=[KEY], use_threads=False):
                pixels = arrays.numbers(batch[KEY]) >> 2 * (FINEST_ORDER - ORDER)
                # Keys ascend, so the pixels are all from the first on.
                own = np.bincount(pixels - pixels[0])
                counts[pixels[0] : pixels[0] + len(own)] += own
    return counts


def read(path: Path, rows: int) -> np.ndarray | None:
    """The counts in a file that `write` made for so many rows. None if there is no such file."""
    content = path.read_bytes() if path.exists() else b""
    data = content[len(_headers(0)) :]
    entries = np.frombuffer(data, _ENTRY, len(data) // _ENTRY.itemsize)
    # The padding reads as entries of no rows.
    entries = entries[entries["VALUE"] > 0]
    if not content.startswith(_headers(len(entries))) or entries["VALUE"].sum() != rows:
        return None
    counts = np.zeros(_PIXEL_COUNT, np.int64)
    counts[entries["PIXEL"]] = entries["VALUE"]
    return counts


def write(counts: np.ndarray, path: Path) -> None:
    """Write a partial map, which lists only the pixels that hold a row."""
    pixels = np.flatnonzero(counts)
    entries = np.empty(len(pixels), _ENTRY)
    entries["PIXEL"], entries["VALUE"] = pixels, counts[pixels]
    path.write_bytes(_headers(len(entries)) + entries.tobytes() + bytes(-entries.nbytes % _RECORD_BYTES))


def _headers(entry_count: int) -> bytes:
    """They are spelled out here, since importing astropy would add a third of a second to every write."""
    primary = {"SIMPLE": "T", "BITPIX": 8, "NAXIS": 0, "EXTEND": "T"}
    table = {
        "XTENSION": "'BINTABLE'",
        "BITPIX": 8,
        "NAXIS": 2,
        "NAXIS1": _ENTRY.itemsize,
        "NAXIS2": entry_count,
        "PCOUNT": 0,
        "GCOUNT": 1,
        "TFIELDS": 2,
        "TTYPE1": "'PIXEL   '",
        "TFORM1": "'J       '",
        "TTYPE2": "'VALUE   '",
        "TFORM2": "'K       '",
        "PIXTYPE": "'HEALPIX '",
        "ORDERING": "'NESTED  '",
        "COORDSYS": "'C       '",
        "NSIDE": 2**ORDER,
        "INDXSCHM": "'EXPLICIT'",
        "OBJECT": "'PARTIAL '",
    }
    return _header(primary) + _header(table)


def _header(values: dict[str, object]) -> bytes:
    cards = []
    for keyword, value in values.items():
        is_text = str(value).startswith("'")
        cards.append(f"{keyword:8}= {value}" if is_text else f"{keyword:8}= {value!s:>20}")
    return "".join(card.ljust(_CARD_BYTES) for card in [*cards, "END"]).ljust(_RECORD_BYTES).encode("ascii")
