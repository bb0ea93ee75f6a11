"""Where results go: a file that appears whole or not at all, standard output, or a folder of parts."""

import base64
import json
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from skyjoin import arrays
from skyjoin.errors import OutputError, UsageError
from skyjoin.io import registry, storage
from skyjoin.io.contract import Format
from skyjoin.io.registry import COMPRESSIONS
from skyjoin.io.sources.listing import SCHEMA_FILE, SUCCESS_FILE
from skyjoin.io.sources.source import Source
from skyjoin.io.text import writer as text_writer

_PART_FORMATS = ("tsv", "csv", "parquet", "geoparquet")
_PART_NAME = re.compile(r"part-[\d-]+\.\w+|\..*\.partial")


class Destination(NamedTuple):
    uri: str | None
    """None for standard output."""
    format: Format
    is_folder: bool


def destination_of(uri: str | None, format_name: str | None) -> Destination:
    """A URI, or a path that ends in a slash, is a new folder of parts."""
    uri = None if uri == "-" else uri
    is_folder = uri is not None and (storage.scheme_of(uri) is not None or uri.endswith("/"))
    format = registry.for_output(uri and uri.rstrip("/"), format_name)
    if uri and is_folder:
        if format.name not in _PART_FORMATS or Path(uri).suffix in COMPRESSIONS:
            raise UsageError(
                f"A folder of parts can be uncompressed {', '.join(_PART_FORMATS)}. "
                f"Write {uri} to a local file."
            )
        with _writing():
            if storage.files_under(uri):
                raise UsageError(f"{uri} exists. A folder of parts must be new.")
    elif uri:
        check_writable(uri, "-o")
    return Destination(uri, format, is_folder)


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(f"Cannot write {error}.") from None


def try_writing(folder: str, scratch: Path) -> None:
    """Find out now, and not when the first task ends, that a remote folder takes no file."""
    (scratch / "empty").touch()
    with _writing():
        storage.put(scratch / "empty", uri := storage.child(folder, ".trial.partial"))
        storage.remove([uri])


def check_writable(path: str, option: str) -> None:
    if os.path.isdir(path):
        raise UsageError(f"{option} {path} is a folder. Name a file.")
    if not storage.is_remote(path) and not storage.local_path(path).absolute().parent.is_dir():
        raise UsageError(f"{option} {path}: there is no folder {Path(path).parent}.")


def refuse_overwriting(outputs: Sequence[str | None], sources: Sequence[Source]) -> None:
    def identity(uri: str) -> object:
        if storage.is_remote(uri):
            return uri
        path = storage.local_path(uri)
        return (path.stat().st_dev, path.stat().st_ino) if path.is_file() else path.resolve()

    taken = {identity(part.name): "an input" for source in sources for part in source.parts}
    for uri in filter(None, outputs):
        if identity(uri) in taken:
            raise UsageError(f"{uri} is also {taken[identity(uri)]}, and would be overwritten.")
        taken[identity(uri)] = "another output"


@contextmanager
def whole_file(uri: str | None, scratch: Path) -> Iterator[Path]:
    """A path to write, which becomes the file only on success. A pipe or device gets a copy at the end."""
    try:
        if uri is None or (os.path.exists(uri) and not os.path.isfile(uri)):
            yield scratch / "output"
            sys.stdout.flush()
            with (
                (scratch / "output").open("rb") as finished,
                open(uri or sys.stdout.fileno(), "wb", closefd=bool(uri)) as stream,
            ):
                shutil.copyfileobj(finished, stream, 1 << 20)
        else:
            with storage.replacing(Path(uri).resolve()) as temporary:
                yield temporary
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OutputError(f"Cannot write {uri or 'the result'}: {error.strerror or error}.") from None


@contextmanager
def plain_file(destination: Destination, scratch: Path) -> Iterator[Path]:
    """As `whole_file`, and compressed at the end if the name says so."""
    compression = COMPRESSIONS.get(Path(destination.uri or "").suffix.lower())
    with whole_file(destination.uri, scratch) as path:
        yield (plain := scratch / "uncompressed" if compression else path)
        if compression:
            with plain.open("rb") as source, pa.output_stream(str(path), compression=compression) as stream:
                shutil.copyfileobj(source, stream, 1 << 20)


def write_part(
    format: Format,
    schema: pa.Schema,
    batches: Iterable[pa.RecordBatch],
    path: Path,
    scratch: Path,
    header: bool = False,
) -> None:
    """`batches` have the one column `row`: lines for a text format, and structs for a typed one."""
    if format.delimiter is None:
        format.writer().write(schema, typed_batches(schema, batches), path, scratch)
        return
    path.write_bytes(text_writer.header_line(schema.names, format.delimiter) * header)
    with path.open("ab") as file:
        for batch in batches:
            file.write(arrays.bytes_and_offsets(batch["row"])[0].data)
            # A task may append the next lines.
            file.flush()


def typed_batches(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    return (pa.RecordBatch.from_arrays(batch["row"].flatten(), schema=schema) for batch in batches)


def part_name(format: Format, label: str) -> str:
    return f"part-{label}{format.suffixes[0]}"


def remove_parts(folder: str) -> None:
    """Take back what a failed run wrote, so that the folder is new again."""
    found = storage.files_under(folder)
    storage.remove([entry.uri for entry in found if _PART_NAME.fullmatch(entry.uri.rpartition("/")[2])])


def publish(folder: str, format: Format, schema: pa.Schema, scratch: Path) -> None:
    """Mark a folder of parts as complete."""
    # An attempt that was killed as it wrote could not remove its temporary file.
    storage.remove([entry.uri for entry in storage.files_under(folder) if entry.uri.endswith(".partial")])
    serialized = base64.b64encode(schema.serialize()).decode()
    description = {"version": 1, "format": format.name, "columns": schema.names, "arrow_schema": serialized}
    for name, content in ((SCHEMA_FILE, json.dumps(description, indent=1)), (SUCCESS_FILE, "")):
        (scratch / name).write_text(content)
        storage.put(scratch / name, storage.child(folder, name))
