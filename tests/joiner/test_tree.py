from functools import partial

import numpy as np
import pyarrow as pa
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from joiner.kernels.tree import PointTree, Tree
from joiner.overlaps import in_batches
from skyjoin.criteria import crowds
from skyjoin.criteria.contract import Search
from skyjoin.geometry.rows import Rows


def clumps(rng, dimensions, rows):
    """With repeats, ties and crowds."""
    return rng.integers(0, 5, (dimensions, rows)) + rng.normal(size=(dimensions, rows)) * rng.choice(
        [0, 0, 0.01, 0.4], rows
    )


def joined(batches):
    return map(np.concatenate, zip((np.zeros(0, int),) * 2, *batches, strict=True))


def all_found(search, queries):
    return joined(in_batches(search, queries))


@pytest.mark.parametrize("seed", range(40))
def test_the_nearest_and_their_ties_are_those_of_brute_force(seed):
    rng = np.random.default_rng(seed)
    dimensions, k, limit = (
        rng.choice([2, 3]),
        rng.choice([1, 5, 40, 128, 129, 300]),
        rng.choice([np.inf, 1, 0]),
    )
    queries, items = clumps(rng, dimensions, 200), clumps(rng, dimensions, rng.choice([3, 1500]))
    priority, apart = rng.permutation(items.shape[1]), cdist(queries.T, items.T)
    tree = PointTree(items)
    i, j = joined(tree.nearest(queries, k, limit, 0.0, rng.choice([1, 500, 10**6])))
    assert len(set(zip(i, j, strict=True))) == len(i)
    best = np.lexsort((np.broadcast_to(priority, apart.shape), apart))[:, :k]
    expected = {(row, other) for row in range(200) for other in best[row] if apart[row, other] <= limit}
    kth = np.sort(apart)[:, k - 1] if k <= items.shape[1] else np.full(200, np.inf)
    assert expected <= set(zip(i, j, strict=True))
    assert (apart[i, j] <= np.minimum(kth, limit)[i] * (1 + 1e-8)).all()
    bounds, least = tree.kth_distances(queries, k, limit), np.minimum(kth, limit)
    assert ((least <= bounds) & (bounds <= least * (1 + 1e-8))).all()


def test_two_piles_give_few_candidates():
    piles = np.stack([np.tile([3.3, 1.1 + 2.2], 25_000), np.zeros(50_000)])
    rows = Rows.of(np.arange(50_000)[::-1], pa.nulls(50_000), {})
    index = crowds.index_of(piles, piles, rows, Search(depth=1))
    _, found = joined(index.for_nearest.nearest(np.zeros((2, 1)), 1, np.inf, 0, 100))
    assert sorted(index.kept[found]) == [49_998, 49_999]


def test_no_queries_find_nothing_and_other_dimensions_are_refused():
    tree = PointTree(np.zeros((2, 1)))
    assert list(tree.nearest(np.zeros((2, 0)), 1, np.inf, 0, 100)) == []
    assert tree.kth_distances(np.zeros((2, 0)), 1, np.inf).tolist() == []
    with pytest.raises(ValueError, match="dimensions"):
        tree.kth_distances(np.zeros((3, 1)), 1, np.inf)


@pytest.mark.parametrize("seed", range(20))
def test_links_connect_what_all_pairs_connect(seed):
    rng = np.random.default_rng(seed)
    dimensions, limit = rng.choice([2, 3]), rng.choice([0, 0.02, 0.3, 0.99, 1])
    left, right = clumps(rng, dimensions, 500), clumps(rng, dimensions, 700)
    near = cdist(left.T, right.T) <= limit
    i, j = all_found(partial(Tree(right, right).links, left, limit, 0.0), 500)

    def groups(i, j):
        return connected_components(coo_array((np.ones(len(i)), (i, j + 500)), (1200, 1200)), False)[1]

    assert (groups(i[near[i, j]], j[near[i, j]]) == groups(*np.nonzero(near))).all()


def test_a_crowd_is_connected_by_one_link_a_point():
    points = np.random.default_rng(0).uniform(0, 2, (2, 20_000))
    i, _ = all_found(partial(Tree(points, points).links, points, 1, 0.0), 20_000)
    assert len(i) == 2 * 20_000 - 1


def test_a_query_meets_only_the_points_of_its_layer():
    rng = np.random.default_rng(0)
    queries, items = rng.random((3, 300)), rng.random((3, 2000))
    query_layers = rng.integers(-1, 12, 300, dtype=np.int32)
    item_layers = rng.choice(np.array([0, 1, 4, 9], np.int32), 2000)
    apart = np.where(query_layers[:, None] == item_layers, cdist(queries.T, items.T), np.inf)
    tree = PointTree(items, item_layers)
    i, j = joined(tree.nearest(queries, 1, np.inf, 0.0, 50, query_layers))
    assert sorted(i) == np.flatnonzero(np.isin(query_layers, item_layers)).tolist()
    assert j.tolist() == apart.argmin(axis=1)[i].tolist()
    assert np.allclose(tree.kth_distances(queries, 3, np.inf, query_layers), np.sort(apart)[:, 2])
