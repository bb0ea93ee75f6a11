"""How a function reads a column of shapes: in which coordinate system, and with which repairs."""

from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from skyjoin.geometry.choice import Position
from skyjoin.geometry.plane.columns import PlaneColumns
from skyjoin.geometry.sky.columns import SkyColumns
from skyjoin.io.columns import crs
from skyjoin.io.columns.tags import CRS, EDGES, GEOMETRY, tag


class Surface(NamedTuple):
    """What some shapes are drawn on."""

    crs: str | None = None
    on_globe: bool = False
    """Whether the coordinates are degrees east and north, and sizes are in metres."""
    has_no_unit: bool = False
    """True of shapes that are matched on a sphere which may be the sky or the Earth."""
    has_seam: bool = True
    """Whether the globe is cut at the antimeridian for distances, as `join` cuts it and `xmatch` does not."""


class ShapeReading(NamedTuple):
    surface: Surface = Surface()
    own_crs: str | None = None
    """That of the column itself. If it is not the surface's, the shapes are reprojected."""
    declared_crs: str | None = None
    """What each row's SRID must agree with."""
    has_curved_edges: bool = False
    make_valid: bool = True
    holds_shapes: bool = False
    """Whether that is known, and not only supposed because a function is given the column."""
    side_and_axis: tuple[int, int] | None = None
    """Set for the x (axis 0) or y (axis 1) of a side's points. The rest then says how those are read."""


def common_surface(surfaces: Sequence[Surface]) -> Surface:
    """Where shapes meet. As in a join, that is the first projected system, or else the first of any kind."""
    declared = [surface for surface in surfaces if surface.crs or surface.has_no_unit]
    projected = [surface for surface in declared if surface.crs and crs.is_projected(surface.crs)]
    return (projected or declared or surfaces)[0]


def of_input(field: pa.Field, positions: Sequence[Position], side: int) -> ShapeReading:
    """A column of one side. That side's matched shapes are read as the match reads them."""
    own = positions[side]
    if own.position == field.name:
        return _matched(field, own, positions)
    if field.name in (axes := _axes_of(own)):
        points = _matched(field, own, positions)
        return points._replace(holds_shapes=False, side_and_axis=(side, axes.index(field.name)))
    return of_field(field, positions)


def of_points(x: ShapeReading, y: ShapeReading) -> ShapeReading:
    """Points made of two columns. They are known to be shapes only if they are a side's own position."""
    if x.side_and_axis and y.side_and_axis:
        side = x.side_and_axis[0]
        if (x.side_and_axis, y.side_and_axis) == ((side, 0), (side, 1)):
            return x._replace(holds_shapes=True, side_and_axis=None)
    return ShapeReading()


def of_system(system: str | None) -> ShapeReading:
    """Shapes whose system the expression itself states."""
    return ShapeReading(_surface(system, ()), own_crs=system, declared_crs=system, holds_shapes=True)


def _axes_of(own: Position) -> tuple[str, ...]:
    """The columns that hold the x and y of a side's points, as plain numbers on a map."""
    if isinstance(own, PlaneColumns) and not isinstance(own.position, str):
        return own.position
    if isinstance(own, SkyColumns) and own.body == "ground" and not isinstance(own.position, str):
        return tuple(angle.column for angle in own.position if angle.is_plain and angle.per_degree == 1)
    return ()


def _matched(field: pa.Field, own: Position, positions: Sequence[Position]) -> ShapeReading:
    if isinstance(own, SkyColumns):
        return _matched_on_sphere(own, positions)
    assert isinstance(own, PlaneColumns)
    surface = _surface(own.compared_crs, positions)
    if own.on_globe and not own.compared_crs:
        surface = Surface(crs.LONGITUDE_LATITUDE, on_globe=True)
    has_curved_edges = tag(field, EDGES) is not None and not own.edges.are_chosen
    return ShapeReading(
        surface, own.crs, own.declared_crs, has_curved_edges, own.make_valid, holds_shapes=True
    )


def of_field(field: pa.Field, positions: Sequence[Position] = ()) -> ShapeReading:
    """Any other column, which is in the system that its tags give."""
    system = tag(field, CRS)
    return ShapeReading(
        _surface(system, positions),
        own_crs=system,
        declared_crs=system,
        has_curved_edges=tag(field, EDGES) is not None,
        make_valid=all(own.make_valid for own in positions if isinstance(own, PlaneColumns | SkyColumns)),
        holds_shapes=tag(field, GEOMETRY) is not None,
    )


def of_measure(positions: Sequence[Position]) -> ShapeReading:
    """A shape that a criterion makes of a pair, which is in the system of the comparison."""
    system = next(filter(None, (own.to_crs or own.crs for own in positions)), None)
    return ShapeReading(_surface(system, positions), own_crs=system, holds_shapes=True)


def _are_planar(positions: Sequence[Position]) -> bool:
    return any(isinstance(own, PlaneColumns) and own.is_planar for own in positions)


def _surface(system: str | None, positions: Sequence[Position]) -> Surface:
    if system and crs.is_geographic(system) and not _are_planar(positions):
        return Surface(crs.in_degrees(system), on_globe=True)
    return Surface(system)


def _matched_on_sphere(own: SkyColumns, positions: Sequence[Position]) -> ShapeReading:
    on_ground = [one for one in positions if isinstance(one, SkyColumns) and one.body == "ground"]
    surface = Surface(has_no_unit=True)
    if on_ground:
        systems = (one.to_crs or one.crs for one in (own, *on_ground))
        surface = Surface(next(filter(None, systems), crs.LONGITUDE_LATITUDE), on_globe=True, has_seam=False)
    return ShapeReading(
        surface,
        own_crs=own.map_crs or own.crs,
        declared_crs=own.map_crs or own.crs,
        has_curved_edges=not own.edges.are_straight,
        make_valid=own.make_valid,
        holds_shapes=True,
    )
