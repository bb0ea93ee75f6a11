import numpy as np
import pyarrow as pa
import pytest

from skyjoin import arrays


@pytest.mark.parametrize("shortest", [0, 12, 13, 40])
@pytest.mark.parametrize("with_null", [False, True])
def test_taken_rows_are_those_that_arrow_takes(shortest, with_null):
    rng = np.random.default_rng(0)
    values = [rng.bytes(length) for length in rng.integers(shortest, shortest + 9, 200)]
    column = pa.array(values + [None] * with_null, pa.large_binary())[7:]
    for rows in (rng.integers(len(column), size=500), np.zeros(0, int)):
        found = arrays.copy_rows(column, rows)
        found.validate(full=True)
        assert found.equals(column.take(rows))
