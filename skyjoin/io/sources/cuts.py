"""Where a source is cut into splits. Text is cut only between records, and never inside a quoted field.

To know that for certain takes reading a file from its start, which is done only for a small local one. Any
other cut is judged by the lines before it. A field whose own lines pass for rows over that whole window is
reported as a quote that is never closed.
"""

from collections.abc import Iterator
from itertools import compress, pairwise

import msgspec
import pyarrow as pa

from skyjoin.io import storage
from skyjoin.io.registry import FORMATS
from skyjoin.io.sources.reading import read_split
from skyjoin.io.sources.source import Part, Source, Split
from skyjoin.io.text import reader as text_reader
from skyjoin.io.text import records as text_records

_WINDOW_BYTES = 1 << 15
_LARGEST_WINDOW_BYTES = 8 << 20
_LINES_CHECKED = 8
# The driver should fetch only a small share of a remote file.
_REMOTE_WINDOW_STRIDE, _LEAST_REMOTE_WINDOWS = 64, 32
_MOST_BYTES_COUNTED = 64 << 20
_LARGEST_HEAD_BYTES = 32 << 20


def splits_of(source: Source, number: int, split_bytes: int) -> Iterator[Split]:
    """Splits of about that size, for the source that has this `number` in a plan."""
    by_part = storage.each(lambda part: _ranges(part, split_bytes), source.parts, source.first_uri)
    for part_number, (part, ranges) in enumerate(zip(source.parts, by_part, strict=True)):
        for start, stop in ranges:
            yield Split(number, part_number, start, stop, part.first_id + start)


def _ranges(part: Part, split_bytes: int) -> list[tuple[int, int]]:
    """Where some row groups are skipped, a split is a run of the others."""
    if part.kept is None:
        return list(pairwise(_cuts(part, split_bytes)))
    most_rows = split_bytes * part.extent // max(part.memory_bytes, 1)
    runs: list[tuple[int, int]] = []
    for start, stop in part.kept:
        if runs and runs[-1][1] == start and stop - runs[-1][0] <= most_rows:
            runs[-1] = runs[-1][0], stop
        else:
            runs.append((start, stop))
    return runs


def _cuts(part: Part, split_bytes: int) -> list[int]:
    if not part.splittable or part.memory_bytes <= split_bytes:
        return [0, part.extent]
    if part.text is None:
        return FORMATS[part.format].range_reader().cuts(part.uri, part.table, split_bytes)
    first = part.text.data_start
    count = -(-(part.extent - first) // split_bytes)
    places = [first + (part.extent - first) * n // count for n in range(1, count)]
    return [0, *_between_records(part, places), part.extent]


def _between_records(part: Part, places: list[int]) -> list[int]:
    """Those of the places whose lines end a record."""

    def ends_record(place: int) -> bool:
        with storage.open_file(part.uri) as file:
            return _ends_record(file, part, place)

    if places and places[-1] <= _MOST_BYTES_COUNTED and not storage.is_remote(part.uri):
        places = _after_paired_quotes(part, places)
    return list(compress(places, storage.each(ends_record, places, part.uri)))


def _after_paired_quotes(part: Part, places: list[int]) -> list[int]:
    """Those of the places at the end of whose lines the file has had an even number of quotes."""
    assert part.text
    kept, quotes = [], 0
    with open(storage.local_path(part.uri), "rb") as file:
        file.seek(part.text.data_start)
        for place in places:
            if place >= file.tell():
                pieces = file.read(place - file.tell()), file.readline(text_reader.MAX_LINE_BYTES)
                quotes += sum(piece.count(b'"') for piece in pieces if b'"' in piece)
            if quotes % 2 == 0:
                kept.append(place)
    return kept


def _ends_record(file: pa.NativeFile, part: Part, place: int) -> bool:
    """Whether the lines up to the one at `place` read as whole rows."""
    assert part.text
    lines = _lines_up_to(file, part, place)
    if b'"' not in lines:
        start = len(lines)
        for _ in range(_LINES_CHECKED + 1):
            start = max(lines.rfind(b"\n", 0, start), 0)
        lines = lines[start + 1 :] if start else lines
    if not lines:
        return False
    records = text_records.split(lines, part.text.dialect, False)
    last_fault = max((fault.line for fault in records.faults), default=-_LINES_CHECKED - 1)
    return not records.unfinished and last_fault < records.line_count - _LINES_CHECKED


def _lines_up_to(file: pa.NativeFile, part: Part, place: int) -> bytearray:
    """A window of whole lines that ends with the one at `place`. It is empty if that line is very long."""
    assert part.text
    back_bytes = _WINDOW_BYTES
    while back_bytes <= _LARGEST_WINDOW_BYTES:
        start = max(place - back_bytes, part.text.data_start)
        stop = min(place + back_bytes // 2, part.extent)
        text = file.read_at(stop - start, start)
        if stop == part.extent and not text.endswith(b"\n"):
            text += b"\n"
        is_first = start == part.text.data_start
        first = 0 if is_first else text.find(b"\n", 0, place - start) + 1
        end = text.find(b"\n", place - start) + 1
        if end and (first or is_first):
            return bytearray(text[first:end])
        back_bytes *= 4
    return bytearray()


def may_have_line_breaks_in_fields(part: Part, windows: int) -> bool:
    """Whether any of so many windows of a file's text shows a reason not to cut it at just any line."""
    assert part.text
    dialect, first = part.text.dialect, part.text.data_start
    windows_in_all = -(-2 * (part.extent - first) // _WINDOW_BYTES)
    if storage.is_remote(part.uri):
        windows = min(windows, max(windows_in_all // _REMOTE_WINDOW_STRIDE, _LEAST_REMOTE_WINDOWS))
    count = max(min(windows, windows_in_all), 1)

    def shows_a_break(number: int) -> bool:
        with storage.open_file(part.uri) as file:
            lines = _lines_up_to(file, part, max(first + (part.extent - first) * number // count - 1, first))
        if b'"' not in lines:
            return False
        line_count = lines.count(b"\n")
        records = text_records.split(lines, dialect, False)
        return len(records.lines) < line_count

    return any(storage.each(shows_a_break, range(1, count + 1), part.uri))


def head_of(source: Source, rows: int) -> Source:
    """The start of a source of text, if a short one holds so many rows. Or else all of the source."""
    part = source.parts[0] if source.is_text else None
    if not (part and part.text and part.splittable):
        return source
    head_bytes = 2 * _WINDOW_BYTES
    while head_bytes < min(part.memory_bytes, _LARGEST_HEAD_BYTES):
        for place in _between_records(part, [part.text.data_start + head_bytes]):
            short = msgspec.structs.replace(part, extent=place + 1, memory_bytes=head_bytes)
            head = msgspec.structs.replace(source, parts=(short,))
            if sum(map(len, read_split(head, Split(0, 0, 0, short.extent, 0), [], head_bytes))) >= rows:
                return head
        head_bytes *= 4
    return source
