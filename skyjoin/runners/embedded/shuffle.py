"""The spill files of an embedded run, and the messages in them that wait for a later step."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from skyjoin.engine.shuffle import spill
from skyjoin.engine.shuffle.messaging import DRIVER, RESULT, Message
from skyjoin.engine.shuffle.spill import Inbox


class Shuffle:
    """Sorts finished tasks' messages out among the later `steps` and the driver.

    Unless files are `kept`, the driver's go once they are read.
    """

    def __init__(self, steps: Sequence[str], kept: bool) -> None:
        self._waiting = {step: [np.zeros(0, spill.FRAME)] for step in steps}
        self.paths: list[str] = []
        self._kept = kept

    def collect(self, path: Path, results_path: Path) -> Iterator[Message]:
        """Take in a finished task's spill file, and give the messages of its file for the driver."""
        index = spill.index_of(path)
        index["file"] = len(self.paths)
        self.paths.append(str(path))
        for step, held in self._waiting.items():
            held.append(index[index["step"] == spill.label_of(step)])
        results = spill.index_of(results_path)
        # Counts and warnings come before the rows that they are about, at which a limit may end the run.
        results = results[np.argsort(results["kind"] == RESULT.encode(), kind="stable")]
        for kind, batch in zip(results["kind"], spill.mapped(results_path, results), strict=True):
            yield Message(DRIVER, 0, kind.decode(), batch)
        if not self._kept:
            results_path.unlink()

    def inboxes(self, step: str) -> Iterator[tuple[int, Inbox]]:
        return spill.inboxes(self.paths, np.concatenate(self._waiting.pop(step)))
