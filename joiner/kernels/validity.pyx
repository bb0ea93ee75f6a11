"""Which planar shapes are plainly valid, straight from their WKB.

A shape passes only where floating point is certain that it is valid. The rest is left to GEOS, which includes
valid shapes whose rings touch.
"""

import numpy as np

cimport cython
from libc.math cimport fabs, sqrt
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from joiner.kernels.outlines cimport Node, Point, Rectangle

cdef enum:
    # The codes of WKB
    POINT = 1
    LINE = 2
    POLYGON = 3
    MULTIPOLYGON = 6
    COLLECTION = 7
    VERTEX_BYTES = 16
    LEAF_EDGES = 8
    # A shape that takes more steps than this for each edge is left to GEOS, so that time stays linear.
    MOST_STEPS_PER_EDGE = 100
    MOST_NESTING = 100

# Products of differences neither overflow nor lose digits to underflow between these.
cdef double LARGEST = 1e100, LEAST_PRODUCT = 1e-280

include "segments.pxi"

cdef struct Reader:
    const uint8_t *at
    const uint8_t *end

cdef struct Vertices:
    const uint8_t *data
    Py_ssize_t count

cdef struct Edge:
    Point start
    Point stop
    # The number of the edge that follows it in its ring
    Py_ssize_t following

cdef struct Run:
    # Consecutive edges. A run of more than LEAF_EDGES has two halves, which are runs too.
    Py_ssize_t start
    Py_ssize_t stop
    Rectangle box
    Py_ssize_t first_half
    Py_ssize_t second_half

cdef struct Ring:
    Py_ssize_t run
    # The number of its polygon's shell, which for a shell is its own
    Py_ssize_t shell


cdef inline Point _point(Vertices vertices, Py_ssize_t number) noexcept nogil:
    cdef Point point
    memcpy(&point, vertices.data + VERTEX_BYTES * number, VERTEX_BYTES)
    return point


cdef inline bint _same(Point a, Point b) noexcept nogil:
    return a.x == b.x and a.y == b.y


cdef inline uint32_t _read_number(Reader *reader) noexcept nogil:
    """0 at the end of the bytes, which is no kind of shape and too few of anything."""
    cdef uint32_t number = 0
    if reader.end - reader.at >= 4:
        memcpy(&number, reader.at, 4)
        reader.at += 4
    return number


cdef inline uint32_t _read_kind(Reader *reader) noexcept nogil:
    """0 for a shape that is not little-endian."""
    if reader.at == reader.end or reader.at[0] != 1:
        return 0
    reader.at += 1
    return _read_number(reader)


cdef inline Vertices _read_vertices(Reader *reader, Py_ssize_t count) noexcept nogil:
    """None of them, if one is missing or has a coordinate that is too large or no number."""
    cdef Vertices vertices = Vertices(reader.at, count)
    cdef Py_ssize_t number
    cdef bint are_moderate = True
    if reader.end - reader.at < count * VERTEX_BYTES:
        return Vertices(NULL, 0)
    reader.at += count * VERTEX_BYTES
    for number in range(count):
        are_moderate &= fabs(_point(vertices, number).x) + fabs(_point(vertices, number).y) <= LARGEST
    return vertices if are_moderate else Vertices(NULL, 0)


cdef inline bint _has_length(Vertices line) noexcept nogil:
    cdef Py_ssize_t number
    for number in range(1, line.count):
        if not _same(_point(line, 0), _point(line, number)):
            return True
    return False


cdef inline bint _is_star_shaped(Vertices ring) noexcept nogil:
    """Whether the ring goes once round its mean vertex and never turns back, so that it cannot meet itself.

    One pass thus settles triangles, boxes and most rounded shapes.
    """
    cdef Point centre = Point(0, 0), start, stop
    cdef Py_ssize_t number, edges = ring.count - 1, turns = 0, rounds = 0
    for number in range(edges):
        start = _point(ring, number)
        centre = Point(centre.x + start.x, centre.y + start.y)
    centre = Point(centre.x / edges, centre.y / edges)
    for number in range(edges):
        start, stop = _point(ring, number), _point(ring, number + 1)
        turns += _side(start, stop, centre)
        rounds += (start.y <= centre.y) & (centre.y < stop.y)
    return rounds == 1 and (turns == edges or turns == -edges)


cdef inline bint _is_between(double before, double value, double after) noexcept nogil:
    return before < value < after or after < value < before


