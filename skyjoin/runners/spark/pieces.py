"""Messages as rows of a DataFrame.

Spark hands Python 10,000 rows at a time however large they are, so a message is cut into small pieces.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from joiner.boxes import members_of_ranges
from skyjoin import arrays

_PIECE_BYTES = 1 << 13
_BATCH_BYTES = 1 << 22


class Header(NamedTuple):
    """Messages are sorted by these, in this order."""

    stage: int
    """The place in the plan of the step that it is for. The driver comes after the last."""
    key: int
    sender_stage: int
    sender: int
    """The number of its split, or its key."""
    number: int
    kind: str
    label: int
    """What Spark hashes to find its partition."""


SCHEMA = (
    "stage int, key long, sender_stage int, sender long, number int, kind string, label int, "
    "piece int, block binary"
)
ORDER = (*Header._fields[:5], "piece")
_TYPES = (pa.int32(), pa.int64(), pa.int32(), pa.int64(), pa.int32(), pa.string(), pa.int32())
Encoded = tuple[Header, bytes]


def labels_of(partitions: int) -> list[int]:
    """For each partition, a number that Spark's hash, which is Murmur3 with the seed 42, sends there."""

    def turned(bits: np.ndarray, places: int) -> np.ndarray:
        return np.asarray(bits << places | bits >> 32 - places)

    bits = np.arange(64 * partitions, dtype=np.uint32)
    bits = turned(turned(bits * 0xCC9E2D51, 15) * 0x1B873593 ^ 42, 13) * 5 + 0xE6546B64 ^ 4
    for places, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        bits = (bits ^ bits >> places) * factor
    found: list[int] = np.unique(bits.view(np.int32) % partitions, return_index=True)[1].tolist()
    return found


def cut(messages: Iterable[Encoded]) -> Iterator[pa.RecordBatch]:
    held: list[Encoded] = []
    held_bytes = 0
    for message in messages:
        held.append(message)
        if (held_bytes := held_bytes + len(message[1])) > _BATCH_BYTES:
            yield _batch(held)
            held, held_bytes = [], 0
    if held:
        yield _batch(held)


def _batch(messages: list[Encoded]) -> pa.RecordBatch:
    headers, contents = zip(*messages, strict=True)
    sizes = np.array(list(map(len, contents)))
    owner, piece = members_of_ranges(0, -(-sizes // _PIECE_BYTES))
    offsets = np.append((np.cumsum(sizes) - sizes)[owner] + piece * _PIECE_BYTES, sizes.sum())
    blocks = arrays.from_bytes(np.frombuffer(b"".join(contents), np.uint8), offsets).cast(pa.binary())
    fields = (pa.array(values, kind).take(owner) for *values, kind in zip(*headers, _TYPES, strict=True))
    return pa.record_batch([*fields, piece.astype(np.int32), blocks], [*Header._fields, "piece", "block"])


def joined(batches: Iterable[pa.RecordBatch]) -> Iterator[Encoded]:
    """From pieces that are in order."""
    header: Header | None = None
    held: list[np.ndarray] = []
    for batch in batches:
        data, offsets = arrays.bytes_and_offsets(batch["block"].cast(pa.large_binary()))
        firsts = np.flatnonzero(arrays.numbers(batch["piece"]) == 0)
        edges = [*offsets[firsts].tolist(), len(data)]
        held.append(data[: edges[0]])
        headers = zip(*batch.select(Header._fields).take(firsts).to_pydict().values(), strict=True)
        for fields, (start, stop) in zip(headers, pairwise(edges), strict=True):
            if header:
                yield header, b"".join(part.data for part in held)
            header, held = Header(*fields), [data[start:stop]]
    if header:
        yield header, b"".join(part.data for part in held)
