"""Messages that have been read are erased from their spill files, so that results can take their room.

A run then needs disk for the larger of its spills and its result, and not for both.
"""

import ctypes
import mmap
import shutil
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np

from skyjoin.engine.shuffle import spill
from skyjoin.runners.embedded.tasks import Task

_LEAST_BYTES_PER_FILE = 2 << 20
_LEAST_BYTES_PER_S = 500e6
_PUNCH_HOLE_AND_KEEP_SIZE = 0x02 | 0x01
_CAN_ERASE = hasattr(ctypes.CDLL(None), "fallocate")


class Eraser:
    """Erases in a thread of its own. `paths` are the spill files, by their numbers in frames."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._paths = paths
        self._thread = ThreadPoolExecutor(1)
        self._is_quick = True
        self._waiting_bytes = 0
        # Rows of a file, a start and a stop. Erased ones stay, since they share pages with the next.
        self._spans = [np.zeros((0, 3), np.int64)]

    def take(self, finished: Task) -> None:
        """Note what a task has read, and erase once there is enough for each file to be worth opening."""
        if not _CAN_ERASE:
            return
        for _, inbox in finished.inboxes:
            for spilled in inbox.values():
                frames = spilled.frames
                stops = frames["offset"] + spill.stored_bytes(frames)
                self._spans.append(np.column_stack([frames["file"], frames["offset"], stops]))
                self._waiting_bytes += int(frames["bytes"].sum())
        if self._waiting_bytes > _LEAST_BYTES_PER_FILE * len(self._paths):
            self._spans = [_merged(np.concatenate(self._spans))]
            self._thread.submit(self._erase, self._spans[0], self._waiting_bytes)
            self._waiting_bytes = 0

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _erase(self, spans: np.ndarray, new_bytes: int) -> None:
        if not (self._is_quick or _is_disk_filling(self._paths[0], spans)):
            return
        started = time.monotonic()
        for of_file in np.split(spans, np.flatnonzero(np.diff(spans[:, 0])) + 1):
            _punch_holes(self._paths[of_file[0, 0]], of_file[:, 1:].tolist())
        # Some file systems first write what they erase, which a small run's spills would have been spared.
        self._is_quick = new_bytes > _LEAST_BYTES_PER_S * (time.monotonic() - started)


def _is_disk_filling(path: str, spans: np.ndarray) -> bool:
    """Whether less is free than has been read, so that the room matters more than the time."""
    return bool(shutil.disk_usage(path).free < np.sum(spans[:, 2] - spans[:, 1]))


def _merged(spans: np.ndarray) -> np.ndarray:
    """The spans in order, with those that touch made one."""
    files, starts, stops = spans[np.lexsort((spans[:, 1], spans[:, 0]))].T
    gaps = (files[1:] != files[:-1]) | (starts[1:] != stops[:-1])
    firsts, lasts = np.append(True, gaps), np.append(gaps, True)
    return np.column_stack([files[firsts], starts[firsts], stops[lasts]])


def _punch_holes(path: str, spans: list[list[int]]) -> None:
    """Free the disk and the pages of those bytes, where the file system can. They then read as zeros."""
    fallocate = ctypes.CDLL(None).fallocate
    with suppress(OSError), open(path, "r+b", buffering=0) as file:
        for start, stop in spans:
            # Part of a page would be written again, with zeros.
            first = start + -start % mmap.PAGESIZE
            size = stop - stop % mmap.PAGESIZE - first
            if size > 0:
                fallocate(
                    file.fileno(), _PUNCH_HOLE_AND_KEEP_SIZE, ctypes.c_int64(first), ctypes.c_int64(size)
                )
