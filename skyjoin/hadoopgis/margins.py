"""hgtiler's default margin, and how resque tells from the names of the tiles which distances that covers."""

import re
from collections.abc import Sequence

import numpy as np

from tiler import healpix

_SHARE_OF_TILE = 0.01
_NUMBER = rb"(-?\d+(?:\.\d+)?(?:e[-+]\d+)?)"
_GRID_NAME = re.compile(b"-".join([_NUMBER] * 4))
_LEAST_DIGITS = 6
# A distance that is typed as a hundredth of a tile must not be refused for the rounding of either.
_TOLERANCE = 1 + 1e-9


def of_grid(edges: Sequence[np.ndarray]) -> float:
    """A hundredth of a tile's shorter side, from the edges along each axis."""
    return _SHARE_OF_TILE * min(float(axis[-1] - axis[0]) / (len(axis) - 1) for axis in edges)


def of_pixels_deg(order: int) -> float:
    """A hundredth of a pixel's mean width."""
    return _SHARE_OF_TILE * float(np.degrees(np.sqrt(np.pi / 3))) / 2.0**order


def covered_by_grid(names: Sequence[bytes]) -> float | None:
    """The greatest distance that the default margin covers. None if these are not the tiles of a grid.

    >>> round(covered_by_grid([b"-100--10-0-0"]), 6), covered_by_grid([b"1e+06-0-1.00001e+06-5"])
    (0.1, 0.0)
    """
    covered = 0.0
    for name in names:
        if not (parts := _GRID_NAME.fullmatch(name)):
            return None
        west, south, east, north = parts.groups()
        widths = [float(east) - float(west), float(north) - float(south)]
        least_widths = [widths[0] - _rounding(west, east), widths[1] - _rounding(south, north)]
        # Both sides have the margin, so it is enough that a tile is half as wide as its name says.
        covered = max(covered, _SHARE_OF_TILE * min(min(widths) * _TOLERANCE, 2 * min(least_widths)))
    return covered


def _rounding(low: bytes, high: bytes) -> float:
    """How much nearer to each other two edges may be than they were printed."""
    digits = max(_LEAST_DIGITS, *(len(re.sub(rb"e.*|\D", b"", end).lstrip(b"0")) for end in (low, high)))
    magnitudes = [abs(float(end)) for end in (low, high) if float(end)]
    return float(sum(0.5 * 10 ** (np.floor(np.log10(size)) + 1 - digits) for size in magnitudes))


def covered_by_pixels_deg(names: Sequence[bytes], ra_deg: np.ndarray, dec_deg: np.ndarray) -> float | None:
    """The same on the sky, from each row's tile and position. None if the tiles are not pixels.

    A pixel's number does not tell its order. That is the finest at which each row is in or beside its pixel.
    """
    if not all(re.fullmatch(rb"\d{1,19}", name) and int(name) < healpix.PIXEL_COUNT for name in names):
        return None
    pixels, finest = np.array(list(map(int, names)), np.int64), healpix.finest_pixels(ra_deg, dec_deg)
    for order in range(healpix.FINEST_ORDER, -1, -1):
        around = healpix.neighbourhoods(finest >> 2 * (healpix.FINEST_ORDER - order), np.array(order))
        if (around == pixels[:, None]).any(axis=1).all():
            return of_pixels_deg(order) * _TOLERANCE
    return None
