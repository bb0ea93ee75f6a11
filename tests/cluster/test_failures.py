"""What a cluster does to a job, and what the user is told when the job cannot go on."""

import getpass
import os
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from tests.support.hadoop import wait_for
from tests.support.real_data import require
from tests.support.runs import INFRARED, OPTICAL, SKY, expected_lines, head_of, with_bad_rows

TILED = ("-r", "hadoop", "--workers", "2", "--tile-rows", "300")
ONE_ATTEMPT = ("-r", "hadoop", "--workers", 1, "--tile-rows", 500, "-Dmapreduce.map.maxattempts=1")


@pytest.fixture
def command(hadoop):
    inputs = hadoop.write("left.csv", OPTICAL.read_bytes()), hadoop.write("right.csv", INFRARED.read_bytes())
    return ["xmatch", *inputs, *SKY[3:], *TILED, "-o", hadoop.uri("pairs")]


def test_servers_and_tasks_listen_on_loopback_and_tasks_are_another_user(
    cli, hadoop, public, command, start_driver
):
    require(os.getuid() == 0, "only root can start servers as other users")
    private = Path(cli.file("private.csv", "")).absolute()
    script = f"(id -un; cat {private}) >{public}/new 2>&1; mv {public}/new {public}/seen; sleep 300"
    driver = start_driver(*command, "--python-bin", hadoop.python(public, script))
    wait_for((public / "seen").exists)
    sockets = [socket for process in hadoop.cluster.processes() for socket in process.net_connections()]
    driver.terminate()
    assert driver.wait() == 128 + signal.SIGTERM
    user, reading = (public / "seen").read_text().splitlines()[:2]
    assert user != getpass.getuser() and reading.endswith("Permission denied")
    listening = [socket.laddr.ip for socket in sockets if socket.status == psutil.CONN_LISTEN]
    # Spark's sockets give the same address in IPv6's notation.
    assert len(listening) > 30 and set(listening) <= {"127.0.0.1", "::ffff:127.0.0.1"}


def test_every_task_fails_once_after_its_work(cli, hadoop, public, command):
    python = hadoop.python(public, "task && [[ $attempt != *_0 ]]")
    done = cli(*command, "--python-bin", python)
    assert done.code == 0, done.err
    expected = expected_lines(cli, *SKY)
    assert sorted(hadoop.result_lines("pairs")) == expected and f"{len(expected):,} pairs" in done.err
    first = hadoop.jobs()[0]
    assert first["failedMapAttempts"] >= 2 and first["failedReduceAttempts"] == 2


def test_a_speculative_attempt_overtakes_a_slow_one(cli, hadoop, public, command):
    script = f"""
        [[ $attempt == r_000000_0 && $* == *step-num=0* ]] || {{ task; exit; }}
        touch {public}/slow; sleep 300
    """
    eager = (
        "-Dmapreduce.reduce.speculative=true",
        "-Dmapreduce.job.speculative.retry-after-no-speculate=200",
    )
    # Hadoop judges a task by the share of its input that it has taken, which must be more than a pipe holds.
    header, _, rows = OPTICAL.read_bytes().partition(b"\n")
    command[1] = hadoop.write("many.csv", header + b"\n" + rows * 30)
    done = cli(*command, "--python-bin", hadoop.python(public, script), *eager, "--tile-rows", 5000)
    assert done.code == 0, done.err
    assert sorted(hadoop.result_lines("pairs")) == sorted(expected_lines(cli, *SKY) * 30)
    first = hadoop.jobs()[0]
    assert (
        (public / "slow").exists()
        and first["killedReduceAttempts"] >= 1
        and not first["failedReduceAttempts"]
    )


def test_a_nodemanager_and_a_datanode_are_lost_in_mid_job(cli, hadoop, public, command, start_driver):
    cluster = hadoop.cluster
    script = f"""
        [[ $attempt == r_* ]] && touch {public}/$NM_PORT && until [[ -e {public}/go ]]; do sleep 0.1; done
        task
    """
    driver = start_driver(*command, "--python-bin", hadoop.python(public, script))
    wait_for(lambda: len(list(public.glob("[0-9]*"))) == 2)
    [application] = hadoop.applications()
    master_is_on_1 = application["amHostHttpAddress"].endswith(f":{cluster.ports['nodemanager-1-web']}")
    lost = ["nodemanager-2" if master_is_on_1 else "nodemanager-1", "datanode-1"]
    try:
        for server in lost:
            cluster.kill(server)
        (public / "go").touch()
        assert driver.wait(300) == 0
    finally:
        driver.terminate()
        for server in lost:
            cluster.start(server)
        cluster.wait_until_whole()
    assert sorted(hadoop.result_lines("pairs")) == expected_lines(cli, *SKY)
    first = hadoop.jobs()[0]
    assert first["killedReduceAttempts"] + first["failedReduceAttempts"] >= 1


