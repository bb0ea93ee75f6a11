"""`hdfs://` by WebHDFS, and by the `hadoop` command where that is out of reach."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from minicluster import settings
from minicluster.relay import CUT
from skyjoin.io import storage
from tests.support.runs import INFRARED, OPTICAL, SKY, expected_lines, lines_of

NOT_DELETED = "echo 'rm: part: Input/output error'"


@pytest.fixture
def by_command(hadoop, monkeypatch):
    monkeypatch.setenv("SKYJOIN_HADOOP_BIN", "hadoop")
    return hadoop


@pytest.fixture
def fail_commands(hadoop, tmp_path, monkeypatch):
    """Each named `hadoop fs` command runs a script in its place, and fails."""

    def fail(**scripts):
        cases = " ".join(f"-{name}) ({script}) >&2; exit 1;;" for name, script in scripts.items())
        (command := tmp_path / "failing").write_text(
            f'#!/bin/sh\ncase $2 in {cases} esac; exec hadoop "$@"\n'
        )
        command.chmod(0o755)
        monkeypatch.setenv("SKYJOIN_HADOOP_BIN", str(command))

    return fail


@pytest.fixture(params=["hadoop", "by_command"])
def hdfs(request):
    found = request.getfixturevalue(request.param)
    assert storage.is_seekable(found.uri("")) == (request.param == "hadoop")
    return found


def test_a_name_is_never_taken_for_a_glob_or_a_url(hdfs, tmp_path):
    name = "new [1]/{é,b} 100%*+;#?=&.txt"
    hdfs.write("new 1/b 100%.txt", b"other")
    (tmp_path / "file").write_text("0123456789")
    storage.put(tmp_path / "file", uri := hdfs.uri(name))
    assert hdfs.names_in("new [1]") == [name.partition("/")[2]]
    with storage.open_file(uri) as file:
        assert (file.size(), file.read_at(3, 5), file.read_at(3, 9)) == (10, b"567", b"9")
    assert [entry.uri for entry in storage.files_under(hdfs.uri("new [1]"))] == [uri]


def test_a_folder_lists_its_files_with_sizes_and_exact_times(hdfs):
    for name in ("a", "sub/b c"):
        hdfs.write(f"in/{name}", name.encode())
    folder = f"hdfs://{hdfs.cluster.address('namenode')}{hdfs.folder}/in"
    assert [entry[:3] for entry in storage.files_under(f"{folder}/")] == [
        (f"{folder}/{name}", len(name), hdfs.status(f"in/{name}")["modificationTime"] * 10**6)
        for name in ("a", "sub/b c")
    ]


def test_only_the_named_files_are_removed(hdfs):
    for name in ("a*", "ab"):
        hdfs.write(f"out/{name}", b"x")
    storage.remove([hdfs.uri("out/a*"), hdfs.uri("out/gone")])
    assert hdfs.names_in("out") == ["ab"]


def test_a_missing_file_is_not_an_empty_one(hdfs):
    assert storage.files_under(hdfs.uri("none[1]")) == []
    with pytest.raises(FileNotFoundError, match=hdfs.uri("none")):
        storage.read_bytes(hdfs.uri("none"))
    assert storage.read_bytes(hdfs.write("empty", b"")) == b""


def test_two_attempts_may_replace_one_file_at_once(hdfs, tmp_path):
    uri = hdfs.write("out/part", b"old")
    for name in "ab":
        (tmp_path / name).write_text(name * 100_000)
    with ThreadPoolExecutor() as pool:
        list(pool.map(storage.put, [tmp_path / "a", tmp_path / "b"], [uri] * 2))
    assert hdfs.read("out/part") in (b"a" * 100_000, b"b" * 100_000)
    assert hdfs.names_in("out") == ["part"]


def test_a_folder_of_parts_starts_no_jvm(cli, hadoop, monkeypatch):
    header, *rows = OPTICAL.read_bytes().splitlines(keepends=True)
    for number in range(20):
        hadoop.write(f"in/{number:02}.csv", header + b"".join(rows[number::20]))
    monkeypatch.delattr(subprocess, "Popen")
    done = cli("xmatch", hadoop.uri("in"), INFRARED, *SKY[3:], "--workers", 1)
    assert lines_of(done) == expected_lines(cli, *SKY, "--workers", 1)


def test_a_datanode_s_error_or_half_an_answer_is_never_taken_for_data(hadoop, hdfs_relay):
    uri = hadoop.write("file", content := bytes(range(256)) * 200)
    hdfs_relay.faults += [500, CUT]
    assert storage.read_bytes(uri) == content and not hdfs_relay.faults


def test_a_standby_or_lost_namenode_is_passed_over(hadoop, tmp_path, monkeypatch):
    cluster = hadoop.cluster
    # Another web server stands for the NameNode that does not serve.
    pair = {
        "dfs.ha.namenodes.pair": "a,b",
        "dfs.namenode.http-address.pair.a": cluster.address("history-web"),
    }
    pair["dfs.namenode.http-address.pair.b"] = cluster.address("namenode-web")
    settings.write_xml(tmp_path / "hdfs-site.xml", pair)
    monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))
    hadoop.write("file", b"content")
    assert storage.read_bytes(f"hdfs://pair{hadoop.folder}/file") == b"content"


def test_the_command_leaves_the_file_of_an_earlier_attempt_alone(by_command, tmp_path):
    (tmp_path / "part").write_text("same")
    uri = by_command.write("part", b"same")
    before = by_command.status("part")["fileId"]
    storage.put(tmp_path / "part", uri)
    assert by_command.status("part")["fileId"] == before


def test_a_file_that_another_attempt_deletes_first_is_no_failure(hadoop, tmp_path, fail_commands):
    fail_commands(cat="echo 'cat: File does not exist'", rm=f'hadoop "$@"; {NOT_DELETED}')
    (tmp_path / "part").write_text("new")
    storage.put(tmp_path / "part", uri := hadoop.write("out/part", b"old"))
    assert (hadoop.names_in("out"), hadoop.read("out/part")) == (["part"], b"new")
    storage.remove([uri])
    assert hadoop.names_in("out") == []


def test_a_file_that_the_command_cannot_delete_is_a_failure(hadoop, tmp_path, fail_commands):
    fail_commands(rm=NOT_DELETED)
    (tmp_path / "part").write_text("newer")
    with pytest.raises(OSError, match="File exists"):
        storage.put(tmp_path / "part", uri := hadoop.write("part", b"old"))
    with pytest.raises(OSError, match="Input/output error"):
        storage.remove([uri])


def test_a_failed_upload_by_the_command_keeps_the_old_file(hadoop, tmp_path, fail_commands):
    fail_commands(put='head -c 2 | hadoop "$@"')
    (tmp_path / "part").write_text("newer")
    with pytest.raises(OSError, match="hadoop fs failed"):
        storage.put(tmp_path / "part", hadoop.write("out/part", b"old"))
    assert (hadoop.names_in("out"), hadoop.read("out/part")) == (["part"], b"old")


def test_closing_early_stops_the_command(by_command):
    uri, before = by_command.write("big", b"x" * 2_000_000), set(psutil.Process().children())
    with storage.open_stream(uri) as stream:
        assert stream.read(3) == b"xxx"
        assert set(psutil.Process().children()) - before
    assert not set(psutil.Process().children()) - before
