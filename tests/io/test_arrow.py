import itertools

import numpy as np
import pyarrow as pa
import pyarrow.feather
import pytest

from skyjoin.errors import InputError
from skyjoin.io import arrow
from skyjoin.io.columns import uniform_types
from skyjoin.io.contract import ReadOptions


@pytest.mark.parametrize("compression", ["uncompressed", "lz4", "zstd"])
@pytest.mark.parametrize("batch_rows", [70, 3000])
@pytest.mark.many_cases
def test_any_rows_and_columns_come_in_small_blocks(compression, batch_rows, tmp_path):
    text = pa.array([None] * 2000 + ["x" * 2000] * 1000)
    table = pa.table(
        {
            "n": range(3000),
            "text": text,
            "coded": text.dictionary_encode(),
            "list": [[number] * (number % 5) for number in range(3000)],
        }
    )
    uri = str(tmp_path / "rows.feather")
    pyarrow.feather.write_feather(table, uri, compression=compression, chunksize=batch_rows)
    found = arrow.describe(uri, ReadOptions())
    assert found.rows == 3000
    assert found.memory_bytes > 3_000_000
    cuts = sorted({*arrow.cuts(uri, 0, 1_000_000), 1234})
    for columns in (["list", "coded", "n", "text"], ["coded"], []):
        splits = [arrow.read(uri, 0, range(*ends), columns, 50_000) for ends in itertools.pairwise(cuts)]
        blocks = list(itertools.chain(*splits))
        assert max(block.nbytes for block in blocks) < 100_000
        assert sum(map(len, blocks)) == 3000
        if columns:
            assert pa.Table.from_batches(blocks).equals(uniform_types.uniform_batch(table.select(columns)))


@pytest.mark.parametrize("columns", [["c7"], [f"c{number}" for number in range(40)]])
def test_a_wide_batch_is_never_held_whole(columns, tmp_path):
    table = pa.table({f"c{number}": np.arange(50_000) for number in range(40)})
    pyarrow.feather.write_feather(table, uri := str(tmp_path / "wide.feather"))
    before = pa.total_allocated_bytes()
    held = [pa.total_allocated_bytes() for _ in arrow.read(uri, 0, range(50_000), columns, 200_000)]
    assert max(held) - before < table.nbytes / 8


def test_a_truncated_file_is_an_input_error(tmp_path):
    pyarrow.feather.write_feather(pa.table({"n": range(100)}), path := tmp_path / "cut.feather")
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match="cannot be read as Arrow"):
        arrow.describe(str(path), ReadOptions())
