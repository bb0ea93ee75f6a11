"""Each function against shapely and pyproj, wherever an expression can stand."""

import geopandas
import numpy as np
import pyarrow as pa
import pyproj
import pytest
import shapely

import skyjoin

GEOD = pyproj.Geod(ellps="WGS84")
SQUARE, LINE = "POLYGON ((0 0, 2 0, 2 2, 0 2, 0 0))", "LINESTRING (0 0, 3 4)"
BOWTIE = "POLYGON ((0 0, 2 2, 2 0, 0 2, 0 0))"


def assorted(seed, count=60, centre=(0, 0), size=1.0):
    """Points, lines, polygons with holes and shapes of several parts, with short edges."""
    rng = np.random.default_rng(seed)
    places = centre + size * rng.uniform(-3, 3, (count, 2))
    discs = shapely.buffer(shapely.points(places), size * rng.uniform(1, 2, count))
    rings = shapely.difference(discs, shapely.buffer(shapely.points(places), size / 2))
    walks = shapely.linestrings(places[:, None] + size * rng.normal(0, 0.3, (count, 6, 2)).cumsum(axis=1))
    twins = shapely.union(discs, shapely.transform(discs, lambda xy: xy + 5 * size))
    clouds = shapely.multipoints(places[:, None] + size * rng.normal(0, 1, (count, 3, 2)))
    kinds = np.stack([shapely.points(places), discs, rings, walks, twins, clouds])
    return kinds[rng.integers(0, len(kinds), count), np.arange(count)]


def frame(crs=None, **columns):
    shapes = {name: geopandas.GeoSeries(values, crs=crs) for name, values in columns.items()}
    return geopandas.GeoDataFrame(shapes, geometry=next(iter(shapes)))


def computed(table, expression, **options):
    found = skyjoin.select(table, columns=f"{expression} as value", ordered=True, into="pandas", **options)
    return found["value"].to_numpy()


