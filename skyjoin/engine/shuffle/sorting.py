"""Sorting spilled rows that may be larger than memory. Equal rows keep their order, and nulls come last."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjoin import arrays
from skyjoin.arrays import partition
from skyjoin.engine.shuffle import messaging, spill
from skyjoin.engine.shuffle.messaging import Message
from skyjoin.engine.shuffle.spill import Spilled

Keys = Sequence[str | tuple[str, str]]
"""Names of columns, each perhaps with `ascending` or `descending`."""
_MAX_BOUNDS = 128
_SAMPLED_PER_RANGE = 32
# Dealing a row out takes about eight integers, and a row may itself be just one.
_CHUNKS_PER_HELD = 8
_RADIX_BYTES_PER_ROW, _FEW_BYTES = 40, 8_000_000
_GREATEST_INTEGER = np.iinfo(np.int64).max


def order_of(batch: pa.RecordBatch, keys: Keys) -> np.ndarray:
    directed = [(key, "ascending") if isinstance(key, str) else key for key in keys]
    if _suits_radix_sort(batch, [name for name, _ in directed]):
        return partition.stable_order([_ascending_integers(batch[name], way) for name, way in directed])
    # By number, since Arrow would read a name with a dot as a path.
    numbered = [(batch.schema.get_field_index(name), direction) for name, direction in directed]
    return arrays.numbers(pc.sort_indices(batch, sort_keys=numbered)).view(np.int64)


def _suits_radix_sort(batch: pa.RecordBatch, names: list[str]) -> bool:
    """Arrow takes several times as long, but far less memory, which matters for many narrow rows."""
    are_numbers = all(
        not column.null_count and (pa.types.is_signed_integer(column.type) or column.type == pa.float64())
        for column in map(batch.column, names)
    )
    sort_bytes = len(batch) * (_RADIX_BYTES_PER_ROW + 8 * len(names))
    return bool(names) and are_numbers and (sort_bytes <= _FEW_BYTES or sort_bytes <= 2 * batch.nbytes)


def _ascending_integers(column: pa.Array, direction: str) -> np.ndarray:
    """Integers that ascend as the values go in that direction. NaN comes last either way."""
    values = arrays.numbers(column)
    if pa.types.is_signed_integer(column.type):
        integers = values.astype(np.int64, copy=False)
        return integers if direction == "ascending" else ~integers
    # Both of these make zeros of either sign equal.
    with np.errstate(invalid="ignore"):
        bits = (0.0 + values if direction == "ascending" else 0.0 - values).view(np.int64)
    # The bits of negative doubles ascend as the doubles descend.
    np.bitwise_xor(bits, _GREATEST_INTEGER, out=bits, where=bits < 0)
    bits[np.isnan(values)] = _GREATEST_INTEGER
    return np.asarray(bits)


def sorted_batches(spilled: Spilled, keys: Keys, held_bytes: int, scratch: Path) -> Iterator[pa.RecordBatch]:
    for batch, order in batches_with_orders(spilled, keys, held_bytes, scratch):
        yield batch if (np.diff(order) == 1).all() else batch.take(order)


def batches_with_orders(
    spilled: Spilled, keys: Keys, held_bytes: int, scratch: Path
) -> Iterator[tuple[pa.RecordBatch, np.ndarray]]:
    """The `sorted_batches` before their rows are moved, each with the order that its rows should have."""
    for one in ranges(spilled, keys, held_bytes, scratch):
        if one.nbytes > held_bytes:
            yield from ((batch, np.arange(len(batch))) for batch in one.chunks(held_bytes))
        else:
            batch = one.whole()
            yield batch, order_of(batch, keys)


def ranges(spilled: Spilled, keys: Keys, held_bytes: int, scratch: Path) -> Iterator[Spilled]:
    """The rows in ranges of their keys, in order. Each fits in memory, or has one key in all its rows."""
    if spilled.nbytes <= held_bytes:
        if spilled:
            yield spilled
        return
    bounds = _bounds(spilled, keys, held_bytes)
    chunks = spilled.chunks(held_bytes // _CHUNKS_PER_HELD)
    dealt = (message for batch in chunks for message in _dealt(batch, keys, bounds))
    with spill.sorted_locally(dealt, scratch) as inboxes:
        for number, inbox in inboxes:
            has_one_key = number % 2 == 1
            if has_one_key:
                yield inbox["rows"]
            else:
                yield from ranges(inbox["rows"], keys, held_bytes, scratch)


def _bounds(spilled: Spilled, keys: Keys, held_bytes: int) -> pa.RecordBatch:
    """Keys of some of the rows, about evenly spaced."""
    count, names = min(2 * spilled.nbytes // held_bytes, _MAX_BOUNDS), [_name(key) for key in keys]
    samples = []
    for batch in spilled.chunks(held_bytes // _CHUNKS_PER_HELD):
        wanted = 1 + count * _SAMPLED_PER_RANGE * batch.nbytes // spilled.nbytes
        samples.append(batch.select(names).take((np.arange(wanted) * 2 + 1) * len(batch) // (2 * wanted)))
    order = order_of(sample := pa.concat_batches(samples), keys)
    return sample.take(order[np.arange(1, count + 1) * len(order) // (count + 1)])


def _name(key: str | tuple[str, str]) -> str:
    return key if isinstance(key, str) else key[0]


def _places_among(batch: pa.RecordBatch, keys: Keys, bounds: pa.RecordBatch) -> tuple[np.ndarray, np.ndarray]:
    """For each row, how many of the bounds sort before it, and whether it equals one."""
    rows = batch.select(bounds.schema.names)
    if len(bounds) and _is_one_ascending_integer(keys, rows) and not bounds.column(0).null_count:
        values, limits = arrays.numbers(rows.column(0)), arrays.numbers(bounds.column(0))
        before = np.searchsorted(limits, values)
        return before, limits.take(before, mode="clip") == values
    # The sort is stable, so a row that equals a bound ends up between that bound's two copies.
    order = order_of(pa.concat_batches([bounds, rows, bounds]), keys) - len(bounds)
    is_row = (order >= 0) & (order < len(batch))
    reached, passed = np.empty((2, len(batch)), np.int64)
    reached[order[is_row]] = np.cumsum(order < 0)[is_row]
    passed[order[is_row]] = np.cumsum(order >= len(batch))[is_row]
    return passed, reached > passed


def _is_one_ascending_integer(keys: Keys, rows: pa.RecordBatch) -> bool:
    """A binary search then places the rows, which need not be sorted."""
    if len(keys) != 1 or not isinstance(keys[0], str):
        return False
    return bool(pa.types.is_integer(rows.column(0).type)) and not rows.column(0).null_count


def bounds_passed(batch: pa.RecordBatch, keys: Keys, bounds: pa.RecordBatch) -> np.ndarray:
    """For each row, how many of the `bounds`, which are rows of the keys alone, sort before it."""
    return _places_among(batch, keys, bounds)[0]


def _dealt(batch: pa.RecordBatch, keys: Keys, bounds: pa.RecordBatch) -> Iterator[Message]:
    """The rows that equal a bound are a range of their own, with an odd number, so the others are fewer."""
    passed, equals_a_bound = _places_among(batch, keys, bounds)
    return messaging.addressed("", "rows", 2 * passed + equals_a_bound, batch)
