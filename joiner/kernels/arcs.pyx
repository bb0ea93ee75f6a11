"""Shapes on the sphere, from WKB in degrees: their caps, how far apart they are, and which covers which.

A shape's edges go into a tree of balls when it is first asked about. A point is inside if the rings wind
round it. That is known for the antipode of the shape's centre, and changes at each edge on the way
from there.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, M_PI, NAN, atan2, ceil, cos, fabs, floor, hypot, isnan, rint, sin, sqrt, tan
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy
from libcpp.algorithm cimport fill, sort
from libcpp.deque cimport deque
from libcpp.vector cimport vector

cpdef enum Edges:
    GREAT_CIRCLES = 0
    ORIENTED = 1
    STRAIGHT = 2

cpdef enum Flaw:
    AMBIGUOUS = 1
    WIDE_EDGE = 2
    TOO_LONG = 4

include "vectors.pxi"
include "tracing.pxi"

cpdef enum Coverage:
    NOT_COVERED = 0
    COVERED = 1
    CONTAINED = 2

cdef enum:
    # The codes of WKB
    POINT = 1
    LINE = 2
    POLYGON = 3
    LEAF_EDGES = 8
    # So many vertices are kept besides those that the WKB lists.
    SPARE_VERTICES = 1000000
    # Where a point is
    OUTSIDE = 0
    INSIDE = 1
    ON_RING = 2
    ON_LINE = 4
    AT_END = 8

cdef struct Vertex:
    Vector at
    # What crossing its edge to the left adds to the winding. 0 on a line.
    int8_t winding
    int8_t is_first
    int8_t is_last

cdef struct Node:
    Vector centre
    double radius
    int32_t start
    int32_t stop
    # The first child is the next node. A leaf has 0 here.
    int32_t second

cdef struct Shape:
    int32_t root
    Vector centre
    # The outline is between these distances from the centre.
    double inner_chord
    double outer_chord
    int centre_place
    int antipode_winding
    bint has_area
    int flaws

cdef struct Ray:
    Vector point
    Vector centre
    Vector normal
    # The ray's direction at the point, and at the centre
    Vector ahead
    Vector outward
    int winding
    int place


cdef inline uint32_t _number(const uint8_t **at, const uint8_t *end) except? 0 nogil:
    cdef uint32_t number
    if end - at[0] < 4:
        raise ValueError("the WKB is cut short")
    memcpy(&number, at[0], 4)
    at[0] += 4
    return number


cdef inline int _append(vector[uint8_t] &written, const void *source, size_t size) except -1 nogil:
    written.resize(written.size() + size)
    memcpy(&written[written.size() - size], source, size)
    return 0


@cython.final
cdef class Arcs:
    cdef const uint8_t[::1] _wkb
    cdef const int64_t[::1] _offsets
    cdef const double[:, ::1] _points
    cdef vector[int32_t] _numbers
    cdef deque[Shape] _shapes
    cdef vector[Vertex] vertices
    cdef vector[Node] nodes
    cdef Edges _edges
    cdef bint has_forgotten
    # Of the shape that is being read: one line or ring, and each ring's area if the map tells it, or else NaN
    cdef vector[Corner] _path
    cdef vector[double] _map_areas

    def __init__(self, wkb, offsets, points, Edges edges=GREAT_CIRCLES):
        self._wkb, self._offsets, self._points, self._edges = wkb, offsets, points, edges
        if self._points.shape[0] != 3 or self._offsets.shape[0] != self._points.shape[1] + 1:
            raise ValueError("the columns differ in length")
        self._numbers.assign(self._points.shape[1], -1)

    def __len__(self):
        return self._points.shape[1]

    def caps(self):
        centres, anchors = np.array(self._points), np.array(self._points)
        chords, flaws = np.zeros(len(self)), np.zeros(len(self), np.uint8)
        cdef double[:, ::1] centre = centres, anchor = anchors
        cdef double[::1] chord = chords
        cdef uint8_t[::1] flaw = flaws
        cdef const Shape *shape
        cdef Vector first, middle
        cdef Py_ssize_t row
        with nogil:
            for row in range(chord.shape[0]):
                if not self.is_point(row):
                    self.make_room(row)
                    shape = self.shape(row)
                    first = self.vertices[self.nodes[shape.root].start].at
                    middle = shape.centre
                    centre[0, row], centre[1, row], centre[2, row] = middle.x, middle.y, middle.z
                    anchor[0, row], anchor[1, row], anchor[2, row] = first.x, first.y, first.z
                    chord[row], flaw[row] = shape.outer_chord, shape.flaws
        return centres, chords, anchors, flaws

    def oriented_wkb(self):
        offsets = np.zeros(len(self) + 1, np.int64)
        cdef int64_t[::1] offset = offsets
        cdef vector[uint8_t] written
        cdef const uint8_t *at
        cdef int32_t root, vertex
        cdef Py_ssize_t row
        with nogil:
            for row in range(offset.shape[0] - 1):
                if not self.is_point(row):
                    self.make_room(row)
                    root = self.shape(row).root
                    vertex = self.nodes[root].start
                    at = &self._wkb[self._offsets[row]]
                    self._write(&at, at + self._offsets[row + 1] - self._offsets[row], &vertex, written)
                offset[row + 1] = written.size()
        return np.frombuffer((<char *>written.data())[:written.size()], np.uint8), offsets

    cdef void make_room(self, Py_ssize_t row) noexcept nogil:
        """Before a row is read, forget the others if straight edges have made them outgrow their WKB."""
        if self._numbers[row] >= 0 or self.is_point(row):
            return
        cdef size_t listed = self._wkb.shape[0] // sizeof(Corner) + 2 * self._numbers.size()
        if self.vertices.size() > listed + SPARE_VERTICES:
            self.vertices.clear()
            self.nodes.clear()
            self._shapes.clear()
            fill(self._numbers.begin(), self._numbers.end(), -1)
            self.has_forgotten = True

    cdef inline bint is_point(self, Py_ssize_t row) noexcept nogil:
        return self._offsets[row] == self._offsets[row + 1]

    cdef inline Vector point(self, Py_ssize_t row) noexcept nogil:
        return Vector(self._points[0, row], self._points[1, row], self._points[2, row])

    cdef inline int32_t edge_count(self, const Shape *shape) noexcept nogil:
        return self.nodes[shape.root].stop - self.nodes[shape.root].start

    cdef const Shape *shape(self, Py_ssize_t row) except NULL nogil:
        cdef int32_t root, start = self.vertices.size()
        cdef const uint8_t *at
        cdef Tracing tracing = Tracing(self._edges, 0, 0)
        if self._numbers[row] < 0:
            self._map_areas.clear()
            if self.is_point(row):
                self.vertices.push_back(Vertex(self.point(row), 0, True, False))
                self.vertices.push_back(Vertex(self.point(row), 0, False, True))
            else:
                at = &self._wkb[self._offsets[row]]
                self._read(&at, at + self._offsets[row + 1] - self._offsets[row], &tracing)
            if start == <int32_t>self.vertices.size():
                with gil:
                    raise ValueError("the shape is empty")
            root = self._build(start, self.vertices.size() - 1)
            self._shapes.push_back(self._measured(root, tracing.flaws))
            self._numbers[row] = self._shapes.size() - 1
        return &self._shapes[self._numbers[row]]

    cdef int _read(self, const uint8_t **at, const uint8_t *end, Tracing *tracing) except -1 nogil:
        """Little-endian and 2-D. Until a ring is measured, its winding is 1 for a shell and -1 for a hole."""
        at[0] += 1
        cdef uint32_t kind = _number(at, end), part, count
        cdef size_t number
        cdef double lon, lat
        cdef bint is_on_map
        cdef Vertex vertex
        for part in range(_number(at, end) if kind > LINE else 1):
            if kind > POLYGON:
                self._read(at, end, tracing)
                continue
            count = 1 if kind == POINT else _number(at, end)
            if end - at[0] < 16 * <int64_t>count:
                raise ValueError("the WKB is cut short")
            vertex.winding, vertex.is_last = 0 if kind != POLYGON else -1 if part else 1, False
            is_on_map = _trace(at[0], count, kind == POLYGON, tracing, self._path)
            at[0] += sizeof(Corner) * count
            if kind == POLYGON and count:
                self._map_areas.push_back(_area_to_left(self._path) if is_on_map else NAN)
            for number in range(self._path.size()):
                lon, lat = self._path[number].lon_deg * RADIANS, self._path[number].lat_deg * RADIANS
                vertex.at = Vector(cos(lat) * cos(lon), cos(lat) * sin(lon), sin(lat))
                vertex.is_first = number == 0
                self.vertices.push_back(vertex)
            if count == 1:
                vertex.is_first = False
                self.vertices.push_back(vertex)
            if count:
                self.vertices[self.vertices.size() - 1].is_last = True
        return 0

    cdef int _write(
        self, const uint8_t **at, const uint8_t *end, int32_t *vertex, vector[uint8_t] &written
    ) except -1 nogil:
        """Copy the WKB that `_read` has read, with the vertices that it made. They begin at `vertex`."""
        cdef const uint8_t *header = at[0]
        at[0] += 1
        cdef uint32_t kind = _number(at, end), parts = _number(at, end) if kind > LINE else 1, count, number
        cdef int32_t first
        cdef bint is_reversed
        cdef Vector point
        cdef Corner corner
        _append(written, header, at[0] - header)
        for _ in range(parts):
            if kind > POLYGON:
                self._write(at, end, vertex, written)
                continue
            count, first = 1 if kind == POINT else _number(at, end), vertex[0]
            at[0] += sizeof(Corner) * count
            if count:
                while not self.vertices[vertex[0]].is_last:
                    vertex[0] += 1
                vertex[0] += 1
            if kind != POINT:
                count = vertex[0] - first
                _append(written, &count, sizeof(count))
            for number in range(count):
                is_reversed = self.vertices[first].winding < 0
                point = self.vertices[first + (count - 1 - number if is_reversed else number)].at
                corner.lon_deg = atan2(point.y, point.x) / RADIANS
                corner.lat_deg = atan2(point.z, hypot(point.x, point.y)) / RADIANS
                _append(written, &corner, sizeof(corner))
        return 0

    cdef int32_t _build(self, int32_t start, int32_t stop) except -1 nogil:
        """A node of the edges that begin at those vertices."""
        cdef int32_t edge, second, number = self.nodes.size()
        cdef const Vertex *vertices = self.vertices.data()
        cdef Vector at, low = vertices[start].at, high = low
        cdef double farthest = 0, longest = 0
        for edge in range(start, stop + 1):
            at = vertices[edge].at
            low = Vector(min(low.x, at.x), min(low.y, at.y), min(low.z, at.z))
            high = Vector(max(high.x, at.x), max(high.y, at.y), max(high.z, at.z))
        cdef Vector centre = _mixed(low, 0.5, high, 0.5)
        for edge in range(start, stop + 1):
            at = _minus(vertices[edge].at, centre)
            farthest = max(farthest, _dot(at, at))
            if edge < stop and not vertices[edge].is_last:
                at = _minus(vertices[edge + 1].at, vertices[edge].at)
                longest = max(longest, _dot(at, at))
        # An arc rises from its chord by at most a quarter of the chord's square.
        self.nodes.push_back(Node(centre, sqrt(farthest) + longest / 4 + 2 * TOUCHING, start, stop, 0))
        if stop - start > LEAF_EDGES:
            self._build(start, (start + stop) // 2)
            second = self._build((start + stop) // 2, stop)
            self.nodes[number].second = second
        return number

    cdef Shape _measured(self, int32_t root, int flaws) noexcept nogil:
        cdef Vertex *vertices = self.vertices.data()
        cdef Node node = self.nodes[root]
        cdef Shape shape = Shape(root, vertices[node.start].at, -1, 0, OUTSIDE, 0, False, flaws)
        cdef int32_t edge, first = 0, ring = 0
        cdef double nearest = INFINITY
        if _length(node.centre) > 0.01:
            shape.centre = _unit(node.centre)
        for edge in range(node.start, node.stop + 1):
            shape.outer_chord = max(shape.outer_chord, _chord(shape.centre, vertices[edge].at) + 2 * TOUCHING)
        if shape.outer_chord > 1.41:
            # A cap beyond a hemisphere need not hold the edges. An odd centre has none at its antipode.
            shape.centre, shape.outer_chord = _unit(Vector(0.3779, -0.6121, 0.6947)), 2.1
        for edge in range(node.start, node.stop + 1):
            if vertices[edge].is_first:
                first = edge
            if not vertices[edge].is_last:
                if _length(_mixed(vertices[edge].at, 1, vertices[edge + 1].at, 1)) < 1e-9:
                    shape.flaws |= AMBIGUOUS
            elif vertices[edge].winding:
                self._choose_side(&shape, first, edge, self._map_areas[ring])
                ring += 1
        if shape.antipode_winding:
            # The area lies outside the cap that holds the outline.
            shape.outer_chord = 2.1
        shape.centre_place = self.place(&shape, shape.centre)
        self.nearest(root, shape.centre, shape.centre, &nearest)
        shape.inner_chord = nearest - 2 * TOUCHING
        return shape

    cdef void _choose_side(self, Shape *shape, int32_t first, int32_t last, double map_area) noexcept nogil:
        """Settle which side a ring encloses: set its vertices' winding, and add to that of the antipode."""
        cdef Vertex *vertices = self.vertices.data()
        cdef int role = vertices[first].winding, round_antipode
        cdef int32_t edge
        cdef bint encloses_left
        # This is the area of the side without the antipode, and is positive if that is on the left.
        cdef double area = 0, length = 0
        for edge in range(first, last):
            area += _triangle_area(shape.centre, vertices[edge].at, vertices[edge + 1].at)
            length += _chord(vertices[edge].at, vertices[edge + 1].at)
        if not isnan(map_area):
            encloses_left = map_area >= 0
            round_antipode = <int>rint((map_area - area) / (4 * M_PI)) * (1 if encloses_left else -1)
        elif self._edges == ORIENTED and fabs(area) > TOUCHING * length:
            encloses_left = role > 0
            round_antipode = (area > 0) != encloses_left
        elif self._edges == ORIENTED:
            # A ring with no width is nothing, unless it runs from pole to pole and back round the whole map.
            encloses_left, round_antipode = role > 0, length > 5.6
        else:
            round_antipode = fabs(area) > 2 * M_PI
            encloses_left = (area < 0) == round_antipode
            if fabs(fabs(area) - 2 * M_PI) < 1e-9:
                shape.flaws |= AMBIGUOUS
        shape.has_area = True
        shape.antipode_winding += role * round_antipode
        for edge in range(first, last + 1):
            vertices[edge].winding = role if encloses_left else -role

    cdef int place(self, const Shape *shape, Vector point) noexcept nogil:
        cdef double chord = _chord(point, shape.centre)
        if chord > shape.outer_chord:
            return OUTSIDE
        if chord < shape.inner_chord:
            return shape.centre_place
        cdef Vector normal = _normal(shape.centre, point)
        cdef Ray ray = Ray(
            point, shape.centre, normal, _cross(normal, point), _cross(normal, shape.centre),
            shape.antipode_winding, OUTSIDE
        )
        self._cast(shape.root, &ray)
        return ray.place | (INSIDE if ray.winding and not ray.place & ON_RING else OUTSIDE)

    cdef void _cast(self, int32_t number, Ray *ray) noexcept nogil:
        """Along the way from the point to the antipode of the centre."""
        cdef const Node *node = &self.nodes[number]
        cdef Vector a = _minus(node.centre, ray.point), b, crossing
        cdef double of_a, of_b
        cdef int32_t edge
        if fabs(_dot(ray.normal, a)) > node.radius or _dot(ray.ahead, a) < -node.radius:
            return
        if node.second:
            self._cast(number + 1, ray)
            self._cast(node.second, ray)
            return
        for edge in range(node.start, node.stop):
            a, b = self.vertices[edge].at, self.vertices[edge + 1].at
            of_a, of_b = _dot(ray.normal, _minus(a, ray.point)), _dot(ray.normal, _minus(b, ray.point))
            if self.vertices[edge].is_last or min(of_a, of_b) > TOUCHING or max(of_a, of_b) < -TOUCHING:
                continue
            if _to_edge(ray.point, a, b) <= TOUCHING:
                ray.place |= ON_RING if self.vertices[edge].winding else ON_LINE
                if self.vertices[edge].is_first and _chord(a, ray.point) <= TOUCHING:
                    ray.place ^= AT_END
                if self.vertices[edge + 1].is_last and _chord(b, ray.point) <= TOUCHING:
                    ray.place ^= AT_END
            elif (of_a < 0) != (of_b < 0):
                crossing = _mixed(_minus(a, ray.point), fabs(of_b), _minus(b, ray.point), fabs(of_a))
                if _dot(crossing, ray.ahead) > 0 and _dot(
                    _mixed(_minus(a, ray.centre), fabs(of_b), _minus(b, ray.centre), fabs(of_a)), ray.outward
                ) > 0:
                    ray.winding += self.vertices[edge].winding * (1 if of_a < 0 else -1)

    cdef inline double _gap(self, int32_t number, Vector a, Vector b) noexcept nogil:
        """No more than the distance from an edge to those under a node."""
        cdef const Node *node = &self.nodes[number]
        return _chord(node.centre, _mixed(a, 0.5, b, 0.5)) - node.radius - _chord(a, b) / 2

    cdef void nearest(self, int32_t number, Vector a, Vector b, double *least) noexcept nogil:
        cdef const Node *node = &self.nodes[number]
        cdef int32_t edge, near = number + 1, far = node.second
        if least[0] <= TOUCHING or self._gap(number, a, b) > least[0]:
            return
        if node.second:
            if self._gap(far, a, b) < self._gap(near, a, b):
                near, far = far, near
            self.nearest(near, a, b, least)
            self.nearest(far, a, b, least)
            return
        for edge in range(node.start, node.stop):
            if not self.vertices[edge].is_last:
                least[0] = min(
                    least[0], _between_edges(a, b, self.vertices[edge].at, self.vertices[edge + 1].at)
                )

    cdef int touching(self, int32_t number, Vector a, Vector b, vector[int32_t] &edges) except -1 nogil:
        cdef const Node *node = &self.nodes[number]
        cdef int32_t edge
        if self._gap(number, a, b) > 0:
            return 0
        if node.second:
            self.touching(number + 1, a, b, edges)
            return self.touching(node.second, a, b, edges)
        for edge in range(node.start, node.stop):
            if not self.vertices[edge].is_last:
                if _between_edges(a, b, self.vertices[edge].at, self.vertices[edge + 1].at) <= TOUCHING:
                    edges.push_back(edge)
        return 0


