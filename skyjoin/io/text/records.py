"""Blocks of delimited text, cut into records and fields."""

import re
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from joiner.boxes import expand_ranges
from skyjoin import arrays
from skyjoin.io.text import quotes, scan
from skyjoin.io.text.fields import NEWLINE, STAND_INS, TAB, Fields, escaped, unescaped
from skyjoin.wording import count_of

_QUOTE, _SPACE, _HASH = b'" #'
MAX_COLUMNS = 100_000
_CROWDED_FIELDS = 10 * MAX_COLUMNS
SPACES = " "
"""As a delimiter: any run of spaces and tabs."""
DECORATION = r"^(\+[-=+]+\+|\(\d+ rows?\))\s*$"
"""The rule of a boxed table, or the count that psql prints below one."""
_ROW_OR_COMMENT = (
    "starts with # and has a row's number of fields. Give --comments if such lines are comments, or "
    "--no-comments if they are rows"
)


class Dialect(msgspec.Struct, frozen=True):
    delimiter: str
    width: int
    padded: bool = False
    """Whether spaces around fields are layout, to be dropped."""
    comments: bool = False
    """Whether a line that starts with `#` is a comment even if it has a row's number of fields."""
    totals: tuple[bytes, ...] = ()
    """Rows that sum up others, and are therefore malformed. Each is its fields, as `Fields` has them."""
    doubtful_start: str | None = None
    """A pattern for lines that may be either rows or comments, and are therefore malformed."""


class Fault(NamedTuple):
    line: int
    """Counted from 0 in the block."""
    reason: str
    text: str


class Records(NamedTuple):
    fields: Fields
    lines: np.ndarray
    """The line, from 0, on which each row starts."""
    faults: list[Fault]
    line_count: int
    unfinished: bytes = b""
    """The last lines, where a quoted field is still open."""


def split(text: bytearray, dialect: Dialect, ends_file: bool) -> Records:
    """Split whole lines, which are overwritten."""
    if dialect.delimiter == SPACES and b"#" in text:
        text = _without_trailing_comments(text, dialect.width)
    text, crowded = _without_crowded_lines(text, dialect)
    found = split_by_kernels(text, dialect, ends_file) or split_by_numpy(text, dialect, ends_file)
    if dialect.totals:
        found = _without_totals(found, dialect)
    return found._replace(faults=sorted(found.faults + crowded)) if crowded else found


def split_by_kernels(text: bytearray, dialect: Dialect, ends_file: bool) -> Records | None:
    """The fast paths, for a block in which every record is a row. The text is intact if they give None."""
    if dialect.padded or dialect.delimiter == SPACES:
        return None
    lines, holds = scan.census(np.frombuffer(text, np.uint8))
    if not lines or (holds & scan.Holds.NOT_ASCII and _undecodable(text)):
        return None
    if not holds & (scan.Holds.QUOTE | scan.Holds.RETURN):
        return _split_clean(text, dialect, lines, holds) or _split_quoted(text, dialect, lines, ends_file)
    if found := _split_quoted(text, dialect, lines, ends_file):
        return found
    # In TSV, quotes may all be text, as in a declination's seconds.
    if holds & scan.Holds.RETURN:
        text = text.replace(b"\r\n", b"\n")
        lines, holds = scan.census(np.frombuffer(text, np.uint8))
    return _split_clean(text, dialect, lines, holds)


def split_by_numpy(text: bytearray, dialect: Dialect, ends_file: bool) -> Records:
    """Split any block, with its comments, blank lines and faults. The kernels must agree with this."""
    plain = text.replace(b"\r\n", b"\n") if b"\r" in text else text
    found = split_any(plain, dialect, ends_file)
    if (
        len(plain) < len(text)
        and b'"' in text
        and (found.unfinished or STAND_INS[b"\n"][0] in found.fields.data)
    ):
        return split_any(_with_quoted_returns(text, plain, dialect, ends_file), dialect, ends_file)
    return found


