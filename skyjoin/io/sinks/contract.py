"""What every output does with a run's results."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from skyjoin.io.contract import Format
from skyjoin.io.workspace import Workspace


class PartsFolder(NamedTuple):
    uri: str
    format: Format


class Sink(ABC):
    delimiter: str | None = None
    """A batch has the one column `row`: lines of text with this delimiter, or else structs."""
    stays_in_runner = False
    """Whether the results become a table of the runner's own, and so never come to the driver."""

    def folder_for_tasks(self, shares_disk: bool) -> PartsFolder | None:
        """Where tasks may write the results themselves, if anywhere. They may not share the driver's disk."""
        return None

    def begin(self, scratch: Path) -> None:  # noqa: B027
        """Fail now if the results could not be written."""

    @abstractmethod
    def write(self, schema: pa.Schema, batches: Iterator[pa.RecordBatch], workspace: Workspace) -> object:
        """Take all the batches, commit them, and give what the caller gets. Taking them runs the job.

        A batch may be a view of a work file, so what outlives the run must be a copy.
        """


def typed_batches(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    return (pa.RecordBatch.from_arrays(batch["row"].flatten(), schema=schema) for batch in batches)
