"""`-r emr` and `emr-steps`. moto answers for EMR, and the steps that it receives run on YARN and S3."""

import json
import os
import signal

import pytest

from tests.support.emr import REGION, Emr
from tests.support.hadoop import wait_for
from tests.support.real_data import REPOSITORY
from tests.support.runs import INFRARED, OPTICAL, SKY, expected_lines, head_of, with_bad_rows

NO_WAITING = ("--check-cluster-every", "0.2", "--cloud-fs-sync-secs", "0")


@pytest.fixture
def emr(s3, hadoop, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3.meta.endpoint_url)
    monkeypatch.delenv("MRJOB_CONF")
    return Emr(monkeypatch)


@pytest.fixture
def options(cli, hadoop, bucket):
    """The project's own configuration, less its region, which must then be the user's default."""
    text = (REPOSITORY / "emr_configs/emr.conf").read_text().replace("BUCKET", bucket.name)
    conf = cli.file("emr.conf", text.replace("subnet: SUBNET", "").replace("region: us-east-1", ""))
    python = str(hadoop.cluster.node_python)
    return ("-r", "emr", "-c", conf, "--python-bin", python, "--workers", "1", *NO_WAITING)


@pytest.mark.usefixtures("small_jobs")
def test_a_new_cluster_runs_the_join_and_is_ended(cli, emr, bucket, options):
    left = bucket.write("my data/it's left.csv", OPTICAL.read_bytes())
    mode = (*SKY[2:], "--find", "nearest-right", "--how", "outer", "--ordered")
    with emr.running():
        done = cli("xmatch", left, *mode, *options, "--tile-rows", 500, "-o", bucket.uri("pairs"))
    assert done.code == 0, done.err + emr.said
    assert bucket.result_lines("pairs") == expected_lines(cli, "xmatch", OPTICAL, *mode)
    assert left in emr.received[0].args
    [cluster] = emr.clusters.values()
    assert (cluster.state, cluster.release_label) == ("TERMINATED", "emr-7.13.0")
    assert bucket.keys("tmp/") == []


def test_a_malformed_remote_row_is_named_by_its_split_and_a_given_cluster_stays(cli, emr, bucket, options):
    content, start = with_bad_rows(OPTICAL, 1777), 50_000
    left, right = bucket.write("left.csv", content), cli.file("right.csv", head_of(INFRARED, 100))
    places = ("--cluster-id", emr.start_cluster(concurrency=4), "--cloud-tmp-dir", bucket.uri("my tmp/"))
    splits = (f"-Dmapreduce.input.fileinputformat.split.minsize={start}", "-Dmapreduce.map.maxattempts=1")
    with emr.running():
        done = cli("xmatch", left, right, "--radius", 1, *options, *places, *splits)
    line = 1777 - content.count(b"\n", 0, content.index(b"\n", start) + 1)
    done.fails(1, f"{left}, line {line} of the split at byte {start}", "'east'")
    assert [cluster.state for cluster in emr.clusters.values()] == ["RUNNING"]
    assert emr.regions == {REGION}


@pytest.mark.usefixtures("small_jobs")
def test_ctrl_c_stops_the_step_and_its_job_on_a_given_cluster(
    emr, hadoop, bucket, public, options, start_driver
):
    python = hadoop.python(public, f"touch {public}/started; sleep 300")
    how = ("--cluster-id", emr.start_cluster(), "--python-bin", python, "--tile-rows", "500")
    with emr.running():
        driver = start_driver(*SKY, *options, *how)
        wait_for((public / "started").exists)
        os.killpg(driver.pid, signal.SIGINT)
        assert driver.wait(60)
    [cluster] = emr.clusters.values()
    assert [step.state for step in cluster.steps] == ["CANCELLED", "COMPLETED"], emr.said
    assert [application["finalStatus"] for application in hadoop.applications()] == ["KILLED"]
    assert cluster.state == "RUNNING" and bucket.keys("tmp/") == []


def test_ctrl_c_ends_a_cluster_that_the_driver_started(emr, options, start_driver):
    driver = start_driver(*SKY, *options)
    wait_for(lambda: any(cluster.steps for cluster in list(emr.clusters.values())))
    os.killpg(driver.pid, signal.SIGINT)
    assert driver.wait(60)
    assert [cluster.state for cluster in emr.clusters.values()] == ["TERMINATED"]


@pytest.mark.usefixtures("small_jobs")
def test_printed_steps_finish_the_folder_with_no_driver(cli, hadoop, bucket):
    left, right = (
        bucket.write("left.csv", OPTICAL.read_bytes()),
        bucket.write("right.csv", INFRARED.read_bytes()),
    )
    places = (
        "-o",
        bucket.uri("pairs"),
        "--code",
        bucket.uri("code"),
        "--python-bin",
        hadoop.cluster.node_python,
    )
    done = cli("emr-steps", "xmatch", left, right, *SKY[3:], *places, "--tile-rows", 500, "--workers", 1)
    assert done.code == 0, done.err
    for step in json.loads(done.out):
        hadoop.run(*["hadoop-streaming"] * (step["Type"] == "STREAMING"), *step["Args"])
    assert sorted(bucket.result_lines("pairs")) == expected_lines(cli, *SKY)
    assert hadoop.files.glob("/tmp/skyjoin-*") == []


@pytest.mark.usefixtures("small_jobs")
def test_submitted_steps_keep_their_order_where_steps_run_side_by_side(
    cli, emr, hadoop, bucket, public, monkeypatch
):
    content = with_bad_rows(OPTICAL, 1777)
    left = bucket.write('it\'s "left" here.csv', content)
    right = cli.file("right.csv", b"# from the archive\n" + INFRARED.read_bytes())
    (folder := public / "node's bin").mkdir(0o755)
    no_waiting = {"runners": {"emr": {"check_cluster_every": 0.2, "cloud_fs_sync_secs": 0}}}
    monkeypatch.setenv("MRJOB_CONF", cli.file("mrjob.conf", json.dumps(no_waiting)))
    # The filter needs a column's type, which a job on the cluster finds before the steps are made.
    mode = (right, "--x", "ra", "--y", "dec", "--find", "nearest", "--where1", "mag < 21")
    places = ("-o", bucket.uri("my pairs"), "--code", bucket.uri("it's my, code"))
    cluster = (
        "--cluster-id",
        emr.start_cluster(concurrency=4),
        "--python-bin",
        hadoop.python(folder, "task"),
    )
    how = ("--rejects", bucket.uri("bad.tsv"), "--tile-rows", 500, "--workers", 1)
    with emr.running():
        done = cli("emr-steps", "join", left, *mode, *places, *cluster, *how)
    assert done.code == 0, done.err + emr.said
    assert [step.state for step in emr.received] == ["COMPLETED"] * 2, emr.said

    expected = expected_lines(cli, "join", cli.file("left.csv", content), *mode, "--rejects", "bad.tsv")
    assert sorted(bucket.result_lines("my pairs")) == expected
    assert b"east" in bucket.read("bad.tsv")
    [summary] = [key for key in bucket.keys("it") if "/summary/part" in key]
    assert f"pairs\t{len(expected)}\n" in bucket.read(summary).decode()
    [plan] = [key for key in bucket.keys("it") if key.endswith("config.json")]
    assert REGION.encode() in bucket.read(plan) and b"secret" not in bucket.read(plan)
