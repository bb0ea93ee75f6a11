"""A k-d tree of boxes in two or three dimensions, for the searches that a grid serves badly.

Each search starts at one query, stops after about a batch of pairs, and gives the query to go on from.
Boxes may be in layers. Each layer then has a tree of its own, and a query searches only that of its layer.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, isnan
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from joiner.kernels.outlines cimport Outlines, Point, Rectangle

cdef enum:
    LEAF_ROWS = 12

# Far more than a distance is rounded by.
cdef double ROUNDING = 1e-9

cdef struct Box:
    double[3] low
    double[3] high

cdef struct Item:
    Box box
    int64_t row

cdef struct Node:
    Box box
    int32_t start
    int32_t stop
    # The first child is the next node. A leaf has 0 here.
    int32_t second


cdef inline Box _box(const double[:, ::1] low, const double[:, ::1] high, Py_ssize_t row) noexcept nogil:
    cdef Box box
    cdef int axis
    box.low[2] = box.high[2] = 0
    for axis in range(low.shape[0]):
        box.low[axis], box.high[axis] = low[axis, row], high[axis, row]
    return box


cdef inline double _middle(const Box *box, int axis) noexcept nogil:
    cdef double middle = box.low[axis] / 2 + box.high[axis] / 2
    return 0 if isnan(middle) else middle


cdef inline bint _overlap(const Box *a, const Box *b) noexcept nogil:
    cdef bint overlap = True
    cdef int axis
    for axis in range(3):
        overlap &= (a.low[axis] <= b.high[axis]) & (b.low[axis] <= a.high[axis])
    return overlap


cdef inline double _least_square(const Box *box, const double *point) noexcept nogil:
    cdef double total = 0, gap
    cdef int axis
    for axis in range(3):
        gap = min(max(point[axis], box.low[axis]), box.high[axis]) - point[axis]
        total += gap * gap
    return total


cdef inline double _greatest_square(const Box *box, const double *point) noexcept nogil:
    cdef double total = 0, gap
    cdef int axis
    for axis in range(3):
        gap = max(point[axis] - box.low[axis], box.high[axis] - point[axis])
        total += gap * gap
    return total


cdef inline double _widened(double distance, double slack) noexcept nogil:
    """The square of a little more."""
    distance = distance * (1 + ROUNDING) + slack
    return distance * distance


cdef object _as_array(vector[int64_t] &values):
    found = np.empty(values.size(), np.int64)
    cdef int64_t[::1] out = found
    if values.size():
        memcpy(&out[0], values.data(), 8 * values.size())
    return found


@cython.final
cdef class Tree:
    cdef vector[Item] _items
    cdef vector[Node] _nodes
    # Each layer's first node, or -1 if it has no box.
    cdef vector[int32_t] _tops
    # The search under way
    cdef Box _query
    cdef vector[int64_t] _queries, _found
    cdef double _outer, _inner
    cdef vector[int64_t] _parents
    cdef vector[char] _is_joined

    def __init__(self, const double[:, ::1] low, const double[:, ::1] high, layers=None):
        cdef Py_ssize_t row, layer
        if not (0 < low.shape[1] == high.shape[1] < 1 << 30 and low.shape[0] == high.shape[0] <= 3):
            raise ValueError("a tree takes at least one box, of up to three dimensions")
        layers = np.zeros(low.shape[1], np.int32) if layers is None else layers
        if len(layers) != low.shape[1]:
            raise ValueError("a tree takes one layer for each box")
        sizes = np.bincount(layers)
        cdef const int32_t[::1] layer_of = layers
        cdef const int64_t[::1] starts = np.append(0, np.cumsum(sizes))
        cdef int64_t[::1] next_places = np.cumsum(sizes) - sizes
        with nogil:
            self._items.resize(low.shape[1])
            for row in range(low.shape[1]):
                self._items[next_places[layer_of[row]]] = Item(_box(low, high, row), row)
                next_places[layer_of[row]] += 1
            self._tops.assign(next_places.shape[0], -1)
            for layer in range(next_places.shape[0]):
                if starts[layer] < starts[layer + 1]:
                    self._tops[layer] = self._nodes.size()
                    self._build(starts[layer], starts[layer + 1])

    cdef inline int32_t _top(self, const int32_t[::1] layers, Py_ssize_t row) noexcept nogil:
        """The node at which a query starts, or -1 if its layer has no box."""
        cdef int32_t layer = 0 if layers is None else layers[row]
        return self._tops[layer] if 0 <= layer < <int64_t>self._tops.size() else -1

    cdef int _build(self, int32_t start, int32_t stop) except -1 nogil:
        cdef Item *items = self._items.data()
        cdef size_t number = self._nodes.size()
        cdef Node node = Node(items[start].box, start, stop, 0)
        cdef Box middles = Box([INFINITY, INFINITY, INFINITY], [-INFINITY, -INFINITY, -INFINITY])
        cdef int32_t place, split = start
        cdef int axis, longest = 0
        for place in range(start, stop):
            for axis in range(3):
                node.box.low[axis] = min(node.box.low[axis], items[place].box.low[axis])
                node.box.high[axis] = max(node.box.high[axis], items[place].box.high[axis])
                middles.low[axis] = min(middles.low[axis], _middle(&items[place].box, axis))
                middles.high[axis] = max(middles.high[axis], _middle(&items[place].box, axis))
        self._nodes.push_back(node)
        if stop - start <= LEAF_ROWS:
            return 0
        for axis in range(1, 3):
            if middles.high[axis] - middles.low[axis] > middles.high[longest] - middles.low[longest]:
                longest = axis
        cdef double cut = _middle(&middles, longest)
        cdef bint is_below
        if not middles.low[longest] < cut <= middles.high[longest]:
            cut = middles.high[longest]
        for place in range(start, stop):
            is_below = _middle(&items[place].box, longest) < cut
            items[split], items[place] = items[place], items[split]
            split += is_below
        if split == start or split == stop:
            split = (start + stop) // 2
        self._build(start, split)
        self._nodes[number].second = self._nodes.size()
        return self._build(split, stop)

    cdef tuple _batch(self, Py_ssize_t row):
        found = row, _as_array(self._queries), _as_array(self._found)
        self._queries.clear()
        self._found.clear()
        return found

    # Overlaps

    def overlapping(
        self, const double[:, ::1] low, const double[:, ::1] high, Outlines shapes, const double[:] reach,
        Py_ssize_t row, size_t batch, const int32_t[::1] layers=None
    ):
        cdef int32_t top
        with nogil:
            while row < low.shape[1] and self._found.size() < batch:
                self._query = _box(low, high, row)
                top = self._top(layers, row)
                if top >= 0:
                    self._collect(top, shapes, row, 0 if shapes is None else reach[row])
                self._queries.resize(self._found.size(), row)
                row += 1
        return self._batch(row)

    cdef int _collect(self, int32_t number, Outlines shapes, Py_ssize_t row, double reach) except -1 nogil:
        cdef const Node *node = &self._nodes[number]
        cdef const Box *box = &node.box
        cdef int32_t place
        if not _overlap(box, &self._query):
            return 0
        if shapes is not None and not shapes.may_meet(
            row, Rectangle(
                Point(box.low[0] - reach, box.low[1] - reach), Point(box.high[0] + reach, box.high[1] + reach)
            )
        ):
            return 0
        if node.second:
            self._collect(number + 1, shapes, row, reach)
            return self._collect(node.second, shapes, row, reach)
        for place in range(node.start, node.stop):
            if _overlap(&self._items[place].box, &self._query):
                self._found.push_back(self._items[place].row)
        return 0

    # Links between points

    def links(
        self, const double[:, ::1] points, double limit, double slack, Py_ssize_t row, size_t batch,
        const int32_t[::1] layers=None
    ):
        cdef int32_t top
        cdef Py_ssize_t member, items = self._items.size()
        cdef double sure = limit * (1 - ROUNDING) - slack
        with nogil:
            if row == 0:
                self._parents.resize(items + points.shape[1])
                for member in range(items + points.shape[1]):
                    self._parents[member] = member
                self._is_joined.assign(self._nodes.size(), False)
            self._inner, self._outer = sure * sure if 0 < sure < 1e150 else -1, _widened(limit, slack)
            while row < points.shape[1] and self._found.size() < batch:
                self._query = _box(points, points, row)
                top = self._top(layers, row)
                if top >= 0:
                    self._link(top, items + row)
                self._queries.resize(self._found.size(), row)
                row += 1
        return self._batch(row)

    cdef inline int64_t _root(self, int64_t member) noexcept nogil:
        while self._parents[member] != member:
            self._parents[member] = self._parents[self._parents[member]]
            member = self._parents[member]
        return member

    cdef int _link(self, int32_t number, int64_t member) except -1 nogil:
        """A node is joined once all its points are known to be connected. One of them then stands for all."""
        cdef const Node *node = &self._nodes[number]
        cdef int32_t place, stop = node.stop
        cdef double square
        if _least_square(&node.box, self._query.low) > self._outer:
            return 0
        if self._is_joined[number] and self._root(node.start) == self._root(member):
            return 0
        if self._is_joined[number] and _greatest_square(&node.box, self._query.low) <= self._inner:
            stop = node.start + 1
        elif node.second:
            self._link(number + 1, member)
            self._link(node.second, member)
            self._is_joined[number] = (
                self._is_joined[number + 1]
                and self._is_joined[node.second]
                and self._root(node.start) == self._root(node.stop - 1)
            )
            return 0
        self._is_joined[number] = True
        for place in range(node.start, stop):
            square = _least_square(&self._items[place].box, self._query.low)
            if square <= self._outer and self._root(place) != self._root(member):
                self._found.push_back(self._items[place].row)
                if square <= self._inner:
                    self._parents[self._root(member)] = self._root(place)
            self._is_joined[number] &= self._root(place) == self._root(node.start)
        return 0


include "nearest.pxi"
