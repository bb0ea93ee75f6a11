"""Leaving out the row groups of a source that a sieve rules out, and saying how much is left."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from itertools import accumulate, compress, pairwise

import msgspec
import pyarrow as pa

from skyjoin.errors import naming
from skyjoin.io import storage
from skyjoin.io.registry import FORMATS
from skyjoin.io.sources.reading import read_split
from skyjoin.io.sources.source import Part, Source, Split
from skyjoin.io.statistics import KEY, RowGroup, Sieve, Statistics
from skyjoin.wording import count_of

_FIRST_ROWS, _FIRST_BYTES = 256, 1 << 14
# A survey has too many row groups for the driver to hold all their statistics.
_GROUPS_AT_ONCE = 4096


def has_row_groups(source: Source) -> bool:
    """Whether there is any choice of what to read."""
    return sum(part.row_groups for part in source.parts) > 1


def sieved(source: Source, sieve: Sieve, placed_by: tuple[str, str] | None = None) -> Source:
    """The source, whose parts say which of their rows are `kept`. Each row's identity stays as it was.

    `placed_by` are the columns that give the keys of a tiled table, whose leaves were sieved already.
    """
    only_by_place = placed_by is not None and sieve.columns <= {*placed_by, KEY}

    def groups_of(part: Part) -> list[RowGroup]:
        if not part.row_groups or (only_by_place and part.row_groups == 1):
            return []
        with naming(part.name):
            groups = FORMATS[part.format].statistics_reader().row_groups(part.uri, part.table, sieve.columns)
        return [_completed(group, part, source.schema) for group in groups] if part.constants else groups

    parts = list(source.parts)
    held: dict[int, list[RowGroup]] = {}
    for number, groups in enumerate(storage.each(groups_of, source.parts, source.first_uri)):
        if groups:
            held[number] = groups
        is_last = number == len(parts) - 1
        if held and (is_last or sum(map(len, held.values())) >= _GROUPS_AT_ONCE):
            for own, kept in _kept_rows(source, held, sieve, placed_by).items():
                if len(kept) < len(held[own]):
                    parts[own] = msgspec.structs.replace(parts[own], kept=tuple(kept))
            held = {}
    return msgspec.structs.replace(source, parts=tuple(parts))


def _kept_rows(
    source: Source,
    groups_by_part: Mapping[int, list[RowGroup]],
    sieve: Sieve,
    placed_by: tuple[str, str] | None,
) -> dict[int, list[tuple[int, int]]]:
    """For each of those parts, the start and stop of the groups that the sieve keeps."""
    places = [
        (number, rows)
        for number, groups in groups_by_part.items()
        for rows in pairwise(accumulate((group.rows for group in groups), initial=0))
    ]

    def first_rows(group: int, columns: Sequence[str]) -> pa.RecordBatch:
        number, (start, stop) = places[group]
        split = Split(0, number, start, min(stop, start + _FIRST_ROWS), 0)
        with closing(read_split(source, split, columns, _FIRST_BYTES)) as blocks:
            for block in blocks:
                return pa.record_batch({name: block.column(name) for name in columns})
        return pa.RecordBatch.from_pylist([], source.schema).select(columns)

    all_groups = [group for groups in groups_by_part.values() for group in groups]
    verdicts = sieve.keeps(Statistics(all_groups, source.schema, placed_by, first_rows))
    kept: dict[int, list[tuple[int, int]]] = {number: [] for number in groups_by_part}
    for number, rows in compress(places, verdicts):
        kept[number].append(rows)
    return kept


def _completed(group: RowGroup, part: Part, schema: pa.Schema) -> RowGroup:
    """With the columns that the file's path gives, which have one value."""
    extremes = dict(group.extremes)
    for name, text in part.constants:
        if text:
            value = int(text) if pa.types.is_integer(schema.field(name).type) else text.encode()
            extremes[name] = value, value
    return group._replace(extremes=extremes)


def measured(source: Source) -> Source:
    """With true sizes in place of the rough ones of `only_head`. Only rows that are kept are looked at."""

    def with_size(part: Part) -> Part:
        if not (part.row_groups and part.extent_read) or storage.is_remote(part.uri):
            return part
        with naming(part.name):
            row_bytes = FORMATS[part.format].statistics_reader().row_bytes(part.uri, part.table, part.kept)
        return msgspec.structs.replace(
            part, memory_bytes=max(part.memory_bytes, int(row_bytes * part.extent))
        )

    if not any(part.row_groups for part in source.parts):
        return source
    return msgspec.structs.replace(source, parts=tuple(map(with_size, source.parts)))


def with_share_read(source: Source, leaf_count: int | None = None) -> Source:
    """The source, with a note that says how much of it is read. `leaf_count` is that of a whole catalog."""
    shares = []
    parts_read = [part for part in source.parts if part.kept != ()]
    group_count = sum(part.row_groups for part in source.parts)
    groups_read = sum(part.row_groups if part.kept is None else len(part.kept) for part in parts_read)
    if leaf_count is not None:
        shares.append(f"{len({part.keys for part in parts_read}):,} of {leaf_count:,} leaves")
        groups_in_leaves = sum(part.row_groups for part in parts_read)
        if groups_read < groups_in_leaves:
            shares.append(f"{groups_read:,} of their {groups_in_leaves:,} row groups")
    elif group_count > 1:
        shares.append(f"{groups_read:,} of {group_count:,} row groups")
        if len(source.parts) > 1:
            shares.append(f"{len(parts_read):,} of {len(source.parts):,} files")
    if any(part.is_partial for part in source.parts):
        features = count_of(sum(part.indexed_rows or part.extent for part in source.parts), "feature")
        shares.append(f"{source.rows_read:,} of {features}")
    if not shares:
        return source
    return msgspec.structs.replace(source, notes=(*source.notes, f"{' and '.join(shares)} read"))
