# Shapes against shapes, and against boxes. Part of outlines.pyx.


cdef inline Verdict _either(Verdict a, Verdict b) noexcept nogil:
    return MEET if a == MEET or b == MEET else max(a, b)


cdef Verdict _starts_inside(
    const Node *nodes, int32_t number, const Node *others, int32_t root
) noexcept nogil:
    """Whether some line or ring begins in the other shape."""
    cdef const Node *node = &nodes[number]
    if not _overlap(node.box, others[root].box):
        return APART
    if node.is_whole:
        while node.vertices == NULL:
            node = &nodes[node.first]
        return _place_of(others, root, _vertex(node, 0))
    cdef Verdict verdict = _starts_inside(nodes, node.first, others, root)
    return MEET if verdict == MEET else _either(verdict, _starts_inside(nodes, node.second, others, root))


cdef Verdict _outlines_cross(
    const Node *nodes, int32_t number, const Node *others, int32_t other_number
) noexcept nogil:
    cdef const Node *node = &nodes[number]
    cdef const Node *other = &others[other_number]
    cdef Verdict verdict = APART
    cdef int i, j, one_way, other_way
    cdef Point a, b, c, d
    if not _overlap(node.box, other.box):
        return APART
    if other.vertices == NULL and (node.vertices or _size(other.box) > _size(node.box)):
        return _outlines_cross(others, other_number, nodes, number)
    if node.vertices == NULL:
        verdict = _outlines_cross(nodes, node.first, others, other_number)
        return MEET if verdict == MEET else _either(
            verdict, _outlines_cross(nodes, node.second, others, other_number)
        )
    for i in range(_segments(node)):
        a, b = _vertex(node, i), _vertex(node, i + 1)
        for j in range(_segments(other) if _overlap(_spanning(a, b), other.box) else 0):
            c, d = _vertex(other, j), _vertex(other, j + 1)
            if _overlap(_spanning(a, b), _spanning(c, d)):
                one_way, other_way = _side(a, b, c) * _side(a, b, d), _side(c, d, a) * _side(c, d, b)
                if one_way < 0 and other_way < 0:
                    return MEET
                if one_way <= 0 and other_way <= 0:
                    verdict = UNSURE
    return verdict


cdef bint _outline_enters(const Node *nodes, int32_t number, Rectangle box) noexcept nogil:
    cdef const Node *node = &nodes[number]
    cdef int segment, sides
    cdef Point a, b
    if not _overlap(node.box, box):
        return False
    if node.vertices == NULL:
        return _outline_enters(nodes, node.first, box) or _outline_enters(nodes, node.second, box)
    for segment in range(_segments(node)):
        a, b = _vertex(node, segment), _vertex(node, segment + 1)
        if _overlap(_spanning(a, b), box):
            sides = _side(a, b, box.low) + _side(a, b, Point(box.low.x, box.high.y))
            sides += _side(a, b, box.high) + _side(a, b, Point(box.high.x, box.low.y))
            if -4 < sides < 4:
                return True
    return False
