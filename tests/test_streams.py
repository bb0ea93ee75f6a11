"""Arrow streams in and out, what an unfinished one leaves behind, and the summary's warnings in Python."""

import gc
import io
import subprocess
import sys
import tempfile
import warnings

import duckdb
import numpy as np
import polars
import psutil
import pyarrow as pa
import pyarrow.feather
import pytest
from astropy import units
from astropy.io import fits

import skyjoin
from tests.support.runs import INFRARED, OPTICAL


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    """The folder in which runs keep their files."""
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture
def long_file(tmp_path, monkeypatch):
    """Many splits, whose last line is malformed."""
    monkeypatch.setattr("skyjoin.engine.planning.planner._LEAST_SPLIT_BYTES", 10_000)
    monkeypatch.setattr("skyjoin.runners.embedded.runner._LEAST_TASK_BYTES", 0)
    path = tmp_path / "long.csv"
    path.write_text("n,ra,dec\n" + "".join(f"{n},1,2\n" for n in range(20_000)) + "last,1,99\n")
    return path


def test_duckdb_and_polars_read_a_stream(temporary):
    expected = skyjoin.xmatch(OPTICAL, INFRARED, radius=1)
    stream = skyjoin.xmatch(OPTICAL, INFRARED, radius=1, into="stream")
    assert isinstance(stream, pa.RecordBatchReader) and stream.schema == expected.schema
    [found] = duckdb.connect().from_arrow(stream).aggregate("count(*), max(sep_arcsec)").fetchall()
    assert found == (len(expected), max(expected["sep_arcsec"].to_pylist()))
    ordered = skyjoin.xmatch(OPTICAL, INFRARED, radius=1, into="stream", ordered=True)
    assert polars.DataFrame(ordered).to_dicts() == expected.to_pylist()
    assert list(temporary.iterdir()) == []


def test_rows_come_before_the_run_fails_and_the_error_is_skyjoin_s(long_file, temporary):
    stream = skyjoin.select(long_file, in_="cone(1, 2, 1)", into="stream")
    assert stream.read_next_batch()["n"][0].as_py() == "0"
    for _ in range(2):
        with pytest.raises(skyjoin.InputError, match=r"line 20002.*give rejects="):
            stream.read_all()
    assert list(temporary.iterdir()) == []


def test_a_mistake_is_raised_by_the_call(temporary):
    with pytest.raises(skyjoin.UsageError, match="no column"):
        skyjoin.select(OPTICAL, where="nothing > 1", into="stream")
    assert list(temporary.iterdir()) == []


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["closed", "dropped"])
def test_an_unfinished_stream_leaves_no_process_and_no_file(long_file, temporary, monkeypatch, ending):
    monkeypatch.setattr("skyjoin.runners.embedded.runner._LEAST_BYTES_FOR_WORKERS", 0)

    def workers():
        return {child.pid for child in psutil.Process().children() if "LokyProcess" in str(child.cmdline())}

    stream = skyjoin.select(long_file, into="stream", workers=1)
    stream.read_next_batch()
    assert workers() and list(temporary.iterdir())
    if ending == "closed":
        stream.close()
    else:
        gc.disable()
        del stream
        gc.enable()
    assert not workers() and list(temporary.iterdir()) == []


@pytest.mark.slow
def test_a_stream_that_is_open_at_exit_is_cleared_away(temporary, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(temporary))
    script = f"import skyjoin; stream = skyjoin.select({str(OPTICAL)!r}, into='stream'); next(stream)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert done.stderr == b"" and list(temporary.iterdir()) == []


@pytest.mark.slow
def test_the_arrow_format_is_a_stream_that_can_be_piped(cli):
    expected = skyjoin.select(OPTICAL)
    printed = subprocess.run(["skyjoin", "select", OPTICAL, "--format", "arrow"], capture_output=True).stdout
    assert pa.ipc.open_stream(io.BytesIO(printed)).read_all() == expected
    counted = subprocess.run(
        ["skyjoin", "select", "-", "--aggregate", "count() as n"], input=printed, capture_output=True
    )
    assert counted.stdout == b"n\n2000\n"
    for name in ("out.arrows", "out.arrow"):
        assert cli("select", OPTICAL, "-o", name).code == 0
        assert skyjoin.select(name) == skyjoin.select(name, input_format="arrow") == expected
    assert pyarrow.feather.read_table("out.arrow") == expected


