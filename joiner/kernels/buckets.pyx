"""Boxes of like size in the hashed cells of a grid, in two or three dimensions.

Corners are first cut down to whole steps. That never reverses an order, so rounding loses no pair.
A corner's fourth number is its box's layer. It goes into the hash, so that boxes of two layers seldom meet.
"""

import numpy as np

cimport cython
from libc.stdint cimport INT32_MIN, int32_t, int64_t, uint8_t, uint32_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy
from libcpp.algorithm cimport count as count_of
from libcpp.vector cimport vector

cdef extern from * nogil:
    """
    typedef int32_t Lanes __attribute__((vector_size(16), aligned(4), may_alias));

    // Whether least <= low <= greatest and high >= start, on the first three of four lanes at once.
    static inline int is_within(
        const int32_t *low, const int32_t *high, const int32_t *least, const int32_t *greatest,
        const int32_t *start
    ) {
        Lanes lows = *(const Lanes *)low;
        Lanes fails = (lows < *(const Lanes *)least) | (lows > *(const Lanes *)greatest);
        fails |= *(const Lanes *)high < *(const Lanes *)start;
    #if defined(__x86_64__)
        typedef float Signs __attribute__((vector_size(16)));
        return !(__builtin_ia32_movmskps(Signs(fails)) & 7);
    #else
        return !(fails[0] | fails[1] | fails[2]);
    #endif
    }
    """
    int is_within(
        const int32_t *low, const int32_t *high, const int32_t *least, const int32_t *greatest,
        const int32_t *start
    ) noexcept
    void __builtin_prefetch(const void *address) noexcept

cdef extern from "kernels.h" nogil:
    Py_ssize_t fastest(...) noexcept

cdef enum:
    STEP_BITS = 8
    # A box over more cells, or a query that meets more boxes, is better served by a tree.
    MOST_CELLS = 64
    MOST_TESTS = 512
    # With four slots a box, this bounds the memory whatever the boxes.
    SPARE_SLOTS = 500_000
    SAMPLING_STEP = 16
    ROWS_AHEAD = 16

STEPS_PER_CELL, LAST_STEP = 1 << STEP_BITS, 1 << 30

cdef struct Box:
    int32_t[3] low
    int32_t[3] high

cdef struct Entry:
    Box box
    int32_t row

cdef struct Table:
    # Where each bucket's entries start. One more bucket holds the boxes that are left out.
    uint32_t *starts
    Entry *entries
    int shift


cdef inline int32_t _step(double value, double origin, double steps_per_unit) noexcept nogil:
    cdef double step = (value - origin) * steps_per_unit
    step = step if step > -2.0**30 else -2.0**30
    return <int32_t>(step if step < 2.0**30 else 2.0**30)


cdef inline Py_ssize_t _to_steps(
    const cython.floating *corners, Py_ssize_t rows, int last, const double *origin,
    const double *steps_per_unit, int32_t *steps
) noexcept nogil:
    cdef Py_ssize_t row
    cdef double x = origin[0], y = origin[1], z = origin[last]
    cdef double per_x = steps_per_unit[0], per_y = steps_per_unit[1], per_z = steps_per_unit[last]
    cdef int32_t z_bits = -(last == 2)
    for row in range(rows):
        steps[4 * row] = _step(corners[row], x, per_x)
        steps[4 * row + 1] = _step(corners[rows + row], y, per_y)
        steps[4 * row + 2] = _step(corners[last * rows + row], z, per_z) & z_bits
        steps[4 * row + 3] = 0
    return 0


def to_steps(
    const cython.floating[:, ::1] corners, const double[::1] origin, const double[::1] steps_per_unit
):
    found = np.empty((corners.shape[1], 4), np.int32)
    cdef int32_t[:, ::1] steps = found
    cdef int last = corners.shape[0] - 1
    with nogil:
        fastest(
            _to_steps[cython.floating], &corners[0, 0], steps.shape[0], last, &origin[0], &steps_per_unit[0],
            &steps[0, 0]
        )
    return found


