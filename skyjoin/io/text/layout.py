"""What the top of a text file says about it: its delimiter, header, units and first row."""

import codecs
import csv
import re
from collections import Counter
from functools import cache
from itertools import islice, pairwise
from typing import NamedTuple

import msgspec

from skyjoin import angles
from skyjoin.errors import InputError, UsageError, excerpt
from skyjoin.io.columns import names as column_names
from skyjoin.io.contract import ReadOptions
from skyjoin.io.text.numbers import GROUPED_BY_A_POINT, MISSING_WORDS
from skyjoin.io.text.records import DECORATION, MAX_COLUMNS, SPACES, Dialect
from skyjoin.wording import count_of

LINES_EXAMINED = 200
_TITLES_SHOWN = 3
_DELIMITERS = ("\t", ";", "|", ",", SPACES)
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": SPACES, "comma": ",", "semicolon": ";", "pipe": "|"}
_VALUE = re.compile(
    r"""([-+−–]|(?-i:[NSEW])(?=\d+[ .:°]\d))?"""
    r"""[.,]?\d[\d.,:\s'"°′″hdms]*([eE][-+]?\d+)?[NSEW]?|(\\x)?0[01][0-9a-f]{16}.*"""
    r"|(srid=\d+;\s*)?(multi)?(point|linestring|polygon|geometrycollection)[\szm]*(\(.*|empty)",
    re.IGNORECASE | re.DOTALL,
)
_DECORATION = re.compile(DECORATION)
_SHAPE = re.compile(r"(?i)(srid=\d+;)?\b[a-z]+[ zm]*(\([-+\de., ()]*|empty\b)")
_DASHES = re.compile(r"[-=+|;,\s]*--[-=+|;,\s]*")
_POINT_NUMBER = re.compile(r"[-+]?\d*\.\d+")
_COMMA_NUMBER = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
_QUOTED = re.compile(r'(?<![^,;|\t\n])"(?:[^"\t]++|"")*+"(?![^,;|\t\r\n])')
_LISTED_COLUMN = re.compile(r"# +(\d{1,4}) ([A-Z][A-Z\d_]*)(?: .*?(?:\[([^\[\]]*)\])?)?")
_RUN_ON = "\x1a"  # Stands for a line that belongs to the record above, and counts as blank.
_NO_NUMBERED_NAME = r"^#(\D|\d+[^\d\s,;|])"  # Among names, #1 is a name, where #b and #3C273 may be comments.
_TRAILING_COMMENT = re.compile(r'^(\s*+(?:(?>"[^"]*"|\S+)\s++)+?)#.*')
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


class TextLayout(msgspec.Struct, frozen=True):
    dialect: Dialect
    data_start: int
    """The offset of the first byte after the header."""
    lines_before_data: int
    is_boxed: bool = False
    """Whether each line starts and ends with a delimiter, which makes no field."""
    has_unseen_foot: bool = False
    """Whether the file can only be read through, so that its task must look for a row of totals."""


class Heading(NamedTuple):
    layout: TextLayout
    names: list[str]
    units: list[str]
    has_header: bool
    decimal_comma: bool
    warnings: list[str]


class _Line(NamedTuple):
    number: int
    text: str
    fields: list[str]


