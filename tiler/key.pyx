"""The key kernel: each row's HEALPix pixel or k-d leaf, and whether its reach may leave its cell.

A nested pixel number is a face, then the interleaved bits of x, which runs north-east, and y, north-west.
Faces 0 to 3 are northern, 4 to 7 equatorial and 8 to 11 southern (Górski et al. 2005).
"""

import numpy as np

from libc.math cimport M_PI, asin, cos, fabs, fmod, isfinite, sin, sqrt
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libcpp.vector cimport vector
from libc.string cimport memcpy

cdef extern from "kernels.h" nogil:
    Py_ssize_t fastest(...) noexcept

cdef enum:
    FINEST_ORDER = 29

cdef uint64_t EVEN_BITS = 0x5555555555555555


cdef inline int64_t _spread(int64_t bits) noexcept nogil:
    bits = (bits | bits << 16) & 0x0000FFFF0000FFFFLL
    bits = (bits | bits << 8) & 0x00FF00FF00FF00FFLL
    bits = (bits | bits << 4) & 0x0F0F0F0F0F0F0F0FLL
    bits = (bits | bits << 2) & 0x3333333333333333LL
    return (bits | bits << 1) & 0x5555555555555555LL


cdef inline int64_t _squeezed(int64_t bits) noexcept nogil:
    bits &= 0x5555555555555555LL
    bits = (bits | bits >> 1) & 0x3333333333333333LL
    bits = (bits | bits >> 2) & 0x0F0F0F0F0F0F0F0FLL
    bits = (bits | bits >> 4) & 0x00FF00FF00FF00FFLL
    bits = (bits | bits >> 8) & 0x0000FFFF0000FFFFLL
    return (bits | bits >> 16) & 0xFFFFFFFFLL


cdef inline int64_t _nested(int64_t face, int64_t x, int64_t y, int order) noexcept nogil:
    cdef int64_t last = (<int64_t>1 << order) - 1
    return face << 2 * order | _spread(x & last) | _spread(y & last) << 1


cdef inline double _rough_sine(double angle) noexcept nogil:
    """Within 1e-14 up to a right angle, by Taylor's series."""
    cdef double a = angle * angle, b = a * a, c = b * b
    cdef double early = (1 - a * (1.0 / 6)) + b * (1.0 / 120 - a * (1.0 / 5040))
    cdef double middle = (1.0 / 362880 - a * (1.0 / 39916800)) + b * (
        1.0 / 6227020800.0 - a * (1.0 / 1307674368000.0)
    )
    cdef double late = 1.0 / 355687428096000.0 - a * (1.0 / 121645100408832000.0)
    return angle * (early + c * (middle + c * late))


cdef inline int64_t _bits_of(double value) noexcept nogil:
    cdef int64_t bits
    memcpy(&bits, &value, 8)
    return bits


cdef inline Py_ssize_t _rough_pixels(
    const double *ra_deg, const double *dec_deg, int64_t *pixels, Py_ssize_t rows
) noexcept nogil:
    """As `_pixel`, or -1 close to an edge. With no branch or call, the compiler does several rows at once."""
    # Adding this rounds to a whole number, which the sum's last bits then hold.
    cdef double whole = 1.5 * 2.0**52, side = 2.0**29, quarters, z, width, column, rising, falling, leeway
    cdef uint64_t up, down, belt_face, cap_face, x, y, in_cap, in_north, pixel
    cdef Py_ssize_t row
    for row in range(rows):
        quarters, z = ra_deg[row] * (1.0 / 90), _rough_sine(dec_deg[row] * (M_PI / 180))
        width, column = side * sqrt(3 * fabs(1 - fabs(z))), (quarters - 0.5 + whole) - whole
        rising = (
            (quarters - column) * width if fabs(z) > 2.0 / 3 else side * (0.5 + quarters - z * 0.75)
        ) - 0.5
        falling = (
            (1 - quarters + column) * width if fabs(z) > 2.0 / 3 else side * (0.5 + quarters + z * 0.75)
        ) - 0.5
        up, down = _bits_of(rising + whole) & 0xFFFFFFFFULL, _bits_of(falling + whole) & 0xFFFFFFFFULL
        in_cap, in_north = -(<uint64_t>_bits_of(2.0 / 3 - fabs(z)) >> 63), (<uint64_t>_bits_of(z) >> 63) - 1
        belt_face = 4 * (1 + (up >> FINEST_ORDER) - (down >> FINEST_ORDER))
        belt_face += (up >> FINEST_ORDER) + (down >> FINEST_ORDER) >> 1 & 3
        cap_face = (_bits_of(column + whole) & 3) + (8 & ~in_north)
        x = down & ~in_cap | (~down & in_north | up & ~in_north) & in_cap
        y = ~up & ~in_cap | (~up & in_north | down & ~in_north) & in_cap
        pixel = _nested(belt_face & ~in_cap | cap_face & in_cap, x, y, FINEST_ORDER)
        leeway = 0.498 - max(fabs(rising + whole - whole - rising), fabs(falling + whole - whole - falling))
        pixels[row] = pixel if (
            (leeway > 0) & (fabs(quarters - 2) < 2)
            & (fabs(dec_deg[row]) < 89) & (fabs(fabs(z) - 2.0 / 3) > 1e-12)
        ) else -1
    return 0


