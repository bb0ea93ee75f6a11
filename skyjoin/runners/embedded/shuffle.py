"""The messages of an embedded run that wait for a later step, in memory or in spill files."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from skyjoin.engine.shuffle import held, spill
from skyjoin.engine.shuffle.messaging import DRIVER, RESULT, Message, bytes_to_hold
from skyjoin.engine.shuffle.spill import Inbox


class Shuffle:
    """Sorts finished tasks' messages out among the later `steps` and the driver.

    They wait in memory until some task has had to spill, and from then on in files.
    Unless files are `kept`, the driver's go once they are read.
    """

    def __init__(self, steps: Sequence[str], kept: bool, room_bytes: int = 0) -> None:
        self._waiting = {step: [np.zeros(0, spill.FRAME)] for step in steps}
        self._held: dict[str, list[Message]] = {step: [] for step in steps}
        self.paths: list[str] = []
        self._kept = kept
        self.room_bytes = room_bytes
        """How much more may wait in memory."""

    def hold(self, messages: list[Message]) -> list[Message]:
        """Take in the messages of a task that has not spilled, and give those for the driver."""
        for_driver = []
        for message in messages:
            if message.step == DRIVER:
                for_driver.append(message)
            elif message.step in self._held:
                self._held[message.step].append(message)
                self.room_bytes -= bytes_to_hold(message)
        return sorted(for_driver, key=lambda message: message.kind == RESULT)

    def collect(self, path: Path, results_path: Path) -> Iterator[Message]:
        """Take in a finished task's spill file, and give the messages of its file for the driver."""
        self.room_bytes = 0
        if any(self._held.values()):
            spill.write(chain.from_iterable(self._held.values()), path.with_suffix(".earlier"))
            self._held = {step: [] for step in self._held}
            self._add(path.with_suffix(".earlier"))
        self._add(path)
        results = spill.index_of(results_path)
        # Counts and warnings come before the rows that they are about, at which a limit may end the run.
        results = results[np.argsort(results["kind"] == RESULT.encode(), kind="stable")]
        for kind, batch in zip(results["kind"], spill.mapped(results_path, results), strict=True):
            yield Message(DRIVER, 0, kind.decode(), batch)
        if not self._kept:
            results_path.unlink()

    def _add(self, path: Path) -> None:
        index = spill.index_of(path)
        index["file"] = len(self.paths)
        self.paths.append(str(path))
        for step, frames in self._waiting.items():
            frames.append(index[index["step"] == spill.label_of(step)])

    def inboxes(self, step: str) -> Iterator[tuple[int, Inbox]]:
        frames, messages = self._waiting.pop(step), self._held.pop(step)
        return spill.inboxes(self.paths, np.concatenate(frames)) if self.paths else held.inboxes(messages)
