"""What a stage gives out: record batches, each addressed to one key of a later step, or to the driver."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from skyjoin import arrays
from skyjoin.arrays import partition
from tiler.placement import counting_runs

DRIVER = "driver"
RESULT = "result"
SIDE_KINDS = ("left", "right", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth")
PAIR_KINDS = SIDE_KINDS[:2]
MESSAGE_OVERHEAD_BYTES = 2000
"""What it takes to hold a batch in memory, besides its rows."""
_SMALL_BYTES, _FEW_ROWS = 1 << 14, 256
_HELD_BYTES = 1 << 22
_MOST_KEYS_COUNTED = 1 << 14


class Message(NamedTuple):
    step: str
    key: int
    kind: str
    """At most ten letters. Batches of one step and kind have the same columns."""
    batch: pa.RecordBatch


def bytes_to_hold(message: Message) -> int:
    return int(message.batch.nbytes + MESSAGE_OVERHEAD_BYTES)


def report(kind: str, **columns: object) -> Message:
    return Message(DRIVER, 0, kind, pa.record_batch(columns))


def count(**counts: int) -> Message:
    """Counts that the driver adds up."""
    return report("counts", name=list(counts), count=pa.array(map(int, counts.values()), pa.int64()))


def scattered(ids: np.ndarray, buckets: int) -> np.ndarray:
    """A bucket for each identity, even whatever pattern the identities have."""
    mixed = ids.astype(np.uint64) * np.uint64(0x9E37_79B9_7F4A_7C15) >> np.uint64(33)
    return (mixed % np.uint64(buckets)).astype(np.int64)


def buckets_of(columns: Sequence[pa.Array], buckets: int) -> np.ndarray:
    """A bucket for each row, which is the same for equal values of one type in every process."""
    mixed = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        is_time = pa.types.is_temporal(column.type) and column.type.bit_width <= 64
        if is_time or pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            numbers = column.view(f"int{column.type.bit_width}") if is_time else column
            values = arrays.numbers(numbers.fill_null(0))
            bits = values.view(f"u{values.itemsize}").astype(np.int64)
        else:
            text = column if arrays.is_binary(column.type) else column.cast(pa.large_string())
            data, offsets = arrays.bytes_and_offsets(text.cast(pa.large_binary()).fill_null(b""))
            weights = scattered(np.arange(1, 65), 1 << 31)[counting_runs(np.diff(offsets)) % 64]
            bits = np.diff(np.append(0, np.cumsum(data * weights))[offsets])
        mixed = mixed * 1_000_003 + (bits ^ bits >> 32)
    return scattered(mixed, buckets)


def addressed(step: str, kind: str, keys: np.ndarray, batch: pa.RecordBatch) -> Iterator[Message]:
    """Send each row to its own key."""
    if len(keys) and keys.min() == keys.max():
        return iter([Message(step, int(keys[0]), kind, batch)])
    return by_key(step, kind, keys, partial(arrays.rows_of, batch, np.arange(len(batch))))


def by_key(
    step: str, kind: str, keys: np.ndarray, arranged: Callable[[np.ndarray], pa.RecordBatch]
) -> Iterator[Message]:
    """`arranged` is given a place for each key, and makes the batch that has that key's row there."""
    known: Sequence[int] = range(_MOST_KEYS_COUNTED)
    if keys.max(initial=0) >= _MOST_KEYS_COUNTED:
        distinct, keys = np.unique(keys, return_inverse=True)
        known = distinct.tolist()
    places, starts = partition.places_by_key(np.ascontiguousarray(keys, np.int64))
    batch = arranged(places)
    used = np.flatnonzero(counts := np.diff(starts))
    for number, start, count in np.column_stack([used, starts[used], counts[used]]).tolist():
        yield Message(step, known[number], kind, batch.slice(start, count))


def gathered(messages: Iterable[Message]) -> Iterator[Message]:
    """Join small batches that have one address, keeping their order. Each message has a fixed cost."""
    held: dict[tuple[str, int, str], list[pa.RecordBatch]] = {}
    held_bytes = 0
    for message in messages:
        assert len(message.kind) <= 10, "a longer kind would be cut short in a spill file"
        address = message[:3]
        # Rows are counted first, since measuring a batch costs more than sending it.
        if len(message.batch) >= _FEW_ROWS or (size := message.batch.nbytes) >= _SMALL_BYTES:
            if address in held:
                yield Message(*address, pa.concat_batches(held.pop(address)))
            yield message
        elif len(message.batch):
            # A copy, since a slice would keep all of a large batch alive.
            held.setdefault(address, []).append(pa.concat_batches([message.batch]))
            held_bytes += size + MESSAGE_OVERHEAD_BYTES
        if held_bytes > _HELD_BYTES:
            yield from (Message(*address, pa.concat_batches(batches)) for address, batches in held.items())
            held, held_bytes = {}, 0
    yield from (Message(*address, pa.concat_batches(batches)) for address, batches in held.items())
