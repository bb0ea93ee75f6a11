import itertools
from pathlib import Path

import numpy as np
import polars
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest

import skyjoin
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


def stream_of(table):
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


def test_the_rows_of_a_second_stream_are_not_lost_in_silence(cli):
    cli("select", cli.file("a.arrows", 2 * stream_of(pa.table({"n": [1]})))).fails(1, "a.arrows", "several")


def test_a_stream_with_no_end_mark_is_refused_only_if_skyjoin_wrote_it(cli):
    table = pa.table({"n": [1]})
    done = cli("select", cli.file("theirs.arrows", stream_of(table)[:-8]))
    assert done.column("n") == ["1"] and "may have been cut short" in done.err
    skyjoin.select(table, output="ours.arrows")
    cli("select", cli.file("cut.arrows", Path("ours.arrows").read_bytes()[:-8])).fails(1, "cut.arrows", "cut")


@pytest.mark.parametrize("zone", ["Europe/Pxris", "+99:99"])
def test_an_unknown_time_zone_is_named_with_its_file(cli, zone):
    table = pa.table({"seen": pa.array([[1]], pa.list_(pa.timestamp("ms", zone)))})
    pyarrow.feather.write_feather(table, "a.arrow")
    pyarrow.parquet.write_table(table, "a.parquet")
    for name in ("a.arrow", "a.parquet", cli.file("a.arrows", stream_of(table))):
        cli("select", name).fails(1, name, "'seen'", zone)


def test_polars_s_categoricals_and_views_are_read(tmp_path):
    words = ["a", None, "longer than the twelve bytes of a view"]
    kinds = {"plain": polars.String, "coded": polars.Categorical}
    polars.DataFrame(dict.fromkeys(kinds, words), kinds).write_ipc(tmp_path / "a.arrow")
    assert skyjoin.select(tmp_path / "a.arrow").to_pydict() == dict.fromkeys(kinds, words)
