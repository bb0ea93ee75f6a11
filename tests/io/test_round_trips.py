"""What every typed output keeps, as seen by its own reader and by astropy's."""

import datetime
import decimal

import numpy as np
import pyarrow as pa
import pytest
import shapely
from astropy.table import Table

from skyjoin.errors import InputError, OutputError, UsageError
from skyjoin.io import fits, parquet
from skyjoin.io.columns.tags import CRS, DESCRIPTION, GEOMETRY, ROLE, UNIT, tag
from skyjoin.io.vo import ecsv, votable
from tests.support.typed_files import read, with_tags, write

SUFFIXES = {parquet: "parquet", fits: "fits", ecsv: "ecsv", votable: "vot"}
pytestmark = pytest.mark.filterwarnings("error")
COLUMNS = {
    "text": pa.array(["#007", None, 'Macy\'s <"é", 星> & \\', "two\n\n# lines"]),
    "id": pa.array([2061130375579455744, None, 2061130375579455745, -(2**63)]),
    "byte": pa.array([0, 255, None, 7], pa.uint8()),
    "tiny": pa.array([-128, 127, 0, 1], pa.int8()),
    "unsigned": pa.array([0, 65535, 3, 4], pa.uint16()),
    "count": pa.array([0, None, 2**32 - 1, 4], pa.uint32()),
    "ra": pa.array([0.1 + 0.2, None, 1e-300, float("-inf")]),
    "mag": pa.array([0.1, 2.5, None, float("inf")], pa.float32()),
    "flag": pa.array([True, None, False, True]),
    "grid": pa.array([[[1, 2, 3], [4, None, 6]]] * 4, pa.list_(pa.list_(pa.int16(), 3), 2)),
    "bands": pa.array([[True, False]] * 4, pa.list_(pa.bool_(), 2)),
    "curve": pa.array([[1.5], [2.5, None, 3.5], [4.0], [5.0, 6.0]]),
    "visits": pa.array([[1], [2, None, 2**62 + 1], [4], [5, 6]]),
}


@pytest.fixture(params=SUFFIXES, ids=SUFFIXES.get)
def module(request):
    return request.param


@pytest.fixture
def path(module, tmp_path):
    return tmp_path / f"table.{SUFFIXES[module]}"


def test_values_and_nulls_survive(module, path):
    table = pa.table(COLUMNS)
    assert read(module, write(module, table, path, 3), block_bytes=200).to_pydict() == table.to_pydict()


def test_a_table_with_no_rows_keeps_its_columns(module, path):
    found = read(module, write(module, pa.table(COLUMNS).slice(0, 0), path))
    assert (found.column_names, len(found)) == (list(COLUMNS), 0)


def test_a_row_that_is_only_a_null_is_still_a_row(module, path):
    table = pa.table({"a": [None, 1, None]})
    assert read(module, write(module, table, path)).equals(table)


def test_the_arrays_of_an_unmatched_row_hold_no_values(module, path):
    fixed = pa.array([[1, 2], None, [3, 4]], pa.list_(pa.int32(), 2))
    table = pa.table({"fixed": fixed, "variable": pa.array([[1], None, []])})
    first, unmatched, last = read(module, write(module, table, path)).to_pylist()
    assert (first, last["fixed"]) == ({"fixed": [1, 2], "variable": [1]}, [3, 4])
    assert unmatched["fixed"] in (None, [None, None])
    assert not unmatched["variable"] and not last["variable"]


def test_astropy_reads_values_units_and_arrays(module, path):
    table = pa.table({"id": COLUMNS["id"], "pm": [1.5, 2.5, 3.5, 4.5], "bands": COLUMNS["bands"]})
    if module is not parquet:
        names = ["a" if module is fits else "é星", "b", "c", "d"]
        table = table.append_column("grid", COLUMNS["grid"]).append_column("name", [names])
    else:
        # astropy's Parquet reader has no nulls.
        table = table.drop_null()
    found = Table.read(write(module, with_tags(table, pm={UNIT: "mas / yr"}), path))
    assert found["pm"].unit == "mas / yr"
    assert {name: found[name].tolist() for name in found.colnames} == table.to_pydict()


