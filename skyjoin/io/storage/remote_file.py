"""A remote file as Arrow reads one, in as few requests as its reader allows."""

import io
import os
import tempfile
from bisect import bisect_right
from collections.abc import Iterable
from typing import IO, Any

import pyarrow as pa

from skyjoin.io.storage.contract import Ranges

_LEAST_REQUEST_BYTES = 1 << 16
_LARGE_REQUEST_BYTES = 8 << 20
# Fetching this much takes about as long as starting another request.
_MOST_GAP_BYTES = 1 << 20


class Buffered:
    """The ranges of one file, and the bytes that were fetched last."""

    def __init__(self, ranges: Ranges, size_bytes: int | None = None) -> None:
        self.ranges, self._size_bytes = ranges, size_bytes
        self._start, self._held = 0, b""

    def size_bytes(self) -> int:
        if self._size_bytes is None:
            self._size_bytes = self.ranges.size_bytes()
        return self._size_bytes

    def read(self, start: int, count: int, least_bytes: int) -> memoryview:
        """Some of the bytes from `start`, and none only at the file's end."""
        if not 0 <= start - self._start < len(self._held):
            if self._size_bytes is not None and start >= self._size_bytes:
                return memoryview(b"")
            # What follows a large read is usually a small one, for the rest of a line.
            wanted = max(least_bytes, count + _LEAST_REQUEST_BYTES * (count > _LEAST_REQUEST_BYTES))
            self._start, self._held = start, b""
            self._held = self.ranges.fetch(start, start + wanted)
            if 0 < len(self._held) < wanted:
                self._size_bytes = start + len(self._held)
        return memoryview(self._held)[start - self._start :][:count]


class _Reader(io.RawIOBase):
    def __init__(self, file: Buffered, reads_ahead: bool) -> None:
        self._file, self._reads_ahead, self._position = file, reads_ahead, 0
        self._copy: IO[bytes] | None = None
        self._copied: list[list[int]] = []

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origin = self._file.size_bytes() if whence == os.SEEK_END else (0, self._position)[whence]
        self._position = origin + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        view, filled = memoryview(buffer).cast("B"), 0
        while filled < len(view) and (count := self._read_some(view[filled:])):
            filled += count
            self._position += count
        return filled

    def _read_some(self, view: memoryview) -> int:
        place = bisect_right(self._copied, self._position, key=lambda span: span[0]) - 1
        if self._copy and place >= 0 and (left := self._copied[place][1] - self._position) > 0:
            return os.preadv(self._copy.fileno(), [view[:left]], self._position)
        # Many readers want only a file's head, so requests grow as the reading goes on.
        ahead_bytes = min(16 * self._position, _LARGE_REQUEST_BYTES) * self._reads_ahead
        some = self._file.read(self._position, len(view), max(ahead_bytes, _LEAST_REQUEST_BYTES))
        view[: len(some)] = some
        return len(some)

    def prefetch(self, spans: Iterable[tuple[int, int]]) -> None:
        joined: list[list[int]] = []
        for start, stop in sorted(spans):
            if joined and start - joined[-1][1] <= _MOST_GAP_BYTES:
                joined[-1][1] = max(joined[-1][1], stop)
            else:
                joined.append([start, stop])
        # On disk, since a row group may be larger than a task's memory. The gaps take no room there.
        self._copy = self._copy or tempfile.TemporaryFile()  # noqa: SIM115
        self._copy.truncate(0)
        for span in joined:
            position, stop = span
            self._copy.seek(position)
            while position < stop and (
                some := self._file.read(position, min(stop - position, _LARGE_REQUEST_BYTES), 0)
            ):
                position += self._copy.write(some)
            span[1] = position
        self._copy.flush()
        self._copied = joined

    def close(self) -> None:
        if self._copy:
            self._copy.close()
        super().close()


class RemoteFile(pa.PythonFile):  # type: ignore[misc]
    reader: _Reader


def opened(file: Buffered, reads_ahead: bool) -> RemoteFile:
    reader = _Reader(file, reads_ahead)
    found = RemoteFile(reader, mode="r")
    found.reader = reader
    return found
