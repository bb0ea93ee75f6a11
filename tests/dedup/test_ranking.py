import numpy as np
import pytest

from dedup import ranking, ranks


@pytest.mark.parametrize("different_scores", [4, 10**6])
@pytest.mark.parametrize("pairs", [0, 1, 3000])
def test_ranks_are_those_of_a_full_sort(pairs, different_scores):
    rng = np.random.default_rng(pairs)
    owners, partners = rng.zipf(1.3, pairs) % 900, rng.permutation(pairs)
    scores = np.where(rng.random(pairs) < 0.2, np.inf, rng.integers(different_scores, size=pairs) / 2)
    order = np.lexsort((partners, scores, owners))
    assert (ranking.ranks(owners, scores, partners)[order] == ranks.ranks_in_runs(owners[order])).all()
