"""`-r inline` and `-r local`."""

import gzip
import json
import os
import re
import tempfile
from functools import partial
from pathlib import Path

import astropy.table
import geopandas
import numpy as np
import pyarrow.csv
import pyarrow.parquet
import pytest
import shapely

import skyjoin
from skyjoin.operations.match import join
from tests.support import geos
from tests.support.bucket import Bucket
from tests.support.runs import (
    INFRARED,
    OPTICAL,
    OSM_B,
    PLANE,
    SKY,
    assert_same_rows,
    expected_lines,
    head_of,
    lines_in_parts,
    lines_of,
    with_bad_rows,
)

INLINE = ("-r", "inline", "--workers", 3)
FEW_TASKS = ("-r", "inline", "--workers", 1, "--tile-rows", 1500)
TILED = ("--tile-rows", 1500)


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    """The folder for temporary files, with a name that is no glob of itself."""
    folder = tmp_path / "tem[p] o'rary"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setenv("MRJOB_CONF", os.devnull)
    return folder


@pytest.mark.slow
def test_local_gives_the_rows_of_embedded(cli, temporary):
    assert_same_rows(cli, PLANE, "-r", "local", "--workers", 2, "--tile-rows", 200)
    assert not list(temporary.iterdir())


@pytest.mark.parametrize("space", [SKY, PLANE], ids=["sky", "plane"])
def test_a_broadcast_gives_the_rows_of_embedded_in_order(cli, space):
    assert_same_rows(cli, (*space, "--find", "nearest", "--how", "outer", "--ordered"), *INLINE)


@pytest.mark.parametrize("plan", [(), TILED], ids=["broadcast", "tiled"])
def test_a_file_on_both_sides_never_pairs_a_row_with_itself(cli, plan):
    assert_same_rows(cli, ("xmatch", OPTICAL, "--radius", 15, "--how", "outer"), *INLINE, *plan)


def test_a_file_that_is_read_in_two_ways_is_read_twice(cli):
    assert_same_rows(cli, ("xmatch", OPTICAL, OPTICAL, "--radius", 15, "--header1"), *INLINE, *TILED)


def test_groups_are_numbered_by_row(cli):
    assert_same_rows(cli, ("group", OPTICAL, "--radius", 20), *INLINE, *TILED)


def quoted_line_breaks(text):
    return re.sub(rb"(?m)^(opt\d+)", rb'"\1\nmore\nand more"', text)


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ('it\'s "here" $HOME.csv', bytes.rstrip),
        ("a[1],b.csv", bytes.rstrip),
        ("packed.csv.gz", gzip.compress),
        ("plain.gz", lambda text: text),
        ("windows.csv", lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n")),
        ("preamble.csv", lambda text: b"# a comment\n" * 5000 + text),
        ("multiline.csv", quoted_line_breaks),
    ],
)
@pytest.mark.many_cases
def test_text_as_people_save_it(cli, name, saved):
    left = cli.file(name, saved(OPTICAL.read_bytes()))
    assert_same_rows(cli, ("xmatch", left, *SKY[2:]), *INLINE, *TILED)


def test_a_headerless_file_loses_its_byte_order_mark(cli):
    left = cli.file("left.csv", b"\xef\xbb\xbf" + OPTICAL.read_bytes().partition(b"\n")[2])
    command = ("xmatch", left, *SKY[2:], "--ra1", 2, "--dec1", 3, "--how", "left")
    assert_same_rows(cli, command, *INLINE, *TILED)


@pytest.mark.parametrize("suffix", ["csv.zst", "parquet", "geoparquet", "fits", "ecsv", "vot"])
@pytest.mark.many_cases
def test_each_format_out_and_in_again(cli, suffix):
    command = (*PLANE, "--columns", "col1_2,col5_1")
    for runner in ("embedded", "inline"):
        assert cli(*command, "--ordered", "-o", f"{runner}.{suffix}", "-r", runner, "--workers", 1).code == 0
    found = cli("join", f"inline.{suffix}", OSM_B, "--geom1", 2, "--geom2", 5, *FEW_TASKS)
    assert lines_of(found) == expected_lines(
        cli, "join", f"embedded.{suffix}", OSM_B, "--geom1", 2, "--geom2", 5
    )


def saved_as_hats(table, name):
    for pixel in (0, 1):
        (folder := Path(name, "dataset/Norder=0/Dir=0")).mkdir(parents=True, exist_ok=True)
        pyarrow.parquet.write_table(table.slice(150 * pixel, 150), folder / f"Npix={pixel}.parquet")
    Path(name, "properties").write_text("hats_col_ra=ra\nhats_col_dec=dec\n")


def saved_by_astropy(table, name, **options):
    astropy.table.Table(table.to_pydict()).write(name, **options)


def saved_by_geopandas(table, name):
    points = shapely.points(table["ra"], table["dec"])
    geopandas.GeoDataFrame({"name": table["id"]}, geometry=points, crs=4326).to_file(name)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("hats", saved_as_hats),
        ("stars.ipac", partial(saved_by_astropy, format="ascii.ipac")),
        ("stars.txt", partial(saved_by_astropy, format="ascii.basic")),
        *((f"stars.{suffix}", saved_by_geopandas) for suffix in ("geojson", "gpkg", "shp")),
    ],
)
@pytest.mark.many_cases
def test_each_format_that_is_only_read(cli, name, save):
    save(pyarrow.csv.read_csv(OPTICAL)[:300], name)
    assert_same_rows(cli, ("xmatch", name, *SKY[2:]), *FEW_TASKS)


