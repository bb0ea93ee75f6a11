"""Sparing the page cache. Its new pages are a large share of a run's time, and may not hold all its files."""

import ctypes
import mmap
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_TAKES_HINTS = hasattr(os, "posix_fadvise")
_PUNCH_HOLE_AND_KEEP_SIZE = 0x02 | 0x01


def read(path: str, offset: int, size: int) -> bytes:
    """Later tasks read on from here. The system's own read-ahead uses larger pages than a request for one."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        if _TAKES_HINTS:
            with suppress(OSError):
                os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_SEQUENTIAL)
        return os.pread(descriptor, size, offset)
    finally:
        os.close(descriptor)


def give_up(path: Path | str, stop: int | None = None) -> None:
    """Free the pages of a file, or of its start. One that is not on the disk yet is only sent there."""
    if _TAKES_HINTS and stop != 0:
        with suppress(OSError), open(path, "rb", buffering=0) as file:
            os.posix_fadvise(file.fileno(), 0, stop or 0, os.POSIX_FADV_DONTNEED)


def erase(path: str, spans: Iterable[tuple[int, int]]) -> None:
    """Free the disk and the pages of those bytes, where the system can. They then read as zeros."""
    if fallocate := getattr(ctypes.CDLL(None), "fallocate", None):
        with suppress(OSError), open(path, "r+b", buffering=0) as file:
            for start, stop in spans:
                # Part of a page would be written again, with zeros.
                start += -start % mmap.PAGESIZE
                if (size := stop - stop % mmap.PAGESIZE - start) > 0:
                    fallocate(file.fileno(), _PUNCH_HOLE_AND_KEEP_SIZE, *map(ctypes.c_int64, (start, size)))
