"""`-r hadoop` on YARN. A job takes many seconds, so each test holds several things."""

import gzip
import io
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest
from astropy.table import Table

import skyjoin
from skyjoin.io.sinks.folder import FolderSink
from tests.support import brute_force
from tests.support.hadoop import parquet_of
from tests.support.runs import (
    INFRARED,
    OPTICAL,
    OSM_A,
    OSM_B,
    PLANE,
    SKY,
    assert_same_rows,
    expected_lines,
    head_of,
    lines_of,
    with_bad_rows,
)
from tests.support.surveys import Database

HADOOP = ("-r", "hadoop", "--workers", 1, "-D", "mapreduce.job.maps=1")


def test_tiles_from_hdfs_to_hdfs_equal_brute_force(hadoop, tmp_path):
    saved = b"\xef\xbb\xbf" + with_bad_rows(OPTICAL, 2, 1999).replace(b"\n", b"\r\n")
    inputs = hadoop.write('it\'s "left".csv', saved), hadoop.write("right.csv", INFRARED.read_bytes())
    job = (sys.executable, "-m", "skyjoin.jobs.xmatch", "-r", "hadoop", "--workers", "2", "-v")
    options = (
        "--radius",
        "15",
        "--tile-rows",
        "300",
        "--rejects",
        tmp_path / "bad.tsv",
        "-Dmapreduce.job.maps=5",
    )
    done = subprocess.run(
        (*job, *inputs, *options, "--columns", "id_1,id_2", "-o", hadoop.uri("my pairs")),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr

    left, right = pyarrow.csv.read_csv(OPTICAL), pyarrow.csv.read_csv(INFRARED)
    close = np.argwhere(brute_force.separations_arcsec(left, right) <= 15).tolist()
    expected = sorted(f"{left['id'][i]}\t{right['id'][j]}" for i, j in close if i + 2 not in (2, 1999))
    assert sorted(hadoop.result_lines("my pairs")) == expected
    assert (tmp_path / "bad.tsv").read_text().count("east") >= 2
    assert sum(map(int, re.findall(r"\spairs=(\d+)", done.stderr))) == len(expected)
    first = hadoop.jobs()[0]
    assert first["mapsTotal"] >= 5 and first["reducesTotal"] == 2
    owners = {hadoop.status(f"my pairs/{name}")["owner"] for name in hadoop.names_in("my pairs")}
    assert owners == {first["user"]}


@pytest.mark.usefixtures("small_jobs")
def test_a_broadcast_has_no_reducer_and_no_row_in_the_driver(cli, hadoop, monkeypatch):
    small = cli.file("right.csv", head_of(INFRARED, 300))
    errors = ("--err1", "5arcsec", "--err2", "err:arcsec", "--pmra1", "mag", "--pmdec1", "mag")
    epochs = ("--epoch1", 2000, "--epoch2", 2100)
    options = (small, *errors, *epochs, "--find", "nearest", "--neighbors", 2, "--how", "left")
    expected = expected_lines(cli, "xmatch", OPTICAL, *options)
    left = hadoop.write("a b/it's left.csv", OPTICAL.read_bytes())
    monkeypatch.delattr(FolderSink, "put_part")
    done = cli("xmatch", left, *options, *HADOOP, "--output-dir", f"{hadoop.folder}/my pairs")
    assert done.code == 0, done.err
    assert sorted(hadoop.result_lines("my pairs")) == expected
    assert [job["reducesTotal"] for job in hadoop.jobs()] == [0]


@pytest.mark.usefixtures("small_jobs")
def test_a_broadcast_left_side_one_to_one_from_parquet_in_s3_to_parquet_in_s3(cli, bucket):
    left, right = pyarrow.csv.read_csv(OPTICAL)[:200], pyarrow.csv.read_csv(INFRARED)
    inputs = bucket.write("left.parquet", parquet_of(left)), bucket.write("right.parquet", parquet_of(right))
    command = ("xmatch", *inputs, "--radius", 15, "--find", "one-to-one", "--how", "outer")
    assert "left side" in cli(*command, *HADOOP, "--explain").out
    done = cli(*command, *HADOOP, "-o", bucket.uri("pairs"), "--format", "parquet")
    assert done.code == 0, done.err
    assert bucket.keys("pairs/_SUCCESS")
    parts = (
        pyarrow.parquet.read_table(pa.BufferReader(bucket.read(key))) for key in bucket.keys("pairs/part-")
    )
    order = [("id_1", "ascending"), ("id_2", "ascending")]
    expected = skyjoin.xmatch(left, right, radius=15, find="one-to-one", how="outer")
    assert pa.concat_tables(parts).sort_by(order).to_pylist() == expected.sort_by(order).to_pylist()


@pytest.mark.usefixtures("small_jobs")
def test_one_to_one_in_tiles_filtered_and_ordered_from_gzip_on_hdfs_and_text_in_s3(cli, hadoop, bucket):
    left = hadoop.write("left.csv.gz", gzip.compress(OPTICAL.read_bytes()))
    right = bucket.write("right.csv", INFRARED.read_bytes())
    mode = (*SKY[3:], "--find", "one-to-one", "--how", "outer", "--suffixes", "_a,_b", "--ordered")
    mode += ("--where1", "mag < 22", "--where", "isnull(mag_b) or mag_b < 21")
    done = cli("xmatch", left, right, *mode, *HADOOP, "--tile-rows", 300, "-o", bucket.uri("my pairs"))
    assert done.code == 0, done.err
    assert bucket.result_lines("my pairs") == expected_lines(cli, *SKY[:3], *mode)


@pytest.mark.usefixtures("small_jobs")
def test_shapes_with_a_side_that_a_job_samples(cli, hadoop, bucket):
    right = bucket.write("b.tsv.gz", gzip.compress(OSM_B.read_bytes()))
    how = (*HADOOP, "--tile-rows", 30, "-D", "mapreduce.job.reduces=2")
    assert lines_of(cli("join", OSM_A, right, *PLANE[3:], *how)) == expected_lines(cli, *PLANE)
    assert [job["reducesTotal"] for job in hadoop.jobs()] == [0, 2, 2]


@pytest.mark.usefixtures("small_jobs")
def test_points_that_are_among_nobody_s_nearest(cli, hadoop):
    mode = ("--find", "nearest", "--neighbors", 2, "--make-valid", "--how", "right-only")
    assert_same_rows(
        cli, ("join", OPTICAL, INFRARED, "--x", "ra", "--y", "dec", *mode), *HADOOP, "--tile-rows", 500
    )


@pytest.mark.usefixtures("small_jobs")
def test_groups_from_parquet_on_hdfs_to_parquet_on_hdfs(cli, hadoop):
    stars = pyarrow.csv.read_csv(OPTICAL)
    how = (*HADOOP, "--tile-rows", 500, "--hadoop-tmp-dir", hadoop.uri("it's my tmp"), "--format", "parquet")
    done = cli(
        "group",
        hadoop.write("stars.parquet", parquet_of(stars)),
        "--radius",
        20,
        *how,
        "-o",
        hadoop.uri("out"),
    )
    assert done.code == 0, done.err
    names = [name for name in hadoop.names_in("out") if name.startswith("part-")]
    found = pa.concat_tables(
        pyarrow.parquet.read_table(io.BytesIO(hadoop.read(f"out/{name}"))) for name in names
    )
    assert found.sort_by("id").to_pylist() == skyjoin.group(stars, radius=20).sort_by("id").to_pylist()
    assert hadoop.names_in("it's my tmp") == []


def test_parquet_and_fits_on_hdfs_do_not_pass_through_the_driver(cli, hadoop, hdfs_relay):
    random, count = np.random.default_rng(0), 1_500_000
    left, right = (
        {"n": np.arange(count), "ra": random.uniform(0, 20, count), "dec": random.uniform(0, 20, count)}
        for _ in range(2)
    )
    Table(right).write("right.fits")
    cli.file("left.parquet", parquet_of(pa.table(left), row_group_size=5000))
    local = ("left.parquet", "right.fits")
    remote = [hadoop.write(name, Path(name).read_bytes()) for name in local]
    options = ("--radius", 1, "--columns", "n_1,n_2", "--memory", "400MB")
    done = cli("xmatch", *remote, *options, *HADOOP, "--tile-rows", 500_000, "-o", hadoop.uri("pairs"))
    assert done.code == 0, done.err
    assert sorted(hadoop.result_lines("pairs")) == expected_lines(cli, "xmatch", *local, *options)
    for name in local:
        fetched_bytes = sum(exchange.answer_bytes for exchange in hdfs_relay.seen if name in exchange.path)
        assert 0 < fetched_bytes < Path(name).stat().st_size / 2


@pytest.mark.usefixtures("small_jobs")
def test_density_from_python(hadoop, capfd):
    grid = {"x": "ra", "y": "dec", "radius": 0.01, "extent": (150, 2, 150.4, 2.4), "size": (30, 40)}
    counts = skyjoin.density(OPTICAL, runner="hadoop", workers=1, **grid)
    assert counts.any() and np.array_equal(counts, skyjoin.density(OPTICAL, **grid))
    assert capfd.readouterr() == ("", "")


@pytest.mark.usefixtures("small_jobs")
def test_a_query_s_kernels_and_a_match_of_stored_tables(tmp_path, hadoop):
    db = Database(tmp_path)
    db.add("a", pyarrow.csv.read_csv(OPTICAL))
    db.add("b", pyarrow.csv.read_csv(INFRARED))
    kernels = [lambda blocks: [("n", len(block)) for block in blocks], lambda item: [sum(item[1])]]
    query, options = (
        db.query("b.mag - mag AS colour FROM a, b(matchedto=a)"),
        {"runner": "hadoop", "workers": 1},
    )
    assert list(query.execute(kernels, **options)) == [len(query.fetch())] != [0]
    match = {"radius": 1, "columns": ["id_1", "id_2"], "ordered": True}
    pairs = skyjoin.xmatch("db:a", "db:b", db=db.root, **match, **options)
    assert pairs.to_pylist() == skyjoin.xmatch(OPTICAL, INFRARED, **match).to_pylist()


def test_with_no_webhdfs_the_hadoop_command_serves_within_yarn_s_memory_limits(cli, hadoop, monkeypatch):
    command = str(hadoop.cluster.hadoop_home / "bin/hadoop")
    monkeypatch.setenv("SKYJOIN_HADOOP_BIN", command)
    small = cli.file("right.csv", head_of(INFRARED, 300))
    left = hadoop.write("left.parquet", parquet_of(pyarrow.csv.read_csv(OPTICAL)))
    options = (small, *SKY[3:], "--columns", "id_1,id_2")
    how = (*HADOOP, "--cmdenv", f"SKYJOIN_HADOOP_BIN={command}", "-o", hadoop.uri("pairs"))
    done = cli("xmatch", left, *options, *how)
    assert done.code == 0, done.err
    assert sorted(hadoop.result_lines("pairs")) == expected_lines(cli, "xmatch", OPTICAL, *options)
    assert hadoop.jobs()[0]["failedMapAttempts"] == 0
