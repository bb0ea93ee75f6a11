"""Messages on disk. A spill file is a run of coded batches, then an index that gives each a checksum."""

import os
import struct
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import chain, groupby, pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import xxhash

from dedup.ranks import starts_of_runs
from skyjoin.engine.shuffle import coding
from skyjoin.engine.shuffle.messaging import Message, gathered
from skyjoin.errors import TaskError
from skyjoin.io.batches import cut_evenly

FRAME = np.dtype(
    [
        ("step", "S10"),
        ("kind", "S10"),
        ("file", "<i4"),
        ("key", "<i8"),
        ("offset", "<i8"),
        ("bytes", "<i8"),
        # The file has so many fewer bytes, if the message is packed.
        ("saved", "<i8"),
        ("packed_rows", "<i8"),
        ("checksum", "<u8"),
    ]
)
# Many small messages share one system call.
_BUFFER_BYTES = 1 << 18
# Each mapping keeps a file open, and a writer may hold many small batches.
_LEAST_BYTES_MAPPED = 1 << 20
_FOOTER = struct.Struct("<QQ")


class DamagedSpillError(TaskError):
    def __init__(self, path: str) -> None:
        super().__init__(path)
        self.path = path

    def __str__(self) -> str:
        return f"the spill file {self.path} is damaged or gone. Run the command again to remake it."


@cache
def label_of(step: str) -> bytes:
    """A step's name in the ten bytes that a frame has for it."""
    return (
        step.encode() if len(step.encode()) <= 10 else xxhash.xxh3_64_hexdigest(step.encode())[:10].encode()
    )


def stored_bytes(frames: np.ndarray) -> np.ndarray:
    return np.asarray(frames["bytes"] - frames["saved"])


@contextmanager
def writing(path: Path, packs: bool = True) -> Iterator[Callable[[Message], None]]:
    """Gives a function that adds a message to a new file.

    Unless it `packs` them, the messages can be read by `mapped`.
    """
    frames: list[tuple[object, ...]] = []
    coded = coding.Packer().coded if packs else coding.as_arrow
    with path.open("wb", _BUFFER_BYTES) as file:

        def add(message: Message) -> None:
            schema, body, memory_bytes, packed_rows = coded(message.batch)
            checksum = xxhash.xxh3_64(schema)
            checksum.update(body)
            address = label_of(message.step), message.kind, 0, message.key, file.tell()
            sizes = len(schema) + memory_bytes, memory_bytes - len(body), packed_rows
            frames.append((*address, *sizes, checksum.intdigest()))
            file.write(schema)
            file.write(body)

        yield add
        index = np.array(frames, FRAME).tobytes()
        file.write(index + _FOOTER.pack(len(index), xxhash.xxh3_64_intdigest(index)))


def write(messages: Iterable[Message], path: Path) -> None:
    with writing(path) as add:
        for message in gathered(messages):
            add(message)


def index_of(path: Path) -> np.ndarray:
    with path.open("rb") as file:
        end = file.seek(0, os.SEEK_END) - _FOOTER.size
        size, checksum = _FOOTER.unpack(os.pread(file.fileno(), _FOOTER.size, end)) if end >= 0 else (0, 0)
        index = os.pread(file.fileno(), size, end - size) if size <= end else b"?"
    if xxhash.xxh3_64_intdigest(index) != checksum:
        raise DamagedSpillError(str(path))
    return np.frombuffer(index, FRAME).copy()


def _read(path: str, offset: int, size: int) -> bytes:
    with open(path, "rb", buffering=0) as file:
        # Later tasks read on from here, so the system's read-ahead serves them.
        if hasattr(os, "posix_fadvise"):
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_SEQUENTIAL)
        return os.pread(file.fileno(), size, offset)


def mapped(path: Path, frames: np.ndarray) -> Iterator[pa.RecordBatch]:
    """The batches of a file that is not packed. A large one is a view of the file's pages, and no copy.

    All results pass through one thread of the driver, where copying them would add a fifth to a plain match.
    """
    with path.open("rb", buffering=0) as file:
        for offset, size, checksum in frames[["offset", "bytes", "checksum"]].tolist():
            if size < _LEAST_BYTES_MAPPED:
                content = memoryview(os.pread(file.fileno(), size, offset))
            else:
                content = _mapped_bytes(path, offset, size)
            if xxhash.xxh3_64_intdigest(content) != checksum:
                raise DamagedSpillError(str(path))
            yield coding.decode(content)


def _mapped_bytes(path: Path, offset: int, size: int) -> memoryview:
    """A map of their own, so that their pages go when they do. Unlike Python's, it keeps no file open."""
    with pa.memory_map(str(path)) as pages:
        pages.seek(offset)
        return memoryview(pages.read_buffer(size)).cast("B")


class Spilled:
    """The batches of one address, on disk. It can be read any number of times."""

    def __init__(self, paths: Sequence[str] = (), frames: np.ndarray | None = None) -> None:
        self.frames = np.zeros(0, FRAME) if frames is None else frames
        self._paths = {file: paths[file] for file in set(self.frames["file"].tolist())}

    @property
    def nbytes(self) -> int:
        return int(self.frames["bytes"].sum())

    def __bool__(self) -> bool:
        return len(self.frames) > 0

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        return (self._joined(self.frames[number : number + 1]) for number in range(len(self.frames)))

    def chunks(self, limit_bytes: float = np.inf) -> Iterator[pa.RecordBatch]:
        """The rows in order, in batches of at most about that size."""
        ends, first = np.cumsum(self.frames["bytes"]), 0
        while first < len(ends):
            size = int(self.frames["bytes"][first])
            if size > limit_bytes:
                batch, first = self._joined(self.frames[first : first + 1]), first + 1
                yield from cut_evenly(batch, limit_bytes, size / max(len(batch), 1))
                continue
            stop = int(np.searchsorted(ends, ends[first] - size + limit_bytes, side="right"))
            yield self._joined(self.frames[first:stop])
            first = stop

    def whole(self) -> pa.RecordBatch:
        return self._joined(self.frames)

    def _joined(self, frames: np.ndarray) -> pa.RecordBatch:
        batches, first = list[pa.RecordBatch](), 0
        for are_packed, run in groupby((frames["packed_rows"] > 0).tolist()):
            own = frames[first : (first := first + len(list(run)))]
            batches += [self._unpacked(own)] if are_packed else map(coding.decode, self._contents(own))
        return pa.concat_batches(batches) if len(batches) > 1 else batches[0]

    def _unpacked(self, frames: np.ndarray) -> pa.RecordBatch:
        counts, contents = frames["packed_rows"].tolist(), self._contents(frames)
        first = next(contents)
        unpacker = coding.Unpacker(coding.schema_in(first), sum(counts), int(frames["bytes"].sum()))
        for content, rows in zip(chain([first], contents), counts, strict=True):
            unpacker.add(content, rows)
        return unpacker.batch()

    def _contents(self, frames: np.ndarray) -> Iterator[bytes]:
        columns = frames["file"], frames["offset"], stored_bytes(frames), frames["checksum"]
        for file, offset, size, checksum in zip(*(column.tolist() for column in columns), strict=True):
            try:
                content = _read(self._paths[file], offset, size)
            except FileNotFoundError:
                raise DamagedSpillError(self._paths[file]) from None
            if xxhash.xxh3_64_intdigest(content) != checksum:
                raise DamagedSpillError(self._paths[file])
            yield content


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
            checksum = xxhash.xxh3_64_intdigest(content)
            frames.append((b"", kind, 0, 0, file.tell(), file.write(content), 0, 0, checksum))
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
