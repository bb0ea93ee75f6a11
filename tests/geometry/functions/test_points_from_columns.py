"""`st_point` against shapely and pyproj: its points are in the system that their numbers are in."""

import geopandas
import numpy as np
import pyarrow as pa
import pytest
import shapely

import skyjoin

LON, LAT = [9.0, 9.01, 9.02], [50.0, 50.01, 49.99]
PLACES = pa.table({"lon": LON, "lat": LAT})
POINTS = geopandas.GeoSeries(shapely.points(LON, LAT), crs=4326)
ROAD = geopandas.GeoDataFrame(geometry=[shapely.LineString([(8.99, 49.98), (9.03, 50.03)])], crs=4326)
SNAPPED = "st_closestpoint(geometry_2, ST_Point(lon_1, lat_1)) as geometry"


def test_degrees_snap_to_a_projected_road():
    road = ROAD.to_crs(32632)
    found = skyjoin.join(
        PLACES, road, crs1="EPSG:4326", find="nearest", columns=SNAPPED, ordered=True, into="geopandas"
    )
    line = road.geometry[0]
    expected = line.interpolate(line.project(POINTS.to_crs(32632).to_numpy()))
    assert found.crs == road.crs
    assert shapely.distance(found.geometry.to_numpy(), expected).max() < 1e-6


@pytest.mark.parametrize(("command", "limit"), [(skyjoin.join, "distance"), (skyjoin.xmatch, "radius")])
def test_longitudes_known_by_their_names_are_measured_in_metres(command, limit):
    metres = "st_distance(st_point(lon_1, lat_1), st_point(lon_2, lat_2))"
    options = {"columns": f"sep_m, {metres} as metres", "match_if": f"{metres} > 1500", limit: "5km"}
    found = command(PLACES, PLACES, into="pandas", **options)
    assert len(found) == 4
    np.testing.assert_allclose(found.metres, found.sep_m, rtol=1e-9)


def test_a_stated_system_is_kept_and_reprojected_from():
    on_map = POINTS.to_crs(32632)
    table = PLACES.append_column("east", [on_map.x]).append_column("north", [on_map.y])
    columns = [
        "st_point(east + 30, north + 40, 32632) as geometry",
        "st_distance(st_point(lon, lat, 4326), geometry) as m",
    ]
    found = skyjoin.select(table, columns=columns, into="geopandas")
    assert found.crs == on_map.crs
    np.testing.assert_allclose(found.m, 50, atol=1e-6)


def test_pixels_make_a_hull_and_a_missing_number_makes_no_point(cli):
    cli.table("a.tsv", "x y", [[1, 1], [5, 1], [1, 4], ["", 9]])
    made = cli("select", "a.tsv", "--ordered", "--columns", "y, st_point(x, y, 0) as p").column("p")
    assert made == ["POINT (1 1)", "POINT (5 1)", "POINT (1 4)", ""]
    area = "st_area(st_convexhull(st_union(st_point(x, y)))) as area"
    assert cli("select", "a.tsv", "--x", "x", "--y", "y", "--aggregate", area).column("area") == ["6"]


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ("lat_1, lon_1", "needs the CRS"),
        ("lon_1, lat_2", "needs the CRS"),
        ("lon_1 + 1, lat_1", "needs the CRS"),
        ("lon_1, lat_1, lat_2", "needs the CRS"),
        ("lon_1, lat_1, 99", "no coordinate system"),
        ("lon_1, lat_1 + 90, 4326", "cannot be degrees"),
        ("lon_1, 'north', 0", "is text"),
        ("lon_1", "takes x and y"),
    ],
)
def test_a_doubtful_point_is_refused(arguments, problem):
    with pytest.raises(skyjoin.SkyjoinError, match=problem):
        skyjoin.join(PLACES, PLACES, columns=f"st_point({arguments}) as geometry")
