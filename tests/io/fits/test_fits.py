import itertools
import tracemalloc

import numpy as np
import pyarrow as pa
import pytest
from astropy.io.fits import BinTableHDU, Column, CompImageHDU, HDUList, PrimaryHDU, TableHDU, getdata
from astropy.table import MaskedColumn, Table

from skyjoin.errors import InputError, OutputError, UsageError
from skyjoin.io import fits
from skyjoin.io.columns.tags import DESCRIPTION, UNIT, tag
from skyjoin.io.contract import ReadOptions
from tests.support.real_data import real
from tests.support.typed_files import read, write


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table.fits"


def saved(path, *columns, kind=BinTableHDU, cards=None):
    hdu = kind.from_columns(list(columns))
    # Written under other names, so that astropy does not apply them to the values.
    hdu.header.update({f"X{key}": value for key, value in (cards or {}).items()})
    hdu.writeto(path)
    data = path.read_bytes()
    for key in cards or {}:
        data = data.replace(f"X{key}".encode(), f"{key} ".encode())
    path.write_bytes(data)
    return path


def test_a_gaia_download_reads_as_in_astropy():
    path = real("sky/ngc188/gaia_results.fits")
    expected = Table.read(path)
    cuts = fits.cuts(str(path), 0, 100_000)
    splits = [
        fits.read(str(path), 0, range(*ends), expected.colnames, 30_000) for ends in itertools.pairwise(cuts)
    ]
    found = pa.Table.from_batches(itertools.chain(*splits))
    assert len(splits) == 4
    assert found.to_pydict() == {name: expected[name].tolist() for name in expected.colnames}
    assert tag(fits.describe(str(path), ReadOptions()).schema.field("pmra"), UNIT) == "mas / yr"


def test_every_binary_form_is_read(path):
    ragged = [np.array(row, np.int32) for row in ([1, 2], [])]
    saved(
        path,
        Column("u64", "K", bzero=2**63, array=np.array([0, 2**64 - 1], np.uint64)),
        Column("u16", "I", bzero=2**15, array=np.array([0, 65535], np.uint16)),
        Column("scaled", "I", null=-1, array=[3, -1]),
        Column("signed", "B", array=[0, 255]),
        Column("bits", "3X", array=[[True, False, True], [False, False, True]]),
        Column("complex", "C", array=[1 + 2j, 3j]),
        Column("words", "6A", dim="(3,2)", array=[["a", "bcd"], ["e ", ""]]),
        Column("grid", "6E", dim="(3,2)", array=np.arange(12).reshape(2, 2, 3)),
        Column("short", "PJ()", array=ragged),
        Column("long", "QD()", array=ragged[::-1]),
        Column("note", "PA()", array=["abc", "de"]),
        cards={"TSCAL3": 0.5, "TZERO3": 10, "TZERO4": -128},
    )
    assert read(fits, path).to_pydict() == {
        "u64": [0, 2**64 - 1],
        "u16": [0, 65535],
        "scaled": [11.5, None],
        "signed": [-128, 127],
        "bits": [[True, False, True], [False, False, True]],
        "complex": [[1, 2], [0, 3]],
        "words": [["a", "bcd"], ["e", None]],
        "grid": np.arange(12).reshape(2, 2, 3).tolist(),
        "short": [[1, 2], []],
        "long": [[], [1, 2]],
        "note": ["abc", "de"],
    }


@pytest.mark.parametrize("dtype", ["u1", "i2", "u2", "u4", "i8", "u8", "f4"])
def test_astropys_masks_and_descriptions_are_read(path, dtype):
    description = "A long description " * 9 + "ends"
    Table([MaskedColumn([1, 2], "a", mask=[True, False], dtype=dtype, description=description)]).write(path)
    found = read(fits, path)
    assert (found["a"].to_pylist(), tag(found.field("a"), DESCRIPTION)) == ([None, 2], description)


def test_an_ascii_table_follows_fortrans_rules(path):
    texts = {"name": ["a b", "", "c"], "n": ["+12", "***", ""], "x": ["1.5D+01", "  1234", "2.5-01"]}
    saved(
        path,
        *(Column(name, "A8", array=texts[name]) for name in texts),
        kind=TableHDU,
        cards={"TNULL2": "***"},
    )
    data = path.read_bytes().replace(b"TFORM2  = 'A8  ", b"TFORM2  = 'I8  ")
    path.write_bytes(data.replace(b"TFORM3  = 'A8  ", b"TFORM3  = 'F8.2"))
    assert read(fits, path).to_pydict() == {
        "name": ["a b", None, "c"],
        "n": [12, None, None],
        "x": [15, 12.34, 0.25],
    }


