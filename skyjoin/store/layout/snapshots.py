"""A database as one commit left it. While a snapshot is open, no writer removes its files.

DB/NAME                  a link to .skyjoin/current/NAME
DB/.skyjoin/current      a link to one of the versions: the only thing that a commit changes
DB/.skyjoin/versions/N/  the manifest, and for each table a link to its folder
DB/.skyjoin/data/FOLDER/ one state of a table or link, which never changes
"""

import fcntl
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np

from skyjoin.errors import InputError, UsageError, excerpt, suggestion
from skyjoin.io import storage
from skyjoin.io.sources.source import Part
from skyjoin.io.storage import addresses
from skyjoin.store.layout import copies
from skyjoin.store.layout.manifest import (
    CURRENT,
    DATA,
    FORMAT_VERSION,
    MANIFEST_FILE,
    TABLE_FILE,
    Leaf,
    Link,
    Manifest,
    Table,
)
from skyjoin.tables.stored import StoredTable

Root = Path | str
"""A database's local folder, or the address of a remote copy."""
Record = TypeVar("Record")


class _Version(msgspec.Struct):
    format_version: int


def root_of(given: str | os.PathLike[str] | None) -> Root:
    named = given or os.environ.get("SKYJOIN_DB") or os.environ.get("LSD_DB")
    if not named:
        raise UsageError("Name the database's folder with --db, SKYJOIN_DB or LSD_DB.")
    if storage.is_remote(os.fspath(named)):
        return addresses.concealed(os.fspath(named)).rstrip("/")
    return storage.local_path(os.fspath(named)).absolute()


def refuse_writing_inside(root: Root, outputs: Iterable[str | None]) -> None:
    """Refuse an output among a database's files, by whichever link, scheme or host it is named."""
    own_folder = _real_name(storage.child(str(root), str(DATA.parent)))
    for output in filter(None, outputs):
        name = _real_name(output)
        if name.startswith(own_folder) or (storage.is_remote(output) and f"/{DATA.parent}/" in name):
            raise UsageError(
                f"{storage.printable(output)} is inside the database's folder {DATA.parent}, and would "
                "damage it. Write elsewhere."
            )


def _real_name(uri: str) -> str:
    """It ends in a slash, so that it starts the names of all that lies below it."""
    name = storage.printable(uri) if storage.is_remote(uri) else os.path.realpath(storage.local_path(uri))
    return storage.child(name, "")


class Snapshot:
    def __init__(self, root: Root, manifest: Manifest) -> None:
        self.root, self.manifest = root, manifest

    def table(self, name: str) -> Table:
        if name not in self.manifest.tables:
            known = self.manifest.tables
            raise UsageError(
                f"{storage.printable(str(self.root))} has no table {excerpt(name)}.{suggestion(name, known)}"
            )
        return self._in_folder(self.manifest.tables[name])

    def pairs(self, link: Link, side: int) -> Table:
        assert link.folders
        return self._in_folder(link.folders[side])

    def source(self, table: Table, only: np.ndarray | None = None) -> StoredTable:
        """The table as tasks read it. With `only`, it is as if no row had a key outside those ranges."""
        folder = self._uri_of(table.folder)
        # Cutting a leaf takes its footer, which the driver should not fetch for every remote one.
        is_local = not storage.is_remote(folder)

        def part(leaf: Leaf, rows_before: int = 0) -> Part:
            uri = f"{folder}/{leaf.path}"
            return Part(
                uri if is_local else storage.printable(uri),
                uri,
                "parquet",
                leaf.rows,
                leaf.memory_bytes,
                leaf.checksum,
                first_id=rows_before,
                splittable=is_local,
                keys=leaf.keys,
                times=leaf.times,
            )

        # Stored rows carry their identities, but under mrjob `first_id` also tells their senders apart.
        parts = tuple(map(part, table.leaves, accumulate((leaf.rows for leaf in table.leaves), initial=0)))
        stored = StoredTable(
            f"db:{table.name}",
            table.arrow_schema,
            parts,
            position=table.position,
            margins=tuple(map(part, table.margins)),
            margin_deg=table.margin_deg,
            time=table.time,
            added_columns=table.hidden,
            id_count=table.next_id,
            cell_starts=table.cell_starts,
            position_options=table.position_options,
        )
        return stored if only is None else stored.narrowed_to(only)

    def _in_folder(self, folder: str) -> Table:
        uri = storage.child(self._uri_of(folder), TABLE_FILE)
        return _decoded(_content_of(uri), Table, storage.printable(uri))

    def _uri_of(self, folder: str) -> str:
        return storage.child(str(self.root), str(DATA / folder))


def _content_of(uri: str) -> bytes:
    name, is_remote = storage.printable(uri), storage.is_remote(uri)
    try:
        return storage.read_bytes(uri) if is_remote else Path(uri).read_bytes()
    except OSError as error:
        if not is_remote:
            raise InputError(f"{name}: {error.strerror}. Restore the database from a copy.") from None
        reason = storage.printable_text(str(error)).removeprefix(f"{name}: ").rstrip(".")
        remedy = " Copy the database again." if isinstance(error, FileNotFoundError) else ""
        raise InputError(f"{name}: {reason}.{remedy}") from None


def manifest_in(text: bytes, path: Path | str) -> Manifest:
    if (version := _decoded(text, _Version, path).format_version) > FORMAT_VERSION:
        raise InputError(
            f"{path}: the database has format version {version}, and this skyjoin reads up to "
            f"{FORMAT_VERSION}. Install a newer skyjoin."
        )
    return _decoded(text, Manifest, path)


def _decoded(text: bytes, kind: type[Record], path: Path | str) -> Record:
    try:
        return msgspec.json.decode(text, type=kind)
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is damaged ({error}). Restore the database from a copy.") from None


@contextmanager
def opened(root: Root) -> Iterator[Snapshot]:
    """A shared lock on the manifest is what keeps a version. Reading needs no right to write."""
    if isinstance(root, str):
        # Nothing of skyjoin's writes to a remote copy, so it needs no lock.
        uri = copies.manifest_uri(root)
        yield Snapshot(root, manifest_in(_content_of(uri), storage.printable(uri)))
        return
    path = root / CURRENT / MANIFEST_FILE
    while True:
        version = os.path.realpath(path)
        try:
            file = open(version, "rb")  # noqa: SIM115
        except OSError as error:
            if os.path.realpath(path) != version:
                continue
            if os.path.lexists(root / CURRENT):
                raise InputError(f"{path}: {error.strerror}.") from None
            raise InputError(f"{root} holds no database. Make one with skyjoin import.") from None
        with file:
            fcntl.flock(file, fcntl.LOCK_SH)
            # A writer may have cleared this version away between the opening and the lock.
            if os.path.exists(version):
                yield Snapshot(root, manifest_in(file.read(), path))
                return
