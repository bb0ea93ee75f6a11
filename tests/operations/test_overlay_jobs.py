"""Area weights, lengths within areas, a difference and a dissolve, against tobler, GeoPandas and pyproj."""

import geopandas
import numpy as np
import pandas as pd
import pyproj
import pytest
import shapely

import skyjoin
from tests.support.real_data import real

pytestmark = pytest.mark.filterwarnings("ignore::skyjoin.SkyjoinWarning", "ignore::FutureWarning")
WEIGHTS = {
    "how": "left",
    "measures": "overlap",
    "aggregate": "sum(pop_2 * overlap / st_area(geometry_2)) as pop",
    "columns": "id_1, pop",
}
LENGTHS = {"measures": "intersection", "aggregate": "sum(st_length(intersection)) / 1000 as km"}
DIFFERENCE = {
    "how": "left",
    "aggregate": "st_union(geometry_2) as cover",
    "columns": "id_1, st_difference(geometry_1, cover) as geometry",
}
DISSOLVE = {"group_by": "county", "aggregate": "st_union(geometry) as geometry"}
ON_CLUSTER = [pytest.param({"runner": name}, marks=pytest.mark.slow) for name in ("inline", "local", "spark")]
WAYS = pytest.mark.parametrize("way", [{}, {"tile_rows": 25}, *ON_CLUSTER], ids=str)


def layer(shapes, **columns):
    return geopandas.GeoDataFrame({"id": np.arange(len(shapes)), **columns}, geometry=shapes, crs=5070)


def cells(rng, count, side_m):
    sites = shapely.multipoints(rng.uniform(0, side_m, (count, 2)))
    cells = shapely.get_parts(shapely.voronoi_polygons(sites))
    return shapely.intersection(cells, shapely.box(0, 0, side_m, side_m))


@pytest.fixture(scope="module")
def zones():
    return layer(cells(np.random.default_rng(0), 30, 12_000))


@pytest.fixture(scope="module")
def tracts():
    rng = np.random.default_rng(1)
    shapes = cells(rng, 300, 8000)[rng.random(300) < 0.8]
    return layer(shapes, pop=rng.integers(1, 999, len(shapes)), county=rng.integers(0, 5, len(shapes)))


def natural_earth(name, columns):
    table = pd.read_csv(real(f"plane/naturalearth/{name}.tsv"), sep="\t", names=columns, quoting=3)
    return geopandas.GeoDataFrame(table, geometry=geopandas.GeoSeries.from_wkt(table.geometry), crs=4326)


@pytest.fixture(scope="module")
def countries():
    return natural_earth("countries_110m", ["id", "name", "code", "county", "geometry"])


@pytest.fixture
def run(tmp_path):
    """Run a command on files, which every runner can read, and give its rows in order."""

    def run(command, *layers, into="geopandas", **options):
        paths = [tmp_path / f"{number}.parquet" for number in range(len(layers))]
        for path, one in zip(paths, layers, strict=True):
            one.to_parquet(path)
        return command(*paths, ordered=True, into=into, **options)

    return run


def assert_same_ground(found, expected):
    assert found.crs == expected.crs
    found, expected = found.to_numpy(), expected.to_numpy()
    assert shapely.is_valid(found).all()
    assert (
        shapely.area(shapely.symmetric_difference(found, expected)).max()
        < 1e-10 * shapely.area(expected).max()
    )


def assert_weights_equal_tobler(run, zones, tracts, **options):
    tobler = pytest.importorskip("tobler.area_weighted")
    expected = tobler.area_interpolate(tracts, zones, extensive_variables=["pop"], allocate_total=False)
    # tobler keeps the shared areas in single precision.
    np.testing.assert_allclose(
        run(skyjoin.join, zones, tracts, into="pandas", **WEIGHTS, **options)["pop"], expected["pop"], 1e-6
    )


def assert_difference_equals_geopandas(run, left, right, **options):
    found = run(skyjoin.join, left, right, **DIFFERENCE, **options).set_index("id_1").geometry
    expected = left.overlay(right, how="difference", keep_geom_type=False).set_index("id").geometry
    assert len(found) == len(left)
    assert_same_ground(found[expected.index], expected)
    assert shapely.area(found.drop(expected.index).to_numpy()).sum() < 1e-6


@WAYS
@pytest.mark.slow
def test_population_by_area_weights(run, zones, tracts, way):
    assert_weights_equal_tobler(run, zones, tracts, **way)


@WAYS
def test_kilometres_of_line_in_each_zone(run, zones, way):
    steps = np.random.default_rng(2).normal(0, 500, (80, 12, 2))
    rivers = layer(shapely.linestrings(6000 + steps.cumsum(axis=1) + 5 * steps[:, :1]))
    pieces = rivers.overlay(zones, keep_geom_type=False)
    expected = pieces.length.groupby(pieces.id_2).sum() / 1000
    np.testing.assert_allclose(run(skyjoin.join, zones, rivers, **LENGTHS, **way).km, expected, rtol=1e-12)


