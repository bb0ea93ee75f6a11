"""The folder in which a run keeps its spools and spills."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import xxhash

from skyjoin.errors import UsageError
from skyjoin.io import arrow, held_tables, package_digests, storage
from skyjoin.io.storage.temporary import private_folder, remove_abandoned

__all__ = ["Workspace", "opened", "remove_abandoned"]


class Workspace:
    """`kept` outlasts the run if the user named a work folder. `scratch` never does."""

    def __init__(self, kept: Path, scratch: Path) -> None:
        self.kept, self.scratch = kept, scratch
        self.frames: dict[str, Any] = {}
        """Inputs that only their runner can read, by the names that their parts give them."""
        self.listed: dict[str, list[storage.Entry]] = {}
        """The files of each input when it was opened, by its name."""
        self.tasks_know_secrets = False
        """Whether tasks can be told a URL's credentials and query string with no file or log holding them."""
        self.room_for_tables_bytes = 0
        """How much of the caller's tables may stay in memory, for a runner that calls `spool_tables`."""
        self._held_paths: list[str] = []

    @property
    def resumes(self) -> bool:
        return self.kept != self.scratch

    def kept_folder(self, name: str) -> Path:
        """A private folder in `kept`, which an earlier run may have made."""
        folder = self.kept / name
        folder.mkdir(mode=0o700, exist_ok=True)
        return folder

    def spool(self, identity: object, write: Callable[[Path], None]) -> Path:
        """A file made by `write`, unless an earlier run made it.

        An input with no `identity`, such as a pipe, is known by what it turns out to hold.
        """
        code = package_digests.of_skyjoin() if self.resumes else None
        path = self.kept / f"spool-{xxhash.xxh3_128_hexdigest(repr((identity, code)).encode())}"
        if identity is not None and path.exists():
            return path
        # What a failure leaves here goes with the scratch folder.
        written = self.scratch / f"new-spool-{os.urandom(6).hex()}"
        write(written)
        if identity is None:
            path = self.kept / f"spool-{_digest(written)}"
        if not path.exists():
            # The work folder may be one that others can read.
            written.chmod(0o700 if written.is_dir() else 0o600)
            written.replace(path)
        elif written.is_file():
            written.unlink()
        return path

    def path_of_table(self, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Path:
        """Where tasks read a table of the caller's as an Arrow file. If there is room, it is only held."""
        pieces, held, held_bytes = arrow.small_batches(batches), list[pa.RecordBatch](), 0
        while held_bytes < self.room_for_tables_bytes:
            if (piece := next(pieces, None)) is None:
                path = self.scratch / f"table-{os.urandom(6).hex()}"
                held_tables.BY_PATH[str(path)] = held_tables.HeldTable(schema, held)
                self._held_paths.append(str(path))
                self.room_for_tables_bytes -= held_bytes
                return path
            held.append(piece)
            held_bytes += piece.nbytes
        return self.spool(None, partial(arrow.save, schema, chain(held, pieces)))

    def spool_tables(self) -> None:
        """Write the tables that are held, so that other processes can read them."""
        for path in self._held_paths:
            table = held_tables.BY_PATH[path]
            arrow.save(table.schema, table.batches, Path(path))
        self.release_tables()

    def release_tables(self) -> None:
        while self._held_paths:
            del held_tables.BY_PATH[self._held_paths.pop()]


def _digest(path: Path) -> str:
    digest = xxhash.xxh3_128()
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


@contextmanager
def opened(work_dir: str | None) -> Iterator[Workspace]:
    """The workspace of one run, in `--work-dir` or else in the system's temporary folder."""
    if work_dir and storage.is_remote(work_dir):
        raise UsageError(f"--work-dir {work_dir} must be a local folder.")
    kept = Path(work_dir).absolute() if work_dir else None
    if kept:
        kept.mkdir(mode=0o700, parents=True, exist_ok=True)
        remove_abandoned(kept, "skyjoin-*")
    parent = kept or os.environ.get("LSD_TEMPDIR") or None
    if parent and not os.path.isdir(parent):
        raise UsageError(f"LSD_TEMPDIR is {parent}, and there is no such folder.")
    with private_folder(Path(parent or tempfile.gettempdir()).absolute(), "skyjoin-") as scratch:
        space = Workspace(kept or scratch, scratch)
        try:
            yield space
        finally:
            space.release_tables()
