import numpy as np
import pyarrow as pa
import pytest
import shapely

from joiner import discs, predicates
from skyjoin.io.columns import wkt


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
    ]
    chosen = np.stack(kinds)[rng.integers(len(kinds), size=rows), np.arange(rows)]
    return chosen[~shapely.is_empty(chosen)]


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-9, 0), (1e30, 0), (2**-20, 2**22)])
@pytest.mark.parametrize("name", predicates.PREDICATES)
def test_verdicts_are_those_of_geos(name, scale, shift):
    rng = np.random.default_rng(0)
    grid = shapely.points(rng.integers(0, 48, (150, 2)) / 4)
    one, other, points = (
        shapely.transform(geometries, lambda xy: xy * scale + shift)
        for geometries in (varied_shapes(rng, 60), varied_shapes(rng, 60), grid)
    )
    for left, right in ((one, other), (one, points), (points, one), (points, points)):
        i, j = np.divmod(np.arange(len(left) * len(right)), len(right))
        found = predicates.holds(name, shapes_of(left), shapes_of(right), i, j)
        assert (found == predicates.PREDICATES[name].test(left[i], right[j])).all()


def test_discs_settle_clear_cases_and_leave_close_ones():
    square = shapes_of([shapely.box(0, 0, 2, 2)])
    points = shapes_of(shapely.points([[1.5, 1.5], [2, 1], [1.9, 1.9], [2.5, 2.5]]))
    meet, apart = discs.settle(square.discs, points.discs, np.zeros(4, int), np.arange(4))
    assert (meet.tolist(), apart.tolist()) == ([True, False, False, False], [False, False, False, True])


def test_a_vertex_all_but_level_with_the_centre_does_not_turn_a_shape_inside_out():
    hook = [
        (-1, -1),
        (1, -1),
        (1, 0),
        (1, 3e-45),
        (1, 1),
        (-1, 1),
        (-1, 0.8),
        (0.8, 0.8),
        (0.8, -0.8),
        (-1, -0.8),
    ]
    for notch_x in (0.3, 0.5, 0.8):
        ring = [*hook[:7], (notch_x, 0.8), (notch_x, 3e-45), (notch_x, 0), (notch_x, -0.8), hook[-1]]
        assert shapes_of([shapely.Polygon(ring)]).discs.inner.tolist() == [-np.inf]
