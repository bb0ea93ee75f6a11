"""The functions that give numbers: in the system's own unit, or on longitudes and latitudes in metres."""

import numpy as np
import pyarrow as pa
import shapely

from joiner import paths
from joiner.ellipsoid import Ellipsoid
from joiner.geographies import Geographies
from joiner.kernels import arcs, areas, outlines
from skyjoin import arrays
from skyjoin.geometry.functions.column import ShapeColumn
from skyjoin.io.columns import crs


def area(shapes: ShapeColumn) -> pa.Array:
    if shapes.surface.on_globe:
        return shapes.by_row(_ellipsoid_of(shapes).area(shapes.geometries))
    return shapes.by_row(areas.enclosed(*shapes.buffers))


def length(shapes: ShapeColumn) -> pa.Array:
    # PostGIS gives a polygon no length, and GeoPandas gives it its perimeter.
    shapes.refuse(
        shapely.area(shapes.geometries) > 0,
        "has an area, and so no length. For the length of its outline, write st_perimeter. To skip such "
        "shapes, write st_length(where(st_area(SHAPE) == 0, SHAPE, nan))",
    )
    return shapes.by_row(_lengths(shapes, shapes.geometries))


def perimeter(shapes: ShapeColumn) -> pa.Array:
    """The length of the rings of polygons, holes included. Lines and points have none."""
    parts, owners = paths.parts_of(shapes.geometries)
    are_polygons = shapely.get_dimensions(parts) == 2
    lengths = _lengths(shapes, parts[are_polygons])
    return shapes.by_row(np.bincount(owners[are_polygons], lengths, len(shapes.wkb)).astype(np.float64))


def _lengths(shapes: ShapeColumn, geometries: np.ndarray) -> np.ndarray:
    if shapes.surface.on_globe:
        return _ellipsoid_of(shapes).length(geometries)
    return np.asarray(shapely.length(geometries))


def _ellipsoid_of(shapes: ShapeColumn) -> Ellipsoid:
    return Ellipsoid(*crs.geodesic_semi_axes_m(shapes.surface.crs))


def coordinate(axis: int, shapes: ShapeColumn) -> pa.Array:
    """The x or y of points. Shapefiles and GeoPackages often hold each as a multipoint of one."""
    values = shapes.xy[axis]
    if shapes.are_extended.any():
        are_single = shapely.get_num_coordinates(shapes.geometries) == 1
        shapes.refuse(shapes.are_extended & ~are_single, "is not a point. st_centroid makes one of any shape")
        values = shapes.bounds()[axis]
    return shapes.by_row(values)


def distance(a: ShapeColumn, b: ShapeColumn) -> pa.Array:
    """Between the nearest points, by the kernels that give a join its `distance` and `sep_m`."""
    rows = np.flatnonzero(a.have_positions[a.places] & b.have_positions[b.places])
    i, j = a.places[rows], b.places[rows]
    distances = np.full(len(a.places), np.nan)
    if a.surface.on_globe:
        if a.surface.has_seam:
            a, b = a.within_one_turn(), b.within_one_turn()
        separations_deg = on_sphere(a).separations_deg(on_sphere(b), i, j, 180.0)
        distances[rows] = separations_deg * np.radians(crs.radius_m(a.surface.crs))
    else:
        found = outlines.distances(_outlines(a), _outlines(b), i, j, np.inf)
        unsure = np.flatnonzero(np.isnan(found))
        found[unsure] = shapely.distance(a.geometries_at(i[unsure]), b.geometries_at(j[unsure]))
        distances[rows] = found
    return pa.array(distances, from_pandas=True)


def _outlines(shapes: ShapeColumn) -> outlines.Outlines:
    return outlines.Outlines(*arrays.bytes_and_offsets(shapes.extended_wkb()), np.nan_to_num(shapes.xy))


def on_sphere(shapes: ShapeColumn) -> Geographies:
    """Longitudes and latitudes as the sphere's kernel takes them."""
    lon, lat = np.nan_to_num(shapes.xy)
    data, offsets = arrays.bytes_and_offsets(shapes.extended_wkb())
    # The remainder of a tiny negative angle rounds to 360.
    found = Geographies(lon % 360 % 360, lat.clip(-90, 90), data, offsets, arcs.Edges.STRAIGHT)
    if len(data):
        are_too_long = found.caps().flaws & arcs.Flaw.TOO_LONG.value > 0
        shapes.refuse(are_too_long, "has straight edges that are too long to follow to a metre. Split it")
    return found
