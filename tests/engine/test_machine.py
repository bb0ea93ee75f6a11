from functools import partial
from types import SimpleNamespace

import pytest

from skyjoin.engine import machine
from skyjoin.engine.budget import Budget

GB = 10**9
V2 = "30 20 0:26 / {top} rw shared:4 - cgroup2 cgroup2 rw\n"
V1 = (
    "31 20 0:27 /docker/1 {top}/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
    "32 20 0:28 /docker/1 {top}/memory rw - cgroup cgroup rw,memory\n"
)
IN_V1 = "4:memory:/docker/1\n2:cpu,cpuacct:/docker/1\n0::/\n"


@pytest.fixture
def host(tmp_path, monkeypatch):
    """Puts the process in a cgroup, on a host with 64 cores and 256 GB."""
    monkeypatch.delenv("NWORKERS", raising=False)
    monkeypatch.setattr(machine, "_PROCESS", tmp_path)
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: set(range(64)), raising=False)
    monkeypatch.setattr("os.sysconf", {"SC_PHYS_PAGES": 256 * GB // 4000, "SC_PAGE_SIZE": 4000}.get)

    def limit(cgroup, mounts, files):
        for name, content in {"cgroup": cgroup, "mountinfo": mounts.format(top=tmp_path), **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(str(content))

    machine._limits_in_second.cache_clear()
    yield limit
    machine._limits_in_second.cache_clear()


def v1_files(quota_us, memory_bytes):
    cpu = {"cpu/cpu.cfs_quota_us": quota_us, "cpu/cpu.cfs_period_us": 100_000}
    return cpu | {"memory/memory.limit_in_bytes": memory_bytes}


@pytest.mark.parametrize(
    ("cgroup", "mounts", "files", "cores", "memory_gb"),
    [
        ("0::/\n", V2, {"cpu.max": "200000 100000", "memory.max": 2 * GB}, 2, 2),
        ("0::/\n", V2, {"cpu.max": "max 100000", "memory.max": "max"}, 64, 256),
        ("0::/job/step\n", V2, {"job/cpu.max": "50000 100000", "job/step/memory.high": 3 * GB}, 1, 3),
        (IN_V1, V1, v1_files(250_000, 2 * GB), 3, 2),
        (IN_V1, V1, v1_files(-1, 2**63 - 4096), 64, 256),
        ("", "", {}, 64, 256),
    ],
)
def test_the_limits_are_the_cgroups(host, cgroup, mounts, files, cores, memory_gb):
    host(cgroup, mounts, files)
    assert (machine.cores(), machine.memory_bytes()) == (cores, memory_gb * GB)


@pytest.mark.parametrize(("quota", "workers", "memory_bytes"), [("200000", 2, GB), ("max", 64, 3 * GB // 2)])
def test_the_default_budget_fits_the_container(host, quota, workers, memory_bytes):
    host("0::/\n", V2, {"cpu.max": f"{quota} 100000", "memory.max": 2 * GB})
    assert Budget.of(None, None, per_task=False) == Budget.of(memory_bytes, workers, per_task=False)


def test_a_changed_limit_holds_a_second_later(host, monkeypatch):
    for second, memory_bytes in enumerate([2 * GB, 3 * GB]):
        monkeypatch.setattr(machine, "time", SimpleNamespace(monotonic=partial(float, second)))
        host("0::/\n", V2, {"memory.max": memory_bytes})
        assert machine.memory_bytes() == memory_bytes
