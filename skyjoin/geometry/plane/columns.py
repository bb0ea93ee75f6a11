"""Which columns give a table's shapes, and in which coordinate system."""

from collections.abc import Mapping, Sequence
from enum import StrEnum

import msgspec
import numpy as np

from skyjoin.errors import UsageError
from skyjoin.geometry import first_side, peek
from skyjoin.geometry.edges import EdgeRule
from skyjoin.io.columns import crs
from skyjoin.io.columns import names as column_names
from skyjoin.io.columns.tags import EDGES, ROLE, tag
from skyjoin.io.sources.source import Source
from skyjoin.settings import InputSettings, Settings

# A larger one is a fill value such as -999.
_MOST_LONGITUDE_DEG = 720
_USUAL_POSITIONS = (("geometry",), ("x", "y"), ("lon", "lat"))


class OffMap(StrEnum):
    """What becomes of ground that the projection of the comparison cannot show."""

    REFUSED = "refused"
    TRIMMED = "trimmed"
    """A shape may lose a part, but no row may be lost."""
    IGNORED = "ignored"
    """A row that lies wholly off the map matches nothing."""


class Height(msgspec.Struct, frozen=True):
    """The third coordinate of points."""

    column: str
    scale: float
    """What brings its values to the unit in which x and y are compared."""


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
    off_map: OffMap = OffMap.REFUSED
    on_globe: bool = False
    """Whether it is compared as degrees east and north, so that longitudes wrap and sizes are in metres."""
    seam_margin_deg: float = 0.0
    """How far past the antimeridian a shape reaches after it is cut there."""
    is_tiled_on_sphere: bool = False
    keeps_bounds: bool = False
    """Whether rows on the sphere also carry what a planar intersection needs."""
    is_planar: bool = False
    """Whether `--planar` has all longitudes and latitudes taken as plain numbers, in other columns too."""
    edges: EdgeRule = EdgeRule(are_straight=True)
    height: Height | None = None

    @property
    def compared_crs(self) -> str | None:
        return self.to_crs or self.crs

    @property
    def is_in_longitudes(self) -> bool:
        """Whether its own system is geographic or, if it has none, its columns are named so."""
        if self.crs:
            return crs.is_geographic(self.crs)
        return not isinstance(self.position, str) and any(
            all(map(column_names.is_usual, roles, self.position))
            for roles in (("lon", "lat"), ("lat", "lon"))
        )

    @property
    def names(self) -> list[str]:
        names = [self.position] if isinstance(self.position, str) else list(self.position)
        return [*names, self.height.column] if self.height else names

    def doubt(self, counts: Mapping[str, int], digit: str) -> str | None:
        return None

    def __str__(self) -> str:
        where = f"{'shapes in' if isinstance(self.position, str) else 'points'} {', '.join(self.names)}"
        if self.crs and self.to_crs:
            return f"{where}, {crs.describe_conversion(self.crs, self.to_crs)}"
        return where


def resolve(
    sources: Sequence[Source], settings: Settings, digits: Sequence[str], points_only: bool = False
) -> list[PlaneColumns]:
    """Each side in its own system. `digits` are what each side's options end in, for messages."""
    columns = []
    for source, given, digit in zip(sources, settings.inputs, digits, strict=False):
        position = _position(source, given, digit, keeps_geometry=settings.command == "select")
        declared = peek.crs_of(source, position) if isinstance(position, str) else None
        system = crs.checked(given.crs, f"--crs{digit}") if given.crs else declared
        if given.lon and not system:
            system = crs.LONGITUDE_LATITUDE
        edges = EdgeRule(are_straight=True, are_chosen=given.edges == "planar")
        own = PlaneColumns(position, system, settings.make_valid, points_only, None, declared or system)
        columns.append(msgspec.structs.replace(own, is_planar=settings.planar, edges=edges))
    return columns


def cannot_be_degrees(bounds: np.ndarray) -> np.ndarray:
    """For bounds of shape (4, rows). A pole that was projected and brought back may be a rounding beyond."""
    west, south, east, north = np.abs(bounds)
    return np.asarray((np.maximum(west, east) > _MOST_LONGITUDE_DEG) | (np.maximum(south, north) > 90 + 1e-9))


def refuse_curved_edges(source: Source, columns: PlaneColumns, chosen: str | None, digit: str) -> None:
    """`chosen` is the side's `--edges`."""
    if chosen == "spherical":
        raise UsageError("Edges are straight here. For --edges spherical, use xmatch, or group --radius.")
    if not chosen and (declared := tag(source.schema.field(columns.names[0]), EDGES)):
        raise UsageError(
            f"{source.name} declares {declared} edges, and on the plane they would be straight. Use xmatch, "
            f"or give --edges{digit} planar."
        )


def usual_points(source: Source, roles: tuple[str, str], digit: str) -> tuple[str, str] | None:
    """The two columns that have the usual names for these roles."""
    options = f"--x{digit} and --y{digit}"
    stems = first_side.columns(source, _USUAL_POSITIONS)
    x, y = (first_side.usual(role, source, stems, options) for role in roles)
    return _numeric(source, x, y) if x and y else None


def _numeric(source: Source, x: str, y: str) -> tuple[str, str]:
    for name in (x, y):
        column_names.holding_numbers(name, source.schema, source.name)
    return x, y


def _position(
    source: Source, given: InputSettings, digit: str, keeps_geometry: bool
) -> tuple[str, str] | str:
    """A conversion `keeps_geometry`: the column that the file marks as that, from whichever side it came."""
    schema, table = source.schema, source.name

    def named(column: str, option: str) -> str:
        return column_names.named(column, source.numbered_names, f"--{option}{digit}", table)

    if given.lon or given.lat:
        if not (given.lon and given.lat) or given.x or given.y or given.geom:
            raise UsageError(f"Give both --lon{digit} and --lat{digit}, and no other position.")
        return _numeric(source, named(given.lon, "lon"), named(given.lat, "lat"))
    if (given.x is None) != (given.y is None):
        raise UsageError(f"Points need both --x{digit} and --y{digit}.")
    if given.x and given.y:
        return _numeric(source, named(given.x, "x"), named(given.y, "y"))
    if given.geom:
        return column_names.holding_shapes(named(given.geom, "geom"), schema, table)
    stems = first_side.columns(source, _USUAL_POSITIONS)
    if keeps_geometry and any(tag(field, ROLE) == "geometry" for field in schema):
        stems = first_side.every_column(source)
    column = first_side.usual("geometry", source, stems, f"--geom{digit}")
    candidates = [column] if column else first_side.shapes_among(source, stems)
    if len(candidates) > 1:
        raise UsageError(
            f"{table} has several columns of shapes: {', '.join(candidates)}. Choose with --geom{digit}."
        )
    if candidates:
        return column_names.holding_shapes(candidates[0], schema, table)
    for roles in (("x", "y"), ("lon", "lat")):
        if points := usual_points(source, roles, digit):
            return points
    raise UsageError(
        f"{table}: cannot tell which column holds the shapes. Name it with --geom{digit}, "
        f"or name points with --x{digit} and --y{digit}. {first_side.remark(source)}"
        + column_names.listed(schema.names)
    )
