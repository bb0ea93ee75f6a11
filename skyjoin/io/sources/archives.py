"""A zip file, which is unpacked into the work folder and read as the files that it holds."""

import zipfile
from pathlib import Path

from skyjoin.errors import InputError
from skyjoin.io import faults
from skyjoin.io.sources import listing


def unpack(path: Path, folder: Path) -> None:
    folder.mkdir()
    with faults.reading("a zip file"), zipfile.ZipFile(path) as archive:
        archive.extractall(folder)


def members(folder: Path, table: str | None) -> tuple[list[Path], tuple[str, ...]]:
    """The files to read, and a note. Shapefiles are layers to choose from, and other files are parts."""
    files = [path for path in sorted(folder.rglob("*")) if path.is_file()]
    found = [path for path in files if listing.is_part(path.relative_to(folder).as_posix())]
    layers = [path for path in found if path.suffix.lower() == ".shp"]
    if not found:
        raise InputError("the zip file holds no table.")
    if table == faults.ALL_TABLES or not (layers or (table and len(found) > 1)):
        return layers or found, ()
    index, notes = faults.choose_table([path.stem for path in layers or found], table)
    return [(layers or found)[index]], notes
