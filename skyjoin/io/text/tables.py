"""Opening a text file: which of its tables is meant, and what that table's columns are."""

import base64
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

import msgspec
import pyarrow as pa

from skyjoin import arrays
from skyjoin.errors import InputError
from skyjoin.io import faults, query_status, storage
from skyjoin.io.columns import celestial_frames
from skyjoin.io.columns import names as column_names
from skyjoin.io.columns.tags import DECIMAL, FRAME, UNIT, tagged
from skyjoin.io.contract import Format, ReadOptions
from skyjoin.io.text import ecsv_header, reader, totals
from skyjoin.io.text import layout as text_layout
from skyjoin.io.text.fields import Fields
from skyjoin.io.text.layout import TextLayout
from skyjoin.io.text.records import Dialect

_FIRST_LOOK_BYTES = 1 << 16
_TAIL_BYTES = 1 << 12
_ROWS_WANTED = 5
# VizieR puts each of its tables under such a line.
_TABLE_MARK = re.compile(rb"^#Table\t([^\r\n]*?):?\r?\n(?:#Name: *([^\r\n]*))?", re.MULTILINE)
_INFO = re.compile(r"^#INFO\t([^=\t\r\n]+)=([^\t\r\n]*)\t?([^\r\n]*)", re.MULTILINE)
_COOSYS = re.compile(r"^#Coosys\t[^\t]*\t(\w+) ?(\S*)", re.MULTILINE)


class TextTable(NamedTuple):
    schema: pa.Schema
    layout: TextLayout
    stop: int | None
    """Where the next table starts."""
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    table_names: tuple[str, ...] = ()


class _Section(NamedTuple):
    start: int
    lines_before: int
    names: tuple[str, ...]


def describe(uri: str, compression: str | None, format: Format, options: ReadOptions) -> TextTable:
    head = _head(uri, compression, 0)
    if b"\0" in head[:1000]:
        raise InputError(
            "holds NUL bytes. If it is text, name its --encoding, such as utf-16. Otherwise name its "
            "--input-format, or convert it: of compressions, gzip, bzip2 and zstd are read."
        )
    has_marks = b"#Table\t" in head and _TABLE_MARK.search(head)
    systems = _COOSYS.findall(head.decode(errors="replace")) if b"#Coosys" in head else ()
    frame = celestial_frames.of_table(celestial_frames.declared(*one) for one in systems)
    sections = _sections(uri, compression) if has_marks else [_Section(0, 0, ())]
    number = _chosen(sections, options.table)
    start, lines_before, _ = sections[number]
    stop = sections[number + 1].start if number + 1 < len(sections) else None
    if start or stop:
        head = _head(uri, compression, start)[: stop and stop - start]
    heading = text_layout.examine(head, options, format.delimiter if format.name == "tsv" else None)
    fields = []
    for name, unit in zip(heading.names, heading.units, strict=True):
        field = tagged(pa.field(name, pa.large_string()), UNIT, unit or column_names.unit_in_name(name))
        fields.append(tagged(tagged(field, FRAME, frame), DECIMAL, "," if heading.decimal_comma else None))
    fields = ecsv_header.annotated(head, fields)
    notes = () if heading.has_header else ("has no header",)
    table_names = tuple(section.names[-1] if section.names else "" for section in sections)
    found = heading.layout
    layout = TextLayout(
        found.dialect, start + found.data_start, lines_before + found.lines_before_data, found.is_boxed
    )
    tail = _tail(uri, compression, layout.data_start, stop)
    blocks = _blocks(uri, compression, layout, stop)
    found_totals = totals.find(tail or b"", layout.dialect, heading.decimal_comma, blocks)
    dialect = msgspec.structs.replace(layout.dialect, totals=found_totals.rows)
    layout = msgspec.structs.replace(layout, dialect=dialect, has_unseen_foot=tail is None)
    infos = _INFO.findall((head[: found.data_start] + (tail or b"")).decode(errors="replace"))
    warnings = (*heading.warnings, *found_totals.warnings, *query_status.warnings_from(infos))
    return TextTable(pa.schema(fields), layout, stop, notes, warnings, table_names)


