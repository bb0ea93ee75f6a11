"""mrjob's options, and a temporary folder that the driver and the tasks share."""

import io
import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from mrjob.conf import find_mrjob_conf

from skyjoin.engine.plan import Plan
from skyjoin.errors import UsageError
from skyjoin.io import storage
from skyjoin.runners import startup
from skyjoin.runners.mrjob import bundles, quoting
from skyjoin.runners.mrjob.backends.mr_job import StagesJob
from skyjoin.runners.mrjob.bundles import LAUNCHER_FILE, Bundle
from skyjoin.runners.mrjob.tasks.lines import BUFFER_BYTES

_OF_A_JOB = {"CLUSTER", "JOB", "LOGS"}


class Backend:
    """mrjob's configuration file overrides `defaults`, and its arguments override both."""

    def __init__(
        self, runner: str, arguments: Sequence[str], defaults: Mapping[str, Any], scratch: Path
    ) -> None:
        self._class = self.runner_classes[runner]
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

    runner_classes: ClassVar[dict[str, Any]]
    _DEFAULTS: ClassVar[dict[str, Any]] = {
        "bootstrap_mrjob": False,
        "check_input_paths": False,
        "cleanup_on_failure": ["JOB", "TMP"],
        "cmdenv": startup.TASK_SETTINGS,
        "label": "skyjoin",
        "python_bin": [sys.executable],
    }

    def _runner(self, **changes: Any) -> Any:
        given = self._job._runner_kwargs() | self._fixed | changes
        return self._class(**given)

    @property
    def local_folder(self) -> Path:
        folder = Path(self._keeper._get_local_tmp_dir()).absolute()
        # It gets copies of the inputs, and mrjob lets everyone read it.
        folder.chmod(0o700)
        return folder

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


class ForAnyPath:
    """Comes before mrjob's runner for a cluster, so that paths may have spaces and quotes."""

    def _hadoop_streaming_jar_args(self: Any, step_num: int) -> list[str]:
        flag, files, *rest = super()._hadoop_streaming_jar_args(step_num)  # type: ignore[misc]
        assert flag == "-files"
        generic, older = quoting.file_options(files.split(","))
        return [*generic, *rest, *older]

    def _render_substep(self: Any, step_num: int, mrc: str) -> str | None:
        """mrjob would escape a quote with a backslash, which Streaming does not know."""
        if mrc in self._get_step(step_num):
            return " ".join(map(quoting.one_word, self._substep_args(step_num, mrc)))
        return "cat" if mrc == "mapper" else None
