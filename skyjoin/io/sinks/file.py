"""Results as one local file that appears whole or not at all, or on standard output."""

import glob
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from skyjoin import arrays
from skyjoin.errors import OutputError
from skyjoin.io import storage, workspace
from skyjoin.io.contract import Format
from skyjoin.io.registry import COMPRESSIONS
from skyjoin.io.sinks.contract import Results, Sink, typed_batches
from skyjoin.io.text import writer as text_writer


class FileSink(Sink):
    """`path` is None for standard output."""

    def __init__(self, path: str | None, format: Format) -> None:
        self._path, self._format, self.delimiter = path, format, format.delimiter

    def write(self, schema: pa.Schema, results: Results, scratch: Path) -> None:
        compression = COMPRESSIONS.get(Path(self._path or "").suffix.lower())
        with whole_file(self._path, scratch) as path:
            plain = scratch / "uncompressed" if compression else path
            batches = results(plain if self.delimiter else None)
            write_rows(self._format, schema, batches, plain, scratch, header=True)
            if compression:
                with (
                    plain.open("rb") as source,
                    pa.output_stream(str(path), compression=compression) as stream,
                ):
                    shutil.copyfileobj(source, stream, 1 << 20)


@contextmanager
def whole_file(uri: str | None, scratch: Path) -> Iterator[Path]:
    """A path to write, which becomes the file only on success. A pipe or device gets a copy at the end."""
    try:
        if uri is None or storage.is_pipe_or_device(Path(uri)):
            yield scratch / "output"
            sys.stdout.flush()
            with (
                (scratch / "output").open("rb") as finished,
                open(uri or sys.stdout.fileno(), "wb", closefd=bool(uri)) as stream,
            ):
                shutil.copyfileobj(finished, stream, 1 << 20)
        else:
            path = Path(uri).resolve()
            workspace.remove_abandoned(path.parent, f".{glob.escape(path.name)}.*.partial")
            with storage.replacing(path) as temporary:
                yield temporary
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OutputError(f"Cannot write {uri or 'the result'}: {error.strerror or error}.") from None


def write_rows(
    format: Format,
    schema: pa.Schema,
    batches: Iterable[pa.RecordBatch],
    path: Path,
    scratch: Path,
    header: bool = False,
) -> None:
    if format.delimiter is None:
        format.writer().write(schema, typed_batches(schema, batches), path, scratch)
        return
    path.write_bytes(text_writer.header_line(schema.names, format.delimiter) * header)
    with path.open("ab") as file:
        for batch in batches:
            file.write(arrays.bytes_and_offsets(batch["row"])[0].data)
            # A task may append the next lines.
            file.flush()
