"""Results as one local file that appears whole or not at all, or on standard output as they are ready."""

import glob
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from skyjoin import arrays
from skyjoin.errors import OutputError
from skyjoin.io import storage
from skyjoin.io.contract import Format
from skyjoin.io.registry import COMPRESSIONS
from skyjoin.io.sinks.contract import Sink, typed_batches
from skyjoin.io.storage.temporary import remove_abandoned
from skyjoin.io.text import writer as text_writer
from skyjoin.io.workspace import Workspace


class FileSink(Sink):
    """`path` is None for standard output."""

    def __init__(self, path: str | None, format: Format) -> None:
        self._path, self._format, self.delimiter = path, format, format.delimiter

    def write(self, schema: pa.Schema, batches: Iterator[pa.RecordBatch], workspace: Workspace) -> None:
        scratch, compression = workspace.scratch, COMPRESSIONS.get(Path(self._path or "").suffix.lower())
        if _is_stream(self._path) and self._format.streams and not compression:
            # A run that fails before its first row prints nothing, not even a header.
            first = list(islice(batches, 1))
            with _write_errors(self._path), _opened_stream(self._path) as stream:
                _stream_rows(self._format, schema, chain(first, batches), stream, header=True)
            return
        with whole_file(self._path, scratch) as path:
            plain = scratch / "uncompressed" if compression else path
            write_rows(self._format, schema, batches, plain, scratch, header=True)
            if compression:
                with (
                    plain.open("rb") as source,
                    pa.output_stream(str(path), compression=compression) as packed,
                ):
                    shutil.copyfileobj(source, packed, 1 << 20)


def _is_stream(uri: str | None) -> bool:
    return uri is None or storage.is_pipe_or_device(Path(uri))


def _opened_stream(uri: str | None) -> BinaryIO:
    sys.stdout.flush()
    return open(uri or sys.stdout.fileno(), "wb", closefd=bool(uri))


@contextmanager
def _write_errors(uri: str | None) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OutputError(f"Cannot write {uri or 'the result'}: {error.strerror or error}.") from None


@contextmanager
def whole_file(uri: str | None, scratch: Path) -> Iterator[Path]:
    """A path to write, which becomes the file only on success. A pipe or device gets a copy at the end."""
    with _write_errors(uri):
        if uri is None or _is_stream(uri):
            yield scratch / "output"
            with (scratch / "output").open("rb") as finished, _opened_stream(uri) as stream:
                shutil.copyfileobj(finished, stream, 1 << 20)
            return
        path = Path(uri).resolve()
        remove_abandoned(path.parent, f".{glob.escape(path.name)}.*.partial")
        with storage.replacing(path) as temporary:
            yield temporary


def write_rows(
    format: Format,
    schema: pa.Schema,
    batches: Iterable[pa.RecordBatch],
    path: Path,
    scratch: Path,
    header: bool = False,
) -> None:
    """Write finished batches to a new local file. Only text may go without its `header`."""
    if not format.streams:
        format.writer().write(schema, typed_batches(schema, batches), path, scratch)
        return
    with path.open("wb") as file:
        _stream_rows(format, schema, batches, file, header)


def _stream_rows(
    format: Format, schema: pa.Schema, batches: Iterable[pa.RecordBatch], file: BinaryIO, header: bool
) -> None:
    if format.delimiter is None:
        pieces = format.stream_writer().encoded(schema, typed_batches(schema, batches))
    else:
        if header:
            file.write(text_writer.header_line(schema.names, format.delimiter))
        pieces = (arrays.bytes_and_offsets(batch["row"])[0].data for batch in batches)
    for piece in pieces:
        file.write(piece)
        file.flush()