def test_printed_rows_do_not_wait_for_the_end(cli, long_file):
    done = cli("select", long_file, "--in", "cone(1, 2, 1)")
    assert done.code == 1 and done.out.startswith("n\tra\tdec\n0\t1\t2\n") and "line 20002" in done.err


def _fits_records():
    columns = [fits.Column("n", "I", bzero=32768, array=np.array([40_000, 2], np.uint16))]
    columns += [fits.Column(name, "D", unit="arcmin", array=[60.0, 120.0]) for name in ("ra", "dec")]
    file = io.BytesIO()
    fits.BinTableHDU.from_columns(columns).writeto(file)
    return fits.HDUList.fromstring(file.getvalue(), uint=True)[1].data


TABLES = {
    "dict": lambda: {"n": [40_000, 2], "ra": [60, 120] * units.arcmin, "dec": np.array([1, 2], ">f8")},
    "records": lambda: np.array([(40_000, 1, 1), (2, 2, 2)], [("n", "i4"), ("ra", ">f4"), ("dec", "f8")]),
    "fits": _fits_records,
    "duckdb": lambda: duckdb.connect().sql("SELECT * FROM (VALUES (40000, 1, 1), (2, 2, 2)) t(n, ra, dec)"),
    "stream": lambda: skyjoin.select({"n": [40_000, 2], "ra": [1, 2], "dec": [1, 2]}, into="stream"),
}


@pytest.mark.parametrize("kind", TABLES)
def test_more_kinds_of_table_are_inputs(kind):
    found = skyjoin.xmatch(TABLES[kind](), {"ra": [1.0], "dec": [1.0]}, radius=1)
    assert found["n_1"].to_pylist() == [40_000]


def test_a_stream_is_read_a_batch_at_a_time():
    peaks, schema = [], pa.schema([("x", pa.float64())])

    def batches():
        for _ in range(30):
            peaks.append(pa.total_allocated_bytes())
            yield pa.record_batch([pa.repeat(1.0, 100_000)], schema)

    found = skyjoin.select(pa.RecordBatchReader.from_batches(schema, batches()), aggregate="sum(x) as x")
    assert found.to_pylist() == [{"x": 3e6}] and max(peaks) - peaks[0] < 4e6


@pytest.mark.parametrize("table", [{"a": [1], "b": [1, 2]}, {"a": 1}, np.zeros(3)])
def test_what_is_no_table_is_refused(table):
    with pytest.raises(skyjoin.UsageError, match=r"one length|not an array|not a table"):
        skyjoin.select(table)


@pytest.mark.parametrize("into", [None, "stream"])
def test_what_may_be_a_mistake_is_a_warning_at_the_caller_s_line(into):
    hours, degrees = {"ra": [10.0, None], "dec": [20.0, 1]}, {"ra": [150.0], "dec": [20.0]}
    with pytest.warns(skyjoin.SkyjoinWarning) as caught:
        pa.table(skyjoin.xmatch(hours, degrees, radius=1, into=into))
    assert ["1 row without position" in str(caught[0].message), "ra_unit1=" in str(caught[1].message)] == [
        True
    ] * 2
    assert {warning.filename for warning in caught} == {__file__}
    with warnings.catch_warnings(action="error"):
        skyjoin.xmatch(OPTICAL, INFRARED, radius=1)


def test_a_stream_that_was_closed_early_does_not_pass_for_a_whole_one():
    stream = skyjoin.select(OPTICAL, into="stream")
    stream.close()
    with pytest.raises(skyjoin.UsageError, match="closed before its last row"):
        stream.read_all()
