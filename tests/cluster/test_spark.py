"""`-r spark` on a master and two workers, and on YARN. Executors cannot read this process's files."""

import io
import json
import os
import signal
import subprocess
import threading

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest
import shapely
from pyspark.sql import functions

import skyjoin
from skyjoin.runners.spark import collecting, pieces
from tests.support import awkward_tables, brute_force
from tests.support.hadoop import wait_for
from tests.support.real_data import REPOSITORY
from tests.support.runs import (
    INFRARED,
    OPTICAL,
    PLANE,
    SAMPLES,
    SKY,
    assert_same_rows,
    expected_lines,
    with_bad_rows,
)


def test_each_label_goes_to_its_partition(spark):
    labels = spark.createDataFrame(enumerate(pieces.labels_of(37)), "place int, label int")
    assert labels.where(functions.expr("pmod(hash(label), 37) = place")).count() == 37


@pytest.mark.parametrize(("find", "how"), [("all", "outer"), ("nearest", "right"), ("one-to-one", "left")])
def test_modes_equal_brute_force(spark, find, how):
    left, right = (awkward_tables.catalog(np.random.default_rng(seed), 120, 3) for seed in (1, 2))
    result = skyjoin.xmatch(left, right, radius=2, find=find, how=how, tile_rows=40, runner="spark")
    apart = brute_force.separations_arcsec(left, right)
    assert brute_force.rows_of(result) == brute_force.rows(apart <= 2, apart, find, how=how)


def test_every_command_gives_the_embedded_rows(spark, cli, monkeypatch):
    monkeypatch.setattr(collecting, "_WINDOW_BYTES", 50_000)
    assert cli("import", "a", OPTICAL, "--db", "db", "--tile-rows", 600).code == 0
    for command in (
        (*PLANE, "--ordered", "--measures", "jaccard"),
        ("xmatch", "db:a", *SKY[2:], "--db", "db", "--aggregate", "count() as n, median(mag_2) as m"),
        ("group", OPTICAL, "--radius", 15, "--tile-rows", 900),
        ("select", OPTICAL, "--in", "cone(150.1, 2.2, 0.1)"),
        ("query", "round(mag, 1) AS m, count() FROM a GROUP BY m ORDER BY m LIMIT 55", "--db", "db"),
    ):
        assert_same_rows(cli, command, "-r", "spark")
    grid = {"x": "ra", "y": "dec", "radius": 0.01, "extent": (150, 2, 150.3, 2.3), "size": (30, 30)}
    assert (skyjoin.density(OPTICAL, runner="spark", **grid) == skyjoin.density(OPTICAL, **grid)).all()


def test_tasks_read_and_write_hdfs_and_s3(spark, hadoop, bucket, cli):
    pyarrow.parquet.write_table(pyarrow.csv.read_csv(INFRARED), parquet := io.BytesIO())
    left, right = (
        hadoop.write("left.csv", OPTICAL.read_bytes()),
        bucket.write("right.parquet", parquet.getvalue()),
    )
    options = ("--radius", 15, "--tile-rows", 500, "--ordered", "--columns", "id_1,id_2")
    for output in (hadoop.uri("pairs"), bucket.uri("pairs")):
        done = cli("xmatch", left, right, *options, "-r", "spark", "-o", output)
        assert done.code == 0, done.err
    expected = expected_lines(cli, "xmatch", OPTICAL, INFRARED, *options)
    assert hadoop.result_lines("pairs") == bucket.result_lines("pairs") == expected


def test_from_data_frames_to_a_data_frame(spark):
    tables = [pyarrow.csv.read_csv(path) for path in (OPTICAL, INFRARED)]
    tables[0] = tables[0].append_column("gaia.id", [np.arange(2000) + 4472832130942575873])
    left, right = (spark.createDataFrame(table).repartitionByRange(3, "id") for table in tables)
    options = {"radius": 15, "how": "outer", "where1": "mag < 22"}
    found = skyjoin.xmatch(left, right, **options)
    order = [("id_1", "ascending"), ("id_2", "ascending")]
    assert (
        found.toArrow().sort_by(order).to_pylist()
        == skyjoin.xmatch(*tables, **options).sort_by(order).to_pylist()
    )
    assert found.where("id_2 is null").count() > 0
    points = spark.range(50, numPartitions=4).selectExpr("id", "concat('POINT (', id, ' 1)') AS place")
    inside = skyjoin.join(shapely.box(0.5, 0, 9.5, 2), points, aggregate="sum(id_2) as ids")
    assert [row.ids for row in inside.collect()] == [45]
    assert skyjoin.select(points.where("id < 0")).count() == 0


