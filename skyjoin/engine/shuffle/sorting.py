"""Sorting spilled rows that may be larger than memory."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from skyjoin import arrays
from skyjoin.engine.shuffle import messaging, spill
from skyjoin.engine.shuffle.spill import Spilled

_MAX_RANGES = 64
_SAMPLED_PER_RANGE = 64


def sorted_batches(
    spilled: Spilled, keys: Sequence[str], held_bytes: int, scratch: Path
) -> Iterator[pa.RecordBatch]:
    """The rows in order of the numeric columns `keys`. Too many to hold are first dealt into ranges."""
    if spilled.nbytes <= held_bytes:
        if spilled:
            batch = spilled.whole()
            batch = batch.take(np.lexsort(_columns(batch, keys)[::-1]))
            yield batch
        return
    bounds = _bounds(spilled, keys, held_bytes)
    if not len(bounds[0]):
        yield from spilled.chunks(held_bytes)
        return
    dealt = (
        message
        for batch in spilled.chunks(held_bytes // 2)
        for message in messaging.addressed("", "rows", _range_of(_columns(batch, keys), bounds), batch)
    )
    with spill.sorted_locally(dealt, scratch) as ranges:
        for _, inbox in ranges:
            yield from sorted_batches(inbox["rows"], keys, held_bytes, scratch)


def _columns(batch: pa.RecordBatch, keys: Sequence[str]) -> list[np.ndarray]:
    return [arrays.numbers(batch[key]) for key in keys]


def _bounds(spilled: Spilled, keys: Sequence[str], held_bytes: int) -> list[np.ndarray]:
    """The first keys of all ranges but the first. There are none only if all keys are equal."""
    ranges = min(2 * spilled.nbytes // held_bytes + 1, _MAX_RANGES)
    samples = []
    for batch in spilled.chunks(held_bytes // 2):
        order = np.lexsort(_columns(batch, keys)[::-1])
        wanted = 2 + ranges * _SAMPLED_PER_RANGE * batch.nbytes // spilled.nbytes
        # Each batch's least and greatest are among them, so that the ranges always part the rows.
        samples.append(batch.select(keys).take(order[np.linspace(0, len(order) - 1, wanted).astype(int)]))
    sample = _columns(pa.concat_batches(samples), keys)
    order = np.lexsort(sample[::-1])
    chosen = order[np.linspace(0, len(order) - 1, ranges + 1).astype(int)[1:]]
    above_least = np.any([column[chosen] != column[order[0]] for column in sample], axis=0)
    return [column[chosen[above_least]] for column in sample]


def _range_of(columns: list[np.ndarray], bounds: list[np.ndarray]) -> np.ndarray:
    number = np.zeros(len(columns[0]), np.int64)
    for bound in zip(*bounds, strict=True):
        reached = np.ones(len(number), bool)
        for column, value in reversed(list(zip(columns, bound, strict=True))):
            reached = (column > value) | ((column == value) & reached)
        number += reached
    return number
