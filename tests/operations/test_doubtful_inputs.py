"""Inputs that could be taken in two ways give the right one, or a message."""

import datetime
import json
import os
from decimal import Decimal
from pathlib import Path

import geopandas
import pandas as pd
import pyarrow as pa
import pytest
import shapely

import skyjoin
from skyjoin import OutputError, UsageError

SOUTH = pa.table({"ra": [15.0], "dec": [-0.5]})
MRT = """Title: Stars
================================================================================
Byte-by-byte Description of file: stars.txt
--------------------------------------------------------------------------------
   Bytes Format Units Label Explanations
--------------------------------------------------------------------------------
   1-  1 I1     ---   n     Number
   3-  8 F6.2   mag   V     ?=-99.9 Magnitude
  10- 10 I1     ---   q     Quality
--------------------------------------------------------------------------------
1 -99.90 1
2        1
3  12.50 1
"""


@pytest.mark.parametrize("sign", ["DE-", "DE_", "DE.", "sign", "dec_sgn"])
def test_a_sign_column_is_used_and_cannot_be_erased(cli, sign):
    path = cli.table("a.tsv", f"RAh RAm RAs {sign} DEd DEm DEs", [(1, 0, 0, "-", 0, 30, 0)])
    assert len(skyjoin.xmatch(path, SOUTH, radius=1)) == 1
    with pytest.raises(UsageError, match="erase the signs"):
        skyjoin.xmatch(path, SOUTH, radius=1, null="-")


def test_a_fill_value_is_found_among_decimal_commas(cli):
    path = cli.file("a.csv", "ra;dec;mag\n1,5;2,5;-99,90\n1,5;2,5;9\n")
    assert skyjoin.select(path, null=-99.9)["mag"].to_pylist() == [None, 9]
    assert skyjoin.select(path, null="-99.9,+9")["mag"].null_count == 2
    cli("select", path, "--null=-99,9").fails(2, "decimal point")


def test_a_journal_tables_fill_value_is_a_number(cli):
    assert skyjoin.select(cli.file("stars.txt", MRT))["V"].to_pylist() == [None, None, 12.5]


def test_whole_numbers_keep_their_digits():
    large = 4472832130942575872
    table = pa.table({"n": [large], "d": pa.array([Decimal(large)], pa.decimal128(20, 0))})
    assert skyjoin.select(table, columns="round(n, -1) as r")["r"].to_pylist() == [large - 2]
    assert skyjoin.select(table, aggregate="sum(d) as s")["s"].to_pylist() == [large]


def test_periods_and_lists_of_times_stay_readable(cli):
    months = pd.DataFrame({"month": pd.PeriodIndex(["2020-03", None], freq="M")})
    assert skyjoin.select(months)["month"].to_pylist() == ["2020-03", None]
    skyjoin.select(pa.table({"t": [[datetime.datetime(2020, 1, 2)]]}), output="times.tsv")
    assert json.loads(pd.read_csv("times.tsv", sep="\t")["t"][0]) == ["2020-01-02 00:00:00"]


def test_a_file_with_shapes_and_a_position_says_which_it_takes(cli):
    geopandas.GeoDataFrame({"lon": [1.0], "lat": [1.0]}, geometry=[shapely.box(0, 0, 2, 2)]).set_crs(
        4326
    ).to_file("areas.gpkg")
    line = cli.table("line.tsv", "wkt", [("LINESTRING (0.1 0.1, 0.2 0.2)",)])
    assert len(cli("xmatch", "areas.gpkg", line).rows) == 1
    cli("xmatch", "areas.gpkg", line, "--in1", "cone(1, 1, 5)").fails(2, "--geom1 geom")
    assert "not the shapes in geom" in cli("xmatch", "areas.gpkg", "--err", "1m").err
    cli("xmatch", line, line, "--radius", "1m", "--plot", "a.png").fails(2, "--plot")


def test_galactic_positions_become_equatorial_points():
    table = pa.table({"glon": [0.0, None], "glat": [0.0, None]})
    centre, none = skyjoin.select(table, frame="galactic", into="geopandas").geometry
    assert (centre.x, centre.y, none) == (
        pytest.approx(266.405, abs=1e-3),
        pytest.approx(-28.936, abs=1e-3),
        None,
    )


def test_geojson_text_that_looks_like_a_time_stays_text(cli):
    feature = {"type": "Feature", "geometry": None, "properties": {"a": "12:30:00.10", "b": "2020/01/02"}}
    path = cli.file("a.geojson", json.dumps({"type": "FeatureCollection", "features": [feature]}))
    assert skyjoin.select(path, columns="a,b").to_pylist() == [feature["properties"]]


@pytest.mark.parametrize("suffix", ["gpkg", "geojson", "fgb"])
def test_a_time_with_a_zone_is_written_as_the_same_moment(tmp_path, suffix):
    moment = pd.Timestamp("2020-06-01 12:00", tz="Europe/Paris")
    frame = geopandas.GeoDataFrame({"t": [moment]}, geometry=[shapely.Point(1, 2)], crs=4326)
    skyjoin.select(frame, output=tmp_path / f"a.{suffix}")
    assert geopandas.read_file(tmp_path / f"a.{suffix}")["t"][0] == moment


@pytest.mark.parametrize(
    ("point", "system", "name"), [((1, 2, 3), 4326, "a.fgb"), ((1, 2), "+proj=laea +lat_0=12.3", "a.geojson")]
)
def test_what_a_format_would_lose_is_refused(tmp_path, point, system, name):
    frame = geopandas.GeoDataFrame(geometry=[shapely.Point(point)], crs=system)
    with pytest.raises(OutputError, match="Write a GeoPackage"):
        skyjoin.select(frame, output=tmp_path / name)
    skyjoin.select(frame, output=tmp_path / "a.gpkg")
    found = geopandas.read_file(tmp_path / "a.gpkg")
    assert found.crs.equals(frame.crs) and found.geometry[0].wkt == frame.geometry[0].wkt


@pytest.mark.parametrize("system", ["EPSG:4978", "EPSG:5703"])
def test_a_system_that_is_no_map_is_refused(system):
    points = pa.table({"x": [1.0], "y": [2.0]})
    with pytest.raises(UsageError, match="neither longitude"):
        skyjoin.join(points, points, distance=1, crs="EPSG:4326", to_crs=system)


@pytest.mark.parametrize("option", ["--rejects", "-o"])
def test_a_pipe_or_a_link_is_written_into_and_not_replaced(cli, option):
    path = cli.table("a.tsv", "ra dec", [(1, 2), (1, 2), ("x", 2)])
    others = [word for name in {"--rejects", "-o"} - {option} for word in (name, "other.tsv")]
    os.mkfifo("pipe")
    Path("link").symlink_to("file")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        for target in ("pipe", "link"):
            assert cli("xmatch", path, "--radius", 1, option, target, *others).code == 0
        assert pipe.read() == Path("file").read_bytes() != b""
    assert Path("pipe").is_fifo() and Path("link").is_symlink()
