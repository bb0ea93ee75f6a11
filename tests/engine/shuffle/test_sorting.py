import tracemalloc

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from skyjoin.engine.shuffle import sorting

EXTREMES = np.iinfo(np.int64)


def awkward_column(rng, rows):
    kinds = [
        rng.integers(0, 3, rows),
        rng.integers(-100, 100, rows).astype(np.int8),
        rng.integers(EXTREMES.min, EXTREMES.max, rows),
        rng.choice([EXTREMES.min, -1, 0, EXTREMES.max], rows),
        rng.integers(0, 50, rows) + (rng.integers(0, 2, rows) << 50),
        rng.normal(size=rows) * 10.0 ** rng.integers(-300, 300, rows),
        rng.choice([np.nan, -np.nan, -np.inf, -1.5, -5e-324, -0.0, 0.0, 5e-324, 1.5, np.inf], rows),
    ]
    return kinds[rng.integers(len(kinds))]


@pytest.mark.parametrize("rows", [0, 1, 24, 25, 5000])
def test_numbers_are_sorted_as_arrow_sorts_them(rows):
    rng = np.random.default_rng(rows)
    for _ in range(60):
        keys = [(name, str(rng.choice(["ascending", "descending"]))) for name in "abc"[: rng.integers(1, 4)]]
        batch = pa.record_batch({name: awkward_column(rng, rows + 3) for name, _ in keys})[3:]
        assert sorting.order_of(batch, keys).tolist() == pc.sort_indices(batch, sort_keys=keys).to_pylist()


def test_many_narrow_rows_are_sorted_in_little_more_than_their_own_memory():
    batch = pa.record_batch({"value": np.random.default_rng(0).random(300_000)})
    tracemalloc.start()
    try:
        order = sorting.order_of(batch, ["value"])
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert np.array_equal(order, np.argsort(batch["value"]))
    assert peak_bytes < 2 * batch.nbytes
