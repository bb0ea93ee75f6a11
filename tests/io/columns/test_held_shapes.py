"""A result shares the shapes of the caller's frames, and is otherwise what their WKB would give."""

import geopandas
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import shapely

import skyjoin
from skyjoin.io.sources import frames

pytestmark = pytest.mark.filterwarnings("ignore:.*without position")


@pytest.fixture(scope="module")
def points():
    shapes = shapely.points(np.random.default_rng(0).uniform(0, 10, (60, 2)))
    shapes[[3, 40]] = None, shapely.Point()
    return geopandas.GeoDataFrame({"id": np.arange(60)}, np.arange(60)[::-1], geometry=shapes, crs=4326)


@pytest.fixture(scope="module")
def zones():
    centres = shapely.points([(2, 2), (4, 3), (8, 8), (50, 50)])
    columns = {"id": np.arange(4), "centre": geopandas.GeoSeries(centres, crs=4326)}
    return geopandas.GeoDataFrame(columns, geometry=shapely.buffer(centres, 2.5), crs=4326)


@pytest.mark.parametrize(
    ("command", "side_count", "options"),
    [
        ("join", 2, {"how": "outer"}),
        ("join", 2, {"how": "left-only"}),
        ("join", 2, {"where1": "id > 20", "order_by": "id_2 desc", "limit": 9}),
        ("join", 2, {"columns": "geometry_2 as zone, st_x(geometry_1) as x", "where": "st_x(centre_2) < 5"}),
        ("join", 2, {"aggregate": "count() as n"}),
        ("join", 2, {"where": "id_1 < 0"}),
        ("xmatch", 1, {"radius": "1deg"}),
        ("group", 1, {"radius": "1deg"}),
        ("select", 1, {"where": "id > 30"}),
        ("select", 1, {"to_crs": "EPSG:3857"}),
    ],
)
def test_frames_give_what_their_wkb_gives(points, zones, command, side_count, options):
    inputs, run = [points, zones][:side_count], getattr(skyjoin, command)
    found = run(*inputs, into="geopandas", **options)
    expected = run(*map(frames.to_arrow, inputs), into="geopandas", **options)
    pd.testing.assert_frame_equal(found.to_wkb(), expected.to_wkb())
    assert (found.crs, found.active_geometry_name) == (expected.crs, expected.active_geometry_name)
    assert found.attrs == expected.attrs


def test_the_pairs_are_those_of_sjoin_and_hold_the_callers_own_objects(points, zones):
    found, expected = skyjoin.join(points, zones, into="geopandas"), points.sjoin(zones)
    pairs = sorted(zip(found.id_1, found.id_2, strict=True))
    assert pairs and pairs == sorted(zip(expected.id_left, expected.id_right, strict=True))
    for row in found.itertuples():
        assert row.geometry_1 is points.geometry.iloc[row.id_1]
        assert row.geometry_2 is zones.geometry.iloc[row.id_2]


def test_a_shape_from_a_file_is_one_object_however_often_it_repeats(points, zones, tmp_path):
    zones.to_parquet(tmp_path / "zones.parquet")
    found = skyjoin.join(points, tmp_path / "zones.parquet", into="pandas")
    assert len(found) > 3 and len(set(map(id, np.asarray(found.geometry_2.array)))) == 3
    assert list(found.geometry_2) == list(zones.geometry[found.id_2])


def test_each_catalog_of_an_association_gives_its_own_shapes_and_row_numbers():
    stars = geopandas.GeoDataFrame({"id": [0, 1, 2]}, geometry=shapely.points([1, 2, 3], 0), crs=4326)
    catalogs = [stars.take(order).assign(id=[0, 1, 2]) for order in ([0, 1, 2], [2, 0, 1], [1, 2, 0])]
    options = {"radius": "5arcsec", "err": "1arcsec", "area": 1, "into": "geopandas"}
    found = skyjoin.associate(*catalogs, **options)
    numbered = skyjoin.associate(*map(frames.to_arrow, catalogs), index=True, **options)
    for digit in "123":
        assert list(found[f"geometry_{digit}"]) == list(numbered[f"geometry_{digit}"])
        assert numbered[f"index_{digit}"].tolist() == numbered[f"id_{digit}"].tolist()
    assert found.geometry_3.isna().any()


def test_astropy_masks_a_missing_shape(points):
    assert np.flatnonzero(skyjoin.select(points, into="astropy")["geometry"].mask).tolist() == [3]


@pytest.mark.parametrize("odd", ["POINT (1 2)", "POINT Z (1 2 3)", "POINT EMPTY", "POINT (inf 1)", None])
def test_a_frame_of_points_has_the_wkb_that_geos_writes(odd):
    shapes = shapely.from_wkt(["POINT (-0 1e-300)", odd, "POINT (3 4)"])
    found = frames.to_arrow(geopandas.GeoSeries(shapes))["geometry"]
    assert found.equals(pa.chunked_array([shapely.to_wkb(shapes, flavor="iso")], pa.large_binary()))
