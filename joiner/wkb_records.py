"""What little-endian, 2-D WKB gives away without being parsed, and collections made by joining its bytes.

A column of WKB is its bytes, and the offsets at which each shape starts and ends.
"""

import numpy as np

POINT, MULTIPOINT, COLLECTION = 1, 4, 7
OF_POINTS = (POINT, MULTIPOINT)
POINT_RECORD = np.dtype([("order", "u1"), ("kind", "<u4"), ("x", "<f8"), ("y", "<f8")])
POINT_BYTES = POINT_RECORD.itemsize
_HEADER = np.dtype([("order", "u1"), ("kind", "<u4"), ("count", "<u4")])
_SEGMENT = np.dtype([*_HEADER.descr, ("ends", "<f8", 4)])
_LINE = 2
EMPTY = np.array([(1, COLLECTION, 0)], _HEADER).tobytes()


def kinds(data: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Each shape's code in WKB, or 0 for one with no bytes."""
    are_given = offsets[1:] > offsets[:-1]
    if are_given.all():
        return data[1:].take(offsets[:-1])
    found = np.zeros(len(are_given), np.uint8)
    found[are_given] = data[offsets[:-1][are_given] + 1]
    return found


def coordinates_of_points(data: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Of shape (2, rows), with NaN for anything but a single point."""
    are_points = (kinds(data, offsets) == POINT) & (np.diff(offsets) == POINT_BYTES)
    if are_points.all():
        records = data.view(POINT_RECORD)
        return np.stack([records["x"], records["y"]])
    records = data[offsets[:-1][are_points, np.newaxis] + np.arange(POINT_BYTES)].ravel().view(POINT_RECORD)
    found = np.full((2, len(are_points)), np.nan)
    found[0, are_points], found[1, are_points] = records["x"], records["y"]
    return found


def segments(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lines of two vertices, from two arrays of shape (rows, 2)."""
    records = np.empty(len(starts), _SEGMENT)
    records["order"], records["kind"], records["count"] = 1, _LINE, 2
    records["ends"] = np.hstack([starts, stops])
    return records.view(np.uint8), np.arange(len(starts) + 1) * _SEGMENT.itemsize


def collected(
    data: np.ndarray, offsets: np.ndarray, counts: np.ndarray, kind: np.ndarray | int = COLLECTION
) -> tuple[np.ndarray, np.ndarray]:
    """One collection of that `kind` for each run of so many shapes.

    >>> import shapely
    >>> data, offsets = collected(*segments(np.zeros((2, 2)), np.eye(2)), np.array([2]))
    >>> shapely.from_wkb(data.tobytes()).wkt
    'GEOMETRYCOLLECTION (LINESTRING (0 0, 1 0), LINESTRING (0 0, 0 1))'
    """
    headers = np.empty(len(counts), _HEADER)
    headers["order"], headers["kind"], headers["count"] = 1, kind, counts
    starts = offsets[np.append(0, np.cumsum(counts))] + np.arange(len(counts) + 1) * _HEADER.itemsize
    is_header = np.zeros(starts[-1], bool)
    is_header[starts[:-1, np.newaxis] + np.arange(_HEADER.itemsize)] = True
    joined = np.empty(starts[-1], np.uint8)
    joined[is_header], joined[~is_header] = headers.view(np.uint8), data
    return joined, starts
