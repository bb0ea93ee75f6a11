"""Which column is a result's geometry, and in which CRS."""

import geopandas
import pytest
import shapely

import skyjoin

SQUARE, SHIFTED = shapely.box(500_000, 10, 500_020, 30), shapely.box(500_010, 20, 500_030, 40)
UTM = "EPSG:32631"


def result(kind, function, *inputs, folder, **options):
    if kind == "frame":
        return function(*inputs, into="geopandas", **options)
    function(*inputs, output=folder / f"out.{kind}", **options)
    return (geopandas.read_file if kind == "gpkg" else geopandas.read_parquet)(folder / f"out.{kind}")


@pytest.fixture(params=["frame", "gpkg", "geoparquet"])
def run(request, tmp_path):
    return lambda *args, **options: result(request.param, *args, folder=tmp_path, **options)


def frame(shape):
    return geopandas.GeoDataFrame({"n": [1]}, geometry=[shape], crs=UTM)


def test_an_intersection_is_the_geometry(run):
    found = run(skyjoin.join, frame(SQUARE), frame(SHIFTED), measures="intersection")
    assert found.geometry[0].equals(SQUARE & SHIFTED) and found.crs == UTM


@pytest.mark.parametrize("function", [skyjoin.join, skyjoin.select])
def test_an_active_geometry_that_is_not_the_first_stays_the_geometry(run, function):
    both = frame(SQUARE.centroid).assign(outline=frame(SQUARE).geometry).set_geometry("outline")
    inputs = (both, frame(SHIFTED)) if function is skyjoin.join else (both,)
    assert run(function, *inputs).geometry[0].equals(SQUARE)


def test_points_get_the_crs_in_which_they_were_compared(run):
    found = run(skyjoin.join, {"x": [500_005.0], "y": [15.0]}, frame(SQUARE), columns="n_2")
    assert found.geometry[0].equals(shapely.Point(500_005, 15)) and found.crs == UTM
