"""The scan kernel for WKT: 2-D points, lines and polygons, single or several, with no GEOS object."""

import numpy as np

from libc.math cimport INFINITY, NAN
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy

cdef extern from "skyjoin/io/text/scan.h" nogil:
    const uint8_t *read_double(const uint8_t *at, const uint8_t *end, double *value) noexcept
    uint64_t bytes_among(const uint8_t *bytes, uint8_t a, uint8_t b) noexcept
    int __builtin_ctzll(uint64_t bits) noexcept
    void __builtin_prefetch(const void *address) noexcept
    Py_ssize_t fastest(...) noexcept

cdef enum:
    # The codes of WKB. Three more is the code for several of the kind.
    LINE = 2
    POLYGON = 3
    SEVERAL = 3
    VERTEX_BYTES = 16
    # Nothing grows more than a line among several, such as `(0 0,0 0),`: from 10 bytes to 41.
    MOST_GROWTH = 5
    ROWS_AHEAD = 16

cdef struct Reader:
    const uint8_t *at
    const uint8_t *end
    # Past the row, so that a number can be read many bytes at a time
    const uint8_t *last
    uint8_t *out
    double[4] bounds


cdef inline void _skip_spaces(Reader *reader) noexcept nogil:
    while reader.at < reader.end and reader.at[0] == b" ":
        reader.at += 1


cdef inline bint _takes(Reader *reader, const char *word, Py_ssize_t length) noexcept nogil:
    if reader.end - reader.at < length or memcmp(reader.at, word, length):
        return False
    reader.at += length
    _skip_spaces(reader)
    return True


cdef inline bint _widens(Reader *reader, const double *xy) noexcept nogil:
    cdef int axis
    for axis in range(2):
        reader.bounds[axis] = min(xy[axis], reader.bounds[axis])
        reader.bounds[axis + 2] = max(xy[axis], reader.bounds[axis + 2])
    return True


cdef inline bint _vertex(Reader *reader, double *xy) noexcept nogil:
    cdef int axis
    cdef const uint8_t *after
    for axis in range(2):
        after = read_double(reader.at, reader.last, &xy[axis])
        if after == NULL or after >= reader.end or (axis == 0 and after[0] != b" "):
            return False
        reader.at = after
        _skip_spaces(reader)
    return _widens(reader, xy)


cdef inline bint _tidy_vertex(Reader *reader, double *xy) noexcept nogil:
    """`x y,` and perhaps a space. With its ends found first, no number has to wait for the one before."""
    cdef const uint8_t *at = reader.at
    if reader.last - at < 2 * 64:
        return False
    cdef uint64_t gaps = bytes_among(at, b" ", b",") | <uint64_t>3 << 62
    cdef const uint8_t *space = at + __builtin_ctzll(gaps)
    cdef const uint8_t *comma = at + __builtin_ctzll(gaps & gaps - 1)
    if comma + 2 >= reader.end or space[0] != b" " or comma[0] != b"," or comma[2] == b" ":
        return False
    if comma[1] == b" ":
        reader.at = comma + 2
    else:
        reader.at = comma + 1
    if read_double(at, reader.last, xy) == space and read_double(space + 1, reader.last, xy + 1) == comma:
        return _widens(reader, xy)
    reader.at = at
    return False


cdef inline bint _vertices(Reader *shared, bint is_ring) noexcept nogil:
    # A copy can stay in registers, since no byte that is written can be part of it.
    cdef Reader own = shared[0]
    cdef Reader *reader = &own
    cdef uint8_t *count_at = reader.out
    cdef uint32_t count = 0
    cdef double[2] xy, first
    cdef bint goes_on = True
    if not _takes(reader, b"(", 1):
        return False
    reader.out += 4
    while goes_on:
        if not _tidy_vertex(reader, xy):
            if not _vertex(reader, xy):
                return False
            goes_on = _takes(reader, b",", 1)
        memcpy(reader.out, &xy[0], 8)
        memcpy(reader.out + 8, &xy[1], 8)
        reader.out += VERTEX_BYTES
        count += 1
    memcpy(count_at, &count, 4)
    memcpy(first, count_at + 4, VERTEX_BYTES)
    if count < (4 if is_ring else 2) or (is_ring and (first[0] != xy[0] or first[1] != xy[1])):
        return False
    shared[0] = own
    return _takes(shared, b")", 1)


