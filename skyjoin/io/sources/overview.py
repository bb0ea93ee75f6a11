"""What `skyjoin info` learns of an input's files while it opens no more than their start."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

_ROWS_LOADED = 10_000


@dataclass
class Overview:
    """Opening an input fills it in."""

    formats: dict[str, None] = field(default_factory=dict)
    """Their names, in order."""
    table_names: tuple[str, ...] = ()
    is_cut_short: bool = False
    """Whether the source lacks rows that were not worth loading."""

    def add(self, format_name: str, table_names: tuple[str, ...]) -> None:
        self.formats[format_name] = None
        self.table_names = self.table_names or table_names

    def first_of(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """The first batches of a table that is read from its start, or all if they are in memory anyway."""
        rows = 0
        for batch in batches:
            if rows >= _ROWS_LOADED and not isinstance(batches, Sequence):
                self.is_cut_short = True
                return
            yield batch
            rows += len(batch)
