import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from skyjoin.io import parquet
from skyjoin.io.columns import uniform_types
from skyjoin.io.contract import ReadOptions

LONG = "x" * 10_000
LATE = [None] * 30_000 + [LONG] * 3000
COLUMNS = {
    "null, then one long value": lambda: pa.array(LATE),
    "long between short": lambda: pa.array(["a"] * 30_000 + [LONG] * 3000 + ["z"] * 10),
    "short, then long and distinct": lambda: pa.array([""] * 30_000 + [f"{n}{LONG}" for n in range(3000)]),
    "categorical": lambda: pa.array(LATE).dictionary_encode(),
    "in a struct": lambda: pa.StructArray.from_arrays([pa.array(LATE)], ["text"]),
    "in a list": lambda: pa.array([[text] if text else [] for text in LATE]),
    "late lists": lambda: pa.ListArray.from_arrays(
        np.append(np.zeros(30_000, int), np.arange(3001) * 1000), np.zeros(3_000_000)
    ),
}


@pytest.mark.parametrize("name", COLUMNS)
@pytest.mark.parametrize("options", [{}, {"use_dictionary": False}, {"data_page_version": "1.0"}])
def test_skewed_columns_are_decoded_a_block_at_a_time(name, options, tmp_path):
    table = pa.table({"value": COLUMNS[name]()})
    pq.write_table(table, path := tmp_path / "skewed.parquet", write_batch_size=64, **options)
    expected = uniform_types.uniform_batch(table)
    before, start = pa.total_allocated_bytes(), 0
    for block in parquet.read(str(path), 0, range(len(table)), ["value"], 1 << 20):
        assert pa.total_allocated_bytes() - before < 12 << 20
        assert pa.Table.from_batches([block]).equals(expected[start : start + len(block)])
        start += len(block)
    assert start == len(table)


@pytest.mark.parametrize("name", ["null, then one long value", "long between short"])
def test_the_size_of_a_repeated_long_value_is_known_before_reading(name, tmp_path):
    pq.write_table(pa.table({"text": COLUMNS[name]()}), path := tmp_path / "skewed.parquet")
    assert parquet.describe(str(path), ReadOptions()).memory_bytes == pytest.approx(3e7, rel=0.1)


def test_distinct_values_are_sized_with_no_dictionary_decoded(tmp_path, monkeypatch):
    table = pa.table({"text": [f"{number}{LONG}" for number in range(1000)]})
    pq.write_table(table, path := tmp_path / "distinct.parquet", write_batch_size=64)
    monkeypatch.delattr(parquet.RowGroupSizes, "_coded_reader")
    assert parquet.describe(str(path), ReadOptions()).memory_bytes == pytest.approx(1e7, rel=0.1)
    blocks = list(parquet.read(str(path), 0, range(1000), ["text"], 1 << 19))
    assert max(block.nbytes for block in blocks) < 1.1 * (1 << 20)
    assert pa.Table.from_batches(blocks).equals(table)


def test_skewed_rows_are_written_in_even_row_groups(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "ROW_GROUP_BYTES", 1 << 20)
    batch = pa.record_batch({"text": LATE})
    parquet.write(batch.schema, [batch], path := tmp_path / "out.parquet", tmp_path)
    file = pq.ParquetFile(path)
    assert max(file.read_row_group(number).nbytes for number in range(file.num_row_groups)) < 1.2e6
