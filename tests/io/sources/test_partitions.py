import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import skyjoin

ROWS = pa.table({"ra": [1.0, 2.0, 3.0], "dec": [0.0] * 3, "field": ["a b/c", None, "x"], "night": [7, 7, 12]})


@pytest.mark.parametrize("runner", ["embedded", "inline"])
def test_the_names_of_folders_come_back_as_columns(tmp_path, runner):
    pq.write_to_dataset(ROWS, tmp_path, partition_cols=["field", "night"])
    pairs = skyjoin.xmatch(ROWS, tmp_path, radius=1, suffixes=("_1", ""), runner=runner)
    assert pairs.select(ROWS.schema.names).to_pylist() == ROWS.to_pylist()
    assert skyjoin.xmatch(ROWS, tmp_path, radius=1, where2="night > 9")["ra_1"].to_pylist() == [3.0]
