"""The kernels that read WKB beside GEOS, on any bytes. The tests and the fuzzer both call these."""

import numpy as np
import pyarrow as pa
import shapely

from joiner.kernels import validity
from skyjoin import arrays
from skyjoin.arrays import Spans
from skyjoin.io.columns import plain_wkb, wkt

ROW_END = b"NEXT"
SHAPES = shapely.from_wkt(
    [
        "POINT (1.5 -2)",
        "POINT Z (1 2 3)",
        "LINESTRING Z (0 0 1, 1 1 2, 2 0.25 3)",
        "POLYGON ((0 0, 9 0, 9 9, 0 0), (5 1, 6 1, 6 2, 5 1))",
        "POLYGON ((0 0, 9 0, 9 9, 7 9, 7 2, 5 2, 5 9, 3 9, 3 2, 2 2, 2 9, 0 9, 0 0))",
        "MULTIPOINT ((0 0), (1 1))",
        "MULTILINESTRING ((0 0, 1 1), (2 2, 3 3))",
        "MULTIPOLYGON (((0 0, 4 0, 4 4, 0 0)), ((5 5, 6 5, 6 6, 5 5)))",
        "GEOMETRYCOLLECTION (POINT (7 7), GEOMETRYCOLLECTION (LINESTRING (0 0, 1 1)))",
    ]
)
SEEDS = [
    *shapely.to_wkb(SHAPES, flavor="iso", byte_order=1),
    *shapely.to_wkb(shapely.set_srid(SHAPES, 4326), include_srid=True, byte_order=0),
    ROW_END.join(shapely.to_wkb(SHAPES)),
]


def _end_to_end(rows):
    """In memory of just their own size, so that the sanitizer sees a read beyond it."""
    return np.frombuffer(b"".join(rows), np.uint8).copy(), np.cumsum([0, *map(len, rows)])


def check_wkb(data):
    """Gives how many rows the kernel read."""
    rows = data.split(ROW_END)
    joined, offsets = _end_to_end(rows)
    bounds, *wkb, srids = plain_wkb.parse(joined, offsets[:-1], offsets[1:])
    read = np.flatnonzero(~np.isnan(bounds[0]))
    if len(read):
        column = pa.array([rows[row] for row in read], pa.large_binary())
        plain = wkt.parse_with_geos(column)
        assert not plain.faults and (bounds[:, read] == plain.bounds).all(), rows
        assert arrays.from_bytes(*wkb).take(read).to_pylist() == plain.wkb.fill_null(b"").to_pylist(), rows
        assert srids[read].tolist() == shapely.get_srid(wkt.to_geometries(column)[0]).tolist(), rows
    return len(read)


def check_validity(data):
    """Any bytes are safe, and GEOS agrees with each pass of a row that was read. Gives how many passed."""
    rows = data.split(ROW_END)
    validity.plainly_valid(*_end_to_end(rows))
    _, joined, offsets, _ = plain_wkb.parse(*Spans.of(pa.array(rows, pa.large_binary())))
    passed = np.flatnonzero(validity.plainly_valid(joined.copy(), offsets) & (np.diff(offsets) > 0))
    shapes = shapely.from_wkb(arrays.numbers(arrays.from_bytes(joined, offsets).take(passed)))
    with np.errstate(all="ignore"):
        assert shapely.is_valid(shapes).all(), rows
    return len(passed)
