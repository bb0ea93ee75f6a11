"""Arrow files: the form in which tables from memory, and formats that cannot stream, wait for tasks."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from joiner.boxes import runs_within
from skyjoin import arrays
from skyjoin.io import storage
from skyjoin.io.columns import uniform_types
from skyjoin.io.contract import Description, ReadOptions

_BATCH_BYTES = 1 << 20


def save(schema: pa.Schema, batches: Iterable[pa.RecordBatch], path: Path) -> None:
    with pa.ipc.new_file(str(path), schema) as writer:
        for batch in batches:
            sizes = np.broadcast_to(arrays.row_bytes(batch.to_struct_array()), len(batch))
            for run in runs_within(sizes, _BATCH_BYTES):
                writer.write_batch(batch[run])


def _batch_ends(file: pa.NativeFile) -> np.ndarray:
    """The row after each batch. Only the first column is read for it."""
    reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(included_fields=[0]))
    return np.cumsum([0, *(len(reader.get_batch(number)) for number in range(reader.num_record_batches))])


def describe(uri: str, options: ReadOptions) -> Description:
    with storage.open_file(uri) as file:
        return Description(
            uniform_types.uniform_schema(pa.ipc.open_file(file).schema),
            int(_batch_ends(file)[-1]),
            file.size(),
        )


def cuts(uri: str, table: int, split_bytes: int) -> list[int]:
    with storage.open_file(uri) as file:
        ends = _batch_ends(file)
        step = max(1, split_bytes * (len(ends) - 1) // file.size())
    return sorted({*ends[::step].tolist(), int(ends[-1])})


def read(
    uri: str, table: int, rows: range, columns: Sequence[str], block_bytes: int
) -> Iterator[pa.RecordBatch]:
    with storage.open_file(uri) as file:
        ends, reader = _batch_ends(file), pa.ipc.open_file(file)
        held: list[pa.RecordBatch] = []
        for number in np.flatnonzero((ends[1:] > rows.start) & (ends[:-1] < rows.stop)).tolist():
            first = int(ends[number])
            batch = reader.get_batch(number).select(columns)
            held.append(uniform_types.uniform_batch(batch[max(rows.start - first, 0) : rows.stop - first]))
            if sum(batch.nbytes for batch in held) >= block_bytes or ends[number + 1] >= min(
                rows.stop, ends[-1]
            ):
                yield pa.concat_batches(held)
                held = []
