"""From a job that failed to the error that the user gets."""

import re
import traceback
from contextlib import suppress
from typing import Any, NamedTuple

from skyjoin.criteria.contract import UnusableRowsError
from skyjoin.engine import faults
from skyjoin.engine.job import Job
from skyjoin.errors import SkyjoinError, TaskError
from skyjoin.runners.mrjob.backends.backend import Backend
from skyjoin.runners.mrjob.backends.simulated import TaskDiedError
from skyjoin.runners.mrjob.bundles import Bundle
from skyjoin.runners.mrjob.tasks import failures, input_splits
from skyjoin.runners.mrjob.watching import Watcher


class FailedJob(NamedTuple):
    job: Job
    bundle: Bundle
    backend: Backend
    runner: Any
    watcher: Watcher

    def error(self, raised: Exception) -> SkyjoinError:
        step, note = self.watcher.step, None
        if step is None:
            return refusal(raised, self.watcher)
        with suppress(TaskError, OSError):
            notes = self.backend.lines_in(self.bundle.config.failures_folder)
            note = failures.first_of(notes, step and step + 1, self.watcher.failed_task)
        if isinstance(raised, TaskDiedError) and not (note and note.task == raised.args[1]):
            stage, task, code = raised.args
            said = self.runner.log_path(stage, task).read_text(errors="replace").splitlines()
            own_lines = [line for line in said if not line.startswith("reporter:")]
            last_words = own_lines[-1] if own_lines and code > 0 else ""
            cause = last_words or f"its process ended with code {code}, perhaps for lack of memory"
            return self._task_error(stage, task, "", cause)
        if note is None:
            said = self._cause_outside_python() or "\n".join(self.watcher.complaints) or str(raised)
            logs = f"\nIts logs: {self._logs()}" if self.bundle.config.on_cluster else ""
            return TaskError(f"The {self.watcher.step_names[step]} step failed: {said}{logs}")
        if (error := failures.error_of(note)) is not None:
            return self._placed(error)
        if not self.bundle.config.on_cluster and not isinstance(raised, TaskDiedError):
            with suppress(OSError), self.runner.log_path(note.sender.stage, note.task).open("a") as log:
                traceback.print_exception(raised, file=log)
        return self._task_error(note.sender.stage, note.task, note.attempt, note.message)

    def _cause_outside_python(self) -> str | None:
        """Why a task on Hadoop left no note: it was killed, or it never started."""
        if self.watcher.failed_task is None:
            return None
        said = self.watcher.diagnostics.get(self.watcher.failed_task, "").strip()
        if memory := re.search(r"beyond .* memory limit.*? used\.", said):
            return (
                f"YARN killed a task that ran {memory[0]} Lower --memory, or raise "
                "mapreduce.map.memory.mb and mapreduce.reduce.memory.mb with -D."
            )
        words = self.runner.last_words(self._application_id())
        return " ".join(filter(None, [words, f"({said})" if words and said else said])) or None

    def _application_id(self) -> str:
        return (self.watcher.job_id or "job_ID").replace("job_", "application_")

    def _placed(self, error: SkyjoinError) -> SkyjoinError:
        """The driver words errors about rows, but does not know where the runner cut the input."""
        plan, config = self.job.plan, self.bundle.config
        if isinstance(error, UnusableRowsError) and config.split_parts:
            cuts = () if config.on_cluster else self.runner.input_splits
            splits = (
                input_splits.split_of(plan, config, cut["file"], cut["start"], cut["length"]) for cut in cuts
            )
            return faults.worded(error, self.job, [*self.bundle.listed, *filter(None, splits)])
        return error

    def _task_error(self, stage: int, task: int, attempt: str, cause: str) -> TaskError:
        message = f"Task {task} of the {self.job.plan.steps[stage]} stage failed: {cause.rstrip('.')}."
        if self.bundle.config.on_cluster:
            return TaskError(f"{message}\nIts log is the stderr of {attempt}: {self._logs()}")
        if {"TMP", "LOCAL_TMP"} & self.backend.cleanup_modes(failed=True):
            return TaskError(f"{message}\nTo keep its log, add --cleanup-on-failure NONE.")
        return TaskError(f"{message}\nIts log: {self.runner.log_path(stage, task)}")

    def _logs(self) -> str:
        if self.bundle.config.runner == "emr":
            cluster = self.runner.get_cluster_id()
            if self.backend.options["cluster_id"]:
                return f"{cluster}/containers/ under the cluster's log URI"
            return f"{self.backend.options['cloud_log_dir']}{cluster}/containers/"
        return f"yarn logs -applicationId {self._application_id()}"


def refusal(raised: Exception, watcher: Watcher) -> TaskError:
    """mrjob, Hadoop or AWS failed outside any step."""
    cause = str(raised) or type(raised).__name__
    return TaskError("\n".join([f"mrjob could not run the job: {cause}", *watcher.complaints]))