def examine(head: bytes, options: ReadOptions, preferred_delimiter: str | None = None) -> Heading:
    """Read the first whole lines of a table."""
    head = _enough_of(head)
    if crowded := _first_crowded_line(head):
        if crowded.start == 0:
            raise InputError(f"line 1 has more fields than the limit of {MAX_COLUMNS:,}.")
        # The task that meets the line reports it.
        head = head[: crowded.start]
    bom = len(codecs.BOM_UTF8) * head.startswith(codecs.BOM_UTF8)
    raw_lines = head[bom:].split(b"\n")
    texts = _records_on_first_lines(head[bom:].decode(errors="replace"))
    numbers = (n for n, text in enumerate(texts) if text.strip(" \t,;|\x1a") and not text.startswith("#"))
    body = {
        n: _shortened(texts[n]) for n in islice(numbers, LINES_EXAMINED) if not _DECORATION.match(texts[n])
    }
    comments = [n for n, text in enumerate(texts[: min(body, default=None)]) if re.match(r"#.*\w", text)]
    if _has_trailing_comments(list(body.values()), _given_delimiter(options.delimiter)):
        body = {n: _TRAILING_COMMENT.sub(r"\1", text) for n, text in body.items()}
    delimiter = _given_delimiter(options.delimiter) or _likeliest_delimiter(
        list(body.values()) or [texts[n] for n in comments[-1:]], preferred_delimiter
    )
    lines = [_Line(n, text, _fields(text, delimiter)) for n, text in body.items()]
    commented = [_Line(n, texts[n], _fields(_shortened(texts[n][1:]), delimiter)) for n in comments[-1:]]
    listed = _listed_columns([texts[n] for n in comments], lines) if options.header is not False else None
    header: _Line | None
    if listed:
        header, rows = _Line(comments[-1], "", [name for name, _ in listed]), lines
    else:
        header, rows = _find_header(lines, commented, options.header)
    if header and _lacks_row_names(header, rows):
        header = header._replace(fields=["", *header.fields])
    if header is None and not rows:
        raise InputError("is empty: it has neither a header nor a row")
    first = header.number + 1 if header else rows[0].number
    while texts[first : first + 1] == [_RUN_ON]:
        first += 1
    units = [""] * (len(header.fields) if header else _usual_width(rows))
    if listed:
        units = [unit for _, unit in listed]
    has_dashes = False
    if header and rows and _is_unit_row(rows, len(units)):
        units, first, rows = [unit.strip(" []()") for unit in rows[0].fields], rows[0].number + 1, rows[1:]
    if header and rows and _is_dashes(rows[0], any(units)):
        has_dashes, first, rows = True, rows[0].number + 1, rows[1:]
    if header and "\ufffd" in header.text and "\ufffd".encode() not in raw_lines[header.number]:
        raise InputError(
            f"line {header.number + 1} is not UTF-8. Name the encoding, such as --encoding cp1252."
        )

    fields = [field for row in rows for field in row.fields]
    padded = any(map(_is_value, [field for field in fields if field != field.strip(" ")]))
    padded |= any(name != name.strip(" ") for name in (header.fields[1:] if header else []))
    padded |= delimiter != SPACES and any(f"{delimiter} " in row.text for row in [header] if row)
    titles = [line for line in lines if line.number < (header.number if header else first)]
    warnings = [f"skipped the title {excerpt(line.text)}" for line in titles[:_TITLES_SHOWN]]
    if len(titles) > _TITLES_SHOWN:
        warnings.append(f"skipped {count_of(len(titles), 'line')} above the table in all")
    data_start = min(bom + sum(len(line) + 1 for line in raw_lines[:first]), len(head))
    is_boxed = (
        delimiter == "|" and len(units) > 2 and all(_is_boxed(line) for line in [header, *rows] if line)
    )
    dialect = Dialect(delimiter, len(units), padded, bool(options.comments))
    if options.comments is None:
        dialect = _with_rule_for_hashes(dialect, rows, has_dashes)
        warnings += _rows_like_comments(texts, first, dialect)
    layout = TextLayout(dialect, data_start, first, is_boxed)
    if is_boxed:
        header, units = header and header._replace(fields=header.fields[1:-1]), units[1:-1]
    comma = options.decimal == "," if options.decimal else _has_decimal_commas(fields, delimiter)
    return Heading(layout, _names(header, len(units)), units, header is not None, comma, warnings)


def _has_trailing_comments(texts: list[str], given_delimiter: str | None) -> bool:
    """Whether lines that spaces delimit end in `# comments`, without which more of them have one width."""
    bare = [_TRAILING_COMMENT.sub(r"\1", text) if "#" in text else text for text in texts]
    if bare == texts or (given_delimiter or _likeliest_delimiter(bare, None)) != SPACES:
        return False

    def agreeing(lines: list[str]) -> int:
        return max(Counter(len(_fields(line, SPACES)) for line in lines).values())

    return agreeing(bare) > agreeing(texts)


