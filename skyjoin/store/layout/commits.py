"""Changing a database. New folders are filled out of sight, and one rename of a link publishes them all."""

import fcntl
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from skyjoin.errors import OutputError, UsageError
from skyjoin.io import storage
from skyjoin.io.storage.temporary import remove_abandoned
from skyjoin.store.layout import hats_files, snapshots
from skyjoin.store.layout.manifest import (
    CURRENT,
    DATA,
    MANIFEST_FILE,
    TABLE_FILE,
    VERSIONS,
    Manifest,
    Table,
    check_name,
)
from skyjoin.store.layout.snapshots import Root, Snapshot


class Commit(Snapshot):
    """The database as it will be. Folder names are not random, so that a run that resumes finds its work."""

    root: Path

    def __init__(self, root: Path, manifest: Manifest, number: int) -> None:
        super().__init__(root, manifest)
        self.number = number
        self.notes: list[str] = []
        """What the user should know of the commit's effects."""
        self._new_folders: list[Path] = []

    def check_target(self, name: str, append: bool, replace: bool) -> None:
        check_name(name)
        if append and replace:
            raise UsageError("Give --append or --replace, not both.")
        if name in self.manifest.tables:
            if not (append or replace):
                raise UsageError(f"The table {name} exists. Give --append or --replace.")
        elif os.path.lexists(self.root / name):
            raise UsageError(f"{self.root / name} exists and is no table. Choose another name.")

    def new_folder(self) -> Path:
        self._new_folders.append(self.root / DATA / f"{self.number}-{len(self._new_folders)}")
        self._new_folders[-1].mkdir()
        return self._new_folders[-1]

    def finish_folder(self, folder: Path, table: Table) -> Table:
        """Take over the files that were not written anew, as hard links, and describe them all."""
        for leaf in table.leaves + table.margins:
            if not (folder / leaf.path).exists():
                (folder / leaf.path).parent.mkdir(parents=True, exist_ok=True)
                os.link(self.root / DATA / table.folder / leaf.path, folder / leaf.path)
        earlier = self._in_folder(table.folder) if table.folder and table.position else None
        table = table.but(folder=folder.name)
        (folder / TABLE_FILE).write_bytes(msgspec.json.encode(table))
        if table.position:
            hats_files.describe(table, folder, earlier)
        return table

    def publish(self) -> None:
        version = self.root / VERSIONS / str(self.number)
        version.mkdir()
        for name, folder in self.manifest.tables.items():
            (version / name).symlink_to(Path("..", "..", DATA.name, folder))
            if not os.path.lexists(self.root / name):
                (self.root / name).symlink_to(CURRENT / name)
        self.manifest.format_version = self.manifest.version_needed()
        (version / MANIFEST_FILE).write_bytes(msgspec.json.format(msgspec.json.encode(self.manifest)))
        for written in (*self._new_folders, version):
            for parent, _, names in os.walk(written):
                _flush(*(Path(parent, name) for name in names), Path(parent))
        _flush(self.root / DATA, self.root / VERSIONS, self.root)
        with storage.replacing(self.root / CURRENT) as temporary:
            temporary.symlink_to(Path(VERSIONS.name, version.name))
        _flush(self.root / CURRENT.parent)


def _flush(*paths: Path) -> None:
    """So that a power cut cannot leave the link without what it leads to."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def begun(root: Root, may_create: bool = False) -> Iterator[Commit]:
    """The changes are published if the block ends well. The system frees the lock of a killed writer."""
    if isinstance(root, str):
        raise UsageError(
            f"{storage.printable(root)} is a remote copy of a database, which can only be read. Write to a "
            "local database, and copy that again."
        )
    if not may_create or os.path.lexists(root / CURRENT):
        # A missing or newer database is refused before anything in its folder is touched.
        with snapshots.opened(root):
            pass
    for folder in (VERSIONS, DATA):
        (root / folder).mkdir(parents=True, exist_ok=True)
    with (root / CURRENT.parent / "lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise OutputError(
                f"Another command is writing to {root}. Run this one when it is done."
            ) from None
        _refuse_lost_links(root)
        _clear_away(root)
        number, path = _current_number(root), root / CURRENT / MANIFEST_FILE
        commit = Commit(
            root, snapshots.manifest_in(path.read_bytes(), path) if number else Manifest(), number + 1
        )
        try:
            yield commit
            commit.publish()
        finally:
            with suppress(OSError):
                _clear_away(root)


def _current_number(root: Path) -> int:
    return int((root / CURRENT).readlink().name) if os.path.lexists(root / CURRENT) else 0


def _refuse_lost_links(root: Path) -> None:
    """A copy made without symbolic links would pass for an empty database, and its tables for leftovers."""
    if os.path.lexists(root / CURRENT):
        return
    for manifest in (root / VERSIONS).glob(f"*/{MANIFEST_FILE}"):
        version = manifest.parent
        first_writer_was_killed = version.name == "1" and any(map(Path.is_symlink, version.iterdir()))
        if not first_writer_was_killed:
            raise OutputError(
                f"{root} holds tables, but the link {root / CURRENT} is missing. "
                "Copy the database again with its symbolic links, as `cp -a` does."
            )


def _clear_away(root: Path) -> None:
    """Remove the versions that nobody reads, and what a killed writer left."""
    current, needed = str(_current_number(root)), set()
    for version in (root / VERSIONS).iterdir():
        if not version.name.isdecimal():
            continue
        path = version / MANIFEST_FILE
        if version.name == current or _outlives_removal(path):
            needed |= snapshots.manifest_in(path.read_bytes(), path).folders()
        else:
            shutil.rmtree(version)
    for folder in (root / DATA).iterdir():
        numbered = re.fullmatch(r"([0-9]+)-[0-9]+", folder.name)
        # No writer gets further than the next version, so a folder such as `2026-12` is a user's.
        if numbered and int(numbered[1]) <= int(current) + 1 and folder.name not in needed:
            shutil.rmtree(folder)
    for entry in root.iterdir():
        if entry.is_symlink() and entry.readlink() == CURRENT / entry.name and not entry.exists():
            entry.unlink()
    remove_abandoned(root / CURRENT.parent, ".*.partial")


def _outlives_removal(manifest: Path) -> bool:
    """Remove a version's manifest, unless a reader holds it."""
    try:
        with manifest.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            manifest.unlink()
    except BlockingIOError:
        return True
    except (FileNotFoundError, NotADirectoryError):
        pass
    return False
