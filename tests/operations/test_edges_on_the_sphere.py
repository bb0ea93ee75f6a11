"""Straight edges, rings that are cut along a meridian, and oriented rings, beside GEOS on the map and S2."""

import json

import geopandas
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
import spherely
from astropy.coordinates import SkyCoord

import skyjoin
from joiner.geographies import Geographies
from joiner.kernels.arcs import Edges
from skyjoin import arrays
from skyjoin.angles import METRES_PER_DEGREE
from tests.support import spherical_shapes

CUT_RINGS = {
    "cap": shapely.box(-180, 75, 180, 90),
    "cap of two halves": shapely.Polygon([(-180, -60), (0, -60), (180, -60), (180, -90), (-180, -90)]),
    "most of the sphere": shapely.box(0, -30, 360, 90),
    "band": shapely.box(0, -40, 360, 40),
    "band with vertices": shapely.segmentize(shapely.box(0, -40, 360, 40), 1),
    "all": shapely.box(-180, -90, 180, 90),
    "all but a hole": shapely.box(-180, -90, 180, 90) - shapely.Point(9, 9).buffer(50, 64),
}


def places(lon, lat):
    return pa.table({"n": np.arange(len(lon)), "lon": np.array(lon, float), "lat": np.array(lat, float)})


def frame(shapes, crs=4326):
    return geopandas.GeoDataFrame({"n": range(len(shapes))}, geometry=list(shapes), crs=crs)


def pairs_of(result):
    return sorted(zip(np.array(result["n_1"]).tolist(), np.array(result["n_2"]).tolist(), strict=True))


def where(matrix):
    return list(map(tuple, np.argwhere(matrix).tolist()))


def anywhere(rng, count):
    lon = np.r_[rng.uniform(-180, 180, count - 4), 180, -180, 0, 33]
    return lon, np.r_[rng.uniform(-90, 90, count - 4), 80, 10, 90, -90]


def geoparquet(path, shapes, **column):
    geo = {"version": "1.1.0", "primary_column": "geometry"}
    geo["columns"] = {"geometry": {"encoding": "WKB", "geometry_types": [], **column}}
    table = pa.table({"n": range(len(shapes)), "geometry": shapely.to_wkb(shapes)})
    pq.write_table(table.replace_schema_metadata({"geo": json.dumps(geo)}), path)
    return path


def near_the_map_edges(rng, count):
    """Lines and polygons of all sizes, many of them clipped at the antimeridian or at a pole."""
    centres = np.c_[rng.choice([-178, 0, 178], count), rng.choice([-86, 0, 50, 86], count)]
    sizes = rng.choice([2, 10, 80], count)
    corners = centres[:, None] + rng.uniform(-1, 1, (count, 5, 2)) * sizes[:, None, None]
    hulls = shapely.convex_hull(shapely.multipoints(corners))
    shapes = np.where(rng.random(count) < 0.3, shapely.linestrings(corners[:, :3]), hulls)
    shapes = shapely.intersection(shapes, shapely.box(-180, -90, 180, 90))
    return shapes[~shapely.is_empty(shapes)]


def test_straight_edges_give_the_pairs_of_the_map(rng, tuning):
    shapes = near_the_map_edges(rng, 12 if tuning["tile_rows"] == 1000 else 40)
    lon, lat = (angle[:-4] for angle in anywhere(rng, 600))
    expected = where(shapely.intersects(shapes[:, None], shapely.points(lon, lat)))
    assert pairs_of(skyjoin.xmatch(frame(shapes), places(lon, lat), **tuning)) == expected != []


def test_straight_shapes_meet_and_hold_each_other_as_on_the_map(rng):
    outer = near_the_map_edges(rng, 25)
    # Those that touch the map's edge would also meet across it.
    inner = near_the_map_edges(rng, 120)
    inner = inner[shapely.contains_properly(shapely.box(-180, -90, 180, 90), inner)]
    for name in ("intersects", "contains"):
        found = skyjoin.xmatch(frame(outer), frame(inner), predicate=name)
        assert pairs_of(found) == where(getattr(shapely, name)(outer[:, None], inner)) != []


