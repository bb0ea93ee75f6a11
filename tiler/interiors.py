"""A quick first look for positions that lie well inside a large HEALPix cell.

In the HEALPix projection, turned by 45°, every cell is a square. A map of those squares settles most rows
in single precision. The rest need their exact pixels.
"""

import hpgeom
import numpy as np

_MAP_ORDER = 7
_PIXELS_PER_FACE = 1 << _MAP_ORDER
# The faces span five of their widths. Around them is a border that belongs to no cell.
_MAP_WIDTH = 5 * _PIXELS_PER_FACE + 2
_ROUNDING_PIXELS = 0.002


class Interiors:
    """Cells are given by their nested pixel numbers and orders."""

    def __init__(self, pixels: np.ndarray, orders: np.ndarray) -> None:
        cells = np.flatnonzero(orders <= _MAP_ORDER)
        widths = _PIXELS_PER_FACE >> orders[cells]
        centres = hpgeom.pixel_to_angle(1 << orders[cells], pixels[cells]) if len(cells) else np.zeros((2, 0))
        corners = (axis.astype(np.int64) // widths * widths for axis in _projected(*centres))
        self._map = np.full((_MAP_WIDTH, _MAP_WIDTH), -1, np.min_scalar_type(-len(pixels)))
        faces = self._map[1:-1, 1:-1]
        for cell, width, u, v in zip(cells, widths, *corners, strict=True):
            faces[u : u + width, v : v + width] = cell
        # The face that RA 0 runs through stands at both ends.
        first, last = slice(_PIXELS_PER_FACE), slice(-_PIXELS_PER_FACE, None)
        faces[first, first] = faces[last, last] = np.maximum(faces[first, first], faces[last, last])

    def cells_of(self, ra_deg: np.ndarray, dec_deg: np.ndarray, rim_order: np.ndarray) -> np.ndarray:
        """Each position's cell, or -1 if its pixel at `rim_order` may be on the rim. RA is from 0 to 360."""
        u, v = _projected(ra_deg, dec_deg)
        # A margin of more than a face could land in the two images of the face at RA 0.
        margin = (np.exp2(_MAP_ORDER - np.maximum(rim_order, 0)) + _ROUNDING_PIXELS).astype(np.float32)
        # A square that holds two opposite corners of a box holds all of it.
        low, high = (self._map.take(_place(u, by) * _MAP_WIDTH + _place(v, by)) for by in (-margin, margin))
        return np.where(low == high, low, -1).astype(np.int64)


def _place(axis: np.ndarray, shift: np.ndarray) -> np.ndarray:
    return np.asarray(np.clip(axis + (shift + 1), 0, _MAP_WIDTH - 1), np.int32)


def _projected(ra_deg: np.ndarray, dec_deg: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Places on the map. They err by less than a thousandth of a pixel."""
    quarters, dec = ra_deg.astype(np.float32) / 90, dec_deg.astype(np.float32)
    # How wide a face is at this latitude: 1 where the polar caps begin, and 0 on a pole.
    width = np.sin((90 - np.abs(dec)) * (np.pi / 360)) * 6**0.5
    cap_width = np.minimum(width, 1)
    y = np.copysign(1 - cap_width / 2 - (np.maximum(width, 1) ** 2 - 1) / 4, dec)
    middle = np.floor(quarters) + 0.5
    x = middle + (quarters - middle) * cap_width + 0.5
    return (x - y) * _PIXELS_PER_FACE, (x + y) * _PIXELS_PER_FACE
