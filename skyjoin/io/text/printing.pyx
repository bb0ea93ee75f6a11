"""The format kernel: output lines from rows of text and columns of numbers."""

import numpy as np

from libc.stdint cimport int64_t, uint8_t
from libcpp.vector cimport vector

cdef extern from "skyjoin/io/text/printing.h" nogil:
    enum:
        NUMBER_BYTES
        SPARE_BYTES
    char *print_double(char *out, double value) noexcept
    char *print_integer(char *out, int64_t number) noexcept

cdef extern from "kernels.h" nogil:
    enum: SCRIBBLED_BYTES
    Py_ssize_t fastest(...) noexcept
    void copy_ahead(void *out, const uint8_t *start, const uint8_t *stop, const uint8_t *end) noexcept
    void __builtin_prefetch(const void *address) noexcept

cdef enum:
    ROWS_AHEAD = 16

cdef struct Part:
    const uint8_t *text
    const uint8_t *end
    const int64_t *offsets
    const int64_t *chosen
    const double *doubles
    const int64_t *integers
    const uint8_t *present


cdef Py_ssize_t _text_bytes(Part *part, Py_ssize_t among, Py_ssize_t rows) except -1:
    cdef Py_ssize_t row, total = 0
    for row in range(rows):
        __builtin_prefetch(part.offsets + part.chosen[min(row + 4 * ROWS_AHEAD, rows - 1)])
        if not 0 <= part.chosen[row] < among:
            raise IndexError("a row lies outside the column")
        total += part.offsets[part.chosen[row] + 1] - part.offsets[part.chosen[row]]
    return total


cdef inline Py_ssize_t _print(
    const Part *parts, Py_ssize_t count, Py_ssize_t rows, char *first, int64_t *ends
) noexcept nogil:
    cdef char *out = first
    cdef const Part *own
    cdef const int64_t *span
    cdef Py_ssize_t row, number
    for row in range(rows):
        for number in range(count):
            own = parts + number
            if own.offsets:
                span = own.offsets + own.chosen[min(row + ROWS_AHEAD, rows - 1)]
                __builtin_prefetch(own.text + span[0])
                __builtin_prefetch(own.text + span[1])
                span = own.offsets + own.chosen[row]
                copy_ahead(out, own.text + span[0], own.text + span[1], own.end)
                out += span[1] - span[0]
                continue
            if own.present == NULL or own.present[row]:
                if own.doubles:
                    out = print_double(out, own.doubles[row])
                else:
                    out = print_integer(out, own.integers[row])
            out[0] = b"\t"
            out += 1
        ends[row + 1] = out - first
    return out - first


def side_by_side(list parts, Py_ssize_t rows):
    cdef vector[Part] known
    cdef const uint8_t[::1] text, present
    cdef const int64_t[::1] integers, chosen
    cdef const double[::1] doubles
    cdef Part part
    cdef Py_ssize_t size = SPARE_BYTES + SCRIBBLED_BYTES
    for values, marks, *text_rows in parts:
        part = Part(NULL, NULL, NULL, NULL, NULL, NULL, NULL)
        if len(text_rows[0] if text_rows else values) != rows:
            raise ValueError("the parts differ in length")
        if text_rows:
            text, integers, chosen = values, marks, text_rows[0]
            part.text, part.end = &text[0], &text[text.shape[0]]
            part.offsets, part.chosen = &integers[0], &chosen[0]
        elif values.dtype == np.int64:
            integers = values
            part.integers = &integers[0]
        else:
            doubles = values
            part.doubles = &doubles[0]
        if not text_rows and marks is not None:
            present = marks.view(np.uint8)
            part.present = &present[0]
        size += _text_bytes(&part, len(marks) - 1, rows) if text_rows else rows * (NUMBER_BYTES + 1)
        known.push_back(part)
    data, offsets = np.empty(size, np.uint8), np.zeros(rows + 1, np.int64)
    cdef uint8_t[::1] buffer = data
    cdef int64_t[::1] ends = offsets
    with nogil:
        size = fastest(_print, known.data(), known.size(), rows, <char *>&buffer[0], &ends[0])
    return data[:size], offsets


cdef inline Py_ssize_t _has_any(
    const uint8_t *text, Py_ssize_t size, uint8_t reserved, uint8_t first_stand_in
) noexcept nogil:
    cdef Py_ssize_t place
    cdef uint8_t found = 0
    for place in range(size):
        found |= (text[place] == b'"') | (text[place] == reserved) | (text[place] >= first_stand_in)
    return found


def finish_plainly(uint8_t[::1] data, const int64_t[::1] offsets, uint8_t delimiter, uint8_t first_stand_in):
    cdef Py_ssize_t place, is_special, size = data.shape[0]
    cdef uint8_t *text = &data[0]
    cdef uint8_t reserved = b'"' if delimiter == b"\t" else delimiter
    with nogil:
        is_special = fastest(_has_any, text, size, reserved, first_stand_in)
        if not is_special:
            for place in range(size if delimiter != b"\t" else 0):
                text[place] = delimiter if text[place] == b"\t" else text[place]
            for place in range(1, offsets.shape[0] if size else 0):
                text[offsets[place] - 1] = b"\n"
    return not is_special
