import numpy as np
import pytest

from joiner import overlaps
from joiner.boxes import Boxes, Layers


def found_between(a, b):
    return [
        pair
        for batch in overlaps.overlapping(a, b)
        for pair in zip(*(side.tolist() for side in batch), strict=True)
    ]


def assert_each_overlap_is_found_once(a, b):
    """Gives how many pairs were proposed in vain."""
    meets = ((a.low[:, :, None] <= b.high[:, None]) & (a.high[:, :, None] >= b.low[:, None])).all(axis=0)
    found, expected = found_between(a, b), set(map(tuple, np.argwhere(meets).tolist()))
    assert len(found) == len(set(found)) and expected <= set(found)
    return len(found) - len(expected)


@pytest.mark.parametrize("dimensions", [2, 3])
@pytest.mark.parametrize("seed", range(30))
@pytest.mark.many_cases
def test_boxes_of_any_sizes(seed, dimensions):
    rng = np.random.default_rng(seed)
    dtype = rng.choice([np.float32, np.float64])

    def boxes():
        rows, size = rng.choice([1, 40, 700]), rng.choice([0, 1, 10])
        low = (rng.integers(-30, 30, (dimensions, rows)) * rng.choice([1.0, 0.1, 0.001], rows)).astype(dtype)
        return Boxes(low, low + np.round(rng.pareto(1.5, low.shape) * size).astype(dtype) if size else low)

    assert_each_overlap_is_found_once(boxes(), boxes())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(20))
def test_boxes_at_the_ends_of_the_doubles(seed):
    rng, largest = np.random.default_rng(seed), np.finfo(float).max
    ends = rng.choice(
        [-np.inf, -largest, -1e200, -1, 0, 5e-324, 1e-200, 1, 1 + 2e-16, largest, np.inf], rng.integers(1, 6)
    )
    a, b = (Boxes(*np.sort(rng.choice(ends, (2, 2, 50)), axis=0)) for _ in range(2))
    assert_each_overlap_is_found_once(a, b)


@pytest.mark.parametrize("flat_axis", range(3))
def test_a_clump_of_tiny_boxes_among_large_ones_is_resolved(flat_axis):
    rng = np.random.default_rng(0)
    points = np.hstack([rng.normal(size=(3, 900)) * 1e-7, rng.uniform(-1, 1, (3, 2000))])
    points[flat_axis] = 0
    boxes = Boxes(points, points)
    assert assert_each_overlap_is_found_once(boxes.grown(np.repeat([1e-10, 1e-2], [900, 2000])), boxes) < 1000


def test_a_pile_comes_in_bounded_batches():
    points = np.zeros((2, 1500))
    sizes = [len(i) for i, _ in overlaps.overlapping(Boxes(points, points), Boxes(points, points))]
    assert sum(sizes) == 1500**2 and max(sizes) < 300_000


@pytest.mark.parametrize("seed", range(6))
def test_boxes_of_other_layers_are_seldom_proposed(seed):
    rng = np.random.default_rng(seed)

    def boxes(rows):
        low = rng.uniform(0, 10, (2 + seed % 2, rows))
        return Boxes(low, low + rng.choice([1, 1, 1, 1, 1, 1, 1, 300], rows))

    a, b = boxes(1500), boxes(rng.choice([1000, 4000]))
    layers = Layers(*(rng.integers(200, size=side.rows, dtype=np.int32) for side in (a, b)))
    meets = ((a.low[:, :, None] <= b.high[:, None]) & (a.high[:, :, None] >= b.low[:, None])).all(axis=0)
    expected = np.argwhere(meets & (layers.left[:, None] == layers.right))
    found = np.hstack(list(map(np.stack, overlaps.overlapping(a, b, layers)))).T
    in_one_layer = found[layers.left[found[:, 0]] == layers.right[found[:, 1]]].tolist()
    assert len(in_one_layer) == len({*map(tuple, in_one_layer)})
    assert {*map(tuple, expected.tolist())} <= {*map(tuple, in_one_layer)}
    assert len(found) < meets.sum() / 20
