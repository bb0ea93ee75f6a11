"""Taking shapes from one coordinate system to another, so that they cover the same ground.

The way leads through longitude and latitude. There a shape is cut at the antimeridian, closed at a pole that
it holds, and trimmed to what the target can show. Edges get the vertices that they need to keep their course.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from joiner import paths as shape_paths
from joiner.boxes import runs_within
from joiner.paths import RING, Paths
from skyjoin import arrays
from skyjoin.geometry.plane import antimeridian, bending, projections
from skyjoin.io.columns import crs, wkt

# Following long edges multiplies their vertices.
_VERTICES_AT_ONCE = 10_000


class Reprojected(NamedTuple):
    bounds: np.ndarray
    """NaN for a row of which nothing is left."""
    wkb: pa.Array
    are_broken: np.ndarray
    """The rows that have no longitudes and latitudes, or none that enclose the same ground."""
    are_torn: np.ndarray
    """The rows that the target's map would tear."""
    are_trimmed: np.ndarray
    """The rows that lie partly or wholly off the target's map."""


def reprojected(bounds: np.ndarray, wkb: pa.Array, source: str, target: str) -> Reprojected:
    degrees = crs.in_degrees(target)
    is_shape = wkt.other_than_points(bounds, wkb)
    is_point = ~is_shape & ~np.isnan(bounds[:2]).any(axis=0)
    are_broken, are_torn, are_trimmed = np.zeros((3, len(is_shape)), bool)
    lon, lat = crs.conversion(source, degrees)(bounds[0, is_point], bounds[1, is_point])
    are_broken[is_point] = ~np.isfinite(lon + lat)
    place = projections.of(target).placed if crs.is_projected(target) else crs.conversion(degrees, target)
    new = np.full(bounds.shape, np.nan)
    new[:, is_point] = np.stack(place(antimeridian.wrapped_longitudes(lon), lat) * 2)
    are_trimmed[is_point] = np.isnan(new[0, is_point])

    def convert(shapes: np.ndarray) -> np.ndarray:
        shape_rows = np.flatnonzero(is_shape)
        for run in runs_within(shapely.get_num_coordinates(shapes), _VERTICES_AT_ONCE):
            rows = shape_rows[run]
            shapes[run], are_broken[rows] = _to_degrees(shapes[run], source, degrees)
            if crs.is_projected(target):
                shapes[run], are_torn[rows], are_trimmed[rows] = _to_map(shapes[run], target)
            elif degrees != target:
                shapes[run] = shapely.transform(shapes[run], place, interleaved=False)
        return shapes

    new, wkb = with_changed_shapes(new, wkb, is_shape, convert)
    new[:, are_broken | are_torn] = np.nan
    return Reprojected(new, wkb, are_broken, are_torn, are_trimmed)


def with_changed_shapes(
    bounds: np.ndarray, wkb: pa.Array, chosen: np.ndarray, change: Callable[[np.ndarray], np.ndarray]
) -> tuple[np.ndarray, pa.Array]:
    """The bounds and WKB after a change to the chosen rows, none of which is a single point."""
    if not chosen.any():
        return bounds, wkb
    shapes, bounds = change(shapely.from_wkb(arrays.numbers(wkb.filter(chosen)))), bounds.copy()
    bounds[:, chosen] = shapely.bounds(shapes).T
    shapes[shapely.get_type_id(shapes) == shapely.GeometryType.POINT] = None
    changed = pa.array(shapely.to_wkb(shapes, byte_order=1), wkb.type).fill_null(b"")
    return bounds, pc.replace_with_mask(wkb, chosen, changed)


def unit_m(system: str) -> float:
    """About how long one unit of a system's coordinates is on the ground."""
    if crs.is_geographic(system):
        return float(np.radians(crs.radius_m(system)) * abs(crs.degrees_per_unit(system)[1]))
    return crs.metres_per_unit(system) or 1.0


def _to_degrees(shapes: np.ndarray, source: str, degrees: str) -> tuple[np.ndarray, np.ndarray]:
    """The shapes within ±180°, and which of them are broken."""
    if crs.same(source, degrees):
        return antimeridian.wrapped(shapes), np.zeros(len(shapes), bool)
    step = bending.Step(crs.conversion(source, degrees), unit_m(source), unit_m(degrees), True)
    bent = bending.followed(Paths.of(shapes), step)
    found = antimeridian.rejoined(bent.target, _poles_held(bent, crs.conversion(degrees, source)))
    # A ring round both poles, or along the rim of a map of the world, comes out as what it does not hold.
    west, _, east, _ = shapely.bounds(found).T
    suspects = np.flatnonzero(~(east - west < 90) & (shapely.area(shapes) > 0))
    inner = step.images(shapely.get_coordinates(shapely.point_on_surface(shapes[suspects])))
    inner[:, 0] = antimeridian.wrapped_longitudes(inner[:, 0])
    are_broken = bent.are_broken | shapely.is_missing(found)
    are_broken[suspects] |= ~shapely.dwithin(found[suspects], shapely.points(inner), 1e-6)
    found[are_broken] = None
    return found, are_broken


def _poles_held(bent: bending.Bent, convert_back: crs.Conversion) -> np.ndarray:
    """For each ring that goes round the globe, the latitude of the pole inside it."""
    path, (lon, lat), starts = bent.target.path_of_vertex, bent.target.vertices.T, bent.target.edges
    count = len(bent.target.part_of_path)
    travelled = np.bincount(path[starts], antimeridian.shortest_way(lon[starts + 1] - lon[starts]), count)
    poles, found = np.array([-90.0, 90.0]), np.zeros(count)
    for ring in np.flatnonzero((np.abs(travelled) > 180) & (bent.target.kind_of_path == RING)):
        own = slice(*np.searchsorted(path, [ring, ring + 1]))
        polygon = shapely.polygons(bent.source.vertices[own])
        held = poles[shapely.intersects_xy(polygon, *convert_back(np.zeros(2), poles))]
        found[ring] = held[0] if len(held) == 1 else np.copysign(90, lat[own].mean())
    return found


def _to_map(shapes: np.ndarray, target: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The projected shapes, which of them are torn, and which were trimmed."""
    window, shapes = projections.window(target), shapes.copy()
    is_cut = ~shapely.covers(window, shapes) & ~shapely.is_missing(shapes)
    are_trimmed = is_cut.copy()
    are_trimmed[is_cut] = ~shapely.covers(projections.domain(target), shapes[is_cut])
    shapes[is_cut] = shape_paths.clipped(shapes[is_cut], window)
    west, south, east, north = np.abs(shapely.bounds(shapes).T)
    step = bending.Step(
        projections.of(target).projected, unit_m(crs.in_degrees(target)), unit_m(target), False
    )
    bent = bending.followed(Paths.of(shapes), step)
    found = bent.target.shapes()
    found[bent.are_broken] = None
    # What was cut along the antimeridian or up to a pole may now meet itself.
    has_seam = (np.maximum(west, east) > 179.999) | (np.maximum(south, north) > 89.999)
    found[has_seam] = _without_slits(found[has_seam])
    return found, bent.are_broken, are_trimmed


def _without_slits(shapes: np.ndarray) -> np.ndarray:
    are_areas = np.isin(
        shapely.get_type_id(shapes), (shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON)
    )
    has_slit = are_areas & ~shapely.is_valid(shapes)
    shapes[has_slit] = shapely.make_valid(shapes[has_slit], method="structure", keep_collapsed=False)
    return shapes
