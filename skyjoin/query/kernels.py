"""A user's generators as steps. What one yields is pickled, and grouped by key for the next."""

import pickle
import traceback
from collections.abc import Iterable, Iterator
from itertools import groupby
from numbers import Number
from operator import itemgetter
from typing import Any

import cloudpickle
import numpy as np
import pyarrow as pa
import xxhash

from skyjoin.engine.job import Job
from skyjoin.engine.shuffle import messaging, sorting
from skyjoin.engine.shuffle.messaging import RESULT, Message
from skyjoin.engine.shuffle.spill import Inbox
from skyjoin.errors import SkyjoinError, UsageError
from skyjoin.io.sources.blocks import Block
from skyjoin.io.sources.source import Split
from skyjoin.query import records, scan
from skyjoin.query.program import ProgramStages
from skyjoin.results.description import Description
from skyjoin.results.table import ResultTable

STEPS = tuple(f"kernel{number}" for number in range(1, 17))
_BATCH_BYTES = 1 << 20


def checked(kernels: Any) -> tuple[tuple[Any, ...], ...]:
    """Each as a function and its further arguments."""
    found = (
        tuple(one if isinstance(one, tuple) else (one,) for one in kernels)
        if isinstance(kernels, list)
        else ()
    )
    if not found or not all(one and callable(one[0]) for one in found):
        raise UsageError(
            "execute takes a list of kernels, each a function or a (function, argument, ...) tuple."
        )
    if len(found) > len(STEPS):
        raise UsageError(f"A query runs at most {len(STEPS)} kernels.")
    return found


def first(job: Job, split: Split, blocks: Iterator[Block]) -> Iterator[Message]:
    """The stage of the first kernel, which gets the rows of one leaf."""
    return _run(job, 0, [_rows_of(job, split)] if split.source == 0 else [])


def _rows_of(job: Job, split: Split) -> Iterator[np.ndarray]:
    output = job.output(Description)
    for batch in scan.joined(job, split):
        table = ResultTable(job, batch, output.inputs).filtered(output.where)
        if len(table):
            yield records.of(pa.RecordBatch.from_struct_array(table.finished_rows()))


def later(job: Job, key: int, inbox: Inbox) -> Iterator[Message]:
    """The kind of the messages is the number of the kernel that it is for."""
    [(number, spilled)] = inbox.items()
    batches = sorting.sorted_batches(spilled, ["hash"], job.plan.budget.block_bytes, job.scratch)
    rows = (row for batch in batches for row in zip(*batch.to_pydict().values(), strict=True))
    return _run(
        job, int(number), (group for _, some in groupby(rows, itemgetter(0)) for group in _grouped(some))
    )


def _grouped(rows: Iterable[tuple[int, bytes]]) -> Iterable[tuple[Any, list[Any]]]:
    groups: dict[Any, list[Any]] = {}
    for key, value in (pickle.loads(pickled) for _, pickled in rows):
        groups.setdefault(key, []).append(value)
    return groups.items()


def _run(job: Job, number: int, inputs: Iterable[object]) -> Iterator[Message]:
    kernel, *arguments = job.operation(ProgramStages).program.kernels[number]
    is_last = number + 1 == len(job.operation(ProgramStages).program.kernels)
    hashes: list[int] = []
    pickles: list[bytes] = []
    held_bytes = 0

    def sent() -> Iterator[Message]:
        batch = pa.record_batch(
            {"hash": np.array(hashes, np.int64), "pickle": pa.array(pickles, pa.large_binary())}
        )
        if is_last:
            return iter([Message(messaging.DRIVER, 0, RESULT, batch)])
        buckets = messaging.scattered(np.array(hashes, np.int64), job.plan.buckets)
        return messaging.addressed(STEPS[number + 1], str(number + 1), buckets, batch)

    for value in (value for given in inputs for value in _called(kernel, given, *arguments)):
        hashes.append(0 if is_last else _hash_of_pair(value, kernel))
        pickles.append(cloudpickle.dumps(value))
        held_bytes += len(pickles[-1]) + 64
        if held_bytes > _BATCH_BYTES:
            yield from sent()
            hashes, pickles, held_bytes = [], [], 0
    yield from sent()


def _called(kernel: Any, *arguments: object) -> Iterator[Any]:
    """An error names the user's own lines, since its traceback stays behind in the task."""
    try:
        yield from kernel(*arguments) or ()
    except SkyjoinError:
        raise
    except Exception as error:
        _, *frames = traceback.extract_tb(error.__traceback__)
        for frame in (frame for frame in frames if frame.filename == frames[0].filename):
            error.add_note(f"in {frame.name}, line {frame.lineno}")
        raise


def _hash_of_pair(pair: Any, kernel: Any) -> int:
    try:
        key, _ = pair if isinstance(pair, tuple | list) else ()
        hash(key)
    except (TypeError, ValueError):
        raise UsageError(
            f"The kernel {getattr(kernel, '__name__', kernel)} yielded {pair!r:.80}. "
            "One that another follows must yield (key, value) pairs, with keys that can be hashed."
        ) from None
    return _steady_hash(key)


def _steady_hash(key: object) -> int:
    """Equal for equal keys in every process, which Python's own hash of text is not."""
    key = key.item() if isinstance(key, np.bool_) else key
    if isinstance(key, str | bytes):
        return xxhash.xxh3_64_intdigest(key.encode(errors="replace") if isinstance(key, str) else key) >> 1
    if isinstance(key, tuple):
        return hash(tuple(map(_steady_hash, key)))
    return hash(key) if isinstance(key, Number) and key == key else 0
