"""A fast reader for the commonest WKT: a column of only 2-D points, lines, or polygons with one ring.

It makes no GEOS object. It gives up on anything else, and GEOS then reads the column.
"""

import numpy as np
import pyarrow as pa

from skyjoin import arrays

_BYTES_PER_PASS = 1 << 20  # Keeps the working arrays in cache.
_SPACE, _COMMA = b" ,"
ONE_RING_HEAD = b"\x01\x03\0\0\0\x01\0\0\0"
# The opening, the closing, the fewest vertices, and the WKB that goes before the vertex count.
_KINDS = {
    b"POINT": (b"(", b")", 1, b""),
    b"LINESTRING": (b"(", b")", 2, b"\x01\x02\0\0\0"),
    b"POLYGON": (b"((", b"))", 4, ONE_RING_HEAD),
}


def parse(text: pa.Array) -> tuple[np.ndarray, pa.Array] | None:
    """Bounds of shape (4, rows) and WKB, for a large string column, or None."""
    data, offsets = arrays.bytes_and_offsets(text)
    head = data[:16].tobytes()
    kind = head.partition(b"(")[0]
    if text.null_count or kind.removesuffix(b" ") not in _KINDS:
        return None
    opening, closing, fewest, wkb_head = _KINDS[kind.removesuffix(b" ")]
    cuts = np.unique([*np.searchsorted(offsets, np.arange(0, len(data), _BYTES_PER_PASS)), len(text)])
    passes = []
    for first, last in zip(cuts[:-1], cuts[1:], strict=True):  # noqa: RUF007
        rows = offsets[first : last + 1]
        found = _vertices(data[rows[0] : rows[-1]], rows - rows[0], kind + opening, closing)
        if found is None:
            return None
        passes.append(found)
    xy, counts = (np.concatenate(parts) for parts in zip(*passes, strict=True))
    if not wkb_head:
        return (np.stack([*xy.T, *xy.T]), no_wkb(len(text))) if len(xy) == len(text) else None
    firsts = np.cumsum(counts) - counts
    if counts.min() < fewest or (fewest == 4 and (xy[firsts] != xy[firsts + counts - 1]).any()):
        return None
    bounds = np.stack([f.reduceat(xy[:, axis], firsts) for f in (np.minimum, np.maximum) for axis in (0, 1)])
    count_bytes = arrays.from_bytes(counts.astype("<u4").view(np.uint8), np.arange(len(text) + 1) * 4)
    coordinates = arrays.from_bytes(xy.astype("<f8", copy=False).ravel(), np.append(firsts, len(xy)) * 16)
    return bounds, arrays.joined(wkb_head, count_bytes, coordinates)


def no_wkb(rows: int) -> pa.Array:
    return arrays.from_bytes(np.zeros(0, np.uint8), np.zeros(rows + 1, np.int64))


def _vertices(
    data: np.ndarray, offsets: np.ndarray, prefix: bytes, suffix: bytes
) -> tuple[np.ndarray, np.ndarray] | None:
    """All the vertices and each row's count of them, if each row is `prefix x y, x y, ... suffix`."""
    starts, stops = offsets[:-1], offsets[1:] - len(suffix)
    if (stops - starts <= len(prefix)).any():
        return None
    for expected, places in ((prefix, starts), (suffix, stops)):
        if any((data[places + shift] != byte).any() for shift, byte in enumerate(expected)):
            return None
    # Spaces and commas sort below the digits, the point and the minus. The plus does too, which gives up.
    is_gap = data <= _COMMA
    for shift in range(len(prefix)):
        is_gap[starts + shift] = True
    is_gap[stops] = True
    edges = np.flatnonzero(is_gap[1:] != is_gap[:-1]) + 1
    begins, ends = edges[0::2], edges[1::2]
    firsts = np.searchsorted(begins, offsets)
    counts = np.diff(firsts)
    if (counts == 0).any() or (counts & 1).any():
        return None
    last_of_row = firsts[1:] // 2 - 1
    x_begin, x_end, y_begin, y_end = begins[0::2], ends[0::2], begins[1::2], ends[1::2]
    gap = np.append(x_begin[1:], 0) - y_end
    goes_on = (data[y_end] == _COMMA) & (
        (gap == 1) | ((gap == 2) & (data.take(y_end + 1, mode="clip") == _SPACE))
    )
    goes_on[last_of_row] = y_end[last_of_row] == stops
    in_order = goes_on.all() and (y_begin - x_end == 1).all() and (data[x_end] == _SPACE).all()
    if not in_order or (begins[firsts[:-1]] != starts + len(prefix)).any():
        return None
    values = _numbers(data, edges)
    return (values.reshape(-1, 2), counts // 2) if values is not None and np.isfinite(values).all() else None


def _numbers(data: np.ndarray, edges: np.ndarray) -> np.ndarray | None:
    """Parse the numbers in place: as a string column in which the gaps between them are null."""
    validity = np.full(len(edges) // 8 + 1, 0b01010101, np.uint8)
    buffers = [pa.py_buffer(buffer) for buffer in (validity, edges, data)]
    try:
        parsed = pa.Array.from_buffers(pa.large_string(), len(edges) - 1, buffers).cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    return np.frombuffer(parsed.buffers()[1], np.float64, len(parsed))[::2].copy()
