"""The files beside an input that belong to it, and can change on their own."""

import glob
from contextlib import suppress
from pathlib import Path

from skyjoin.io import storage
from skyjoin.io.storage import Entry
from skyjoin.io.storage.contract import WebPageError

GEODATABASE_CATALOG = "a00000001.gdbtable"
"""The file that lists the tables of a `.gdb` folder. It stands for the folder and its other files."""
_OF_SHAPEFILES = (".shx", ".dbf", ".prj", ".cpg", ".qix", ".sbn", ".sbx")


def of(path: Path) -> list[Entry]:
    return [entry for sidecar in _paths(path) for entry in storage.files_under(str(sidecar))]


def of_remote_shapefile(uri: str) -> list[Entry]:
    """Those that a Shapefile is read with. Their suffixes are in the case of its own."""
    stem, own_suffix = uri[: -len(".shp")], uri[-len(".shp") :]
    entries = []
    for suffix in (".shx", ".dbf", ".prj", ".cpg"):
        sidecar = stem + (suffix.upper() if own_suffix.isupper() else suffix)
        try:
            # A bucket that may not be listed says "forbidden" of a file that is missing.
            with suppress(PermissionError):
                entries += storage.files_under(sidecar)
        except WebPageError:
            # Some servers send a page for any missing file, and many Shapefiles have no .cpg.
            if suffix != ".cpg":
                raise
    return entries


def _paths(path: Path) -> list[Path]:
    """Some may not exist."""
    suffix = path.suffix.lower()
    if suffix == ".gpkg":
        # Its latest edits are in its write-ahead log.
        return [path.with_name(f"{path.name}-wal")]
    if suffix == ".gml":
        return [path.with_suffix(".xsd")]
    if suffix == ".shp":
        beside = sorted(path.parent.glob(f"{glob.escape(path.stem)}.*"))
        return [other for other in beside if other.suffix.lower() in _OF_SHAPEFILES]
    if path.name == GEODATABASE_CATALOG:
        return sorted(path.parent.glob("*.gdbtabl[ex]"))
    return []


def is_in_geodatabase(path: str) -> bool:
    """Whether a file is one of those that go with a geodatabase's catalog."""
    folder, _, name = path.rpartition("/")
    return folder.lower().endswith(".gdb") and name != GEODATABASE_CATALOG
