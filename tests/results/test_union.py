"""The aggregate `st_union`, against GEOS's union of all the shapes at once."""

import numpy as np
import pyarrow as pa
import pytest
import shapely

import skyjoin
from joiner import unions
from skyjoin.results.aggregates import unions as aggregate


def cells(seed, count):
    sites = shapely.multipoints(np.random.default_rng(seed).uniform(0, 10, (count, 2)))
    return shapely.intersection(shapely.get_parts(shapely.voronoi_polygons(sites)), shapely.box(0, 0, 10, 10))


def assert_same_ground(found, expected):
    assert found.is_valid and found.geom_type == expected.geom_type
    assert found.symmetric_difference(expected).area < 1e-9
    assert found.length == pytest.approx(expected.length)


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.many_cases
def test_polygons_that_nearly_fit_together_are_not_taken_to_fit(seed):
    rng, tiles = np.random.default_rng(seed), cells(seed, 40)
    one = tiles[seed]
    spoilers = [
        [],
        [one],
        [one.buffer(-0.05)],
        [shapely.union(one, tiles[seed + 1])],
        [shapely.transform(one, lambda xy: xy + 1e-7)],
        [shapely.segmentize(one, 0.1)],
        [shapely.LineString([(0, 0), (20, 20)])],
    ]
    for spoiler in spoilers:
        members = [*tiles[rng.random(len(tiles)) < 0.8], *(shape for shape in spoiler if not shape.is_empty)]
        [found] = unions.united(np.array([shapely.GeometryCollection(members)]))
        expected = shapely.union_all(members)
        assert found.is_valid and shapely.hausdorff_distance(found.envelope, expected.envelope) < 1e-9
        assert found.area == pytest.approx(expected.area) and found.length == pytest.approx(expected.length)


def test_groups_of_points_of_nothing_and_of_mixed_shapes():
    groups = [
        ["POINT (0 0)", "POINT (0 0)"],
        ["POINT (1 1)", "POINT (0 0)", None, "POINT (1 1)"],
        [None],
        ["POINT EMPTY"],
        ["POINT (1 0)", "LINESTRING (0 0, 2 0)"],
    ]
    table = pa.Table.from_pylist([{"k": k, "g": text} for k, texts in enumerate(groups) for text in texts])
    found = skyjoin.select(table, group_by="k", aggregate="st_union(g) as u", ordered=True, into="pandas")
    assert [shape.wkt for shape in found.u] == [
        "POINT (0 0)",
        "MULTIPOINT ((0 0), (1 1))",
        "GEOMETRYCOLLECTION EMPTY",
        "GEOMETRYCOLLECTION EMPTY",
        "LINESTRING (0 0, 2 0)",
    ]


def test_a_large_group_is_united_in_steps_that_no_batching_changes(monkeypatch):
    monkeypatch.setattr(aggregate, "BYTES_AT_ONCE", 3000)
    tiles = cells(0, 400)[::-1][:300]
    wkb = pa.array(sorted(shapely.to_wkb(tiles)), pa.large_binary())
    [at_once] = aggregate.of_groups(wkb, np.array([len(wkb)]), 10**7).to_pylist()
    assert_same_ground(shapely.from_wkb(at_once), shapely.union_all(tiles))
    from_west = wkb.take(np.argsort(aggregate.western_edges(wkb), kind="stable"))
    batches = (from_west[start : start + 7] for start in range(0, len(wkb), 7))
    assert aggregate.of_large_group(batches, 10**7).to_pylist() == [at_once]


@pytest.mark.slow
def test_a_group_larger_than_memory_is_united_unless_its_union_is_too_large():
    x, y = np.divmod(np.arange(160_000), 400)
    small = {"aggregate": "st_union(g) as u", "memory": "400MB", "into": "pandas"}
    [found] = skyjoin.select(pa.table({"g": shapely.to_wkb(shapely.box(x, y, x + 1, y + 1))}), **small).u
    assert_same_ground(found, shapely.box(0, 0, 400, 400))
    with pytest.raises(skyjoin.InputError, match=r"st_union.*memory="):
        skyjoin.select(pa.table({"g": shapely.to_wkb(shapely.box(x, y, x + 0.5, y + 0.5))}), **small)


def test_merging_two_unions_leaves_their_distant_parts_alone():
    discs = shapely.buffer(shapely.points(np.random.default_rng(0).uniform(0, 30, (200, 2))), 1)
    shapes = np.append(discs, shapely.from_wkt(["POINT (50 50)", "LINESTRING (0 0, 40 40)"]))
    found = unions.merged(shapely.union_all(shapes[::2]), shapely.union_all(shapes[1::2]))
    assert_same_ground(found, shapely.union_all(shapes))


@pytest.mark.parametrize("others", [[], ["POINT (3.9 3.9)", "LINESTRING (2 0, 3 30)"]])
def test_parts_that_are_finished_take_little_of_the_memory(monkeypatch, others):
    monkeypatch.setattr(aggregate, "BYTES_AT_ONCE", 3000)
    x, y = np.divmod(np.arange(1500), 10)
    shapes = np.append(shapely.box(x, y, x + np.where(x % 3, 0.5, 1.2), y + 0.5), shapely.from_wkt(others))
    wkb = pa.array(sorted(shapely.to_wkb(shapes)), pa.large_binary())
    [found] = aggregate.of_groups(wkb, np.array([len(wkb)]), 3 * wkb.nbytes).to_pylist()
    assert_same_ground(shapely.from_wkb(found), shapely.union_all(shapes))
    with pytest.raises(skyjoin.InputError, match="st_union has grown"):
        aggregate.of_groups(wkb, np.array([len(wkb)]), wkb.nbytes)
