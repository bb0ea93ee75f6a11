"""Invalid and near-degenerate shapes give one answer, whatever stands beside them."""

import geopandas
import numpy as np
import pyarrow as pa
import pytest
import shapely

import skyjoin
from joiner import predicates
from skyjoin.io.columns import wkt
from tests.support import awkward_tables

TWO_SQUARES = "MULTIPOLYGON(((0 0,3 0,3 3,0 3,0 0)),((1 1,4 1,4 4,1 4,1 1)))"


def table(*shapes):
    return pa.table({"n": range(len(shapes)), "geometry": shapes})


@pytest.mark.parametrize("options", [[], ["--tile-rows", 1], ["--make-valid"]])
@pytest.mark.parametrize("name", ["squares.tsv", "squares.parquet", "squares.gpkg"])
@pytest.mark.many_cases
def test_an_invalid_shape_is_repaired_and_counted_and_printed_as_given(cli, name, options):
    frame = geopandas.GeoDataFrame(geometry=shapely.from_wkt([TWO_SQUARES]), crs=3857)
    if name.endswith(".tsv"):
        cli.table(name, "geometry", [[TWO_SQUARES]])
    elif name.endswith(".parquet"):
        frame.to_parquet(name)
    else:
        frame.to_file(name)
    done = cli("join", cli.table("points.tsv", "wkt", [["POINT (2 2)"]] * 3), name, "--crs", 3857, *options)
    assert [shapely.from_wkt(row.get("geometry_2") or row["geom_2"]) for row in done.rows] == [
        frame.geometry[0]
    ] * 3
    assert "1 invalid and repaired" in done.err


def test_without_repair_an_invalid_shape_is_a_malformed_row(cli):
    shapes = cli.table("shapes.tsv", "wkt", [["POINT (2 2)"], [TWO_SQUARES]])
    for command in (["join", shapes, shapes], ["group", shapes, "--distance", 0]):
        cli(*command, "--no-make-valid").fails(1, "line 3", "Self-intersection", "Leave out --no-make-valid")
        assert len(cli(*command, "--no-make-valid", "--rejects", "rejects.tsv").rows) == 1
    with pytest.raises(skyjoin.InputError, match="Leave out make_valid=False"):
        skyjoin.join(table(TWO_SQUARES), table(TWO_SQUARES), make_valid=False)


@pytest.mark.parametrize(
    ("invalid", "meant"),
    [
        ("POLYGON ((0 0, 1 1, 2 2, 0 0))", "LINESTRING (0 0, 2 2)"),
        ("POLYGON ((1 1, 1 1, 1 1, 1 1))", "POINT (1 1)"),
        ("LINESTRING (1 1, 1 1)", "POINT (1 1)"),
        ("GEOMETRYCOLLECTION (LINESTRING (1 1, 1 1), POINT (2 2))", "MULTIPOINT (1 1, 2 2)"),
        ("POLYGON Z ((0 0 1, 4 0 1, 9 0 1, 4 0 1, 4 4 1, 0 0 1))", "POLYGON ((0 0, 4 0, 4 4, 0 0))"),
    ],
)
def test_a_shape_that_collapses_is_what_remains_of_it(invalid, meant):
    assert len(skyjoin.join(table(invalid), table(meant), predicate="equals")) == 1


def test_a_shape_that_one_repair_leaves_invalid_is_repaired_again(rng):
    shapes = shapely.polygons(rng.integers(0, 5, (600, 7, 2)) * 0.1 + 0.3)
    once = shapely.make_valid(shapes, method="structure")
    assert not shapely.is_valid(once).all()
    pairs = skyjoin.join(
        table(*shapely.to_wkb(shapes)), shapely.box(0, 0, 1, 1), measures="overlap", ordered=True
    )
    has_area = shapely.area(once) > 1e-9
    assert np.array(pairs["overlap"])[has_area] == pytest.approx(shapely.area(once[has_area]))


def test_a_shape_of_which_nothing_remains_is_counted_as_such(cli):
    shapes = cli.table("shapes.tsv", "wkt", [["POLYGON ((0 0, 4 0, 4 4, 0 0), (0 0, 4 0, 4 4, 0 0))"]])
    done = cli("join", shapes, shapes, "--predicate", "disjoint")
    assert done.rows == [] and "1 invalid and empty once repaired" in done.err
    assert "without position" not in done.err


def test_a_shape_that_reprojecting_its_vertices_would_make_invalid_stays_valid(cli):
    """In UTM a chord between the ends of the long southern edge would pass north of the notch's tip."""
    notched = "POLYGON ((7 50, 11 50, 11 51, 9 50.001, 7 51, 7 50))"
    assert not geopandas.GeoSeries.from_wkt([notched], crs=4326).to_crs(32632).is_valid[0]
    files = [cli.table("a.tsv", "wkt", [[notched]]), cli.table("b.tsv", "wkt", [["POINT (7.5 50.3)"]])]
    command = ["join", *files, "--crs", "EPSG:4326", "--to-crs", "EPSG:32632"]
    done = cli(*command, "--no-make-valid")
    assert len(done.rows) == 1 and "repaired" not in done.err


@pytest.mark.parametrize("copies", [1, 3, 50])
def test_a_vertex_within_rounding_of_an_edge_has_one_answer(copies):
    outer, inner = "POLYGON ((0 0.6, 1 1, 0.8 0, 0 0.6))", "POLYGON ((0.6 0.5, 0.5 0.8, 0.8 0, 0.6 0.5))"
    expected = copies * shapely.contains(*shapely.from_wkt([outer, inner]))
    assert len(skyjoin.join(table(outer), table(*[inner] * copies), predicate="contains")) == expected
    assert len(skyjoin.join(table(*[inner] * copies), table(outer), predicate="within")) == expected


def test_a_point_just_beyond_a_line_s_box_is_no_match_whatever_proposes_it(tuning):
    """GEOS rounds its distance to 0."""
    line = "LINESTRING (-6.720131446816928 -6.751386389530985, 0.28691627400567354 0.4658266697902874)"
    point = "POINT (0.2869162740056736 0.4658266697902863)"
    assert len(skyjoin.join(table(line), table(point), distance=0, **tuning)) == 0
    assert 0 < skyjoin.join(table(line), table(point), distance=1, **tuning)["distance"][0].as_py() < 1e-15


@pytest.mark.parametrize("edge_vertices", [1, 50], ids=["plain", "prepared"])
def test_each_pair_has_the_answer_that_it_has_alone(rng, edge_vertices):
    def shapes_of(texts):
        return wkt.to_shapes(*wkt.parse(texts)[:2])

    sides = awkward_tables.shapes_on_edges(rng, 32, edge_vertices)
    texts = pa.concat_arrays([side["geometry"].combine_chunks() for side in sides])
    geometries = shapely.from_wkt(texts.to_pylist())
    i, j = shapely.STRtree(geometries).query(geometries)
    together, first = shapes_of(texts), np.zeros(1, np.int64)
    for name in predicates.PREDICATES:
        found = predicates.holds(name, together, together, i, j)
        for place in rng.choice(len(i), 40):
            pair = (shapes_of(texts.slice(rows[place], 1)) for rows in (i, j))
            assert predicates.holds(name, *pair, first, first) == found[place]
    # `group` measures a pair in only one of its two orders.
    apart = predicates.distances(together, together, i, j)
    assert (apart == predicates.distances(together, together, j, i)).all()