def _with_rule_for_hashes(dialect: Dialect, plain_rows: list[_Line], has_dashes: bool) -> Dialect:
    """Say what a line is that starts with `#` and has a row's fields, from the rows that start otherwise."""
    if has_dashes or dialect.delimiter == SPACES:
        return msgspec.structs.replace(dialect, comments=True)
    if not plain_rows:
        return dialect
    starts_with_numbers = all(_is_value(row.fields[0]) for row in plain_rows if row.fields[0].strip())
    return msgspec.structs.replace(dialect, doubtful_start="^#" if starts_with_numbers else _NO_NUMBERED_NAME)


def _rows_like_comments(texts: list[str], first: int, dialect: Dialect) -> list[str]:
    """A warning of the first line that may be either a row named like `#1`, or one that is commented out."""
    for number, text in enumerate(texts[first : first + LINES_EXAMINED], first + 1):
        fields = _fields(_shortened(text), dialect.delimiter) if text.startswith("#") else []
        if len(fields) == dialect.width > 1 and any(map(_is_value, fields)):
            if dialect.doubtful_start and re.match(dialect.doubtful_start, text):
                continue
            reading = "skipped as a comment" if dialect.comments else "read as a row"
            return [f"line {number} starts with # and has a row's fields; such lines are {reading}"]
    return []


def _first_crowded_line(head: bytes) -> range | None:
    """A line with more fields than any table. Those in quotes and in a shape's brackets do not count."""
    start = 0
    while len(head) - start > MAX_COLUMNS:
        stop = head.find(b"\n", start) + 1 or len(head)
        is_bare = (
            stop - start > MAX_COLUMNS and head.find(b"(", start, stop) == head.find(b'"', start, stop) == -1
        )
        if is_bare and max(head.count(mark, start, stop) for mark in b",;|\t") >= MAX_COLUMNS:
            return range(start, stop)
        start = stop
    return None


def _enough_of(head: bytes) -> bytes:
    """Under the names of a position, bare rows of one width say no more than their first few.

    That is the usual case, and a folder may have thousands of such parts.
    """
    top = head[: head.find(b"\n") + 1]
    delimiter = b"\t" if b"\t" in top else b","
    names = top.decode(errors="replace").split(delimiter.decode())
    if not (column_names.names_a_position(names) and all(map(_is_word, names))):
        return head
    line = rb"[\w.:+-]++(?:%s[\w.:+-]*+){%d}\r?\n" % (delimiter, len(names) - 1)
    is_bare = re.match(rb"((?:%s){8})(?:%s){%d}" % (line, line, LINES_EXAMINED - 8), head)
    return is_bare[1] if is_bare else head


def _records_on_first_lines(text: str) -> list[str]:
    """The lines, with those that a quoted field runs on to added to its record's first."""
    text = text.replace("\0", "?")
    if '"' in text:
        text = _QUOTED.sub(lambda field: field[0].replace("\n", "\0"), text)
    if "\0" not in text:
        return [line.rstrip("\r") for line in text.split("\n")]
    lines: list[str] = []
    for record in text.split("\n"):
        lines += [re.sub("\r?\0", " ", record.rstrip("\r")), *[_RUN_ON] * record.count("\0")]
    return lines


def _shortened(text: str) -> str:
    """A shape's many vertices say nothing about the layout."""
    return text if "(" not in text else re.sub(r"(\([-+\d., ]{20})[-+\d., ()]{100,}\)", r"\1)", text)


def _given_delimiter(given: str | None) -> str | None:
    delimiter = _DELIMITER_NAMES.get(given.lower(), given) if given else None
    if delimiter and (len(delimiter.encode()) != 1 or delimiter in '"\r\n'):
        raise UsageError(f"--delimiter {given!r} must be one ASCII character, or tab or space.")
    return delimiter


