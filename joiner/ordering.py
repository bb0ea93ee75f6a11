"""An order of points in which most follow a near one."""

import numpy as np

_BITS = 10
_SPREAD = sum(((np.arange(1 << _BITS) >> bit) & 1) << (3 * bit) for bit in range(_BITS))
"""Each number with two zeros between its bits."""
_LARGEST = 1e300


def along_z_curve(points: np.ndarray, layers: np.ndarray | None = None) -> np.ndarray:
    """The order of points of shape (dimensions, rows), one layer after the other.

    >>> along_z_curve(np.array([[0.0, 9, 1, 8], [0, 9, 1, 9]])).tolist()
    [0, 2, 3, 1]
    """
    codes = np.zeros(points.shape[1], np.int64) if layers is None else layers.astype(np.int64) << 3 * _BITS
    for axis, values in enumerate(points):
        offsets = values.clip(-_LARGEST, _LARGEST)
        offsets -= offsets.min(initial=_LARGEST)
        steps_per_unit = ((1 << _BITS) - 1) / max(offsets.max(initial=0), 1 / _LARGEST)
        codes |= np.take(_SPREAD, (offsets * steps_per_unit).astype(np.int64)) << axis
    return np.argsort(codes)
