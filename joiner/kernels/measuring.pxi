# Distances to outlines. Part of outlines.pyx.


cdef inline double _between(Point a, Point b) noexcept nogil:
    return sqrt((a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y))


cdef inline double _to_segment(Point point, Point a, Point b) noexcept nogil:
    """Rounded at each step as GEOS does, so that it does not matter which of the two measures a pair."""
    cdef double x = b.x - a.x, y = b.y - a.y, square = x * x + y * y
    if x == 0 and y == 0:
        return _between(point, a)
    if square < LEAST_PRODUCT:
        return -INFINITY
    cdef double along = ((point.x - a.x) * x + (point.y - a.y) * y) / square
    if along <= 0 or along >= 1:
        return _between(point, a if along <= 0 else b)
    return fabs(((a.y - point.y) * x - (a.x - point.x) * y) / square) * sqrt(square)


cdef struct Closest:
    double least
    # The least of the distances that are greater than that
    double next
    double slack


cdef inline void _from_vertices(const Node *leaf, const Node *other, Closest *closest) noexcept nogil:
    cdef int i, j
    cdef double apart
    for i in range(leaf.count):
        for j in range(_segments(other)):
            apart = _to_segment(_vertex(leaf, i), _vertex(other, j), _vertex(other, j + 1))
            if apart < closest.next and apart != closest.least:
                closest.least, closest.next = min(apart, closest.least), max(apart, closest.least)


cdef void _nearest(
    const Node *nodes, const Node *node, const Node *others, const Node *other, Closest *closest
) noexcept nogil:
    """Between outlines that do not cross."""
    if node.vertices and other.vertices:
        _from_vertices(node, other, closest)
        _from_vertices(other, node, closest)
        return
    if node.vertices or (other.vertices == NULL and _size(other.box) > _size(node.box)):
        _nearest(others, other, nodes, node, closest)
        return
    cdef const Node *near = &nodes[node.first]
    cdef const Node *far = &nodes[node.second]
    cdef double near_gap = _gap(near.box, other.box), far_gap = _gap(far.box, other.box)
    if far_gap < near_gap:
        near, far, near_gap, far_gap = far, near, far_gap, near_gap
    if near_gap <= closest.least + closest.slack:
        _nearest(nodes, near, others, other, closest)
    if far_gap <= closest.least + closest.slack:
        _nearest(nodes, far, others, other, closest)


cdef void _radii(
    const Node *nodes, int32_t number, Point centre, double *nearest, double *farthest
) noexcept nogil:
    cdef const Node *node = &nodes[number]
    cdef int vertex
    if node.vertices == NULL:
        _radii(nodes, node.first, centre, nearest, farthest)
        _radii(nodes, node.second, centre, nearest, farthest)
    for vertex in range(node.count):
        nearest[0] = min(nearest[0], _to_segment(centre, _vertex(node, vertex), _vertex(node, vertex + 1)))
        farthest[0] = max(farthest[0], _between(centre, _vertex(node, vertex)))