def _fields(text: str, delimiter: str) -> list[str]:
    if delimiter == SPACES:
        text = text.replace("\t", " ").strip()
    if text and len(text) <= 999 and '"' not in text and "\r" not in text:
        return list(filter(None, text.split(" "))) if delimiter == SPACES else text.split(delimiter)
    # Spaces are kept, to show padding, unless they stand before a quote.
    text = re.sub(f'(?<={re.escape(delimiter)}) +(?=")', "", text.replace("\r", " ").replace("\0", "?"))
    if len(text) > 999:
        text = re.sub(f'([^"{re.escape(delimiter)}]{{999}})[^"{re.escape(delimiter)}]+', r"\1", text)
    try:
        return next(csv.reader([text], delimiter=delimiter, skipinitialspace=delimiter == SPACES), [])
    except csv.Error:
        return text.split(delimiter)


def _likeliest_delimiter(texts: list[str], preferred: str | None) -> str:
    """The one that gives most lines the same number of fields. What is in brackets is a shape, not fields."""
    texts = [_SHAPE.sub("0", text) if "(" in text or "empty" in text.lower() else text for text in texts]
    whole = "".join(texts)

    @cache
    def agreement(delimiter: str) -> tuple[bool, bool, int]:
        if delimiter not in whole and delimiter != SPACES:
            return False, False, 0
        split = [_fields(text, delimiter) for text in texts]
        widths = Counter(len(fields) for fields in split if len(fields) > 1)
        names_positions = any(len(row) > 1 and column_names.names_a_position(row) for row in split)
        plausible = names_positions or 2 * widths.total() >= len(texts) > 0
        # Spaces are inside many fields, so they count only where nothing else does.
        return (
            plausible and delimiter != SPACES and names_positions,
            plausible,
            max(widths.values(), default=0),
        )

    candidates = sorted(_DELIMITERS, key=lambda delimiter: delimiter != preferred)
    # Spaces cannot beat a delimiter that shows the names of a position.
    candidates = [one for one in candidates if one != SPACES and agreement(one)[0]] or candidates
    best = max(candidates, key=agreement)
    return best if agreement(best)[1] else preferred or "\t"


def _is_value(field: str) -> bool:
    return _VALUE.fullmatch(field.strip()) is not None


def _is_word(field: str) -> bool:
    return field.strip().lower() not in MISSING_WORDS and not _is_value(field)


def _usual_width(lines: list[_Line]) -> int:
    with_values = [line for line in lines if any(map(_is_value, line.fields))]
    return Counter(len(line.fields) for line in with_values or lines).most_common(1)[0][0]


def _find_header(
    lines: list[_Line], commented: list[_Line], declared: bool | None
) -> tuple[_Line | None, list[_Line]]:
    """The header, if there is one, and the lines after it. Lines before both are titles."""
    if not lines:
        return (commented[0] if commented and declared is not False else None), []
    width = _usual_width(lines)
    full = [line for line in lines if len(line.fields) == width]
    value_columns = [
        n for n in range(width) if 2 * sum(_is_value(line.fields[n]) for line in full) >= len(full)
    ]

    def tally(line: _Line) -> tuple[int, int]:
        """How many words, and how many values, a line has where the table has values."""
        fields = [line.fields[n] for n in value_columns] if value_columns and line in full else line.fields
        return sum(map(_is_word, fields)), sum(map(_is_value, fields))

    def is_data(line: _Line) -> bool:
        words, values = tally(line)
        return values > words and not (words and column_names.names_a_position(line.fields))

    def is_title(line: _Line) -> bool:
        return width > 1 and sum(bool(field.strip()) for field in line.fields) < 2 and not is_data(line)

    first_data = next((n for n, line in enumerate(lines) if is_data(line) and line in full), len(lines))
    above = [line for line in lines[:first_data] if not is_title(line)]
    # With no header below it, a line that has a row's fields is a row, however few of them are filled.
    untitled = [line for line in lines[:first_data] if len(line.fields) == width or not is_title(line)]
    untitled += lines[first_data:]
    if declared is False:
        return None, untitled
    commented = [line for line in commented if len(line.fields) == width and not is_data(line)]
    ranked = sorted(
        above + commented,
        key=lambda line: (
            not (column_names.names_a_position(line.fields) and len(line.fields) == width),
            line in commented,
            len(line.fields) != width,
            2 * sum(map(_is_word, line.fields)) < width,
        ),
    )
    header = ranked[0] if ranked else lines[0] if declared else None
    if header is None:
        return None, untitled
    if not declared and tally(header)[1] and not column_names.names_a_position(header.fields):
        if header not in full:
            return None, untitled
        raise UsageError(
            f"line {header.number + 1}, {excerpt(header.text)}, could be a header or a row. "
            "Say which with --header or --no-header."
        )
    return header, [line for line in lines if line.number > header.number]


