"""Record batches cut and joined to a size in bytes, and sampled."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from joiner.boxes import runs_within
from skyjoin import arrays


def decoded_row_bytes(column: pa.Array) -> np.ndarray | float:
    """About how much memory each row takes once any dictionary is decoded."""
    if isinstance(column, pa.ExtensionArray):
        return decoded_row_bytes(column.storage)
    if not pa.types.is_dictionary(column.type):
        return arrays.row_bytes(column)
    entry_bytes = np.broadcast_to(arrays.row_bytes(column.dictionary), len(column.dictionary))
    return arrays.numbers(pa.array(entry_bytes).take(column.indices).fill_null(8))


def cut(batch: pa.RecordBatch, max_bytes: int) -> Iterator[pa.RecordBatch]:
    """Slices of about `max_bytes` once decoded. A larger row still gets a slice."""
    has_dictionary = any(map(pa.types.is_dictionary, batch.schema.types))
    if batch.nbytes <= max_bytes and not has_dictionary:
        if len(batch):
            yield batch
        return
    row_bytes = np.broadcast_to(sum(map(decoded_row_bytes, batch.columns)), len(batch))
    for run in runs_within(row_bytes, max_bytes):
        yield batch[run]


def cut_evenly(batch: pa.RecordBatch, max_bytes: float, row_bytes: float) -> Iterator[pa.RecordBatch]:
    """Slices of about `max_bytes`, with no row measured, for rows that each count as `row_bytes`.

    >>> [len(part) for part in cut_evenly(pa.record_batch({"n": range(5)}), max_bytes=16, row_bytes=8)]
    [2, 2, 1]
    """
    rows = max(1, int(max_bytes // max(row_bytes, 1)))
    return (batch.slice(start, rows) for start in range(0, len(batch), rows))


def every_nth(row_count: int, step: int) -> tuple[np.ndarray, float]:
    """The places of an evenly spaced sample of some rows, and how many rows each of them stands for.

    >>> places, stands_for = every_nth(5, 3)
    >>> places.tolist(), stands_for
    ([0, 3], 2.5)
    """
    places = np.arange(0, row_count, max(step, 1))
    return places, row_count / max(len(places), 1)


def gathered(batches: Iterable[pa.RecordBatch], max_bytes: int) -> Iterator[list[pa.RecordBatch]]:
    """Runs of consecutive batches that together stay within `max_bytes`. A larger batch is a run alone."""
    held: list[pa.RecordBatch] = []
    held_bytes = 0
    for batch in batches:
        size_bytes = batch.nbytes
        if held and held_bytes + size_bytes > max_bytes:
            yield held
            held, held_bytes = [], 0
        held.append(batch)
        held_bytes += size_bytes
    if held:
        yield held


def joined(batches: Iterable[pa.RecordBatch], max_bytes: int) -> Iterator[pa.RecordBatch]:
    """Small batches joined until they fill half of `max_bytes`. Others pass with no copy and no wait."""
    held: list[pa.RecordBatch] = []
    held_bytes = 0
    for batch in batches:
        size_bytes = batch.nbytes
        if held and held_bytes + size_bytes > max_bytes:
            yield pa.concat_batches(held)
            held, held_bytes = [], 0
        held.append(batch)
        held_bytes += size_bytes
        if 2 * held_bytes >= max_bytes:
            yield pa.concat_batches(held) if len(held) > 1 else batch
            held, held_bytes = [], 0
    if held:
        yield pa.concat_batches(held) if len(held) > 1 else held[0]