@WAYS
def test_difference(run, zones, tracts, way):
    assert_difference_equals_geopandas(run, zones, tracts, **way)


@pytest.mark.parametrize("way", [{}, *ON_CLUSTER], ids=str)
@pytest.mark.parametrize("margin_m", [0, 100])
def test_dissolve(run, tracts, way, margin_m):
    tracts = tracts.set_geometry(tracts.buffer(margin_m))
    assert_same_ground(
        run(skyjoin.select, tracts, **DISSOLVE, **way).geometry, tracts.dissolve("county").geometry
    )


@pytest.mark.slow
def test_the_tiling_changes_no_byte_of_a_difference(run, zones, tracts):
    whole, tiled = (run(skyjoin.join, zones, tracts, **DIFFERENCE, tile_rows=rows) for rows in (10**6, 20))
    assert list(whole.geometry.to_wkb()) == list(tiled.geometry.to_wkb())


@pytest.mark.slow
@pytest.mark.parametrize("way", [{}, {"tile_rows": 100}], ids=str)
def test_the_rivers_of_each_country_are_as_long_as_geod_says(run, countries, way):
    rivers = natural_earth("rivers_50m", ["id", "name", "kind", "geometry"])
    found = run(skyjoin.join, countries, rivers, **LENGTHS, **way).set_index("name_1").km
    assert found["Russia"] == pytest.approx(43_274, rel=1e-3)
    pieces = rivers.dropna(subset="geometry").overlay(countries, keep_geom_type=False)
    metres = pieces.geometry.apply(pyproj.Geod(ellps="WGS84").geometry_length)
    expected = metres.groupby(pieces.name_2).sum() / 1000
    np.testing.assert_allclose(found[expected.index], expected, rtol=1e-3)


@pytest.mark.parametrize("way", [{}, {"tile_rows": 60}], ids=str)
@pytest.mark.slow
def test_real_countries_are_weighted_cut_and_dissolved(run, countries, way):
    countries = countries.to_crs(6933).assign(pop=countries.id * 1000)
    countries = countries.set_geometry(
        shapely.make_valid(countries.geometry.to_numpy(), method="structure"), crs=6933
    )
    x, y = np.meshgrid(np.arange(-16e6, 16e6, 2e6), np.arange(-6e6, 6e6, 2e6))
    grid = layer(shapely.box(x, y, x + 2e6, y + 2e6).ravel()).set_crs(6933, allow_override=True)
    assert_weights_equal_tobler(run, grid, countries, **way)
    assert_difference_equals_geopandas(run, grid, countries, **way)
    assert_same_ground(
        run(skyjoin.select, countries, **DISSOLVE).geometry, countries.dissolve("county").geometry
    )


def test_the_areas_of_real_countries_are_as_geod_says(run, countries):
    countries = countries[countries.is_valid]
    found = run(skyjoin.select, countries, columns="st_area(geometry) as m2", into="pandas").m2
    oriented = shapely.orient_polygons(countries.geometry.to_numpy())
    expected = [pyproj.Geod(ellps="WGS84").geometry_area_perimeter(shape)[0] for shape in oriented]
    np.testing.assert_allclose(found, expected, rtol=1e-7)


def test_a_tract_that_lies_within_one_zone_gives_it_exactly_all(run, zones, tracts):
    share = "id_1, id_2, overlap / st_area(geometry_2) as share"
    found = run(skyjoin.join, zones, tracts, measures="overlap", columns=share, into="pandas")
    is_within = shapely.within(tracts.geometry.to_numpy()[found.id_2], zones.geometry.to_numpy()[found.id_1])
    assert is_within.sum() > 50 and (found.share[~is_within] < 1).all()
    np.testing.assert_allclose(found.share[is_within], 1, rtol=1e-14)


@pytest.mark.parametrize("name", ["geom", "SHAPE"])
def test_the_jobs_are_typed_alike_whatever_a_geopackage_calls_its_geometry(zones, tracts, tmp_path, name):
    paths = [tmp_path / "zones.gpkg", tmp_path / "tracts.gpkg"]
    for path, one in zip(paths, (zones, tracts), strict=True):
        one.to_file(path, GEOMETRY_NAME=name)
    centres = {
        "columns": "st_centroid(geometry) as geometry, st_area(geometry) as area",
        "to_crs": "EPSG:6933",
    }
    for command, side_count, job in (
        (skyjoin.join, 2, WEIGHTS),
        (skyjoin.join, 2, DIFFERENCE),
        (skyjoin.select, 1, DISSOLVE),
        (skyjoin.select, 1, centres),
    ):
        found, expected = (
            command(*inputs[-side_count:], **job).to_pydict() for inputs in (paths, (zones, tracts))
        )
        assert found == expected
    assert skyjoin.select(paths[0], columns="*").column_names == ["fid", "id", name]
    assert skyjoin.select(paths[0], columns="-geometry").column_names == ["fid", "id"]
