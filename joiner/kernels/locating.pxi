# Points in shapes. Part of outlines.pyx.


cdef inline bint _on_ray(Rectangle box, Point point, double heading) noexcept nogil:
    cdef double far_side = box.high.x if heading > 0 else -box.low.x
    return (box.low.y <= point.y) & (point.y <= box.high.y) & (heading * point.x <= far_side)


cdef int _crossings(
    const Node *nodes, const Node *node, Point point, double heading, bint *is_close
) noexcept nogil:
    """Of a ray to the right (1) or left (-1). A whole shell gives 1 if the point is inside, and a hole -1."""
    cdef int count = 0, side, segment
    cdef Point a, b
    if node.is_whole and not node.box.low.x <= point.x <= node.box.high.x:
        return 0
    if node.vertices == NULL:
        if _on_ray(nodes[node.first].box, point, heading):
            count += _crossings(nodes, &nodes[node.first], point, heading, is_close)
        if _on_ray(nodes[node.second].box, point, heading):
            count += _crossings(nodes, &nodes[node.second], point, heading, is_close)
    else:
        for segment in range(_segments(node)):
            a, b = _vertex(node, segment), _vertex(node, segment + 1)
            side = _side(a, b, point)
            if side == 0:
                is_close[0] |= _overlap(_spanning(a, b), Rectangle(point, point))
                # Beside the segment's box no rounding matters.
                side = 1 if (point.x < a.x) == (b.y > a.y) else -1
            count += ((a.y > point.y) != (b.y > point.y)) & ((side * heading > 0) == (b.y > a.y))
    return (count & 1) * node.area_sign if node.is_whole else count


cdef inline Verdict _place_of(const Node *nodes, int32_t root, Point point) noexcept nogil:
    """Only an invalid shape has a point in two of its parts, or in a hole alone."""
    cdef bint is_close = False
    cdef Rectangle box = nodes[root].box
    if not _overlap(box, Rectangle(point, point)):
        return APART
    cdef int depth = _crossings(
        nodes, &nodes[root], point, 1 if box.high.x - point.x < point.x - box.low.x else -1, &is_close
    )
    return UNSURE if is_close or not 0 <= depth <= 1 else MEET if depth else APART


cdef inline int _step(double value, double origin, double cells_per_unit, int side) noexcept nogil:
    return <int>min((value - origin) * cells_per_unit, side - 1.0)


cdef void _mark_outline(const Node *nodes, int32_t number, const Shape *shape, int8_t *cells) noexcept nogil:
    cdef const Node *node = &nodes[number]
    cdef int segment, x, y, side = shape.raster_side
    cdef Rectangle box
    cdef Point origin = shape.origin, scale = shape.cells_per_unit
    if node.vertices == NULL:
        _mark_outline(nodes, node.first, shape, cells)
        _mark_outline(nodes, node.second, shape, cells)
        return
    for segment in range(_segments(node)):
        box = _spanning(_vertex(node, segment), _vertex(node, segment + 1))
        for y in range(
            _step(box.low.y, origin.y, scale.y, side), _step(box.high.y, origin.y, scale.y, side) + 1
        ):
            for x in range(
                _step(box.low.x, origin.x, scale.x, side), _step(box.high.x, origin.x, scale.x, side) + 1
            ):
                cells[y * side + x] = UNSURE
