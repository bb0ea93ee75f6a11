"""What every output does with a run's results."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import pyarrow as pa

Results = Callable[[Path | None], Iterator[pa.RecordBatch]]
"""Runs the job, once. Tasks may append lines to a file that it is given, in turn with those that it gives."""


class Sink(ABC):
    delimiter: str | None = None
    """A batch has the one column `row`: lines of text with this delimiter, or else structs."""

    def begin(self, scratch: Path) -> None:  # noqa: B027
        """Fail now if the results could not be written."""

    @abstractmethod
    def write(self, schema: pa.Schema, results: Results, scratch: Path) -> object:
        """Gives what the caller gets."""

    def commit(self, schema: pa.Schema, scratch: Path) -> None:  # noqa: B027
        """The last that a run does, once all else that it writes is in place."""


def typed_batches(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    return (pa.RecordBatch.from_arrays(batch["row"].flatten(), schema=schema) for batch in batches)
