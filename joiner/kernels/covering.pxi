# Whether one shape on the sphere covers another. Each outline is cut where the other touches it, so that a
# piece's middle speaks for all of the piece. Where outlines run together, points just beside them decide.

cdef double BESIDE = 100 * TOUCHING

cdef enum:
    # What a walk along an outline has seen
    LEAK = 1
    INTERIOR = 2


cdef bint _is_seam(Arcs arcs, const Shape *shape, Vector point) except -1 nogil:
    """Whether a point on a ring has the area all round it, as where a shape is cut at the antimeridian."""
    cdef vector[int32_t] edges
    cdef int32_t edge
    cdef int side
    cdef double inwards
    cdef Vector a, b, normal, near
    arcs.touching(shape.root, point, point, edges)
    for edge in edges:
        a, b = arcs.vertices[edge].at, arcs.vertices[edge + 1].at
        if _chord(a, b) > 100 * BESIDE:
            normal = _normal(a, b)
            inwards = BESIDE * (10 if _chord(point, a) < _chord(point, b) else -10)
            near = _mixed(point, 1, _cross(normal, point), inwards)
            for side in range(-1, 2, 2):
                if arcs.place(shape, _mixed(near, 1, normal, side * BESIDE)) != INSIDE:
                    return False
    return True


cdef int _seen_at(Arcs arcs, const Shape *shape, Vector point, int place) except -1 nogil:
    if place == OUTSIDE:
        return LEAK
    if place & ON_RING:
        return INTERIOR if _is_seam(arcs, shape, point) else 0
    return INTERIOR if place & INSIDE or not place & AT_END else 0


cdef bint _leaks_beside(
    Arcs outers, const Shape *outer, Arcs inners, const Shape *inner, Vector point, Vector normal
) noexcept nogil:
    cdef int side
    cdef Vector beside
    for side in range(-1, 2, 2):
        beside = _mixed(point, 1, normal, side * BESIDE)
        if inners.place(inner, beside) & INSIDE and not outers.place(outer, beside) & (INSIDE | ON_RING):
            return True
    return False


cdef int _cut(Arcs arcs, const Shape *shape, Vector a, Vector b, vector[double] &cuts) except -1 nogil:
    """The angles from a, in order, of the edge's ends and of where the shape's outline touches it."""
    cdef vector[int32_t] edges
    cdef vector[Vector] points = vector[Vector](1, b)
    cdef Vector point, ahead = _cross(_normal(a, b), a)
    cdef int32_t edge, end
    arcs.touching(shape.root, a, b, edges)
    for edge in edges:
        if _cross_at(a, b, arcs.vertices[edge].at, arcs.vertices[edge + 1].at, &point):
            points.push_back(_unit(point))
        for end in range(edge, edge + 2):
            if _to_edge(arcs.vertices[end].at, a, b) <= TOUCHING:
                points.push_back(arcs.vertices[end].at)
    cuts.assign(1, 0)
    for point in points:
        cuts.push_back(fabs(atan2(_dot(_minus(point, a), ahead), _dot(point, a))))
    sort(cuts.begin(), cuts.end())
    return 0


cdef int _walk(
    Arcs outers, const Shape *outer, Arcs inners, const Shape *inner, bint along_inner, int32_t number
) except -1 nogil:
    """Along the part of one shape's outline that is under a node of its tree."""
    cdef const Node *node = &inners.nodes[number] if along_inner else &outers.nodes[number]
    cdef const Vertex *vertices = inners.vertices.data() if along_inner else outers.vertices.data()
    cdef int seen = 0, place
    cdef int32_t edge
    cdef size_t piece
    cdef vector[double] cuts
    cdef Vector a, normal, middle
    cdef double angle
    if not along_inner and _chord(node.centre, inner.centre) > node.radius + inner.outer_chord:
        return 0
    if node.second:
        seen = _walk(outers, outer, inners, inner, along_inner, number + 1)
        return seen if seen & LEAK else seen | _walk(outers, outer, inners, inner, along_inner, node.second)
    for edge in range(node.start, node.stop):
        if vertices[edge].is_last or not (along_inner or vertices[edge].winding):
            continue
        a, normal = vertices[edge].at, _normal(vertices[edge].at, vertices[edge + 1].at)
        if along_inner:
            _cut(outers, outer, a, vertices[edge + 1].at, cuts)
        else:
            _cut(inners, inner, a, vertices[edge + 1].at, cuts)
        for piece in range(1, cuts.size()):
            if cuts[piece] - cuts[piece - 1] < 4 * TOUCHING < cuts.back():
                continue
            angle = (cuts[piece] + cuts[piece - 1]) / 2
            middle = _mixed(a, cos(angle), _cross(normal, a), sin(angle))
            if along_inner:
                place = outers.place(outer, middle)
                seen |= _seen_at(outers, outer, middle, place)
                if place == INSIDE or not vertices[edge].winding:
                    continue
            elif inners.place(inner, middle) == OUTSIDE:
                continue
            if seen & LEAK or _leaks_beside(outers, outer, inners, inner, middle, normal):
                return LEAK
    return seen


cdef int _coverage(Arcs outers, Py_ssize_t i, Arcs inners, Py_ssize_t j) except -1 nogil:
    cdef const Shape *outer = outers.shape(i)
    cdef const Shape *inner
    cdef int seen
    if inners.is_point(j):
        seen = _seen_at(outers, outer, inners.point(j), outers.place(outer, inners.point(j)))
    else:
        inner = inners.shape(j)
        seen = _walk(outers, outer, inners, inner, True, inner.root)
        if inner.has_area and not seen & LEAK:
            seen |= INTERIOR | _walk(outers, outer, inners, inner, False, outer.root)
    return NOT_COVERED if seen & LEAK else CONTAINED if seen & INTERIOR else COVERED
