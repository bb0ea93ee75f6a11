"""Files that several threads encode are those that one would write."""

import threading

import duckdb
import numpy as np
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.table import Table

from skyjoin.io import parquet, threads
from skyjoin.io.fits import writer as fits_writer


def mixed_table(rows):
    rng = np.random.default_rng(0)
    missing = rng.random(rows) < 0.1
    columns = {
        "id": np.arange(rows),
        "name": pa.array([f"star {n % 7}" for n in range(rows)], mask=missing),
        "bands": [[1.5] * (n % 4) for n in range(rows)],
        "place": [{"x": n, "y": -n} for n in range(rows)],
        "is_star": pa.array(rng.random(rows) < 0.5, mask=missing),
        "nothing": pa.nulls(rows, pa.int32()),
    }
    return pa.table(columns | {f"flux{n}": rng.normal(size=rows) for n in range(12)})


@pytest.mark.parametrize("count", [1, 2, 16])
def test_spliced_parquet_is_byte_for_byte_what_arrow_writes_alone(tmp_path, monkeypatch, count):
    monkeypatch.setattr(parquet, "_MOST_ROWS_IN_GROUP", 60)
    table, ours, arrows = mixed_table(1000), tmp_path / "ours.parquet", tmp_path / "arrows.parquet"
    with threads.allowing(count):
        parquet.write(table.schema, table.to_batches(), ours, tmp_path)
    pq.write_table(table.replace_schema_metadata({}), arrows, row_group_size=60, write_page_checksum=True)
    assert ours.read_bytes() == arrows.read_bytes()
    assert polars.read_parquet(ours).to_dicts() == table.to_pylist()
    assert duckdb.read_parquet(str(ours)).fetchall() == [tuple(row.values()) for row in table.to_pylist()]


def test_threads_work_at_once_and_give_results_in_order():
    all_started = threading.Barrier(3, timeout=30)

    def doubled(number):
        all_started.wait()
        return 2 * number

    with threads.allowing(3):
        assert list(threads.in_order(doubled, range(9), most_ahead=3)) == list(range(0, 18, 2))


def test_a_threads_error_reaches_the_caller_before_many_more_items_are_taken():
    items = iter(range(100))
    with threads.allowing(2), pytest.raises(ZeroDivisionError):
        list(threads.in_order(lambda number: 1 / number, items, most_ahead=4))
    assert next(items) <= 5


@pytest.mark.parametrize("count", [1, 4])
def test_fits_from_many_batches_has_each_row_and_its_heap_in_place(tmp_path, monkeypatch, count):
    monkeypatch.setattr(fits_writer, "_SPILL_BYTES", 500)
    rows, path = 300, tmp_path / "out.fits"
    # The lowest integer, the only null and the longest text are each in a batch of their own.
    columns = {
        "flags": [-(2**63), *range(rows - 2), None],
        "name": ["x" * (40 if n == 150 else 1 + n % 3) for n in range(rows)],
        "times": [[n + 0.5] * (n % 4) for n in range(rows)],
        "visits": [[n] * (n % 3) for n in range(rows)],
    }
    table = pa.table(columns)
    with threads.allowing(count):
        fits_writer.write(table.schema, table.to_batches(7), path, tmp_path)
    found = Table.read(path)
    assert found["flags"].tolist() == columns["flags"]
    assert list(found["name"]) == columns["name"]
    for name in ("times", "visits"):
        assert [cell.tolist() for cell in found[name]] == columns[name]
    assert path.stat().st_size % 2880 == 0
    assert list(tmp_path.iterdir()) == [path]
