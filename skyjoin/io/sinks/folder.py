"""Results as a new folder of parts, which tasks may write themselves. `_SUCCESS` completes it."""

import base64
import json
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path

import pyarrow as pa

from skyjoin.errors import OutputError
from skyjoin.io import storage
from skyjoin.io.contract import Format
from skyjoin.io.registry import COMPRESSIONS
from skyjoin.io.sinks.contract import PartsFolder, Sink
from skyjoin.io.sinks.file import write_rows
from skyjoin.io.sources.listing import SCHEMA_FILE, SUCCESS_FILE
from skyjoin.io.workspace import Workspace

LEFT_OVER = ".partial"
_PART_NAME = re.compile(r"part-[\d-]+(\.\w+)+|\..*\.partial")


class FolderSink(Sink):
    """A folder that is named as a compressed file, such as `pairs.csv.gz/`, gets compressed parts."""

    def __init__(self, uri: str, format: Format) -> None:
        self.uri, self.format, self.delimiter = uri, format, format.delimiter

    def begin(self, scratch: Path) -> None:
        if storage.is_remote(self.uri):
            (scratch / "empty").touch()
            with writing():
                storage.put(scratch / "empty", trial := storage.child(self.uri, f".trial{LEFT_OVER}"))
            _tidy([trial])

    def folder_for_tasks(self, shares_disk: bool) -> PartsFolder | None:
        if storage.is_remote(self.uri):
            return PartsFolder(self.uri, self.format)
        if shares_disk:
            return PartsFolder(str(storage.local_path(self.uri).absolute()), self.format)
        return None

    def write(self, schema: pa.Schema, batches: Iterator[pa.RecordBatch], workspace: Workspace) -> None:
        if (first := next(batches, None)) is not None:
            self.put_part("00000", schema, chain([first], batches), workspace.scratch)
        self.commit(schema, workspace.scratch)

    def put_part(
        self, label: str, schema: pa.Schema, batches: Iterable[pa.RecordBatch], scratch: Path
    ) -> None:
        path = scratch / "part"
        write_rows(self.format, schema, batches, path, scratch)
        name = f"part-{label}{self.format.suffixes[0]}"
        if suffix := compression_suffix(self.uri):
            name += suffix
            _compress(path, COMPRESSIONS[suffix])
        storage.put(path, storage.child(self.uri, name))
        path.unlink()

    def remove_parts(self) -> None:
        """Take back what a failed run wrote, so that the folder is new again."""
        found = storage.files_under(self.uri)
        storage.remove([entry.uri for entry in found if _PART_NAME.fullmatch(entry.uri.rpartition("/")[2])])

    def commit(self, schema: pa.Schema, scratch: Path) -> None:
        """Complete the folder, once all its parts are in place."""
        # An attempt that was killed as it wrote could not remove its temporary file.
        _tidy([entry.uri for entry in storage.files_under(self.uri) if entry.uri.endswith(LEFT_OVER)])
        serialized = base64.b64encode(schema.serialize()).decode()
        described = {
            "version": 1,
            "format": self.format.name,
            "columns": schema.names,
            "arrow_schema": serialized,
        }
        for name, content in ((SCHEMA_FILE, json.dumps(described, indent=1)), (SUCCESS_FILE, "")):
            (scratch / name).write_text(content)
            storage.put(scratch / name, storage.child(self.uri, name))


def compression_suffix(uri: str) -> str | None:
    suffix = Path(uri).suffix.lower()
    return suffix if suffix in COMPRESSIONS else None


def _compress(path: Path, compression: str) -> None:
    packed_path = path.with_suffix(".packed")
    with path.open("rb") as plain, pa.output_stream(str(packed_path), compression=compression) as packed:
        shutil.copyfileobj(plain, packed, 1 << 20)
    packed_path.replace(path)


def _tidy(hidden: list[str]) -> None:
    """A user may be allowed to write and not to delete, and no reader looks at these."""
    with suppress(PermissionError):
        storage.remove(hidden)


@contextmanager
def writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(f"Cannot write {error}.") from None
