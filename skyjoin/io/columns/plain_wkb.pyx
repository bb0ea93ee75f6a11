"""The scan kernel for WKB: boxes and 2-D little-endian WKB, with no GEOS object.

It reads both byte orders, and Z, M and SRIDs as ISO and PostGIS write them. A row that is damaged, curved or
empty, or that has an empty member or a coordinate that is not finite, is left to GEOS.
"""

import numpy as np

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, NAN, fabs
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

cdef extern from * nogil:
    uint32_t __builtin_bswap32(uint32_t bits) noexcept
    uint64_t __builtin_bswap64(uint64_t bits) noexcept

cdef enum:
    # The codes of WKB. Three more is the code for several of the kind.
    ANY_KIND = 0
    POINT = 1
    LINE = 2
    POLYGON = 3
    SEVERAL = 3
    COLLECTION = 7
    # ISO adds 1000 to the code for Z, 2000 for M and 3000 for both.
    ISO_STEP = 1000
    ISO_ZM = 3
    # EWKB has flags in the code's top three bits.
    EWKB_FLAGS_SHIFT = 29
    EWKB_SRID = 1
    EWKB_M = 2
    EWKB_Z = 4
    VERTEX_BYTES = 16
    MOST_NESTING = 8

cdef struct Reader:
    const uint8_t *at
    const uint8_t *end
    # Nothing is written that was not read, so a row's output is no longer than the row.
    uint8_t *out
    # What the last header said
    bint is_big_endian
    Py_ssize_t vertex_bytes
    int32_t srid

cdef struct Box:
    double min_x
    double min_y
    double max_x
    double max_y


cdef inline uint32_t _read_number(Reader *reader) noexcept nogil:
    """0 at the end of the bytes, which is no kind of shape and too few of anything."""
    cdef uint32_t number
    if reader.end - reader.at < 4:
        reader.at = reader.end
        return 0
    memcpy(&number, reader.at, 4)
    reader.at += 4
    return __builtin_bswap32(number) if reader.is_big_endian else number


cdef inline uint32_t _copy_count(Reader *reader) noexcept nogil:
    cdef uint32_t count = _read_number(reader)
    if count:
        memcpy(reader.out, &count, 4)
        reader.out += 4
    return count


cdef inline uint32_t _read_header(Reader *reader, bint is_member) noexcept nogil:
    """The kind of shape, or 0 for a header that is left to GEOS."""
    if reader.at == reader.end or reader.at[0] > 1:
        return 0
    reader.is_big_endian = reader.at[0] == 0
    reader.at += 1
    cdef uint32_t code = _read_number(reader)
    cdef uint32_t flags = code >> EWKB_FLAGS_SHIFT
    code -= flags << EWKB_FLAGS_SHIFT
    cdef uint32_t kind = code % ISO_STEP, iso_axes = code // ISO_STEP
    if kind > COLLECTION or iso_axes > ISO_ZM or (iso_axes and flags):
        return 0
    cdef bint has_z = iso_axes & 1 != 0 or flags & EWKB_Z != 0
    cdef bint has_m = iso_axes & 2 != 0 or flags & EWKB_M != 0
    reader.vertex_bytes = VERTEX_BYTES + 8 * (has_z + has_m)
    if flags & EWKB_SRID:
        if is_member:
            return 0
        reader.srid = <int32_t>_read_number(reader)
    return kind


cdef inline double _coordinate(const uint8_t *at, bint is_big_endian) noexcept nogil:
    cdef uint64_t bits
    cdef double value
    memcpy(&bits, at, 8)
    if is_big_endian:
        bits = __builtin_bswap64(bits)
    memcpy(&value, &bits, 8)
    return value