cdef bint _shape(Reader *reader, uint32_t kind) noexcept nogil:
    cdef uint8_t *count_at = reader.out + 5
    cdef uint32_t count = 0
    cdef double[4] bounds
    reader.out[0] = 1
    memcpy(reader.out + 1, &kind, 4)
    reader.out += 5
    if kind == LINE:
        return fastest(_vertices, reader, False)
    if not _takes(reader, b"(", 1):
        return False
    reader.out += 4
    while count == 0 or _takes(reader, b",", 1):
        if not (
            <bint>fastest(_vertices, reader, True) if kind == POLYGON else _shape(reader, kind - SEVERAL)
        ):
            return False
        if count == 0:
            bounds = reader.bounds
        count += 1
    if kind == POLYGON:
        # As in GEOS, a hole that strays outside its shell does not widen the box.
        reader.bounds = bounds
    memcpy(count_at, &count, 4)
    return _takes(reader, b")", 1)


cdef inline bint _point(Reader *reader) noexcept nogil:
    cdef double[2] xy
    return _takes(reader, b"(", 1) and _vertex(reader, xy) and _takes(reader, b")", 1)


cdef inline Py_ssize_t _tidy_points(
    const uint8_t *data, Py_ssize_t size, const int64_t *starts, const int64_t *stops, Py_ssize_t rows,
    double *corners
) noexcept nogil:
    """Reads the first rows that are `POINT (x y)` or `POINT(x y)`, and gives their number."""
    cdef Py_ssize_t row
    cdef const uint8_t *at
    cdef const uint8_t *space
    cdef const uint8_t *close
    cdef double x, y
    for row in range(rows):
        if size - starts[row] < 2 * 64 or stops[row] - starts[row] < 10:
            return row
        __builtin_prefetch(data + starts[min(row + ROWS_AHEAD, rows - 1)])
        at, close = data + starts[row] + 6 + (data[starts[row] + 5] == b" "), data + stops[row] - 1
        space = at + __builtin_ctzll(bytes_among(at, b" ", b" ") | <uint64_t>1 << 63)
        if memcmp(data + starts[row], b"POINT", 5) or (at - 1)[0] != b"(" or close[0] != b")":
            return row
        if space >= close or space[0] != b" " or read_double(at, data + size, &x) != space:
            return row
        if read_double(space + 1, data + size, &y) != close:
            return row
        corners[row] = corners[2 * rows + row] = x
        corners[rows + row] = corners[3 * rows + row] = y
    return rows


cdef inline bint _row(Reader *reader) noexcept nogil:
    if _takes(reader, b"POINT", 5):
        return fastest(_point, reader)
    cdef uint32_t several = SEVERAL if _takes(reader, b"MULTI", 5) else 0
    if several and (reader.at - 1)[0] == b" ":
        return False
    if _takes(reader, b"POLYGON", 7):
        return _shape(reader, POLYGON + several)
    return _takes(reader, b"LINESTRING", 10) and _shape(reader, LINE + several)


def parse(const uint8_t[::1] data, const int64_t[::1] starts, const int64_t[::1] stops):
    cdef Py_ssize_t rows = starts.shape[0], row, axis, first
    cdef int64_t size = 0, longest = 0, used = 0
    cdef bint fits = stops.shape[0] == rows
    for row in range(rows * fits):
        fits &= 0 <= starts[row] <= stops[row] <= data.shape[0]
        size += stops[row] - starts[row]
    if not fits:
        raise IndexError("a range lies outside the bytes")
    bounds, offsets, wkb = np.empty((4, rows)), np.zeros(rows + 1, np.int64), np.empty(size, np.uint8)
    cdef double[:, ::1] corners = bounds
    cdef int64_t[::1] ends = offsets
    cdef uint8_t[::1] out = wkb
    cdef Reader reader
    cdef bint is_read
    reader.last = &data[data.shape[0]]
    with nogil:
        first = fastest(_tidy_points, &data[0], data.shape[0], &starts[0], &stops[0], rows, &corners[0, 0])
        for row in range(first, rows):
            longest = MOST_GROWTH * (stops[row] - starts[row])
            if used + longest > out.shape[0]:
                with gil:
                    written, wkb = wkb[:used], np.empty(used + used // 2 + longest, np.uint8)
                    wkb[:used] = written
                    out = wkb
            reader.at, reader.end, reader.out = &data[starts[row]], &data[stops[row]], &out[used]
            reader.bounds = [INFINITY, INFINITY, -INFINITY, -INFINITY]
            is_read = _row(&reader) and reader.at == reader.end
            for axis in range(4):
                corners[axis, row] = reader.bounds[axis] if is_read else NAN
            if is_read:
                used = reader.out - &out[0]
            ends[row + 1] = used
    return bounds, wkb[:used] if used else np.zeros(0, np.uint8), offsets
