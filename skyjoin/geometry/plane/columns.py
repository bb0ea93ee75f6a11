"""Which columns give a table's shapes, and in which coordinate system."""

from collections.abc import Mapping, Sequence

import msgspec
import pyarrow.compute as pc

from skyjoin import arrays
from skyjoin.errors import InputError, UsageError
from skyjoin.geometry import glance
from skyjoin.io.columns import crs
from skyjoin.io.columns import names as column_names
from skyjoin.io.columns.tags import GEOMETRY, tag
from skyjoin.io.sources.source import Source
from skyjoin.settings import InputSettings

_LOOKS_LIKE_A_SHAPE = (
    r"(?i)^\s*((srid=\d+;\s*)?(multi)?(point|linestring|polygon|geometrycollection)[\szm]*(\(|empty)"
    r"|(\\x)?0[01][0-9a-f]{40})"
)


class PlaneColumns(msgspec.Struct, frozen=True, tag=True):
    position: tuple[str, str] | str
    """The x and y of points, or a column of shapes."""
    crs: str | None = None
    make_valid: bool = False
    points_only: bool = False

    @property
    def names(self) -> list[str]:
        return [self.position] if isinstance(self.position, str) else list(self.position)

    def doubt(self, counts: Mapping[str, int], digit: str) -> str | None:
        return None

    def __str__(self) -> str:
        return (
            f"shapes in {self.position}"
            if isinstance(self.position, str)
            else f"points {', '.join(self.position)}"
        )


def resolve(
    sources: Sequence[Source],
    given: Sequence[InputSettings],
    make_valid: bool,
    digits: Sequence[str],
    points_only: bool,
) -> list[PlaneColumns]:
    """`digits` are what each side's options end in, for messages."""
    columns = []
    for source, settings, digit in zip(sources, given, digits, strict=True):
        position = _position(source, settings, digit)
        system = glance.crs_of(source, position) if isinstance(position, str) else None
        columns.append(PlaneColumns(position, system, make_valid, points_only))
    crs.require_same([source.name for source in sources], [own.crs for own in columns])
    for side, (own, other) in enumerate(zip(columns, columns[::-1], strict=True)):
        guessed = not (given[side].x or isinstance(own.position, str))
        in_degrees = guessed and column_names.is_usual("lon", own.position[0])
        if in_degrees and other.crs and crs.is_not_in_degrees(other.crs):
            raise InputError(
                f"{sources[side].name} has longitudes, and {sources[1 - side].name} is in "
                f"{crs.name(other.crs)}. Nothing is reprojected: convert one of them first, or name the "
                f"columns with --x{digits[side]} and --y{digits[side]} to take them as they are."
            )
    return columns


def _position(source: Source, given: InputSettings, digit: str) -> tuple[str, str] | str:
    schema, table = source.schema, source.name

    def named(column: str, option: str) -> str:
        return column_names.named(column, source.numbered_names, f"--{option}{digit}", table)

    def points(x: str, y: str) -> tuple[str, str]:
        return column_names.holding_numbers(x, schema, table).name, column_names.holding_numbers(
            y, schema, table
        ).name

    if (given.x is None) != (given.y is None):
        raise UsageError(f"Points need both --x{digit} and --y{digit}.")
    if given.x and given.y:
        return points(named(given.x, "x"), named(given.y, "y"))
    if given.geom:
        return column_names.holding_shapes(named(given.geom, "geom"), schema, table)
    column = column_names.usual("geometry", schema, f"--geom{digit}", table)
    candidates = [column] if column else _columns_of_shapes(source)
    if len(candidates) > 1:
        raise UsageError(
            f"{table} has several columns of shapes: {', '.join(candidates)}. Choose with --geom{digit}."
        )
    if candidates:
        return column_names.holding_shapes(candidates[0], schema, table)
    for roles in (("x", "y"), ("lon", "lat")):
        x, y = (column_names.usual(role, schema, f"--x{digit} and --y{digit}", table) for role in roles)
        if x and y:
            return points(x, y)
    raise UsageError(
        f"{table}: cannot tell which column holds the shapes. Name it with --geom{digit}, "
        f"or name points with --x{digit} and --y{digit}. {column_names.listed(schema.names)}"
    )


def _columns_of_shapes(source: Source) -> list[str]:
    marked = [field.name for field in source.schema if tag(field, GEOMETRY)]
    texts = [field.name for field in source.schema if arrays.is_text(field.type)]
    values = {} if marked else glance.first_values(source, texts)
    return marked or [
        name
        for name, text in values.items()
        if pc.any(pc.match_substring_regex(text, _LOOKS_LIKE_A_SHAPE)).as_py()
    ]
