"""The partition kernel: the places that put rows with their keys, and the copying of their bytes.

Reading rows in turn and writing each to its place suits the processor's cache far better than the converse.
"""

import numpy as np

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

cdef extern from "kernels.h" nogil:
    enum: SCRIBBLED_BYTES
    void copy_ahead(void *out, const uint8_t *start, const uint8_t *stop, const uint8_t *end) noexcept
    void __builtin_prefetch(const void *address) noexcept

cdef enum:
    ROWS_AHEAD = 16


def places_by_key(const int64_t[::1] keys):
    cdef Py_ssize_t rows = keys.shape[0], row
    cdef int64_t bits = 0, key
    for row in range(rows):
        bits |= keys[row]
    if bits < 0:
        raise ValueError("a key is negative")
    found = np.empty(rows, np.int64), np.zeros(bits + 3, np.int64)
    cdef int64_t[::1] places = found[0], starts = found[1]
    with nogil:
        for row in range(rows):
            starts[keys[row] + 2] += 1
        for key in range(bits + 1):
            starts[key + 2] += starts[key + 1]
        for row in range(rows):
            places[row] = starts[keys[row] + 1]
            starts[keys[row] + 1] = places[row] + 1
    return found[0], found[1][: bits + 2]


cdef class Selection:
    cdef const int64_t[::1] _rows, _places
    cdef const int64_t *_first_place
    cdef Py_ssize_t _among
    cdef object _order

    def __init__(self, Py_ssize_t among, const int64_t[::1] rows, const int64_t[::1] places=None):
        cdef Py_ssize_t turn, count = rows.shape[0]
        cdef int64_t outside = 0
        for turn in range(count):
            outside |= rows[turn] | among - 1 - rows[turn]
        if places is not None:
            self._first_place = &places[0]
            outside |= -(places.shape[0] != count)
            for turn in range(min(count, places.shape[0])):
                outside |= places[turn] | count - 1 - places[turn]
        if outside < 0:
            raise IndexError("a row lies outside the column")
        self._among, self._rows, self._places = among, rows, places

    def __len__(self):
        return self._rows.shape[0]

    def in_order(self):
        if self._order is None:
            self._order = np.array(self._rows)
            if self._places is not None:
                self._order[self._places] = self._rows
        return self._order

    def of_values(self, const uint8_t[::1] data, Py_ssize_t width):
        cdef Py_ssize_t count = self._rows.shape[0]
        if data.shape[0] != self._among * width:
            raise ValueError("the column has another length")
        copied = np.empty(count * width, np.uint8)
        cdef uint8_t[::1] out = copied
        cdef const int64_t *rows = &self._rows[0]
        cdef const int64_t *places = self._first_place
        with nogil:
            # With its width known, a copy is one instruction.
            if width == 8:
                _copy(&out[0], places, &data[0], rows, count, 8)
            elif width == 4:
                _copy(&out[0], places, &data[0], rows, count, 4)
            elif width == 1:
                _copy(&out[0], places, &data[0], rows, count, 1)
            else:
                _copy(&out[0], places, &data[0], rows, count, width)
        return copied

    def of_ranges(self, const uint8_t[::1] data, const int64_t[::1] starts, const int64_t[::1] stops):
        if not self._among == starts.shape[0] == stops.shape[0]:
            raise ValueError("the column has another length")
        return _gathered(data, &starts[0], &stops[0], &self._rows[0], self._first_place, self._rows.shape[0])


cdef inline void _copy(
    uint8_t *out, const int64_t *places, const uint8_t *data, const int64_t *rows, Py_ssize_t count,
    Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t turn
    if places:
        for turn in range(count):
            __builtin_prefetch(out + places[turn] * width + 64)
            memcpy(out + places[turn] * width, data + rows[turn] * width, width)
    else:
        for turn in range(count):
            memcpy(out + turn * width, data + rows[turn] * width, width)


def gathered(const uint8_t[::1] data, const int64_t[::1] starts, const int64_t[::1] stops):
    if starts.shape[0] != stops.shape[0]:
        raise IndexError("a range has no end")
    return _gathered(data, &starts[0], &stops[0], NULL, NULL, starts.shape[0])


cdef inline object _gathered(
    const uint8_t[::1] data, const int64_t *starts, const int64_t *stops, const int64_t *rows,
    const int64_t *places, Py_ssize_t count
):
    offsets = np.zeros(count + 1, np.int64)
    cdef int64_t[::1] ends = offsets
    cdef int64_t outside = 0, size = data.shape[0], row, place, length
    cdef Py_ssize_t turn, ahead
    with nogil:
        for turn in range(count):
            row = rows[turn] if rows else turn
            outside |= starts[row] | stops[row] | stops[row] - starts[row] | size - stops[row]
            ends[(places[turn] if places else turn) + 1] = stops[row] - starts[row]
        for place in range(count):
            ends[place + 1] += ends[place]
    if outside < 0:
        raise IndexError("a range lies outside the bytes")
    copied = np.empty(ends[count] + SCRIBBLED_BYTES, np.uint8)
    cdef uint8_t[::1] buffer = copied
    cdef uint8_t *out = &buffer[0]
    cdef const uint8_t *given = &data[0]
    with nogil:
        for turn in range(count):
            ahead, row = min(turn + ROWS_AHEAD, count - 1), rows[turn] if rows else turn
            if places:
                __builtin_prefetch(out + ends[places[ahead] + 1])
                # The lesser length is only for places that repeat, against the rule.
                length = min(stops[row] - starts[row], ends[places[turn] + 1] - ends[places[turn]])
                memcpy(out + ends[places[turn]], given + starts[row], length)
                continue
            if rows:
                __builtin_prefetch(&starts[rows[min(ahead + ROWS_AHEAD, count - 1)]])
                __builtin_prefetch(given + starts[rows[ahead]])
                __builtin_prefetch(given + stops[rows[ahead]])
            copy_ahead(out + ends[turn], given + starts[row], given + stops[row], given + size)
    return copied[: ends[count]], offsets


include "radix.pxi"
