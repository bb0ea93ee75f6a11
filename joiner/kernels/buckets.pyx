"""Boxes of like size in the hashed cells of a grid, in two or three dimensions.

Corners are first cut down to whole steps. That never reverses an order, so rounding loses no pair.
"""

import numpy as np

cimport cython
from libc.stdint cimport INT32_MIN, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy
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
        return !(fails[0] | fails[1] | fails[2]);
    }
    """
    int is_within(
        const int32_t *low, const int32_t *high, const int32_t *least, const int32_t *greatest,
        const int32_t *start
    ) noexcept
    void __builtin_prefetch(const void *address) noexcept

cdef enum:
    STEP_BITS = 8
    # A box over more cells, or a query that meets more boxes, is better served by a tree.
    MOST_CELLS = 64
    MOST_TESTS = 512
    # With four slots a box, this bounds the memory whatever the boxes.
    SPARE_SLOTS = 500_000
    SAMPLING_STEP = 16
    ROWS_AHEAD = 12

STEPS_PER_CELL, LAST_STEP = 1 << STEP_BITS, 1 << 30

cdef struct Box:
    int32_t[3] low
    int32_t[3] high

cdef struct Entry:
    Box box
    int32_t row

cdef struct Slot:
    uint32_t bucket
    int32_t row


cdef inline int32_t _step(double value, double origin, double steps_per_unit) noexcept nogil:
    cdef double step = (value - origin) * steps_per_unit
    step = step if step > -2.0**30 else -2.0**30
    return <int32_t>(step if step < 2.0**30 else 2.0**30)


def to_steps(const cython.floating[:, ::1] corners, const double[::1] origin, const double[::1] steps_per_unit):
    cdef Py_ssize_t row, rows = corners.shape[1], last = corners.shape[0] - 1
    found = np.empty((rows, 4), np.int32)
    cdef int32_t[:, ::1] view = found
    cdef int32_t *steps = &view[0, 0]
    cdef const cython.floating *x = &corners[0, 0]
    cdef const cython.floating *y = &corners[1, 0]
    cdef const cython.floating *z = &corners[last, 0]
    cdef int32_t has_z = last == 2
    with nogil:
        for row in range(rows):
            steps[4 * row] = _step(x[row], origin[0], steps_per_unit[0])
            steps[4 * row + 1] = _step(y[row], origin[1], steps_per_unit[1])
            steps[4 * row + 2] = _step(z[row], origin[last], steps_per_unit[last]) & -has_z
            steps[4 * row + 3] = 0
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


@cython.final
cdef class Buckets:
    cdef Entry *_entries
    cdef vector[uint32_t] _starts
    cdef int _shift
    cdef readonly object is_left_out
    cdef readonly double crowding

    def __init__(self, const int32_t[:, ::1] low, const int32_t[:, ::1] high):
        cdef Py_ssize_t rows = low.shape[0], row, place, first, last, slot_count = 0
        cdef vector[Slot] slots
        cdef Box box
        cdef int32_t x, y, z
        cdef uint32_t bucket, count, before = 0
        cdef int64_t cells = 0, squares = 0
        self.is_left_out = np.zeros(rows, bool)
        cdef uint8_t[::1] is_left_out = self.is_left_out.view(np.uint8)
        with nogil:
            for row in range((rows + SAMPLING_STEP - 1) // SAMPLING_STEP):
                _load(&box, &low[row * SAMPLING_STEP, 0], &high[row * SAMPLING_STEP, 0])
                cells += SAMPLING_STEP * (_cell_count(&box) if _cell_count(&box) <= MOST_CELLS else 1)
            cells = min(cells, 4 * rows + SPARE_SLOTS)
            self._shift = 60
            while <uint64_t>1 << 64 - self._shift < <uint64_t>max(cells, min(4 * cells, 1 << 16)):
                self._shift -= 1
            for row in range(rows):
                if <size_t>slot_count + MOST_CELLS > slots.size():
                    slots.resize(max(slot_count, cells) * 9 // 8 + MOST_CELLS)
                _load(&box, &low[row, 0], &high[row, 0])
                x, y, z = _cell(box.low[0]), _cell(box.low[1]), _cell(box.low[2])
                if (x == _cell(box.high[0])) & (y == _cell(box.high[1])) & (z == _cell(box.high[2])):
                    slots[slot_count] = Slot(self._bucket(x, y, z), row)
                    slot_count += 1
                elif _cell_count(&box) > MOST_CELLS or slot_count > 4 * rows + SPARE_SLOTS:
                    is_left_out[row] = True
                else:
                    first = slot_count
                    for x in range(_cell(box.low[0]), _cell(box.high[0]) + 1):
                        for y in range(_cell(box.low[1]), _cell(box.high[1]) + 1):
                            for z in range(_cell(box.low[2]), _cell(box.high[2]) + 1):
                                slot_count = _add_once(
                                    slots.data(), first, slot_count, self._bucket(x, y, z), row
                                )
            last = slot_count - 1
            self._starts.assign((<size_t>1 << 64 - self._shift) + 2, 0)
            for place in range(slot_count):
                __builtin_prefetch(&self._starts[slots[min(place + ROWS_AHEAD, last)].bucket + 2])
                self._starts[slots[place].bucket + 2] += 1
            for place in range(2, <Py_ssize_t>self._starts.size()):
                count = self._starts[place]
                before += count
                self._starts[place] = before
                squares += <int64_t>count * count
            self.crowding = <double>squares / max(before, 1)
            self._entries = <Entry *>malloc(sizeof(Entry) * (slot_count + 1))
            if self._entries == NULL:
                raise MemoryError()
            for place in range(last + 1):
                __builtin_prefetch(&self._starts[slots[min(place + 2 * ROWS_AHEAD, last)].bucket + 1])
                __builtin_prefetch(
                    &self._entries[self._starts[slots[min(place + ROWS_AHEAD, last)].bucket + 1]]
                )
                bucket, row = slots[place].bucket, slots[place].row
                count = self._starts[bucket + 1]
                _load(&self._entries[count].box, &low[row, 0], &high[row, 0])
                self._entries[count].row = row
                self._starts[bucket + 1] = count + 1

    def __dealloc__(self):
        free(self._entries)

    cdef inline uint32_t _bucket(self, int32_t x, int32_t y, int32_t z) noexcept nogil:
        cdef uint64_t mixed = (<uint64_t>x * 0x9E3779B1ULL + <uint64_t>y) * 0x85EBCA6BULL + <uint64_t>z
        return (mixed ^ mixed >> 29) * 0x9E3779B97F4A7C15ULL >> self._shift

    cdef inline int _look_in(
        self, uint32_t bucket, const int32_t *least, const int32_t *greatest, const int32_t *start,
        int64_t *found
    ) noexcept nogil:
        cdef const Entry *entry = self._entries + self._starts[bucket]
        cdef const Entry *stop = self._entries + self._starts[bucket + 1]
        cdef int count = 0
        while entry < stop:
            found[count] = entry.row
            count += is_within(entry.box.low, entry.box.high, least, greatest, start)
            entry += 1
        return count

    cdef int _probe(self, const Box *query, int64_t *found) noexcept nogil:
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
                    bucket = self._bucket(x, y, z)
                    tests += self._starts[bucket + 1] - self._starts[bucket]
                    if tests > MOST_TESTS:
                        return -1
                    count += self._look_in(bucket, least, greatest, query.low, found + count)
        return count

    def search(self, const int32_t[:, ::1] low, const int32_t[:, ::1] high, Py_ssize_t row, Py_ssize_t batch):
        cdef Py_ssize_t rows = low.shape[0], count = 0, place
        found = np.empty((2, batch + MOST_TESTS), np.int64)
        cdef int64_t[:, ::1] pairs = found
        cdef vector[int64_t] left_out
        cdef int32_t[4] anywhere = [INT32_MIN, INT32_MIN, INT32_MIN, INT32_MIN]
        cdef bint are_points = &low[0, 0] == &high[0, 0]
        cdef vector[uint32_t] first_buckets = vector[uint32_t](min(rows - row, batch) + 2 * ROWS_AHEAD)
        cdef uint32_t *bucket = first_buckets.data()
        cdef const Entry *ahead
        cdef Box query
        cdef int hits
        with nogil:
            rows = min(rows, row + batch)
            for place in range(row, rows):
                bucket[place - row] = self._bucket(
                    _cell(low[place, 0]), _cell(low[place, 1]), _cell(low[place, 2])
                )
            while row < rows and count < batch:
                __builtin_prefetch(&self._starts[bucket[2 * ROWS_AHEAD]])
                ahead = self._entries + self._starts[bucket[ROWS_AHEAD]]
                __builtin_prefetch(ahead)
                __builtin_prefetch(ahead + 2)
                if are_points and self._starts[bucket[0] + 1] - self._starts[bucket[0]] <= MOST_TESTS:
                    hits = self._look_in(bucket[0], anywhere, &low[row, 0], &low[row, 0], &pairs[1, count])
                else:
                    _load(&query, &low[row, 0], &high[row, 0])
                    hits = self._probe(&query, &pairs[1, count])
                if hits < 0:
                    left_out.push_back(row)
                    hits = 0
                for place in range(4):
                    pairs[0, count + place] = row
                for place in range(4, hits):
                    pairs[0, count + place] = row
                count, row, bucket = count + hits, row + 1, bucket + 1
        return row, found[0, :count], found[1, :count], np.array(left_out, np.int64)


cdef inline void _narrow(
    const Box *query, int axis, int32_t cell, int32_t *least, int32_t *greatest
) noexcept nogil:
    """Where a box may begin, if its overlap with the query is to begin in this cell and so be found once."""
    cdef int32_t start = cell * (1 << STEP_BITS) - (1 << STEP_BITS - 1)
    least[axis] = start if query.low[axis] < start else INT32_MIN
    greatest[axis] = min(query.high[axis], start + (1 << STEP_BITS) - 1)


cdef inline Py_ssize_t _add_once(
    Slot *slots, Py_ssize_t first, Py_ssize_t count, uint32_t bucket, int32_t row
) noexcept nogil:
    """Two cells of one box may share a bucket. Gives the new count."""
    cdef Py_ssize_t place
    for place in range(first, count):
        if slots[place].bucket == bucket:
            return count
    slots[count].bucket, slots[count].row = bucket, row
    return count + 1
