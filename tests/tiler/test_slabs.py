import numpy as np
import pytest

from tiler.slabs import Slabs


@pytest.mark.parametrize("seed", range(5))
def test_rows_whose_intervals_overlap_share_a_slab(seed):
    rng = np.random.default_rng(seed)

    def spans(length):
        keys, times = rng.choice([0.0, 0, 0, 80, 800], 900), rng.integers(-200, 200, 900) / 2
        return [(keys, keys), (times, times + length)]

    left, right = spans(0), spans(1)
    slabs = Slabs.balanced(right, np.ones(900), 40, 200)
    homes, entries = slabs.place(left, 900).slabs, slabs.place(right, 900)
    assert len(homes) == 900 and len(entries.rows) < 1000 and np.bincount(homes).max() < 250
    is_in = np.zeros((len(slabs), 900), bool)
    is_in[entries.slabs, entries.rows] = True
    (keys, _), (times, _) = left
    overlap = (
        (keys[:, None] == right[0][0]) & (right[1][0] <= times[:, None]) & (times[:, None] <= right[1][1])
    )
    assert is_in[homes][overlap].all()
