"""Reading a side in the driver: all of a small one, or positions from all over a large one."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain, islice

import msgspec
import numpy as np
import pyarrow as pa

from skyjoin.engine import locating
from skyjoin.engine.job import Job
from skyjoin.engine.planning.thinning import Thinner
from skyjoin.geometry.rows import Rows
from skyjoin.io import storage
from skyjoin.io.batches import every_nth
from skyjoin.io.sources.blocks import Block, TextBlock, TypedBlock
from skyjoin.io.sources.cuts import splits_of
from skyjoin.io.sources.reading import fields_of, read_split
from skyjoin.io.sources.source import Part, Source, Split
from skyjoin.io.text import records as text_records
from skyjoin.io.text.fields import Fields

# Files are often sorted by position, so a sample is many short windows. A remote one costs a request.
_WINDOW_BYTES = {False: 1 << 12, True: 1 << 15}
_MOST_WINDOWS = {False: 3072, True: 256}
_WINDOWS_AT_ONCE = {False: 1024, True: 4}
_SHARE_READ = 1 / 200
# More landmarks mean shorter reaches, and so fewer copies of the rows that search for their nearest.
_SHARE_READ_FOR_MANY = 1 / 25
_LEAST_BYTES = 1 << 20
_TYPED_SPLIT_BYTES = 1 << 18
_FEWEST_SPLITS, _MOST_TYPED_SPLITS = 4, 256
# With fewer than the second number, two samples of one spread would often seem unlike.
_LEAST_HEAD_ROWS, _LEAST_HEAVY_HEAD_ROWS, _HEAD_BYTES = 30_000, 8_000, 2_000_000
_MOST_SHARE_APART = 0.04
_MOST_TYPED_ROWS = 4_000_000
_MOST_BYTES_AHEAD = 2 << 20
MOST_ROWS = 200_000


def no_rows(job: Job, side: int) -> Rows:
    """The columns that a side's rows have."""
    source, none = job.source_of(side), np.zeros(0, np.int64)
    fields = Fields(np.zeros(0, np.uint8), none.reshape(0, len(source.schema)))
    batch = pa.RecordBatch.from_pylist([], source.schema)
    common = (source.schema, none, none, 0)
    block = TextBlock(*common, [], fields, "\t") if source.is_text else TypedBlock(*common, [], batch)
    return locating.read(job, job.plan.sides[side].source, block, side).sides[0].placed


def whole_side(job: Job, side: int, splits: list[Split], limit_bytes: int) -> Rows | None:
    """The rows that have a position, with the identities that tasks give them. None if they are too many."""
    number, batches = job.plan.sides[side].source, []
    own = [split for split in splits if split.source == number]
    for split, block in _blocks_of(job, job.source_of(side), own):
        reading = locating.read(job, number, block, side)
        locating.refuse_faults(job, split, block, reading)
        batches.append(reading.sides[0].placed.batch)
        limit_bytes -= batches[-1].nbytes
        if limit_bytes < 0:
            return None
    return Rows.joined(batches) if batches else no_rows(job, side)


def _blocks_of(job: Job, source: Source, splits: list[Split]) -> Iterator[tuple[Split, Block]]:
    def read(split: Split) -> tuple[Split, Iterable[Block]]:
        part = source.parts[split.part]
        block_bytes = job.plan.bytes_to_read(split.source, job.plan.budget.batch_bytes)
        found = read_split(source, split, job.columns_read(split.source), block_bytes)
        # Small splits cost more in waiting than in reading, and several fit in memory.
        share = 1 if part.compression else (split.stop - split.start) / max(part.extent, 1)
        reads_ahead = storage.is_remote(part.uri) and part.memory_bytes * share <= _MOST_BYTES_AHEAD
        return split, chain(list(islice(found, reads_ahead)), found)

    for split, found in storage.each(read, splits, source.first_uri):
        yield from ((split, block) for block in found)


def can_sample(source: Source) -> bool:
    return not source.is_for_tasks_alone and all(
        part.text is None or (part.compression is None and storage.is_seekable(part.uri))
        for part in source.parts
    )


