import itertools
import json
import subprocess
import sys

import geopandas
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from astropy.table import MaskedColumn, Table

from skyjoin.errors import InputError, OutputError
from skyjoin.io import parquet
from skyjoin.io.columns import crs
from skyjoin.io.columns.tags import CRS, DESCRIPTION, GEOMETRY, ROLE, UNIT, tag
from skyjoin.io.contract import ReadOptions
from skyjoin.io.parquet import geoparquet
from tests.support.typed_files import read, with_tags, write

POINT = shapely.Point(1, 2)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table.parquet"


@pytest.mark.parametrize("group_rows", [70, 1000])
def test_splits_between_cuts_add_up_to_the_table(path, group_rows):
    table = pa.table({"a": range(1000), "a.b": np.arange(1000) / 2, "c": range(1000)})
    pq.write_table(table, path, row_group_size=group_rows)
    cuts = parquet.cuts(str(path), 0, 5000)
    splits = [parquet.read(str(path), 0, range(*ends), ["c", "a"], 300) for ends in itertools.pairwise(cuts)]
    assert len(splits) > 3
    assert pa.Table.from_batches(itertools.chain(*splits)).equals(table.select(["c", "a"]))


def test_wide_rows_that_encode_to_little_still_come_in_small_blocks(path):
    pq.write_table(pa.table({"text": ["x" * 2000] * 5000}), path)
    sizes = [batch.nbytes for batch in parquet.read(str(path), 0, range(5000), ["text"], 500_000)]
    assert 400_000 < max(sizes) <= 510_000
    assert parquet.describe(str(path), ReadOptions()).memory_bytes == pytest.approx(1e7, rel=0.1)


def test_small_row_groups_are_joined_into_blocks_of_the_usual_size(path):
    pq.write_table(pa.table({"a": np.arange(100_000)}), path, row_group_size=1000)
    blocks = list(parquet.read(str(path), 0, range(100_000), ["a"], 400_000))
    assert len(blocks) <= 4
    assert pa.Table.from_batches(blocks)["a"].to_pylist() == list(range(100_000))


def test_a_huge_row_group_is_never_held_whole(path):
    pq.write_table(
        pa.table({"a": np.random.default_rng(0).random(4_000_000)}), path, row_group_size=4_000_000
    )
    before = pa.total_allocated_bytes()
    held = [pa.total_allocated_bytes() for _ in parquet.read(str(path), 0, range(4_000_000), ["a"], 1 << 20)]
    assert max(held) - before < 12 << 20


def test_damage_is_met_only_by_those_who_read_that_group_and_column(path, monkeypatch):
    monkeypatch.setattr(parquet, "ROW_GROUP_BYTES", 1700)
    write(parquet, pa.table({"a": np.arange(300.0), "b": np.arange(300.0)}), path, 300)
    metadata, data = pq.read_metadata(path), bytearray(path.read_bytes())
    assert metadata.num_row_groups == 3
    data[metadata.row_group(0).column(0).dictionary_page_offset + 200] ^= 1
    path.write_bytes(data)
    assert sum(map(len, parquet.read(str(path), 0, range(300), ["b"], 1000))) == 300
    assert sum(map(len, parquet.read(str(path), 0, range(200, 300), ["a"], 1000))) == 100
    with pytest.raises(InputError, match="checksum"):
        read(parquet, path)


