"""Where mrjob runs: its options there, and a temporary folder that the driver and the tasks share."""

import io
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

from mrjob.conf import find_mrjob_conf
from mrjob.util import to_lines

from skyjoin.engine.plan import Plan
from skyjoin.errors import TaskError, UsageError
from skyjoin.io import storage
from skyjoin.runners import startup
from skyjoin.runners.mrjob import bundles, quoting
from skyjoin.runners.mrjob.backends.mr_job import StagesJob
from skyjoin.runners.mrjob.bundles import LAUNCHER_FILE, NODE_PYTHON, Bundle
from skyjoin.runners.mrjob.tasks.lines import BUFFER_BYTES

_OF_A_JOB = {"CLUSTER", "JOB", "LOGS"}


class Backend:
    """One machine. mrjob's configuration file overrides `defaults`, and its arguments override both."""

    def __init__(
        self, runner: str, arguments: Sequence[str], defaults: Mapping[str, Any], scratch: Path
    ) -> None:
        self._class = self._runner_class(runner)
        own = {
            name: value
            for name, value in {**self._DEFAULTS, **defaults}.items()
            if name in self._class.OPT_NAMES
        }
        (scratch / "mrjob.json").write_text(json.dumps({"runners": {runner: own}}))
        try:
            self._job = StagesJob(["-r", runner, *arguments])
            if self._job.options.args or self._job.options.output_dir or self._job.is_task():
                raise ValueError("inputs, outputs and tasks are for skyjoin to name")
            named = self._job.options.conf_paths
            found = filter(None, [find_mrjob_conf()] if named is None else named)
            self._fixed = {"conf_paths": [str(scratch / "mrjob.json"), *found], "stdin": self}
            # A runner with no job, which owns the temporary folders of all the jobs to come.
            self._keeper = self._runner(mr_job_script=None)
        except (ValueError, TypeError) as error:
            raise UsageError(f"mrjob's options: {error}") from None
        self.options: dict[str, Any] = self._keeper._opts

    _DEFAULTS: ClassVar[dict[str, Any]] = {
        "bootstrap_mrjob": False,
        "check_input_paths": False,
        "cleanup_on_failure": ["JOB", "TMP"],
        "cmdenv": startup.TASK_SETTINGS,
        "label": "skyjoin",
        "python_bin": [sys.executable],
    }

    def _runner_class(self, runner: str) -> Any:
        from skyjoin.runners.mrjob.backends import simulated

        return {"inline": simulated.Inline, "local": simulated.Local}[runner]

    def _runner(self, **changes: Any) -> Any:
        given = self._job._runner_kwargs() | self._fixed | changes
        return self._class(**given)

    @property
    def local_folder(self) -> Path:
        return Path(self._keeper._get_local_tmp_dir()).absolute()

    @property
    def shared_folder(self) -> str:
        return str(self.local_folder)

    def runner_for(self, plan: Plan, bundle: Bundle) -> Any:
        self._job.step_settings = bundles.step_settings(plan, self.options["jobconf"])
        files = [f"{bundle.file_uri(name)}#{name}" for name in bundle.file_names if name != LAUNCHER_FILE]
        return self._runner(
            mr_job_script=bundle.file_uri(LAUNCHER_FILE),
            upload_files=[*(self._job.options.upload_files or ()), *files],
            input_paths=bundle.inputs,
            output_dir=storage.child(bundle.config.home, "output"),
            local_tmp_dir=str(self.local_folder),
            **self._places_within(bundle.config.home),
        )

    def _places_within(self, home: str) -> dict[str, str]:
        return {}

    def put(self, folder: Path, uri: str) -> None:
        """Make a local folder the new folder `uri`. On one machine they are the same."""

    def lines_in(self, folder: str) -> Iterator[bytes]:
        """The lines of the files `part-*`, if there are any."""
        for entry in storage.files_under(folder):
            if entry.size_bytes and entry.uri.startswith(storage.child(folder, "part-")):
                with io.BufferedReader(storage.open_stream(entry.uri), BUFFER_BYTES) as file:
                    yield from file

    def cleanup_modes(self, failed: bool) -> set[str]:
        modes = set(self.options["cleanup_on_failure" if failed else "cleanup"])
        return {*_OF_A_JOB, "TMP"} if "ALL" in modes else modes

    def end_job(self, runner: Any, failed: bool) -> None:
        """Its files are within the shared folder, which stays for the next job."""
        runner.cleanup(["NONE", *self.cleanup_modes(failed) & _OF_A_JOB])

    def close(self, failed: bool) -> None:
        self._keeper.cleanup(["NONE", *self.cleanup_modes(failed) - _OF_A_JOB])


