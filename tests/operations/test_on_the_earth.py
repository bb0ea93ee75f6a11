"""`join`, `group` and `density` measure longitudes and latitudes on the Earth, and maps in their unit."""

import json

import geopandas as gpd
import numpy as np
import pyarrow as pa
import pyproj
import pytest
import shapely
from astropy import units

import skyjoin
from joiner.ellipsoid import Ellipsoid
from tests.support import brute_force

SPHERE = pyproj.Geod(a=6_371_008.8, b=6_371_008.8)
WGS84 = pyproj.Geod(ellps="WGS84")


def layer(*shapes, crs=4326):
    return gpd.GeoDataFrame({"n": range(len(shapes))}, geometry=list(shapes), crs=crs)


def pairs(result):
    return sorted(zip(result["n_1"].to_pylist(), result["n_2"].to_pylist(), strict=True))


def awkward_places(rng, count):
    """Near the antimeridian, Greenwich and the poles, with longitudes of either convention."""
    lon, lat = np.array([(180, -17), (0, 51), (0, 90), (0, -90)], float)[rng.integers(4, size=count)].T
    lon, lat, _ = SPHERE.fwd(lon, lat, rng.uniform(0, 360, count), rng.uniform(0, 2e5, count))
    return np.where(rng.random(count) < 0.5, lon % 360, lon), lat


def metres_between(left, right):
    """For each of one (2, rows) array of longitudes and latitudes, and each of another."""
    ends = np.broadcast_arrays(*np.asarray(left)[:, :, None], *np.asarray(right)[:, None, :])
    return SPHERE.inv(*ends)[2]


@pytest.mark.parametrize("header", ["lon lat", "stop_lon stop_lat", "decimalLongitude decimalLatitude"])
def test_the_nearest_place_is_the_nearest_on_the_ground(cli, header):
    sides = cli.table("a.tsv", header, [(10, 70)]), cli.table("b.tsv", header, [(11, 70), (10, 70.6)])
    [row] = cli("join", *sides, "--find", "nearest").rows
    assert (row["n_2"], float(row["sep_m"])) == ("1", pytest.approx(SPHERE.inv(10, 70, 11, 70)[2]))
    assert cli("xmatch", *sides, "--radius", "50km").rows == cli("join", *sides, "--distance", "50km").rows
    [row] = cli("join", *sides, "--find", "nearest", "--planar").rows
    assert (row["n_2"], float(row["distance"])) == ("2", pytest.approx(0.6))
    cli("join", *sides, "--distance", 1).fails(2, "500m", "--planar")
    cli("group", sides[1], "--distance", 1).fails(2, "500m", "--planar")
    cli("join", *sides, "--distance", "1km", "--planar").fails(2, "no unit")
    assert cli("group", sides[1], "--distance", "80km").column("group_size") == ["2", "2"]


def test_longitudes_meet_longitudes_in_a_table_that_also_has_x_and_y(cli):
    both, places = (
        cli.table("a.tsv", "x y lon lat", [(5, 5, 10, 70)]),
        cli.table("b.tsv", "lon lat", [(10, 70)]),
    )
    assert cli("join", both, places, "--find", "nearest").column("sep_m") == ["0"]


def test_undeclared_numbers_stay_plain(cli):
    shapes = cli.table("a.tsv", "wkt", [("POINT (10 70)",), ("POINT (11 70)",)])
    stars = cli.table("b.tsv", "ra dec", [(10, 70), (11, 70)])
    assert cli("join", shapes, "--distance", 1).column("distance") == ["1"] * 2
    assert cli("join", stars, "--x", "ra", "--y", "dec", "--distance", 1).column("distance") == ["1"] * 2
    cli("join", shapes, "--distance", "1km").fails(2, "--crs")
    cli("join", shapes, "--distance", "1parsec").fails(2, "km")
    assert len(cli("join", shapes, "--distance", "39km", "--crs", 4326).rows) == 2
    assert (
        cli("group", stars, "--lon", "ra", "--lat", "dec", "--distance", "39km").column("group_size")[0]
        == "2"
    )