def test_plain_parquet_needs_no_slow_library(path):
    write(parquet, with_tags(pa.table({"a": [1.0], "b": ["x"]}), a={UNIT: "deg"}), path)
    script = f"""
import sys
from skyjoin.io import contract, parquet
found = parquet.describe({str(path)!r}, contract.ReadOptions())
parquet.write(found.schema, parquet.read({str(path)!r}, 0, range(1), ["a", "b"], 99), {f"{path}2"!r}, None)
print({{"astropy", "pandas", "shapely"}} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_astropys_units_descriptions_and_masks_are_read(path):
    Table([MaskedColumn([1, 2], "a", mask=[True, False], unit="mas/yr", description="Motion")]).write(path)
    found = read(parquet, path)
    assert found.to_pydict() == {"a": [None, 2]}
    assert found.field("a").metadata == {UNIT: b"mas / yr", DESCRIPTION: b"Motion"}


def test_voparquet_gives_units_and_roles(path):
    document = """<VOTABLE xmlns="http://www.ivoa.net/xml/VOTable/v1.3"><RESOURCE><TABLE>
      <FIELD name="a" datatype="double" unit="deg" ucd="pos.eq.ra;meta.main">
        <DESCRIPTION>RA</DESCRIPTION>
      </FIELD>
    </TABLE></RESOURCE></VOTABLE>"""
    pq.write_table(pa.table({"a": [1.0]}, metadata={"IVOA.VOTable-Parquet.content": document}), path)
    expected = {UNIT: b"deg", DESCRIPTION: b"RA", ROLE: b"ra", b"ucd": b"pos.eq.ra;meta.main"}
    assert read(parquet, path).field("a").metadata == expected


@pytest.mark.parametrize("encoding", ["WKB", "geoarrow"])
@pytest.mark.parametrize(
    "text",
    [
        "POINT Z (1 2 3)",
        "LINESTRING (0 0, 1 1)",
        "MULTIPOINT (0 0, 1 1)",
        "MULTIPOLYGON (((0 0, 9 0, 9 9, 0 0), (5 1, 6 1, 6 2, 5 1)), ((20 0, 21 0, 21 1, 20 0)))",
    ],
)
def test_geopandas_shapes_are_read_as_wkb(path, encoding, text):
    shapes = shapely.from_wkt([text, None, text])
    geopandas.GeoDataFrame(geometry=shapes, crs=3857).to_parquet(path, geometry_encoding=encoding)
    found = read(parquet, path, block_bytes=1)
    assert list(shapely.from_wkb(found["geometry"].to_pylist())) == list(shapes)
    field = found.field("geometry")
    assert (tag(field, GEOMETRY), tag(field, ROLE), crs.name(tag(field, CRS))) == (
        "wkb",
        "geometry",
        "EPSG:3857",
    )


@pytest.mark.parametrize(("given", "expected"), [({}, "OGC:CRS84"), ({"crs": None}, None)])
def test_an_absent_system_is_the_default_and_a_null_one_undeclared(path, given, expected):
    geo = json.dumps({"primary_column": "g", "columns": {"g": {"encoding": "WKB"} | given}})
    pq.write_table(pa.table({"g": [POINT.wkb]}, metadata={"geo": geo}), path)
    assert tag(read(parquet, path).field("g"), CRS) == expected


def test_parquets_own_geometry_type_is_read(path):
    class Wkb(pa.ExtensionType):
        def __arrow_ext_serialize__(self):
            return b'{"crs": "EPSG:3857"}'

        @classmethod
        def __arrow_ext_deserialize__(cls, storage, serialized):
            return cls(storage, "geoarrow.wkb")

    column = Wkb(pa.binary(), "geoarrow.wkb").wrap_array(pa.array([POINT.wkb]))
    pq.write_table(pa.table({"g": column}), path, store_schema=False)
    assert read(parquet, path).field("g").metadata == {GEOMETRY: b"wkb", CRS: b"EPSG:3857"}


@pytest.mark.parametrize("system", ["EPSG:3857", "EPSG:4326", "OGC:CRS84", None])
def test_geopandas_opens_the_primary_geometry_with_its_system(path, system):
    table = with_tags(
        pa.table({"other": [POINT.wkb] * 2, "main": ["point(1 2)", None]}),
        other={GEOMETRY: "wkb"},
        main={GEOMETRY: "text", ROLE: "geometry", CRS: system or ""},
    )
    frame = geopandas.read_parquet(write(geoparquet, table, path))
    assert (frame.geometry.name, list(frame.geometry), frame["other"][1]) == ("main", [POINT, None], POINT)
    assert frame.crs == system
    assert frame["other"].crs is None


def test_geoparquet_refuses_no_shapes_and_broken_ones(path):
    table = pa.table({"g": ["POINT(1"]})
    with pytest.raises(OutputError, match="needs a geometry column"):
        write(geoparquet, table, path)
    with pytest.raises(OutputError, match=r"POINT\(1"):
        write(geoparquet, with_tags(table, g={GEOMETRY: "text"}), path)


@pytest.mark.parametrize("nested", [{}, {"bands": [[1, 2]] * 5000}])
def test_columns_that_repeat_their_values_get_a_dictionary(cli, nested):
    table = pa.table({"id": range(5000), "mag": [1.5, 2.5] * 2500, "kind": ["star"] * 5000} | nested)
    pq.write_table(table, "in.parquet")
    assert cli("select", "in.parquet", "-o", "out.parquet").code == 0
    assert pq.read_table("out.parquet").to_pydict() == table.to_pydict()
    chunks = pq.read_metadata("out.parquet").row_group(0).to_dict()["columns"]
    assert [chunk["has_dictionary_page"] for chunk in chunks] == (
        [True] * 4 if nested else [False, True, True]
    )


def test_a_type_that_parquet_lacks_is_refused_before_any_row_is_asked_for(tmp_path):
    batches = iter([batch := pa.record_batch({"nothing": pa.array([{}], pa.struct([]))})])
    with pytest.raises(OutputError, match="cannot hold"):
        parquet.write(batch.schema, batches, tmp_path / "out.parquet", tmp_path)
    assert list(batches) == [batch]


@pytest.mark.parametrize("name", ["geometry", "outline"])
@pytest.mark.parametrize("command", ["join", "xmatch"])
def test_a_typed_geometry_comes_before_a_column_named_wkt(cli, name, command):
    import duckdb

    shapes = f"'POINT (1 1)'::GEOMETRY AS {name}, 'POINT (5 5)' AS wkt"
    duckdb.sql(f"COPY (SELECT {shapes}) TO 'a.parquet' (GEOPARQUET_VERSION 'NONE')")
    boxes = [["POLYGON ((0 0, 2 0, 1 2, 0 0))"], ["POLYGON ((4 4, 6 4, 5 6, 4 4))"]]
    done = cli(command, "a.parquet", cli.table("b.tsv", "geom", boxes), "--predicate", "within")
    assert done.column("n_2") == ["1"]
