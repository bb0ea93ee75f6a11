"""In a crowd, a match that wants few of the pairs gives the rows of brute force without listing them all."""

import numpy as np
import pyarrow as pa
import pytest

import skyjoin
from skyjoin.criteria.sky.base import SkyCriterion
from tests.support import brute_force

ROWS = 600


def crowd(seed):
    """Most rows are at one position, some are near it, and the others have few partners or none."""
    rng = np.random.default_rng(seed)
    spread_arcsec = rng.choice([0, 0.3, 15], ROWS, p=[0.8, 0.1, 0.1])
    ra, dec = 10 + rng.normal(size=(2, ROWS)) * spread_arcsec / 3600
    return pa.table({"n": np.arange(ROWS), "ra": ra, "dec": dec, "error": rng.uniform(0.02, 0.5, ROWS)})


@pytest.fixture
def pairs_tested(monkeypatch):
    counts, kept = [], SkyCriterion.kept

    def counting(self, i, *others):
        counts.append(len(i))
        return kept(self, i, *others)

    monkeypatch.setattr(SkyCriterion, "kept", counting)
    return counts


def limits_arcsec(left, right):
    return 3 * np.hypot(left["error"].to_numpy()[:, None], right["error"].to_numpy())


@pytest.mark.parametrize("is_self", [False, True])
@pytest.mark.parametrize("tiling", [{}, {"tile_rows": 200}])
@pytest.mark.parametrize("how", ["left-only", "right-only"])
@pytest.mark.many_cases
def test_unmatched_rows(how, tiling, is_self):
    left, right = crowd(0), crowd(0 if is_self else 1)
    apart = brute_force.separations_arcsec(left, right)
    result = skyjoin.xmatch(left, None if is_self else right, radius=2, how=how, **tiling)
    if is_self:
        np.fill_diagonal(apart, np.inf)
    expected = np.flatnonzero(apart.min(axis=1 if how == "left-only" else 0) > 2).tolist()
    assert sorted(result["n"].to_pylist()) == expected and len(expected) > 10


def test_unmatched_rows_take_few_pairs(pairs_tested):
    pile = pa.table({"ra": np.full(3000, 10.0), "dec": np.full(3000, 10.0)})
    assert len(skyjoin.xmatch(pile, pile.slice(1), radius=1, how="left-only", workers=1)) == 0
    assert 0 < sum(pairs_tested) < 3000**2 / 10


@pytest.mark.parametrize(
    ("find", "neighbors", "is_self"),
    [("nearest", None, False), ("nearest-right", 3, False), ("nearest", 2, True)],
)
def test_the_nearest_within_errors(find, neighbors, is_self):
    left, right = crowd(0), crowd(0 if is_self else 1)
    apart, mode = brute_force.separations_arcsec(left, right), {"find": find, "neighbors": neighbors}
    result = skyjoin.xmatch(left, None if is_self else right, err="error:arcsec", **mode)
    apart[apart > limits_arcsec(left, right)] = np.inf
    if is_self:
        np.fill_diagonal(apart, np.inf)
    names = ["n_1", "n_2"]
    if find == "nearest-right":
        apart, names = apart.T, names[::-1]
    best = np.argsort(apart, kind="stable")[:, : neighbors or 1].tolist()
    expected = {(i, j) for i, partners in enumerate(best) for j in partners if apart[i, j] < np.inf}
    assert sorted(zip(*result.select(names).to_pydict().values(), strict=True)) == sorted(expected)


def test_the_nearest_within_errors_take_few_pairs(pairs_tested):
    pile = pa.table(
        {"ra": np.full(3000, 10.0), "dec": np.full(3000, 10.0), "error": np.linspace(0.1, 1, 3000)}
    )
    assert len(skyjoin.xmatch(pile, pile.slice(1), err="error:arcsec", find="nearest", workers=1)) == 3000
    assert 0 < sum(pairs_tested) < 3000**2 / 10