def test_a_straight_edge_is_followed_to_a_metre(rng):
    ends = rng.uniform([-180, -90], [180, 90], (300, 2, 2))
    ends[:50, 1, 1] = ends[:50, 0, 1]
    ends[50:150, 1, 0] = ends[50:150, 0, 0] + 10 ** rng.uniform(-7, 0, 100)
    ends[150:200, 1] = ends[150:200, 0] * rng.uniform(0.99, 1, (50, 2))
    wkb = arrays.bytes_and_offsets(pa.array(shapely.to_wkb(shapely.linestrings(ends)), pa.large_binary()))
    lines = Geographies(np.zeros(300), np.zeros(300), *wkb, Edges.STRAIGHT)
    rows = np.repeat(np.arange(300), 40)
    lon, lat = (ends[rows, 0] + rng.random((len(rows), 1)) * (ends[rows, 1] - ends[rows, 0])).T.copy()
    points = Geographies(lon, lat, np.zeros(0, np.uint8), np.zeros(len(rows) + 1, np.int64))
    assert lines.separations_deg(points, rows, np.arange(len(rows)), 1).max() * METRES_PER_DEGREE < 1


@pytest.mark.slow
def test_shapes_whose_arcs_do_not_all_fit_at_once_give_the_same_pairs(rng):
    south = rng.uniform(30, 60, 400)
    boxes = shapely.box(-85, south, 85, south + 0.2)
    lon, lat = rng.uniform(-100, 100, 50), rng.uniform(30, 60, 50)
    expected = where(shapely.intersects(boxes[:, None], shapely.points(lon, lat)))
    assert pairs_of(skyjoin.xmatch(frame(boxes), places(lon, lat))) == expected != []


def test_distances_to_straight_edges_equal_those_of_s2_to_dense_ones(rng):
    lines = shapely.linestrings([[(100, 60), (180, 60)], [(-180, 85), (-20, 70)], [(5, -90), (5, 90)]])
    lon, lat = anywhere(rng, 20)
    expected = spherical_shapes.separations_deg(shapely.segmentize(lines, 0.02), shapely.points(lon, lat))
    found = skyjoin.xmatch(frame(lines), places(lon, lat), radius="21000km")
    expected_m = expected[np.array(found["n_1"]), np.array(found["n_2"])] * METRES_PER_DEGREE
    assert np.array(found["sep_m"]) == pytest.approx(expected_m, abs=1.1) and len(found) == 60


@pytest.mark.parametrize("name", ["a.geojson", "a.gpkg", "a.shp", "a.parquet", "no_crs.parquet"])
@pytest.mark.many_cases
def test_gis_files_have_straight_edges_and_one_of_over_180_degrees_needs_the_option(tmp_path, name):
    def saved(shape):
        shapes = frame([shape], None if name.startswith("no_crs") else 4326)
        (shapes.to_parquet if name.endswith("parquet") else shapes.to_file)(tmp_path / name)
        return tmp_path / name

    points = places([0, 179, 0], [41, 45, 60])
    assert pairs_of(skyjoin.xmatch(saved(shapely.box(-60, 40, 60, 50)), points)) == [(0, 0)]
    assert pairs_of(skyjoin.xmatch(tmp_path / name, points, edges1="spherical")) == [(0, 2)]
    wide, points = saved(shapely.box(-100, -10, 100, 10)), places([0, 179], [0, 0])
    with pytest.raises(skyjoin.SkyjoinError, match=r"edges='planar'.*edges='spherical'"):
        skyjoin.xmatch(wide, points)
    assert pairs_of(skyjoin.xmatch(wide, points, edges="planar")) == [(0, 0)]
    assert pairs_of(skyjoin.xmatch(wide, points, edges="spherical")) == [(0, 1)]


def test_undeclared_shapes_have_great_circles_also_in_a_result(tmp_path):
    box = pa.table({"n": [0], "geometry": [shapely.box(-60, 40, 60, 50).wkb]})
    points = places([0, 0], [41, 60])
    skyjoin.select(box, geom="geometry", output=tmp_path / "box.parquet", format="geoparquet")
    for shapes in (box, tmp_path / "box.parquet"):
        assert pairs_of(skyjoin.xmatch(shapes, points)) == [(0, 1)]
    assert pairs_of(skyjoin.xmatch(box, points, edges="planar")) == [(0, 0)]


@pytest.mark.slow
@pytest.mark.parametrize("name", CUT_RINGS)
@pytest.mark.many_cases
def test_a_ring_that_is_cut_along_a_meridian_encloses_what_the_map_shows(rng, name):
    shape, (lon, lat) = CUT_RINGS[name], anywhere(rng, 300)
    west = shape.bounds[0]
    inside = where([shapely.intersects_xy(shape, (lon - west) % 360 + west, lat)])
    for shapes in (
        spherical_shapes.table([shape]),
        spherical_shapes.table([shape.reverse()]),
        frame([shape]),
    ):
        assert pairs_of(skyjoin.xmatch(shapes, places(lon, lat), tile_rows=100)) == inside != []
    turned = SkyCoord(lon, lat, unit="deg", frame="galactic").icrs
    stars = pa.table({"n": np.arange(len(lon)), "ra": turned.ra.deg, "dec": turned.dec.deg})
    found = skyjoin.xmatch(spherical_shapes.table([shape]), stars, geom1="geometry", frame1="galactic")
    assert pairs_of(found) == inside


