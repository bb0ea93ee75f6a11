"""The columns among which an input's position is looked for. A match's result is where its first side is."""

import re
from collections.abc import Iterable, Mapping

import pyarrow as pa

from skyjoin import arrays
from skyjoin.geometry import peek
from skyjoin.io.columns import match_results
from skyjoin.io.columns import names as column_names
from skyjoin.io.columns.tags import AXIS, ROLE, tag
from skyjoin.io.sources.source import Source

Stems = Mapping[str, str]
"""Some columns, each with the name that it had before a match gave it a suffix."""

_MADE_SHAPES = "intersection"
# Identifiers, magnitudes, fluxes and proper motions
_NO_COORDINATE = re.compile(r"(?i)(.*_|obj|object|source)?id|(.*_|.)?(mag|flux)(_.*)?|pm_?(ra|de).*")
_STARTS_AS_COORDINATE = re.compile(r"\W*[NSEWJB]?\W*\d")
_HAS_TWO_NUMBERS = re.compile(r"\D*\d.*[\s,;+-]\D*\d")


def every_column(source: Source) -> Stems:
    return {name: name for name in source.schema.names}


def is_result(source: Source) -> bool:
    return match_results.first_side(tuple(source.schema.names)) != every_column(source)


def columns(source: Source, positions: Iterable[tuple[str, ...]]) -> Stems:
    """The first side's columns, or all if those cannot hold a position. `positions` are the roles of one.

    A later side must not stand in for a position that is there under unusual names.
    """
    schema, whole = source.schema, every_column(source)
    stems = match_results.first_side(tuple(schema.names))
    if stems == whole or _MADE_SHAPES in whole:
        return whole
    fields = list(map(schema.field, stems))
    roles = column_names.roles_named(list(stems.values())) | {tag(field, ROLE) for field in fields}
    has_angles = any(roles.issuperset(position) for position in positions)
    if has_angles or any(tag(field, AXIS) for field in fields) or shapes_among(source, stems):
        return stems
    return stems if _may_hold_coordinates(source, stems) else whole


def _may_hold_coordinates(source: Source, stems: Stems) -> bool:
    """Whether the first rows have two columns of numbers or angles, or one with two in a value."""
    fields = [
        source.schema.field(name)
        for name, stem in stems.items()
        if not (match_results.is_added(stem) or _NO_COORDINATE.fullmatch(stem))
    ]
    number_tests = (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal)
    count = sum(any(test(field.type) for test in number_tests) for field in fields)
    texts = [field.name for field in fields if arrays.is_text(field.type)]
    for column in peek.first_values(source, texts).values():
        # A blank column may have numbers further down.
        value = next(filter(None, column.to_pylist()), "0")[:100]
        if _STARTS_AS_COORDINATE.match(value):
            count += 2 if _HAS_TWO_NUMBERS.match(value) else 1
    return count >= 2


def remark(source: Source) -> str:
    """For a message, why a later side's position was not taken."""
    if not is_result(source):
        return ""
    return "It looks like a match's result, whose position is its first side's unless you name another. "


def shapes_among(source: Source, stems: Stems) -> list[str]:
    return [name for name in peek.columns_of_shapes(source) if name in stems]


def usual(role: str, source: Source, stems: Stems, option: str) -> str | None:
    """Of those columns, the one that is marked for the role, or that had a usual name."""
    schema = pa.schema(map(source.schema.field, stems))
    return column_names.usual(role, schema, option, source.name, stems)