@pytest.mark.parametrize(
    ("find", "limit_m"), [("all", 6e4), ("nearest", None), ("nearest-right", 9e4), ("one-to-one", 9e4)]
)
def test_points_match_as_by_brute_force(rng, tuning, find, limit_m):
    places = awkward_places(rng, 70), awkward_places(rng, 80)
    left = pa.table({"n": range(70), "lon": places[0][0], "lat": places[0][1]})
    result = skyjoin.join(
        left, layer(*shapely.points(*places[1])), find=find, distance=limit_m and f"{limit_m}m", **tuning
    )
    apart_m = metres_between(*places)
    expected = brute_force.rows(apart_m <= (limit_m or np.inf), apart_m, find)
    assert pairs(result) == sorted(row[:2] for row in expected) != []
    assert np.array(result["sep_m"]) == pytest.approx(apart_m[result["n_1"], result["n_2"]], abs=1e-3)


def test_shapes_match_as_by_brute_force(rng, tuning):
    def some(count):
        lon, lat = awkward_places(rng, count)
        width = np.where(np.abs(lat) > 80, 60, 1) * rng.uniform(0.2, 1, count)
        corners = np.stack([[lon, lat], [lon + width, lat], [lon, (lat + 0.4).clip(-90, 90)]]).transpose(
            2, 0, 1
        )
        kinds = shapely.polygons(corners), shapely.linestrings(corners[:, 1:]), shapely.points(lon, lat)
        return np.choose(np.arange(count) % 3, kinds)

    def samples(shape):
        corners = shapely.get_coordinates(shape)
        along = np.linspace(corners[:-1], corners[1:], 80).reshape(-1, 2)
        return np.r_[corners, along].T

    left, right = some(24), some(24)
    meets = np.any(
        [
            shapely.intersects(left[:, None], gpd.GeoSeries(right).translate(turn).array)
            for turn in (-360, 0, 360)
        ],
        axis=0,
    )
    assert pairs(skyjoin.join(layer(*left), layer(*right), **tuning)) == list(map(tuple, np.argwhere(meets)))
    to_space = pyproj.Transformer.from_pipeline("+proj=cart +R=6371008.8").transform
    a, b = ([np.stack(to_space(*xy, 0 * xy[0]), -1) for xy in map(samples, side)] for side in (left, right))
    sampled_m = ~meets * [[np.linalg.norm(one[:, None] - other, axis=2).min() for other in b] for one in a]
    # The samples of an outline may be a few kilometres apart, so they only bound its distance.
    result = skyjoin.join(layer(*left), layer(*right), distance="80km", **tuning)
    assert set(map(tuple, np.argwhere(sampled_m < 79_000))) <= set(pairs(result))
    too_far_m = sampled_m[result["n_1"], result["n_2"]] - np.array(result["sep_m"])
    assert len(result) > 10 and too_far_m.min() > -2 and too_far_m.max() < 3000 and np.median(too_far_m) < 50


def test_edges_stay_straight_on_the_map():
    band, places = (
        layer(shapely.box(-100, 40, 100, 50)),
        layer(*shapely.points([(0, 45), (0, 51), (179, 45)])),
    )
    found = skyjoin.join(places, band, distance="200km", measures="overlap")
    assert found["sep_m"].to_pylist() == pytest.approx([0, SPHERE.inv(0, 50, 0, 51)[2]], abs=1)
    apart = skyjoin.join(places, band, predicate="disjoint", find="nearest-right")
    assert (apart["n_1"].to_pylist(), apart["sep_m"][0].as_py()) == ([1], pytest.approx(111_195, abs=2))
    assert skyjoin.join(places, band, predicate="within", find="nearest")["sep_m"].to_pylist() == [0]


def test_a_cut_at_the_antimeridian_is_no_boundary():
    across = layer(shapely.box(170, 0, 190, 9))
    places = layer(*shapely.points([(180, 5), (-180, 5), (-175, 5), (185, 5), (0, 5)]))
    assert skyjoin.join(places, across, predicate="within")["n_1"].to_pylist() == [0, 1, 2, 3]
    assert len(skyjoin.join(across, layer(shapely.box(-180, -90, 180, 90)), predicate="within")) == 1
    cells = layer(shapely.box(170, 0, 180, 9), shapely.box(180, 0, 190, 9))
    assert len(skyjoin.join(cells, predicate="touches")) == 2


