"""Sparing the page cache. Its new pages are a large share of a run's time, and may not hold all its files."""

import os
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

_TAKES_HINTS = hasattr(os, "posix_fadvise")
_READ_AHEAD_BYTES = 1 << 19

_WRITE_BYTES = 1 << 18


def write(file: BinaryIO, content: memoryview) -> int:
    """Linux gives a large write huge pages, which a virtual machine must often fetch from its host first."""
    return sum(file.write(content[at : at + _WRITE_BYTES]) for at in range(0, len(content), _WRITE_BYTES))


def read_ahead(descriptor: int, start: int, stop: int) -> None:
    """The bytes after these are wanted soon, and one large read of the disk beats many small ones."""
    window = stop // _READ_AHEAD_BYTES
    if _TAKES_HINTS and window > start // _READ_AHEAD_BYTES:
        with suppress(OSError):
            ahead = (window + 1) * _READ_AHEAD_BYTES
            os.posix_fadvise(descriptor, ahead, _READ_AHEAD_BYTES, os.POSIX_FADV_WILLNEED)


def give_up(path: Path | str, stop: int | None = None) -> None:
    """Free the pages of a file, or of its start. One that is not on the disk yet is only sent there."""
    if _TAKES_HINTS and stop != 0:
        with suppress(OSError), open(path, "rb", buffering=0) as file:
            os.posix_fadvise(file.fileno(), 0, stop or 0, os.POSIX_FADV_DONTNEED)
