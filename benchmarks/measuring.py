"""The wall time and peak memory of a command and all its descendants."""

import subprocess
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

_SAMPLING_INTERVAL_S = 0.05
# Listing a process's descendants costs more than reading their memory, so it is done less often.
_SAMPLES_PER_LISTING = 5


class Measured(NamedTuple):
    seconds: float
    peak_bytes: int
    """The largest sum of resident sizes. A library that several processes share counts in each."""
    printed: str


def measure(command: Sequence[object]) -> Measured:
    """The inputs are read first, since the system may have dropped them from its cache."""
    for path in (word for word in command if isinstance(word, Path) and word.exists()):
        for file in filter(Path.is_file, [path, *path.rglob("*")]):
            subprocess.run(["cat", file], stdout=subprocess.DEVNULL, check=True)
    words, started = [str(word) for word in command], time.perf_counter()
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process, ThreadPoolExecutor() as pool:
        root = psutil.Process(process.pid)
        ended = pool.submit(lambda: (process.communicate()[0], time.perf_counter()))
        peak_bytes = _peak_until(ended, root)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, words)
    printed, stopped = ended.result()
    return Measured(stopped - started, peak_bytes, printed)


def _peak_until(ended: Future[tuple[str, float]], root: psutil.Process) -> int:
    peak_bytes, family = 0, [root]
    while not ended.done():
        with suppress(psutil.Error):
            family = [root, *root.children(recursive=True)]
        for _ in range(_SAMPLES_PER_LISTING):
            peak_bytes = max(peak_bytes, sum(map(_resident_bytes, family)))
            wait([ended], _SAMPLING_INTERVAL_S)
    return peak_bytes


def _resident_bytes(process: psutil.Process) -> int:
    try:
        return int(process.memory_info().rss)
    except psutil.Error:
        return 0