def test_ctrl_c_kills_the_job_and_takes_back_its_parts(hadoop, public, command, start_driver):
    script = f"task; [[ $attempt == r_* ]] && touch {public}/written && sleep 300; true"
    driver = start_driver(*command, "--python-bin", hadoop.python(public, script), stderr=subprocess.PIPE)
    wait_for((public / "written").exists)
    assert hadoop.names_in("pairs")
    os.killpg(driver.pid, signal.SIGINT)
    assert "Traceback" not in driver.communicate(timeout=90)[1] and driver.returncode
    wait_for(lambda: [one["finalStatus"] for one in hadoop.applications()] == ["KILLED"], 60)
    assert hadoop.names_in("pairs") == []


@pytest.mark.parametrize("lost", ["terminal", "client"])
@pytest.mark.usefixtures("small_jobs")
def test_a_job_does_not_outlive_its_terminal_or_hadoop_s_client(hadoop, public, command, start_driver, lost):
    driver = start_driver(
        *command, "--python-bin", hadoop.python(public, f"touch {public}/started; sleep 300")
    )
    wait_for((public / "started").exists)
    if lost == "terminal":
        driver.send_signal(signal.SIGHUP)
    else:
        [client] = psutil.Process(driver.pid).children()
        client.terminate()
    assert driver.wait(90)
    wait_for(lambda: [one["finalStatus"] for one in hadoop.applications()] == ["KILLED"], 60)


def test_a_malformed_row_reaches_the_terminal(cli, hadoop):
    left = cli.file("left.csv", with_bad_rows(OPTICAL, 1777))
    done = cli("xmatch", left, "--radius", 1, *ONE_ATTEMPT, "-o", hadoop.uri("pairs"))
    done.fails(1, "left.csv, line 1777", "'east'", "--rejects")
    assert hadoop.names_in("pairs") == []


def test_a_node_with_no_skyjoin_is_named_as_the_cause(cli, hadoop):
    python = hadoop.cluster.conda / "bin/python"
    done = cli(
        "xmatch", OPTICAL, "--radius", 1, *ONE_ATTEMPT, "--python-bin", python, "-o", hadoop.uri("pairs")
    )
    done.fails(1, "The tile+join step failed", "No module named 'skyjoin'", "yarn logs -applicationId")
    assert len(done.err.splitlines()) == 2 and hadoop.names_in("pairs") == []


def test_a_task_that_yarn_kills_for_its_memory_says_so(cli, hadoop):
    small = ("-Dmapreduce.map.memory.mb=256", "-Dmapreduce.map.maxattempts=2")
    right = cli.file("right.csv", head_of(INFRARED, 100))
    done = cli("xmatch", OPTICAL, right, "--radius", 1, *ONE_ATTEMPT[:4], *small, "-o", hadoop.uri("pairs"))
    done.fails(1, "YARN killed a task", "memory limit", "mapreduce.map.memory.mb")
    assert len(done.err.splitlines()) == 2 and hadoop.names_in("pairs") == []


def test_a_task_that_may_not_write_to_s3_says_so(cli, hadoop, bucket):
    right = cli.file("right.csv", head_of(INFRARED, 100))
    how = (*ONE_ATTEMPT[:4], ONE_ATTEMPT[-1], "--cmdenv", "AWS_SECRET_ACCESS_KEY=wrong")
    done = cli("xmatch", OPTICAL, right, "--radius", 15, *how, "-o", bucket.uri("pairs"))
    done.fails(1, "Task ", "SignatureDoesNotMatch")
    assert bucket.keys() == []


def test_an_output_that_cannot_be_written_is_refused_before_any_job(cli, hadoop, bucket, monkeypatch):
    def refused(output, *phrases):
        for runner in ("embedded", "hadoop"):
            cli(*SKY, "-r", runner, "-o", output).fails(1, f"Cannot write {output}", *phrases)

    refused(hadoop.uri("a:b"))
    monkeypatch.setenv("HADOOP_USER_NAME", "stranger")
    refused(hadoop.uri("pairs"), "Permission denied")
    refused("hdfs:///pairs", "Permission denied")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    refused(bucket.uri("pairs"), "SignatureDoesNotMatch")
    assert hadoop.applications() == []
