"""Messages that wait in memory. To a stage they look like spilled ones."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from skyjoin.engine.shuffle.messaging import Message
from skyjoin.engine.shuffle.spill import Inbox, Spilled
from skyjoin.io import batches as batch_sizes


class Held(Spilled):
    """The batches of one address."""

    def __init__(self, batches: list[pa.RecordBatch]) -> None:
        super().__init__()
        self._batches = batches
        self._total_bytes = sum(batch.nbytes for batch in batches)

    def __reduce__(self) -> tuple[type, tuple[list[pa.RecordBatch]]]:
        """A pickled slice would bring all the rows of the batch that it was cut from."""
        return Held, ([pa.concat_batches([batch]) for batch in self._batches],)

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


def inboxes(messages: list[Message]) -> Iterator[tuple[int, Inbox]]:
    """Messages of one step, sorted into keys in ascending order. Each kind keeps the order of its batches.

    The list is emptied, so that a key's rows can go as soon as its stage has ended.
    """
    by_key: dict[int, dict[str, list[pa.RecordBatch]]] = defaultdict(lambda: defaultdict(list))
    for message in messages:
        by_key[message.key][message.kind].append(message.batch)
    messages.clear()
    for key in sorted(by_key):
        yield key, Inbox({kind: Held(batches) for kind, batches in by_key.pop(key).items()})
