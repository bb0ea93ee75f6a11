"""Matches from HDFS to HDFS that cross a network, against brute force."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager

import pyarrow.csv
import pytest

from minicluster.hosts import DRIVER, WORKERS
from tests.support import brute_force, spark_driver
from tests.support.hadoop import python_behind, wait_for
from tests.support.runs import INFRARED, OPTICAL, head_of

RADIUS_ARCSEC, FEW_ROWS, LIMIT_S = 15, 300, 900
TILES = ("hdfs:///tmp/in/right.csv", "--tile-rows", "300")
BROADCAST = ("hdfs:///tmp/in/few.csv",)
ONE_TO_ONE = (*TILES, "--find", "one-to-one")
HADOOP = ("-r", "hadoop", "-Dmapreduce.job.maps=1")


def by_brute_force(find="all", right_rows=None):
    left, right = pyarrow.csv.read_csv(OPTICAL), pyarrow.csv.read_csv(INFRARED)[:right_rows]
    apart = brute_force.separations_arcsec(left, right)
    rows = brute_force.rows(apart <= RADIUS_ARCSEC, apart, find)
    assert len(rows) > 200
    return sorted(f"{left['id'][i]}\t{right['id'][j]}" for i, j, _ in rows)


def match(output, right, *options):
    common = ("--radius", str(RADIUS_ARCSEC), "--columns", "id_1,id_2", "--workers", "2")
    return ["xmatch", "hdfs:///tmp/in/left.csv", right, *common, *options, "-o", f"hdfs:///tmp/{output}"]


class Driver:
    """A shell on the driver's host."""

    def __init__(self, cluster):
        self.cluster = cluster

    def start(self, *command, **options):
        on_host = self.cluster.beside(DRIVER, ["env", f"--chdir={self.cluster.root}", *command])
        return subprocess.Popen(on_host, env=self.cluster.environment(), text=True, **options)

    def run(self, *command):
        process = self.start(*command, stdout=subprocess.PIPE)
        printed = process.communicate(timeout=LIMIT_S)[0]
        assert process.returncode == 0
        return printed

    def result_lines(self, output):
        listing = self.cluster.ask("namenode", f"webhdfs/v1/tmp/{output}", op="LISTSTATUS")
        names = [status["pathSuffix"] for status in listing["FileStatuses"]["FileStatus"]]
        assert "_SUCCESS" in names and all(name.startswith(("_", "part-")) for name in names), names
        return sorted(self.run("hadoop", "fs", "-cat", f"/tmp/{output}/part-*").splitlines())


def file_on(cluster, host, name):
    """Where this process finds a file of a host's own."""
    return cluster.network.seen_from_outside(host, cluster.root / name)


def applications(cluster):
    found = (cluster.ask("yarn", "ws/v1/cluster/apps")["apps"] or {}).get("app", [])
    return sorted(found, key=lambda application: application["id"])


def host_of_the_latest_master(cluster):
    return applications(cluster)[-1]["amHostHttpAddress"].partition(":")[0]


def history_of(cluster, application):
    job = application["id"].replace("application", "job")
    return cluster.ask("history", f"ws/v1/history/mapreduce/jobs/{job}")["job"]


@contextmanager
def cut_off(cluster, host):
    cluster.network.cut_off(host)
    try:
        yield
    finally:
        cluster.network.plug_in(host)
        cluster.wait_until_whole()


@pytest.fixture(scope="module")
def driver(cluster):
    (inputs := file_on(cluster, DRIVER, "in")).mkdir()
    shutil.copy(OPTICAL, inputs / "left.csv")
    shutil.copy(INFRARED, inputs / "right.csv")
    (inputs / "few.csv").write_bytes(head_of(INFRARED, 1 + FEW_ROWS))
    driver = Driver(cluster)
    # Two blocks to a catalog, each on two of the three workers.
    driver.run("hadoop", "fs", "-Ddfs.blocksize=49152", "-put", "in", "/tmp/in")
    return driver