def test_a_bad_row_gives_skyjoin_s_own_error(spark, bucket, cli):
    bad = cli.file("bad.csv", with_bad_rows(OPTICAL, 7))
    done = cli(
        "xmatch", bad, INFRARED, "--radius", 1, "--tile-rows", 999, "-r", "spark", "-o", bucket.uri("out")
    )
    done.fails(1, "bad.csv, line 7", "'east'")
    assert "java" not in done.err and bucket.keys() == []
    frame = spark.range(9, numPartitions=3).selectExpr("id AS ra", "id * 12 AS dec")
    with pytest.raises(skyjoin.InputError, match=r"partition 2, row 3: dec '96' is beyond"):
        skyjoin.xmatch(frame, radius=1)


def test_rays_shot_in_the_executors_give_the_map_of_one_machine(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page, names = (REPOSITORY / "docs/density.md").read_text(), {"__name__": "example"}
    for block in page.split("```")[1::2]:
        if block.startswith("py"):
            exec(block.partition("\n")[2].replace("0.002", "0.008"), names)
    assert (names["on_spark"] == names["counts"]).all() and names["counts"].sum() > 10_000


def test_ctrl_c_cancels_the_job(spark):
    tracker = spark.sparkContext.statusTracker()
    endless = spark.range(10**13, numPartitions=2).selectExpr("1 AS ra", "id % 2 AS dec")
    interrupt = threading.Thread(
        target=lambda: wait_for(tracker.getActiveJobsIds) and os.kill(os.getpid(), signal.SIGINT)
    )
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    interrupt.start()
    with pytest.raises(KeyboardInterrupt):
        skyjoin.xmatch(endless, radius=1)
    signal.signal(signal.SIGINT, previous)
    wait_for(lambda: not tracker.getActiveJobsIds(), 30)


def test_a_worker_is_killed_in_mid_job(spark, cluster, tmp_path):
    rng, tracker = np.random.default_rng(0), spark.sparkContext.statusTracker()
    stars = pa.table(
        {"n": np.arange(400_000), "ra": rng.uniform(0, 5, 400_000), "dec": rng.uniform(0, 5, 400_000)}
    )
    options, killed = {"radius": 20, "tile_rows": 20_000, "find": "one-to-one", "columns": "n_1,n_2"}, []

    def kill_once_a_shuffle_is_written():
        first = wait_for(tracker.getActiveStageIds)
        wait_for(lambda: set(tracker.getActiveStageIds()) - set(first))
        cluster.kill("spark-2")
        killed.extend(tracker.getActiveJobsIds())

    (killer := threading.Thread(target=kill_once_a_shuffle_is_written)).start()
    try:
        found = skyjoin.xmatch(stars, runner="spark", **options)
    finally:
        killer.join()
        cluster.start("spark-2")
        cluster.wait_until_whole()
    assert killed and found.equals(skyjoin.xmatch(stars, **options)) and len(found) > 10_000


def test_the_command_starts_a_session_on_yarn_with_room_for_python(hadoop, cli):
    left, options = hadoop.write("left.csv", OPTICAL.read_bytes()), (*SKY[3:], "--tile-rows", 500)
    how = ("-r", "spark", "--master", "yarn", "-o", hadoop.uri("pairs"))
    hadoop.run("skyjoin", "xmatch", left, INFRARED, *options, *how)
    assert sorted(hadoop.result_lines("pairs")) == expected_lines(cli, *SKY)
    assert hadoop.outcomes() == [("SPARK", "SUCCEEDED")]


def test_the_step_for_emr_runs_under_spark_submit_on_yarn(hadoop, bucket, cluster, cli):
    for name in ("optical.tsv", "infrared.tsv"):
        bucket.write(f"skyjoin/sampledata/{name}", (SAMPLES / name).read_bytes())
    text = (REPOSITORY / "emr_configs/spark-step.json").read_text().replace("BUCKET", bucket.name)
    [step] = json.loads(text.replace("/opt/skyjoin", str(cluster.node_python.parents[1])))
    hadoop.run(step["Args"][0], "--master", "yarn", "--num-executors", 1, *step["Args"][1:])
    sides = SAMPLES / "optical.tsv", SAMPLES / "infrared.tsv"
    expected = expected_lines(cli, "xmatch", *sides, "--ra", 2, "--dec", 3, "--radius", 1)
    assert sorted(bucket.result_lines("results/spark/pairs")) == expected
    assert hadoop.outcomes() == [("SPARK", "SUCCEEDED")]


def test_with_no_session_it_starts_a_local_one_and_prints_no_java_stack(cli, tmp_path):
    command = ["skyjoin", *map(str, SKY), "-r", "spark", "--tile-rows", "500", "-o", f"{tmp_path}/pairs/"]
    subprocess.run(command, check=True, capture_output=True)
    lines = [line for part in (tmp_path / "pairs").glob("part-*") for line in part.read_text().splitlines()]
    assert sorted(lines) == expected_lines(cli, *SKY)
    command[2], command[-1] = cli.file("bad.csv", with_bad_rows(OPTICAL, 7)), "out.tsv"
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and "bad.csv, line 7" in done.stderr and "\tat " not in done.stderr, (
        done.stderr
    )
