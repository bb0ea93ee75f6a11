"""The cores and the memory that this process may use, which a container or a batch job may limit."""

import math
import os
import time
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path, PurePosixPath

_PROCESS = Path("/proc/self")


def cores() -> int:
    """The cores that the process may run on, or its cgroup's CPU quota, rounded up, if that is less."""
    counts = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for quota_and_period_us in _limits("cpu", "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
        if len(quota_and_period_us) == 2:
            counts.append(math.ceil(quota_and_period_us[0] / quota_and_period_us[1]))
    return min(counts)


def memory_bytes() -> int:
    """The machine's memory, or the cgroup's limit if that is less."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for of_cgroup in _limits("memory", "memory.max", "memory.high", "memory.limit_in_bytes"):
        limits += of_cgroup
    return min(limits)


def _limits(controller: str, *file_names: str) -> list[list[int]]:
    """The limits in those files, for each cgroup. They may change while a caller's process lives."""
    return _limits_in_second(int(time.monotonic()), controller, file_names)


@lru_cache(maxsize=2)
def _limits_in_second(second: int, controller: str, file_names: tuple[str, ...]) -> list[list[int]]:
    """Reading them for each call would add a tenth to a small one."""
    return [_numbers_in(cgroup, file_names) for cgroup in _cgroups(controller)]


def _cgroups(controller: str) -> Iterator[Path]:
    """The folders of the process's cgroups, of versions 1 and 2, and of their parents, which bind it too."""
    own_paths = {}
    for line in _text(_PROCESS / "cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers:
            own_paths["cgroup2"] = PurePosixPath(path)
        elif controller in controllers.split(","):
            own_paths["cgroup"] = PurePosixPath(path)
    for line in _text(_PROCESS / "mountinfo").splitlines():
        mount, _, file_system = line.partition(" - ")
        kind, *_, options = file_system.split()
        if kind not in own_paths or (kind == "cgroup" and controller not in options.split(",")):
            continue
        # A container's mount starts at its own cgroup, and not at the top of the hierarchy.
        root, mount_point = mount.split()[3:5]
        if own_paths[kind].is_relative_to(root):
            below_mount = own_paths[kind].relative_to(root)
            yield from (Path(mount_point, part) for part in (below_mount, *below_mount.parents))


def _numbers_in(cgroup: Path, file_names: tuple[str, ...]) -> list[int]:
    """The positive numbers in those files. No limit is written as `max` or -1."""
    words = [word for name in file_names for word in _text(cgroup / name).split()]
    return [int(word) for word in words if word.isdecimal() and int(word) > 0]


def _text(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
