"""The ways in to remote files other than the web: S3's options, fsspec's schemes and a pair of NameNodes."""

import json
from pathlib import Path

import botocore.httpsession
import fsspec
import pyarrow as pa
import pytest

import skyjoin
from minicluster import settings
from skyjoin.io import storage
from tests.support import nginx
from tests.support.bucket import Bucket
from tests.support.runs import INFRARED, OPTICAL, SKY, expected_lines, lines_of


@pytest.fixture
def sent(monkeypatch):
    """The requests that go to S3."""
    requests, send = [], botocore.httpsession.URLLib3Session.send

    def recording(session, request):
        requests.append(request)
        return send(session, request)

    monkeypatch.setattr(botocore.httpsession.URLLib3Session, "send", recording)
    return requests


def public_bucket(s3):
    bucket = Bucket(s3)
    s3.put_object(Bucket=bucket.name, Key="parts/0.csv", Body=OPTICAL.read_bytes(), ACL="public-read")
    return bucket


def test_only_the_named_input_is_read_unsigned(cli, s3, sent):
    public, own = public_bucket(s3), Bucket(s3)
    inputs = public.uri("parts/"), own.write("infrared.csv", INFRARED.read_bytes())
    sent.clear()
    done = cli("xmatch", *inputs, *SKY[3:], "--no-sign-request1", "-o", own.uri("pairs"))
    assert f"{public.uri('parts/')}: " in done.err
    signed = {(public.name in request.url, "Authorization" in request.headers) for request in sent}
    assert signed == {(True, False), (False, True)}
    assert sorted(own.result_lines("pairs")) == expected_lines(cli, *SKY)


@pytest.mark.parametrize("option", [["--request-payer"], ["--request-payer", "requester"]])
def test_every_request_to_a_requester_pays_bucket_says_so(cli, s3, sent, option):
    bucket = public_bucket(s3)
    sent.clear()
    assert len(cli("select", bucket.uri("parts/*.csv"), *option).rows) == 2000
    assert {request.headers.get("x-amz-request-payer") for request in sent} == {b"requester"}


def test_a_matcher_reads_its_table_unsigned(s3, sent):
    bucket = public_bucket(s3)
    sent.clear()
    with skyjoin.Matcher(bucket.uri("parts"), radius=15, no_sign_request=True) as matcher:
        assert len(matcher.match(INFRARED)) == len(skyjoin.xmatch(INFRARED, OPTICAL, radius=15))
    assert {"Authorization" in request.headers for request in sent} == {False}


def test_every_reader_of_a_database_takes_s3_s_options(cli, s3, sent):
    skyjoin.DB("sky").import_table("stars", {"ra": [1.0], "dec": [2.0]})
    bucket = Bucket(s3)
    for path in [*Path("sky/.skyjoin/data").rglob("*.*"), Path("sky/.skyjoin/current/database.json")]:
        bucket.write(str(path), path.read_bytes())
    sent.clear()
    options = "--db", bucket.uri("sky"), "--request-payer"
    assert "stars: 1 row" in cli("tables", *options).out
    assert len(cli("query", "ra FROM stars", *options).rows) == 1
    assert cli("footprint", "stars", *options).code == 0
    db = skyjoin.DB(bucket.uri("sky"), request_payer=True)
    assert db.query("dec FROM stars").fetch().tolist() == [(2.0,)]
    assert {request.headers.get("x-amz-request-payer") for request in sent} == {b"requester"}
    cli("tables", "--db", "sky", "--no-sign-request").fails(2, "--no-sign-request does not apply")
    with pytest.raises(skyjoin.UsageError, match="does not apply"):
        skyjoin.DB("sky", no_sign_request=True)


def test_s3_s_options_and_keys_are_refused_where_they_cannot_work(cli, s3):
    cli(*SKY, "--no-sign-request").fails(2, "--no-sign-request does not apply")
    cli("select", "s3://b/t.csv", "--no-sign-request", "--request-payer").fails(2, "needs credentials")
    for arguments in (["s3://id:k3y/x@b/t.csv"], [OPTICAL, "-o", "s3://id:k3y@b/t.csv"]):
        done = cli("select", *arguments)
        done.fails(2, "s3://b/t.csv", "AWS_SECRET_ACCESS_KEY")
        assert "k3y" not in done.err


@pytest.fixture
def memory():
    system = fsspec.filesystem("memory")
    yield system
    system.rm("/tables", recursive=True)


@pytest.mark.parametrize("name", ["parts", "parts/*/*.parquet", "parts/a/0.parquet"])
def test_another_scheme_is_read_through_fsspec(cli, memory, name):
    skyjoin.select(OPTICAL, output="0.parquet")
    memory.put("0.parquet", "/tables/parts/a/0.parquet")
    expected = expected_lines(cli, "xmatch", "0.parquet", *SKY[2:])
    assert lines_of(cli("xmatch", f"memory://tables/{name}", *SKY[2:])) == expected


def test_a_file_of_another_scheme_that_changes_is_an_error(memory):
    memory.pipe("/tables/t.csv", b"n\n1\n")
    with skyjoin.select("memory://tables/t.csv", into="stream") as batches:
        memory.pipe("/tables/t.csv", b"n\n2\n")
        with pytest.raises((pa.ArrowException, skyjoin.InputError), match="changed while it was read"):
            batches.read_all()


def test_a_scheme_that_cannot_be_used_says_why(cli):
    fsspec.register_implementation("absent", "absent_package.FileSystem", True, "Install absent_package")
    cli("select", "absent://bucket/t.csv").fails(2, "Install absent_package")
    cli("select", "unheard://bucket/t.csv").fails(2, "unheard:// is not supported")
    cli("select", OPTICAL, "-o", "memory://tables/pairs").fails(2, "does not write to memory://")


@pytest.mark.parametrize(
    ("exception", "message"),
    [
        ("RetriableException", "Namenode is in startup mode"),
        ("StandbyException", "Operation category READ is not supported in state observer. Visit ..."),
        ("ObserverRetryOnActiveException", "Zero blocklocations for /t.csv"),
    ],
)
def test_the_next_namenode_is_tried(tmp_path, monkeypatch, exception, message):
    """Both answer for the root, so the first is taken for the active one."""
    status = {"type": "FILE", "pathSuffix": "", "length": 7, "modificationTime": 1}
    refusal = {"RemoteException": {"exception": exception, "message": message}}
    answers = f"""
        location = /webhdfs/v1/ {{ return 200 '{json.dumps({"FileStatus": status})}'; }}
        location /webhdfs/v1/t.csv {{ return %d '%s'; }}
    """
    with (
        nginx.serving(tmp_path, answers % (403, json.dumps(refusal))) as first,
        nginx.serving(
            tmp_path, answers % (200, json.dumps({"FileStatuses": {"FileStatus": [status]}}))
        ) as second,
    ):
        pair = {"fs.defaultFS": "hdfs://pair", "dfs.ha.namenodes.pair": "a,b"}
        for name, server in (("a", first), ("b", second)):
            pair[f"dfs.namenode.http-address.pair.{name}"] = f"{nginx.HOST}:{server.port}"
        settings.write_xml(tmp_path / "core-site.xml", pair)
        monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))
        monkeypatch.delenv("SKYJOIN_HADOOP_BIN", raising=False)
        assert [entry.size_bytes for entry in storage.files_under("hdfs:///t.csv")] == [7]
        assert [request.status for request in first.requests()] == [200, 403]
