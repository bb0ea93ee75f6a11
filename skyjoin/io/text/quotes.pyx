"""The quotes kernel: takes the quotes off the fields of a file, and puts them on those of a result."""

import numpy as np

from libc.stdint cimport int64_t, uint8_t

cdef extern from "skyjoin/io/text/quotes.h" nogil:
    enum: COPIED_AT_ONCE
    int64_t copy_ordinary(uint8_t *out, const uint8_t *start, const uint8_t *end, uint8_t other) noexcept

cdef extern from "kernels.h" nogil:
    Py_ssize_t fastest(...) noexcept

cdef enum:
    TAB = 9
    NEWLINE = 10
    RETURN = 13
    END_OF_FILE = 26
    SPACE = 32
    QUOTE = 34
    HASH = 35
    # As in `fields.STAND_INS`
    TAB_STAND_IN = 0xFD
    NEWLINE_STAND_IN = 0xFE
    RETURN_STAND_IN = 0xFF

cdef struct Reader:
    # The last byte before `end` is a line end, so any other byte has one after it.
    const uint8_t *at
    const uint8_t *end
    uint8_t *out
    uint8_t delimiter
    Py_ssize_t width
    Py_ssize_t line
    # Of the current line. A quote that opens or closes a field counts as one that is text does.
    Py_ssize_t delimiters_in_line
    bint has_unpaired_quote
    bint follows_doubtful_line


cdef inline uint8_t _escaped(uint8_t byte) noexcept nogil:
    if byte == TAB:
        return TAB_STAND_IN
    if byte == NEWLINE:
        return NEWLINE_STAND_IN
    return RETURN_STAND_IN if byte == RETURN else byte


cdef inline uint8_t _unescaped(uint8_t byte) noexcept nogil:
    if byte == TAB_STAND_IN:
        return TAB
    if byte == NEWLINE_STAND_IN:
        return NEWLINE
    return RETURN if byte == RETURN_STAND_IN else byte


cdef inline uint8_t _next_special(Reader *reader, uint8_t other) noexcept nogil:
    """Copies ordinary bytes, and steps over the one that ends them."""
    cdef int64_t count = copy_ordinary(reader.out, reader.at, reader.end, other)
    cdef uint8_t special = reader.at[count]
    reader.out += count
    reader.at += count + 1
    return special


cdef inline bint _end_line(Reader *reader) noexcept nogil:
    """False where TSV has an unpaired quote in the first of two lines that look like rows. It may be text."""
    cdef bint looks_whole = reader.delimiter == TAB and reader.delimiters_in_line == reader.width - 1
    if looks_whole and reader.follows_doubtful_line:
        return False
    reader.follows_doubtful_line = looks_whole and reader.has_unpaired_quote
    reader.delimiters_in_line, reader.has_unpaired_quote = 0, False
    reader.line += 1
    return True


cdef inline bint _read_quoted(Reader *reader) noexcept nogil:
    """From a field's opening quote to just after its closing one. False if there is none to be sure of."""
    cdef uint8_t byte
    reader.at += 1
    reader.has_unpaired_quote ^= True
    while True:
        byte = _next_special(reader, QUOTE)
        if byte == QUOTE:
            if reader.at[0] != QUOTE:
                reader.has_unpaired_quote ^= True
                return True
            reader.at += 1
        elif byte == TAB:
            reader.delimiters_in_line += 1
        elif byte == NEWLINE and (reader.at == reader.end or not _end_line(reader)):
            return False
        reader.out[0] = _escaped(byte)
        reader.out += 1


cdef inline int _read_field(Reader *reader) noexcept nogil:
    """Gives the delimiter or line end after the field, or -1 if the field is not well formed."""
    cdef uint8_t byte
    cdef bint is_quoted = reader.at[0] == QUOTE
    if is_quoted and not _read_quoted(reader):
        return -1
    while True:
        if is_quoted:
            byte = reader.at[0]
            reader.at += 1
        else:
            byte = _next_special(reader, reader.delimiter)
        if byte == reader.delimiter or byte == NEWLINE:
            return byte
        if byte == RETURN and reader.at[0] == NEWLINE:
            reader.at += 1
            return NEWLINE
        if is_quoted or byte == RETURN:
            return -1
        reader.has_unpaired_quote ^= byte == QUOTE
        reader.out[0] = _escaped(byte)
        reader.out += 1


cdef inline bint _is_blank(const uint8_t *at, uint8_t delimiter) noexcept nogil:
    while at[0] == delimiter or at[0] in (SPACE, TAB, RETURN, END_OF_FILE):
        at += 1
    return at[0] == NEWLINE


cdef inline bint _read_row(
    Reader *reader, const uint8_t *first_out, int64_t *tabs, Py_ssize_t stride
) noexcept nogil:
    """False unless the record is well formed, and has the table's width."""
    cdef Py_ssize_t column, last = reader.width - 1
    for column in range(reader.width):
        if _read_field(reader) != (NEWLINE if column == last else reader.delimiter):
            return False
        tabs[column * stride] = reader.out - first_out
        reader.out[0] = TAB
        reader.out += 1
        reader.delimiters_in_line += column < last
    return _end_line(reader)