def geodesic_area(shape):
    return abs(WGS84.geometry_area_perimeter(shapely.orient_polygons(shape))[0])


def test_overlap_is_on_the_ellipsoid(tuning):
    tall = shapely.Polygon([(0, 0), (9, 1), (8, 80), (1, 79)], [[(3, 3), (4, 3), (4, 5)]])
    others = shapely.box(-5, 0, 20, 20), shapely.box(-5, 50, 20, 80), shapely.LineString([(2, 30), (6, 40)])
    found = skyjoin.join(layer(tall), layer(*others), measures="overlap,jaccard,dice", ordered=True, **tuning)
    shared = np.array([geodesic_area(tall & other) for other in others[:2]])
    total = geodesic_area(tall) + np.array([geodesic_area(other) for other in others[:2]])
    length = WGS84.geometry_length(others[2])
    assert found["overlap"].to_pylist() == pytest.approx([*shared, length], rel=1e-5)
    assert found["jaccard"].to_pylist()[:2] == pytest.approx(shared / (total - shared), rel=1e-5)
    assert found["dice"].to_pylist()[:2] == pytest.approx(2 * shared / total, rel=1e-5)
    for planar, largest in ((False, 0), (True, 1)):
        best = skyjoin.join(layer(tall), layer(*others), find="nearest", by="overlap", planar=planar)
        assert best["n_2"].to_pylist() == [largest]


def test_a_band_is_followed_as_it_is_drawn():
    band, earth = shapely.box(-100, 30, 100, 60), Ellipsoid(WGS84.a, WGS84.b)
    followed = band.segmentize(0.002)
    assert earth.area(np.array([band])) == pytest.approx([geodesic_area(followed)], rel=1e-8)
    assert earth.length(np.array([band])) == pytest.approx([WGS84.geometry_length(followed)], rel=1e-8)


def test_a_small_shape_keeps_its_digits():
    shed = shapely.box(179.1, 70, 179.10001, 70.00001)
    areas = Ellipsoid(WGS84.a, WGS84.b).area(np.array([shed, None, shed.exterior, shapely.Polygon()]))
    width, height = WGS84.inv(179.1, 70, 179.10001, 70)[2], WGS84.inv(0, 70, 0, 70.00001)[2]
    assert areas == pytest.approx([width * height, 0, 0, 0], rel=1e-6)


@pytest.mark.parametrize("swapped", [False, True])
@pytest.mark.parametrize(("system", "unit_m"), [(32618, 1), (2263, 1200 / 3937)])
@pytest.mark.many_cases
def test_distances_are_in_the_projected_side_s_system(swapped, system, unit_m):
    places = layer(*shapely.points([(-74, 40.7), (-74, 40.7008), (-74, 41.7)]))
    sides = (places[1:], places[:1].to_crs(system))[:: -1 if swapped else 1]
    for distance in (100 / unit_m, "100m", "330ft", 0.1 * units.km):
        found = skyjoin.join(*sides, distance=distance)["distance"].to_pylist()
        assert found == pytest.approx([88.8 / unit_m], rel=1e-3)
    assert len(skyjoin.join(*sides, distance="80m")) == 0


def test_metres_in_web_mercator_are_metres_on_the_ground():
    places = layer(shapely.Point(10, 60), shapely.Point(10, 60.0008)).to_crs(3857)
    assert skyjoin.join(places, distance="100m")["sep_m"].to_pylist() == pytest.approx([88.956] * 2, abs=1e-3)
    assert (
        len(skyjoin.join(places, distance="100m", planar=True))
        == len(skyjoin.join(places, distance=100))
        == 0
    )
    with pytest.raises(skyjoin.UsageError, match="not a metre on the ground"):
        skyjoin.join(places, distance="100m", to_crs=3857)


@pytest.mark.parametrize(
    ("system", "metres"),
    [("IAU_2015:49900", 59_274.7), ("IAU_2015:49901", 59_158.4), ("EPSG:4807", 100_075.6)],
)
def test_a_system_has_its_own_radius_and_unit(system, metres):
    places = layer(shapely.Point(0, 0), shapely.Point(1, 0), crs=system)
    assert skyjoin.join(places, find="nearest")["sep_m"].to_pylist() == pytest.approx([metres] * 2, abs=0.1)


