"""The sines from which separations on the sphere follow."""

import numpy as np

from libc.math cimport M_PI, cos, fabs, sin, sqrt


cdef inline double _half_chord(double ra1, double dec1, double ra2, double dec2) noexcept nogil:
    cdef double gap = fabs(ra1 - ra2)
    cdef double half_gap = min(gap, 360 - gap) * (M_PI / 360)
    # The sine of the polar distance is exactly 0 on a pole, where the cosine of Dec is not.
    cdef double cosines = sin((90 - fabs(dec1)) * (M_PI / 180)) * sin((90 - fabs(dec2)) * (M_PI / 180))
    cdef double along = sin((dec1 - dec2) * (M_PI / 360)), across = sin(half_gap)
    cdef double haversine = along * along + cosines * (across * across)
    if not haversine > 0.5:
        return sqrt(haversine)
    along, across = sin((dec1 + dec2) * (M_PI / 360)), cos(half_gap)
    return -sqrt(along * along + cosines * (across * across))


def half_chords(const double[:] ra1, const double[:] dec1, const double[:] ra2, const double[:] dec2):
    cdef Py_ssize_t row, rows = ra1.shape[0]
    if not rows == dec1.shape[0] == ra2.shape[0] == dec2.shape[0]:
        raise ValueError("the columns differ in length")
    found = np.empty(rows)
    cdef double[::1] out = found
    with nogil:
        for row in range(rows):
            out[row] = _half_chord(ra1[row], dec1[row], ra2[row], dec2[row])
    return found