@pytest.mark.parametrize(
    "name", ["B-V (mag)", 'α\'s "#1" <&>', "x" * 200, "a, b: {c}", "END", "'" * 40, "1", "null", "a\n\n# b"]
)
def test_odd_names_and_descriptions_stay_text(module, path, name):
    description = f"{name}: it's 5 µm\nEND ]]> " + "and 'so' on, " * 20 + "&"
    table = pa.table({name: [1], f"{name}2": [2]})
    table = with_tags(table, **{name: {DESCRIPTION: description, UNIT: "km / s"}})
    found = read(module, write(module, table, path))
    assert found.to_pydict() == table.to_pydict()
    assert tag(found.field(0), DESCRIPTION).split() == description.split()
    assert tag(found.field(0), UNIT) == "km / s"
    assert list(Table.read(path)[0]) == [1, 2]


@pytest.mark.parametrize("unit", ["deg", "mas / yr", "mag", "electron / s", "%", "furlongs", "solMass"])
def test_units_survive(module, path, unit):
    table = with_tags(pa.table({"a": [1.0]}), a={UNIT: unit})
    assert tag(read(module, write(module, table, path)).field("a"), UNIT) == unit


def test_shapes_keep_every_bit_and_their_system(module, path):
    shapes = [*shapely.points(np.random.default_rng(1).random((20, 2)) / 1000), None]
    tags = {GEOMETRY: "wkb", CRS: "OGC:CRS84", ROLE: "geometry"}
    found = read(module, write(module, with_tags(pa.table({"g": shapely.to_wkb(shapes)}), g=tags), path))
    parse = shapely.from_wkb if tag(found.field("g"), GEOMETRY) == "wkb" else shapely.from_wkt
    assert list(parse(found["g"].to_pylist())) == shapes
    assert (tag(found.field("g"), CRS), tag(found.field("g"), ROLE)) == ("OGC:CRS84", "geometry")


@pytest.mark.parametrize("module", [fits, ecsv, votable], ids=SUFFIXES.get)
def test_types_that_a_format_lacks_become_exact_text(module, path):
    table = pa.table(
        {
            "when": [datetime.datetime(2020, 1, 2, 3, 4, 5, 678901), None],
            "price": [decimal.Decimal("0.10"), None],
            "raw": [b"\x00\xff", None],
            "box": [{"x": 1}, None],
        }
    )
    assert read(module, write(module, table, path)).to_pylist() == [
        {"when": "2020-01-02T03:04:05.678901", "price": "0.10", "raw": "00ff", "box.x": 1},
        dict.fromkeys(["when", "price", "raw", "box.x"]),
    ]


@pytest.mark.parametrize("module", [fits, ecsv, votable], ids=SUFFIXES.get)
def test_a_column_with_no_lossless_form_is_refused_by_name(module, path):
    with pytest.raises(OutputError, match=r"'events'.*Parquet"):
        write(module, pa.table({"events": [[{"t": 1}]]}), path)


@pytest.mark.parametrize("kept", [0, 0.3, 0.9])
def test_a_truncated_file_is_an_input_error(module, path, kept):
    write(module, pa.table({"a": np.arange(3000), "b": ["some text"] * 3000, "c": [1] * 3000}), path, 3000)
    data = path.read_bytes()
    # A text table that is cut at the end of a row is a valid, shorter table.
    path.write_bytes(data[: int(len(data) * kept)].rpartition(b"text")[0])
    with pytest.raises(InputError) as caught:
        read(module, path)
    assert str(path) not in str(caught.value)


def test_a_table_that_the_file_lacks_is_a_usage_error(module, path):
    with pytest.raises(UsageError, match="The tables are 1"):
        read(module, write(module, pa.table({"a": [1]}), path), table="2")


@pytest.mark.parametrize("module", [parquet, fits], ids=SUFFIXES.get)
def test_ranges_are_read_from_s3(module, path, s3):
    write(module, pa.table({"a": range(100), "b": [[n] * (n % 3) for n in range(100)]}), path, 100)
    s3.create_bucket(Bucket="typed")
    s3.upload_file(str(path), "typed", path.name)
    batches = module.read(f"s3://typed/{path.name}", 0, range(40, 43), ["b", "a"], 1000)
    assert list(pa.Table.from_batches(batches).to_pydict().items()) == [
        ("b", [[40], [41, 41], []]),
        ("a", [40, 41, 42]),
    ]
