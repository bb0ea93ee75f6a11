"""From a column of WKT or WKB to the shapes that a function takes: valid, and on the surface asked for."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from joiner import unions, wkb_records
from joiner.kernels import validity
from skyjoin import arrays
from skyjoin.geometry.functions.column import ShapeColumn, WrongShapeError
from skyjoin.geometry.functions.reading import ShapeReading, Surface
from skyjoin.geometry.plane import reprojection, validation
from skyjoin.geometry.plane.columns import cannot_be_degrees
from skyjoin.io.columns import crs, wkt

# Points are quicker to read again than to look up.
_LEAST_BYTES_SHARED = 48


def read(values: pa.Array, reading: ShapeReading, places: np.ndarray | None = None) -> ShapeColumn:
    """The shapes of text or bytes. With `places`, each row has the value at its place."""
    if places is None:
        values, places = _distinct(values)
    wkb, faults = _valid_wkb(values, reading)
    if faults and len(places):
        row = int(np.argmax(np.isin(places, list(faults))))
        raise WrongShapeError(row, faults[int(places[row])])
    column = _dissolved(ShapeColumn(wkb, places, Surface(reading.own_crs)))
    if reading.has_curved_edges and column.are_extended.any():
        column.refuse(
            ~np.isin(wkb_records.kinds(*column.buffers), wkb_records.OF_POINTS) & column.are_extended,
            "has great circles for edges, and functions of shapes take straight ones. If they may be "
            "straight, name the column with --geom and give --edges planar",
        )
    return moved_to(column, reading.surface)


def _distinct(values: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """A join repeats a shape for each of its partners."""
    if values.nbytes < _LEAST_BYTES_SHARED * len(values):
        return values, np.arange(len(values))
    coded = values.dictionary_encode(null_encoding="encode")
    return coded.dictionary, arrays.numbers(coded.indices).astype(np.int64)


def _valid_wkb(values: pa.Array, reading: ShapeReading) -> tuple[pa.Array, dict[int, str]]:
    """Most WKB is fit for use as it is. The rest is read and repaired as a join would."""
    if arrays.is_text(values.type):
        return _parsed(values.cast(pa.large_string()), reading)
    values = values.cast(pa.large_binary())
    data, offsets = arrays.bytes_and_offsets(values)
    is_plain = validity.plainly_valid(data, offsets) & (np.diff(offsets) > 0)
    is_doubtful = ~is_plain & arrays.flags(values.is_valid())
    if not is_doubtful.any():
        return values, {}
    wkb, faults = _parsed(values.filter(is_doubtful), reading)
    doubtful = np.flatnonzero(is_doubtful)
    renumbered = {int(doubtful[row]): reason for row, reason in faults.items()}
    return pc.replace_with_mask(values, is_doubtful, wkb), renumbered


def _parsed(values: pa.Array, reading: ShapeReading) -> tuple[pa.Array, dict[int, str]]:
    bounds, wkb, faults = validation.validated(wkt.parse(values, reading.declared_crs), reading.make_valid)[0]
    wkb = _with_points(bounds, wkb)
    # A join need not tell an empty shape from a missing one, but only an empty one has an area.
    is_unplaced = np.isnan(bounds[0]) & arrays.flags(values.is_valid())
    if is_unplaced.any():
        is_given = ~shapely.is_missing(wkt.to_geometries(values.filter(is_unplaced))[0])
        empties = pa.repeat(pa.scalar(wkb_records.EMPTY, pa.large_binary()), len(is_given))
        wkb = pc.replace_with_mask(wkb, is_unplaced, pc.if_else(is_given, empties, None))
    return wkb, faults


def _with_points(bounds: np.ndarray, wkb: pa.Array) -> pa.Array:
    """Whole WKB from the form in which a join holds shapes. It is null where there is no position."""
    return pc.if_else(wkt.other_than_points(bounds, wkb), wkb, wkt.of_points(bounds[0], bounds[1]))


def _dissolved(column: ShapeColumn) -> ShapeColumn:
    """A collection with polygons counts as the union of its members, as it does in a join."""
    are_collections = wkb_records.kinds(*column.buffers) == wkb_records.COLLECTION
    are_collections &= column.are_extended
    if not are_collections.any():
        return column
    collections = column.geometries_at(np.flatnonzero(are_collections))
    have_area = shapely.get_dimensions(collections) == 2
    collections[have_area] = unions.united(collections[have_area])
    return column.replaced(are_collections, collections)


def moved_to(column: ShapeColumn, surface: Surface) -> ShapeColumn:
    """The same ground on another surface. Shapes that declare no system are taken to be on it already."""
    source, target = column.surface.crs, surface.crs
    if not (source and target) or crs.same(source, target):
        return column if column.surface == surface else column.on(surface)
    systems, bounds = f"from {crs.name(source)} to {crs.name(target)}", column.bounds()
    if crs.is_geographic(source):
        are_bad = cannot_be_degrees(bounds * np.tile(crs.degrees_per_unit(source), 2)[:, None])
        column.refuse(are_bad, f"cannot be reprojected {systems}: it cannot be degrees")
    new = reprojection.reprojected(bounds, column.extended_wkb(), source, target)
    column.refuse(new.are_broken, f"cannot be reprojected {systems}")
    column.refuse(
        new.are_torn | new.are_trimmed,
        f"cannot be reprojected {systems}, whose map cannot show it all. Give --to-crs EPSG:4326",
    )
    bounds, wkb, faults = validation.validated(wkt.Parsed(new.bounds, new.wkb, {}), make_valid=True).shapes
    column.refuse(np.isin(np.arange(len(wkb)), list(faults)), f"is invalid once it is reprojected {systems}")
    wkb = pc.if_else(column.have_positions, _with_points(bounds, wkb), column.wkb)
    return ShapeColumn(wkb, column.places, surface)
