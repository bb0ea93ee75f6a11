"""Worker processes. None imports `__main__` again, so a notebook or a script with no guard can use them."""

import ctypes
import gc
import multiprocessing
import os
import re
import signal
import threading
import time
from concurrent.futures import Executor
from importlib import import_module
from pathlib import Path

import pyarrow as pa

from skyjoin import startup

_ENVIRONMENT = {
    **startup.LIBRARY_SETTINGS,
    # A worker has one core, and should not start threads for all of them.
    "OMP_NUM_THREADS": "1",
}
# Arrow imports numpy.ma when it is first given an array.
_LOADED_EARLY = ("skyjoin.pipeline.stages.tile", "skyjoin.spaces.sky", "skyjoin.spaces.plane", "numpy.ma")
_STATUS = Path("/proc/self/status")
_MOST_KB_FORKED = 80_000
# By glibc's numbers: the free memory that it keeps, how much it asks for at once, and the size that it maps.
_MALLOC_BYTES = {-1: 128 << 20, -2: 8 << 20, -3: 32 << 20}


def start(count: int) -> Executor:
    import loky

    context = multiprocessing.get_context("fork") if _can_fork() else None
    pool: Executor = loky.ProcessPoolExecutor(
        count, context=context, initializer=_prepare, initargs=(os.getpid(),), env=_ENVIRONMENT
    )
    # The first task starts the processes, which get ready while the driver plans.
    pool.submit(int)
    return pool


def _can_fork() -> bool:
    """A fork has its libraries loaded. But it inherits memory, and any lock that another thread holds."""
    status = dict(re.findall(r"(\w+):\s+(\d+)", _STATUS.read_text())) if _STATUS.exists() else {}
    is_small = int(status.get("RssAnon", _MOST_KB_FORKED)) < _MOST_KB_FORKED
    return startup.is_command_line and is_small and status.get("Threads") == "1"


def stop(pool: Executor) -> None:
    pool.shutdown(wait=True, kill_workers=True)  # type: ignore[call-arg]


def _prepare(driver_pid: int) -> None:
    import loky.process_executor

    # Memory is bounded by the plan. loky would take its ups and downs for a leak, and restart the worker.
    loky.process_executor._USE_PSUTIL = False
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with, args=(driver_pid,), daemon=True).start()
    os.environ.update(_ENVIRONMENT)
    pa.set_cpu_count(1)
    startup.without_pandas()
    _keep_freed_memory()
    for module in _LOADED_EARLY:
        import_module(module)
    # loky collects garbage every second, and need not search the libraries for it.
    gc.freeze()


def _keep_freed_memory() -> None:
    """Touching fresh pages is a large share of the time, so the next block gets those of the last."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        for option, size in _MALLOC_BYTES.items():
            mallopt(option, size)


def _end_with(driver_pid: int) -> None:
    while os.getppid() == driver_pid:
        time.sleep(0.2)
    os._exit(1)
