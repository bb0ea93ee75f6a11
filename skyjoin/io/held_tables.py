"""A caller's small tables, which tasks in the caller's process read where they are.

Each has the path of an Arrow file, which is written only if another process comes to need it.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np
import pyarrow as pa

from joiner.boxes import runs_within
from skyjoin.io import batches as batch_sizes
from skyjoin.io.contract import TableDescription


class HeldTable:
    """Its batches have the uniform types, and none is empty."""

    def __init__(self, schema: pa.Schema, batches: list[pa.RecordBatch]) -> None:
        self.schema, self.batches = schema, batches
        self._row_bounds = [0, *accumulate(map(len, batches))]
        self._sizes_bytes = [batch.nbytes for batch in batches]

    def describe(self) -> TableDescription:
        return TableDescription(self.schema, self._row_bounds[-1], sum(self._sizes_bytes))

    def cuts(self, split_bytes: int) -> list[int]:
        runs = runs_within(np.array(self._sizes_bytes), split_bytes)
        return [0, *(self._row_bounds[run.stop] for run in runs)]

    def read(self, rows: range, columns: Sequence[str], block_bytes: int) -> Iterator[pa.RecordBatch]:
        pieces = (
            piece
            for first, batch in zip(self._row_bounds, self.batches, strict=False)
            if first < rows.stop and rows.start < first + len(batch)
            for piece in batch_sizes.cut(
                batch.select(columns)[max(rows.start - first, 0) : rows.stop - first], block_bytes
            )
        )
        return batch_sizes.joined(pieces, block_bytes)


BY_PATH: dict[str, HeldTable] = {}
"""Those of all the runs that are under way. A run's workspace puts its own here, and takes them away."""
