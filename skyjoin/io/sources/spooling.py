"""Copies of inputs that tasks could not read in ranges: pipes, compressed files and other encodings."""

import codecs
import io
import shutil
from pathlib import Path
from typing import IO

import pyarrow as pa

from skyjoin.errors import InputError, UsageError
from skyjoin.io import storage
from skyjoin.io.registry import COMPRESSION_MAGIC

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
    with path.open("wb") as file:
        while chunk := _next_chunk(stream):
            file.write(chunk)


def _next_chunk(stream: IO[bytes] | pa.NativeFile) -> bytes:
    try:
        return bytes(stream.read(_CHUNK_BYTES))
    except OSError as error:
        raise InputError(f"is damaged or cut short ({error})") from None


def copy_from(uri: str, compression: str | None, path: Path) -> None:
    with storage.open_stream(uri, compression) as stream:
        copy(stream, path)


def recode(uri: str, encoding: str, newline: str | None, path: Path) -> None:
    """Write the text as UTF-8. With `newline` None, every kind of line end becomes LF."""
    with storage.open_stream(uri) as stream, path.open("w", encoding="utf-8", newline="") as file:
        try:
            shutil.copyfileobj(io.TextIOWrapper(stream, encoding, newline=newline), file, _CHUNK_BYTES)
        except UnicodeError as error:
            raise InputError(
                f"is not in the encoding {encoding} ({error}). Name the right --encoding."
            ) from None
