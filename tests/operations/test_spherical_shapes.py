"""`xmatch` of lines and polygons, beside S2 on every pair, and beside GEOS where edges run together."""

import itertools

import geopandas
import numpy as np
import pyarrow as pa
import pytest
import shapely
import spherely
from astropy.coordinates import SkyCoord

import skyjoin
from tests.support import spherical_shapes
from tests.support.real_data import real
from tests.support.surveys import Database

PREDICATES = ("intersects", "within", "contains", "covers", "covered_by")


def pairs_of(result):
    return sorted(zip(result["n_1"].to_pylist(), result["n_2"].to_pylist(), strict=True))


def where(matrix):
    return list(map(tuple, np.argwhere(matrix).tolist()))


def of_text(*shapes):
    return spherical_shapes.table(shapely.from_wkt(shapes))


@pytest.mark.slow
def test_predicates_equal_those_of_s2(rng, tuning):
    is_cramped = tuning["tile_rows"] == 1000
    left, right = (spherical_shapes.shapes(rng, 16 if is_cramped else 70) for _ in range(2))
    a, b = spherical_shapes.in_s2(left)[:, None], spherical_shapes.in_s2(right)
    for name in PREDICATES[: 1 if is_cramped else 5]:
        result = skyjoin.xmatch(*map(spherical_shapes.table, (left, right)), predicate=name, **tuning)
        assert pairs_of(result) == where(getattr(spherely, name)(a, b)) != []
        assert result.num_columns == 4


@pytest.mark.parametrize("kinds", [("point",), ("point", "line", "holed", "parts")])
@pytest.mark.slow
def test_separations_and_the_nearest_equal_those_of_s2(rng, tuning, kinds):
    left, right = spherical_shapes.shapes(rng, 40, kinds), spherical_shapes.shapes(rng, 20, ("line", "point"))
    apart, tables = (
        spherical_shapes.separations_deg(left, right),
        list(map(spherical_shapes.table, (left, right))),
    )
    result = skyjoin.xmatch(*tables, radius="1.5deg", **tuning)
    assert pairs_of(result) == where(apart <= 1.5) != []
    assert np.array(result["sep_arcsec"]) / 3600 == pytest.approx(
        apart[result["n_1"], result["n_2"]], abs=1e-11
    )
    for find, matrix, partner in (("nearest", apart, "n_2"), ("nearest-right", apart.T, "n_1")):
        result = skyjoin.xmatch(*tables, find=find, neighbors=2, **tuning)
        result = result.sort_by([("n_1" if find == "nearest" else "n_2", "ascending"), ("rank", "ascending")])
        assert result[partner].to_pylist() == np.argsort(matrix, kind="stable")[:, :2].ravel().tolist()


def test_edges_that_run_together_are_judged_as_on_the_plane(rng):
    """A grid on the plane that touches the sphere, where straight lines are great circles."""
    corners = rng.integers(0, 5, (60, 3, 2))
    boxes = shapely.box(*corners.min(axis=1).T, *corners.max(axis=1).T + 1)
    holed = shapely.difference(shapely.box(-1, -1, 6, 6), boxes[:8])
    flat = np.r_[boxes[:25], holed, shapely.convex_hull(shapely.multipoints(corners[:25]))]
    flat = np.r_[
        flat, shapely.linestrings(corners[:20]), shapely.points(corners[:15, 0]), shapely.boundary(boxes[:5])
    ]
    flat = flat[shapely.is_valid(flat) & shapely.is_simple(flat)]

    def lifted(xy):
        x, y = xy.T / 10
        return np.degrees([np.arctan(x - 0.2) + np.pi, np.arctan2(y, np.hypot(1, x - 0.2))]).T

    table = spherical_shapes.table(shapely.transform(flat, lifted))
    for name in PREDICATES:
        expected = where(getattr(shapely, name)(flat.copy()[:, None], flat))
        assert pairs_of(skyjoin.xmatch(table, table[:], predicate=name)) == expected, name


def test_a_cut_at_the_antimeridian_or_the_pole_is_no_boundary():
    halves = (
        "MULTIPOLYGON (((170 0, 180 0, 180 9, 170 9, 170 0)), ((-180 0, -170 0, -170 9, -180 9, -180 0)))"
    )
    cap = "POLYGON ((-180 -90, -180 -70, -60 -70, 60 -70, 180 -70, 180 -90, -180 -90))"
    across = "POLYGON ((179 1, -179 1, -179 2, 179 2, 179 1))"
    inner = of_text("POINT (180 5)", across, "POINT (3 -90)", "LINESTRING (0 -85, 180 -85)", "POINT (180 9)")
    assert pairs_of(skyjoin.xmatch(of_text(halves, cap), inner, predicate="contains")) == [
        (0, 0),
        (0, 1),
        (1, 2),
        (1, 3),
    ]


