"""Results as one layer of a GeoPackage, whose other layers are kept.

The layer is written into a copy of the file, which then takes the file's place.
"""

import shutil
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

import pyarrow as pa

from skyjoin.errors import OutputError
from skyjoin.io.columns import plain_types
from skyjoin.io.gis import layers, writing

_SQLITE_MAGIC = b"SQLite format 3\0"
_JOURNAL_ENDINGS = ("-wal", "-shm", "-journal")


def write(schema: pa.Schema, batches: Iterable[pa.RecordBatch], path: Path, scratch: Path) -> None:
    shapes = layers.geometry_field(schema, "GPKG")
    names = [name.lower() for name in schema.names]
    if len(set(names)) < len(names):
        raise plain_types.refusal(schema[names.index(max(names, key=names.count))], "GPKG", "a twin in case")
    key = "fid"
    while key in names:
        key += "_"
    destination, layer = layers.destination_of(path), _table_name(layers.layer_name(path))
    # GDAL goes by the extension.
    copy = scratch / "layer.gpkg"
    try:
        other_tables = _copy_existing(destination, copy, layer)
        version = _version_of(destination)
        options = {"FID": key, "GEOMETRY_NAME": shapes.name}
        rows = writing.write_layer(schema, batches, copy, "GPKG", layer, options)
        _check_complete(copy, layer, shapes.name, rows, other_tables)
    except sqlite3.Error as error:
        raise OutputError(f"Cannot write a layer to {destination.name}: {error}.") from None
    if _version_of(destination) != version:
        raise OutputError(f"Another program used {destination.name} during the run, so it is left as it is.")
    if not other_tables:
        # SQLite would apply the journal of a file that is gone to the new one.
        for journal in _journals(destination):
            journal.unlink()
    shutil.move(copy, path)


def _table_name(name: str) -> str:
    """GeoPackage and SQLite keep some prefixes for themselves, and GDAL refuses a leading symbol."""
    is_reserved = name.lower().startswith(("gpkg", "sqlite_"))
    return name if (name[:1].isalnum() or name.startswith("_")) and not is_reserved else f"layer_{name}"


def _journals(path: Path) -> list[Path]:
    beside = (path.with_name(path.name + ending) for ending in _JOURNAL_ENDINGS)
    return [journal for journal in beside if journal.exists()]


def _version_of(path: Path) -> list[tuple[int, int]]:
    """A value that changes when a program writes to the file, or opens it with a write-ahead log."""
    parts = [part.stat() for part in (path, *_journals(path)) if part.exists()]
    return [(part.st_size, part.st_mtime_ns) for part in parts]


def _copy_existing(destination: Path, copy: Path, layer: str) -> set[str]:
    """Copy the GeoPackage that is to be replaced, if there is one, and give its tables other than `layer`."""
    if not destination.is_file():
        return set()
    with destination.open("rb") as file:
        if file.read(len(_SQLITE_MAGIC)) != _SQLITE_MAGIC:
            return set()
    with closing(sqlite3.connect(destination)) as existing, closing(sqlite3.connect(copy)) as new:
        # The backup would wait for ever for a writer, where this gives up.
        existing.execute("BEGIN")
        tables = _contents(existing)
        existing.backup(new)
        new.execute("PRAGMA journal_mode = DELETE")
    # The last connection to close folds the write-ahead log into the file, and removes it.
    if destination.with_name(f"{destination.name}-wal").exists():
        raise OutputError(
            f"{destination.name} is open in another program, whose changes would be lost. "
            "Close it there, or write to another file."
        )
    return tables - {layer}


def _contents(database: sqlite3.Connection) -> set[str]:
    return {name for (name,) in database.execute("SELECT table_name FROM gpkg_contents")}


def _check_complete(path: Path, layer: str, shapes: str, rows: int, other_tables: set[str]) -> None:
    """GDAL commits the rows and builds the index as it closes the file, and reports no failure there."""

    def quoted(name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    with closing(sqlite3.connect(path)) as database:
        try:
            (written,) = database.execute(f"SELECT count(*) FROM {quoted(layer)}").fetchone()
            (indexed,) = database.execute(
                f"SELECT count(*) FROM {quoted(f'rtree_{layer}_{shapes}_rowid')}"
            ).fetchone()
            # Bit 4 of a geometry's fourth byte says that it is empty, and so has no place in the index.
            (placed,) = database.execute(
                f"SELECT count(*) FROM {quoted(layer)} "
                f"WHERE hex(substr({quoted(shapes)}, 4, 1)) GLOB '[02468ACE]?'"
            ).fetchone()
        except sqlite3.DatabaseError:
            raise writing.incomplete("GPKG", path) from None
        if written != rows or indexed < placed or not other_tables | {layer} <= _contents(database):
            raise writing.incomplete("GPKG", path)