def _without_trailing_comments(text: bytearray, width: int) -> bytearray:
    """Where spaces delimit, a `#` after a row's last field starts a comment."""
    row = rb'(?m)^([ \t]*+(?:(?>"[^"\n]*"|\S+)[ \t]++){%d})#[^\r\n]*' % width
    return bytearray(re.sub(row, rb"\1", text))


def _without_totals(records: Records, dialect: Dialect) -> Records:
    rows = records.fields.rows(range(dialect.width))
    is_total = arrays.flags(pc.is_in(rows, pa.array(dialect.totals, rows.type)))
    if not is_total.any():
        return records
    reason = "is a total of the rows above it, and no row of data"
    texts = unescaped(
        pc.replace_substring(pc.binary_slice(rows.filter(is_total), 0, -1), "\t", dialect.delimiter)
    )
    lines = records.lines[is_total].tolist()
    faults = [Fault(line, reason, text) for line, text in zip(lines, texts.to_pylist(), strict=True)]
    return records._replace(
        fields=Fields.of(rows.filter(~is_total), dialect.width),
        lines=records.lines[~is_total],
        faults=sorted(records.faults + faults),
    )


def _without_crowded_lines(text: bytearray, dialect: Dialect) -> tuple[bytearray, list[Fault]]:
    """A line of millions of fields is refused unsplit, since its fields' places would fill the memory."""
    faults, start, delimiter = [], 0, dialect.delimiter.encode()
    while len(text) - start > _CROWDED_FIELDS and dialect.delimiter != SPACES:
        if (last := text.rfind(b"\n", start, start + _CROWDED_FIELDS)) >= 0:
            start = last + 1
            continue
        stop = text.find(b"\n", start)
        stop = len(text) if stop < 0 else stop
        count = text.count(delimiter, start, stop) + 1
        if (
            count > _CROWDED_FIELDS
            and text.find(b'"', start, stop) < 0
            and text.count(b'"', 0, start) % 2 == 0
        ):
            shown = str(memoryview(text)[start:stop], errors="replace")
            faults.append(Fault(text.count(b"\n", 0, start), _misfit(count, dialect), shown))
            text, stop = text[:start] + text[stop:], start
        start = stop + 1
    return text, faults


def _misfit(count: int, dialect: Dialect) -> str:
    return f"has {count_of(count, 'field')} where the table has {dialect.width}"


def _with_quoted_returns(text: bytearray, plain: bytearray, dialect: Dialect, ends_file: bool) -> bytearray:
    """`plain` is the text with no CR before any LF. Inside a quoted field, that CR is part of the value."""
    given, data = np.frombuffer(text, np.uint8), np.frombuffer(plain, np.uint8)
    had_return = given[np.flatnonzero(given == NEWLINE) - 1] == ord("\r")
    is_mark = _marks_in(data, dialect)
    marks = np.flatnonzero(is_mark)
    is_newline = data[marks] == NEWLINE
    is_quoted = _in_quotes(data, marks, is_mark, dialect, ends_file)[is_newline]
    return bytearray(np.insert(data, marks[is_newline][is_quoted & had_return], ord("\r")).data)


def _marks_in(data: np.ndarray, dialect: Dialect) -> np.ndarray:
    is_mark = (data == ord(dialect.delimiter)) | (data == NEWLINE)
    return np.asarray(is_mark | (data == TAB) if dialect.delimiter == SPACES else is_mark)


def _undecodable(text: bytes | bytearray) -> bool:
    try:
        return not text.isascii() and not text.decode()
    except UnicodeDecodeError:
        return True