def assert_same_shapes(found, expected, tolerance=1e-9):
    found, expected = np.asarray(found, object), np.asarray(expected, object)
    assert (shapely.is_empty(found) == shapely.is_empty(expected)).all()
    assert np.nan_to_num(shapely.hausdorff_distance(found, expected)).max() <= tolerance
    np.testing.assert_allclose(shapely.area(found), shapely.area(expected), rtol=1e-6, atol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize(
    "encode", [shapely.to_wkb, lambda shapes: shapely.to_wkt(shapes, 30), "big-endian 3-D"]
)
def test_on_the_plane_they_equal_shapely(encode):
    if isinstance(encode, str):

        def encode(shapes):
            return shapely.to_wkb(shapely.force_3d(shapes, 7), byte_order=0)

    a, b = assorted(1), assorted(2)
    table = pa.table({"a": encode(a), "b": encode(b)})
    numbers = {
        "st_area(a)": shapely.area(a),
        "st_perimeter(a)": shapely.length(a) * (shapely.area(a) > 0),
        "ST_Distance(a, b)": shapely.distance(a, b),
        "st_distance(a, 'POINT (1 2)')": shapely.distance(a, shapely.Point(1, 2)),
        "st_y(st_centroid(a))": shapely.get_y(shapely.centroid(a)),
        "st_area(st_difference(st_convexhull(a), b))": shapely.area(shapely.convex_hull(a) - b),
    }
    for expression, expected in numbers.items():
        np.testing.assert_allclose(computed(table, expression), expected, rtol=1e-12, atol=1e-12)
    shapes = {
        "st_intersection(a, b)": shapely.intersection(a, b),
        "st_difference(a, b)": shapely.difference(a, b),
        "st_closestpoint(a, b)": shapely.get_point(shapely.shortest_line(a, b), 0),
    }
    for expression, expected in shapes.items():
        assert_same_shapes(computed(table, expression), expected)


@pytest.mark.parametrize("centre", [(10, 60), (180, -40), (300, 0)])
@pytest.mark.parametrize("size_deg", [0.001, 0.1, 3])
@pytest.mark.many_cases
def test_on_longitudes_areas_and_lengths_equal_geod(centre, size_deg):
    shapes = shapely.orient_polygons(assorted(3, centre=centre, size=size_deg))
    polygons, lines = (shapes[shapely.get_dimensions(shapes) == dimension] for dimension in (2, 1))
    areas = [GEOD.geometry_area_perimeter(polygon)[0] for polygon in polygons]
    np.testing.assert_allclose(computed(frame(4326, g=polygons), "st_area(g)"), areas, rtol=1e-6)
    perimeters = [GEOD.geometry_length(polygon.boundary) for polygon in polygons]
    np.testing.assert_allclose(computed(frame(4326, g=polygons), "st_perimeter(g)"), perimeters, rtol=1e-8)
    lengths = [GEOD.geometry_length(line) for line in lines]
    np.testing.assert_allclose(computed(frame(4326, g=lines), "st_length(g)"), lengths, rtol=1e-8)


@pytest.mark.parametrize(("command", "limit"), [(skyjoin.join, "distance"), (skyjoin.xmatch, "radius")])
def test_the_distance_is_sep_m_and_starts_at_the_closest_point(command, limit):
    left, right = (frame(4326, geometry=assorted(seed, 15, (179.9, 70), 0.1)) for seed in (4, 5))
    found = command(
        left,
        right,
        columns="sep_m, st_distance(geometry_1, geometry_2) as d,"
        "st_closestpoint(geometry_1, geometry_2) as p,"
        "st_distance(p, geometry_2) as from_point, st_distance(p, geometry_1) as off_shape",
        into="pandas",
        **{limit: "20000m"},
    )
    assert (found.sep_m > 0).sum() > 50
    np.testing.assert_allclose(found.d, found.sep_m, rtol=1e-9, atol=1e-6)
    # Straight edges are followed to a metre.
    np.testing.assert_allclose(found.from_point, found.sep_m, atol=2)
    assert found.off_shape.max() < 1


def test_a_matched_shape_is_in_the_system_of_the_comparison():
    tracts = frame(4326, geometry=shapely.buffer(shapely.points([[9, 50], [9.01, 50]]), 0.002))
    zone = frame(4326, geometry=[shapely.box(8, 49, 10, 51)]).to_crs(32632)
    found = skyjoin.join(
        zone,
        tracts,
        measures="overlap",
        where2="st_area(geometry) > 1000",
        where="st_x(st_centroid(geometry_2)) > 400000",
        columns="overlap / st_area(geometry_2) as share, st_centroid(geometry_2) as geometry",
        order_by="st_x(geometry) desc",
        into="geopandas",
    )
    np.testing.assert_allclose(found.share, [1, 1], rtol=1e-12)
    assert found.crs == zone.crs
    assert_same_shapes(found.geometry, tracts.to_crs(32632).centroid[::-1], 1e-3)


def test_a_system_is_carried_through_aliases_choices_keys_and_unions():
    table = frame(4326, geometry=[shapely.box(0, 0, 0.01, 0.01), None]).assign(k=[1, 1])
    area = GEOD.geometry_area_perimeter(table.geometry[0])[0]
    chained = (
        "st_convexhull(geometry) as hull, where(k > 0, hull, geometry) as chosen, st_area(chosen) as area"
    )
    assert skyjoin.select(table, columns=chained)["area"].to_pylist() == [pytest.approx(area), None]
    found = computed(table, "st_area(coalesce(geometry, 'POLYGON ((0 0, 0.01 0, 0.01 0.01, 0 0))'))")
    np.testing.assert_allclose(found, [area, area / 2], rtol=1e-6)
    for grouping in (
        {"aggregate": "st_area(st_union(geometry)) as area"},
        {"aggregate": "st_union(geometry) as u", "columns": "st_area(u) as area"},
        {"group_by": "st_convexhull(geometry) as h", "columns": "st_area(h) as area", "ordered": True},
    ):
        assert skyjoin.select(table, **grouping)["area"][0].as_py() == pytest.approx(area)


def test_two_systems_meet_in_the_projected_one():
    places = geopandas.GeoSeries(shapely.points([[9, 50], [9.1, 50.1]]), crs=4326)
    table = geopandas.GeoDataFrame({"a": places, "b": places.to_crs(32632).translate(30, 40)}, geometry="a")
    np.testing.assert_allclose(computed(table, "st_distance(a, b)"), [50, 50], atol=1e-6)
    assert computed(table, "st_distance(b, 'SRID=4326;POINT (9 50)')")[0] == pytest.approx(50)
    with pytest.raises(skyjoin.InputError, match=r"row 1.*declares no coordinate system"):
        computed(table, "st_distance(b, 'POINT (9 50)')")


def test_an_srid_in_the_text_is_the_system(cli):
    cli.table("a.tsv", "g", [["SRID=4326;LINESTRING (0 0, 1 0)"]])
    assert cli("select", "a.tsv", "--columns", "round(st_length(g)) as m").column("m") == ["111319"]


def test_longitudes_from_zero_meet_the_others():
    table = frame(4326, a=[shapely.box(350, 0, 352, 1)], b=[shapely.box(-9, 0, 5, 1)])
    assert_same_shapes(computed(table, "st_intersection(a, b)"), [shapely.box(-9, 0, -8, 1)])


def test_a_missing_shape_gives_a_missing_value_and_an_empty_one_has_no_size(cli):
    cli.table("a.tsv", "a b", [[LINE, ""], ["", SQUARE], ["POINT EMPTY", SQUARE]])
    columns = "st_length(a) as l, st_area(a) as area, st_distance(a, b) as d, st_difference(b, a) as rest"
    rows = cli("select", "a.tsv", "--columns", columns).rows
    assert [list(row.values())[:3] for row in rows] == [["5", "0", ""], ["", "", ""], ["0", "0", ""]]
    assert [row["rest"] for row in rows[:2]] == ["", ""]
    assert shapely.from_wkt(rows[2]["rest"]).equals(shapely.from_wkt(SQUARE))


def test_shapes_are_measured_as_repaired(cli):
    cli.table("a.tsv", "geometry", [[BOWTIE], [f"GEOMETRYCOLLECTION ({SQUARE}, {SQUARE})"]])
    assert cli("select", "a.tsv", "--columns", "st_area(geometry) as a").column("a") == ["2", "4"]


@pytest.mark.parametrize(
    ("expression", "bad", "problem"),
    [
        ("st_x(geometry{})", LINE, "is not a point"),
        ("st_length(geometry{})", SQUARE, "st_perimeter"),
        ("st_area(other{})", "POINT (0 0)", "is not a valid point"),
    ],
)
def test_a_wrong_shape_is_an_error_that_names_its_row(cli, expression, bad, problem):
    cli.table("a.tsv", "geometry other", [["POINT (0 0)", LINE], [bad, "river"]])
    cli.table("b.tsv", "geometry", [["POINT (0 0)"]])
    for command in (
        ("select", "a.tsv", "--aggregate", f"sum({expression.format('')})"),
        ("join", "a.tsv", "b.tsv", "--where1", f"{expression.format('')} > 0"),
        ("join", "a.tsv", "b.tsv", "--where", f"{expression.format('_1')} > 0"),
    ):
        cli(*command, "-o", "out.tsv").fails(1, "a.tsv", "line 3", problem)


def test_a_wrong_union_names_its_group(cli):
    cli.table("a.tsv", "k g", [["north", "POINT (0 0)"], ["north", "POINT (1 1)"]])
    done = cli("select", "a.tsv", "--group-by", "k", "--aggregate", "st_x(st_union(g)) as x", "-o", "o.tsv")
    done.fails(1, "The group 'north'", "is not a point")


@pytest.mark.parametrize(
    ("expression", "problem"),
    [
        ("st_area(n)", "takes shapes"),
        ("st_distance(g)", "takes 2 arguments"),
        ("st_distance(g, 'here')", "is not a valid point"),
        ("st_union(g)", "only in --aggregate"),
    ],
)
def test_a_wrong_call_fails_before_any_work(cli, expression, problem):
    cli.table("a.tsv", "g", [[SQUARE]])
    assert problem in cli("select", "a.tsv", "--columns", f"{expression} as v").err.lower()


def test_shapes_on_the_sky_have_coordinates_but_no_size(cli):
    cli.table("a.tsv", "geometry", [["POINT (10 20)"]])
    match = ("xmatch", "a.tsv", "a.tsv", "--radius", "1arcsec", "--columns")
    assert cli(*match, "st_y(geometry_1) as y").column("y") == ["20"]
    cli(*match, "st_distance(geometry_1, geometry_2) as d").fails(2, "no unit")


def test_a_malformed_row_is_set_aside_before_a_filter_measures_it(cli):
    cli.table("a.tsv", "geometry", [[SQUARE], ["POLYGON (("]])
    done = cli("join", "a.tsv", "a.tsv", "--where1", "st_area(geometry) > 1", "--rejects", "bad.tsv")
    assert done.pairs("n") == [("1", "1")]


@pytest.mark.parametrize("name", ["out.gpkg", "out.geoparquet", "out.parquet"])
def test_a_computed_shape_is_the_geometry_of_a_file(tmp_path, name):
    table = frame(32632, outline=assorted(6, 10, (5e5, 5e6), 100))
    skyjoin.select(table, columns="*, st_centroid(outline) as centre", ordered=True, output=tmp_path / name)
    found = (geopandas.read_file if name.endswith("gpkg") else geopandas.read_parquet)(tmp_path / name)
    assert found.crs == table.crs
    assert_same_shapes(found.geometry, table.centroid)


def test_queries_have_them(tmp_path):
    shapes = geopandas.GeoSeries(shapely.points([[0, 0], [1, 0], [1, 1]]), crs=4326)
    sources = [[{"dataset": "osm"}], [], [{"dataset": "esri"}, {"dataset": "osm"}]]
    db = skyjoin.DB(tmp_path / "db")
    db.import_table("places", geopandas.GeoDataFrame({"sources": sources}, geometry=shapes))
    found = db.query(
        "SELECT sources(0).dataset AS d, len(sources) AS n, st_distance(geometry, 'POINT (0 0)') AS m "
        "FROM places WHERE st_y(geometry) < 1 ORDER BY m"
    ).fetch(into="pandas")
    assert (found.d[0], list(found.n)) == ("osm", [1, 0])
    np.testing.assert_allclose(found.m, [0, 111_195], atol=1)
    hull = db.query("SELECT st_convexhull(st_union(geometry)) AS hull FROM places").fetch(into="geopandas")
    assert hull.crs == shapes.crs and hull.geometry[0].equals(shapes.union_all().convex_hull)
    centres = db.query("SELECT st_centroid(geometry) AS geometry FROM places").fetch(into="geopandas")
    assert list(centres) == ["geometry"] and centres.union_all().equals(shapes.union_all())
    with pytest.raises(skyjoin.InputError, match=r"row \d of places: st_x"):
        db.query("SELECT st_x(coalesce('LINESTRING (0 0, 1 1)', geometry)) AS x FROM places").fetch()


def test_great_circles_are_not_measured_as_straight_edges(cli):
    cli.table("a.tsv", "geometry", [["SRID=4326;LINESTRING (0 0, 1 0)"]])
    cli(
        "xmatch",
        "a.tsv",
        "a.tsv",
        "--edges",
        "spherical",
        "--columns",
        "geometry_1",
        "-o",
        "curved.geoparquet",
    )
    measure = ("select", "curved.geoparquet", "--columns", "round(st_length(geometry_1)) as m")
    for naming in ((), ("--geom", "geometry_1")):
        cli(*measure, *naming, "-o", "out.tsv").fails(1, "row 1", "--edges planar")
    assert cli(*measure, "--edges", "planar").column("m") == ["111319"]


def test_a_size_on_the_earth_may_come_from_a_shape():
    plots = frame(4326, geometry=[shapely.box(0, 0, 0.001, 0.001)]).assign(lon=[0.0], lat=[0.0])
    places = pa.table({"lon": [0.0009, 0.0011], "lat": [0.0, 0.0]})
    found = skyjoin.xmatch(plots, places, lon="lon", lat="lat", semiaxes1="sqrt(st_area(geometry)):m")
    assert found["lon_2"].to_pylist() == [0.0009]


@pytest.mark.slow
@pytest.mark.parametrize("tile_rows", [None, 20])
@pytest.mark.parametrize(
    "condition",
    [
        "st_area(intersection) > 0.3 * st_area(geometry_2)",
        "abs(st_area(geometry_1) - st_area(geometry_2)) <= 2e7",
        "st_area(geometry_1) // 5e7 == st_area(geometry_2) // 5e7",
    ],
)
@pytest.mark.many_cases
def test_a_condition_on_pairs_measures_as_a_filter_does(condition, tile_rows):
    left, right = (
        frame(4326, geometry=assorted(seed, 40, (9, 50), 0.05)).assign(n=range(40)) for seed in (7, 8)
    )
    options = {"measures": "intersection", "columns": "n_1,n_2", "ordered": True, "tile_rows": tile_rows}
    found = skyjoin.join(left, right.to_crs(32632), match_if=condition, **options)
    assert found == skyjoin.join(left, right.to_crs(32632), where=condition, **options)
    assert 10 < len(found) < len(skyjoin.join(left, right))


def test_a_condition_on_pairs_names_the_row_of_a_wrong_shape(cli):
    cli.table("a.tsv", "geometry", [["POINT (0 0)"], [LINE]])
    for option in (("--match-if", "st_x(geometry_1) > -1"), ("--on", "st_x(geometry)")):
        cli("join", "a.tsv", "a.tsv", *option, "-o", "out.tsv").fails(1, "line 3", "is not a point")


def test_an_item_of_a_list_of_shapes_keeps_its_system(tmp_path):
    table = frame(4326, geometry=[shapely.box(0, 0, 0.01, 0.01)])
    area = pytest.approx(GEOD.geometry_area_perimeter(table.geometry[0])[0])
    for operand in ("geometry", "st_convexhull(geometry)"):
        listing = {"aggregate": f"list({operand}) as parts"}
        skyjoin.select(table, output=tmp_path / "lists.parquet", **listing)
        assert computed(table, "st_area(parts(0))", **listing)[0] == area
        assert computed(tmp_path / "lists.parquet", "st_area(parts(0))")[0] == area
        assert computed(table, "first", aggregate=f"st_area(list({operand})(0)) as first")[0] == area


def test_the_advice_on_lengths_of_mixed_shapes_skips_the_polygons():
    table = frame(g=shapely.from_wkt([LINE, SQUARE, "POINT (0 0)"]))
    with pytest.raises(skyjoin.InputError) as refusal:
        computed(table, "st_length(g)")
    advice = str(refusal.value).rpartition("write ")[2].rstrip(".").replace("SHAPE", "g")
    np.testing.assert_array_equal(computed(table, advice), [5, np.nan, 0])