cdef inline bint _copy_vertices(Reader *reader, Py_ssize_t count, Box *box) noexcept nogil:
    # Copies can stay in registers, since no byte that is written can be part of them.
    cdef Reader own = reader[0]
    cdef Box wider = box[0]
    cdef bint are_finite = True
    cdef double x, y
    cdef Py_ssize_t _
    if own.end - own.at < count * own.vertex_bytes:
        return False
    for _ in range(count):
        x, y = _coordinate(own.at, own.is_big_endian), _coordinate(own.at + 8, own.is_big_endian)
        are_finite &= (fabs(x) <= DBL_MAX) & (fabs(y) <= DBL_MAX)
        wider = Box(min(wider.min_x, x), min(wider.min_y, y), max(wider.max_x, x), max(wider.max_y, y))
        memcpy(own.out, &x, 8)
        memcpy(own.out + 8, &y, 8)
        own.at += own.vertex_bytes
        own.out += VERTEX_BYTES
    reader.at, reader.out, box[0] = own.at, own.out, wider
    return are_finite


cdef inline bint _copy_ring(Reader *reader, Box *box) noexcept nogil:
    cdef uint32_t count = _copy_count(reader)
    cdef const uint8_t *first = reader.out
    if count < 4 or not _copy_vertices(reader, count, box):
        return False
    cdef const uint8_t *last = reader.out - VERTEX_BYTES
    return (
        _coordinate(first, False) == _coordinate(last, False)
        and _coordinate(first + 8, False) == _coordinate(last + 8, False)
    )


cdef bint _copy_shape(Reader *reader, uint32_t wanted_kind, int nesting, Box *box) noexcept nogil:
    """Copy one shape and widen the box to hold it. False if the row is left to GEOS."""
    cdef uint32_t kind = _read_header(reader, nesting > 0), count, _
    cdef Box of_holes
    if kind == 0 or (wanted_kind != ANY_KIND and kind != wanted_kind) or nesting > MOST_NESTING:
        return False
    reader.out[0] = 1
    memcpy(reader.out + 1, &kind, 4)
    reader.out += 5
    if kind == POINT:
        return _copy_vertices(reader, 1, box)
    count = _copy_count(reader)
    if count == 0:
        return False
    if kind == LINE:
        return count >= 2 and _copy_vertices(reader, count, box)
    if kind == POLYGON:
        if not _copy_ring(reader, box):
            return False
        # As in GEOS, a hole that strays outside its shell does not widen the box.
        of_holes = box[0]
        for _ in range(count - 1):
            if not _copy_ring(reader, &of_holes):
                return False
        return True
    for _ in range(count):
        if not _copy_shape(reader, ANY_KIND if kind == COLLECTION else kind - SEVERAL, nesting + 1, box):
            return False
    return True


def parse(const uint8_t[::1] data, const int64_t[::1] starts, const int64_t[::1] stops):
    cdef Py_ssize_t rows = starts.shape[0], row
    cdef int64_t size = 0, used = 0
    if stops.shape[0] != rows:
        raise IndexError("each range needs a start and a stop")
    for row in range(rows):
        if not 0 <= starts[row] <= stops[row] <= data.shape[0]:
            raise IndexError("a range lies outside the bytes")
        size += stops[row] - starts[row]
    bounds, srids = np.empty((4, rows)), np.zeros(rows, np.int32)
    wkb, offsets = np.empty(size, np.uint8), np.zeros(rows + 1, np.int64)
    cdef double[:, ::1] corners = bounds
    cdef int32_t[::1] row_srids = srids
    cdef int64_t[::1] ends = offsets
    cdef uint8_t[::1] out = wkb
    cdef Reader reader
    cdef Box box
    with nogil:
        for row in range(rows):
            reader.at, reader.end = &data[0] + starts[row], &data[0] + stops[row]
            reader.out, reader.srid = &out[0] + used, 0
            box = Box(INFINITY, INFINITY, -INFINITY, -INFINITY)
            if _copy_shape(&reader, ANY_KIND, 0, &box) and reader.at == reader.end:
                row_srids[row] = reader.srid
                # A point's box says it all, so the next row is written over it.
                if out[used + 1] != POINT:
                    used = reader.out - &out[0]
            else:
                box = Box(NAN, NAN, NAN, NAN)
            corners[0, row], corners[1, row] = box.min_x, box.min_y
            corners[2, row], corners[3, row] = box.max_x, box.max_y
            ends[row + 1] = used
    return bounds, wkb[:used] if used else np.zeros(0, np.uint8), offsets, srids
