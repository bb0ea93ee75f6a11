import os
import shutil
import sys
from collections import defaultdict
from pathlib import Path

import pytest

# Set before any AWS client can be made, so that none looks for real credentials or a real endpoint.
os.environ.update(
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
    SPARK_LOCAL_IP="127.0.0.1",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
)
# A test's Spark session lasts seconds, and Java's best compiler would take longer than it saves.
os.environ.setdefault("SPARK_SUBMIT_OPTS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup():
    from tests.support import deprecations

    deprecations.make_errors()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test under every tuning, or one marked `many_cases`, has two of its cases in `make test`."""
    cases = defaultdict(list)
    for item in items:
        has_many = "tuning" in getattr(item, "fixturenames", ()) or item.get_closest_marker("many_cases")
        if has_many and not item.get_closest_marker("slow"):
            cases[item.path, item.originalname].append(item)
    for own in cases.values():
        # These have tiles and a broadcast, and different values of the other parameters.
        quick = {own[0], own[len(own) // 2]}
        for item in own:
            if item not in quick:
                item.add_marker(pytest.mark.slow)


@pytest.fixture
def spilling(monkeypatch):
    """Small runs write their tables, plans and messages, as large ones do."""
    from skyjoin.runners import registry
    from skyjoin.runners.embedded import runner

    def run(self, job, splits, plain_run=runner.EmbeddedRunner.run):
        assert job.files()
        return plain_run(self, job, splits)

    monkeypatch.setattr(runner.EmbeddedRunner, "run", run)
    monkeypatch.setattr(runner, "_MOST_BYTES_HELD", 0)
    with_no_room = registry.RUNNERS["embedded"]._replace(room_for_tables_bytes=0)
    monkeypatch.setitem(registry.RUNNERS, "embedded", with_no_room)


@pytest.fixture(autouse=True)
def spilling_if_asked(request):
    if os.environ.get("SKYJOIN_TEST_SPILLING"):
        request.getfixturevalue("spilling")


@pytest.fixture(scope="session")
def s3():
    """A boto3 client of this test run's own moto server, which every other AWS client then uses too."""
    import boto3
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    os.environ["AWS_ENDPOINT_URL"] = endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    yield boto3.client("s3", endpoint_url=endpoint)
    server.stop()


@pytest.fixture(scope="session")
def web_server(tmp_path_factory):
    """This test run's own nginx."""
    from tests.support import nginx, real_data

    real_data.require(nginx.program(), "needs nginx")
    with nginx.serving(tmp_path_factory.mktemp("served")) as server:
        yield server


@pytest.fixture
def web(web_server):
    """That server, with an empty folder and an empty log."""
    shutil.rmtree(web_server.root)
    web_server.root.mkdir()
    web_server.requests()
    return web_server


@pytest.fixture
def cli(capfd, tmp_path, monkeypatch):
    """The `skyjoin` command, in an empty working folder."""
    from tests.support.command_line import CommandLine

    monkeypatch.chdir(tmp_path)
    return CommandLine(capfd)
