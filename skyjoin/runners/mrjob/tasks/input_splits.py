"""Which inputs the runner cuts into splits of its own, and which splits those splits are."""

import codecs
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import IO, cast

from skyjoin.engine.plan import Plan
from skyjoin.errors import InputError
from skyjoin.io import storage
from skyjoin.io.sources import blocks, cuts
from skyjoin.io.sources.reading import text_blocks
from skyjoin.io.sources.source import Part, Split
from skyjoin.io.storage import addresses
from skyjoin.io.text import reader as text_reader
from skyjoin.runners.mrjob.tasks.config import CLUSTERS, JobConfig

# Hadoop and mrjob would take such a name for a glob, a list, a hidden file or a compressed one.
_MISREAD_NAME = re.compile(r"[,*?\[\]{}\\:%#\n]|//|/[._][^/]*$|\.(gz|bz2?|zstd?|deflate|snappy|lz[4o])$")
# Apache's Hadoop has no s3://, and EMR's has. Tasks read any other scheme themselves.
_SCHEMES = {"hadoop": ("file", "hdfs", "s3a"), "emr": ("hdfs", "s3", "s3n", "s3a")}
# On one machine mrjob cuts a file line by line, in Python.
_MOST_SIMULATED_BYTES = 16_000_000
# EMR takes 10,240 characters of arguments for a step.
_MOST_NAME_CHARACTERS = 6000
# Of all the inputs together, to see that their text can be cut at any line.
_MOST_WINDOWS = 512


def chosen(plan: Plan, local_plan: Plan, splits: Sequence[Split], runner: str) -> dict[str, tuple[int, int]]:
    """The source and part of each file that the runner can cut, by URI.

    `local_plan` has the files where they are now, since `plan` may name copies that are yet to be made.
    """
    wanted: Counter[tuple[int, int]] = Counter()
    for split in splits:
        wanted[split.source, split.part] += split.stop - split.start
    parts = {place: plan.sources[place[0]].parts[place[1]] for place in wanted}
    # A task could not tell which of two readings of one file it has.
    readings = Counter(_location(part.uri)[1] for part in parts.values())
    # The driver has read a broadcast side, and its rows keep the identities that they got there.
    shipped = None if plan.broadcast is None else plan.sides[plan.broadcast].source
    found = {
        addresses.unpinned(part.uri): place
        for place, part in parts.items()
        if place[0] != shipped
        and wanted[place] == part.extent > 0
        and readings[_location(part.uri)[1]] == 1
        and _is_in_reach(part, runner)
        and _is_plain_text(part)
        and not cuts.may_have_line_breaks_in_fields(
            local_plan.sources[place[0]].parts[place[1]], _MOST_WINDOWS // len(parts)
        )
    }
    return found if sum(len(uri) + len(" -input ") for uri in found) <= _MOST_NAME_CHARACTERS else {}


def _is_in_reach(part: Part, runner: str) -> bool:
    # Hadoop would read a labelled address with its own settings.
    if addresses.label_of(part.uri) or _MISREAD_NAME.search(_location(part.uri)[1]):
        return False
    if runner in CLUSTERS:
        return storage.scheme_of(part.uri) in _SCHEMES[runner]
    return storage.scheme_of(part.uri) is None and part.extent <= _MOST_SIMULATED_BYTES


def _is_plain_text(part: Part) -> bool:
    if part.text is None or part.compression or part.text.lines_before_data > 1:
        return False
    # A table that ends before its file does is followed by another.
    if storage.scheme_of(part.uri):
        return part.version.startswith(f"{part.extent}-")
    return os.path.getsize(part.uri) == part.extent


def _location(uri: str) -> tuple[str, str]:
    """The host or bucket, and the path."""
    match = re.fullmatch(
        r"(?:[A-Za-z][A-Za-z0-9+.-]+:(?://([^/]*))?)?(.*)", addresses.unpinned(uri), re.DOTALL
    )
    assert match
    return match[1] or "", match[2]


def split_of(plan: Plan, config: JobConfig, uri: str, start: int, length: int) -> Split | None:
    """None for a split of a manifest. Hadoop spells a URI in its own way, and adds the default host."""
    by_path = {_location(known)[1]: place for known, place in config.split_parts.items()}
    if (place := by_path.get(_location(uri)[1])) is None:
        return None
    part, stop = plan.sources[place[0]].parts[place[1]], start + length
    if not config.on_cluster:
        # mrjob's own splits start with a line, where a split starts with the end of the line before.
        start, stop = max(start - 1, 0), stop - (stop < part.extent)
    return Split(*place, start, stop, part.first_id + start)


def blocks_in(stream: IO[bytes], plan: Plan, split: Split) -> Iterator[blocks.Block]:
    source = plan.sources[split.source]
    layout, ahead = source.parts[split.part].text, b""
    assert layout
    if split.start == 0:
        # Hadoop drops a byte order mark and a line end's CR, so the header is skipped as a line.
        first_line = stream.readline(text_reader.MAX_LINE_BYTES)
        if len(first_line) == text_reader.MAX_LINE_BYTES:
            raise InputError(f"{source.parts[split.part].name}, line 1: {text_reader.TOO_LONG}")
        ahead = b"" if layout.lines_before_data else first_line.removeprefix(codecs.BOM_UTF8)
    lines = text_reader.whole_lines(cast(text_reader.Stream, stream), plan.budget.block_bytes, ahead)
    return text_blocks(source, split, lines)