def split(
    const uint8_t[::1] text, uint8_t delimiter, Py_ssize_t width, Py_ssize_t line_count, bint stops_at_hash
):
    cdef Py_ssize_t size = text.shape[0]
    if width < 1 or not size or text[size - 1] != NEWLINE or delimiter in (NEWLINE, RETURN, QUOTE):
        raise ValueError("these are not whole lines of delimited text")
    cdef Py_ssize_t most_rows = min(line_count, size // width)
    data, tabs = np.empty(size + COPIED_AT_ONCE, np.uint8), np.empty((width, most_rows), np.int64)
    lines = np.zeros(most_rows + 1, np.int64)
    cdef uint8_t[::1] out = data
    cdef int64_t[:, ::1] tab_places = tabs
    cdef int64_t[::1] first_lines = lines
    cdef Reader reader = Reader(&text[0], &text[0] + size, &out[0], delimiter, width, 0, 0, False, False)
    cdef Py_ssize_t row = 0, rows = 0, used = 0, written = 0
    with nogil:
        while row < most_rows and reader.at < reader.end:
            if (stops_at_hash and reader.at[0] == HASH) or _is_blank(reader.at, delimiter):
                break
            if not _read_row(&reader, &out[0], &tab_places[0, row], most_rows):
                break
            row += 1
            first_lines[row] = reader.line
            if not reader.follows_doubtful_line:
                rows, used, written = row, reader.at - &text[0], reader.out - &out[0]
    return data[:written], tabs[:, :rows].T, lines[: rows + 1], used


cdef inline bint _needs_quotes(const uint8_t *start, const uint8_t *stop, uint8_t delimiter) noexcept nogil:
    """TSV is often read with no thought of quotes, so it quotes only what a reader would otherwise change."""
    cdef const uint8_t *at = start
    while at < stop:
        if _unescaped(at[0]) in (delimiter, NEWLINE, RETURN) or (delimiter != TAB and at[0] == QUOTE):
            return True
        at += 1
    if start[0] != QUOTE:
        return False
    # It would read as a quoted field if its other quotes were all doubled, or at its end.
    at = start + 1
    while at < stop - 1:
        if at[0] == QUOTE:
            if at[1] != QUOTE:
                return False
            at += 1
        at += 1
    return True


cdef inline uint8_t *_write_quoted(uint8_t *out, const uint8_t *at, const uint8_t *end) noexcept nogil:
    """Writes the field that starts at `at` and has a tab after it."""
    cdef int64_t count
    out[0] = QUOTE
    out += 1
    while True:
        count = copy_ordinary(out, at, end, QUOTE)
        out, at = out + count, at + count
        if at[0] == TAB:
            out[0] = QUOTE
            return out + 1
        if at[0] == QUOTE:
            out[0] = QUOTE
            out += 1
        out[0] = _unescaped(at[0])
        out, at = out + 1, at + 1


cdef inline uint8_t *_write_field(
    uint8_t *out, const uint8_t **start, const uint8_t *end, uint8_t delimiter
) noexcept nogil:
    """Writes a field and a delimiter, and moves `start` on to the next field."""
    cdef int64_t count = copy_ordinary(out, start[0], end, delimiter)
    if start[0][count] != TAB:
        while start[0][count] != TAB:
            out[count] = _unescaped(start[0][count])
            count += 1
            count += copy_ordinary(out + count, start[0] + count, end, TAB)
        if _needs_quotes(start[0], start[0] + count, delimiter):
            out = _write_quoted(out, start[0], end) - count
    out[count] = delimiter
    start[0] += count + 1
    return out + count + 1


cdef inline Py_ssize_t _most_added(const uint8_t *data, Py_ssize_t size, uint8_t reserved) noexcept nogil:
    """A byte that needs quotes brings at most two of them, and its own double."""
    cdef Py_ssize_t start, place, total = 0
    cdef uint8_t count
    # Counting in bytes lets the compiler take many at once.
    for start in range(0, size, 128):
        count = 0
        for place in range(start, min(start + 128, size)):
            count += (data[place] == QUOTE) | (data[place] == reserved) | (data[place] >= TAB_STAND_IN)
        total += count
    return 3 * total


def lines(const uint8_t[::1] data, const int64_t[::1] offsets, uint8_t delimiter):
    cdef Py_ssize_t row, added, size = data.shape[0]
    for row in range(1, offsets.shape[0]):
        if not 0 <= offsets[row - 1] < offsets[row] <= size or data[offsets[row] - 1] != TAB:
            raise ValueError("a row does not end with a tab")
    with nogil:
        added = fastest(_most_added, &data[0], size, <uint8_t>(QUOTE if delimiter == TAB else delimiter))
    text, line_offsets = np.empty(size + added + COPIED_AT_ONCE, np.uint8), np.zeros(len(offsets), np.int64)
    cdef uint8_t[::1] buffer = text
    cdef int64_t[::1] line_ends = line_offsets
    cdef uint8_t *out = &buffer[0]
    cdef const uint8_t *at
    with nogil:
        for row in range(1, offsets.shape[0]):
            at = &data[offsets[row - 1]]
            while at < &data[0] + offsets[row]:
                out = _write_field(out, &at, &data[0] + size, delimiter)
            line_ends[row] = out - &buffer[0]
            buffer[line_ends[row] - 1] = NEWLINE
    return text[: out - &buffer[0]], line_offsets