def _tail(uri: str, compression: str | None, data_start: int, stop: int | None) -> bytes | None:
    """The table's last lines. None for a long file that could only be read through to get there."""
    if compression or not storage.is_seekable(uri):
        content = storage.first_bytes_of(uri, _FIRST_LOOK_BYTES, compression)
        return content[data_start:stop] if len(content) < _FIRST_LOOK_BYTES else None
    with storage.open_file(uri) as file:
        stop = stop or file.size()
        start = max(data_start, stop - _TAIL_BYTES)
        tail = bytes(file.read_at(stop - start, start)) if start < stop else b""
    return tail if start == data_start else tail.partition(b"\n")[2]


def refusing_totals(
    lines: Iterator[bytearray], uri: str, compression: str | None, layout: TextLayout, decimal_comma: bool
) -> Iterator[bytearray]:
    """Pass on all the lines of a table whose foot was not seen, and fail if they end with its totals.

    By then the rows have gone on their way, so it is too late to set any aside.
    """
    tail, length = b"", 0
    for block in lines:
        tail, length = (tail + block[-_TAIL_BYTES:])[-_TAIL_BYTES:], length + len(block)
        yield block
    if length > _TAIL_BYTES:
        tail = tail.partition(b"\n")[2]
    blocks = _blocks(uri, compression, layout, layout.data_start + length)
    if totals.find(tail, layout.dialect, decimal_comma, blocks).rows:
        raise InputError(
            f"{uri}: its last row is a total of the rows above it, and no row of data. The file can only "
            "be read through, so it is too late to set that row aside. Remove the row, or copy the file to a "
            "local disk and give --rejects FILE."
        )


def _blocks(uri: str, compression: str | None, layout: TextLayout, stop: int | None) -> Iterator[Fields]:
    length = stop - layout.data_start if stop else float("inf")
    # The task that meets a line that is too long reports it.
    with storage.open_stream(uri, compression) as stream, suppress(reader.LineTooLongError):
        stream.read(layout.data_start)
        lines = reader.whole_lines(stream, 1 << 22, length=length)
        for records in reader.records_in(lines, layout.dialect):
            yield records.fields


def of_result_folder(description: Mapping[str, object], format: Format) -> TextTable:
    """The headerless parts of a folder that skyjoin wrote."""
    schema = arrays.schema_from(base64.b64decode(str(description["arrow_schema"])))
    fields = [field.with_type(pa.large_string()) for field in schema]
    dialect = Dialect(format.delimiter or "\t", len(fields))
    return TextTable(pa.schema(fields), TextLayout(dialect, 0, 0), None)


def has_only_carriage_returns(first_bytes: bytes) -> bool:
    return b"\r" in first_bytes.rstrip(b"\r") and b"\n" not in first_bytes


def _head(uri: str, compression: str | None, start: int) -> bytes:
    """Whole lines from `start`, past any comments and into the rows."""
    size = _FIRST_LOOK_BYTES
    while True:
        head = storage.first_bytes_of(uri, start + size, compression)[start:]
        whole = head[: head.rfind(b"\n") + 1]
        if len(head) < size:
            return head
        if len(head) - len(whole) > reader.MAX_LINE_BYTES:
            raise InputError(f"line {whole.count(10) + 1} {reader.TOO_LONG}")
        rows = len(re.findall(rb"\n[^#\r\n]", b"\n" + whole))
        if rows >= _ROWS_WANTED or (rows >= 2 and size > 1 << 22) or size > reader.MAX_LINE_BYTES:
            return whole
        size = min(4 * size, len(whole) + reader.MAX_LINE_BYTES + 1)


def _sections(uri: str, compression: str | None) -> list[_Section]:
    sections, offset, lines = [], 0, 0
    with storage.open_stream(uri, compression) as stream:
        for block in reader.whole_lines(stream, 1 << 22):
            for mark in _TABLE_MARK.finditer(block) if b"#Table\t" in block else ():
                names = tuple(name.decode(errors="replace").strip() for name in mark.groups() if name)
                sections.append(
                    _Section(offset + mark.start(), lines + block.count(10, 0, mark.start()), names)
                )
            offset, lines = offset + len(block), lines + block.count(10)
    return [sections[0]._replace(start=0, lines_before=0), *sections[1:]]


def _chosen(sections: list[_Section], table: str | None) -> int:
    for number, section in enumerate(sections):
        short_names = [name.rpartition("/")[2] for name in section.names]
        if (table or "1").lower() in map(str.lower, (str(number + 1), *section.names, *short_names)):
            return number
    known = ", ".join(
        " ".join((str(number), *section.names[-1:])) for number, section in enumerate(sections, 1)
    )
    raise faults.NoSuchTableError(f"has no table {table!r}. Its tables are: {known}.")
