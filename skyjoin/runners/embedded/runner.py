"""The runner for one machine: all its cores, with messages spilled to the work folder unless they are few."""

import os
import shlex
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

import msgspec
import xxhash

from skyjoin.engine.job import PLAN_FILE, Job
from skyjoin.engine.plan import Plan
from skyjoin.engine.progress import Progress
from skyjoin.engine.shuffle import spill
from skyjoin.engine.shuffle.messaging import Message
from skyjoin.errors import TaskError
from skyjoin.io import package_digests, storage
from skyjoin.io.sinks.contract import Sink
from skyjoin.io.sources.source import Split
from skyjoin.io.workspace import Workspace
from skyjoin.runners.embedded import tasks, workers
from skyjoin.runners.embedded.eraser import Eraser
from skyjoin.runners.embedded.shuffle import Shuffle
from skyjoin.runners.embedded.tasks import Task
from skyjoin.settings import Settings
from skyjoin.version import __version__

# Less input than this is done before workers could start.
_LEAST_BYTES_FOR_WORKERS = 12_000_000
# Workers that cannot be forked take most of a second to start, which doubles the time to join a million
# points from Python. So up to this many times that input, they start only once tasks have proved slow.
_MOST_TIMES_THAT_FOR_TRIAL = 5
_TRIAL_S = 1.0
_LEAST_TASK_BYTES, _REMOTE_TASK_BYTES = 1_000_000, 48_000_000
# While there is no worker, messages may take the memory that one's libraries would.
_MOST_BYTES_HELD = 100_000_000
_TASKS_AHEAD_PER_WORKER = 3
_FILES_REMOVED_AT_ONCE = 8

Item = TypeVar("Item")
_Outcome = list[Message] | None
"""A task's messages, unless it has left them in files."""