cdef inline bint _may_fold_back(Point before, Point corner, Point after) noexcept nogil:
    if _is_between(before.x, corner.x, after.x) or _is_between(before.y, corner.y, after.y):
        return False
    return _side(before, after, corner) == 0


cdef inline bint _may_meet(const Edge *a, const Edge *b) noexcept nogil:
    return (
        _overlap(_spanning(a.start, a.stop), _spanning(b.start, b.stop))
        and _side(a.start, a.stop, b.start) * _side(a.start, a.stop, b.stop) <= 0
        and _side(b.start, b.stop, a.start) * _side(b.start, b.stop, a.stop) <= 0
    )


@cython.final
cdef class _Checker:
    """Holds the rings of one polygon or multipolygon at a time. Each test is false in any doubt."""

    cdef vector[Edge] edges
    cdef vector[Run] runs
    cdef vector[Ring] rings
    cdef Py_ssize_t steps_left

    cdef int is_valid(self, Reader *reader, int nesting) except -1 nogil:
        cdef uint32_t kind = _read_kind(reader), members, _
        if kind == POINT:
            return _read_vertices(reader, 1).count == 1
        if kind == LINE:
            return _has_length(_read_vertices(reader, _read_number(reader)))
        if kind == POLYGON:
            return self._are_valid_polygons(reader, 1, False)
        members = _read_number(reader)
        if members == 0 or not POLYGON < kind <= COLLECTION or nesting > MOST_NESTING:
            return False
        if kind == MULTIPOLYGON:
            return self._are_valid_polygons(reader, members, True)
        for _ in range(members):
            if not self.is_valid(reader, nesting + 1):
                return False
        return True

    cdef int _are_valid_polygons(self, Reader *reader, uint32_t polygons, bint have_headers) except -1 nogil:
        cdef uint32_t rings, _polygon, _ring
        cdef Py_ssize_t shell, number
        cdef Vertices ring
        self.edges.clear()
        self.runs.clear()
        self.rings.clear()
        for _polygon in range(polygons):
            if have_headers and _read_kind(reader) != POLYGON:
                return False
            rings, shell = _read_number(reader), self.rings.size()
            if rings == 0:
                return False
            for _ring in range(rings):
                ring = _read_vertices(reader, _read_number(reader))
                if ring.count < 4 or not _same(_point(ring, 0), _point(ring, ring.count - 1)):
                    return False
                if polygons == rings == 1 and _is_star_shaped(ring):
                    return True
                if not self._add_ring(ring, shell):
                    return False
        self.steps_left = MOST_STEPS_PER_EDGE * self.edges.size()
        for number in range(<Py_ssize_t>self.rings.size()):
            if not (self._is_simple(self.rings[number].run) and self._is_in_its_place(number)):
                return False
        return True

    cdef int _add_ring(self, Vertices ring, Py_ssize_t shell) except -1 nogil:
        """False if it has too few edges, or one may run back along the one before. Repeats are dropped."""
        cdef Py_ssize_t number, first = self.edges.size()
        cdef const Edge *edge
        for number in range(ring.count - 1):
            if not _same(_point(ring, number), _point(ring, number + 1)):
                self.edges.push_back(
                    Edge(_point(ring, number), _point(ring, number + 1), self.edges.size() + 1)
                )
        cdef Py_ssize_t stop = self.edges.size()
        if stop - first < 3:
            return False
        self.edges[stop - 1].following = first
        for number in range(first, stop):
            edge = &self.edges[number]
            if _may_fold_back(edge.start, edge.stop, self.edges[edge.following].stop):
                return False
        self.rings.push_back(Ring(self._add_run(first, stop), shell))
        return True

    cdef Py_ssize_t _add_run(self, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
        cdef Run run = Run(start, stop, _spanning(self.edges[start].start, self.edges[start].stop), -1, -1)
        cdef Py_ssize_t number
        if stop - start > LEAF_EDGES:
            run.first_half = self._add_run(start, (start + stop) // 2)
            run.second_half = self._add_run((start + stop) // 2, stop)
            run.box = _union(self.runs[run.first_half].box, self.runs[run.second_half].box)
        else:
            for number in range(start + 1, stop):
                run.box = _union(run.box, Rectangle(self.edges[number].stop, self.edges[number].stop))
        self.runs.push_back(run)
        return self.runs.size() - 1

    cdef bint _is_simple(self, Py_ssize_t number) noexcept nogil:
        """Whether only neighbouring edges of the run meet."""
        cdef const Run *run = &self.runs[number]
        if run.first_half < 0:
            return self._are_edges_apart(run, run)
        return (
            self._is_simple(run.first_half)
            and self._is_simple(run.second_half)
            and self._are_runs_apart(run.first_half, run.second_half)
        )

    cdef bint _are_runs_apart(self, Py_ssize_t earlier, Py_ssize_t later) noexcept nogil:
        cdef const Run *a = &self.runs[earlier]
        cdef const Run *b = &self.runs[later]
        self.steps_left -= 1
        if self.steps_left < 0:
            return False
        if not _overlap(a.box, b.box):
            return True
        if a.first_half < 0 and b.first_half < 0:
            return self._are_edges_apart(a, b)
        if a.stop - a.start > b.stop - b.start:
            return self._are_runs_apart(a.first_half, later) and self._are_runs_apart(a.second_half, later)
        return self._are_runs_apart(earlier, b.first_half) and self._are_runs_apart(earlier, b.second_half)

    cdef bint _are_edges_apart(self, const Run *earlier, const Run *later) noexcept nogil:
        cdef const Edge *edges = self.edges.data()
        cdef Py_ssize_t i, j
        for i in range(earlier.start, earlier.stop):
            if not _overlap(_spanning(edges[i].start, edges[i].stop), later.box):
                continue
            for j in range(max(later.start, i + 1), later.stop):
                if edges[i].following != j and edges[j].following != i and _may_meet(&edges[i], &edges[j]):
                    return False
        return True

    cdef bint _is_in_its_place(self, Py_ssize_t number) noexcept nogil:
        """Whether a ring meets no later one, and lies as it should among the others.

        A hole lies in its shell and in none of that shell's other holes. A shell lies in no other polygon.
        """
        cdef Ring ring = self.rings[number], other
        cdef Point vertex = self.edges[self.runs[ring.run].start].start
        cdef bint is_hole = ring.shell != number, is_in_doubt = False, is_of_same_polygon
        cdef Py_ssize_t other_number, depth = 0
        for other_number in range(<Py_ssize_t>self.rings.size()):
            other = self.rings[other_number]
            if other_number > number and not self._are_runs_apart(ring.run, other.run):
                return False
            is_of_same_polygon = other.shell == ring.shell
            if other_number == number or is_of_same_polygon != is_hole:
                continue
            if _overlap(self.runs[other.run].box, Rectangle(vertex, vertex)):
                if self._crossings(other.run, vertex, &is_in_doubt) % 2:
                    depth += 1 if other.shell == other_number else -1
        return depth == (1 if is_hole else 0) and not is_in_doubt

    cdef Py_ssize_t _crossings(self, Py_ssize_t number, Point point, bint *is_in_doubt) noexcept nogil:
        """How many edges of the run cross the ray from the point towards greater x."""
        cdef const Run *run = &self.runs[number]
        cdef const Edge *edge
        cdef Py_ssize_t edge_number, count = 0
        cdef int side
        self.steps_left -= 1
        if not run.box.low.y <= point.y < run.box.high.y or run.box.high.x < point.x:
            return 0
        if run.first_half >= 0:
            count = self._crossings(run.first_half, point, is_in_doubt)
            return count + self._crossings(run.second_half, point, is_in_doubt)
        for edge_number in range(run.start, run.stop):
            edge = &self.edges[edge_number]
            if (edge.start.y > point.y) != (edge.stop.y > point.y):
                side = _side(edge.start, edge.stop, point)
                is_in_doubt[0] |= side == 0
                count += (side > 0) == (edge.stop.y > edge.start.y)
        return count


def plainly_valid(const uint8_t[::1] wkb, const int64_t[::1] offsets):
    cdef Py_ssize_t row, rows = offsets.shape[0] - 1
    for row in range(rows):
        if not 0 <= offsets[row] <= offsets[row + 1] <= wkb.shape[0]:
            raise IndexError("a range lies outside the bytes")
    found = np.ones(rows, bool)
    cdef uint8_t[::1] out = found.view(np.uint8)
    cdef _Checker checker = _Checker()
    cdef Reader reader
    with nogil:
        for row in range(rows):
            if offsets[row] < offsets[row + 1]:
                reader = Reader(&wkb[0] + offsets[row], &wkb[0] + offsets[row + 1])
                out[row] = checker.is_valid(&reader, 0)
    return found