def samples(job: Job, sides: Sequence[int]) -> list[Rows]:
    """Side by side, since decoding a typed format takes a while and the workers' cores are still idle."""
    landmarks = job.criterion.landmark_side()
    # Threads that read windows of text would only wait for each other.
    count = 1 if all(job.source_of(side).is_text for side in sides) else min(job.plan.budget.workers, 2)
    # Threads that silence warnings at the same time could leave them silenced.
    with warnings.catch_warnings(), ThreadPoolExecutor(count) as threads:
        return list(threads.map(lambda side: sample(job, side, side == landmarks), sides))


def sample(job: Job, side: int, wants_many: bool = True) -> Rows:
    """Rows as a `Thinner` gives them. Malformed ones are left for the tasks to report."""
    source, payload_bytes = job.source_of(side), 0.0
    if not source.is_text:
        # Decoding the columns that rows carry would take most of the time.
        row_bytes = source.memory_bytes / max(source.rows_read, 1)
        payload_bytes = row_bytes * len(job.plan.sides[side].carried) / max(len(source.schema), 1)
        job = job.but(sides=tuple(msgspec.structs.replace(one, carried=()) for one in job.plan.sides))
        rows = _of_typed(job, side, wants_many)
    else:
        rows = _thinned(job, side, _text_windows(source, _SHARE_READ_FOR_MANY if wants_many else _SHARE_READ))
    return rows.with_column("bytes", rows["bytes"] + payload_bytes)


def _thinned(job: Job, side: int, blocks: Iterable[tuple[Block, float]]) -> Rows:
    """Each block comes with the number of rows that one of its own stands for."""
    thinner = Thinner(MOST_ROWS)
    thinner.add(no_rows(job, side))
    for block, stands_for in blocks:
        thinner.add(locating.read(job, job.plan.sides[side].source, block, side).sides[0].placed, stands_for)
    assert thinner.rows is not None
    return thinner.rows