include "covering.pxi"
include "orienting.pxi"


cdef bint _starts_inside(Arcs owners, int32_t number, Arcs others, const Shape *other) noexcept nogil:
    """Whether a line or ring under a node of one shape's tree starts in the other's area."""
    cdef const Node *node = &owners.nodes[number]
    cdef int32_t edge
    if not other.has_area or _chord(node.centre, other.centre) > node.radius + other.outer_chord:
        return False
    if node.second:
        return _starts_inside(owners, number + 1, others, other) or _starts_inside(
            owners, node.second, others, other
        )
    for edge in range(node.start, node.stop):
        if owners.vertices[edge].is_first and others.place(other, owners.vertices[edge].at) != OUTSIDE:
            return True
    return False


cdef double _chord_between(Arcs left, Py_ssize_t i, Arcs right, Py_ssize_t j, double limit) except -1 nogil:
    if left.is_point(i) and right.is_point(j):
        return _chord(left.point(i), right.point(j))
    if left.is_point(i):
        return _chord_between(right, j, left, i, limit)
    cdef const Shape *a = left.shape(i)
    cdef const Shape *b
    cdef double beyond = limit + 2 * TOUCHING, least = beyond
    cdef int32_t edge
    if right.is_point(j):
        if left.place(a, right.point(j)) != OUTSIDE:
            return 0
        if limit:
            left.nearest(a.root, right.point(j), right.point(j), &least)
        return least if least < beyond else INFINITY
    b = right.shape(j)
    if _chord(a.centre, b.centre) > a.outer_chord + b.outer_chord + beyond:
        return INFINITY
    if left.edge_count(a) < right.edge_count(b):
        return _chord_between(right, j, left, i, limit)
    if _starts_inside(right, b.root, left, a) or _starts_inside(left, a.root, right, b):
        return 0
    for edge in range(right.nodes[b.root].start, right.nodes[b.root].stop):
        if not right.vertices[edge].is_last:
            left.nearest(a.root, right.vertices[edge].at, right.vertices[edge + 1].at, &least)
    return least if least < beyond else INFINITY