def test_tables_are_picked_by_name_or_number_and_images_skipped(path):
    tables = [BinTableHDU(Table({name: [1]}), name=name) for name in ("STARS", "GALAXIES")]
    HDUList([PrimaryHDU(np.ones((40, 40))), CompImageHDU(np.ones((4, 4), "i2")), *tables]).writeto(path)
    assert fits.describe(str(path), ReadOptions()).table_names == ("STARS", "GALAXIES")
    assert [read(fits, path, table=table).column_names for table in (None, "2", "galaxies")] == [
        ["STARS"],
        ["GALAXIES"],
        ["GALAXIES"],
    ]
    with pytest.raises(UsageError, match=r"1 \('STARS'\), 2 \('GALAXIES'\)"):
        read(fits, path, table="quasars")


def test_heap_arrays_may_be_shared_and_out_of_order_but_not_outside(path):
    data = bytearray(saved(path, Column("a", "PB()", array=[[1, 2], [3], [4]])).read_bytes())
    data[5760:5784] = np.array([2, 2, 3, 0, 1, 2], ">i4").tobytes()
    path.write_bytes(data)
    assert read(fits, path)["a"].to_pylist() == [[3, 4], [1, 2, 3], [3]]
    data[5763] = 3
    path.write_bytes(data)
    with pytest.raises(InputError, match="outside the table's heap"):
        read(fits, path)


@pytest.mark.parametrize(
    "column",
    [
        pa.array([*range(256), None], pa.uint8()),
        pa.array([-32768, -32767, 32767, None], pa.int16()),
        pa.array([0, 65535, None], pa.uint16()),
        pa.array([0, 2**64 - 1], pa.uint64()),
    ],
)
def test_the_null_marker_is_never_a_real_value(path, column):
    assert Table.read(write(fits, pa.table({"a": column}), path, 100))["a"].tolist() == column.to_pylist()


def test_the_largest_unsigned_integers_stay_exact_beside_nulls(path):
    table = pa.table({"a": pa.array([0, 2**64 - 1, None], pa.uint64())})
    assert read(fits, write(fits, table, path)).equals(table)


def test_astropy_reads_the_heap_and_arrays_of_text(path):
    words = pa.array([["a", "bc"], ["def", "g"], ["h", "i"]], pa.list_(pa.string(), 2))
    table = pa.table({"a": [[1, 2], [], [3]], "b": [[0.5], [1.5, 2.5], []], "words": words})
    found = getdata(write(fits, table, path))
    assert {name: [list(row) for row in found[name]] for name in found.names} == table.to_pydict()


def test_one_long_text_does_not_widen_every_row(path):
    table = pa.table({"a": ["x" * 100_000, *["y"] * 500]})
    assert write(fits, table, path, 200).stat().st_size < 150_000
    assert read(fits, path, block_bytes=5000).to_pydict() == table.to_pydict()


def test_neither_direction_holds_the_file_in_memory(path):
    batch = pa.record_batch({"a": np.arange(100_000.0)})
    write(fits, pa.Table.from_batches([batch[:1]]), path)
    tracemalloc.start()
    try:
        fits.write(batch.schema, itertools.repeat(batch, 40), path, path.parent)
        assert sum(map(len, fits.read(str(path), 0, range(4_000_000), ["a"], 1 << 20))) == 4_000_000
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 4
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("columns", "message"),
    [({f"c{n}": [1] for n in range(1000)}, "at most 999 columns"), ({"a": ["x\0y"]}, "NUL character")],
)
def test_what_fits_cannot_hold_is_refused(path, columns, message):
    with pytest.raises(OutputError, match=message):
        write(fits, pa.table(columns), path)


def test_null_logicals_are_stored_as_the_standard_says(path):
    assert write(fits, pa.table({"a": [True, None, False]}), path).read_bytes()[5760:5763] == b"T\0F"


@pytest.mark.parametrize(
    ("scale", "zero"), [(1, 1), (1, -1), (1, 1.0), (1, 2**63 - 1), (1, 10**18 + 1), (2, 1)]
)
@pytest.mark.parametrize(("kind", "form"), [(BinTableHDU, "K"), (TableHDU, "I20")])
def test_long_integers_stay_exact_when_scaled(path, kind, form, scale, zero):
    stored = [2**60, 2**60 + 1, -5]
    saved(path, Column("id", form, array=stored), kind=kind, cards={"TSCAL1": scale, "TZERO1": zero})
    assert read(fits, path)["id"].to_pylist() == [value * scale + int(zero) for value in stored]


def test_a_scaled_integer_beyond_64_bits_is_refused_unless_it_is_the_null(path):
    column = Column("id", "K", array=[2**63 - 1, 1])
    with pytest.raises(InputError, match=f"'id' holds {2**63}"):
        read(fits, saved(path, column, cards={"TZERO1": 1}))
    path.unlink()
    saved(path, column, cards={"TZERO1": 1, "TNULL1": 2**63 - 1})
    assert read(fits, path)["id"].to_pylist() == [None, 2]
