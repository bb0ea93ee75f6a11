"""The format kernel: output lines from rows of text and columns of numbers."""

import numpy as np

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

cdef extern from "skyjoin/io/text/printing.h" nogil:
    enum:
        NUMBER_BYTES
        SPARE_BYTES
    char *print_double(char *out, double value) noexcept
    char *print_integer(char *out, int64_t number) noexcept

cdef struct Part:
    const uint8_t *text
    const int64_t *offsets
    const double *doubles
    const int64_t *integers
    const uint8_t *present


def side_by_side(list parts, Py_ssize_t rows):
    cdef vector[Part] known
    cdef const uint8_t[::1] text, present
    cdef const int64_t[::1] integers
    cdef const double[::1] doubles
    cdef Part part
    cdef Py_ssize_t most_bytes = SPARE_BYTES, row, number, length
    for values, marks in parts:
        part = Part(NULL, NULL, NULL, NULL, NULL)
        is_text = values.dtype == np.uint8
        if len(marks if is_text else values) != rows + is_text:
            raise ValueError("the parts differ in length")
        if is_text:
            text, integers = values, marks
            part.text, part.offsets = &text[0], &integers[0]
        elif values.dtype == np.int64:
            integers = values
            part.integers = &integers[0]
        else:
            doubles = values
            part.doubles = &doubles[0]
        if not is_text and marks is not None:
            present = marks.view(np.uint8)
            part.present = &present[0]
        most_bytes += len(values) * (1 if is_text else NUMBER_BYTES + 1)
        known.push_back(part)
    data, offsets = np.empty(most_bytes, np.uint8), np.zeros(rows + 1, np.int64)
    cdef uint8_t[::1] buffer = data
    cdef int64_t[::1] ends = offsets
    cdef char *first = <char *>&buffer[0]
    cdef char *out = first
    cdef const Part *own
    with nogil:
        for row in range(rows):
            for number in range(<Py_ssize_t>known.size()):
                own = &known[number]
                if own.offsets:
                    length = own.offsets[row + 1] - own.offsets[row]
                    memcpy(out, own.text + own.offsets[row], length)
                    out += length
                    continue
                if own.present == NULL or own.present[row]:
                    if own.doubles:
                        out = print_double(out, own.doubles[row])
                    else:
                        out = print_integer(out, own.integers[row])
                out[0] = b"\t"
                out += 1
            ends[row + 1] = out - first
    return data[: ends[rows]], offsets


def finish_plainly(uint8_t[::1] data, const int64_t[::1] offsets, uint8_t delimiter, uint8_t first_stand_in):
    cdef Py_ssize_t place, size = data.shape[0]
    cdef uint8_t *text = &data[0]
    cdef uint8_t is_special = 0, reserved = b'"' if delimiter == b"\t" else delimiter
    with nogil:
        for place in range(size):
            is_special |= (text[place] == b'"') | (text[place] == reserved) | (text[place] >= first_stand_in)
        if not is_special:
            for place in range(size if delimiter != b"\t" else 0):
                text[place] = delimiter if text[place] == b"\t" else text[place]
            for place in range(1, offsets.shape[0] if size else 0):
                text[offsets[place] - 1] = b"\n"
    return not is_special
