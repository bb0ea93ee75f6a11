# From the vertices of a line or ring to the corners of its great-circle arcs. Part of arcs.pyx.
#
# An edge that is straight on the map becomes many short arcs. So does the long side of a ring that is cut
# along a meridian, such as a band from longitude -180 to 180: only the map can say what such a ring encloses.

cdef struct Corner:
    double lon_deg
    double lat_deg

cdef double RADIANS = M_PI / 180
# How far an arc may stray from the straight edge that it stands for: 0.96 m on the Earth.
cdef double STRAYING = 1.5e-7
# Real files put the antimeridian at 180.00000000000006.
cdef double ROUNDING_DEG = 1e-9
# What one shape's straight edges may add, so that a small row cannot fill the memory.
cdef int64_t MOST_ADDED_CORNERS = 1 << 22


cdef inline Corner _corner(const uint8_t *corners, uint32_t number) noexcept nogil:
    cdef Corner corner
    memcpy(&corner, corners + sizeof(Corner) * number, sizeof(Corner))
    return corner


cdef inline bint _is_at_pole(Corner a, Corner b) noexcept nogil:
    return fabs(a.lat_deg + b.lat_deg) > 180 - ROUNDING_DEG


cdef bint _is_cut(const uint8_t *corners, uint32_t count) noexcept nogil:
    """Whether a ring runs up a meridian at one side of the map, and down the same one at the other."""
    cdef double west = INFINITY, east = -INFINITY
    cdef double[2] south = [INFINITY, INFINITY], north = [-INFINITY, -INFINITY], rise = [0, 0]
    cdef uint32_t number
    cdef int side
    cdef Corner a, b
    for number in range(count):
        a = _corner(corners, number)
        west, east = min(west, a.lon_deg), max(east, a.lon_deg)
    if fabs(east - west - 360) > ROUNDING_DEG:
        return False
    for number in range(1, count):
        a, b = _corner(corners, number - 1), _corner(corners, number)
        if max(a.lon_deg, b.lon_deg) < west + ROUNDING_DEG:
            side = 0
        elif min(a.lon_deg, b.lon_deg) > east - ROUNDING_DEG:
            side = 1
        else:
            continue
        south[side] = min(south[side], a.lat_deg, b.lat_deg)
        north[side] = max(north[side], a.lat_deg, b.lat_deg)
        rise[side] += b.lat_deg - a.lat_deg
    return rise[0] * rise[1] < 0 and max(south[0], south[1]) < min(north[0], north[1])


cdef int _add_straight(Corner a, Corner b, vector[Corner] &path) except -1 nogil:
    """Add the corners that lie between the ends of a straight edge.

    They are at multiples of a power of two in longitude, so that edges along one line share them,
    whichever way they run and wherever they end.
    """
    cdef double across = fabs(b.lon_deg - a.lon_deg), up = fabs(b.lat_deg - a.lat_deg)
    cdef double step_deg = 32, lon_deg, share
    cdef int64_t number, first, last
    # On the sphere the line bends by at most across * (across / 2 + 2 * up), and strays an eighth of that.
    if across * (across / 2 + 2 * up) * RADIANS * RADIANS / 8 <= STRAYING or _is_at_pole(a, b):
        if up > 90:
            # One arc from pole to pole could follow any meridian.
            path.push_back(Corner((a.lon_deg + b.lon_deg) / 2, (a.lat_deg + b.lat_deg) / 2))
        return 0
    while (step_deg * RADIANS) ** 2 * (0.5 + 2 * up / across) / 8 > STRAYING or step_deg * up > 32 * across:
        step_deg /= 2
    cdef bint runs_east = a.lon_deg < b.lon_deg
    cdef Corner west = a if runs_east else b, east = b if runs_east else a
    first, last = <int64_t>floor(west.lon_deg / step_deg) + 1, <int64_t>ceil(east.lon_deg / step_deg) - 1
    for number in range(last - first + 1):
        lon_deg = (first + number if runs_east else last - number) * step_deg
        share = (lon_deg - west.lon_deg) / across
        path.push_back(Corner(lon_deg, west.lat_deg + share * (east.lat_deg - west.lat_deg)))
    return 0


cdef double _area_to_left(const vector[Corner] &path) noexcept nogil:
    """In steradians, of a ring as the map shows it. It is negative if the ring runs clockwise."""
    cdef double area = 0, half_across, tan_a, tan_b
    cdef size_t number
    for number in range(1, path.size()):
        half_across = (path[number].lon_deg - path[number - 1].lon_deg) * RADIANS / 2
        # Each term is the area between an arc and the equator.
        if _is_at_pole(path[number - 1], path[number]):
            area -= 2 * half_across * sin(path[number].lat_deg * RADIANS)
        else:
            tan_a = tan(path[number - 1].lat_deg * RADIANS / 2)
            tan_b = tan(path[number].lat_deg * RADIANS / 2)
            area -= 2 * atan2(tan(half_across) * (tan_a + tan_b), 1 + tan_a * tan_b)
    return area


cdef struct Tracing:
    # What the lines and rings of one shape share
    Edges edges
    int flaws
    int64_t added_corners


cdef int _trace(
    const uint8_t *corners, uint32_t count, bint is_ring, Tracing *tracing, vector[Corner] &path
) except -1 nogil:
    """Fill `path` with the corners of the arcs. Returns whether the map says which side is enclosed."""
    cdef bint is_cut = is_ring and _is_cut(corners, count), is_straight = tracing.edges == STRAIGHT
    cdef uint32_t number
    cdef size_t before
    cdef double across
    cdef Corner a, b
    path.clear()
    for number in range(count):
        b = _corner(corners, number)
        if number and (is_straight or is_cut):
            a, before = path.back(), path.size()
            across = fabs(b.lon_deg - a.lon_deg)
            if across > 180 + ROUNDING_DEG and not is_cut and not _is_at_pole(a, b):
                tracing.flaws |= WIDE_EDGE
            if tracing.added_corners > MOST_ADDED_CORNERS or across > 1440:
                tracing.flaws |= TOO_LONG
            elif is_straight or not ROUNDING_DEG < across < 180 - ROUNDING_DEG:
                _add_straight(a, b, path)
            tracing.added_corners += path.size() - before
        path.push_back(b)
    return is_straight or is_cut
