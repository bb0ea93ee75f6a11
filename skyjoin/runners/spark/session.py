"""The Spark session of a run, and its jobs."""

import math
import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from skyjoin.errors import TaskError, UsageError, missing_extra
from skyjoin.runners import startup

# In a session of skyjoin's own, the JVM only moves bytes between Python processes.
_OWN_SETTINGS = {
    "spark.log.level": "OFF",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "500",
    "spark.buffer.size": "1048576",
    **{f"spark.executorEnv.{name}": value for name, value in startup.LIBRARY_SETTINGS.items()},
}
_ON_ONE_MACHINE = {
    "spark.ui.enabled": "false",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    # The optimising compiler would take a core from the tasks.
    "spark.driver.defaultJavaOptions": "-XX:TieredStopAtLevel=1",
    # The shuffle crosses no network.
    "spark.shuffle.compress": "false",
    "spark.shuffle.checksum.enabled": "false",
    "spark.shuffle.file.buffer": "256k",
}
_JVM_OVERHEAD_MIB = 384
_CANCEL_ATTEMPTS, _CANCEL_PAUSE_S = 5, 0.1


def active() -> Any:
    try:
        from pyspark.sql import SparkSession
    except ImportError:
        raise missing_extra("-r spark", "spark") from None
    with suppress(Exception):
        return SparkSession.active()
    return None


def checked(session: Any, master: str | None) -> Any:
    if not hasattr(session, "sparkContext"):
        raise UsageError("A Spark Connect session cannot run skyjoin. Use a classic one.")
    if master and master != session.sparkContext.master:
        raise UsageError(f"--master is {master}, but the active session is on {session.sparkContext.master}.")
    return session


def started(master: str | None, task_bytes: int) -> Any:
    """Under spark-submit, its settings hold. `task_bytes` is the bound on a task's Python process."""
    from pyspark.sql import SparkSession

    builder = SparkSession.builder.appName("skyjoin")
    # YARN kills an executor that outgrows its container, where Spark leaves no room for Python. This is
    # only a floor, which gives way to the user's own spark.executor.memoryOverhead.
    overhead_mib = _JVM_OVERHEAD_MIB + math.ceil(task_bytes / 2**20)
    builder = builder.config("spark.executor.minMemoryOverhead", f"{overhead_mib}m")
    if "PYSPARK_GATEWAY_PORT" not in os.environ:
        master = master or "local[*]"
        builder = builder.config(map=_OWN_SETTINGS)
        if master.startswith("local"):
            os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
            builder = builder.config(map=_ON_ONE_MACHINE)
    try:
        return (builder.master(master) if master else builder).getOrCreate()
    # py4j's errors have no common base with Spark's.
    except Exception as error:
        raise TaskError(f"Spark did not start: {cause_of(error)}") from None


def cause_of(error: Exception) -> str:
    """The line of a Java stack or a worker's traceback that says what went wrong."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip() and not line[0].isspace()]
    telling = [line for line in lines if line.startswith("Caused by:") or re.match(r"[\w.]+Error: ", line)]
    line = (
        telling[-1] if telling else next((line for line in lines if line.startswith(":")), "".join(lines[:1]))
    )
    hint = ". Install skyjoin in the executors' Python" if "No module named 'skyjoin" in line else ""
    return line.removeprefix("Caused by").lstrip(": ")[:500].rstrip(".") + hint + "."


@contextmanager
def cancelling(session: Any) -> Iterator[None]:
    """The jobs that the block starts end with it, and no others."""
    context, tag = session.sparkContext, f"skyjoin-{os.urandom(8).hex()}"
    callers_error = sys.exception()
    context.addJobTag(tag)
    try:
        yield
    except BaseException as error:
        # On Ctrl-C, py4j has the JVM drop all its connections, also any that the next calls open.
        _cancel(context, tag)
        earlier = error.__context__
        while earlier and earlier is not callers_error:
            if isinstance(earlier, KeyboardInterrupt):
                raise earlier from None
            earlier = earlier.__context__
        raise
    finally:
        with suppress(Exception):
            context.removeJobTag(tag)


def _cancel(context: Any, tag: str) -> None:
    """It may never succeed, since Ctrl-C at a terminal ends the JVM too."""
    for _ in range(_CANCEL_ATTEMPTS):
        time.sleep(_CANCEL_PAUSE_S)
        with suppress(Exception):
            context.cancelJobsWithTag(tag)
            return
