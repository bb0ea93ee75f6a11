"""The columns among which an input's position is looked for. A match's result is where its first side is."""

from collections.abc import Iterable, Mapping

import pyarrow as pa

from skyjoin.geometry import peek
from skyjoin.io.columns import match_results
from skyjoin.io.columns import names as column_names
from skyjoin.io.columns.tags import AXIS, ROLE, tag
from skyjoin.io.sources.source import Source

Stems = Mapping[str, str]
"""Some columns, each with the name that it had before a match gave it a suffix."""

_MADE_SHAPES = "intersection"


def every_column(source: Source) -> Stems:
    return {name: name for name in source.schema.names}


def columns(source: Source, positions: Iterable[tuple[str, ...]]) -> Stems:
    """The first side's columns if they have shapes, or the roles of one of the `positions`. Or else all."""
    schema, whole = source.schema, every_column(source)
    stems = match_results.first_side(tuple(schema.names))
    if stems == whole or _MADE_SHAPES in whole:
        return whole
    fields = list(map(schema.field, stems))
    roles = column_names.roles_named(list(stems.values())) | {tag(field, ROLE) for field in fields}
    has_angles = any(roles.issuperset(position) for position in positions)
    if has_angles or any(tag(field, AXIS) for field in fields) or shapes_among(source, stems):
        return stems
    return whole


def shapes_among(source: Source, stems: Stems) -> list[str]:
    return [name for name in peek.columns_of_shapes(source) if name in stems]


def usual(role: str, source: Source, stems: Stems, option: str) -> str | None:
    """Of those columns, the one that is marked for the role, or that had a usual name."""
    schema = pa.schema(map(source.schema.field, stems))
    return column_names.usual(role, schema, option, source.name, stems)
