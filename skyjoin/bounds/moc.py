"""A MOC file, as FITS, ASCII or JSON.

mocpy reads it, once it is in the one spelling that mocpy reads rightly. Left to itself, mocpy refuses FITS
with no `MOCORDER` and the commas of MOC 1.0, drops cells that are finer than `MOCORDER`, and takes any JSON
for a MOC.
"""

import io
import json
import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from skyjoin.errors import InputError, missing_extra
from skyjoin.io import faults
from tiler.healpix import FINEST_ORDER

_FITS_START = b"SIMPLE  ="
_TEXT_START = re.compile(rb'(?:\s|#.*)*+(?:s?\d+/|\{\s*"(?:\d+|s)"\s*:)')
_NUNIQ_COLUMNS = ("UNIQ", "NUNIQ", "NPIX")
_NUNIQ_VALUES = range(4, 4 << 2 * (FINEST_ORDER + 1))


def is_moc(content: bytes) -> bool:
    """Whether a file is meant as a MOC, and not as DS9 regions."""
    return content.startswith(_FITS_START) or _TEXT_START.match(content) is not None


def parse(content: bytes) -> Any:
    """The file as a `mocpy.MOC`."""
    try:
        from mocpy import MOC
    except ImportError:
        raise missing_extra("A MOC", "regions") from None
    with faults.reading("a MOC"):
        if not content.startswith(_FITS_START):
            return MOC.from_string(_as_ascii(content.decode()), format="ascii")
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "moc.fits")
            _checked_table(content).writeto(path, output_verify="ignore")
            return MOC.load(str(path))


def _as_ascii(text: str) -> str:
    """ASCII or JSON, as the ASCII of MOC 2.0.

    >>> _as_ascii("#MOCORDER 2\\n1/1,2 2/20-22"), _as_ascii('{"1": [1, 2], "3": []}')
    ('1/1 2 2/20-22', '1/1 2 3/')
    """
    text = re.sub("#.*", "", text).strip()
    if text.startswith("{"):
        cells_by_order = json.loads(text)
        cells_by_order = cells_by_order.get("s", cells_by_order)
        return " ".join(f"{order}/{' '.join(map(str, cells))}" for order, cells in cells_by_order.items())
    for first, last in re.findall(r"(\d+)-(\d+)", text):
        if int(first) > int(last):
            raise InputError(f"the MOC's range of cells {first}-{last} runs backwards.")
    return " ".join(text.removeprefix("s").replace(",", " ").split())


def _checked_table(content: bytes) -> Any:
    from astropy.io import fits

    file = fits.open(io.BytesIO(content))
    table = next((hdu for hdu in file if isinstance(hdu, fits.BinTableHDU)), None)
    if table is None or len(table.columns) != 1:
        raise InputError("this FITS file is no MOC, which is a table with one column of HEALPix cells.")
    header, name = table.header, str(table.columns[0].name)
    if (frame := header.get("COORDSYS", "C")) != "C":
        raise InputError(f"its COORDSYS is {frame!r}, and a MOC must be in ICRS.")
    if (dimensions := header.get("MOCDIM", "SPACE")) != "SPACE":
        raise InputError(f"its MOCDIM is {dimensions!r}, and a region needs a MOC of space alone.")
    if table.fileinfo()["datLoc"] + table.size > len(content):
        raise InputError("the file is truncated.")
    values = table.data.field(0).ravel()
    ordering = header.get("ORDERING", "NUNIQ" if name.upper() in _NUNIQ_COLUMNS else None)
    if ordering not in ("NUNIQ", "RANGE") or values.dtype.kind not in "iu":
        raise InputError("this FITS file is no MOC, which holds integers whose ORDERING is NUNIQ or RANGE.")
    if ordering == "NUNIQ":
        return _table_of_cells(values.astype(np.int64))
    # Ranges count the finest cells that their integers can hold.
    order = {2: 5, 4: 13, 8: FINEST_ORDER}[values.itemsize]
    if len(values) % 2 or np.any((values < 0) | (values > 12 << 2 * order)) or np.any(np.diff(values) < 0):
        raise InputError("the MOC is damaged: its ranges are not in order, or lie beyond the sky.")
    header.update(MOCVERS="2.0", MOCDIM="SPACE", COORDSYS="C", MOCORD_S=order)
    return table


def _table_of_cells(cells: np.ndarray) -> Any:
    from astropy.io import fits

    if np.any((cells < _NUNIQ_VALUES.start) | (cells >= _NUNIQ_VALUES.stop)):
        raise InputError("the MOC is damaged: it holds a number that is no HEALPix cell.")
    table = fits.BinTableHDU.from_columns([fits.Column("UNIQ", "1K", array=cells)])
    table.header.update(PIXTYPE="HEALPIX", ORDERING="NUNIQ", COORDSYS="C", MOCORDER=FINEST_ORDER)
    return table
