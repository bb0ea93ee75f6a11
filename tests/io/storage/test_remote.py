"""Remote files, with no cluster: what they cost in requests, and how they fail."""

import gzip
import io
import socket
import threading
from unittest import mock
from urllib.parse import urlsplit

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from minicluster import settings
from minicluster.relay import CUT, relaying
from skyjoin.errors import UsageError
from skyjoin.io import parquet, storage, workspace
from skyjoin.io.contract import ReadOptions
from skyjoin.io.sources import read_ahead, reading
from skyjoin.io.sources.cuts import splits_of
from skyjoin.io.sources.opening import open_source
from skyjoin.io.storage import hadoop_settings
from tests.support.bucket import Bucket
from tests.support.hadoop import parquet_of
from tests.support.runs import INFRARED, OPTICAL, SKY, expected_lines, lines_of


@pytest.fixture
def bucket(s3):
    return Bucket(s3)


@pytest.fixture
def relay(s3, monkeypatch):
    with relaying(urlsplit(s3.meta.endpoint_url).port) as found:
        monkeypatch.setenv("AWS_ENDPOINT_URL", found.url)
        yield found


@pytest.mark.parametrize("name", ["parts", "parts/*.csv"])
@pytest.mark.slow
def test_opening_a_part_takes_one_request(cli, bucket, relay, name):
    header, *rows = OPTICAL.read_bytes().splitlines(keepends=True)
    for number in range(40):
        bucket.write(f"parts/{number:02}.csv", header + b"".join(rows[number::40]))
    command = ("xmatch", bucket.uri(name), INFRARED, *SKY[3:], "--workers", 1)
    assert cli(*command, "--tile-rows", 500, "--explain").code == 0
    # The sample takes a few more.
    assert 40 <= len(relay.seen) < 55
    assert lines_of(cli(*command)) == expected_lines(cli, *SKY)


def test_a_large_compressed_object_comes_in_megabytes(bucket, relay):
    content = np.random.default_rng(0).bytes(20_000_000)
    with storage.open_stream(bucket.write("large.gz", gzip.compress(content, 0)), "gzip") as stream:
        assert b"".join(iter(lambda: stream.read(50_000), b"")) == content
    assert len(relay.seen) <= 6


def test_parquet_s_column_chunks_come_together_and_others_stay(bucket, relay):
    random = np.random.default_rng(0)
    narrow = {f"c{number}": random.random(20_000) for number in range(50)}
    table = pa.table(narrow | {"wide": [random.bytes(600) for _ in range(20_000)]})
    pq.write_table(table, file := io.BytesIO(), row_group_size=5000)
    batches = parquet.read(
        bucket.write("t.parquet", file.getvalue()), 0, range(6000, 14_000), [*narrow], 10**5
    )
    assert pa.Table.from_batches(batches).equals(table.select([*narrow])[6000:14_000])
    assert len(relay.seen) <= 5 and sum(exchange.answer_bytes for exchange in relay.seen) < 6_000_000


def test_any_reads_of_a_remote_file_equal_those_of_its_bytes(bucket):
    random = np.random.default_rng(0)
    content = random.bytes(500_000)
    with storage.open_file(bucket.write("file", content)) as file:
        file.seek(600_000)
        assert file.read(10) == b""
        storage.prefetch(file, [(100_000, 150_000), (450_000, 700_000)])
        for start, count in zip(random.integers(0, 510_000, 40), random.geometric(2e-5, 40), strict=True):
            assert file.read_at(count, start) == content[start : start + count]


