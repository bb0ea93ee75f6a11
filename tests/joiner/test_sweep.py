import numpy as np
import pytest

from joiner import sweep
from joiner.boxes import Boxes, stable_order


@pytest.mark.parametrize("seed", range(10))
def test_the_outermost_single_precision_point_is_found(seed):
    points = np.random.default_rng(seed).uniform(0, 1, (3, 60)).astype(np.float32)
    boxes = Boxes(points, points)
    batches = sweep.overlapping(boxes.grown(np.float32(1e-4)), boxes)
    assert sorted(pair for i, j in batches for pair in zip(i, j, strict=True)) == [(k, k) for k in range(60)]


@pytest.mark.parametrize("seed", range(20))
def test_the_sweep_finds_each_overlap_once(seed):
    rng = np.random.default_rng(seed)

    def boxes(rows, typical_size):
        low = rng.integers(0, 60, (2, rows)) * rng.choice([1.0, 0.1], rows)
        return Boxes(low, low + np.round(rng.pareto(1.5, (2, rows)) * typical_size))

    a, b = boxes(300, rng.choice([0, 1, 10])), boxes(200, rng.choice([0, 1, 10]))
    overlaps = ((a.low[:, :, None] <= b.high[:, None]) & (a.high[:, :, None] >= b.low[:, None])).all(axis=0)
    found = np.concatenate([np.column_stack(batch) for batch in sweep.overlapping(a, b)])
    assert sorted(found.tolist()) == np.argwhere(overlaps).tolist()


def candidates_tested(monkeypatch, a, b):
    """How many pairs the sweep finds, and how many it looks at."""
    tested, keep = [], sweep._keep_overlaps
    monkeypatch.setattr(sweep, "_keep_overlaps", lambda *given: tested.append(len(given[2])) or keep(*given))
    return sum(len(i) for i, _ in sweep.overlapping(a, b)), sum(tested)


def test_boxes_beside_a_strip_of_points_are_not_tested(monkeypatch):
    rng = np.random.default_rng(0)
    points, low = rng.uniform(0, 1, (2, 20_000)) * [[1], [100]], rng.uniform(0, 100, (2, 2000))
    found, tested = candidates_tested(monkeypatch, Boxes(low, low + 2), Boxes(points, points))
    assert 0 < tested < 3 * found


@pytest.mark.parametrize("flat_axis", range(3))
def test_a_flat_cluster_is_not_swept_on_edge(monkeypatch, flat_axis):
    rng = np.random.default_rng(0)
    cluster, field = rng.uniform(0, 0.01, (3, 10_000)), rng.uniform(0, 1, (3, 10_000)) * [[1], [0.9], [0.8]]
    cluster[flat_axis] = 0
    points = np.hstack([cluster, field])
    found, tested = candidates_tested(monkeypatch, Boxes(points - 1e-4, points + 1e-4), Boxes(points, points))
    assert 0 < tested < 4 * found


def test_a_clump_of_tiny_queries_among_large_ones_is_resolved(monkeypatch):
    rng = np.random.default_rng(0)
    points = np.hstack([rng.normal(size=(2, 3000)) * 1e-7, rng.uniform(-1, 1, (2, 6000))])
    boxes = Boxes(points, points)
    found, tested = candidates_tested(monkeypatch, boxes.grown(np.repeat([1e-10, 1e-3], [3000, 6000])), boxes)
    assert 0 < tested < 4 * found


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("sign", [-1, 1])
def test_the_largest_double_is_a_coordinate(sign):
    points = np.array([[sign * np.finfo(float).max] * 2, [1, 5]])
    boxes = Boxes(points, points)
    found = np.concatenate([np.column_stack(batch) for batch in sweep.overlapping(boxes.grown(1.0), boxes)])
    assert found.tolist() == [[0, 0], [1, 1]]


@pytest.mark.parametrize("bits", [1, 8, 9, 16, 17, 32, 33, 62])
def test_the_radix_order_is_the_stable_one(bits):
    rng = np.random.default_rng(bits)
    keys = rng.choice(rng.integers(1 << bits, size=500), 2000)
    assert stable_order(keys).tolist() == np.argsort(keys, kind="stable").tolist()