def _listed_columns(comments: list[str], lines: list[_Line]) -> list[tuple[str, str]] | None:
    """The names and units in SExtractor's header: a comment for each column, or for an array's first."""
    entries = [entry for text in comments if (entry := _LISTED_COLUMN.fullmatch(text[:500].rstrip()))]
    if len(entries) < 2 or not lines or not all(map(_is_value, lines[0].fields[:1])):
        return None
    starts = [*(int(entry[1]) for entry in entries), len(lines[0].fields) + 1]
    if starts[0] != 1 or starts != sorted(set(starts)):
        return None
    return [
        (f"{entry[2]}_{item}" if item else entry[2], entry[3] or "")
        for entry, (start, stop) in zip(entries, pairwise(starts), strict=True)
        for item in range(stop - start)
    ]


def _lacks_row_names(header: _Line, rows: list[_Line]) -> bool:
    """R's `write.table` starts each row with its quoted name, and gives that column no heading."""
    are_quoted = all(line.text.startswith('"') for line in (header, *rows))
    have_one_more = all(len(row.fields) == len(header.fields) + 1 for row in rows)
    # An empty last field in every row is a delimiter at the end of the line.
    return are_quoted and have_one_more and any(row.fields[-1].strip() for row in rows)


def _is_boxed(line: _Line) -> bool:
    return not (line.fields[0] + line.fields[-1]).strip()


def _is_dashes(line: _Line, after_units: bool) -> bool:
    return _DASHES.fullmatch(line.text) is not None and ("---" in line.text or after_units)


def _is_unit_row(rows: list[_Line], width: int) -> bool:
    fields = [field.strip(" []()") for field in rows[0].fields]
    if len(fields) != width or _is_dashes(rows[0], False):
        return False
    above_dashes = len(rows) > 1 and _is_dashes(rows[1], True) and not any(map(_is_value, fields))
    angular = sum(len(field) > 2 and angles.units_per_degree(field) is not None for field in fields)
    return above_dashes or (angular >= 2 and not any(map(_is_value, fields)))


def _has_decimal_commas(fields: list[str], delimiter: str) -> bool:
    """`1,234` alone could be a thousand, but not in a file that also has `0,5` or is split by `;`.

    A decimal point says otherwise, unless it may group thousands, as in `12.000`, and commas are more common.
    """
    points = [field.strip() for field in fields if "." in field and _POINT_NUMBER.fullmatch(field.strip())]
    commas = [field.strip() for field in fields if "," in field and _COMMA_NUMBER.fullmatch(field.strip())]
    may_be_groups = len(points) < len(commas) and all(re.match(GROUPED_BY_A_POINT, one) for one in points)
    if points and not may_be_groups:
        return False
    return delimiter == ";" or not all(map(_THOUSANDS.fullmatch, commas))


def _names(header: _Line | None, width: int) -> list[str]:
    """Nameless columns are numbered, and a repeated name gets its column's number."""
    names: dict[str, None] = {}
    for number, field in enumerate(header.fields if header else [""] * width, 1):
        name = field.strip() or f"col{number}"
        while name in names:
            name = f"{name}_{number}"
        names[name] = None
    return list(names)
