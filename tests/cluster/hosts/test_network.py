"""The hosts are apart from each other and from the machine, and leave nothing behind."""

import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from minicluster.network import Network
from tests.support.hadoop import wait_for
from tests.support.real_data import REPOSITORY

MAKE_AND_WAIT = """
import pathlib, subprocess, sys
from minicluster.network import Network
(network := Network(pathlib.Path(sys.argv[1]), ["one"])).start([])
subprocess.run(network.command_on("one", ["sh", "-c", "setsid sleep 600 & echo started; wait"]))
"""


def state_of_the_machine():
    mounts = Path("/proc/self/mounts").read_text()
    return psutil.net_if_addrs(), Path("/etc/hosts").read_text(), Path("/proc/net/route").read_text(), mounts


@pytest.fixture
def network(tmp_path):
    before = state_of_the_machine()
    (shared := tmp_path / "shared").mkdir()
    network = Network(tmp_path / "hosts", ["one", "two"])
    try:
        network.start([shared])
        assert state_of_the_machine() == before
        yield network
    finally:
        network.stop()


def printed(network, host, script):
    return subprocess.check_output(network.command_on(host, ["bash", "-c", script]), text=True).split()


def test_each_host_has_its_own_name_address_and_folders(network, tmp_path):
    printed(network, "one", f"touch {tmp_path}/private {tmp_path}/shared/common")
    assert printed(network, "two", f"find {tmp_path} -type f -printf '%f '") == ["common"]
    assert network.seen_from_outside("one", tmp_path / "private").exists()
    for host, address in network.addresses.items():
        assert printed(network, host, "hostname; hostname -I")[:2] == [host, address]
        assert printed(network, host, "ip route | cut -d ' ' -f 1") == ["10.47.0.0/24"]


def test_a_host_that_is_cut_off_gives_no_answer_until_it_is_plugged_in(network):
    # Nothing listens there, so a host that can be reached refuses at once.
    knock = "timeout 2 bash -c ': </dev/tcp/two/7000' 2>&1 | grep -om1 refused; true"
    network.cut_off("two")
    assert printed(network, "one", knock) == []
    network.plug_in("two")
    assert wait_for(lambda: printed(network, "one", knock)) == ["refused"]


def test_the_hosts_end_with_a_maker_that_is_killed(tmp_path):
    command = [sys.executable, "-c", MAKE_AND_WAIT, tmp_path / "hosts"]
    with subprocess.Popen(command, cwd=REPOSITORY, stdout=subprocess.PIPE) as maker:
        assert maker.stdout.readline() == b"started\n"
        started = psutil.Process(maker.pid).children(recursive=True)
        maker.kill()
    assert len(started) >= 6
    wait_for(lambda: not any(map(is_alive, started)))


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
