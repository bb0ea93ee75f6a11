"""Hadoop as a backend, with a job that stops when its driver does and logs that can be asked for."""

import logging
import os
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

from mrjob.hadoop import HadoopJobRunner
from mrjob.logs.step import _interpret_hadoop_jar_command_stderr

from skyjoin.errors import TaskError, UsageError
from skyjoin.io import storage
from skyjoin.io.storage import hadoop_settings, webhdfs
from skyjoin.runners.mrjob.backends.backend import Backend, ForAnyPath
from skyjoin.runners.mrjob.tasks.lines import BUFFER_BYTES

_JOB_STARTS = re.compile(rb"(?:Submitting tokens for|Running) job: (job_\d+_\d+)")
_JOB_ENDS = re.compile(rb"Job job_\d+_\d+ (?:completed successfully|failed with state)")
_COMMAND_LIMIT_S = 60
_LOG_ATTEMPTS, _LOG_WAIT_S = 5, 3
_LOG = re.compile(
    r"^Container: (\S+).*?^LogType:(\w+)$.*?^Log ?Contents:$(.*?)^End of LogType", re.DOTALL | re.M
)
_TASK_FAILED = "Exception running child"
_NOT_THE_TASKS = ("reporter:", "log4j:", "SLF4J:", "WARNING: ")


def last_words_in(logs: dict[tuple[str, str], str]) -> str | None:
    """The last line of the first failed task that printed any. `logs` are by container and kind.

    Tasks that are killed when the job fails also count as failed, and say nothing or nothing to the point.
    """
    for container in sorted(container for (container, _), text in logs.items() if _TASK_FAILED in text):
        lines = logs.get((container, "stderr"), "").splitlines()
        if said := [line for line in lines if line.strip() and not line.startswith(_NOT_THE_TASKS)]:
            return said[-1].strip()
    return None


class YarnRunner(ForAnyPath, HadoopJobRunner):  # type: ignore[misc]
    def _upload_local_files(self) -> None:
        """mrjob would make folders for its uploads even when there are none."""
        files = [*self._working_dir_mgr.paths(), *self._upload_mgr.path_to_uri()]
        if not all(map(storage.scheme_of, files)):
            super()._upload_local_files()

    def _run_hadoop(self, hadoop_args: list[str], env: dict[str, str], record_callback: Any) -> Any:
        """Hadoop's client only watches the job, which runs on when the client is gone."""
        running: set[bytes] = set()
        client = subprocess.Popen(
            hadoop_args,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

        def lines() -> Iterator[bytes]:
            for line in client.stdout or ():
                running.update(_JOB_STARTS.findall(line))
                if _JOB_ENDS.search(line):
                    running.clear()
                yield line

        with client:
            try:
                found = _interpret_hadoop_jar_command_stderr(lines(), record_callback=record_callback)
                code = client.wait()
                if code == 0:
                    running.clear()
                return code, found
            except BaseException:
                with suppress(ProcessLookupError):
                    os.killpg(client.pid, signal.SIGKILL)
                # The client names the job before it submits it, so no job can be missed.
                list(lines())
                raise
            finally:
                for job_id in running:
                    self._kill(job_id.decode())

    def _kill(self, job_id: str) -> None:
        if self._ask(*self.get_hadoop_bin(), "job", "-kill", job_id) is None:
            message = f"{job_id} may still be running. Stop it with: mapred job -kill {job_id}"
            logging.getLogger("skyjoin").warning(message)

    def last_words(self, application_id: str) -> str | None:
        """The last line that a task printed before it failed, if YARN has gathered the logs."""
        yarn = Path(self.get_hadoop_bin()[0]).with_name("yarn")
        ends = ("-log_files", "stderr", "syslog", "-size", "-4096")
        # They are gathered when the application ends, some seconds after its job does.
        for _ in range(_LOG_ATTEMPTS if shutil.which(yarn) else 0):
            time.sleep(_LOG_WAIT_S)
            printed = self._ask(str(yarn), "logs", "-applicationId", application_id, *ends)
            logs = {(container, kind): text for container, kind, text in _LOG.findall(printed or "")}
            if any(_TASK_FAILED in text for text in logs.values()):
                return last_words_in(logs)
        return None

    def _ask(self, *command: str) -> str | None:
        """What a command printed, or None if it failed."""
        try:
            return subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_COMMAND_LIMIT_S,
                check=True,
                start_new_session=True,
            ).stdout.decode(errors="replace")
        except (OSError, subprocess.SubprocessError):
            return None


class Hadoop(Backend):
    """Without WebHDFS each request starts a JVM, so then a folder is written and read with one."""

    runner_classes: ClassVar = {"hadoop": YarnRunner}
    # mrjob cannot read the logs as YARN gathers them.
    _DEFAULTS = Backend._DEFAULTS | {"read_logs": False}

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        if not shutil.which(command := self._keeper.get_hadoop_bin()[0]):
            raise UsageError(
                f"-r hadoop needs the command {command!r}. Set HADOOP_HOME, or give --hadoop-bin."
            )
        if not self._keeper.get_hadoop_streaming_jar():
            raise UsageError("Hadoop's streaming jar was not found. Name it with --hadoop-streaming-jar.")
        # Another command than the usual one may be set up for another cluster.
        own, usual = (
            os.path.realpath(shutil.which(one) or "") for one in (command, hadoop_settings.command())
        )
        is_known = own == usual and storage.scheme_of(self.shared_folder) == "hdfs"
        self._webhdfs = webhdfs.connected(self.shared_folder) if is_known else None

    @property
    def shared_folder(self) -> str:
        return str(self._keeper._hadoop_tmp_dir)

    def _places_within(self, home: str) -> dict[str, str]:
        return {"hadoop_tmp_dir": home, "hadoop_streaming_jar": self._keeper.get_hadoop_streaming_jar()}

    def put(self, folder: Path, uri: str) -> None:
        if self._webhdfs:
            storage.put_folder(folder, uri)
            return
        self._keeper.fs.hadoop.invoke_hadoop(["fs", "-mkdir", "-p", self.shared_folder])
        self._keeper.fs.put(folder.as_uri(), uri)

    def lines_in(self, folder: str) -> Iterator[bytes]:
        if self._webhdfs:
            yield from super().lines_in(folder)
            return
        command = [*self._keeper.get_hadoop_bin(), "fs", "-cat", storage.child(folder, "part-*")]
        log = self.local_folder / "cat.log"
        with (
            log.open("wb") as stderr,
            subprocess.Popen(
                command, BUFFER_BYTES, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=stderr
            ) as process,
        ):
            yield from process.stdout or ()
        if process.returncode:
            raise TaskError(f"Cannot read {folder}: {log.read_text(errors='replace').strip()[-500:]}")

    def close(self, failed: bool) -> None:
        if self._webhdfs and {"TMP", "HADOOP_TMP"} & self.cleanup_modes(failed):
            with suppress(OSError):
                self._webhdfs.remove_folder(self.shared_folder)
            self._keeper._hadoop_tmp_dir = None
        super().close(failed)
