"""Hints to the system about what to keep in memory. They matter when a run's files do not all fit there."""

import os
from contextlib import suppress
from pathlib import Path

_TAKES_HINTS = hasattr(os, "posix_fadvise")
_READ_AHEAD_BYTES = 1 << 19
# With its spills and its output, a run has over three times its input in files.
_MEMORY_PER_INPUT_BYTE = 5


def is_strained_by(input_bytes: int) -> bool:
    memory_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return _TAKES_HINTS and input_bytes * _MEMORY_PER_INPUT_BYTE > memory_bytes


def read_ahead(descriptor: int, start: int, stop: int) -> None:
    """The bytes after these are wanted soon, and one large read of the disk beats many small ones."""
    window = stop // _READ_AHEAD_BYTES
    if _TAKES_HINTS and window > start // _READ_AHEAD_BYTES:
        with suppress(OSError):
            ahead = (window + 1) * _READ_AHEAD_BYTES
            os.posix_fadvise(descriptor, ahead, _READ_AHEAD_BYTES, os.POSIX_FADV_WILLNEED)


def give_up(path: Path | str, stop: int) -> None:
    """The file's bytes before `stop` are not wanted again, so their pages can hold others."""
    if stop:
        with suppress(OSError), open(path, "rb", buffering=0) as file:
            os.posix_fadvise(file.fileno(), 0, stop, os.POSIX_FADV_DONTNEED)
