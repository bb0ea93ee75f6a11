"""Why a task failed, as a note in the job's folder. Its log may be out of the driver's reach."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from skyjoin.errors import SkyjoinError, cause_of
from skyjoin.io import storage
from skyjoin.runners.mrjob.tasks.config import JobConfig
from skyjoin.runners.mrjob.tasks.lines import Sender


class Note(msgspec.Struct, frozen=True):
    sender: Sender
    """The split or key that was being worked on."""
    task: int
    attempt: str
    classes: list[str]
    """The error's class and its bases, if it is one of skyjoin's."""
    arguments: list[Any]
    message: str


def leave(
    error: Exception, sender: Sender, task: int, attempt: str, config: JobConfig, scratch: Path
) -> None:
    if isinstance(error, SkyjoinError):
        classes = [base.__name__ for base in type(error).__mro__]
        message = "\n".join(getattr(error, "__notes__", [str(error)]))
        note = Note(sender, task, attempt, classes, list(error.args), message)
    else:
        note = Note(sender, task, attempt, [], [], cause_of(error))
    # The task is failing already, perhaps because it cannot write, and its own error matters more.
    with suppress(Exception):
        (scratch / "note").write_bytes(msgspec.json.encode(note, enc_hook=_plain) + b"\n")
        storage.put(scratch / "note", storage.child(config.failures_folder, f"part-{attempt}.json"))


def _plain(value: Any) -> object:
    return value.item() if hasattr(value, "item") else str(value)


def first_of(lines: Iterator[bytes], least_stage: int, failed_task: str | None) -> Note | None:
    """The first fault in the input. Notes of earlier steps are from attempts that were made good.

    So may any note be, if the task that the job failed for left none.
    """
    notes = [msgspec.json.decode(line, type=Note) for line in lines]
    if not any(note.attempt.startswith(failed_task or "") for note in notes):
        return None
    return min(
        (note for note in notes if note.sender.stage >= least_stage),
        key=lambda note: (not note.classes, note.sender),
        default=None,
    )


def error_of(note: Note) -> SkyjoinError | None:
    """The error again, or its nearest base if the driver has not loaded its class."""
    known = {found.__name__: found for found in _family([SkyjoinError])}
    name = next((name for name in note.classes if name in known), None)
    if name is None:
        return None
    return known[name](*note.arguments) if name == note.classes[0] else known[name](note.message)


def _family(classes: Sequence[type[SkyjoinError]]) -> Iterator[type[SkyjoinError]]:
    for one in classes:
        yield one
        yield from _family(one.__subclasses__())
