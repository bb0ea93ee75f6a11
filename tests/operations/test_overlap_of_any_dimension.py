"""What shapes share, where they are lines, points or collections."""

import numpy as np
import pyarrow as pa
import pytest
import shapely

import skyjoin

WEST, EAST = "POLYGON ((0 0, 1 0, 1 4, 0 4, 0 0))", "POLYGON ((1 0, 9 0, 9 4, 1 4, 1 0))"
TWO_SQUARES = "GEOMETRYCOLLECTION (POLYGON ((0 0, 3 0, 3 3, 0 3, 0 0)), POLYGON ((1 1, 4 1, 4 4, 1 4, 1 1)))"


def table(*shapes):
    return pa.table({"n": range(len(shapes)), "geometry": shapes})


@pytest.mark.parametrize("by", ["overlap", "jaccard", "dice"])
@pytest.mark.parametrize(
    ("shape", "overlap"),
    [
        ("LINESTRING (0 1, 4 1)", 3),
        ("MULTILINESTRING ((0 1, 1 1), (2 1, 4 1), (3 1, 5 1))", 3),
        ("GEOMETRYCOLLECTION (POLYGON ((20 0, 21 0, 21 1, 20 0)), LINESTRING (0 1, 4 1))", 3),
        ("MULTIPOINT (0.5 1, 2 1, 3 1)", 0),
    ],
)
@pytest.mark.many_cases
def test_a_shape_with_no_area_goes_to_the_polygon_that_holds_most_of_it(by, shape, overlap):
    best = skyjoin.join(table(shape), table(WEST, EAST), find="nearest", by=by, measures="overlap")
    assert best.select(["n_2", "overlap"]).to_pylist() == [{"n_2": 1, "overlap": overlap}]


def test_an_area_beats_a_length_which_beats_points(tuning):
    partners = table(
        WEST,
        "POINT (2 2)",
        "MULTIPOINT (2 2, 3 3)",
        "LINESTRING (2 1, 3 1)",
        "LINESTRING (0 2, 20 2)",
        "POLYGON ((8.5 3.5, 10 3.5, 10 5, 8.5 5, 8.5 3.5))",
    )
    ranked = skyjoin.join(table(EAST), partners, find="nearest", neighbors=6, by="overlap", **tuning)
    assert ranked["n_2"].to_pylist() == [5, 4, 3, 2, 1, 0]
    assert ranked["overlap"].to_pylist() == [0.25, 8, 1, 0, 0, 0]


def test_members_of_a_collection_that_overlap_count_once():
    pairs = skyjoin.join(table(TWO_SQUARES), table(TWO_SQUARES, EAST), measures="overlap,jaccard,dice")
    assert pairs.sort_by("n_2").select(["overlap", "jaccard", "dice"]).to_pylist() == [
        {"overlap": 14, "jaccard": 1, "dice": 1},
        {"overlap": 11, "jaccard": 11 / 35, "dice": 22 / 46},
    ]


@pytest.mark.parametrize("predicate", ["within", "covered_by", "contains", "overlaps", "touches", "equals"])
@pytest.mark.many_cases
def test_a_collection_relates_as_the_union_of_its_members(rng, predicate):
    corners = rng.integers(0, 4, (2, 30, 3))
    members = shapely.box(*corners, *(corners + rng.integers(1, 4, corners.shape)))
    given = np.r_[shapely.geometrycollections(members), members[:, 0]]
    unions = np.r_[shapely.union_all(members, axis=1), members[:, 0]]
    shapes = table(*shapely.to_wkt(given))
    pairs = skyjoin.join(shapes, shapes, predicate=predicate)
    expected = np.argwhere(getattr(shapely, predicate)(unions[:, None].copy(), unions))
    assert sorted(np.c_[pairs["n_1"], pairs["n_2"]].tolist()) == expected.tolist() != []


def test_lines_of_a_collection_that_overlap_count_once():
    lines = table("GEOMETRYCOLLECTION (LINESTRING (2 1, 4 1), LINESTRING (3 1, 5 1), POINT (6 2))")
    assert skyjoin.join(lines, table(EAST), measures="overlap")["overlap"].to_pylist() == [3]
