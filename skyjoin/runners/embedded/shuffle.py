"""The spill files of an embedded run, and the messages in them that wait for a later step."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow as pa

from skyjoin.engine.shuffle import spill
from skyjoin.engine.shuffle.messaging import DRIVER, Message
from skyjoin.engine.shuffle.spill import Inbox
from skyjoin.io import threads

_LEAST_BYTES_FOR_THREADS = 1 << 20
_MOST_BATCHES_AHEAD = 4


class Shuffle:
    """`steps` are those that get messages. Unless files are `kept`, one with none for them goes at once."""

    def __init__(self, steps: Sequence[str], kept: bool) -> None:
        self._waiting = {step: [np.zeros(0, spill.FRAME)] for step in steps}
        self.paths: list[str] = []
        self._kept = kept

    def collect(self, path: Path) -> Iterator[Message]:
        """Take in a finished task's file, and give the messages that it has for the driver."""
        index = spill.index_of(path)
        index["file"] = len(self.paths)
        self.paths.append(str(path))
        for step, held in self._waiting.items():
            held.append(index[index["step"] == spill.label_of(step)])
        own = index[index["step"] == spill.label_of(DRIVER)]
        with closing(self._batches(own)) as batches:
            for kind, batch in zip(own["kind"], batches, strict=True):
                yield Message(DRIVER, 0, kind.decode(), batch)
        if len(own) == len(index) and not self._kept:
            path.unlink()

    def _batches(self, frames: np.ndarray) -> Generator[pa.RecordBatch, None, None]:
        """Threads read and unpack large results, which would be half the work of the driver's own thread."""
        if frames["bytes"].sum() < _LEAST_BYTES_FOR_THREADS:
            yield from spill.Spilled(self.paths, frames)
            return
        each = (spill.Spilled(self.paths, frames[number : number + 1]) for number in range(len(frames)))
        yield from threads.in_order(spill.Spilled.whole, each, min(threads.allowed(), _MOST_BATCHES_AHEAD))

    def inboxes(self, step: str) -> Iterator[tuple[int, Inbox]]:
        return spill.inboxes(self.paths, np.concatenate(self._waiting.pop(step)))
