# A box that lies along each shape, as `oriented.pyx` takes them. Part of arcs.pyx.


cdef void _orient(Arcs arcs, const Shape *shape, Vector *box) noexcept nogil:
    """For a shape within a hemisphere. Its first axis runs from the first vertex to the farthest."""
    cdef const Node *node = &arcs.nodes[shape.root]
    cdef Vector first = arcs.vertices[node.start].at, farthest = first
    cdef int32_t vertex
    cdef int axis
    cdef double[3] half
    cdef double low, high
    for vertex in range(node.start, node.stop + 1):
        if _chord(first, arcs.vertices[vertex].at) > _chord(first, farthest):
            farthest = arcs.vertices[vertex].at
    cdef Vector *axes = box + 2
    axes[2] = _unit(_mixed(first, 1, farthest, 1))
    axes[0] = _unit(_cross(_normal(first, farthest), axes[2]))
    axes[1] = _cross(axes[2], axes[0])
    # Each point of the shape is one between its vertices, pushed out to the sphere by at most this factor.
    cdef double rise = 1 / (1 - shape.outer_chord * shape.outer_chord / 2)
    box[0] = Vector(0, 0, 0)
    for axis in range(3):
        low, high = INFINITY, -INFINITY
        for vertex in range(node.start, node.stop + 1):
            low = min(low, _dot(axes[axis], arcs.vertices[vertex].at))
            high = max(high, _dot(axes[axis], arcs.vertices[vertex].at))
        low, high = max(min(low, low * rise), -1.0), min(max(high, high * rise), 1.0)
        box[0] = _mixed(box[0], 1, axes[axis], (low + high) / 2)
        half[axis] = (high - low) / 2 + TOUCHING * rise
    box[1] = Vector(half[0], half[1], half[2])


def oriented_boxes(Arcs arcs not None):
    found = np.zeros((len(arcs), 5, 3))
    found[:, 2:] = np.eye(3)
    cdef double[:, :, ::1] out = found
    cdef Vector *box
    cdef const Shape *shape
    cdef Py_ssize_t row
    with nogil:
        for row in range(out.shape[0]):
            box = <Vector *>&out[row, 0, 0]
            if arcs.is_point(row):
                box[0] = arcs.point(row)
                continue
            arcs.make_room(row)
            shape = arcs.shape(row)
            if shape.outer_chord > 1.41:
                box[1] = Vector(1, 1, 1)
            else:
                _orient(arcs, shape, box)
    return found
