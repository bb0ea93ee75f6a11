"""`skyjoin info`: what it says of each kind of input, and how little it reads."""

import gzip

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy import units
from astropy.table import QTable

import skyjoin
from tests.support.runs import OPTICAL


def test_a_small_text_file_is_counted_and_typed(cli):
    cli.file("t.csv", "name;RA;DEC;n\na\x1b[2J;10,5;-3,25;7\nb;11;4;\n")
    assert cli("info", "t.csv").out.splitlines() == [
        "input     t.csv",
        "format    csv",
        "rows      2",
        "position  RA, DEC",
        "frame     ICRS",
        "",
        "column  type    unit  description",
        "name    string",
        "RA      double",
        "DEC     double",
        "n       int64",
        "",
        "name      RA    DEC    n",
        r"a\x1b[2J  10.5  -3.25  7",
        "b         11    4",
    ]


@pytest.mark.parametrize(("suffix", "format"), [(".fits", "fits"), (".ecsv", "ecsv"), (".vot", "votable")])
@pytest.mark.many_cases
def test_units_and_the_frame_are_those_of_the_file(tmp_path, suffix, format):
    table = QTable({"glon": np.arange(9.0) * units.deg, "glat": np.arange(9.0) * units.deg})
    table.write(path := tmp_path / f"t{suffix}", format="votable" if suffix == ".vot" else None)
    info = skyjoin.info(path, frame="galactic")
    assert (info.format, info.rows, info.frame) == (format, 9, "galactic")
    assert info.units == {"glon": "deg", "glat": "deg"}
    assert info.first_rows["glat"].to_pylist() == [0, 1, 2, 3, 4]


@pytest.mark.slow
def test_layers_are_listed_with_the_crs_of_the_chosen_one(tmp_path):
    geopandas = pytest.importorskip("geopandas")
    for layer, rows, system in (("wells", 3, "EPSG:4326"), ("poles", 40_000, "EPSG:32633")):
        points = geopandas.points_from_xy(np.zeros(rows), np.zeros(rows))
        geopandas.GeoDataFrame(geometry=points, crs=system).to_file(tmp_path / "t.gpkg", layer=layer)
    first, second = (skyjoin.info(tmp_path / "t.gpkg", table=table) for table in (None, "poles"))
    assert (first.format, first.tables, first.rows, first.crs) == (
        "geopackage",
        ("wells", "poles"),
        3,
        "EPSG:4326",
    )
    assert (second.rows, second.crs, second.position) == (40_000, "EPSG:32633", "shapes in geom")


def test_stored_tables_and_tables_in_memory_are_described_too(tmp_path):
    skyjoin.DB(tmp_path).import_table("stars", OPTICAL)
    stored, text = skyjoin.info("db:stars", db=tmp_path), skyjoin.info(OPTICAL)
    assert (stored.format, stored.rows, stored.schema.names) == ("stored table", 2000, text.schema.names)
    in_memory = skyjoin.info(pa.table({"a": [1.0], "b": [2.0]}))
    assert (in_memory.rows, in_memory.position) == (1, None)
    assert skyjoin.info(pa.table({"a": [1.0], "b": [2.0]}), ra="a", dec="b").position == "a, b"


def test_little_is_fetched_of_large_files(web):
    rows = 1_500_000
    numbers = np.random.default_rng(0).random(rows)
    pq.write_table(pa.table({"ra": numbers, "dec": numbers}), web.root / "t.parquet", row_group_size=rows)
    text = b"ra,dec\n" + b"10.25,20.5\n" * rows
    web.put("t.csv", text), web.put("t.csv.gz", gzip.compress(text, 0))
    expected = {"t.parquet": (rows, rows), "t.csv": (None, rows), "t.csv.gz": (None, None)}
    for name, counts in expected.items():
        info = skyjoin.info(web.url(name, "token"))
        assert (info.name, info.rows, info.estimated_rows) == (web.url(f"token/{name}"), *counts)
        assert sum(request.body_bytes for request in web.requests()) < (web.root / name).stat().st_size / 4


def test_of_a_hats_catalog_one_leaf_is_opened(web):
    for pixel in range(12):
        (leaf := web.root / f"dataset/Norder=0/Dir=0/Npix={pixel}.parquet").parent.mkdir(
            parents=True, exist_ok=True
        )
        pq.write_table(pa.table({"x": [1.0], "y": [2.0]}), leaf)
    web.put("partition_info.csv", ("Norder,Npix\n" + "".join(f"0,{n}\n" for n in range(12))).encode())
    web.put("hats.properties", b"hats_col_ra=x\nhats_col_dec=y\nhats_nrows=12\n")
    info = skyjoin.info(web.url(""))
    assert (info.format, info.files, info.rows, info.position) == ("HATS catalog of parquet", 12, 12, "x, y")
    assert len({request.path for request in web.requests() if "Npix" in request.path}) == 1
