"""A small table in memory as a source, with no file. Only stages in the caller's process can read it."""

from collections.abc import Generator, Sequence
from typing import Any

from skyjoin.io import batches as batch_sizes
from skyjoin.io.contract import ReadOptions
from skyjoin.io.sources import frames
from skyjoin.io.sources.blocks import Block
from skyjoin.io.sources.reading import read_split, typed_blocks
from skyjoin.io.sources.source import Part, Source, Split


class BatchSource(Source, frozen=True, kw_only=True, tag=f"{__name__}:BatchSource"):
    """It has one part, which is always read whole."""

    batches: tuple[Any, ...]


def batch_source(given: object, options: ReadOptions) -> BatchSource:
    name, loaded = f"the {type(given).__name__}", frames.load(given, options.with_index)
    batches = tuple(loaded.batches)
    row_count, memory_bytes = sum(map(len, batches)), sum(batch.nbytes for batch in batches)
    part = Part(name, "", "feather", row_count, memory_bytes, "", splittable=False, fills=options.null or ())
    schema_bytes = loaded.schema.remove_metadata().serialize().to_pybytes()
    return BatchSource(name, schema_bytes, (part,), keywords=loaded.keywords, batches=batches)


@read_split.register
def _read_split(
    source: BatchSource, split: Split, columns: Sequence[str], block_bytes: int
) -> Generator[Block, None, None]:
    pieces = (piece for batch in source.batches for piece in batch_sizes.cut(batch, block_bytes))
    wanted = (piece.select(columns) for piece in batch_sizes.joined(pieces, block_bytes))
    yield from typed_blocks(source, split, columns, wanted)
