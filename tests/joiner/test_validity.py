"""The kernel that passes plainly valid shapes, beside GEOS."""

import numpy as np
import pyarrow as pa
import pytest
import shapely

from joiner.kernels import validity
from skyjoin import arrays

pytestmark = pytest.mark.filterwarnings("ignore:(overflow|invalid value) encountered")


def passes(shapes):
    wkb = pa.array(shapely.to_wkb(shapes, byte_order=1), pa.large_binary())
    return validity.plainly_valid(*arrays.bytes_and_offsets(wkb))


def rings(rng, count, vertices, size=4, turns=1):
    """On a coarse grid, so that they often touch, repeat a vertex or run back along themselves."""
    angles = np.sort(rng.uniform(0, 2 * np.pi * turns, (count, vertices)))
    radii = rng.uniform(0.2, 1, (count, vertices, 1)) * size
    return (radii * np.stack([np.cos(angles), np.sin(angles)], -1)).round()


def nested_boxes(rng, count, depth):
    """Rings of which some lie within others, some beside them, and some touch."""
    centres, radii = rng.integers(-2, 3, (2, count, depth)), rng.integers(1, 16, (count, depth))
    return shapely.get_exterior_ring(shapely.box(*(centres - radii), *(centres + radii)))


def near_degenerate_shapes(rng, count):
    on_edge = rng.uniform(0, 9, (count, 5, 2))
    on_edge[:, 3] = on_edge[:, 0] + rng.random((count, 1)) * (on_edge[:, 1] - on_edge[:, 0])
    boxes = nested_boxes(rng, count, 4)
    frames = shapely.polygons(boxes[:, 0], boxes[:, 1:2])
    others = shapely.polygons(boxes[:, 2], boxes[:, 3:])
    kinds = [
        *(shapely.polygons(rng.integers(0, 5, (count, vertices, 2))) for vertices in (4, 5, 7)),
        shapely.polygons(rings(rng, count, 12)),
        shapely.polygons(rings(rng, count, 40, size=60)),
        shapely.polygons(rings(rng, count, 9, size=60, turns=2)),
        shapely.polygons(on_edge),
        shapely.polygons(on_edge[:, [0, 1, 3, 0]]),
        shapely.polygons(rings(rng, count, 20, size=12), shapely.linearrings(rings(rng, count, 4))[:, None]),
        shapely.polygons(boxes[:, 0], boxes[:, 1:3]),
        shapely.multipolygons(np.c_[frames, others]),
        shapely.multipolygons(np.c_[frames, shapely.polygons(boxes[:, 2])]),
        shapely.multilinestrings(shapely.linestrings(rng.integers(0, 2, (count, 2, 2, 2)))),
        shapely.geometrycollections(np.c_[frames, shapely.points(on_edge[:, 0]), others]),
    ]
    return np.stack(kinds)


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (0.1, 0.3), (1e-7, 50), (1e-160, 0), (1e160, 0)])
def test_no_shape_passes_that_geos_calls_invalid(scale, shift):
    kinds = near_degenerate_shapes(np.random.default_rng(0), 1000)
    for shapes in shapely.transform(kinds, lambda xy: xy * scale + shift):
        assert shapely.is_valid(shapes[passes(shapes)]).all()


def test_nearly_all_valid_shapes_pass_whatever_their_form():
    rng = np.random.default_rng(1)
    discs = shapely.buffer(shapely.points(rng.uniform(0, 20, (30, 150, 2))), 1, quad_segs=3)
    islands_with_lakes = shapely.union_all(discs, axis=1)
    boxes_with_many_vertices = shapely.segmentize(shapely.box(0, 0, 9, 9) - shapely.box(1, 1, 10, 8), 0.5)
    repeating = shapely.Polygon([(0, 0), (0, 0), (1, 0), (1, 1), (1, 1)])
    shapes = [*islands_with_lakes, *shapely.boundary(islands_with_lakes), boxes_with_many_vertices, repeating]
    assert passes(shapes).all()


def test_bytes_that_end_early_do_not_pass():
    whole = shapely.to_wkb(shapely.MultiPolygon([shapely.box(0, 0, 1, 1), shapely.box(2, 2, 3, 3)]))
    cut = pa.array([whole[:length] for length in range(1, len(whole))], pa.large_binary())
    assert not validity.plainly_valid(*arrays.bytes_and_offsets(cut)).any()
