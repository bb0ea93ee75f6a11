"""Areas straight from WKB: that of any shape, and that which two small, simple polygons share.

Each polygon is the signed sum of the strips under its edges. So the shared area is a sum over pairs of
edges, of the area between the two, and no crossing has to be found or put in order.
"""

import numpy as np

from libc.math cimport NAN, fabs
from libc.stdint cimport int8_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

cdef enum:
    # The codes of WKB
    POINT = 1
    LINE = 2
    POLYGON = 3
    MULTIPOLYGON = 6
    MOST_NESTING = 200
    # The work grows as the square of the vertices, and beyond so many GEOS is quicker.
    MOST_VERTICES = 256

cdef struct Ring:
    int edges
    double[MOST_VERTICES] x
    double[MOST_VERTICES] y


cdef inline bint _starts_one(const uint8_t *at, const uint8_t *end, uint32_t kind) noexcept nogil:
    cdef uint32_t[2] numbers
    if end - at < 13 or at[0] != 1:
        return False
    memcpy(numbers, at + 1, 8)
    return numbers[0] == kind and numbers[1] == 1


cdef bint _read(const uint8_t *at, const uint8_t *end, Ring *ring) noexcept nogil:
    """False unless it is one small ring."""
    cdef uint32_t count, number
    cdef double[2] vertex
    at += 9 * _starts_one(at, end, MULTIPOLYGON)
    if not _starts_one(at, end, POLYGON):
        return False
    memcpy(&count, at + 9, 4)
    if not 4 <= count <= MOST_VERTICES or end - at < 13 + 16 * count:
        return False
    ring.edges = -1
    for number in range(count):
        memcpy(vertex, at + 13 + 16 * number, 16)
        if number == 0 or vertex[0] != ring.x[ring.edges] or vertex[1] != ring.y[ring.edges]:
            ring.edges += 1
            ring.x[ring.edges], ring.y[ring.edges] = vertex[0], vertex[1]
    return ring.edges >= 3


cdef inline int _side_of(const Ring *ring, int edge, double x, double y) noexcept nogil:
    """0 if it is in any doubt."""
    cdef double a = (ring.x[edge + 1] - ring.x[edge]) * (y - ring.y[edge])
    cdef double b = (ring.y[edge + 1] - ring.y[edge]) * (x - ring.x[edge])
    return 0 if not fabs(a - b) > 1e-14 * (fabs(a) + fabs(b)) else 1 if a > b else -1


cdef inline int _side(const Ring *ring, int edge, int vertex) noexcept nogil:
    return _side_of(ring, edge, ring.x[vertex], ring.y[vertex])


cdef inline bint _apart(const double *values, int edge, int other) noexcept nogil:
    return (
        (max(values[edge], values[edge + 1]) < min(values[other], values[other + 1]))
        | (max(values[other], values[other + 1]) < min(values[edge], values[edge + 1]))
    )


cdef bint _is_simple(const Ring *ring) noexcept nogil:
    """Whether it is certain that only neighbouring edges meet."""
    cdef int edge, other
    for edge in range(ring.edges):
        for other in range(edge + 2, ring.edges - (edge == 0)):
            if not (
                _apart(ring.x, edge, other) | _apart(ring.y, edge, other)
                or _side(ring, edge, other) * _side(ring, edge, other + 1) > 0
                or _side(ring, other, edge) * _side(ring, other, edge + 1) > 0
            ):
                return False
    return True


cdef bint _never_meet(const Ring *a, const Ring *b) noexcept nogil:
    """Whether it is certain that no edge of one ring meets an edge of the other."""
    cdef int edge, other
    cdef double west, east, south, north
    for edge in range(a.edges):
        west, east = min(a.x[edge], a.x[edge + 1]), max(a.x[edge], a.x[edge + 1])
        south, north = min(a.y[edge], a.y[edge + 1]), max(a.y[edge], a.y[edge + 1])
        for other in range(b.edges):
            if not (
                (max(b.x[other], b.x[other + 1]) < west) | (min(b.x[other], b.x[other + 1]) > east)
                | (max(b.y[other], b.y[other + 1]) < south) | (min(b.y[other], b.y[other + 1]) > north)
                or _side_of(a, edge, b.x[other], b.y[other])
                * _side_of(a, edge, b.x[other + 1], b.y[other + 1]) > 0
                or _side_of(b, other, a.x[edge], a.y[edge])
                * _side_of(b, other, a.x[edge + 1], a.y[edge + 1]) > 0
            ):
                return False
    return True


cdef double _moved_area(Ring *ring, double x, double y, double *extent) noexcept nogil:
    """The signed area, once the origin is moved to (x, y), which keeps the digits."""
    cdef double twice = 0
    cdef int edge
    for edge in range(ring.edges + 1):
        ring.x[edge], ring.y[edge] = ring.x[edge] - x, ring.y[edge] - y
        extent[0] = max(extent[0], fabs(ring.x[edge]), fabs(ring.y[edge]))
    for edge in range(ring.edges):
        twice += (ring.x[edge] - ring.x[edge + 1]) * (ring.y[edge] + ring.y[edge + 1])
    return twice / 2