cdef _check(Arcs left, i, Arcs right, j):
    for side, rows in [(left, i), (right, j)]:
        if len(rows) != len(i) or (len(rows) and not 0 <= rows.min() <= rows.max() < len(side)):
            raise IndexError("a pair names no row")


cdef _order_of_pairs(Arcs left, i, Arcs right, j):
    """A side that cannot keep all its shapes is taken row by row, so that it reads each once."""
    if left.has_forgotten or right.has_forgotten:
        return np.argsort(i if left.has_forgotten else j, kind="stable")
    return np.arange(len(i))


def chords(Arcs left not None, Arcs right not None, left_rows, right_rows, const double[:] limits):
    _check(left, left_rows, right, right_rows)
    if limits.shape[0] != len(left_rows):
        raise ValueError("the columns differ in length")
    found = np.empty(len(left_rows))
    cdef const int64_t[:] i = left_rows, j = right_rows
    cdef const int64_t[::1] order = _order_of_pairs(left, left_rows, right, right_rows)
    cdef double[::1] out = found
    cdef Py_ssize_t turn, place
    with nogil:
        for turn in range(order.shape[0]):
            place = order[turn]
            left.make_room(i[place])
            right.make_room(j[place])
            out[place] = _chord_between(left, i[place], right, j[place], limits[place])
            out[place] *= out[place] > TOUCHING
    return found


def coverages(Arcs outers not None, Arcs inners not None, outer_rows, inner_rows):
    _check(outers, outer_rows, inners, inner_rows)
    found = np.empty(len(outer_rows), np.int8)
    cdef const int64_t[:] i = outer_rows, j = inner_rows
    cdef const int64_t[::1] order = _order_of_pairs(outers, outer_rows, inners, inner_rows)
    cdef int8_t[::1] out = found
    cdef Py_ssize_t turn, place
    with nogil:
        for turn in range(order.shape[0]):
            place = order[turn]
            outers.make_room(i[place])
            inners.make_room(j[place])
            out[place] = _coverage(outers, i[place], inners, j[place])
    return found