cdef inline void _load(Box *box, const int32_t *low, const int32_t *high) noexcept nogil:
    memcpy(box.low, low, sizeof(box.low))
    memcpy(box.high, high, sizeof(box.high))


cdef inline int32_t _cell(int32_t step) noexcept nogil:
    """Cells are centred on the origin, so that a flat cluster there lies in one layer of them."""
    return (step + (1 << STEP_BITS - 1)) >> STEP_BITS


cdef inline int32_t _span(const Box *box, int axis) noexcept nogil:
    return _cell(box.high[axis]) - _cell(box.low[axis]) + 1


cdef inline int64_t _cell_count(const Box *box) noexcept nogil:
    cdef int64_t area = <int64_t>_span(box, 0) * _span(box, 1)
    return min(area, MOST_CELLS + 1) * _span(box, 2)


cdef inline uint32_t _bucket(int32_t x, int32_t y, int32_t z, int32_t layer, int shift) noexcept nogil:
    cdef uint32_t mixed = <uint32_t>x * 0x9E3779B1U + <uint32_t>y * 0x85EBCA6BU + <uint32_t>z * 0xC2B2AE35U
    mixed += <uint32_t>layer * 0x27D4EB2FU
    return <uint32_t>((mixed ^ mixed >> 15) * 0x2C1B3C6DU) >> shift


cdef inline uint32_t _bucket_at(const int32_t *corner, int shift) noexcept nogil:
    return _bucket(_cell(corner[0]), _cell(corner[1]), _cell(corner[2]), corner[3], shift)


cdef inline Py_ssize_t _buckets_at(
    const int32_t *corners, Py_ssize_t rows, int shift, uint32_t *buckets
) noexcept nogil:
    cdef Py_ssize_t row
    for row in range(rows):
        buckets[row] = _bucket_at(corners + 4 * row, shift)
    return 0


cdef inline Py_ssize_t _edges_crossed(
    const int32_t *low, const int32_t *high, Py_ssize_t rows, int32_t *edges
) noexcept nogil:
    cdef Py_ssize_t row
    for row in range(rows):
        edges[row] = _cell(high[4 * row]) + _cell(high[4 * row + 1]) + _cell(high[4 * row + 2]) - (
            _cell(low[4 * row]) + _cell(low[4 * row + 1]) + _cell(low[4 * row + 2])
        )
    return 0


cdef inline int _look_in(
    Table table, uint32_t bucket, const int32_t *least, const int32_t *greatest, const int32_t *start,
    int64_t *found
) noexcept nogil:
    cdef const Entry *entry = table.entries + table.starts[bucket]
    cdef const Entry *stop = table.entries + table.starts[bucket + 1]
    cdef int count = 0
    while entry < stop:
        found[count] = entry.row
        count += is_within(entry.box.low, entry.box.high, least, greatest, start)
        entry += 1
    return count


cdef int _probe(Table table, const Box *query, int32_t layer, int64_t *found) noexcept nogil:
    """How many boxes the query meets, or -1 if it is left out."""
    cdef int32_t x, y, z
    cdef uint32_t bucket
    cdef int count = 0, tests = 0
    cdef int32_t[4] least = [0, 0, 0, 0], greatest = [0, 0, 0, 0]
    if _cell_count(query) > MOST_CELLS:
        return -1
    for x in range(_cell(query.low[0]), _cell(query.high[0]) + 1):
        _narrow(query, 0, x, least, greatest)
        for y in range(_cell(query.low[1]), _cell(query.high[1]) + 1):
            _narrow(query, 1, y, least, greatest)
            for z in range(_cell(query.low[2]), _cell(query.high[2]) + 1):
                _narrow(query, 2, z, least, greatest)
                bucket = _bucket(x, y, z, layer, table.shift)
                tests += table.starts[bucket + 1] - table.starts[bucket]
                if tests > MOST_TESTS:
                    return -1
                count += _look_in(table, bucket, least, greatest, query.low, found + count)
    return count