def test_systems_that_cannot_be_compared_are_refused(cli):
    here, named = layer(shapely.Point(2, 48)), pa.table({"lon": [2], "lat": [48]})
    for sides, phrase in [
        ((here, layer(shapely.Point(2, 48), crs=4214)), "ballpark"),
        ((here, layer(shapely.Point(2, 48), crs="IAU_2015:49900")), "cannot be reprojected"),
        ((layer(shapely.Point(2, 48), crs=4978),), "neither geographic nor projected"),
        ((named, here.to_crs(4807)), "crs1="),
    ]:
        with pytest.raises(skyjoin.SkyjoinError, match=phrase):
            skyjoin.join(*sides, find="nearest")
    assert skyjoin.join(here.to_crs(4807), here, find="nearest")["sep_m"][0].as_py() < 0.1
    with pytest.raises(skyjoin.UsageError, match="x is the longitude"):
        skyjoin.join(named, x="lat", y="lon", find="nearest")


@pytest.mark.slow
def test_numbers_that_cannot_be_what_they_are_taken_for_are_refused(cli):
    zone = layer(shapely.box(8, 49, 10, 51))
    zone.to_file("degrees.gpkg")
    zone.to_crs(32632).to_file("utm.gpkg")
    point = {"type": "Feature", "properties": {}, "geometry": {"type": "Point", "coordinates": [5e5, 5.5e6]}}
    cli.file("a.geojson", json.dumps({"type": "FeatureCollection", "features": [point]}))
    cli.table("metres.tsv", "wkt", [("POINT (500000 5500000)",)])
    cli.table("angles.tsv", "wkt", [("POINT (9 50)",)])
    for left, right, system in [
        ("a.geojson", "utm.gpkg", 32632),
        ("a.geojson", "degrees.gpkg", 32632),
        ("metres.tsv", "degrees.gpkg", 32632),
        ("angles.tsv", "utm.gpkg", 4326),
    ]:
        cli("join", left, right).fails(2, left, "--crs1")
        assert len(cli("join", left, right, "--crs1", system).rows) == 1
    for left, right in [
        ("metres.tsv", "utm.gpkg"),
        ("angles.tsv", "degrees.gpkg"),
        ("a.geojson", "metres.tsv"),
    ]:
        assert len(cli("join", left, right).rows) == 1
    cli("join", "a.geojson", "metres.tsv", "--distance", 1).fails(2, "--crs1", "--planar")
    assert len(cli("join", "a.geojson", "metres.tsv", "--distance", 1, "--planar").rows) == 1
    filled = cli.table("filled.tsv", "lon lat", [(9, 50), (9, 50), (-999, -999)])
    cli("join", filled, "degrees.gpkg").fails(1, "line 4", "--null")


@pytest.mark.slow
@pytest.mark.parametrize("extent", [(170, -20, 190, -14), (-180, 86, 180, 90), (0, -90, 360, 90)])
def test_density_counts_within_a_distance_on_the_ground(rng, extent):
    lon, lat = awkward_places(rng, 200)
    places, grid = pa.table({"lon": lon, "lat": lat}), {"extent": extent, "size": (24, 40)}
    x, y = (np.linspace(extent[axis], extent[axis + 2], 2 * grid["size"][axis] + 1)[1::2] for axis in (0, 1))
    apart_m = metres_between([one.ravel() for one in np.meshgrid(x, y)], (lon, lat))
    counts = skyjoin.density(places, radius="150km", **grid)
    assert counts.any() and counts.ravel().tolist() == (apart_m <= 150_000).sum(axis=1).tolist()
    with pytest.raises(skyjoin.UsageError, match="needs a unit"):
        skyjoin.density(places, radius=1, **grid)


def test_a_row_off_the_map_is_counted_apart_from_one_with_no_position(cli):
    places = cli.file("places.csv", "n,lon,lat\na,3,0\nb,93,0\nc,,\n")
    zone = cli.file("zone.csv", "x,y\n500000,0\n")
    done = cli("join", places, zone, "--crs1", "EPSG:4326", "--crs2", "EPSG:32631", "--distance", "1m")
    assert done.column("lon_1") == ["3"]
    assert "3 rows read, 1 without position, 1 off the map" in done.err
