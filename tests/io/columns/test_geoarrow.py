"""GeoArrow's own encodings become the WKB that GEOS would write."""

import geopandas
import numpy as np
import pyarrow as pa
import pytest
import shapely

from skyjoin.io.columns import geoarrow, ragged_wkb


def random_shape(rng, encoding, axes):
    def several(make):
        return [make() for _ in range(rng.integers(1, 4))]

    def vertices():
        return rng.normal(size=(rng.integers(3, 7), axes))

    if encoding.startswith("multi"):
        kinds = {
            "point": shapely.MultiPoint,
            "linestring": shapely.MultiLineString,
            "polygon": shapely.MultiPolygon,
        }
        member = encoding.removeprefix("multi")
        return kinds[member](several(lambda: random_shape(rng, member, axes)))
    if encoding == "polygon":
        return shapely.Polygon(vertices(), several(vertices)[1:])
    return shapely.Point(vertices()[0]) if encoding == "point" else shapely.LineString(vertices())


def as_geoarrow(shapes, interleaved=True):
    frame = geopandas.GeoDataFrame(geometry=shapes)
    column = pa.table(frame.to_arrow(geometry_encoding="geoarrow", interleaved=interleaved))["geometry"]
    return getattr(column.chunk(0), "storage", column.chunk(0))


@pytest.mark.parametrize("encoding", geoarrow.NATIVE)
@pytest.mark.parametrize(("axes", "interleaved"), [(2, True), (2, False), (3, True), (3, False)])
def test_plain_shapes_need_no_shapely_object(encoding, axes, interleaved, monkeypatch):
    rng = np.random.default_rng(0)
    shapes = [None if row % 7 == 3 else random_shape(rng, encoding, axes) for row in range(30)]
    column = as_geoarrow(shapes, interleaved)[2:]
    monkeypatch.delattr(shapely, "from_ragged_array")
    assert geoarrow.to_wkb(column, encoding).to_pylist() == shapely.to_wkb(shapes[2:], flavor="iso").tolist()


@pytest.mark.parametrize("encoding", geoarrow.NATIVE)
def test_an_empty_shape_stays_empty(encoding):
    shapes = [random_shape(np.random.default_rng(0), encoding, 2), shapely.from_wkt(f"{encoding} EMPTY")]
    assert geoarrow.to_wkb(as_geoarrow(shapes), encoding).to_pylist() == shapely.to_wkb(shapes).tolist()


def test_an_open_ring_is_left_to_geos_to_close():
    square = np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]])
    assert not ragged_wkb.are_plain("polygon", square, [np.array([0, 4]), np.array([0, 1])])
