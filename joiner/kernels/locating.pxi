# Points in shapes. Part of outlines.pyx.


cdef struct Ray:
    # It runs along one axis, forwards (1) or backwards (-1). Its start has that axis as x.
    int axis
    double heading
    Point start


cdef inline Point _turned(const void *point, int axis) noexcept nogil:
    cdef Point turned
    memcpy(&turned.x, <const char *>point + 8 * axis, 8)
    memcpy(&turned.y, <const char *>point + 8 - 8 * axis, 8)
    return turned


cdef inline bint _on_ray(const Rectangle *box, Ray ray) noexcept nogil:
    cdef Point low = _turned(&box.low, ray.axis), high = _turned(&box.high, ray.axis)
    cdef double far_side = max(ray.heading * low.x, ray.heading * high.x)
    return (low.y <= ray.start.y) & (ray.start.y <= high.y) & (ray.heading * ray.start.x <= far_side)


cdef inline int _leaf_crossings(const Node *leaf, Ray ray, bint *is_close) noexcept nogil:
    cdef unsigned not_below = 0, not_above = 0, level
    cdef int count = 0, number, side
    cdef Point a, b, point = ray.start
    for number in range(LEAF_SEGMENTS + 1):
        a = _turned(leaf.vertices + VERTEX_BYTES * min(number, leaf.count - 1), ray.axis)
        not_below |= (a.y >= point.y) << number
        not_above |= (a.y <= point.y) << number
    # A bit for each segment that reaches the ray's line
    level = (not_below | not_below >> 1) & (not_above | not_above >> 1) & (1 << _segments(leaf)) - 1
    while level:
        number, level = __builtin_ctz(level), level & level - 1
        a = _turned(leaf.vertices + VERTEX_BYTES * number, ray.axis)
        b = _turned(leaf.vertices + VERTEX_BYTES * min(number + 1, leaf.count - 1), ray.axis)
        side = _side(a, b, point)
        if side == 0:
            is_close[0] |= _overlap(_spanning(a, b), Rectangle(point, point))
            # Beside the segment's box no rounding matters.
            side = 1 if (point.x < a.x) == (b.y > a.y) else -1
        count += ((a.y > point.y) != (b.y > point.y)) & ((side * ray.heading > 0) == (b.y > a.y))
    return count


cdef inline int _crossings(const Node *nodes, const Node *whole, Point point, bint *is_close) noexcept nogil:
    """Of a line or ring, by a ray from the point to the nearest side of its box."""
    cdef Rectangle box = whole.box
    cdef Point ahead = Point(box.high.x - point.x, box.high.y - point.y)
    cdef Point behind = Point(point.x - box.low.x, point.y - box.low.y)
    cdef int axis = min(ahead.y, behind.y) < min(ahead.x, behind.x), count = 0, waiting = 1
    cdef int is_forwards = _turned(&ahead, axis).x < _turned(&behind, axis).x
    cdef Ray ray = Ray(axis, 2 * is_forwards - 1, _turned(&point, axis))
    # A line's tree is balanced, and so never this deep.
    cdef const Node *stack[64]
    cdef const Node *node
    stack[0] = whole
    while waiting:
        waiting -= 1
        node = stack[waiting]
        if node.vertices:
            count += _leaf_crossings(node, ray, is_close)
            continue
        stack[waiting] = &nodes[node.first]
        waiting += _on_ray(&nodes[node.first].box, ray)
        stack[waiting] = &nodes[node.second]
        waiting += _on_ray(&nodes[node.second].box, ray)
    return count


cdef int _depth(const Node *nodes, const Node *node, Point point, bint *is_close) noexcept nogil:
    """A shell gives 1 if the point is inside, and a hole -1."""
    if not _overlap(node.box, Rectangle(point, point)):
        return 0
    if node.is_whole:
        return (_crossings(nodes, node, point, is_close) & 1) * node.area_sign
    return _depth(nodes, &nodes[node.first], point, is_close) + _depth(
        nodes, &nodes[node.second], point, is_close
    )


cdef inline Verdict _place_of(const Node *nodes, int32_t root, Point point) noexcept nogil:
    """Only an invalid shape has a point in two of its parts, or in a hole alone."""
    cdef bint is_close = False
    cdef int depth = _depth(nodes, &nodes[root], point, &is_close)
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