def test_oriented_rings_enclose_the_side_that_s2_says(rng, tmp_path):
    shapes = spherical_shapes.shapes(rng, 12, ("polygon",))
    others = spherical_shapes.shapes(rng, 60)
    in_s2 = np.array([spherely.from_wkb(shape.wkb, oriented=True) for shape in shapes])
    path = geoparquet(tmp_path / "a.parquet", shapes, edges="spherical", orientation="counterclockwise")
    for name in ("intersects", "contains"):
        expected = where(getattr(spherely, name)(in_s2[:, None], spherical_shapes.in_s2(others)))
        found = skyjoin.xmatch(path, spherical_shapes.table(others), predicate=name, tile_rows=20)
        assert pairs_of(found) == expected != []


def test_an_oriented_hemisphere_with_a_hole_and_what_the_output_keeps(tmp_path):
    north = shapely.Polygon([(0, 0), (120, 0), (-120, 0)], [[(0, 80), (-120, 80), (120, 80)]])
    said = {"edges": "spherical", "orientation": "counterclockwise", "epoch": 2021.5}
    path, output = geoparquet(tmp_path / "a.parquet", [north], **said), tmp_path / "out.parquet"
    skyjoin.xmatch(path, places([5, 5, 5], [-30, 30, 89]), output=output)
    assert pairs_of(pq.read_table(output)) == [(0, 1)]
    [column] = json.loads(pq.read_metadata(output).metadata[b"geo"])["columns"].values()
    assert said.items() <= column.items()


def test_a_change_of_datum_keeps_edges_straight():
    box = frame([shapely.box(-120, 30, -75, 45)], crs=4269)
    points = frame(shapely.points([-100, -100], [30.5, 46]))
    assert pairs_of(skyjoin.xmatch(points, box, predicate="within")) == [(0, 0)]


def test_invalid_shapes_give_the_same_pairs_however_they_are_tiled(rng):
    invalid = shapely.from_wkt(
        [
            "MULTIPOLYGON (((0 0, 3 0, 3 3, 0 3, 0 0)), ((1 1, 4 1, 4 4, 1 4, 1 1)))",
            "POLYGON ((0 0, 4 4, 4 0, 0 4, 0 0))",
            "POLYGON ((0 0, 4 0, 4 4, 0 4, 0 0), (1 1, 3 1, 3 3, 1 3, 1 1), (2 2, 5 2, 5 5, 2 5, 2 2))",
        ]
    )
    repaired, (lon, lat) = shapely.make_valid(invalid, method="structure"), rng.uniform(-1, 5, (2, 300))
    # Near an outline, a great circle and a straight edge differ.
    points = shapely.points(lon, lat)
    points = points[(shapely.distance(shapely.boundary(invalid)[:, None], points) > 0.01).all(axis=0)]
    inside, table = shapely.intersects(repaired[:, None], points), places(*shapely.get_coordinates(points).T)
    for tuning in ({}, {"tile_rows": 20}):
        assert pairs_of(skyjoin.xmatch(frame(invalid), table, **tuning)) == where(inside)
        curved = skyjoin.xmatch(spherical_shapes.table(invalid[:2]), table, **tuning)
        assert pairs_of(curved) == where(inside[:2])


@pytest.mark.parametrize("suffix", ["parquet", "arrow"])
def test_chosen_edges_are_written_with_the_shapes(suffix, tmp_path):
    """Only with great circles does the box reach the place, which is north of its corners."""
    box, place = frame([shapely.box(0, 50, 40, 60)]), places([20], [61])
    curved, straight = tmp_path / f"curved.{suffix}", tmp_path / f"straight.{suffix}"

    def holds_the_place(shapes):
        return len(skyjoin.xmatch(shapes, place, predicate="contains")) == 1

    skyjoin.group(box, radius="1m", edges="spherical", columns="geometry", output=curved)
    skyjoin.group(curved, distance="1m", edges="planar", output=straight)
    assert [holds_the_place(shapes) for shapes in (box, curved, straight)] == [False, True, False]