def test_a_ring_encloses_its_smaller_side_though_no_hemisphere_holds_it(rng):
    lon = np.arange(0, 340, 20)
    band = shapely.Polygon(np.r_[np.c_[lon, 0 * lon + 20], np.c_[lon[::-1], 0 * lon - 20]])
    points = shapely.points(rng.uniform(0, 360, 500), np.degrees(np.arcsin(rng.uniform(-1, 1, 500))))
    inside = spherely.contains(spherical_shapes.in_s2([band])[:, None], spherical_shapes.in_s2(points))
    for shape in (band, band.reverse()):
        found = skyjoin.xmatch(*map(spherical_shapes.table, ([shape], points)), tile_rows=50)
        assert pairs_of(found) == where(inside) and 100 < len(found) < 250


def test_a_stored_table_and_galactic_shapes(rng, tmp_path):
    shapes, points = (
        spherical_shapes.shapes(rng, 20, ("holed",)),
        spherical_shapes.shapes(rng, 300, ("point",)),
    )
    x, y = shapely.get_coordinates(points).T
    db, stars = Database(tmp_path), pa.table({"n": np.arange(len(x)), "ra": x, "dec": y})
    skyjoin.DB(db.root).import_table("stars", stars, tile_rows=40)
    expected = where(spherical_shapes.separations_deg(shapes, points) == 0)
    assert pairs_of(skyjoin.xmatch(spherical_shapes.table(shapes), "db:stars", db=db.root)) == expected != []

    def galactic(vertices):
        found = SkyCoord(*vertices.T, unit="deg").galactic
        return np.c_[found.l.deg, found.b.deg]

    turned = spherical_shapes.table(shapely.transform(shapes, galactic))
    assert pairs_of(skyjoin.xmatch(turned, stars, geom1="geometry", frame1="galactic")) == expected


def test_groups_of_shapes():
    shapes = of_text("LINESTRING (359 0, 1 0)", "POINT (5 5)", "LINESTRING (0 0.0001, 0 3)", "POINT (0 2)")
    assert skyjoin.group(shapes, radius=1)["group_id"].to_pylist() == [1, 2, 1, 1]


def test_the_nearest_is_in_metres_on_the_earth():
    degrees = {"ra": [0.0], "dec": [0.0]}, {"lon": [0.0], "lat": [1.0]}
    stars, places = map(pa.table, degrees)
    assert skyjoin.xmatch(stars, stars[:], find="nearest").column_names[-1] == "sep_arcsec"
    for other in (places, geopandas.GeoSeries.from_wkt(["LINESTRING (0 1, 0 2)"], crs=4326)):
        assert skyjoin.xmatch(stars, other, find="nearest")["sep_m"].to_pylist() == pytest.approx(
            [111_195.08]
        )


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ("LINESTRING (0 0, 180 0)", {}, "edge of 180°"),
        ("POLYGON ((0 0, 120 0, 240 0, 0 0))", {}, "halves the sphere"),
        ("LINESTRING (0 0, 1 95)", {}, "beyond ±90°"),
        ("LINESTRING (0 0, 1 1)", {"err": 1}, "is not a point"),
        ("LINESTRING (0 0, 1 1)", {"err": 1, "predicate": "within"}, "takes no errors"),
        ("LINESTRING (0 0, 1 1)", {"radius": 1, "predicate": "within"}, "either"),
        ("LINESTRING (0 0, 1 1)", {"predicate": "touches"}, "none of intersects"),
        ("POINT (0 0)", {}, "Give radius="),
    ],
)
def test_mistakes_are_named(shape, options, message):
    with pytest.raises(skyjoin.SkyjoinError, match=message):
        skyjoin.xmatch(of_text(shape), pa.table({"ra": [1.0], "dec": [1.0]}), **options)


def test_places_near_rivers_and_their_nearest_airports():
    places, rivers, airports = (
        real(f"plane/naturalearth/{name}.tsv") for name in ("places_10m", "rivers_50m", "airports_10m")
    )
    near = skyjoin.xmatch(places, rivers, radius="10km", index=True)
    assert (len(near), len(set(near["index_1"].to_pylist()))) == (1066, 978)
    nearest = [
        match(places, airports, find="nearest", index=True)["index_2"]
        for match in (skyjoin.xmatch, skyjoin.join)
    ]
    assert sum(itertools.starmap(lambda a, b: a != b, zip(*nearest, strict=True))) == 531


def test_gaia_rows_in_a_spherical_polygon():
    gaia, corners = real("sky/ngc188/gaia_results.fits"), [(10, 85.1), (14, 85.1), (14, 85.4), (10, 85.4)]
    assert len(skyjoin.xmatch(gaia, shapely.Polygon(corners), predicate="within")) == 1241
    assert len(skyjoin.select(gaia, in_=f"polygon({corners})")) == 1241
