"""Copies of inputs that tasks could not read in ranges: pipes, compressed files and other encodings."""

import codecs
import io
import shutil
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa

from skyjoin.errors import InputError, UsageError
from skyjoin.io import registry, storage
from skyjoin.io.registry import COMPRESSION_MAGIC
from skyjoin.io.text import reader as text_reader

SIGNATURE_BYTES = 1 << 14
"""How much of a file's start tells its format."""
_CHUNK_BYTES = 1 << 20


def compression_of(first_bytes: bytes) -> str | None:
    return next((name for magic, name in COMPRESSION_MAGIC.items() if first_bytes.startswith(magic)), None)


def is_utf8(encoding: str | None) -> bool:
    try:
        "".encode(encoding or "utf-8")
    except LookupError:
        raise UsageError(f"--encoding {encoding!r} is unknown. Try utf-16, cp1252 or latin-1.") from None
    return codecs.lookup(encoding or "utf-8").name in ("utf-8", "utf-8-sig")


def copy(stream: IO[bytes] | pa.NativeFile, path: Path) -> None:
    _write(_chunks(stream), path)


def copy_table(stream: IO[bytes] | pa.NativeFile, name: str, input_format: str | None, path: Path) -> None:
    """Copy a stream of unknown length. Text stops at a line that is too long, before it fills the disk."""
    chunks = _chunks(stream)
    first_chunk = next(chunks, b"")
    first_bytes = first_chunk[:SIGNATURE_BYTES]
    chunks = chain([first_chunk], chunks)
    if not compression_of(first_bytes) and registry.for_input(name, first_bytes, input_format).has_lines:
        chunks = _within_line_limit(chunks)
    _write(chunks, path)


def copy_from(uri: str, path: Path) -> None:
    with storage.open_stream(uri) as stream:
        copy(stream, path)


def decompress(uri: str, compression: str, name: str, input_format: str, path: Path) -> None:
    with storage.open_stream(uri, compression) as stream:
        copy_table(stream, name, input_format, path)


def _chunks(stream: IO[bytes] | pa.NativeFile) -> Iterator[bytes]:
    try:
        while chunk := stream.read(_CHUNK_BYTES):
            yield bytes(chunk)
    except OSError as error:
        raise InputError(f"is damaged or cut short ({error})") from None


def _within_line_limit(chunks: Iterable[bytes]) -> Iterator[bytes]:
    line_number, line_bytes = 1, 0
    for chunk in chunks:
        # A carriage return alone ends the lines of some old files.
        last_end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r"))
        line_bytes = line_bytes + len(chunk) if last_end < 0 else len(chunk) - last_end - 1
        if line_bytes > text_reader.MAX_LINE_BYTES:
            raise InputError(f"line {line_number} {text_reader.TOO_LONG}")
        line_number += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))
        yield chunk


def _write(chunks: Iterable[bytes], path: Path) -> None:
    with path.open("wb") as file:
        file.writelines(chunks)


def recode(uri: str, encoding: str, newline: str | None, path: Path) -> None:
    """Write the text as UTF-8. With `newline` None, every kind of line end becomes LF."""
    with storage.open_stream(uri) as stream, path.open("w", encoding="utf-8", newline="") as file:
        try:
            shutil.copyfileobj(io.TextIOWrapper(stream, encoding, newline=newline), file, _CHUNK_BYTES)
        except UnicodeError as error:
            raise InputError(
                f"is not in the encoding {encoding} ({error}). Name the right --encoding."
            ) from None
