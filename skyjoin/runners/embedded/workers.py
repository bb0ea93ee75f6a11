"""Worker processes. None imports `__main__` again, so a notebook or a script with no guard can use them."""

import gc
import multiprocessing
import os
import re
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

import pyarrow as pa

from skyjoin.engine.plan import Plan
from skyjoin.geometry.choice import geometry_of
from skyjoin.io.storage import addresses
from skyjoin.runners import startup

_STATUS = Path("/proc/self/status")
_MOST_KB_FORKED = 80_000
_NICENESS = 4
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def start(count: int, plan: Plan) -> Executor:
    import loky

    modules = _modules_for(plan)
    context = multiprocessing.get_context("fork") if can_fork() else None
    for module in modules if context else ():
        import_module(module)
    pool: Executor = loky.ProcessPoolExecutor(
        count,
        context=context,
        initializer=_prepare,
        initargs=(os.getpid(), modules, dict(addresses.SECRETS)),
        env=startup.TASK_SETTINGS,
    )
    try:
        with _stop_signals_held():
            # The first task starts the processes, which get ready while the driver plans.
            pool.submit(int)
    except BaseException:
        stop(pool)
        raise
    return pool


def _modules_for(plan: Plan) -> list[str]:
    """Those that the first task would wait for. Arrow imports numpy.ma when it is first given an array."""
    geometries = [type(geometry_of([side.position])).__module__ for side in plan.sides[:1]]
    return ["numpy.ma", type(plan.operation).__module__, *geometries]


@contextmanager
def _stop_signals_held() -> Iterator[None]:
    """Python drops an exception that a signal raises in the middle of a fork."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def can_fork() -> bool:
    """Whether workers may be forked, which starts them 0.4 s sooner, with their libraries loaded.

    A fork inherits memory, and any lock that another thread holds.
    """
    if not (startup.is_command_line and _STATUS.exists()):
        return False
    status = dict(re.findall(rb"(\w+):\s+(\d+)", _STATUS.read_bytes()))
    return status.get(b"Threads") == b"1" and int(status.get(b"RssAnon", _MOST_KB_FORKED)) < _MOST_KB_FORKED


def stop(pool: Executor) -> None:
    pool.shutdown(wait=True, kill_workers=True)  # type: ignore[call-arg]


def _prepare(driver_pid: int, modules: list[str], secrets: dict[str, addresses.Secret]) -> None:
    import loky.process_executor

    # Memory is bounded by the plan. loky would take its ups and downs for a leak, and restart the worker.
    loky.process_executor._USE_PSUTIL = False
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
    threading.Thread(target=_end_with, args=(driver_pid,), daemon=True).start()
    # Workers must not starve the driver, or it is left to encode their results alone at the end. That would
    # add a twentieth to a match from Parquet to Parquet.
    os.nice(_NICENESS)
    os.environ.update(startup.TASK_SETTINGS)
    addresses.SECRETS.update(secrets)
    pa.set_cpu_count(1)
    startup.without_pandas()
    startup.keep_freed_memory()
    for module in modules:
        import_module(module)
    # loky collects garbage every second, and need not search the libraries for it.
    gc.freeze()


def _end_with(driver_pid: int) -> None:
    while os.getppid() == driver_pid:
        time.sleep(0.2)
    os._exit(1)