class TestOnHadoop:
    def test_a_broadcast(self, driver, cluster):
        driver.run("skyjoin", *match("broadcast", *BROADCAST, *HADOOP))
        assert driver.result_lines("broadcast") == by_brute_force(right_rows=FEW_ROWS)
        assert history_of(cluster, applications(cluster)[-1])["reducesTotal"] == 0

    def test_one_to_one(self, driver):
        driver.run("skyjoin", *match("one-to-one", *ONE_TO_ONE, *HADOOP))
        assert driver.result_lines("one-to-one") == by_brute_force("one-to-one")

    def test_tiles_though_a_worker_is_cut_off_after_it_has_written_its_part(self, driver, cluster):
        script = f"""
            task || exit
            [[ $attempt == r_*_0 && $* == *step-num=0* ]] || exit 0
            touch {cluster.root}/signs/written
            until [[ -e {cluster.root}/signs/go ]]; do sleep 0.1; done
        """
        signs = {host: file_on(cluster, host, "signs") for host in WORKERS}
        for folder in signs.values():
            folder.mkdir()
            folder.chmod(0o777)
            python_behind(script, cluster, folder)

        def hosts_that_have_written():
            assert run.poll() is None
            return {host for host in WORKERS if (signs[host] / "written").exists()}

        python = ("--python-bin", f"{cluster.root}/signs/python")
        run = driver.start("skyjoin", *match("tiles", *TILES, *HADOOP, *python))
        wait_for(lambda: len(hosts_that_have_written()) == 2, LIMIT_S)
        first_step = applications(cluster)[-1]
        with cut_off(cluster, min(hosts_that_have_written() - {host_of_the_latest_master(cluster)})):
            for folder in signs.values():
                (folder / "go").touch()
            assert run.wait(LIMIT_S) == 0
        assert driver.result_lines("tiles") == by_brute_force()
        job = history_of(cluster, first_step)
        assert job["killedReduceAttempts"] + job["failedReduceAttempts"] >= 1


class Session:
    """One Spark application on YARN, since starting it costs more than these matches do."""

    def __init__(self, process, commands):
        self._process, self._commands = process, commands
        self.wait_for(lambda news: "application" in news)

    def send(self, command):
        self._commands.write(json.dumps([*command, "-r", "spark"]).encode() + b"\n")

    def wait_for(self, is_wanted):
        all_news = (json.loads(line) for line in self._process.stdout if line.startswith("{"))
        return next(news for news in all_news if is_wanted(news) or "code" in news)

    def hosts_at_the_end(self):
        """Those of the executors and the driver, once the command has succeeded."""
        last = self.wait_for(lambda news: False)
        assert last["code"] == 0
        return set(last["hosts"])


@pytest.fixture(scope="class")
def spark(driver, cluster):
    shutil.copy(spark_driver.__file__, file_on(cluster, DRIVER, "spark_driver.py"))
    # A worker has room for one such executor.
    executors = ("--num-executors", "2", "--conf", "spark.executor.memoryOverhead=2g")
    quiet = ("--conf", "spark.ui.enabled=false", "--conf", "spark.log.level=WARN")
    command = ("spark-submit", "--master", "yarn", *executors, *quiet, "spark_driver.py", "commands")
    limited = ("timeout", str(2 * LIMIT_S), *command)
    os.mkfifo(pipe := file_on(cluster, DRIVER, "commands"))
    # Opened for reading too, the pipe does not wait for a reader that may never come.
    with driver.start(*limited, stdout=subprocess.PIPE) as process, pipe.open("r+b", 0) as commands:
        yield Session(process, commands)
        commands.close()
        process.communicate()


class TestOnSpark:
    def test_a_broadcast(self, driver, spark):
        spark.send(match("spark-broadcast", *BROADCAST))
        spark.hosts_at_the_end()
        assert driver.result_lines("spark-broadcast") == by_brute_force(right_rows=FEW_ROWS)

    def test_tiles(self, driver, spark):
        spark.send(match("spark-tiles", *TILES))
        assert len(spark.hosts_at_the_end() & set(WORKERS)) == 2
        assert driver.result_lines("spark-tiles") == by_brute_force()

    def test_one_to_one_though_a_worker_is_cut_off_in_the_shuffle(self, driver, cluster, spark):
        others = set(WORKERS) - {host_of_the_latest_master(cluster)}
        spark.send(match("spark-one-to-one", *ONE_TO_ONE))
        busy = spark.wait_for(lambda news: others & set(news.get("busy", ())))["busy"]
        with cut_off(cluster, lost := min(others & set(busy))):
            assert lost not in spark.hosts_at_the_end()
        assert driver.result_lines("spark-one-to-one") == by_brute_force("one-to-one")
