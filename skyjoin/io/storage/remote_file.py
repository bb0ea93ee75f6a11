"""A remote file as Arrow reads one, in as few requests as its reader allows."""

import io
import os
import tempfile
from bisect import bisect_right
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import IO, Any

import pyarrow as pa

from skyjoin.io.storage.contract import CHANGED, Ranges

_LEAST_REQUEST_BYTES = 1 << 16
_LARGE_REQUEST_BYTES = 8 << 20
_PIECE_BYTES, _PIECES_AT_ONCE = 4 << 20, 6
# To save requests, the bytes between wanted spans are fetched too if they are this few, or so small a share.
_SMALL_GAP_BYTES, _MOST_SHARE_OF_GAPS = 1 << 13, 0.1


class Buffered:
    """The ranges of one file, and the bytes that were fetched last."""

    def __init__(
        self, ranges: Ranges, size_bytes: int | None = None, start: int = 0, held: bytes = b""
    ) -> None:
        self.ranges, self._size_bytes = ranges, size_bytes
        self._start, self._held = start, held

    def size_bytes(self) -> int:
        if self._size_bytes is None:
            self._size_bytes = self.ranges.size_bytes()
        return self._size_bytes

    def exactly(self, start: int, stop: int) -> bytes:
        """Those bytes, with no others fetched. Several threads may ask at once."""
        if self._start <= start and stop <= self._start + len(self._held):
            return self._held[start - self._start : stop - self._start]
        return self.ranges.fetch(start, stop)

    def read(self, start: int, count: int, least_bytes: int) -> memoryview:
        """Some of the bytes from `start`, and none only at the file's end."""
        if not 0 <= start - self._start < len(self._held):
            if self._size_bytes is not None and start >= self._size_bytes:
                return memoryview(b"")
            # What follows a large read is usually a small one, for the rest of a line.
            wanted = max(least_bytes, count + _LEAST_REQUEST_BYTES * (count > _LEAST_REQUEST_BYTES))
            if self._size_bytes is not None and self._size_bytes - start <= wanted + _LEAST_REQUEST_BYTES:
                # The end of a small file is looked at too, and would otherwise cost another request.
                wanted = max(wanted, self._size_bytes - start)
            self._start, self._held = start, b""
            self._held = self.ranges.fetch(start, start + wanted)
            if 0 < len(self._held) < wanted:
                self._size_bytes = start + len(self._held)
        return memoryview(self._held)[start - self._start :][:count]


class _Reader(io.RawIOBase):
    def __init__(self, file: Buffered, reads_ahead: bool) -> None:
        self._file, self._reads_ahead, self._position = file, reads_ahead, 0
        self._copy: IO[bytes] | None = None
        self._copied: list[tuple[int, int]] = []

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
        size_bytes = self._file.size_bytes()
        joined = _joined((start, min(stop, size_bytes)) for start, stop in spans)
        pieces = [
            (first, min(first + _PIECE_BYTES, stop))
            for start, stop in joined
            for first in range(start, stop, _PIECE_BYTES)
        ]
        # On disk, since a row group may be larger than a task's memory. The gaps take no room there.
        self._copy = copy = self._copy or tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._copied = []
        copy.truncate(0)

        def fetch(piece: tuple[int, int]) -> None:
            position, stop = piece
            content = memoryview(self._file.exactly(position, stop))
            if len(content) != stop - position:
                raise OSError(CHANGED)
            while content:
                written = os.pwrite(copy.fileno(), content, position)
                content, position = content[written:], position + written

        if len(pieces) == 1:
            fetch(pieces[0])
        else:
            with ThreadPoolExecutor(_PIECES_AT_ONCE) as threads:
                list(threads.map(fetch, pieces))
        self._copied = joined

    def close(self) -> None:
        if self._copy:
            self._copy.close()
        super().close()


def _joined(spans: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """Ascending spans that cover those given, with the smallest gaps between them closed."""
    apart: list[tuple[int, int]] = []
    for start, stop in sorted(spans):
        if apart and start - apart[-1][1] <= _SMALL_GAP_BYTES:
            apart[-1] = apart[-1][0], max(apart[-1][1], stop)
        elif start < stop:
            apart.append((start, stop))
    spare_bytes = _MOST_SHARE_OF_GAPS * sum(stop - start for start, stop in apart)
    gaps = sorted((after[0] - before[1], after[0]) for before, after in pairwise(apart))
    joined_starts = set()
    for gap_bytes, start in gaps:
        spare_bytes -= gap_bytes
        if spare_bytes >= 0:
            joined_starts.add(start)
    joined: list[tuple[int, int]] = []
    for start, stop in apart:
        joined.append((joined.pop()[0] if start in joined_starts else start, stop))
    return joined


class RemoteFile(pa.PythonFile):  # type: ignore[misc]
    reader: _Reader


def opened(file: Buffered, reads_ahead: bool) -> RemoteFile:
    reader = _Reader(file, reads_ahead)
    found = RemoteFile(reader, mode="r")
    found.reader = reader
    return found
