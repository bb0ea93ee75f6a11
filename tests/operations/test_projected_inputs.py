"""`select --to-crs`, and `xmatch` on inputs that are not in degrees, against GeoPandas's reprojection."""

import geopandas
import numpy as np
import pytest
import shapely

import skyjoin

pytestmark = pytest.mark.filterwarnings("ignore::skyjoin.SkyjoinWarning")
SHAPES = [
    "POINT (9 50)",
    "POLYGON ((9 50, 9.001 50, 9.001 50.001, 9 50))",
    None,
    "LINESTRING Z (9 50 100, 9.001 50 120)",
    "POINT Z (9 50 7)",
    "POLYGON EMPTY",
]
PLACES = geopandas.GeoDataFrame({"n": range(6)}, geometry=geopandas.GeoSeries.from_wkt(SHAPES), crs=4326)


@pytest.mark.parametrize("name", ["out.gpkg", "out.geoparquet"])
def test_select_writes_the_shapes_in_another_system_with_their_heights(tmp_path, name):
    skyjoin.select(PLACES, to_crs=32632, ordered=True, output=tmp_path / name)
    found = (geopandas.read_file if name.endswith("gpkg") else geopandas.read_parquet)(tmp_path / name)
    expected = PLACES.to_crs(32632)
    assert found.crs == expected.crs and list(found) == ["n", "geometry"]
    assert list(found.geometry.isna()) == list(expected.geometry.isna())
    np.testing.assert_allclose(*(one.get_coordinates(include_z=True) for one in (found, expected)), atol=1e-6)


def test_select_measures_in_the_new_system():
    found = skyjoin.select(
        PLACES, to_crs=2263, where="st_area(geometry) > 0", columns="st_area(geometry) as a"
    )
    assert found["a"].to_pylist() == pytest.approx([PLACES.to_crs(2263).area[1]], rel=1e-4)
    planar = skyjoin.select(PLACES, planar=True, aggregate="sum(st_area(geometry)) as a")
    assert planar["a"].to_pylist() == pytest.approx([0.001**2 / 2])


def test_columns_of_points_stay_beside_the_new_points(cli):
    cli.table("a.tsv", "lon lat", [[9, 0], ["", ""]])
    cli("select", "a.tsv", "--to-crs", 32632).fails(2, "--crs EPSG:4326")
    first, second = cli("select", "a.tsv", "--crs", 4326, "--to-crs", 32632).rows
    assert first["lon"] == "9" and second["geometry"] == ""
    assert shapely.from_wkt(first["geometry"]).distance(shapely.Point(500_000, 0)) < 1e-6


def test_a_shape_that_the_map_cannot_show_is_not_dropped(cli):
    cli.table("a.tsv", "geometry", [["POINT (9 50)"], ["POINT (100 0)"]])
    cli("select", "a.tsv", "--crs", 4326, "--to-crs", 32632, "-o", "b.tsv").fails(1, "line 3", "cannot show")


def test_a_shape_with_heights_is_not_torn_at_the_antimeridian():
    line = geopandas.GeoSeries.from_wkt(["LINESTRING Z (179 0 5, 181 0 5)"], crs=4326).to_frame("geometry")
    with pytest.raises(skyjoin.InputError, match="heights"):
        skyjoin.select(line, to_crs=3857)
    flat = skyjoin.select(line, columns="st_intersection(geometry, geometry) as flat", into="geopandas")
    assert skyjoin.select(flat, to_crs=3857, into="geopandas").length[0] == pytest.approx(2 * 111_319.49)


@pytest.mark.slow
@pytest.mark.parametrize(("system", "lon", "lat"), [(32632, 9, 50), (3460, 180, -17), (3031, 0, -89.99)])
def test_xmatch_gives_projected_shapes_the_pairs_that_the_map_gives(system, lon, lat):
    rng = np.random.default_rng(0)
    centre = (
        geopandas.GeoSeries([shapely.Point(lon, lat)], crs=4326).to_crs(system).get_coordinates().to_numpy()
    )
    points, discs = (
        geopandas.GeoSeries(shapely.points(centre + rng.uniform(-3000, 3000, (count, 2))), crs=system)
        for count in (200, 20)
    )
    left = geopandas.GeoDataFrame({"n": points.index}, geometry=points)
    right = geopandas.GeoDataFrame({"n": discs.index}, geometry=discs.buffer(1200))
    expected = left.sjoin(right, predicate="within")
    for given in (left, left.to_crs(4326)):
        found = skyjoin.xmatch(given, right, predicate="within", into="geopandas")
        assert sorted(zip(found.n_1, found.n_2, strict=True)) == sorted(
            zip(expected.n_left, expected.n_right, strict=True)
        )
        assert found.geometry_2.crs == right.crs
    areas = skyjoin.xmatch(left, right, columns="st_area(geometry_2) as area")["area"].to_numpy()
    np.testing.assert_allclose(areas, right.area[0], rtol=0.06)