def _split_clean(text: bytearray, dialect: Dialect, lines: int, holds: int) -> Records | None:
    """For a block in which every line is a row and no field is quoted."""
    delimiter, width = ord(dialect.delimiter), dialect.width
    if width == 1 or holds & scan.Holds.RETURN or (delimiter != TAB and holds & scan.Holds.TAB):
        return None
    data = np.frombuffer(text, np.uint8)
    if not (found := scan.field_ends(data, delimiter, NEWLINE, lines, width)):
        return None
    tabs, first_bytes = found
    if (dialect.comments or dialect.doubtful_start) and (first_bytes == _HASH).any():
        return None
    if holds & scan.Holds.QUOTE and (
        (first_bytes == _QUOTE).any() or (data[tabs[:, :-1] + 1] == _QUOTE).any()
    ):
        return None
    if len(maybe_blank := np.flatnonzero((first_bytes == delimiter) | (first_bytes <= _SPACE))):
        starts = np.append(0, tabs[:, -1] + 1)[maybe_blank]
        if _blank(arrays.slices(data, starts, tabs[maybe_blank, -1]), dialect).any():
            return None
    scan.end_fields_with_tabs(data, delimiter)
    return Records(Fields(data, tabs), np.arange(lines), [], lines)


def _split_quoted(text: bytearray, dialect: Dialect, line_count: int, ends_file: bool) -> Records | None:
    """For a block of well-formed rows, of which the last may go on in the next block."""
    stops_at_hash = bool(dialect.comments or dialect.doubtful_start)
    data, tabs, lines, used_bytes = quotes.split(
        np.frombuffer(text, np.uint8), ord(dialect.delimiter), dialect.width, line_count, stops_at_hash
    )
    found = Records(Fields(data, tabs), lines[:-1], [], int(lines[-1]))
    if used_bytes == len(text):
        return found
    # A longer rest is seldom one record, and would be split twice.
    if 2 * used_bytes < len(text):
        return None
    rest = split_by_numpy(text[used_bytes:], dialect, ends_file)
    return None if rest.line_count else found._replace(unfinished=rest.unfinished)


def split_any(text: bytearray, dialect: Dialect, ends_file: bool) -> Records:
    data = np.frombuffer(text, np.uint8)
    is_mark = _marks_in(data, dialect)
    marks = np.flatnonzero(is_mark)
    newlines = marks[data[marks] == NEWLINE]
    if b'"' in text:
        marks = marks[~_in_quotes(data, marks, is_mark, dialect, ends_file)]
    last_fields = np.flatnonzero(data[marks] == NEWLINE)
    stops = marks[: last_fields[-1] + 1 if len(last_fields) else 0]
    used = int(stops[-1]) + 1 if len(stops) else 0
    starts = np.concatenate([[0], stops + 1])[:-1]
    counts = np.diff(last_fields, prepend=-1)
    record_starts = starts[last_fields - counts + 1]
    records = arrays.slices(data, record_starts, stops[last_fields])
    if dialect.delimiter == SPACES:
        filled = stops > starts
        counts = np.diff(np.cumsum(filled)[last_fields], prepend=0)
        starts, stops = starts[filled], stops[filled]

    fits = counts == dialect.width
    has_hash = data[record_starts] == _HASH
    is_comment = has_hash & (~fits | dialect.comments)
    is_row = ~is_comment & ~_blank(records, dialect)
    misfits = np.flatnonzero(is_row & ~fits)
    is_row[misfits] = ~arrays.flags(pc.match_substring_regex(records.take(misfits), DECORATION))
    lines = np.searchsorted(newlines, record_starts)
    reasons = {row: _misfit(counts[row], dialect) for row in np.flatnonzero(is_row & ~fits).tolist()}
    if dialect.doubtful_start:
        hashed = np.flatnonzero(has_hash & is_row)
        is_doubtful = arrays.flags(pc.match_substring_regex(records.take(hashed), dialect.doubtful_start))
        reasons |= dict.fromkeys(hashed[is_doubtful].tolist(), _ROW_OR_COMMENT)
    if _undecodable(text):
        # Each byte that is not UTF-8 decodes to a code point from U+DC00.
        decoded = np.frombuffer(
            text.decode(errors="surrogateescape").encode("utf-32-le", "surrogatepass"), "<u4"
        )
        bad_lines = np.searchsorted(np.flatnonzero(decoded == NEWLINE), np.flatnonzero(decoded >> 8 == 0xDC))
        bad = np.unique(np.searchsorted(lines, bad_lines[newlines[bad_lines] < used], side="right") - 1)
        reason = "is not UTF-8. Name the file's encoding, such as --encoding cp1252"
        reasons |= dict.fromkeys(bad[is_row[bad]].tolist(), reason)
    faults = [
        Fault(int(lines[row]), why, records[row].as_py().decode(errors="replace"))
        for row, why in reasons.items()
    ]
    is_row[list(reasons)] = False
    chosen = expand_ranges((np.cumsum(counts) - counts)[is_row], counts[is_row])
    fields = _as_fields(arrays.slices(data, starts[chosen], stops[chosen]), dialect, b'"' in text)
    return Records(fields, lines[is_row], faults, int(np.searchsorted(newlines, used)), bytes(text[used:]))