def _text_windows(source: Source, share: float) -> Iterator[tuple[Block, float]]:
    remote = any(storage.is_remote(part.uri) for part in source.parts)
    width, total = _WINDOW_BYTES[remote], source.memory_bytes
    count = min(int(max(total * share, _LEAST_BYTES)) // width, _MOST_WINDOWS[remote], -(-total // width))
    spacing, part_start = max(total / max(count, 1), width), 0
    starts = (np.arange(count) * spacing).astype(np.int64)
    groups: list[tuple[Part, np.ndarray]] = []
    for part in source.parts:
        own = starts[(part_start <= starts) & (starts < part_start + part.memory_bytes)] - part_start
        part_start += part.memory_bytes
        size = _WINDOWS_AT_ONCE[remote]
        groups += [(part, group) for group in np.array_split(own, len(own) // size + 1) if len(group)]
    texts = storage.each(lambda group: _lines_in_windows(group[0], group[1], width), groups, source.first_uri)
    for text, (part, group) in zip(texts, groups, strict=True):
        if part.text and text:
            records = text_records.split(text, part.text.dialect, True)
            ids = part.first_id + group[0] + records.lines
            yield (
                TextBlock(
                    source.schema, ids, records.lines, 0, [], fields_of(source, part, records.fields), "\t"
                ),
                spacing / width,
            )


def _lines_in_windows(part: Part, starts: np.ndarray, width: int) -> bytearray:
    """The lines that begin in each window, unless they are so long that the sample would not be small."""
    assert part.text
    text = bytearray()
    with storage.open_file(part.uri) as file:
        for start in (starts + part.text.data_start).tolist():
            is_first = start == part.text.data_start
            length = min(width, part.extent - start)
            window = file.read_at(
                min(2 * width, part.extent - start + (not is_first)), start - (not is_first)
            )
            first = 0 if is_first else window.find(b"\n", 0, length) + 1
            end = window.find(b"\n", length - is_first) + 1
            if (first or is_first) and not end and len(window) == 2 * width:
                window += file.read_at(
                    min(_LEAST_BYTES, part.extent - start - len(window)), start - (not is_first) + len(window)
                )
                end = window.find(b"\n", length - is_first) + 1
            if first or is_first:
                text += window[first : end or window.rfind(b"\n") + 1]
    return text


def _of_typed(job: Job, side: int, wants_many: bool) -> Rows:
    """If the splits' first rows are spread as a far longer run of one is, the others need not be decoded.

    Decoding them adds about 7% to the time of a match of two Parquet files.
    """
    some, splits = _spaced_splits(job, job.plan.sides[side].source)
    rows = job.source_of(side).rows_read
    rows_in_bytes = _HEAD_BYTES * rows // max(job.source_of(side).memory_bytes, 1)
    least_rows = min(max(rows_in_bytes, _LEAST_HEAVY_HEAD_ROWS), _LEAST_HEAD_ROWS)
    head_rows = min(max(int(rows * _SHARE_READ), least_rows), MOST_ROWS) // max(len(splits), 1)
    heads = [_head_of(one, head_rows) for one in splits]
    saves_much = len(splits) >= _FEWEST_SPLITS and _row_count(splits) > 8 * _row_count(heads)
    # A remote split is fetched whole.
    if saves_much and not wants_many and not storage.is_remote(some.first_uri):
        long_run = _head_of(splits[len(splits) // 2], _row_count(heads))
        found, of_one = (
            _thinned(job, side, _typed_blocks(job, some, chosen, rows, _row_count(heads)))
            for chosen in (heads, [long_run])
        )
        if (
            len(found)
            and len(of_one)
            and all(map(_are_alike, *map(job.geometry.coordinates, (found, of_one))))
        ):
            return found
    return _thinned(job, side, _typed_blocks(job, some, splits, rows, MOST_ROWS))


def _head_of(split: Split, row_count: int) -> Split:
    return msgspec.structs.replace(split, stop=min(split.stop, split.start + row_count))


def _are_alike(values: np.ndarray, others: np.ndarray) -> bool:
    """By the statistic of Kolmogorov and Smirnov."""
    ordered = np.sort(values), np.sort(others)
    below = [np.searchsorted(one, np.concatenate(ordered), side="right") / len(one) for one in ordered]
    return bool(np.abs(below[0] - below[1]).max() < _MOST_SHARE_APART)


def _row_count(splits: list[Split]) -> int:
    return sum(split.stop - split.start for split in splits)


def _spaced_splits(job: Job, number: int) -> tuple[Source, list[Split]]:
    """Some of a source's parts, and evenly spaced splits of those. Fewer, if they cannot be cut finely."""
    source = job.plan.sources[number]
    parts = [part for part in source.parts if part.extent_read]
    places = np.unique(np.linspace(0, len(parts) - 1, min(len(parts), _MOST_TYPED_SPLITS)).astype(int))
    some = Source(source.name, source.schema_bytes, tuple(parts[place] for place in places))
    splits = list(splits_of(some, number, max(_TYPED_SPLIT_BYTES, source.memory_bytes // 100_000)))
    if not _row_count(splits):
        return some, []
    count = min(
        max(int(len(splits) * _SHARE_READ), 32),
        _MOST_TYPED_SPLITS,
        max(_MOST_TYPED_ROWS // max(split.stop - split.start for split in splits), _FEWEST_SPLITS),
        len(splits),
    )
    return some, [splits[int((place + 0.5) * len(splits) / count)] for place in range(count)]


def _typed_blocks(
    job: Job, source: Source, splits: list[Split], rows: int, most_rows: int
) -> Iterator[tuple[Block, float]]:
    """Evenly spaced rows of the splits, which stand for so many `rows` in all."""
    stands_for, step = rows / max(_row_count(splits), 1), max(-(-_row_count(splits) // most_rows), 1)
    for _, block in _blocks_of(job, source, splits):
        assert isinstance(block, TypedBlock)
        kept, rows_per_kept = every_nth(len(block), step)
        few = replace(block, ids=block.ids[kept], lines=block.lines[kept], batch=block.batch.take(kept))
        yield few, stands_for * rows_per_kept
