"""What kind of file `--in` was given: a probability map, a MOC, DS9 regions, or none of those."""

import codecs
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from skyjoin.bounds import moc, sky_map
from skyjoin.errors import InputError
from skyjoin.io import faults, registry, storage
from skyjoin.io.fits import header as fits_header
from skyjoin.io.sources import spooling
from skyjoin.io.vo import ds9, ds9_syntax

_WANTED = "a MOC, DS9 regions or a HEALPix probability map"
_FOR_A_TABLE = "To keep the rows that lie in a table's shapes or near its positions, match with that table."
_HEAD_BYTES = 1 << 16


def read(name: str, credible: float | None) -> Any:
    """A `CredibleRegion`, mocpy's MOC, or a list of the `regions` library's shapes."""
    files = storage.files_under(name)
    if not files:
        raise InputError("there is no such file.")
    if len(files) > 1 or Path(name).is_dir():
        raise InputError(f"this is a folder, and not {_WANTED}.")
    with faults.reading(_WANTED):
        compression = spooling.compression_of(storage.first_bytes_of(name, spooling.SIGNATURE_BYTES))
        head = storage.first_bytes_of(name, _HEAD_BYTES, compression).removeprefix(codecs.BOM_UTF8)
        if head.startswith(registry.FORMATS["fits"].magic):
            with _uncompressed(name, compression) as uri:
                return _in_fits(uri, credible)
        if not moc.is_moc(head):
            _refuse_other_formats(name, head)
        with storage.open_stream(name, compression) as stream:
            content = bytes(stream.read()).removeprefix(codecs.BOM_UTF8)
        if moc.is_moc(content):
            return moc.parse(content)
        # Only labels and comments may be other than ASCII, and neither is used.
        if not (found := ds9.regions_in(content.decode(errors="replace"))):
            raise InputError("the file holds no region.")
        return found


@contextmanager
def _uncompressed(name: str, compression: str | None) -> Iterator[str]:
    if not compression:
        yield name
        return
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "region.fits")
        with storage.open_stream(name, compression) as stream, path.open("wb") as copy:
            shutil.copyfileobj(stream, copy, 1 << 20)
        yield str(path)


def _in_fits(uri: str, credible: float | None) -> Any:
    with storage.open_file(uri) as file:
        # All the headers are read, since the last shows whether another file follows.
        table = next(iter(list(fits_header.tables(file))), None)
    if table is None:
        raise InputError("this FITS file has no table, so it is no MOC and no HEALPix probability map.")
    if sky_map.is_map(table.header):
        if credible is None:
            raise InputError(
                "this is a HEALPix map, and no MOC. Say how much of its probability to keep, as in "
                "--credible 0.9."
            )
        return sky_map.credible_region(uri, table.header, credible)
    if table.header["TFIELDS"] != 1:
        raise InputError(f"this FITS table is no MOC and no HEALPix probability map. {_FOR_A_TABLE}")
    return moc.parse(storage.read_bytes(uri))


def _refuse_other_formats(name: str, head: bytes) -> None:
    """A file that looks like DS9's is left to that reader, whatever its name."""
    if ds9_syntax.may_be_regions(head.decode(errors="replace")):
        return
    try:
        format = registry.for_input(name, head, None)
    except InputError:
        raise InputError(f"this is a binary file, and not {_WANTED}.") from None
    if format.name not in ("ds9", "text"):
        raise InputError(f"its format is {format.name}, and it is not {_WANTED}. {_FOR_A_TABLE}")
    if format.name == "text":
        raise InputError(f"it has no DS9 shape, and is not {_WANTED}. {_FOR_A_TABLE}")
