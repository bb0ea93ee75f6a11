# Vertices, boxes, and the side of a segment that a point is on. Part of outlines.pyx.


cdef inline Point _vertex(const Node *leaf, Py_ssize_t number) noexcept nogil:
    """A lone point counts as a segment of no length."""
    cdef Point point
    memcpy(&point, leaf.vertices + VERTEX_BYTES * min(number, leaf.count - 1), VERTEX_BYTES)
    return point


cdef inline int _segments(const Node *leaf) noexcept nogil:
    return max(leaf.count - 1, 1)


cdef inline Rectangle _spanning(Point a, Point b) noexcept nogil:
    return Rectangle(Point(min(a.x, b.x), min(a.y, b.y)), Point(max(a.x, b.x), max(a.y, b.y)))


cdef inline Rectangle _union(Rectangle a, Rectangle b) noexcept nogil:
    return Rectangle(_spanning(a.low, b.low).low, _spanning(a.high, b.high).high)


cdef inline bint _overlap(Rectangle a, Rectangle b) noexcept nogil:
    return (a.low.x <= b.high.x) & (b.low.x <= a.high.x) & (a.low.y <= b.high.y) & (b.low.y <= a.high.y)


cdef inline double _gap(Rectangle a, Rectangle b) noexcept nogil:
    cdef double x = max(a.low.x - b.high.x, b.low.x - a.high.x, 0.0)
    cdef double y = max(a.low.y - b.high.y, b.low.y - a.high.y, 0.0)
    return sqrt(x * x + y * y)


cdef inline double _size(Rectangle box) noexcept nogil:
    return (box.high.x - box.low.x) + (box.high.y - box.low.y)


cdef inline int _side(Point a, Point b, Point point) noexcept nogil:
    """1 to the left of the line from a to b, -1 to the right, and 0 where rounding could decide it."""
    cdef double one = (a.x - point.x) * (b.y - point.y), other = (a.y - point.y) * (b.x - point.x)
    cdef double error = 1e-15 * (fabs(one) + fabs(other)) + LEAST_PRODUCT
    return (one - other > error) - (other - one > error)
