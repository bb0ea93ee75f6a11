"""Messages on disk. A spill file is a run of Arrow messages, then an index that gives each a checksum."""

import os
import struct
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import xxhash

from dedup.ranks import starts_of_runs
from skyjoin import arrays
from skyjoin.engine.shuffle import page_cache
from skyjoin.engine.shuffle.messaging import Message, gathered
from skyjoin.errors import TaskError
from skyjoin.io import storage

FRAME = np.dtype(
    [
        ("step", "S10"),
        ("kind", "S10"),
        ("file", "<i4"),
        ("key", "<i8"),
        ("offset", "<i8"),
        ("bytes", "<i8"),
        ("checksum", "<u8"),
    ]
)
# Many small messages share one system call.
_BUFFER_BYTES = 1 << 16
_FOOTER = struct.Struct("<QQ")


class DamagedSpillError(TaskError):
    def __init__(self, path: str) -> None:
        super().__init__(path)
        self.path = path

    def __str__(self) -> str:
        return f"the spill file {self.path} is damaged or gone. Run the command again to remake it."


def label_of(step: str) -> bytes:
    """A step's name in the ten bytes that a frame has for it."""
    return (
        step.encode() if len(step.encode()) <= 10 else xxhash.xxh3_64_hexdigest(step.encode())[:10].encode()
    )


def encode(batch: pa.RecordBatch) -> tuple[pa.Buffer, pa.Buffer]:
    return batch.schema.serialize(), batch.serialize()


def decode(content: bytes) -> pa.RecordBatch:
    # An Arrow message starts with a marker and its length, of four bytes each.
    schema_end = 8 + int.from_bytes(content[4:8], "little")
    schema = arrays.schema_from(content[:schema_end])
    return pa.ipc.read_record_batch(pa.py_buffer(content).slice(schema_end), schema)


def write(messages: Iterable[Message], path: Path) -> None:
    """The file appears whole or not at all."""
    frames, offset = [], 0
    with storage.replacing(path) as temporary, temporary.open("wb", _BUFFER_BYTES) as file:
        for message in gathered(messages):
            checksum, size = xxhash.xxh3_64(), 0
            for buffer in encode(message.batch):
                checksum.update(buffer)
                size += page_cache.write(file, memoryview(buffer))
            frames.append(
                (label_of(message.step), message.kind, 0, message.key, offset, size, checksum.intdigest())
            )
            offset += size
        index = np.array(frames, FRAME).tobytes()
        file.write(index + _FOOTER.pack(len(index), xxhash.xxh3_64_intdigest(index)))


def index_of(path: Path) -> np.ndarray:
    with path.open("rb") as file:
        end = file.seek(0, os.SEEK_END) - _FOOTER.size
        size, checksum = _FOOTER.unpack(os.pread(file.fileno(), _FOOTER.size, end)) if end >= 0 else (0, 0)
        index = os.pread(file.fileno(), size, end - size) if size <= end else b"?"
    if xxhash.xxh3_64_intdigest(index) != checksum:
        raise DamagedSpillError(str(path))
    return np.frombuffer(index, FRAME).copy()


class Spilled:
    """The batches of one address, on disk. It can be read any number of times."""

    def __init__(self, paths: Sequence[str] = (), frames: np.ndarray | None = None) -> None:
        self.frames = np.zeros(0, FRAME) if frames is None else frames
        self._paths = {file: paths[file] for file in np.unique(self.frames["file"]).tolist()}

    @property
    def nbytes(self) -> int:
        return int(self.frames["bytes"].sum())

    def __bool__(self) -> bool:
        return len(self.frames) > 0

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        for file, offset, size, checksum in self.frames[["file", "offset", "bytes", "checksum"]].tolist():
            try:
                content = _read(self._paths[file], offset, size)
            except FileNotFoundError:
                raise DamagedSpillError(self._paths[file]) from None
            if xxhash.xxh3_64_intdigest(content) != checksum:
                raise DamagedSpillError(self._paths[file])
            yield decode(content)

    def chunks(self, limit_bytes: float = np.inf) -> Iterator[pa.RecordBatch]:
        """The rows in order, in batches of at most about that size."""
        held: list[pa.RecordBatch] = []
        held_bytes = 0
        for batch, size in zip(self, self.frames["bytes"].tolist(), strict=True):
            if held and held_bytes + size > limit_bytes:
                yield _emptied(held)
                held_bytes = 0
            if size > limit_bytes:
                step = max(1, int(len(batch) * limit_bytes / size))
                yield from (batch.slice(start, step) for start in range(0, len(batch), step))
            else:
                held.append(batch)
                held_bytes += size
        if held:
            yield _emptied(held)

    def first_offsets(self) -> dict[str, int]:
        """Where these messages begin in each file."""
        files, firsts = np.unique(self.frames["file"], return_index=True)
        offsets = self.frames["offset"][firsts].tolist()
        return {self._paths[file]: offset for file, offset in zip(files.tolist(), offsets, strict=True)}

    def whole(self) -> pa.RecordBatch:
        return _emptied(list(self))


def _read(path: str, offset: int, size: int) -> bytes:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        page_cache.read_ahead(descriptor, offset, offset + size)
        return os.pread(descriptor, size, offset)
    finally:
        os.close(descriptor)


def _emptied(batches: list[pa.RecordBatch]) -> pa.RecordBatch:
    """Join the batches, and let go of them."""
    joined = pa.concat_batches(batches) if len(batches) > 1 else batches[0]
    batches.clear()
    return joined


class Inbox(dict[str, Spilled]):
    """One key's messages, by kind. A kind that nobody sent is empty."""

    def __missing__(self, kind: str) -> Spilled:
        return Spilled()

    @property
    def nbytes(self) -> int:
        return sum(spilled.nbytes for spilled in self.values())


def inbox_of(messages: Iterable[tuple[str, bytes]], path: Path) -> Inbox:
    """One key's messages, each a kind and an encoded batch, kept in a file that the next key may reuse."""
    frames = []
    with path.open("wb", _BUFFER_BYTES) as file:
        for kind, content in messages:
            frames.append(
                (b"", kind, 0, 0, file.tell(), file.write(content), xxhash.xxh3_64_intdigest(content))
            )
    return next(inboxes([str(path)], np.array(frames, FRAME)))[1]


def inboxes(paths: Sequence[str], frames: np.ndarray) -> Iterator[tuple[int, Inbox]]:
    """Frames of one step, sorted into keys in ascending order. Each kind keeps the order of its frames."""
    frames = frames[np.argsort(frames["key"], kind="stable")]
    for start, stop in pairwise([*np.flatnonzero(starts_of_runs(frames["key"])).tolist(), len(frames)]):
        own = frames[start:stop]
        yield (
            int(own["key"][0]),
            Inbox(
                {kind.decode(): Spilled(paths, own[own["kind"] == kind]) for kind in np.unique(own["kind"])}
            ),
        )


@contextmanager
def sorted_locally(messages: Iterable[Message], scratch: Path) -> Iterator[Iterator[tuple[int, Inbox]]]:
    """A shuffle within one task, for messages that are too many to hold."""
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        path = Path(folder, "spill")
        write(messages, path)
        yield inboxes([str(path)], index_of(path))
