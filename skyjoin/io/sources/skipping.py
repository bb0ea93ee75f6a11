"""Leaving out the row groups of a source that a sieve rules out, and saying how much is left."""

from collections.abc import Sequence
from contextlib import closing
from itertools import accumulate, pairwise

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

    groups_by_part = list(storage.each(groups_of, source.parts, source.first_uri))
    places = [
        (number, rows)
        for number, groups in enumerate(groups_by_part)
        for rows in pairwise(accumulate((group.rows for group in groups), initial=0))
    ]
    if not places:
        return source

    def first_rows(group: int, columns: Sequence[str]) -> pa.RecordBatch:
        number, (start, stop) = places[group]
        split = Split(0, number, start, min(stop, start + _FIRST_ROWS), 0)
        with closing(read_split(source, split, columns, _FIRST_BYTES)) as blocks:
            for block in blocks:
                return pa.record_batch({name: block.column(name) for name in columns})
        return pa.RecordBatch.from_pylist([], source.schema).select(columns)

    all_groups = [group for groups in groups_by_part for group in groups]
    statistics = Statistics(all_groups, source.schema, placed_by, first_rows)
    kept: list[list[tuple[int, int]]] = [[] for _ in source.parts]
    for (number, rows), is_kept in zip(places, sieve.keeps(statistics), strict=True):
        if is_kept:
            kept[number].append(rows)
    parts = tuple(
        msgspec.structs.replace(part, kept=tuple(own)) if len(own) < len(groups) else part
        for part, own, groups in zip(source.parts, kept, groups_by_part, strict=True)
    )
    return msgspec.structs.replace(source, parts=parts)


def _completed(group: RowGroup, part: Part, schema: pa.Schema) -> RowGroup:
    """With the columns that the file's path gives, which have one value."""
    extremes = dict(group.extremes)
    for name, text in part.constants:
        if text:
            value = int(text) if pa.types.is_integer(schema.field(name).type) else text.encode()
            extremes[name] = value, value
    return group._replace(extremes=extremes)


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