cdef int _shift_for(const int32_t *low, const int32_t *high, Py_ssize_t rows) noexcept nogil:
    """So that there are about as many buckets as entries, or more if these are few."""
    cdef Py_ssize_t row
    cdef int64_t cells = 0
    cdef int shift = 28
    cdef Box box
    for row in range((rows + SAMPLING_STEP - 1) // SAMPLING_STEP):
        _load(&box, low + 4 * SAMPLING_STEP * row, high + 4 * SAMPLING_STEP * row)
        cells += SAMPLING_STEP * (_cell_count(&box) if _cell_count(&box) <= MOST_CELLS else 1)
    cells = min(cells, 4 * rows + SPARE_SLOTS)
    while shift > 1 and <int64_t>1 << 32 - shift < max(cells, min(4 * cells, 1 << 16)):
        shift -= 1
    return shift


@cython.final
cdef class Buckets:
    cdef Table _table
    cdef vector[uint32_t] _starts
    cdef readonly object is_left_out
    cdef readonly double crowding

    def __init__(self, const int32_t[:, ::1] low, const int32_t[:, ::1] high):
        cdef Py_ssize_t rows = low.shape[0]
        # A slot is a bucket and the row that it holds. Each row's first is that of its low corner.
        cdef vector[uint32_t] buckets
        cdef vector[int32_t] owners
        self.is_left_out = np.zeros(rows, bool)
        cdef uint8_t[::1] is_left_out = self.is_left_out.view(np.uint8)
        with nogil:
            self._table.shift = _shift_for(&low[0, 0], &high[0, 0], rows)
            buckets.reserve(2 * rows + 2 * ROWS_AHEAD)
            buckets.resize(rows)
            fastest(_buckets_at, &low[0, 0], rows, self._table.shift, buckets.data())
            self._add_other_cells(&low[0, 0], &high[0, 0], buckets, owners, &is_left_out[0])
            self._sort(&low[0, 0], &high[0, 0], buckets, owners)

    def __dealloc__(self):
        free(self._table.entries)

    cdef int _add_other_cells(
        self, const int32_t *low, const int32_t *high, vector[uint32_t] &buckets, vector[int32_t] &owners,
        uint8_t *is_left_out
    ) except -1 nogil:
        cdef Py_ssize_t rows = buckets.size(), count = 0, place, first
        cdef vector[int32_t] edges = vector[int32_t](rows), wide = vector[int32_t](rows)
        cdef int32_t x, y, z, row
        cdef int shift = self._table.shift
        cdef uint32_t bucket
        cdef Box box
        fastest(_edges_crossed, low, high, rows, edges.data())
        for row in range(rows):
            wide[count] = row
            count += edges[row] > 0
        for place in range(count):
            row, first = wide[place], buckets.size()
            if edges[row] == 1:
                if _bucket_at(high + 4 * row, shift) != buckets[row]:
                    buckets.push_back(_bucket_at(high + 4 * row, shift))
                    owners.push_back(row)
                continue
            _load(&box, low + 4 * row, high + 4 * row)
            if _cell_count(&box) > MOST_CELLS or first > 4 * rows + SPARE_SLOTS:
                is_left_out[row], buckets[row] = True, <uint32_t>1 << 32 - shift
                continue
            for x in range(_cell(box.low[0]), _cell(box.high[0]) + 1):
                for y in range(_cell(box.low[1]), _cell(box.high[1]) + 1):
                    for z in range(_cell(box.low[2]), _cell(box.high[2]) + 1):
                        # Two cells of one box may share a bucket.
                        bucket = _bucket(x, y, z, low[4 * row + 3], shift)
                        if bucket == buckets[row] or count_of(buckets.begin() + first, buckets.end(), bucket):
                            continue
                        buckets.push_back(bucket)
                        owners.push_back(row)
        return 0

    cdef int _sort(
        self, const int32_t *low, const int32_t *high, vector[uint32_t] &slots, vector[int32_t] &owners
    ) except -1 nogil:
        cdef Py_ssize_t count = slots.size(), rows = count - owners.size(), place, row
        cdef Py_ssize_t last = <Py_ssize_t>1 << 32 - self._table.shift
        cdef uint32_t size, before = 0
        cdef int64_t squares = 0
        slots.resize(count + 2 * ROWS_AHEAD)
        self._starts.assign(last + 3, 0)
        cdef const uint32_t *buckets = slots.data()
        cdef uint32_t *starts = self._starts.data()
        cdef Entry *entries = <Entry *>malloc(sizeof(Entry) * (count + 1))
        if entries == NULL:
            raise MemoryError()
        self._table.starts, self._table.entries = starts, entries
        for place in range(count):
            starts[buckets[place] + 2] += 1
        for place in range(2, last + 2):
            size = starts[place]
            before += size
            starts[place] = before
            squares += <int64_t>size * size
        self.crowding = <double>squares / max(before, 1)
        for place in range(count):
            __builtin_prefetch(starts + buckets[place + 2 * ROWS_AHEAD] + 1)
            __builtin_prefetch(entries + starts[buckets[place + ROWS_AHEAD] + 1])
            row, size = place if place < rows else owners[place - rows], starts[buckets[place] + 1]
            starts[buckets[place] + 1] = size + 1
            _load(&entries[size].box, low + 4 * row, high + 4 * row)
            entries[size].row = row
        return 0

    def search(self, const int32_t[:, ::1] low, const int32_t[:, ::1] high, Py_ssize_t row, Py_ssize_t batch):
        cdef Py_ssize_t rows = min(low.shape[0], row + batch), count = 0, place
        found = np.empty((2, batch + MOST_TESTS), np.int64)
        cdef int64_t[:, ::1] pairs = found
        cdef int64_t *i = &pairs[0, 0]
        cdef int64_t *j = &pairs[1, 0]
        cdef vector[int64_t] left_out
        cdef bint are_points = &low[0, 0] == &high[0, 0]
        cdef const int32_t *corner = &low[row, 0]
        cdef vector[uint32_t] first_buckets = vector[uint32_t](rows - row + 2 * ROWS_AHEAD)
        cdef uint32_t *bucket = first_buckets.data()
        cdef Table table = self._table
        cdef const Entry *ahead
        cdef int32_t[4] point, anywhere = [INT32_MIN, INT32_MIN, INT32_MIN, INT32_MIN]
        cdef Box query
        cdef int hits
        with nogil:
            fastest(_buckets_at, corner, rows - row, table.shift, bucket)
            while row < rows and count < batch:
                __builtin_prefetch(table.starts + bucket[2 * ROWS_AHEAD])
                ahead = table.entries + table.starts[bucket[ROWS_AHEAD]]
                __builtin_prefetch(ahead)
                __builtin_prefetch(ahead + 2)
                if are_points and table.starts[bucket[0] + 1] - table.starts[bucket[0]] <= MOST_TESTS:
                    memcpy(point, corner, sizeof(point))
                    hits = _look_in(table, bucket[0], anywhere, point, point, j + count)
                else:
                    _load(&query, corner, &high[row, 0])
                    hits = _probe(table, &query, corner[3], j + count)
                    if hits < 0:
                        left_out.push_back(row)
                        hits = 0
                for place in range(4):
                    i[count + place] = row
                for place in range(4, hits):
                    i[count + place] = row
                count, row, bucket, corner = count + hits, row + 1, bucket + 1, corner + 4
        return row, found[0, :count], found[1, :count], np.array(left_out, np.int64)


cdef inline void _narrow(
    const Box *query, int axis, int32_t cell, int32_t *least, int32_t *greatest
) noexcept nogil:
    """Where a box may begin, if its overlap with the query is to begin in this cell and so be found once."""
    cdef int32_t start = cell * (1 << STEP_BITS) - (1 << STEP_BITS - 1)
    least[axis] = start if query.low[axis] < start else INT32_MIN
    greatest[axis] = min(query.high[axis], start + (1 << STEP_BITS) - 1)
