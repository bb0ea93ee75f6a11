"""One task of the embedded runner: some splits or keys in, and messages out."""

import pickle
import traceback
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from skyjoin.engine.job import PLAN_FILE, SHIPPED_FILE, Job
from skyjoin.engine.shuffle import spill
from skyjoin.engine.shuffle.messaging import DRIVER, Message, bytes_to_hold, gathered
from skyjoin.engine.shuffle.spill import Inbox
from skyjoin.errors import SkyjoinError, TaskError, cause_of
from skyjoin.io.sources.source import Split


class Task(NamedTuple):
    folder: Path
    step: str
    number: int
    splits: list[Split]
    inboxes: list[tuple[int, Inbox]]

    def path(self, suffix: str) -> Path:
        return self.folder / f"{self.step}-{self.number:05}.{suffix}"

    @property
    def is_done(self) -> bool:
        return self.path("spill").exists() and self.path("results").exists()

    def run(self, job: Job, room_bytes: int = 0) -> list[Message] | None:
        """Give the messages if they take less memory than `room_bytes`, or else leave them in files."""
        messages, held = self._messages(job), list[Message]()
        while room_bytes > 0:
            if (message := next(messages, None)) is None:
                return held
            if len(message.batch):
                held.append(message)
                room_bytes -= bytes_to_hold(message)
        self._spill(chain(_handed_over(held), messages), job.scratch)
        return None

    def _spill(self, messages: Iterable[Message], scratch: Path) -> None:
        """Leave the messages for later steps in the task's `spill` file.

        Those for the driver have a file of their own, so that its room is free again as soon as it is read.
        Both are written in the scratch folder and then moved, so that they appear whole or not at all.
        """
        new_spill, new_results = (scratch / self.path(suffix).name for suffix in ("spill", "results"))
        try:
            with spill.writing(new_spill) as to_steps, spill.writing(new_results, packs=False) as to_driver:
                for message in gathered(messages):
                    add = to_driver if message.step == DRIVER else to_steps
                    add(message)
        except Exception:
            # On a full disk, the task's log needs their room.
            new_spill.unlink(missing_ok=True)
            new_results.unlink(missing_ok=True)
            raise
        self.folder.mkdir(mode=0o700, exist_ok=True)
        new_results.replace(self.path("results"))
        new_spill.replace(self.path("spill"))

    def _messages(self, job: Job) -> Iterator[Message]:
        for messages in job.each_mapped(self.splits):
            yield from messages
        for key, inbox in self.inboxes:
            yield from job.reduced(self.step, key, inbox)


def _handed_over(messages: list[Message]) -> Iterator[Message]:
    """Each in turn, as the list lets go of it."""
    messages.reverse()
    while messages:
        yield messages.pop()


class TaskFailedError(TaskError):
    """Its arguments are the cause in a few words, and the traceback."""


@lru_cache(maxsize=1)
def job_in(folder: Path, scratch: Path) -> Job:
    return Job.from_files(folder / PLAN_FILE, folder / SHIPPED_FILE, scratch)


def run(task: Task, given: Job | Path, room_bytes: int = 0) -> list[Message] | None:
    """Run a task so that any failure can cross to another process.

    `given` is the job, or the scratch folder where the task has to load the job itself.
    """
    try:
        job = given if isinstance(given, Job) else job_in(task.folder, given)
        return task.run(job, room_bytes)
    except SkyjoinError:
        raise
    except Exception as error:
        raise TaskFailedError(cause_of(error), traceback.format_exc()) from None


def save(task: Task, log: str) -> None:
    """Keep what is needed to look into a failure."""
    task.path("log").write_text(log)
    task.path("task").write_bytes(pickle.dumps(task))


def saved(path: Path) -> Task:
    task: Task = pickle.loads(path.read_bytes())
    return task