cdef int64_t _pixel(double ra_deg, double dec_deg) noexcept nogil:
    """Rounded at each step as healpy does it."""
    cdef int64_t side = <int64_t>1 << FINEST_ORDER, rising, falling, column, band
    if not 0 <= ra_deg < 360:
        ra_deg = fmod(fmod(ra_deg, 360) + 360 * (ra_deg < 0), 360)
    cdef double polar_angle = M_PI / 2 - dec_deg * (M_PI / 180), z = cos(polar_angle), width
    cdef double quarters = fmod(ra_deg * (M_PI / 180) * (2 / M_PI), 4)
    if fabs(z) <= 2.0 / 3:
        rising = <int64_t>(side * (0.5 + quarters) - side * (z * 0.75))
        falling = <int64_t>(side * (0.5 + quarters) + side * (z * 0.75))
        band = 1 + (rising >> FINEST_ORDER) - (falling >> FINEST_ORDER)
        return _nested(4 * band + (min(rising, falling) >> FINEST_ORDER & 3), falling, ~rising, FINEST_ORDER)
    column = <int64_t>quarters
    if 0.01 <= polar_angle <= 3.14159 - 0.01:
        width = side * sqrt(3 * (1 - fabs(z)))
    else:
        width = side * sin(polar_angle) / sqrt((1 + fabs(z)) / 3)
    rising = min(<int64_t>((quarters - column) * width), side - 1)
    falling = min(<int64_t>((1 - (quarters - column)) * width), side - 1)
    if z > 0:
        return _nested(column, ~falling, ~rising, FINEST_ORDER)
    return _nested(column + 8, rising, falling, FINEST_ORDER)


def finest_pixels(const double[::1] ra_deg, const double[::1] dec_deg):
    cdef Py_ssize_t row, rows = ra_deg.shape[0]
    cdef bint on_sky = dec_deg.shape[0] == rows
    found = np.empty(rows, np.int64)
    cdef int64_t[::1] pixels = found
    with nogil:
        fastest(_rough_pixels, &ra_deg[0], &dec_deg[0], &pixels[0], rows * on_sky)
        for row in range(rows * on_sky):
            if pixels[row] < 0:
                on_sky &= isfinite(ra_deg[row]) and fabs(dec_deg[row]) <= 90
                pixels[row] = _pixel(ra_deg[row], dec_deg[row]) if on_sky else 0
    if not on_sky:
        raise ValueError("a position is not on the sky")
    return found


