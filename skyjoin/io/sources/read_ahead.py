"""Reading a task's small remote splits several at a time, since each costs more in waiting than in work."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import chain, islice

import pyarrow as pa

from skyjoin.io import storage
from skyjoin.io.sources.blocks import Block
from skyjoin.io.sources.reading import read_split
from skyjoin.io.sources.source import Source, Split

# The blocks that wait are this many times smaller than others, so that all of them take little memory.
_TIMES_SMALLER = 8


def blocks_of(
    sources: Sequence[Source], columns: Mapping[int, Sequence[str]], splits: Sequence[Split], block_bytes: int
) -> Generator[Iterator[Block] | None, None, None]:
    """For each split in turn, its blocks if they are read ahead, or else None. `columns` are by source."""
    small = [
        split
        for split in splits
        if _is_small_and_remote(sources[split.source], columns[split.source], split, block_bytes)
    ]
    if len(small) < 2:
        yield from (None for _ in splits)
        return

    def started(split: Split) -> Iterator[Block]:
        blocks = read_split(
            sources[split.source], split, columns[split.source], block_bytes // _TIMES_SMALLER
        )
        try:
            return chain(list(islice(blocks, 1)), blocks)
        except Exception as error:
            return _failing(error)

    ahead = storage.each(started, small, sources[small[0].source].parts[small[0].part].uri)
    is_small = set(small)
    with closing(ahead):
        for split in splits:
            yield next(ahead) if split in is_small else None


def _is_small_and_remote(source: Source, columns: Sequence[str], split: Split, block_bytes: int) -> bool:
    part = source.parts[split.part]
    if not (source.is_read_by_splits and storage.is_remote(part.uri) and storage.is_seekable(part.uri)):
        return False
    share_of_rows = 1 if part.compression else (split.stop - split.start) / max(part.extent, 1)
    read_bytes = part.memory_bytes
    types = [source.schema.field(name).type for name in columns]
    # Any column of varying width may hold nearly all of a file.
    if not part.text and all(map(pa.types.is_primitive, types)):
        read_bytes = part.extent * sum(kind.bit_width for kind in types) // 8
    return read_bytes * share_of_rows <= block_bytes / 2


def _failing(error: Exception) -> Iterator[Block]:
    """Raise it only in its split's turn, so that the first error reported is the first in the input."""
    raise error
    yield
