import numpy as np
import pyarrow as pa
import pytest
import shapely

from joiner import plane, predicates
from joiner.kernels import outlines
from joiner.kernels.outlines import Verdict
from skyjoin.io.columns import wkt

pytestmark = pytest.mark.filterwarnings("ignore:(overflow|invalid value) encountered")


def shapes_of(geometries):
    bounds, wkb, faults = wkt.parse(pa.array(shapely.to_wkb(geometries), pa.large_binary()))
    assert not faults
    return wkt.to_shapes(bounds, wkb)


def varied_shapes(rng, rows):
    """Blobs, and what looks like one from its box: crescents, rings, slivers, lines and several parts."""
    centres = shapely.points(rng.integers(0, 12, (rows, 2)))
    blobs = shapely.buffer(centres, rng.choice([0.5, 1, 2, 3], rows), quad_segs=2)
    bites = shapely.buffer(
        shapely.points(shapely.get_coordinates(centres) + rng.normal(0, 0.4, (rows, 2))), 0.7
    )
    corners = shapely.get_coordinates(centres)
    kinds = [
        blobs,
        shapely.difference(blobs, bites),
        shapely.box(*corners.T, *(corners + rng.integers(1, 4, (rows, 2))).T),
        shapely.convex_hull(shapely.multipoints(corners[:, None] + rng.normal(0, 2, (rows, 3, 2)))),
        shapely.boundary(blobs),
        shapely.union(shapely.buffer(centres, 0.2), rng.permutation(blobs)),
        centres,
        shapely.multipoints(corners[:, None] + rng.integers(-2, 3, (rows, 3, 2))),
        shapely.linestrings(corners[:, None] + rng.integers(-4, 5, (rows, 12, 2))),
        shapely.geometrycollections(np.column_stack([blobs, rng.permutation(centres)])),
    ]
    chosen = np.stack(kinds)[rng.integers(len(kinds), size=rows), np.arange(rows)]
    return chosen[~shapely.is_empty(chosen)]


@pytest.mark.parametrize(
    ("scale", "shift"), [(1, 0), (1e-9, 0), (1e30, 0), (1e120, 0), (1e-150, 0), (2**-20, 2**22)]
)
@pytest.mark.parametrize("name", predicates.PREDICATES)
@pytest.mark.many_cases
def test_verdicts_are_those_of_geos(name, scale, shift):
    rng = np.random.default_rng(0)
    grid = shapely.points(rng.integers(0, 48, (150, 2)) / 4)
    one, other, points = (
        shapely.transform(geometries, lambda xy: xy * scale + shift)
        for geometries in (varied_shapes(rng, 60), varied_shapes(rng, 60), grid)
    )
    for left, right in ((one, other), (one, points), (points, one), (points, points)):
        i, j = all_pairs(left, right)
        found = predicates.holds(name, shapes_of(left), shapes_of(right), i, j)
        assert (found == predicates.PREDICATES[name].test(left[i], right[j])).all()


def all_pairs(left, right):
    return np.divmod(np.arange(len(left) * len(right)), len(right))


def test_clear_cases_are_settled_and_those_on_an_outline_are_left_to_geos():
    frame = shapes_of([shapely.box(0, 0, 4, 4).difference(shapely.box(1, 1, 2, 2))])
    others = shapes_of(
        [
            *shapely.points([[3, 3], [1.5, 1.5], [4, 1], [5, 1]]),
            *shapely.box([3, 4, 1.2], 1.2, [5, 5, 1.8], 1.8),
        ]
    )
    found = outlines.verdicts(frame.outlines, others.outlines, *all_pairs(frame, others))
    assert [Verdict(one).name for one in found] == [
        "MEET",
        "APART",
        "UNSURE",
        "APART",
        "MEET",
        "UNSURE",
        "APART",
    ]


@pytest.mark.parametrize("seed", range(4))
def test_points_on_and_beside_the_outline_of_a_ragged_shape(seed):
    rng = np.random.default_rng(seed)
    shape = shapely.union_all(shapely.buffer(shapely.points(rng.uniform(0, 30, (300, 2))), 1, quad_segs=2))
    vertices = shapely.get_coordinates(shape)
    on_edges = vertices[:-1] + rng.random((len(vertices) - 1, 1)) * np.diff(vertices, axis=0)
    level = np.column_stack([rng.uniform(0, 30, len(vertices)), vertices[:, 1]])
    xy = rng.permutation(
        np.vstack([vertices, on_edges, np.nextafter(on_edges, 99), level, rng.uniform(0, 30, (9000, 2))])
    )
    left, right = shapes_of([shape]), shapes_of(shapely.points(xy))
    for name, test in (("st_intersects", shapely.intersects_xy), ("st_contains", shapely.contains_xy)):
        assert (predicates.holds(name, left, right, *all_pairs(left, right)) == test(shape, *xy.T)).all()


def test_a_point_in_two_parts_of_an_invalid_shape_is_left_to_geos():
    twice = shapes_of([shapely.MultiPolygon([shapely.box(0, 0, 2, 2), shapely.box(1, 1, 3, 3)])])
    points = shapes_of(shapely.points([[1.5, 1.5], [0.5, 0.5]]))
    found = outlines.verdicts(twice.outlines, points.outlines, *all_pairs(twice, points))
    assert found.tolist() == [Verdict.UNSURE, Verdict.MEET]


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-9, 0), (1e120, 0), (1e-150, 0), (2**-20, 2**22)])
@pytest.mark.parametrize("limit", [np.inf, 1, 0])
def test_distances_are_those_of_geos(limit, scale, shift):
    rng = np.random.default_rng(1)
    left, right = (
        shapely.transform(varied_shapes(rng, 90), lambda xy, by=by: (xy + by) * scale + shift)
        for by in (0, 0.25)
    )
    i, j = all_pairs(left, right)
    found = predicates.distances(shapes_of(left), shapes_of(right), i, j, limit * scale)
    expected = shapely.distance(left[i], right[j])
    assert ((found == expected) | ((found == np.inf) & (expected > limit * scale))).all()


@pytest.mark.parametrize("distance", [0.0, 0.05])
@pytest.mark.parametrize("lines_are_left", [False, True])
@pytest.mark.many_cases
def test_long_shapes_are_measured_against_few_points_and_miss_none(distance, lines_are_left):
    rng = np.random.default_rng(2)
    lines = shapely.linestrings(rng.integers(0, 20, (150, 2, 2)) + np.array([[0], [80]]))
    lines[::3] = shapely.buffer(lines[::3], 0.3)
    sides = [shapely.points(rng.integers(0, 400, (6000, 2)) / 4), lines][:: -1 if lines_are_left else 1]
    batches = plane.nearby_pairs(*map(shapes_of, sides), (0.0, distance))
    i, j, apart = map(np.concatenate, zip(*batches, strict=True))
    expected = np.argwhere(shapely.distance(sides[0][:, None], sides[1]) <= distance)
    assert sorted(np.column_stack([i, j])[apart <= distance].tolist()) == expected.tolist()
    assert len(i) < 150 * 6000 / 15


def test_distances_on_a_decimal_grid_are_those_of_geos():
    rng = np.random.default_rng(3)
    lines, points = (
        shapely.linestrings(rng.integers(12, size=(200, 3, 2)) / 10),
        shapely.points(rng.integers(24, size=(200, 2)) / 20),
    )
    i, j = all_pairs(lines, points)
    found, expected = (
        predicates.distances(shapes_of(lines), shapes_of(points), i, j),
        shapely.distance(lines[i], points[j]),
    )
    assert ((found == expected) | ((found == 0) & (expected < 1e-15))).all()
