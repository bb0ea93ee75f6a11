"""Which groups of rows may have a shape near some other rows, by the groups' statistics."""

import numpy as np
import pyarrow as pa
import shapely

from skyjoin.geometry import extents
from skyjoin.geometry.contract import Reach
from skyjoin.geometry.plane import projections, reprojection
from skyjoin.geometry.plane.columns import OffMap, PlaneColumns, cannot_be_degrees
from skyjoin.io.columns import crs
from skyjoin.io.statistics import Statistics

_EVERYWHERE = np.array([[-np.inf], [-np.inf], [np.inf], [np.inf]])
_ROUNDING = 1e-9
# Neighbouring points may be taken to another datum by different operations, which differ by less than this.
_DATUM_SLACK_M = 1000.0
_BENDING_SLACK = 0.01
"""As a share of a reprojected box's size."""


def may_reach(
    columns: PlaneColumns, statistics: Statistics, own_reach: Reach, bounds: np.ndarray, reach: Reach
) -> np.ndarray:
    """For each group, whether one of its rows may be within both reaches of one of the `bounds`."""
    reached = _padded(extents.grown(bounds, reach))
    ignores_off_map = False
    if columns.to_crs and columns.off_map == OffMap.IGNORED:
        ignores_off_map = _is_on_map(extents.grown(reached, np.max(own_reach)), columns.to_crs)
    boxes = compared_boxes(columns, statistics, ignores_off_map)
    somewhere = np.flatnonzero(~np.isnan(boxes[0]))
    boxes = _padded(extents.grown(boxes, own_reach))[:, somewhere]
    meet_any = extents.meet_any_on_globe if columns.on_globe else extents.meet_any
    is_near = np.zeros(len(statistics), bool)
    is_near[somewhere] = meet_any(boxes, reached)
    return is_near


def _is_on_map(boxes: np.ndarray, system: str) -> bool:
    """Whether the boxes stay clear of the map's rim, beyond which a point may be placed but no box."""
    if not (boxes.size and np.isfinite(boxes).all() and crs.is_projected(system)):
        return False
    envelope = np.concatenate([boxes[:2].min(axis=1), boxes[2:].max(axis=1)])[:, None]
    ground = reprojection.reprojected(envelope, _outlines(envelope), system, crs.in_degrees(system))
    if np.isnan(ground.bounds).any():
        return False
    return bool(projections.domain(system).covers(shapely.from_wkb(ground.wkb[0].as_py())))


def compared_boxes(
    columns: PlaneColumns, statistics: Statistics, ignores_off_map: bool = False
) -> np.ndarray:
    """Each group's box in the system of the comparison.

    If it `ignores_off_map`, a box has only the ground that the system's map shows, and is NaN for none.
    """
    if isinstance(columns.position, str):
        boxes = statistics.boxes(columns.position)
    else:
        x, y = map(statistics.numbers, columns.position)
        boxes = np.stack([x[0], y[0], x[1], y[1]])
    if columns.crs and columns.to_crs:
        return reprojected(boxes, columns.crs, columns.to_crs, ignores_off_map)
    if columns.on_globe:
        boxes = without_faults(boxes)
    return extents.unwrapped(boxes, columns.on_globe)


def without_faults(boxes_deg: np.ndarray) -> np.ndarray:
    """A group whose numbers cannot be degrees is read, so that the user hears of it."""
    return np.where(cannot_be_degrees(np.nan_to_num(boxes_deg, posinf=0, neginf=0)), np.nan, boxes_deg)


def reprojected(boxes: np.ndarray, source: str, target: str, ignores_off_map: bool) -> np.ndarray:
    """Boxes around the same ground. One that cannot be followed into the `target` system is endless."""
    is_in_degrees = crs.is_geographic(source) and not crs.is_not_in_degrees(source)
    boxes = extents.unwrapped(without_faults(boxes) if is_in_degrees else boxes, is_in_degrees)
    boxes = _padded(boxes)
    if is_in_degrees:
        is_endless = np.isinf(boxes[::2]).any(axis=0)
        boxes[::2, is_endless] = [[-180], [180]]
        boxes[1::2] = np.where(np.isfinite(boxes[1::2]), boxes[1::2].clip(-90, 90), boxes[1::2])
    known = np.flatnonzero(np.isfinite(boxes).all(axis=0))
    found = np.repeat(_EVERYWHERE, boxes.shape[1], axis=1)
    if not len(known):
        return found
    new = reprojection.reprojected(boxes[:, known], _outlines(boxes[:, known]), source, target)
    size = np.max(new.bounds[2:] - new.bounds[:2], axis=0)
    bounds = extents.grown(new.bounds, _BENDING_SLACK * size + _DATUM_SLACK_M / reprojection.unit_m(target))
    is_followed = ~new.are_broken & ~new.are_torn
    if ignores_off_map:
        is_followed &= new.are_trimmed | ~np.isnan(size)
    else:
        is_followed &= ~new.are_trimmed & ~np.isnan(size)
    found[:, known[is_followed]] = bounds[:, is_followed]
    return found


def _outlines(boxes: np.ndarray) -> pa.Array:
    return pa.array(shapely.to_wkb(shapely.box(*boxes), byte_order=1), pa.large_binary())


def _padded(boxes: np.ndarray) -> np.ndarray:
    """Grown by more than the rounding of a distance, or the margin of a cut at the antimeridian."""
    magnitude = np.abs(np.nan_to_num(boxes, posinf=0, neginf=0)).max(axis=0)
    return extents.grown(boxes, (magnitude + 1) * _ROUNDING)