cdef double _signed_overlap(const Ring *a, const Ring *b) noexcept nogil:
    cdef double[MOST_VERTICES] lows, highs, slopes
    cdef int[MOST_VERTICES] facing
    cdef double total = 0, low, high, slope, west, east, first, last, both
    cdef int edge, other, count, number
    for other in range(b.edges):
        lows[other], highs[other] = min(b.x[other], b.x[other + 1]), max(b.x[other], b.x[other + 1])
        slopes[other] = (b.y[other + 1] - b.y[other]) / (b.x[other + 1] - b.x[other])
    for edge in range(a.edges):
        low, high, count = min(a.x[edge], a.x[edge + 1]), max(a.x[edge], a.x[edge + 1]), 0
        slope = (a.y[edge + 1] - a.y[edge]) / (a.x[edge + 1] - a.x[edge])
        for other in range(b.edges):
            facing[count] = other
            count += max(low, lows[other]) < min(high, highs[other])
        for number in range(count):
            other = facing[number]
            west, east = max(low, lows[other]), min(high, highs[other])
            first = a.y[edge] + slope * (west - a.x[edge]) - b.y[other] - slopes[other] * (west - b.x[other])
            last = a.y[edge] + slope * (east - a.x[edge]) - b.y[other] - slopes[other] * (east - b.x[other])
            both = fabs(first) + fabs(last)
            both = (east - west) * (both if first * last >= 0 else (first * first + last * last) / both)
            total += both if (a.x[edge] == low) != (b.x[other] == lows[other]) else -both
    return total / 4


cdef inline bint _read_simple(
    const uint8_t[::1] wkb, const int64_t[::1] offsets, Py_ssize_t row, int8_t *known, Ring *ring
) noexcept nogil:
    if known[row] < 0 or not _read(&wkb[0] + offsets[row], &wkb[0] + offsets[row + 1], ring):
        return False
    if known[row] == 0:
        known[row] = 1 if _is_simple(ring) else -1
    return known[row] > 0


def shared(
    const uint8_t[::1] left, const int64_t[::1] left_offsets, const uint8_t[::1] right,
    const int64_t[::1] right_offsets, left_rows, right_rows
):
    for offsets, rows in [(left_offsets, left_rows), (right_offsets, right_rows)]:
        if len(rows) != len(left_rows) or ((rows < 0) | (rows >= len(offsets) - 1)).any():
            raise IndexError("a pair names no row")
    found = np.full((3, len(left_rows)), NAN)
    cdef const int64_t[:] i = left_rows, j = right_rows
    cdef double[:, ::1] out = found
    cdef vector[int8_t] left_known = vector[int8_t](left_offsets.shape[0])
    cdef vector[int8_t] right_known = vector[int8_t](right_offsets.shape[0])
    cdef Ring a, b
    cdef double x, y, extent, area_a, area_b, smaller, overlap
    cdef Py_ssize_t place
    with nogil:
        for place in range(i.shape[0]):
            if _read_simple(left, left_offsets, i[place], left_known.data(), &a) and _read_simple(
                right, right_offsets, j[place], right_known.data(), &b
            ):
                x, y, extent = a.x[0], a.y[0], 0
                area_a, area_b = _moved_area(&a, x, y, &extent), _moved_area(&b, x, y, &extent)
                overlap = _signed_overlap(&a, &b) * (1 if (area_a > 0) == (area_b > 0) else -1)
                smaller = min(fabs(area_a), fabs(area_b))
                # Shapes that only touch, or of which one holds the other, should give exactly that.
                if not 1e-5 * extent * extent < overlap:
                    continue
                if not overlap < (1 - 1e-9) * smaller:
                    if not _never_meet(&a, &b):
                        continue
                    overlap = smaller
                out[0, place], out[1, place], out[2, place] = overlap, fabs(area_a), fabs(area_b)
    return found


cdef struct Reader:
    const uint8_t *at
    const uint8_t *end
    bint is_cut_short


cdef inline const uint8_t *_take(Reader *reader, int64_t size) noexcept nogil:
    """The next bytes, or NULL if there are not so many."""
    reader.is_cut_short |= reader.end - reader.at < size
    if reader.is_cut_short:
        return NULL
    reader.at += size
    return reader.at - size


cdef inline uint32_t _number(Reader *reader) noexcept nogil:
    cdef uint32_t number = 0
    cdef const uint8_t *at = _take(reader, 4)
    if at:
        memcpy(&number, at, 4)
    return number


cdef double _ring_area(Reader *reader) noexcept nogil:
    cdef int64_t count = _number(reader), number
    cdef const uint8_t *at = _take(reader, 16 * count)
    cdef double[2] first
    cdef double[4] edge
    cdef double twice = 0
    if not at or count == 0:
        return 0
    memcpy(first, at, 16)
    for number in range(count - 1):
        memcpy(edge, at + 16 * number, 32)
        twice += (edge[0] - edge[2]) * ((edge[1] - first[1]) + (edge[3] - first[1]))
    return fabs(twice) / 2


cdef double _area(Reader *reader, int nesting) noexcept nogil:
    cdef uint32_t kind, member
    cdef double total = 0
    _take(reader, 1)
    kind = _number(reader)
    reader.is_cut_short |= nesting > MOST_NESTING
    if kind == POINT or kind == LINE:
        _take(reader, 16 * <int64_t>(1 if kind == POINT else _number(reader)))
        return 0
    for member in range(_number(reader)):
        if reader.is_cut_short:
            break
        if kind != POLYGON:
            total += _area(reader, nesting + 1)
        else:
            total += _ring_area(reader) * (1 if member == 0 else -1)
    return total


def enclosed(const uint8_t[::1] wkb, const int64_t[::1] offsets):
    cdef Py_ssize_t row, rows = offsets.shape[0] - 1
    for row in range(rows):
        if not 0 <= offsets[row] <= offsets[row + 1] <= wkb.shape[0]:
            raise IndexError("a range lies outside the bytes")
    found = np.zeros(rows)
    cdef double[::1] out = found
    cdef Reader reader
    with nogil:
        for row in range(rows):
            if offsets[row] < offsets[row + 1]:
                reader = Reader(&wkb[0] + offsets[row], &wkb[0] + offsets[row + 1], False)
                out[row] = _area(&reader, 0)
                if reader.is_cut_short:
                    out[row] = NAN
    return found
