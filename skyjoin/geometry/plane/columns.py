"""Which columns give a table's shapes, and in which coordinate system."""

from collections.abc import Mapping, Sequence

import msgspec

from skyjoin.errors import UsageError
from skyjoin.geometry import glance
from skyjoin.io.columns import crs
from skyjoin.io.columns import names as column_names
from skyjoin.io.columns.tags import EDGES, tag
from skyjoin.io.sources.source import Source
from skyjoin.settings import InputSettings, Settings


class PlaneColumns(msgspec.Struct, frozen=True, tag=True):
    position: tuple[str, str] | str
    """The x and y of points, or a column of shapes."""
    crs: str | None = None
    make_valid: bool = True
    points_only: bool = False
    to_crs: str | None = None
    """The system in which it is compared, if that is not its own."""
    declared_crs: str | None = None
    """What the file says, with which each row's SRID must agree."""

    @property
    def compared_crs(self) -> str | None:
        return self.to_crs or self.crs

    @property
    def is_named_as_longitude(self) -> bool:
        return not isinstance(self.position, str) and column_names.is_usual("lon", self.position[0])

    @property
    def is_in_degrees(self) -> bool:
        return crs.is_geographic(self.compared_crs) if self.compared_crs else self.is_named_as_longitude

    @property
    def names(self) -> list[str]:
        return [self.position] if isinstance(self.position, str) else list(self.position)

    def doubt(self, counts: Mapping[str, int], digit: str) -> str | None:
        return None

    def __str__(self) -> str:
        where = f"{'shapes in' if isinstance(self.position, str) else 'points'} {', '.join(self.names)}"
        if self.crs and self.to_crs:
            return f"{where}, reprojected from {crs.name(self.crs)} to {crs.name(self.to_crs)}"
        return where


def resolve(
    sources: Sequence[Source], settings: Settings, digits: Sequence[str], points_only: bool = False
) -> list[PlaneColumns]:
    """`digits` are what each side's options end in, for messages."""
    columns = []
    for source, given, digit in zip(sources, settings.inputs, digits, strict=False):
        position = _position(source, given, digit)
        declared = glance.crs_of(source, position) if isinstance(position, str) else None
        system = crs.checked(given.crs, f"--crs{digit}") if given.crs else declared
        columns.append(
            PlaneColumns(position, system, settings.make_valid, points_only, None, declared or system)
        )
    systems = [crs.checked(settings.to_crs, "--to-crs")] if settings.to_crs else []
    if (target := next(filter(None, systems + [own.crs for own in columns]), None)) is None:
        return columns
    for side, (own, source, digit) in enumerate(zip(columns, sources, digits, strict=True)):
        if own.crs and not crs.same(own.crs, target):
            crs.conversion(own.crs, target)
            columns[side] = msgspec.structs.replace(own, to_crs=target)
        elif not own.crs and (
            settings.to_crs or (own.is_named_as_longitude and crs.is_not_in_degrees(target))
        ):
            raise UsageError(
                f"{source.name} declares no coordinate system, and is to be compared in {crs.name(target)}. "
                f"Say what it is in with --crs{digit}: for longitudes and latitudes, --crs{digit} EPSG:4326."
            )
    return columns


def refuse_curved_edges(source: Source, columns: PlaneColumns) -> None:
    if edges := tag(source.schema.field(columns.names[0]), EDGES):
        raise UsageError(
            f"{source.name} declares {edges} edges, and on the plane they would be straight. Use xmatch."
        )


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
    candidates = [column] if column else glance.columns_of_shapes(source)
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
