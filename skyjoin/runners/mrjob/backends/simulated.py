"""mrjob's runners for one machine, changed so that they can run inside a caller's process."""

import os
import subprocess
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, Any, ClassVar

from mrjob.inline import InlineMRJobRunner
from mrjob.local import LocalMRJobRunner
from mrjob.sim import SimMRJobRunner

from skyjoin.runners.mrjob.backends import shuffle
from skyjoin.runners.mrjob.backends.backend import Backend
from skyjoin.runners.mrjob.bundles import REDUCERS
from skyjoin.runners.mrjob.tasks.task import Container, StreamingTask

Invocation = Callable[[IO[bytes], IO[bytes], IO[bytes], str, dict[str, str]], None]
# Only a file's first split may start within its first line's end.
_LEAST_SPLIT_BYTES = 2


class TaskDiedError(Exception):
    """Its arguments are the stage, the task, and its process's exit code."""


class Simulated(SimMRJobRunner):  # type: ignore[misc]
    input_splits: Iterable[dict[str, Any]] = ()

    def log_path(self, stage: int, task: int) -> Path:
        return Path(self._task_stderr_path("reducer" if stage else "mapper", max(stage - 1, 0), task))

    def _input_paths_for_step(self, step_num: int) -> list[str]:
        """mrjob would take brackets in a folder's name for a glob, and find nothing."""
        places = map(Path, [self._output_dir_for_step(step_num - 1)] if step_num else self._input_paths)
        return [
            str(path) for place in places for path in (sorted(place.iterdir()) if place.is_dir() else [place])
        ]

    def _split_mapper_input(self, input_paths: list[str], step_num: int) -> list[dict[str, Any]]:
        found: list[dict[str, Any]] = super()._split_mapper_input(input_paths, step_num)
        self.input_splits = self.input_splits if step_num else found
        return found

    def _pick_mapper_split_size(self, input_paths: list[str], step_num: int) -> int:
        return max(-(-sum(map(os.path.getsize, input_paths)) // int(self._num_cores())), _LEAST_SPLIT_BYTES)

    def _sort_reducer_input(self, step_num: int, num_map_tasks: int) -> None:
        """mrjob would sort the lines themselves, in memory or with `sort`, and then copy them once more."""
        self._mapped = [self._task_output_path("mapper", step_num, task) for task in range(num_map_tasks)]

    def _split_reducer_input(self, step_num: int) -> int:
        wanted = int(self._get_step(step_num)["jobconf"][REDUCERS])
        count = shuffle.deal(self._mapped, self._yield_split_fileobjs("reducer", step_num), wanted)
        for path in self._mapped:
            os.unlink(path)
        return count


class Inline(Simulated, InlineMRJobRunner):  # type: ignore[misc]
    def _invoke_task_func(self, task_type: str, step_num: int, task_num: int) -> Invocation:
        """mrjob would change the folder, environment and standard streams of the caller's other threads."""

        def invoke(
            stdin: IO[bytes], stdout: IO[bytes], stderr: IO[bytes], wd: str, env: dict[str, str]
        ) -> None:
            StreamingTask(
                Container(Path(wd), env, stdin, stdout, stderr), step_num + (task_type == "reducer")
            ).run()

        return invoke


class Local(Simulated, LocalMRJobRunner):  # type: ignore[misc]
    """mrjob's pool of processes needs a `__main__` guard, and leaves tasks running when it is stopped."""

    def _run_multiple(self, funcs: Iterable[Callable[[], None]], num_processes: None = None) -> None:
        self._processes: list[subprocess.Popen[bytes]] = []
        self._stopping = False
        with ThreadPoolExecutor(self._num_cores()) as pool:
            try:
                for task in [pool.submit(func) for func in funcs]:
                    task.result()
            finally:
                self._stopping = True
                pool.shutdown(wait=False, cancel_futures=True)
                for process in self._processes:
                    process.kill()

    def _invoke_task_func(self, task_type: str, step_num: int, task_num: int) -> Invocation:
        command = self._substep_args(step_num, task_type)

        def invoke(
            stdin: IO[bytes], stdout: IO[bytes], stderr: IO[bytes], wd: str, env: dict[str, str]
        ) -> None:
            process = subprocess.Popen(command, stdin=stdin, stdout=stdout, stderr=stderr, cwd=wd, env=env)
            self._processes.append(process)
            if self._stopping:
                process.kill()
            if process.wait():
                raise TaskDiedError(step_num + (task_type == "reducer"), task_num, process.returncode)

        return invoke


class OneMachine(Backend):
    runner_classes: ClassVar = {"inline": Inline, "local": Local}