def _blank(records: pa.Array, dialect: Dialect) -> np.ndarray:
    rest = pc.ascii_ltrim(records.view(pa.large_string()), f" \t\r\x1a{dialect.delimiter}")
    return np.asarray(arrays.numbers(pc.binary_length(rest)) == 0)


def _in_quotes(
    data: np.ndarray, marks: np.ndarray, is_mark: np.ndarray, dialect: Dialect, ends_file: bool
) -> np.ndarray:
    """Which delimiters and line ends lie inside a quoted field.

    Only a run of an odd number of quotes matters. At the start of a field it opens or closes one;
    anywhere else it closes one or is plain text, and leaves us outside either way.
    """
    places = np.flatnonzero(data == _QUOTE)
    run_starts = np.flatnonzero(np.diff(places, prepend=-2) > 1)
    lengths = np.diff(run_starts, append=len(places))
    runs, lengths = places[run_starts[lengths % 2 == 1]], lengths[lengths % 2 == 1]
    before = runs - 1
    while dialect.padded and (spaced := (data[before] == _SPACE) & ~is_mark[before]).any():
        before -= spaced
    # A lone quote in one of two lines that are whole rows is text, and must not swallow the rows after it.
    line_ends = np.flatnonzero(data[marks] == NEWLINE)
    whole = np.diff(line_ends, prepend=-1) == dialect.width
    line_of_run = np.searchsorted(marks[line_ends], runs)
    stray = (
        whole & np.append(whole[1:], ends_file) & (np.bincount(line_of_run, minlength=len(whole)) % 2 == 1)
    )
    is_text = stray[line_of_run] & (dialect.width > 1)
    if dialect.delimiter != "\t":
        # Only TSV is often written with no thought of quotes. Elsewhere a well-closed field is a field.
        is_text &= ~np.append(is_mark[runs + lengths][1:], False)
    toggles = is_mark[before] & ~is_text
    count = np.cumsum(toggles)
    inside = (count - np.maximum.accumulate(np.where(toggles, 0, count))) % 2 == 1
    return np.asarray(np.concatenate([[False], inside])[np.searchsorted(runs, marks)])


def _as_fields(values: pa.Array, dialect: Dialect, has_quotes: bool) -> Fields:
    values = values.view(pa.large_string())
    if dialect.padded:
        values = pc.ascii_trim(values, " ")
    if has_quotes:
        quoted = pc.match_substring_regex(values, r'^"([^"]|"")*"$')
        inner = pc.binary_slice(values.filter(quoted).view(pa.large_binary()), 1, -1).view(pa.large_string())
        values = pc.replace_with_mask(values, quoted, pc.replace_substring(inner, '""', '"'))
    values = values.view(pa.large_binary())
    if arrays.bytes_and_offsets(values)[0].min(initial=255) <= max(map(ord, STAND_INS)):
        values = escaped(values)
    data, offsets = arrays.bytes_and_offsets(arrays.joined(values, b"\t"))
    return Fields(data, (offsets[1:] - 1).reshape(-1, dialect.width))
