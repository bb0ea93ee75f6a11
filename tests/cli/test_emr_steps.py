import fnmatch
import json
import os
from http.server import BaseHTTPRequestHandler

import pytest

from tests.support.bucket import Bucket
from tests.support.emr import Emr
from tests.support.runs import OPTICAL, PLANE, SKY


def printed_steps(cli, bucket, *arguments):
    done = cli("emr-steps", *arguments, "-o", bucket.uri("pairs"), "--code", bucket.uri("code"))
    assert done.code == 0, done.err
    return json.loads(done.out)


def test_printed_steps_run_on_the_bootstraps_python_from_staged_files(cli, s3):
    bucket = Bucket(s3)
    steps = printed_steps(cli, bucket, *PLANE, "--format", "parquet", "-D", "mapreduce.job.queuename=a b")
    assert [step["Type"] for step in steps] == ["STREAMING"] * (len(steps) - 1) + ["CUSTOM_JAR"]
    arguments = steps[0]["Args"]
    assert arguments[arguments.index("-mapper") + 1].startswith("/opt/skyjoin/bin/python ")
    assert "mapreduce.job.queuename=a b" in arguments
    assert {file.partition("#")[0] for file in arguments[1].split(",")} < set(map(bucket.uri, bucket.keys()))
    assert bucket.keys() == bucket.keys("code/")
    assert os.fspath(OPTICAL.parent) not in json.dumps(steps)


@pytest.mark.slow
def test_a_large_remote_input_is_only_sampled_and_its_size_sets_the_reducers(cli, s3, monkeypatch):
    header, _, rows = OPTICAL.read_bytes().partition(b"\n")
    bucket, content = Bucket(s3), header + b"\n" + rows * 500
    left, sent_bytes, send = bucket.write("left.csv", content), [], BaseHTTPRequestHandler.send_header

    def counting(request, name, value):
        if request.command == "GET" and name.lower() == "content-length":
            sent_bytes.append(int(value))
        send(request, name, value)

    monkeypatch.setattr(BaseHTTPRequestHandler, "send_header", counting)
    monkeypatch.setattr("skyjoin.runners.mrjob.bundles._TASK_BYTES", len(content) / 4.5)
    arguments = printed_steps(cli, bucket, "xmatch", left, "--radius", 1, "--workers", 1)[0]["Args"]
    assert 0 < sum(sent_bytes) < len(content) / 5
    assert left in arguments and "mapreduce.job.reduces=5" in arguments


@pytest.mark.parametrize(
    ("places", "option"),
    [
        (("--code", "s3://b/code"), "-o"),
        (("--code", "s3://b/code", "-o", "pairs/"), "-o"),
        (("--code", "code", "-o", "s3://b/pairs"), "--code"),
        (("--code", "s3://b/code", "-o", "s3://b/pairs", "--rejects", "bad.tsv"), "--rejects"),
    ],
)
def test_a_place_that_the_cluster_cannot_reach_is_refused(cli, s3, places, option):
    cli("emr-steps", *SKY, *places).fails(2, f"{option} must be")


def test_submitted_steps_are_those_that_are_printed(cli, s3, monkeypatch):
    bucket, emr = Bucket(s3), Emr(monkeypatch)
    steps = printed_steps(cli, bucket, *SKY, "--cluster-id", cluster_id := emr.start_cluster())
    assert [step.args for step in emr.clusters[cluster_id].steps] == [
        ["hadoop-streaming"] * (step["Type"] == "STREAMING") + step["Args"] for step in steps
    ]


def test_no_cluster_is_started_that_would_lack_skyjoin(cli, s3):
    bucket = Bucket(s3)
    done = cli("xmatch", OPTICAL, "--radius", 1, "-r", "emr", "--no-conf", "--cloud-tmp-dir", bucket.uri(""))
    done.fails(2, "--cluster-id", "bootstrap")
    assert bucket.keys() == []


def test_an_unknown_cluster_fails_before_anything_is_staged(cli, s3):
    bucket = Bucket(s3)
    places = ("-o", bucket.uri("pairs"), "--code", bucket.uri("code"))
    cli("emr-steps", *SKY, *places, "--cluster-id", "j-NONE").fails(1, "AWS")
    assert bucket.keys() == []


def test_the_last_step_removes_every_staged_copy_of_a_row(cli, s3):
    bucket = Bucket(s3)
    removal = printed_steps(cli, bucket, *SKY)[-1]["Args"]
    assert removal[:3] == ["hadoop", "fs", "-rm"]
    with_rows = [key for key in bucket.keys("code/") if b"ir1886" in bucket.read(key) or "/input-" in key]
    assert OPTICAL.read_bytes() in map(bucket.read, with_rows)
    for key in with_rows:
        assert any(fnmatch.fnmatchcase(bucket.uri(key), pattern) for pattern in removal)