class EmbeddedRunner:
    def __init__(
        self, settings: Settings, plan: Plan, sink: Sink | None, workspace: Workspace, progress: Progress
    ) -> None:
        self._workspace, self._progress, self._workers = workspace, progress, plan.budget.workers
        self._pool: Executor | None = None
        self._seconds_without_workers = 0.0
        self._may_start_workers = plan.input_bytes >= _LEAST_BYTES_FOR_WORKERS
        is_large = plan.input_bytes >= _MOST_TIMES_THAT_FOR_TRIAL * _LEAST_BYTES_FOR_WORKERS
        if is_large or (self._may_start_workers and workers.can_fork()):
            self._start_workers(plan)

    def _start_workers(self, plan: Plan) -> None:
        self._pool = workers.start(self._workers, plan)
        try:
            self._workspace.spool_tables()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        if self._pool:
            workers.stop(self._pool)

    def run(self, job: Job, splits: Sequence[Split]) -> Generator[Message, None, None]:
        folder = self._folder_for(job, splits)
        first, *later = job.plan.steps
        resumes = self._workspace.resumes
        room_bytes = 0 if resumes else min(2 * job.plan.budget.held_bytes, _MOST_BYTES_HELD)
        shuffle = Shuffle(later, kept=resumes, room_bytes=room_bytes)
        try:
            batches = _batched(splits, partial(_split_bytes, job.plan), _reading_task_bytes(job.plan))
            todo = [Task(folder, first, number, some, []) for number, some in enumerate(batches)]
            yield from self._step(job, first, todo, shuffle)
            for step in later:
                keys = _batched(shuffle.inboxes(step), lambda entry: entry[1].nbytes, _LEAST_TASK_BYTES)
                todo = [Task(folder, step, number, [], some) for number, some in enumerate(keys)]
                yield from self._step(job, step, todo, shuffle)
        except spill.DamagedSpillError as error:
            Path(error.path).unlink(missing_ok=True)
            raise
        if not resumes:
            self._remove(shuffle.paths)

    def _remove(self, paths: list[str]) -> None:
        if self._pool is None:
            for path in paths:
                os.unlink(path)
            return
        # Removing a large file is mostly waiting for the disk.
        with ThreadPoolExecutor(_FILES_REMOVED_AT_ONCE) as threads:
            list(threads.map(os.unlink, paths))

    def _step(self, job: Job, step: str, todo: list[Task], shuffle: Shuffle) -> Iterator[Message]:
        self._progress.start(step, len(todo))
        with closing(Eraser(shuffle.paths)) as eraser:
            for task, messages in self._in_turn(job, todo, shuffle):
                if shuffle.paths and not self._workspace.resumes:
                    eraser.take(task)
                if messages is None:
                    yield from shuffle.collect(task.path("spill"), task.path("results"))
                else:
                    yield from shuffle.hold(messages)
                self._progress.advance()

    def _folder_for(self, job: Job, splits: Sequence[Split]) -> Path:
        """If it is kept, it is named for all that its results depend on, so that old work stays apart."""
        if not self._workspace.resumes:
            return self._workspace.scratch / f"run-{os.urandom(6).hex()}"
        digest = xxhash.xxh3_128(msgspec.json.encode([__version__, spill.FRAME.names, splits]))
        files = job.files()
        for content in files.values():
            digest.update(content)
        digest.update(package_digests.of_skyjoin().encode())
        folder = self._workspace.kept_folder(f"run-{digest.hexdigest()}")
        _save(files, job.scratch, folder)
        return folder

    def _in_turn(self, job: Job, todo: list[Task], shuffle: Shuffle) -> Iterator[tuple[Task, _Outcome]]:
        """Each task once it is done, in order, so that the first error reported is the first in the input."""
        started: deque[tuple[Task, Callable[[], _Outcome]]] = deque()
        for task in todo:
            started.append((task, self._start(job, task, shuffle.room_bytes)))
            if self._pool is None or len(started) > _TASKS_AHEAD_PER_WORKER * self._workers:
                yield self._finish(*started.popleft())
        while started:
            yield self._finish(*started.popleft())

    def _start(self, job: Job, task: Task, room_bytes: int) -> Callable[[], _Outcome]:
        """What to call to see the task done."""
        if self._workspace.resumes and task.is_done:
            return lambda: None
        if self._pool is None and self._may_start_workers and self._seconds_without_workers >= _TRIAL_S:
            self._start_workers(job.plan)
        if self._pool is None:
            return partial(self._run_here, task, job, room_bytes)
        if not (task.folder / PLAN_FILE).exists():
            _save(job.files(), job.scratch, task.folder)
        try:
            return self._pool.submit(tasks.run, task, job.scratch).result
        except BrokenExecutor as error:
            broken: Future[None] = Future()
            broken.set_exception(error)
            return broken.result

    def _run_here(self, task: Task, job: Job, room_bytes: int) -> _Outcome:
        started = time.perf_counter()
        outcome = tasks.run(task, job, room_bytes)
        self._seconds_without_workers += time.perf_counter() - started
        return outcome

    def _finish(self, task: Task, wait: Callable[[], _Outcome]) -> tuple[Task, _Outcome]:
        try:
            return task, wait()
        except tasks.TaskFailedError as error:
            raise self._failure(task, *error.args) from None
        except BrokenExecutor as error:
            raise self._failure(
                task, "a worker died, perhaps killed for lack of memory", str(error)
            ) from None

    def _failure(self, task: Task, cause: str, log: str) -> TaskError:
        message = f"Task {task.number} of the {task.step} stage failed: {cause}."
        if not self._workspace.resumes:
            return TaskError(
                f"{message}\nTo keep its log, rerun it alone and resume the run, add --work-dir FOLDER."
            )
        with suppress(OSError):
            tasks.save(task, log)
            message += f"\nIts log: {task.path('log')}"
            message += f"\nTo rerun it alone: skyjoin rerun {shlex.quote(str(task.path('task')))} [--pdb]"
        return TaskError(f"{message}\nRun the same command again to resume.")


def _save(files: dict[str, bytes], scratch: Path, folder: Path) -> None:
    """Write a job's files: for workers, and for a task that is run again alone."""
    folder.mkdir(mode=0o700, exist_ok=True)
    for name, content in files.items():
        (scratch / name).write_bytes(content)
        (scratch / name).replace(folder / name)


def _split_bytes(plan: Plan, split: Split) -> int:
    part = plan.sources[split.source].parts[split.part]
    return part.memory_bytes * (split.stop - split.start) // max(part.extent, 1)


def _reading_task_bytes(plan: Plan) -> int:
    """A task fetches its small remote splits side by side, so it gets many, if all workers get some."""
    remote_bytes = sum(source.memory_bytes for source in plan.sources if storage.is_remote(source.first_uri))
    return min(max(remote_bytes // (4 * plan.budget.workers), _LEAST_TASK_BYTES), _REMOTE_TASK_BYTES)


def _batched(items: Iterable[Item], size_of: Callable[[Item], int], least_bytes: int) -> Iterator[list[Item]]:
    """Small items share a task."""
    held: list[Item] = []
    held_bytes = 0
    for item in items:
        held.append(item)
        held_bytes += size_of(item)
        if held_bytes >= least_bytes:
            yield held
            held, held_bytes = [], 0
    if held:
        yield held
