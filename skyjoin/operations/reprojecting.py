"""`select --to-crs`: an input's shapes, or its points, written in another coordinate system."""

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjoin import arrays
from skyjoin.criteria.contract import UnusableRowsError
from skyjoin.errors import UsageError
from skyjoin.geometry.plane.columns import PlaneColumns
from skyjoin.geometry.rows import Rows
from skyjoin.io.columns import crs
from skyjoin.io.sources.blocks import Block
from skyjoin.io.sources.source import Source
from skyjoin.results import choosing
from skyjoin.results.columns import ADDED, OutputColumn

FIELD = "reprojected"
"""The column of a batch of results that holds the new shapes."""


def position_in(to_crs: str, own: PlaneColumns, source: Source) -> PlaneColumns:
    """The position, which is then reprojected as it is read."""
    target = crs.checked(to_crs, "--to-crs")
    if not own.crs:
        raise UsageError(
            f"{source.name} declares no coordinate system, and is to be written in {crs.name(target)}. Say "
            "what it is in with --crs: for longitudes and latitudes, --crs EPSG:4326."
        )
    if crs.same(own.crs, target):
        return own
    crs.conversion(own.crs, target)
    return msgspec.structs.replace(own, to_crs=target)


def with_new_shapes(columns: list[OutputColumn], own: PlaneColumns) -> list[OutputColumn]:
    """The new shapes take the place of the old. Columns of x and y stay as they are, beside new points."""
    if isinstance(own.position, str):
        return [
            OutputColumn(column.name, ADDED, FIELD, kind="shape", synonym=column.synonym)
            if own.to_crs and column.field == own.position
            else column
            for column in columns
        ]
    columns = [*columns, OutputColumn("geometry", ADDED, FIELD, kind="shape")]
    choosing.refuse_repeats(columns, "To reproject that column, name it with --geom.")
    return columns


def shapes_of(rows: Rows, are_placed: np.ndarray, block: Block, own: PlaneColumns) -> pa.Array:
    """The WKB of some located rows of a block."""
    from skyjoin.io.columns import wkt

    points = wkt.of_points(*(np.where(are_placed, rows[name], np.nan) for name in ("min_x", "min_y")))
    have_wkb = are_placed & arrays.flags(pc.greater(pc.binary_length(rows.batch["wkb"]), 0))
    wkb = pc.if_else(have_wkb, rows.batch["wkb"], points)
    if not isinstance(own.position, str):
        return wkb
    given = block.column(own.position).take(np.searchsorted(block.ids, rows.ids))
    return _with_what_a_match_drops(wkb, wkt.to_geometries(given)[0], rows.ids, own)


def _with_what_a_match_drops(
    wkb: pa.Array, given: np.ndarray, ids: np.ndarray, own: PlaneColumns
) -> pa.Array:
    """Put back empty shapes and heights. A shape with heights gets no new vertices."""
    import shapely

    assert own.crs and own.to_crs
    convert, are_empty = crs.conversion(own.crs, own.to_crs), shapely.is_empty(given)
    have_heights = shapely.has_z(given) & ~are_empty
    _refuse(shapely.has_m(given), ids, "has M values, which --to-crs would drop")
    raised = shapely.transform(
        given[have_heights], lambda x, y, z: (*convert(x, y), z), include_z=True, interleaved=False
    )
    flat = shapely.from_wkb(arrays.numbers(wkb.filter(have_heights)))
    # Where the map cuts a shape, or bends it much, its own vertices no longer give its course.
    are_astray = ~np.isclose(shapely.length(raised), shapely.length(flat), rtol=0.01, atol=0)
    _refuse(
        are_astray, ids[have_heights], "has heights, and on the new map would need vertices that have none"
    )
    given[have_heights] = raised
    are_kept = are_empty | have_heights
    return pc.replace_with_mask(
        wkb, are_kept, pa.array(shapely.to_wkb(given[are_kept], flavor="iso"), wkb.type)
    )


def _refuse(are_wrong: np.ndarray, ids: np.ndarray, problem: str) -> None:
    if are_wrong.any():
        advice = "Make the shapes 2-D first, as --columns 'st_intersection(SHAPE, SHAPE) as flat' does"
        raise UnusableRowsError(f"<0>: the shape {problem}. {advice}.", int(ids[np.argmax(are_wrong)]))
