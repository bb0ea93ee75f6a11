import numpy as np

from dedup import ranks


def test_a_rank_counts_the_owner_s_pairs_that_are_closer_or_as_close_and_earlier():
    rng = np.random.default_rng(0)
    owners, distances, partners = rng.integers(0, 100, 200), rng.integers(0, 3, 200), rng.permutation(200)
    pairs = list(zip(owners, distances, partners, strict=True))
    expected = [sum(other[0] == pair[0] and other <= pair for other in pairs) for pair in pairs]
    assert ranks.ranks(owners, distances, partners).tolist() == expected
