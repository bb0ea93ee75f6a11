"""One cluster for all these tests: a new one or, after `. .cluster/env`, the one of `make cluster`."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import boto3
import pytest
from pyspark.sql import SparkSession

from minicluster import installing, settings
from minicluster.cluster import Cluster, running
from minicluster.relay import relaying
from tests.support.bucket import Bucket
from tests.support.hadoop import Hadoop


@pytest.fixture(scope="session")
def cluster():
    if root := os.environ.get("MINICLUSTER"):
        installing.install_skyjoin(found := Cluster(Path(root)))
        yield found
        return
    with running() as new:
        yield new


@pytest.fixture
def hadoop(cluster, monkeypatch):
    """Points this process and its children at the cluster. A test must leave no job and no temporary file."""
    monkeypatch.delenv("SKYJOIN_HADOOP_BIN", raising=False)
    for name, value in cluster.environment().items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", os.environ["AWS_ENDPOINT_URL"])
    found = Hadoop(cluster)
    before = found.temporary_folders()
    yield found
    assert found.temporary_folders() == before
    found.wait_until_idle()


@pytest.fixture
def small_jobs(hadoop, monkeypatch):
    """Each job runs in one JVM, which halves its cost. It is for tests that are not about containers."""
    monkeypatch.setenv("HADOOP_CONF_DIR", str(settings.for_small_jobs(hadoop.cluster)))


@pytest.fixture(scope="session")
def session(cluster):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in cluster.environment().items():
            patch.setenv(name, value)
        settings = {
            "spark.ui.enabled": "false",
            "spark.log.level": "OFF",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.session.timeZone": "UTC",
        }
        found = SparkSession.builder.master(cluster.spark_url).config(map=settings).getOrCreate()
    yield found
    found.stop()


@pytest.fixture
def spark(hadoop, session):
    """A caller's session, which a run must leave as it was."""
    before, context = session.conf.getAll, session.sparkContext
    yield session
    assert session.conf.getAll == before and session.range(3).count() == 3
    assert not (context._jsc.getPersistentRDDs() or context.listFiles or context.getJobTags())


@pytest.fixture
def start_driver(hadoop):
    """Starts `skyjoin` as a terminal would, even where the tests were started with Ctrl-C ignored."""
    started = []

    def start(*arguments, **options):
        command = ["env", "--default-signal=INT,HUP", "skyjoin", *map(str, arguments)]
        started.append(subprocess.Popen(command, start_new_session=True, text=True, **options))
        return started[-1]

    yield start
    for driver in started:
        driver.terminate()
        driver.wait()


@pytest.fixture
def bucket(hadoop):
    return Bucket(boto3.Session().client("s3"))


@pytest.fixture
def public(cluster):
    """A folder that tasks can read and write."""
    folder = Path(tempfile.mkdtemp(dir=cluster.root))
    folder.chmod(0o777)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def hdfs_relay(hadoop, cluster, tmp_path, monkeypatch):
    """What this process asks of WebHDFS. Tasks go round it."""
    with relaying(cluster.ports["namenode-web"]) as relay:
        monkeypatch.setenv("HADOOP_CONF_DIR", str(settings.through(cluster, relay.port, tmp_path / "conf")))
        yield relay
