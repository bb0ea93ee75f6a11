"""A zip file, which is unpacked into the work folder and read as the files that it holds."""

import zipfile
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from skyjoin.errors import InputError, naming
from skyjoin.io import faults, registry
from skyjoin.io.sources import listing, sidecars, spooling

_METADATA_SUFFIXES = (".xml", ".json")
"""Beside a layer, such files describe it."""
_LAYER_SUFFIXES = (".shp", ".kml", ".gml", ".gdbtable")
"""Layers that come with other files: sidecars, schemas, styles and pictures."""


def unpack(path: Path, input_format: str | None, folder: Path) -> None:
    """Unpack the archive into a new folder. `input_format` is that of the tables inside."""
    folder.mkdir()
    with faults.reading("a zip file"), zipfile.ZipFile(path) as archive:
        files = [member for member in archive.infolist() if not member.is_dir()]
        inner_paths = [_inner_path(member.filename) for member in files]
        tables = set(_tables_among(inner_paths))
        for member, inner_path in zip(files, inner_paths, strict=True):
            target = folder / inner_path
            if target.exists():
                raise InputError(f"the zip file holds {inner_path} twice. Unpack the one that you want.")
            target.parent.mkdir(parents=True, exist_ok=True)
            with naming(inner_path), archive.open(member) as stream:
                if inner_path in tables:
                    spooling.copy_table(stream, inner_path, input_format, target)
                else:
                    spooling.copy(stream, target)


def members(folder: Path) -> list[Path]:
    """The unpacked files that are tables."""
    files = [path.relative_to(folder).as_posix() for path in sorted(folder.rglob("*")) if path.is_file()]
    tables = _tables_among(files)
    if not tables:
        raise InputError("the zip file holds no table.")
    if zipped := [name for name in tables if name.lower().endswith(".zip")]:
        raise InputError(f"holds another zip file, {zipped[0]}. Unpack it first.")
    return [folder / name for name in tables]


def is_layer(name: str) -> bool:
    return name.lower().endswith(_LAYER_SUFFIXES)


def _inner_path(name: str) -> str:
    """A member's path, with nothing that could lead out of the folder."""
    return "/".join(part for part in PurePosixPath(name.lstrip("/")).parts if part != "..")


def _tables_among(inner_paths: Sequence[str]) -> list[str]:
    """Layers come with all kinds of files, so beside them only a table's ending makes a table."""
    parts = [name for name in inner_paths if listing.is_part(name) and not sidecars.is_in_geodatabase(name)]
    layers = [name for name in parts if is_layer(name)]
    if not layers:
        return parts
    suffixes = listing.table_suffixes() - {".zip", *_LAYER_SUFFIXES, *_METADATA_SUFFIXES}
    return layers + [name for name in parts if registry.plain_suffix(name) in suffixes]