def test_passing_faults_are_retried(bucket, relay, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    uri = bucket.write("file", content := bytes(range(256)) * 100)
    relay.faults += [503, 500, CUT, 502, 504, CUT]
    assert storage.read_bytes(uri) == content and not relay.faults
    relay.faults += [503] * 20
    with pytest.raises(OSError, match=f"{uri}.*503"):
        storage.read_bytes(uri)


def test_an_object_that_is_replaced_while_it_is_read_is_an_error(bucket):
    with storage.open_file(bucket.write("file", b"a" * 500_000)) as file:
        assert file.read(1) == b"a"
        bucket.write("file", b"b" * 500_000)
        with pytest.raises(OSError, match="changed while it was read"):
            file.read_at(1, 400_000)


@pytest.mark.many_cases
@pytest.mark.parametrize("runner", ["embedded", "inline"])
@pytest.mark.parametrize(("suffix", "codec"), [(".gz", "gzip"), (".bz2", "bz2"), (".zst", "zstd")])
def test_a_folder_named_as_a_compressed_file_has_compressed_parts(cli, bucket, suffix, codec, runner):
    folder = f"pairs.tsv{suffix}"
    assert cli(*SKY, "-o", bucket.uri(folder), "-r", runner).code == 0
    keys = bucket.keys(f"{folder}/part-")
    assert all(key.endswith(f".tsv{suffix}") for key in keys)
    text = b"".join(pa.input_stream(pa.py_buffer(bucket.read(key)), codec).read() for key in keys)
    assert sorted(text.decode().splitlines()) == expected_lines(cli, *SKY)
    assert lines_of(cli("select", bucket.uri(folder))) == expected_lines(cli, *SKY)


def test_a_folder_of_parquet_is_not_compressed_again(cli):
    cli(*SKY, "-o", "pairs.parquet.gz/").fails(2, "compressed already")


def test_a_task_fetches_its_small_parts_side_by_side(cli, bucket, monkeypatch):
    header, *rows = OPTICAL.read_bytes().splitlines(keepends=True)
    for number in range(4):
        bucket.write(f"parts/{number}.csv", header + b"".join(rows[500 * number :][:500]))
    all_started = threading.Barrier(4, timeout=60)

    def read_split(*arguments):
        all_started.wait()
        return reading.read_split(*arguments)

    monkeypatch.setattr(read_ahead, "read_split", read_split)
    with mock.patch.object(all_started, "wait", wraps=all_started.wait) as wait:
        assert cli("select", bucket.uri("parts")).out == cli("select", OPTICAL).out
    assert wait.call_count == 4


@pytest.mark.parametrize(("column", "is_read_ahead"), [("c0", True), ("spectrum", False)])
def test_a_heavy_column_among_many_is_not_read_ahead(bucket, column, is_read_ahead):
    spectra = [np.random.default_rng(row).bytes(1000) for row in range(100)]
    table = pa.table({"spectrum": spectra} | {f"c{n}": np.arange(100, dtype=np.int8) for n in range(40)})
    for name in "ab":
        bucket.write(f"parts/{name}.parquet", parquet_of(table))
    with workspace.opened(None) as space:
        source = open_source(bucket.uri("parts"), ReadOptions(), space)
        splits = list(splits_of(source, 0, 10**9))
        blocks = list(read_ahead.blocks_of([source], {0: [column]}, splits, 50_000))
    assert [found is not None for found in blocks] == [is_read_ahead] * 2


def test_a_user_who_may_not_delete_can_write_a_folder(cli, bucket, monkeypatch):
    def refuse(storage, uris):
        raise PermissionError(uris[0])

    monkeypatch.setattr("skyjoin.io.storage.s3.S3.remove", refuse)
    cli(*SKY, "--where1", "nothing > 1", "-o", bucket.uri("pairs")).fails(2, "nothing")
    assert cli(*SKY, "-o", bucket.uri("pairs")).code == 0
    assert sorted(bucket.result_lines("pairs")) == expected_lines(cli, *SKY)


def test_a_server_that_is_down_is_named(cli, s3, monkeypatch):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{unheard.getsockname()[1]}")
        monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
        cli(*SKY, "-o", "s3://b/pairs").fails(1, "Cannot write s3://b/pairs", "Could not connect")
        cli("xmatch", "s3://b/left.csv", "--radius", 1).fails(1, "s3://b/left.csv", "Could not connect")
        cli("emr-steps", *SKY, "-o", "s3://b/pairs", "--code", "s3://b/code").fails(1, "Could not connect")


@pytest.mark.parametrize(
    ("given", "authority", "expected"),
    [
        ({}, "", ["http://127.0.0.1:9870", "http://127.0.0.1:50070"]),
        ({"dfs.namenode.http-address": "0.0.0.0:1"}, "localhost", ["http://localhost:1"]),
        ({"dfs.namenode.https-address": "web:2", "dfs.http.policy": "HTTPS_ONLY"}, "", ["https://web:2"]),
        ({"dfs.namenode.http-address": "web:1"}, "127.0.0.1:9000", []),
        ({"fs.defaultFS": "s3a://bucket"}, "", []),
        ({"dfs.namenode.http-address": "web:${port}"}, "", []),
        (
            {"fs.defaultFS": "hdfs://pair", "dfs.ha.namenodes.pair": "a, b"}
            | {"dfs.namenode.http-address.pair.a": "a:1", "dfs.namenode.http-address.pair.b": "b:1"},
            "",
            ["http://a:1", "http://b:1"],
        ),
    ],
)
def test_only_the_namenodes_of_the_named_cluster_are_tried(tmp_path, given, authority, expected):
    settings.write_xml(tmp_path / "core-site.xml", {"fs.defaultFS": "hdfs://127.0.0.1:8020/"} | given)
    assert hadoop_settings.web_addresses(tmp_path, authority) == expected


def test_a_download_by_the_command_that_breaks_off_is_an_error(tmp_path, monkeypatch):
    (command := tmp_path / "hadoop").write_text("#!/bin/sh\necho half; echo 'cat: No block' >&2; exit 1\n")
    command.chmod(0o755)
    monkeypatch.setenv("SKYJOIN_HADOOP_BIN", str(command))
    with pytest.raises(OSError, match="No block"):
        storage.read_bytes("hdfs:///file")


def test_a_missing_hadoop_says_what_to_set(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("SKYJOIN_HADOOP_BIN", str(tmp_path / "none"))
    with pytest.raises(UsageError, match="HADOOP_HOME"):
        storage.read_bytes("hdfs:///file")
    cli(*SKY, "-r", "hadoop", "--no-conf", "--hadoop-bin", "./hadoop").fails(2, "HADOOP_HOME", "--hadoop-bin")
