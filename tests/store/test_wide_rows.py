import numpy as np
import pyarrow as pa
import pytest

from skyjoin.engine.shuffle import coding
from skyjoin.store.writes import wide_rows


@pytest.mark.parametrize("rows", [0, 1, 50])
@pytest.mark.parametrize("columns", [3, 90])
def test_packed_rows_come_back_as_they_were(rows, columns):
    rng, kinds = np.random.default_rng(0), ["int8", "uint16", "float32", "int64", "float64", "str", "bool"]
    arrays = {
        f"c{n}": pa.array(
            rng.integers(100, size=rows + 3).astype(rng.choice(kinds)), mask=rng.random(rows + 3) < n % 3 / 2
        )
        for n in range(columns)
    }
    batch = pa.record_batch(arrays)[3:]
    sent = coding.decode(b"".join(coding.encode(wide_rows.packed(batch))))
    assert (sent.num_columns < columns / 2) == (columns == 90)
    assert wide_rows.unpacked(sent, batch.schema).equals(batch)
    assert wide_rows.unpacked(sent[rows // 2 :], batch.schema).equals(batch[rows // 2 :])
