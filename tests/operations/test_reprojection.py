"""A reprojected shape covers the same ground, also over a cut, round a pole and off the map."""

import geopandas as gpd
import numpy as np
import pyproj
import pytest
import shapely

import skyjoin
from tests.operations.test_on_the_earth import SPHERE, layer, pairs
from tests.support.real_data import real

# Each system with a place where it is awkward: on the antimeridian, or at a pole.
PLACES = {32760: (180, -17), 3832: (180, 10), 3031: (0, -90), 3413: (0, 90), 3571: (0, 90), 3338: (180, 52)}


def drawn_in(system, rng):
    """Triangles, boxes with holes and lines, of some hundred kilometres."""
    x, y = pyproj.Transformer.from_crs(4326, system, always_xy=True).transform(*PLACES[system])
    corners = rng.uniform(-4e5, 4e5, (12, 3, 2)) + np.array([x, y])
    frame = shapely.box(x - 3e5, y - 3e5, x + 3e5, y + 3e5) - shapely.box(x - 1e5, y - 9e4, x + 8e4, y + 1e5)
    quadrant = shapely.box(x, y, x + 2e5, y + 2e5)
    mixed = shapely.GeometryCollection(
        [shapely.box(x - 5e4, y - 5e4, x + 6e4, y + 7e4), shapely.Point(x, y + 2e5)]
    )
    return np.array(
        [*shapely.polygons(corners[:8]), *shapely.linestrings(corners[8:]), frame, quadrant, mixed]
    )


def near(system, rng, count):
    lon, lat = np.repeat(np.array(PLACES[system], float)[:, None], count, axis=1)
    return SPHERE.fwd(lon, lat, rng.uniform(0, 360, count), rng.uniform(1e4, 5e5, count))[:2]


@pytest.mark.parametrize(
    "system", [32760, 3031, *(pytest.param(one, marks=pytest.mark.slow) for one in (3832, 3413, 3571, 3338))]
)
@pytest.mark.slow
def test_two_systems_match_as_by_brute_force(rng, tuning, system):
    drawn, (lon, lat) = drawn_in(system, rng), near(system, rng, 60)
    width = 25 if abs(lat[0]) > 80 else 1
    boxes = shapely.box(lon[:20], lat[:20], lon[:20] + width, (lat[:20] + 0.5).clip(-90, 89.99))
    local = np.r_[boxes, shapely.points(lon[20:], lat[20:])]
    # These are on the far side of the Earth, where a projection may fold or fail.
    afar = [shapely.Point(27, -16.7), shapely.box(-40, -10, 20, 10), shapely.box(-180, -50, 180, -45)]
    projected = layer(*shapely.segmentize(local, width / 100)).to_crs(system).geometry.to_numpy()
    meets = shapely.intersects(projected[:, None], drawn)
    expected, sides = list(map(tuple, np.argwhere(meets))), (layer(*local, *afar), layer(*drawn, crs=system))
    assert len(expected) > 20
    assert pairs(skyjoin.join(*sides, to_crs=4326, **tuning)) == expected
    found = skyjoin.join(*sides, measures="overlap", **tuning)
    assert pairs(found) == expected
    common = shapely.intersection(projected[found["n_1"]], drawn[found["n_2"]])
    sizes = np.where(shapely.area(common) > 0, shapely.area(common), shapely.length(common))
    assert np.array(found["overlap"]) == pytest.approx(sizes, rel=1e-3, abs=1e5)
    close = skyjoin.join(*sides[::-1], distance=30_000, **tuning)
    assert pairs(close) == list(
        map(tuple, np.argwhere(shapely.distance(drawn[:, None], projected) <= 30_000))
    )


@pytest.mark.parametrize("options", [(), ("--to-crs", 4326), ("--to-crs", 3857), ("--distance", "1m")])
def test_a_tile_over_fiji_does_not_reach_zambia(cli, options):
    places = cli.table("places.tsv", "lon lat", [(179.9, -16.7), (27, -16.7), (-179.9, -16.7)])
    layer(shapely.box(780_000, 8_100_000, 890_000, 8_200_000), crs=32760).to_file("tile.gpkg")
    assert cli("join", places, "tile.gpkg", "--crs1", 4326, *options).column("n_1") == ["1", "3"]


def test_a_long_edge_keeps_its_course():
    # The parallel between the box's corners bows 200 km south of their chord.
    box = layer(shapely.box(-120, 40, -75, 49))
    places = layer(*shapely.points([(-97, 40.00002), (-97, 39.99998), (-97, 48.99998), (-97, 49.00002)]))
    for to_crs in (None, 5070, 3857):
        assert skyjoin.join(places.to_crs(5070), box, to_crs=to_crs)["n_1"].to_pylist() == [0, 2]


def test_a_pole_is_inside_the_cap_that_was_cut_to_reach_it():
    cap, at_pole = layer(shapely.box(-180, -90, 180, -80)), shapely.box(-9, -9, 9, 9)
    assert len(skyjoin.join(cap, layer(at_pole, crs=3031), predicate="contains_properly")) == 1
    assert len(skyjoin.join(layer(shapely.Point(0, -90)), layer(at_pole, crs=3031), predicate="within")) == 1


def test_a_map_of_the_whole_world_stays_whole():
    edge = 20_037_508.342789244
    world, places = layer(shapely.box(-edge, -edge, edge, edge), crs=3857), [(0, 0), (179, 80), (0, 88)]
    found = skyjoin.join(layer(*shapely.points(places)), world, to_crs=4326)
    assert found["n_1"].to_pylist() == [0, 1]


def test_a_row_off_the_map_is_refused_where_it_would_count(cli):
    layer(shapely.Point(9, 50), shapely.Point(99, 0)).to_file("places.gpkg")
    layer(shapely.box(4e5, 5e6, 6e5, 6e6), crs=32632).to_file("zone.gpkg")
    sides = "places.gpkg", "zone.gpkg"
    assert cli("join", *sides, "--distance", "1km", "--how", "left").pairs("n") == [("0", "0"), ("1", "")]
    assert cli("join", *sides, "--predicate", "disjoint").pairs("n") == [("1", "0")]
    cli("join", *sides, "--find", "nearest").fails(1, "--to-crs EPSG:4326")
    cli("join", *sides, "--to-crs", 32631).fails(1, "--to-crs EPSG:4326")
    assert cli("join", *sides, "--find", "nearest", "--to-crs", 4326).pairs("n") == [("0", "0"), ("1", "0")]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("system", "place", "country"),
    [
        (5070, (-107.5, 43), "United States of America"),
        (32760, (178, -17.8), "Fiji"),
        (3031, (180, -88), "Antarctica"),
        (3035, (10, 51), "Germany"),
        (3857, (-177, 67), "Russia"),
        (28992, (5.5, 52), "Netherlands"),
        (27572, (2, 47), "France"),
        (27700, (-1, 52), "United Kingdom"),
    ],
)
def test_the_countries_meet_a_projected_layer_unaided(system, place, country):
    countries = real("plane/naturalearth/countries_110m.tsv")
    point = layer(shapely.Point(place)).to_crs(system)
    plot = gpd.GeoDataFrame(geometry=point.buffer(1000))
    for left, options in ((point, {}), (point, {"distance": "1km"}), (plot, {"measures": "overlap"})):
        [row] = skyjoin.join(left, countries, crs2=4326, **options).to_pylist()
        assert country in row.values()
    assert row["overlap"] == pytest.approx(plot.area[0])
