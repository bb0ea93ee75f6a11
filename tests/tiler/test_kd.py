from itertools import product

import numpy as np
import pytest

from tiler.kd import KdTiling


def plain_cell(nodes, point):
    """The leaves before the point's own, in a walk through the nodes in their order."""
    pending, leaves = [True], 0
    for axis, cut in nodes:
        is_on_the_way = pending.pop()
        if axis >= 0:
            pending += [is_on_the_way and point[axis] >= cut, is_on_the_way and point[axis] < cut]
        elif is_on_the_way:
            return leaves
        leaves += axis < 0
    raise AssertionError


@pytest.mark.parametrize("cell_rows", [1000, 7])
def test_a_point_is_in_the_cell_that_a_walk_finds(cell_rows):
    rng = np.random.default_rng(0)
    sample, points = rng.integers(20, size=(2, 300)) * 1.0, rng.integers(-2, 42, (2, 400)) / 2
    points[:, :2] = [[np.inf, -np.inf], [-np.inf, 3]]
    tiling = KdTiling.balanced(sample, sample, np.ones(300), cell_rows)
    assert tiling.place(points, points).home.tolist() == [plain_cell(tiling.nodes, one) for one in points.T]


@pytest.mark.parametrize("cell_rows", [1000, 7])
def test_a_box_is_in_the_cells_of_all_its_points(cell_rows):
    """The cuts are at halves, so a box that touches a cell has a point of this lattice in it."""
    rng = np.random.default_rng(0)
    sample, low = rng.integers(20, size=(2, 300)) * 1.0, rng.integers(-2, 42, (2, 60)) / 2
    high = low + rng.integers(0, 9, (2, 60)) / 2
    tiling = KdTiling.balanced(sample, sample, np.ones(300), cell_rows)
    home, copies = tiling.place(low, high)
    found = set(enumerate(home)).union(*(zip(*batch, strict=True) for batch in copies))
    assert found == {
        (row, plain_cell(tiling.nodes, point))
        for row in range(60)
        for point in product(*(np.arange(low[axis, row], high[axis, row] + 0.1, 0.5) for axis in (0, 1)))
    }
