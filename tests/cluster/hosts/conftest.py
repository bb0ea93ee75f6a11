"""`make test-hosts`: servers on four hosts and a driver on a fifth, all made of namespaces."""

import signal

import pytest

from minicluster import network
from minicluster.cluster import running
from minicluster.hosts import ClusterOfHosts
from tests.support.real_data import require


@pytest.fixture(scope="session", autouse=True)
def may_make_hosts():
    """The signals that would end this process at once are taken as Ctrl-C, so that its files are removed."""
    reason = network.why_impossible()
    require(reason is None, reason)
    numbers = (signal.SIGTERM, signal.SIGHUP)
    before = [signal.signal(number, signal.default_int_handler) for number in numbers]
    yield
    for number, handler in zip(numbers, before, strict=True):
        signal.signal(number, handler)


@pytest.fixture(scope="session")
def cluster(may_make_hosts):
    with running(ClusterOfHosts) as new:
        yield new
