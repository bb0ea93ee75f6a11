"""WKB from GeoArrow's coordinates and offsets, by putting headers between their bytes."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from skyjoin import arrays

_CODES = {"point": 1, "linestring": 2, "polygon": 3, "multipoint": 4, "multilinestring": 5, "multipolygon": 6}
_ADDED_FOR_Z = 1000
_LEVELS = {
    "point": (),
    "linestring": ("linestring",),
    "polygon": ("ring", "polygon"),
    "multipoint": ("multipoint",),
    "multilinestring": ("linestring", "multilinestring"),
    "multipolygon": ("ring", "polygon", "multipolygon"),
}
"""What each level of lists holds, from the innermost."""
_LEAST_MEMBERS = {"linestring": 2, "ring": 4}


def are_plain(encoding: str, vertices: np.ndarray, offsets: Sequence[np.ndarray]) -> bool:
    """Whether GEOS would keep the shapes as they are: finite, with nothing empty and every ring closed."""
    if len(offsets) != len(_LEVELS[encoding]) or vertices.shape[1] not in (2, 3):
        return False
    for level, bounds in zip(_LEVELS[encoding], offsets, strict=True):
        if (np.diff(bounds) < _LEAST_MEMBERS.get(level, 1)).any():
            return False
        if level == "ring" and (vertices[bounds[:-1]] != vertices[bounds[1:] - 1]).any():
            return False
    return bool(np.isfinite(vertices).all())


def encoded(encoding: str, vertices: np.ndarray, offsets: Sequence[np.ndarray]) -> pa.Array:
    """Little-endian ISO WKB of shapes that `are_plain`. The offsets begin with the innermost."""

    def header(kind: str) -> bytes:
        code = _CODES[kind] + (_ADDED_FOR_Z if vertices.shape[1] == 3 else 0)
        return b"\1" + code.to_bytes(4, "little")

    members = _rows_as_bytes(vertices.astype("<f8", copy=False))
    if encoding in ("point", "multipoint"):
        members = arrays.joined(header("point"), members)
    for level, bounds in zip(_LEVELS[encoding], offsets, strict=True):
        data, starts = arrays.bytes_and_offsets(members)
        counts = _rows_as_bytes(np.diff(bounds).astype("<u4")[:, np.newaxis])
        bodies = arrays.from_bytes(data, starts[bounds])
        members = arrays.joined(b"" if level == "ring" else header(level), counts, bodies)
    return members


def _rows_as_bytes(values: np.ndarray) -> pa.Array:
    row_bytes = values.shape[1] * values.itemsize
    return arrays.from_bytes(values.ravel().view(np.uint8), np.arange(len(values) + 1) * row_bytes)
