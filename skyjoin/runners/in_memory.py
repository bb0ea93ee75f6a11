"""A runner for small jobs: stages run in the caller's thread, and their messages never go to disk."""

from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from skyjoin.engine.job import Job
from skyjoin.engine.shuffle.messaging import DRIVER, Message
from skyjoin.engine.shuffle.spill import Inbox, Spilled
from skyjoin.io import batches as batch_sizes
from skyjoin.io.sources.source import Split


class _Held(Spilled):
    """The batches of one address, in memory."""

    def __init__(self, batches: list[pa.RecordBatch]) -> None:
        self._batches = batches
        self._total_bytes = sum(batch.nbytes for batch in batches)

    @property
    def nbytes(self) -> int:
        return int(self._total_bytes)

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        return iter(self._batches)

    def chunks(self, limit_bytes: float = np.inf) -> Iterator[pa.RecordBatch]:
        if self.nbytes <= limit_bytes:
            return iter([self.whole()])
        pieces = (piece for batch in self._batches for piece in batch_sizes.cut(batch, int(limit_bytes)))
        return map(pa.concat_batches, batch_sizes.gathered(pieces, int(limit_bytes)))

    def whole(self) -> pa.RecordBatch:
        return pa.concat_batches(self._batches) if len(self._batches) > 1 else self._batches[0]


_Mail = defaultdict[int, defaultdict[str, list[pa.RecordBatch]]]
"""One step's batches, by key and kind."""


class InMemoryRunner:
    """It is in no registry, since only a caller that holds the whole result anyway can afford it."""

    def run(self, job: Job, splits: Sequence[Split]) -> Generator[Message, None, None]:
        waiting: dict[str, _Mail] = {step: defaultdict(lambda: defaultdict(list)) for step in job.plan.steps}

        def delivered(messages: Iterable[Message]) -> Iterator[Message]:
            for message in messages:
                if not len(message.batch):
                    continue
                if message.step == DRIVER:
                    yield message
                else:
                    waiting[message.step][message.key][message.kind].append(message.batch)

        for split in splits:
            yield from delivered(job.mapped(split))
        for step in job.plan.steps[1:]:
            for key in sorted(waiting[step]):
                inbox = Inbox({kind: _Held(batches) for kind, batches in waiting[step].pop(key).items()})
                yield from delivered(job.reduced(step, key, inbox))

    def close(self) -> None:
        pass