def centres(const int64_t[:] pixels, int order):
    found = np.empty((2, pixels.shape[0]))
    cdef double[:, ::1] angles = found
    cdef Py_ssize_t row
    cdef int64_t face, side = <int64_t>1 << order
    cdef double x, y, height, width
    with nogil:
        for row in range(pixels.shape[0]):
            face = pixels[row] >> 2 * order
            x = ((_squeezed(pixels[row]) & side - 1) + 0.5) / side
            y = ((_squeezed(pixels[row] >> 1) & side - 1) + 0.5) / side
            # From -2 on the south pole to 2 on the north pole. The caps, which narrow, begin at 1.
            height = x + y - face // 4
            width = min(2 - fabs(height), 1.0)
            angles[0, row] = fmod(45 * (8 + 2 * (face & 3) + (face // 4 != 1) + (x - y) / width), 360)
            if width == 1:
                angles[1, row] = asin(height * 2 / 3) * (180 / M_PI)
            else:
                angles[1, row] = (90 - asin(width / sqrt(6)) * (360 / M_PI)) * (1 if height > 0 else -1)
    return found


cdef inline int64_t _on_any_face(int64_t face, int64_t x, int64_t y, int order) noexcept nogil:
    """The pixel at x and y, which may be one step off the face. -1 where only three faces meet."""
    cdef int64_t off_x = x >> order, off_y = y >> order, band = face // 4, turn = off_x - off_y
    cdef int64_t poleward = 1 - band
    if band == 1:
        if off_x == off_y:
            return -1 if off_x else _nested(face, x, y, order)
        return _nested(4 * (1 - off_x - off_y) + (face + (turn >> 1) & 3), x, y, order)
    if off_x and off_x == -off_y:
        return -1
    if off_x == off_y == poleward:
        return _nested(4 * band + (face + 2 & 3), ~x, ~y, order)
    if off_x == poleward:
        return _nested(4 * band + (face + turn & 3), y, ~x, order)
    if off_y == poleward:
        return _nested(4 * band + (face + turn & 3), ~y, x, order)
    return _nested(4 * (band - off_x - off_y) + (face + (turn > 0) & 3), x, y, order)


def neighbourhoods(const int64_t[:] pixels, const int64_t[:] orders):
    found = np.empty((pixels.shape[0], 9), np.int64)
    cdef int64_t[:, ::1] around = found
    cdef Py_ssize_t row
    cdef int64_t x, y, near, last
    cdef int step, order
    with nogil:
        for row in range(pixels.shape[0]):
            order = orders[row]
            last = (<int64_t>1 << order) - 1
            x, y = _squeezed(pixels[row]) & last, _squeezed(pixels[row] >> 1) & last
            for step in range(9):
                near = _on_any_face(
                    pixels[row] >> 2 * order, x + (step + 1) % 3 - 1, y + (step // 3 + 1) % 3 - 1, order
                )
                around[row, step] = pixels[row] if near < 0 else near
    return found


def healpix_cells(
    const int64_t[:] pixels,
    const int64_t[:] orders,
    const int64_t[::1] edges,
    const int64_t[::1] first_cells,
    int lookup_shift,
):
    cdef Py_ssize_t row, rows = pixels.shape[0]
    found = np.empty(rows, np.int64), np.empty(rows, np.uint8)
    cdef int64_t[::1] cells = found[0]
    cdef uint8_t[::1] on_rim = found[1]
    cdef int64_t low, high, middle, pixel, within, x_bits, y_bits
    cdef bint on_sky = True
    with nogil:
        for row in range(rows):
            pixel = pixels[row]
            if not 0 <= pixel < edges[edges.shape[0] - 1]:
                on_sky = False
                break
            low, high = first_cells[pixel >> lookup_shift], first_cells[(pixel >> lookup_shift) + 1]
            while edges[low + 1] <= pixel:
                middle = (low + high + 1) >> 1
                if edges[middle] <= pixel:
                    low = middle
                else:
                    high = middle - 1
            cells[row] = low
            within = edges[low + 1] - edges[low] - 1 & -(
                <int64_t>1 << 2 * (FINEST_ORDER - max(orders[row], 0))
            )
            x_bits, y_bits = within & EVEN_BITS, within & ~EVEN_BITS
            on_rim[row] = (
                (pixel & x_bits == 0) | (~pixel & x_bits == 0)
                | (pixel & y_bits == 0) | (~pixel & y_bits == 0)
            )
    if not on_sky:
        raise ValueError("a pixel is not on the sky")
    return found[0], found[1].view(bool)


def kd_leaves(
    const double[:, :] points, const int64_t[::1] axes, const double[::1] cuts, const int64_t[::1] branches
):
    cdef Py_ssize_t row
    cdef int64_t node
    found = np.empty(points.shape[1], np.int64)
    cdef int64_t[::1] leaves = found
    with nogil:
        for row in range(points.shape[1]):
            node = 0
            while branches[2 * node] != node:
                node = branches[2 * node + (points[axes[node], row] >= cuts[node])]
            leaves[row] = node
    return found


def kd_leaves_touched(
    const double[:, :] low, const double[:, :] high, const int64_t[::1] axes, const double[::1] cuts,
    const int64_t[::1] branches
):
    cdef vector[int64_t] pending, found
    cdef Py_ssize_t row
    cdef int64_t node
    with nogil:
        for row in range(low.shape[1]):
            pending.push_back(0)
            while not pending.empty():
                node = pending.back()
                pending.pop_back()
                if branches[2 * node] == node:
                    found.push_back(row)
                    found.push_back(node)
                    continue
                if high[axes[node], row] >= cuts[node]:
                    pending.push_back(branches[2 * node + 1])
                if low[axes[node], row] < cuts[node]:
                    pending.push_back(branches[2 * node])
    entries = np.frombuffer((<char *>found.data())[:8 * found.size()], np.int64)
    return entries[::2], entries[1::2]