def test_tasks_write_an_ordered_folder_that_is_valid_input(cli):
    command = (*SKY, "--how", "outer", "--ordered")
    assert cli(*command, *INLINE, *TILED, "--output-dir", "my pairs").code == 0
    assert lines_in_parts(Path("my pairs")) == expected_lines(cli, *command)
    assert Path("my pairs/_SUCCESS").exists()
    again = ("xmatch", "my pairs", INFRARED, "--radius", 1, "--ra1", "ra_1", "--dec1", "dec_1")
    assert_same_rows(cli, again, *INLINE, *TILED)


def test_s3_in_and_parquet_parts_out(cli, s3):
    bucket = Bucket(s3)
    options = {"radius": 15, "runner": "inline", "format": "parquet", "tile_rows": 1500}
    skyjoin.xmatch(
        bucket.write("left.csv", OPTICAL.read_bytes()), INFRARED, output=bucket.uri("out"), **options
    )
    found = pyarrow.parquet.read_table([cli.file(key, bucket.read(key)) for key in bucket.keys("out/part")])
    order = [("id_1", "ascending"), ("id_2", "ascending")]
    assert (
        found.sort_by(order).to_pylist()
        == skyjoin.xmatch(OPTICAL, INFRARED, radius=15).sort_by(order).to_pylist()
    )


def test_an_empty_input_gives_an_empty_result(cli):
    empty = cli.file("empty.csv", "id,ra,dec\n")
    assert lines_of(cli("xmatch", empty, "--radius", 1, *INLINE, *TILED)) == []


def test_rejects_and_the_summary_are_those_of_embedded(cli):
    command = ("xmatch", cli.file("left.csv", with_bad_rows(OPTICAL, 2, 777, 2001)), *SKY[2:], *TILED)
    summaries = [
        cli(*command, "--rejects", f"{runner}.tsv", "-r", runner, "--workers", 7).err.rpartition(", in ")[0]
        for runner in ("embedded", "inline")
    ]
    assert summaries[0] == summaries[1] != ""
    rejects = Path("inline.tsv").read_text()
    assert [line.split("\t")[1] for line in rejects.splitlines()] == ["line", "2", "777", "2001"]
    assert rejects == Path("embedded.tsv").read_text()


def test_a_malformed_row_is_named_and_nothing_is_left(cli, temporary):
    left = cli.file("left.csv", with_bad_rows(OPTICAL, 1777))
    small = cli.file("right.csv", head_of(INFRARED, 300))
    done = cli("xmatch", left, small, "--radius", 15, "-r", "local", "--workers", 2, "-o", "pairs/")
    done.fails(1, "left.csv, line 1777", "'east'", "--rejects")
    assert not list(temporary.iterdir()) + list(Path().glob("pairs/*"))


def test_shapes_that_geos_refuses_are_named_by_line(cli, monkeypatch):
    geos.refuse_to_test_touching(monkeypatch, x=245)
    points = [[f"POINT({x} 0)"] for x in range(300)]
    left, right = cli.table("left.tsv", "wkt", points), cli.table("right.tsv", "wkt", points[::-1])
    done = cli("join", left, right, "--predicate", "touches", *INLINE, *TILED)
    done.fails(1, "left.tsv, line 247 with right.tsv, line 56", "GEOS cannot compare")


def test_another_failure_names_its_stage_task_and_log(cli, monkeypatch):
    def broken(job, key, inbox):
        raise ZeroDivisionError("no luck")

    monkeypatch.setattr(join, "join", broken)
    command = (*SKY, *INLINE, *TILED)
    cli(*command).fails(1, "Task 0 of the join stage", "no luck", "--cleanup-on-failure NONE")
    log = cli(*command, "--cleanup-on-failure", "NONE").err.partition("Its log: ")[2].strip()
    assert "in broken" in Path(log).read_text()


def test_a_task_that_cannot_start_says_why(cli):
    done = cli(*SKY, "-r", "local", "--python-bin", "python -S -I")
    done.fails(1, "Task 0 of the", "No module named 'skyjoin'")


@pytest.mark.slow
def test_the_configuration_file_and_options_pass_through(cli):
    setup = f"echo $WHO $mapreduce_job_queuename >> '{Path.cwd()}/seen'"
    cli.file("my.conf", json.dumps({"runners": {"local": {"setup": [setup], "cmdenv": {"WHO": "me"}}}}))
    options = ("-r", "local", "-c", "my.conf", "-D", "mapreduce.job.queuename=fast", "--workers", 1)
    # mrjob's script for `setup` cannot work in a folder whose name has a space.
    assert_same_rows(cli, SKY, *options, "--local-tmp-dir", Path.cwd())
    assert set(Path("seen").read_text().splitlines()) == {"me fast"}


def test_a_wrong_option_of_mrjob_is_wrong_usage(cli):
    cli(*SKY, *INLINE, "--num-cores", "many").fails(2, "--num-cores")


def test_the_api_prints_nothing_and_takes_tables(capfd):
    left, right = pyarrow.csv.read_csv(OPTICAL), pyarrow.csv.read_csv(INFRARED)
    assert skyjoin.xmatch(left, right, radius=5, runner="inline") == skyjoin.xmatch(left, right, radius=5)
    grid = {"x": "ra", "y": "dec", "radius": 0.01, "extent": (150, 2, 150.4, 2.4), "size": (30, 40)}
    counts = skyjoin.density(left, runner="inline", **grid)
    assert counts.any() and np.array_equal(counts, skyjoin.density(left, **grid))
    assert capfd.readouterr() == ("", "")
