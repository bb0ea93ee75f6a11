import numpy as np
import pytest

from skyjoin.arrays import partition


@pytest.mark.parametrize("bits", [0, 1, 11, 12, 22, 23, 62])
def test_the_radix_order_is_the_stable_one(bits):
    rng = np.random.default_rng(bits)
    keys = rng.choice(rng.integers(1 << bits, size=500), 2000)
    assert partition.stable_order(keys).tolist() == np.argsort(keys, kind="stable").tolist()


@pytest.mark.parametrize("size", [0, 1, 300])
def test_gathered_ranges_are_those_of_slicing(size):
    rng = np.random.default_rng(size)
    data, (starts, stops) = rng.bytes(size), np.sort(rng.integers(size + 1, size=(2, 200)), axis=0)
    copied, offsets = partition.gathered(np.frombuffer(data, np.uint8), starts, stops)
    assert copied.tobytes() == b"".join(data[start:stop] for start, stop in zip(starts, stops, strict=True))
    assert (np.diff(offsets) == stops - starts).all()


@pytest.mark.parametrize(("start", "stop"), [(-1, 2), (3, 2), (2, 5)])
def test_a_range_outside_the_bytes_is_refused(start, stop):
    with pytest.raises(IndexError):
        partition.gathered(np.zeros(4, np.uint8), np.array([start]), np.array([stop]))
