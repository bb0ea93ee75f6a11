"""Whether planar shapes meet, and how far apart they are, straight from their WKB.

A shape's segments go into a tree of boxes when it is first asked about. An answer is given only where
floating point is certain of it, and the rest is left to GEOS.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, NAN, fabs, isnan, sqrt
from libc.stdint cimport uint32_t
from libc.string cimport memcpy
from libcpp.algorithm cimport nth_element

cdef extern from "kernels.h":
    void fetch_all(const void *start, const void *stop) noexcept nogil
    void __builtin_prefetch(const void *address) noexcept nogil
    int __builtin_ctz(unsigned bits) noexcept nogil

cpdef enum Verdict:
    APART = 0
    MEET = 1
    UNSURE = 2

cdef enum:
    # The codes of WKB
    POINT = 1
    LINE = 2
    POLYGON = 3
    COLLECTION = 7
    VERTEX_BYTES = 16
    LEAF_SEGMENTS = 8
    # Roots
    NOT_READ = -1
    LEFT_TO_GEOS = -2
    # A raster's cells hold a verdict, with UNSURE on the outline, or this.
    NOT_KNOWN = 3
    POINTS_BEFORE_RASTER = 200
    PAIRS_AHEAD = 16
    POINTS_AHEAD = 64
    MOST_BYTES_FETCHED = 8192

# Products of differences neither overflow nor lose digits to underflow between these.
cdef double LARGEST = 1e100, LEAST_PRODUCT = 1e-280

include "segments.pxi"
include "locating.pxi"
include "crossing.pxi"
include "measuring.pxi"


cdef inline double _magnitude(Rectangle box) noexcept nogil:
    return max(fabs(box.low.x), fabs(box.low.y), fabs(box.high.x), fabs(box.high.y))


cdef inline void _fetch_shape(const Shape *shape, const Node *nodes, const int8_t *rasters) noexcept nogil:
    fetch_all(rasters + shape.raster, rasters + shape.raster + shape.raster_side * shape.raster_side)
    fetch_all(nodes + max(shape.root - 2 * shape.vertex_count // LEAF_SEGMENTS, 0), nodes + shape.root + 1)


cdef inline uint32_t _number(const uint8_t **at, const uint8_t *end) noexcept nogil:
    cdef uint32_t number = 0
    if end - at[0] >= 4:
        memcpy(&number, at[0], 4)
    at[0] += 4
    return number


@cython.final
cdef class Outlines:
    def __init__(self, wkb, offsets, corners):
        self._wkb, self._offsets, self._corners = wkb, offsets, corners
        if self._offsets.shape[0] != self._corners.shape[1] + 1:
            raise ValueError("the columns differ in length")
        if self._wkb.shape[0]:
            self._shapes.assign(self._corners.shape[1], Shape(NOT_READ, 0, 0, 0, 0, Point(0, 0), Point(0, 0)))
            # Room that is never used costs nothing, and growing would copy every node.
            self._nodes.reserve(2 * (self._wkb.shape[0] // VERTEX_BYTES // LEAF_SEGMENTS + len(self)))

    def __len__(self):
        return self._corners.shape[1]

    cdef bint _is_point(self, Py_ssize_t row) noexcept nogil:
        return self._wkb.shape[0] == 0 or self._offsets[row] == self._offsets[row + 1]

    cdef Point _point(self, Py_ssize_t row) noexcept nogil:
        return Point(self._corners[0, row], self._corners[1, row])

    cdef void _fetch(self, Py_ssize_t row) noexcept nogil:
        """Ask memory for all of a row that is wanted soon. Waiting for each part in turn takes far longer."""
        if self._wkb.shape[0] == 0:
            __builtin_prefetch(&self._corners[0, row])
            __builtin_prefetch(&self._corners[1, row])
        elif row != self._fetched and self._offsets[row + 1] - self._offsets[row] <= MOST_BYTES_FETCHED:
            self._fetched = row
            fetch_all(&self._wkb[self._offsets[row]], &self._wkb[self._offsets[row + 1]])
            if self._shapes[row].root >= 0:
                _fetch_shape(&self._shapes[row], self._nodes.data(), self._rasters.data())

    cdef int32_t _root(self, Py_ssize_t row) except -3 nogil:
        cdef Shape *shape = &self._shapes[row]
        cdef const uint8_t *at
        if shape.root == NOT_READ:
            at, shape.root = &self._wkb[self._offsets[row]], LEFT_TO_GEOS
            self._wholes.clear()
            if self._read(
                &at, &self._wkb[self._offsets[row + 1]], &shape.vertex_count
            ) and self._wholes.size():
                shape.root = self._group(0, self._wholes.size())
                if _magnitude(self._nodes[shape.root].box) > LARGEST:
                    shape.root = LEFT_TO_GEOS
        return shape.root

    cdef int _read(self, const uint8_t **at, const uint8_t *end, int32_t *vertex_count) except -1 nogil:
        """Make a tree of each line and ring. False for what is not little-endian, 2-D and of one kind."""
        if end - at[0] < 9 or at[0][0] != 1:
            return False
        at[0] += 1
        cdef uint32_t kind = _number(at, end), part, count
        cdef int32_t whole
        if not POINT <= kind < COLLECTION:
            return False
        for part in range(_number(at, end) if kind > LINE else 1):
            if kind > POLYGON:
                if not self._read(at, end, vertex_count):
                    return False
                continue
            count = 1 if kind == POINT else _number(at, end)
            if count == 0 or end - at[0] < <int64_t>count * VERTEX_BYTES:
                return False
            whole = self._run(at[0], count)
            self._nodes[whole].is_whole = True
            self._nodes[whole].area_sign = 0 if kind != POLYGON else -1 if part else 1
            self._wholes.push_back(pair[double, int32_t](0, whole))
            at[0] += <int64_t>count * VERTEX_BYTES
            vertex_count[0] += count
        return True

    cdef int32_t _run(self, const uint8_t *vertices, Py_ssize_t count) except -1 nogil:
        cdef Py_ssize_t number, half = (count + LEAF_SEGMENTS - 2) // LEAF_SEGMENTS // 2 * LEAF_SEGMENTS
        cdef int32_t first
        if half:
            first = self._run(vertices, half + 1)
            return self._parent(first, self._run(vertices + half * VERTEX_BYTES, count - half))
        cdef Node leaf = Node(Rectangle(Point(0, 0), Point(0, 0)), vertices, 0, 0, count, False, 0)
        leaf.box = _spanning(_vertex(&leaf, 0), _vertex(&leaf, 0))
        for number in range(1, count):
            leaf.box = _union(leaf.box, Rectangle(_vertex(&leaf, number), _vertex(&leaf, number)))
        self._nodes.push_back(leaf)
        return self._nodes.size() - 1

    cdef int32_t _group(self, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
        """One tree over those lines and rings, which are halved along their longer side."""
        cdef Py_ssize_t number, middle = (start + stop) // 2
        cdef Rectangle box = self._nodes[self._wholes[start].second].box
        cdef Point corner
        if stop - start == 1:
            return self._wholes[start].second
        for number in range(start, stop):
            corner = self._nodes[self._wholes[number].second].box.low
            box = _union(box, Rectangle(corner, corner))
        cdef bint is_wide = box.high.x - box.low.x > box.high.y - box.low.y
        for number in range(start, stop):
            corner = self._nodes[self._wholes[number].second].box.low
            self._wholes[number].first = corner.x if is_wide else corner.y
        nth_element(self._wholes.begin() + start, self._wholes.begin() + middle, self._wholes.begin() + stop)
        cdef int32_t first = self._group(start, middle)
        return self._parent(first, self._group(middle, stop))

    cdef int32_t _parent(self, int32_t first, int32_t second) except -1 nogil:
        self._nodes.push_back(
            Node(_union(self._nodes[first].box, self._nodes[second].box), NULL, first, second, 0, False, 0)
        )
        return self._nodes.size() - 1

    cdef int _draw(self, Shape *shape) except -1 nogil:
        """Give the shape a raster of about four cells a vertex, with its outline marked."""
        cdef Rectangle box = self._nodes[shape.root].box
        cdef int side = <int>min(2 * sqrt(shape.vertex_count), 256.0)
        if min(box.high.x - box.low.x, box.high.y - box.low.y) > LEAST_PRODUCT:
            shape.raster, shape.raster_side, shape.origin = self._rasters.size(), side, box.low
            shape.cells_per_unit = Point(side / (box.high.x - box.low.x), side / (box.high.y - box.low.y))
            self._rasters.resize(shape.raster + side * side, NOT_KNOWN)
            _mark_outline(self._nodes.data(), shape.root, shape, &self._rasters[shape.raster])
        return 0

    cdef int _locate(self, Py_ssize_t row, Point point) except -1 nogil:
        """A run of cells that the outline does not enter shares the verdict of any one point in it."""
        if self._is_point(row):
            return MEET if point.x == self._corners[0, row] and point.y == self._corners[1, row] else APART
        if self._root(row) == LEFT_TO_GEOS:
            return UNSURE
        cdef Shape *shape = &self._shapes[row]
        if not _overlap(self._nodes[shape.root].box, Rectangle(point, point)):
            return APART
        cdef int side = shape.raster_side
        if side == 0:
            shape.points_tested += 1
            if shape.points_tested == POINTS_BEFORE_RASTER:
                self._draw(shape)
            return _place_of(self._nodes.data(), shape.root, point)
        cdef int x = _step(point.x, shape.origin.x, shape.cells_per_unit.x, side)
        cdef int y = _step(point.y, shape.origin.y, shape.cells_per_unit.y, side)
        cdef int8_t *cells = &self._rasters[shape.raster + side * y]
        if cells[x] < UNSURE:
            return cells[x]
        cdef Verdict verdict = _place_of(self._nodes.data(), shape.root, point)
        if cells[x] == NOT_KNOWN:
            while x > 0 and cells[x - 1] == NOT_KNOWN:
                x -= 1
            while x < side and cells[x] == NOT_KNOWN:
                cells[x] = verdict
                x += 1
        return verdict

    cdef int _measure(self, Py_ssize_t row) except -1 nogil:
        """The discs round the middle of its box that the outline does not enter, and does not leave."""
        cdef Discs *discs = &self._discs[row]
        discs.inner_square, discs.outer_square = -1, INFINITY
        if self._is_point(row) or self._root(row) == LEFT_TO_GEOS:
            return 0
        cdef const Node *nodes = self._nodes.data()
        cdef int32_t root = self._root(row)
        cdef Rectangle box = nodes[root].box
        cdef double slack = 1e-9 * _magnitude(box) + 1e-140, nearest = INFINITY, farthest = 0
        discs.centre = Point((box.low.x + box.high.x) / 2, (box.low.y + box.high.y) / 2)
        _radii(nodes, root, discs.centre, &nearest, &farthest)
        discs.inner_verdict = _place_of(nodes, root, discs.centre)
        discs.outer_square = (farthest + slack) ** 2
        if nearest > slack and discs.inner_verdict != UNSURE:
            discs.inner_square = (nearest - slack) ** 2
        return 0

    cdef int may_meet(self, Py_ssize_t row, Rectangle box) except -1 nogil:
        if self._is_point(row) or self._root(row) == LEFT_TO_GEOS:
            return True
        return _outline_enters(
            self._nodes.data(), self._root(row), box
        ) or self._locate(row, box.low) != APART


cdef int _verdict(Outlines left, Py_ssize_t i, Outlines right, Py_ssize_t j) except -1 nogil:
    if left._is_point(i):
        return right._locate(j, left._point(i))
    if right._is_point(j):
        return left._locate(i, right._point(j))
    cdef int32_t a = left._root(i), b = right._root(j)
    if a == LEFT_TO_GEOS or b == LEFT_TO_GEOS:
        return UNSURE
    cdef const Node *lefts = left._nodes.data()
    cdef const Node *rights = right._nodes.data()
    cdef Verdict verdict = _starts_inside(lefts, a, rights, b)
    if verdict != MEET:
        verdict = _either(verdict, _starts_inside(rights, b, lefts, a))
    return MEET if verdict == MEET else _either(verdict, _outlines_cross(lefts, a, rights, b))


cdef inline const Node *_top(Outlines shapes, Py_ssize_t row, Node *lone, Point *point) except? NULL nogil:
    """The root of a shape. A point gets the `lone` leaf, whose vertex is kept in `point`."""
    if not shapes._is_point(row):
        if shapes._root(row) == LEFT_TO_GEOS:
            return NULL
        return &shapes._nodes[shapes._root(row)]
    point[0] = shapes._point(row)
    lone[0] = Node(Rectangle(point[0], point[0]), <const uint8_t *>point, 0, 0, 1, True, 0)
    if _magnitude(lone.box) > LARGEST:
        return NULL
    return lone


cdef double _distance(
    Outlines left, Py_ssize_t i, Outlines right, Py_ssize_t j, double limit
) except? -1 nogil:
    if left._is_point(i) and right._is_point(j):
        return _between(left._point(i), right._point(j))
    cdef int verdict = _verdict(left, i, right, j)
    if verdict == MEET:
        return 0
    cdef Node lone
    cdef Point point
    cdef const Node *a = _top(left, i, &lone, &point)
    cdef const Node *b = _top(right, j, &lone, &point)
    if a == NULL or b == NULL:
        return NAN
    cdef double slack = 1e-14 * (_magnitude(a.box) + _magnitude(b.box)), beyond = limit + slack
    cdef Closest closest = Closest(beyond, INFINITY, slack)
    _nearest(left._nodes.data(), a, right._nodes.data(), b, &closest)
    cdef double least = closest.least
    # Of two segments that only rounding tells apart, GEOS may measure either.
    if least < 0 or (least > 0 and (verdict == UNSURE or closest.next - least < slack / 10)):
        return NAN
    return INFINITY if least == beyond and least > limit else least


cdef _check(Outlines left, const int64_t[:] i, Outlines right, const int64_t[:] j):
    cdef Py_ssize_t place, lefts = len(left), rights = len(right)
    cdef bint fits = i.shape[0] == j.shape[0]
    for place in range(i.shape[0] * fits):
        fits &= (0 <= i[place] < lefts) & (0 <= j[place] < rights)
    if not fits:
        raise IndexError("a pair names no row")


cdef object _settled_by_discs(
    Outlines shapes, const int64_t[::1] i, Outlines points, const int64_t[::1] j, int8_t[::1] out
):
    """For many points in few shapes. Gives the other pairs by shape, so that each is fetched once."""
    cdef vector[int64_t] starts = vector[int64_t](len(shapes) + 1)
    cdef int64_t[::1] rest = np.empty(i.shape[0], np.int64), order
    cdef Py_ssize_t place, count = 0
    cdef const Discs *discs
    cdef double x, y, square
    cdef bint is_inside, is_outside
    shapes._discs.resize(len(shapes), Discs(Point(0, 0), NAN, NAN, UNSURE))
    with nogil:
        for place in range(i.shape[0]):
            discs = &shapes._discs[i[place]]
            if isnan(discs.outer_square):
                shapes._measure(i[place])
            x = points._corners[0, j[place]] - discs.centre.x
            y = points._corners[1, j[place]] - discs.centre.y
            square = x * x + y * y
            is_inside, is_outside = square < discs.inner_square, square > discs.outer_square
            out[place], rest[count] = discs.inner_verdict * is_inside, place
            count += not (is_inside | is_outside)
    order = np.empty(count, np.int64)
    with nogil:
        for place in range(count):
            starts[i[rest[place]] + 1] += 1
        for place in range(1, <Py_ssize_t>starts.size()):
            starts[place] += starts[place - 1]
        for place in range(count):
            order[starts[i[rest[place]]]] = rest[place]
            starts[i[rest[place]]] += 1
    return order


def verdicts(Outlines left not None, Outlines right not None, const int64_t[::1] i, const int64_t[::1] j):
    _check(left, i, right, j)
    if left._wkb.shape[0] < right._wkb.shape[0]:
        left, right, i, j = right, left, j, i
    found = np.empty(i.shape[0], np.int8)
    cdef int8_t[::1] out = found
    cdef bint has_many_points = right._wkb.shape[0] == 0 and 4 * len(left) < i.shape[0]
    cdef const int64_t[::1] order = (
        _settled_by_discs(left, i, right, j, out) if has_many_points else np.arange(i.shape[0])
    )
    cdef Py_ssize_t turn, place
    with nogil:
        for turn in range(order.shape[0]):
            if turn + PAIRS_AHEAD < order.shape[0]:
                __builtin_prefetch(&j[order[turn + PAIRS_AHEAD]])
                __builtin_prefetch(&i[order[turn + PAIRS_AHEAD]])
                place = order[turn + PAIRS_AHEAD // 2]
                left._fetch(i[place])
                right._fetch(j[place])
            place = order[turn]
            out[place] = _verdict(left, i[place], right, j[place])
    return found


def distances(
    Outlines left not None, Outlines right not None, const int64_t[:] i, const int64_t[:] j, double limit
):
    _check(left, i, right, j)
    found = np.empty(i.shape[0])
    cdef double[::1] out = found
    cdef Py_ssize_t place, ahead, axis
    cdef bint all_points = not (left._wkb.shape[0] or right._wkb.shape[0])
    with nogil:
        if all_points:
            for place in range(i.shape[0]):
                ahead = min(place + POINTS_AHEAD, i.shape[0] - 1)
                for axis in range(2):
                    __builtin_prefetch(&left._corners[axis, i[ahead]])
                    __builtin_prefetch(&right._corners[axis, j[ahead]])
                out[place] = _between(left._point(i[place]), right._point(j[place]))
        else:
            for place in range(i.shape[0]):
                out[place] = _distance(left, i[place], right, j[place], limit)
    return found
