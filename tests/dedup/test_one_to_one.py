import numpy as np
import pytest

from dedup import one_to_one
from dedup.one_to_one import LOST, OPEN, WON, IdSet, Winners


def greedy(a, b):
    taken, won = set(), []
    for pair in zip(a.tolist(), b.tolist(), strict=True):
        won.append(taken.isdisjoint(pair))
        taken.update(pair * won[-1])
    return np.array(won)


def random_pairs(seed):
    a, b = np.random.default_rng(seed).integers(0, 200, (2, 400))
    return a, b + 200


def chain():
    return np.arange(1, 400) // 2, np.arange(399) // 2 + 200


@pytest.mark.parametrize("pairs", [random_pairs(0), random_pairs(1), chain()])
def test_a_stream_of_pairs_is_decided_as_one_at_a_time_would_be(pairs):
    (a, b), winners = pairs, Winners()
    won = [some[winners.of(a[some] << 30, b[some])] for some in np.array_split(np.arange(len(a)), 3)]
    assert np.concatenate(won).tolist() == np.flatnonzero(greedy(a, b)).tolist()


@pytest.mark.parametrize("seed", range(5))
def test_what_a_tile_decides_holds_whatever_pairs_it_did_not_see(seed):
    (a, b), seen = random_pairs(seed), np.random.default_rng([seed, 1]).random(400) < 0.95
    in_doubt = np.isin(np.arange(400), [a[~seen], b[~seen]])
    verdict, won = one_to_one.decide(a[seen], b[seen], in_doubt), greedy(a, b)[seen]
    assert {*verdict.tolist()} == {LOST, WON, OPEN}
    assert won[verdict == WON].all() and not won[verdict == LOST].any()


def test_a_set_of_identities_equals_python_s():
    rng, found = np.random.default_rng(0), IdSet()
    added, asked = rng.integers(0, 300, (2, 600)) + (rng.integers(0, 3, (2, 600)) << 40)
    for some in np.array_split(added, 4):
        found.add(some)
    assert found.holds(asked).tolist() == [one in set(added.tolist()) for one in asked.tolist()]
