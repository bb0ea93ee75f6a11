"""A tree of oriented boxes, for long shapes that lie side by side at any angle.

A box has five rows of three numbers: its centre, its half sizes, and its three axes, which are orthonormal.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int64_t
from libc.string cimport memcpy
from libcpp.algorithm cimport nth_element
from libcpp.pair cimport pair
from libcpp.vector cimport vector

cdef enum:
    LEAF_ROWS = 6

cdef struct Box:
    double[3] centre
    double[3] half
    double[3][3] axes

cdef struct Node:
    Box box
    Py_ssize_t start
    Py_ssize_t stop
    # The first child is the next node. A leaf has 0 here.
    Py_ssize_t second


cdef inline double _dot(const double *a, const double *b) noexcept nogil:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


cdef inline double _half_along(const Box *box, const double *direction) noexcept nogil:
    cdef double total = 0
    cdef int axis
    for axis in range(3):
        total += box.half[axis] * fabs(_dot(box.axes[axis], direction))
    return total


cdef inline bint _separates(const Box *own, const Box *other) noexcept nogil:
    """Whether there is a gap between two boxes along an axis of the first."""
    cdef double[3] way
    cdef int axis
    for axis in range(3):
        way[axis] = other.centre[axis] - own.centre[axis]
    for axis in range(3):
        if fabs(_dot(way, own.axes[axis])) > own.half[axis] + _half_along(other, own.axes[axis]):
            return True
    return False


cdef inline bint _may_overlap(const Box *a, const Box *b) noexcept nogil:
    return not (_separates(a, b) or _separates(b, a))


cdef const Box *_as_boxes(const double[:, :, ::1] boxes) except NULL:
    if not boxes.shape[0] or boxes.shape[1] != 5 or boxes.shape[2] != 3:
        raise ValueError("oriented boxes have the shape (rows, 5, 3), with at least one row")
    return <const Box *>&boxes[0, 0, 0]


@cython.final
cdef class OrientedTree:
    cdef const double[:, :, ::1] _array
    cdef const Box *_boxes
    # Each row, after what it was last sorted by
    cdef vector[pair[double, int64_t]] _order
    cdef vector[Node] _nodes

    def __init__(self, boxes):
        cdef Py_ssize_t row
        self._array = boxes
        self._boxes = _as_boxes(self._array)
        with nogil:
            for row in range(self._array.shape[0]):
                self._order.push_back(pair[double, int64_t](0, row))
            self._build(0, self._order.size())

    cdef inline const Box *_box(self, Py_ssize_t place) noexcept nogil:
        return &self._boxes[self._order[place].second]

    cdef int _enclose(self, Node *node) noexcept nogil:
        """Gives a node a box with the axes of its longest member. Returns the axis that best parts them."""
        cdef const Box *longest = self._box(node.start)
        cdef Py_ssize_t place
        cdef int axis, part, best_axis = 0
        cdef double middle, half, low, high, first, last, halves, best_parting = 0
        for place in range(node.start, node.stop):
            if self._box(place).half[0] > longest.half[0]:
                longest = self._box(place)
        node.box = longest[0]
        node.box.centre[0] = node.box.centre[1] = node.box.centre[2] = 0
        for axis in range(3):
            low, high, first, last, halves = INFINITY, -INFINITY, INFINITY, -INFINITY, 0
            for place in range(node.start, node.stop):
                middle = _dot(self._box(place).centre, longest.axes[axis])
                half = _half_along(self._box(place), longest.axes[axis])
                low, high = min(low, middle - half), max(high, middle + half)
                first, last, halves = min(first, middle), max(last, middle), halves + half
            node.box.half[axis] = (high - low) / 2
            for part in range(3):
                node.box.centre[part] += (low + high) / 2 * longest.axes[axis][part]
            if last - first > best_parting * halves:
                best_axis, best_parting = axis, (last - first) / halves
        # The members' own margins need not cover the rounding of a far larger box.
        half = 1e-14 * (node.box.half[0] + node.box.half[1] + node.box.half[2])
        for axis in range(3):
            node.box.half[axis] += half
        return best_axis

    cdef int _build(self, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
        cdef Node node
        cdef Py_ssize_t place, middle = (start + stop) // 2, number = self._nodes.size()
        node.start, node.stop, node.second = start, stop, 0
        cdef int axis = self._enclose(&node)
        self._nodes.push_back(node)
        if stop - start <= LEAF_ROWS:
            return 0
        for place in range(start, stop):
            self._order[place].first = _dot(self._box(place).centre, node.box.axes[axis])
        nth_element(self._order.begin() + start, self._order.begin() + middle, self._order.begin() + stop)
        self._build(start, middle)
        self._nodes[number].second = self._nodes.size()
        return self._build(middle, stop)

    def overlapping(self, const double[:, :, ::1] boxes, Py_ssize_t row, size_t batch):
        cdef const Box *queries = _as_boxes(boxes)
        cdef vector[int64_t] asking, found
        with nogil:
            while row < boxes.shape[0] and found.size() < batch:
                self._collect(0, &queries[row], found)
                asking.resize(found.size(), row)
                row += 1
        pairs = np.empty((2, found.size()), np.int64)
        cdef int64_t[:, ::1] out = pairs
        if found.size():
            memcpy(&out[0, 0], asking.data(), 8 * found.size())
            memcpy(&out[1, 0], found.data(), 8 * found.size())
        return row, pairs[0], pairs[1]

    cdef int _collect(self, Py_ssize_t number, const Box *query, vector[int64_t] &found) except -1 nogil:
        cdef const Node *node = &self._nodes[number]
        cdef Py_ssize_t place
        if not _may_overlap(query, &node.box):
            return 0
        if node.second:
            self._collect(number + 1, query, found)
            return self._collect(node.second, query, found)
        for place in range(node.start, node.stop):
            if _may_overlap(query, self._box(place)):
                found.push_back(self._order[place].second)
        return 0
