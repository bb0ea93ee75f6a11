"""Byte ranges of a text file, read as blocks of records."""

from collections.abc import Iterator
from typing import Protocol

from skyjoin.io.text import records as text_records
from skyjoin.io.text import scan
from skyjoin.io.text.records import Dialect, Fault, Records

MAX_LINE_BYTES = 100_000_000
TOO_LONG = f"is longer than the limit of {MAX_LINE_BYTES // 10**6} MB, or opens a quote that is never closed"
_LOOK_AHEAD_BYTES = 1 << 12


class Stream(Protocol):
    def read(self, size: int, /) -> bytes: ...

    def readinto(self, buffer: memoryview, /) -> int: ...


class LineTooLongError(Exception):
    pass


def rest_of_line(stream: Stream) -> tuple[bytearray, bytes]:
    """What is left of the current line, and what was read beyond it."""
    line, size = bytearray(), _LOOK_AHEAD_BYTES
    while more := stream.read(size):
        before, newline, after = more.partition(b"\n")
        line += before + newline
        if len(line) > MAX_LINE_BYTES:
            raise LineTooLongError
        if newline:
            return line, after
        size = min(2 * size, 1 << 22)
    return line, b""


def whole_lines(
    stream: Stream, block_bytes: int, ahead: bytes = b"", length: float = float("inf")
) -> Iterator[bytearray]:
    """Blocks of the lines that start within `length` bytes. `ahead` is what was already read of them."""
    while length > 0:
        size = int(min(block_bytes, length))
        block = scan.unfilled(max(size, len(ahead)))
        block[: len(ahead)], filled = ahead, len(ahead)
        with memoryview(block) as view:
            while filled < size and (count := stream.readinto(view[filled:])):
                filled += count
        del block[filled:]
        end = block.find(b"\n", size - 1) + 1 if size == length else block.rfind(b"\n") + 1
        if end:
            ahead = bytes(block[end:])
            del block[end:]
        else:
            try:
                rest, ahead = rest_of_line(stream)
            except LineTooLongError:
                # The lines before it count towards its number.
                if whole := block[: block.rfind(b"\n") + 1]:
                    yield whole
                raise
            block += rest
        if not block:
            return
        length -= len(block)
        if not block.endswith(b"\n"):
            block += b"\n"
        yield block


def records_in(blocks: Iterator[bytearray], dialect: Dialect) -> Iterator[Records]:
    """Split blocks of lines, carrying a record that one leaves unfinished into the next."""
    unfinished = b""
    for block in blocks:
        records = text_records.split(bytearray(unfinished) + block if unfinished else block, dialect, False)
        unfinished = records.unfinished
        yield records
        if len(unfinished) > MAX_LINE_BYTES:
            raise LineTooLongError
    while unfinished:
        records = text_records.split(bytearray(unfinished), dialect, True)
        line, _, unfinished = records.unfinished.partition(b"\n")
        if line:
            fault = Fault(
                records.line_count, "opens a quote that is never closed", line.decode(errors="replace")
            )
            records = records._replace(faults=[*records.faults, fault], line_count=records.line_count + 1)
        yield records
