"""The partition kernel: the order that puts rows with their keys, and the copying of their bytes."""

import numpy as np

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

cdef extern from *:
    void __builtin_prefetch(const void *address) noexcept nogil

cdef enum:
    DIGIT_BITS = 11
    DIGIT_MASK = (1 << DIGIT_BITS) - 1
    ROWS_AHEAD = 16


def stable_order(const int64_t[::1] keys):
    cdef Py_ssize_t rows = keys.shape[0], place
    cdef int64_t bits = 0, row, before, count
    cdef int shift = 0
    cdef vector[int64_t] starts
    cdef int64_t[::1] old, new
    for place in range(rows):
        bits |= keys[place]
    if bits < 0:
        raise ValueError("a key is negative")
    order = np.arange(rows)
    while shift < 63 and bits >> shift:
        old, order = order, np.empty(rows, np.int64)
        new = order
        with nogil:
            starts.assign(DIGIT_MASK + 1, 0)
            for row in range(rows):
                starts[keys[row] >> shift & DIGIT_MASK] += 1
            before = 0
            for place in range(DIGIT_MASK + 1):
                count = starts[place]
                starts[place] = before
                before += count
            for place in range(rows):
                row = old[place]
                new[starts[keys[row] >> shift & DIGIT_MASK]] = row
                starts[keys[row] >> shift & DIGIT_MASK] += 1
        shift += DIGIT_BITS
    return order


def gathered(const uint8_t[::1] data, const int64_t[:] starts, const int64_t[:] stops):
    cdef Py_ssize_t rows = starts.shape[0], row
    offsets = np.empty(rows + 1, np.int64)
    cdef int64_t[::1] ends = offsets
    cdef int64_t total = 0
    cdef bint fits = stops.shape[0] == rows
    with nogil:
        ends[0] = 0
        for row in range(rows * fits):
            fits &= 0 <= starts[row] <= stops[row] <= data.shape[0]
            total += stops[row] - starts[row]
            ends[row + 1] = total
    if not fits:
        raise IndexError("a range lies outside the bytes")
    copied = np.empty(total, np.uint8)
    cdef uint8_t[::1] out = copied
    with nogil:
        for row in range(rows if total else 0):
            if row + ROWS_AHEAD < rows:
                __builtin_prefetch(&data[starts[row + ROWS_AHEAD]])
                __builtin_prefetch(&data[stops[row + ROWS_AHEAD]])
            memcpy(&out[ends[row]], &data[starts[row]], ends[row + 1] - ends[row])
    return copied, offsets