def _for_any_path(runner_class: Any) -> Any:
    """mrjob's runner for a cluster, changed so that paths may have spaces and quotes."""

    class Runner(runner_class):  # type: ignore[misc]
        def _hadoop_streaming_jar_args(self, step_num: int) -> list[str]:
            flag, files, *rest = super()._hadoop_streaming_jar_args(step_num)
            assert flag == "-files"
            generic, older = quoting.file_options(files.split(","))
            return [*generic, *rest, *older]

        def _render_substep(self, step_num: int, mrc: str) -> str | None:
            """mrjob would escape a quote with a backslash, which Streaming does not know."""
            if mrc in self._get_step(step_num):
                return " ".join(map(quoting.one_word, self._substep_args(step_num, mrc)))
            return "cat" if mrc == "mapper" else None

    return Runner


class Hadoop(Backend):
    """Without WebHDFS each request starts a JVM, so then a folder is written and read with one."""

    # mrjob cannot read the logs as YARN gathers them.
    _DEFAULTS = Backend._DEFAULTS | {"read_logs": False}

    def __init__(self, *arguments: Any) -> None:
        from skyjoin.io.storage import webhdfs

        super().__init__(*arguments)
        if not shutil.which(command := self._keeper.get_hadoop_bin()[0]):
            raise UsageError(
                f"-r hadoop needs the command {command!r}. Set HADOOP_HOME, or give --hadoop-bin."
            )
        if not self._keeper.get_hadoop_streaming_jar():
            raise UsageError("Hadoop's streaming jar was not found. Name it with --hadoop-streaming-jar.")
        is_hdfs = storage.scheme_of(self.shared_folder) == "hdfs"
        self._webhdfs = webhdfs.connected(self.shared_folder) if is_hdfs else None

    def _runner_class(self, runner: str) -> Any:
        from skyjoin.runners.mrjob.backends import yarn

        return _for_any_path(yarn.Runner)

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


class Emr(Backend):
    _DEFAULTS = Backend._DEFAULTS | {
        # Otherwise mrjob adds steps one at a time, to a cluster that ends after the first.
        "add_steps_in_batch": True,
        "applications": ["Hadoop"],
        "bootstrap_python": False,
        "image_version": "7.13.0",
        "python_bin": [NODE_PYTHON],
        # Otherwise mrjob waits ten minutes after each step for its logs to reach S3.
        "read_logs": False,
    }

    def __init__(
        self, runner: str, arguments: Sequence[str], defaults: Mapping[str, Any], scratch: Path
    ) -> None:
        import boto3

        # mrjob would take us-west-2, whatever the user's default.
        region = boto3.Session().region_name or os.environ.get("AWS_REGION")
        super().__init__(runner, arguments, {**defaults, "region": region}, scratch)
        if not any(
            self.options[name] for name in ("cluster_id", "bootstrap_actions", "bootstrap", "image_id")
        ):
            raise UsageError(
                "A new EMR cluster would have no skyjoin. Give --cluster-id, or --conf-path with a "
                "bootstrap action as in emr_configs/emr.conf."
            )

    def _runner_class(self, runner: str) -> Any:
        from skyjoin.runners.mrjob.backends import emr

        return _for_any_path(emr.Runner)

    @property
    def shared_folder(self) -> str:
        return str(self._keeper._cloud_tmp_dir).rstrip("/")

    def _places_within(self, home: str) -> dict[str, str]:
        return {"cloud_tmp_dir": home, "cloud_log_dir": self.options["cloud_log_dir"]}

    def put(self, folder: Path, uri: str) -> None:
        self._keeper.fs.mkdir(uri)
        for entry in storage.files_under(str(folder)):
            self._keeper.fs.put(entry.uri, storage.child(uri, Path(entry.uri).relative_to(folder).as_posix()))

    def lines_in(self, folder: str) -> Iterator[bytes]:
        client = self._keeper.fs.s3.make_s3_client()
        for uri in self._keeper.fs.ls(storage.child(folder, "part-*")):
            bucket, _, key = uri.partition("://")[2].partition("/")
            yield from to_lines(client.get_object(Bucket=bucket, Key=key)["Body"].iter_chunks(BUFFER_BYTES))


BACKENDS: dict[str, type[Backend]] = {"inline": Backend, "local": Backend, "hadoop": Hadoop, "emr": Emr}
