import numpy as np
import pyarrow as pa
import pytest
import shapely

from joiner import geographies, intersections, plane, sphere
from joiner.boxes import Boxes
from joiner.shapes import Shapes
from skyjoin import arrays


def wkb_of(geometries):
    values = np.where(shapely.get_type_id(geometries) == 0, b"", shapely.to_wkb(geometries))
    return arrays.bytes_and_offsets(pa.array(values.tolist(), pa.large_binary()))


def shapes_of(geometries):
    bounds = np.ascontiguousarray(shapely.bounds(geometries).T)
    return Shapes(Boxes(bounds[:2], bounds[2:]), *wkb_of(geometries), geometries.take)


def as_list(batches):
    return sorted(pair for i, j, *_ in batches for pair in zip(i.tolist(), j.tolist(), strict=True))


def slanting(rng, count, origin=0):
    """On a lattice, so that many touch or coincide. A few are polygons, points, or run another way."""
    starts = rng.integers(0, [2000, 3], (count, 2)) / 128 + origin
    ends = starts + rng.choice([[40, 30], [20, 15], [40, 30.125], [-3, 30]], count, p=[0.6, 0.3, 0.08, 0.02])
    found = shapely.linestrings(np.stack([starts, ends], axis=1))
    found[::17] = shapely.buffer(found[::17], 0.01, quad_segs=2)
    found[::29] = shapely.points(ends[::29])
    return found


@pytest.mark.parametrize("origin", [0, 1e9])
@pytest.mark.parametrize("distance", [0, 0.02])
def test_parallel_lines_have_few_candidates_and_lose_no_pair(distance, origin):
    rng = np.random.default_rng(0)
    left, right = slanting(rng, 300, origin), slanting(rng, 400, origin)
    sides = shapes_of(left), shapes_of(right)
    holds = (
        shapely.dwithin(left[:, None], right, distance)
        if distance
        else shapely.intersects(left[:, None], right)
    )
    found = plane.matching_pairs(*sides, "st_dwithin" if distance else "st_intersects", distance)
    assert as_list(found) == as_list([np.nonzero(holds)])
    assert 100 < holds.sum() <= len(as_list(plane.nearby_pairs(*sides, (0.0, distance)))) < 2 * holds.sum()


@pytest.mark.parametrize("edges", [geographies.Edges.GREAT_CIRCLES, geographies.Edges.STRAIGHT])
@pytest.mark.parametrize("reach_deg", [0, 0.01])
def test_long_arcs_have_few_candidates_and_lose_no_pair(reach_deg, edges):
    rng = np.random.default_rng(1)
    left, right = slanting(rng, 80), slanting(rng, 200)
    left[1:4] = shapely.from_wkt(
        ["LINESTRING (0 0, 170 0)", "LINESTRING (0 1, 120 1, -120 1)", "POLYGON ((0 5, 80 5, 40 80, 0 5))"]
    )
    right[5:] = shapely.points(rng.integers(0, 160, (195, 2)) / 4)
    right[20:40] = shapely.points(shapely.get_coordinates(left)[:20])
    sides, caps = [], []
    for geometries, reach in ((left, reach_deg), (right, 0)):
        sides.append(geographies.Geographies(*shapely.bounds(geometries).T[:2], *wkb_of(geometries), edges))
        ra, dec, radii, _ = sides[-1].caps()
        caps.append(sphere.Sources(ra, dec, radii + reach))
    i, j = np.divmod(np.arange(80 * 200), 200)
    is_near = sides[0].separations_deg(sides[1], i, j, reach_deg) <= reach_deg
    found = as_list(geographies.candidate_pairs(sides, caps, (reach_deg, 0), "auto"))
    assert is_near.sum() > 50 and set(as_list([(i[is_near], j[is_near])])) <= set(found)
    assert len(set(found)) == len(found) < len(i) / 4


def test_overlaps_with_a_huge_polygon_are_those_of_geos_and_depend_on_the_pair_alone():
    rng, turn = np.random.default_rng(2), np.linspace(0, 2 * np.pi, 12_000, endpoint=False)
    ring = np.column_stack([np.cos(turn), np.sin(turn)]) * (20 + np.sin(99 * turn))[:, None]
    huge = shapely.polygons(ring, [ring[::50] / 2])
    middles = rng.choice(ring, 150) * rng.choice([1, 1, 0.5, 0.75, 1.2], (150, 1))
    halves = 10 ** rng.uniform(-3, 1, (150, 1))
    small = shapely.box(*(middles - halves).T, *(middles + halves).T)
    # These share a border with it, and no area.
    small[:10] = shapely.polygons([[ring[n], ring[n] * 1.001, ring[n + 1]] for n in range(0, 1000, 100)])
    left, right, i, j = shapes_of(small), shapes_of(np.array([huge])), np.arange(150), np.zeros(150, int)
    expected = shapely.area(shapely.intersection(small, huge))
    found = intersections.sizes(left, right, i, j).shared_area
    assert not found[:10].any() and np.count_nonzero(found) > 90
    np.testing.assert_allclose(found, expected, rtol=1e-9)
    np.testing.assert_allclose(intersections.sizes(right, left, j, i).shared_area, expected, rtol=1e-9)
    alone = [intersections.sizes(left, right, i[n : n + 1], j[:1]).shared_area[0] for n in range(0, 150, 5)]
    assert alone == found[::5].tolist()
