"""Boxes that lie along their shapes. Upright boxes and caps of long, thin shapes are mostly empty.

They are arrays of shape (rows, 5, 3): each row's centre, its half sizes, and its three axes.
"""

from functools import partial

import numpy as np

from joiner import overlaps
from joiner.boxes import Candidates
from joiner.kernels.oriented import OrientedTree

_CENTRE, _HALF_SIZES, _FIRST_AXIS, _SECOND_AXIS, _THIRD_AXIS = range(5)
# Hundreds of times the share by which a coordinate is rounded.
_ROUNDING = 1e-13
_SLENDER_RATIO = 8


def on_plane(vertices: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Each box runs from its shape's first vertex towards the farthest. `owners` are the rows, in order."""
    starts = np.searchsorted(owners, np.arange(owners[-1] + 1))
    x, y = (vertices - vertices[starts[owners]]).T
    distances = np.hypot(x, y)
    farthest = np.flatnonzero(distances == np.maximum.reduceat(distances, starts)[owners])
    farthest = farthest[np.searchsorted(farthest, starts)]
    angles = np.arctan2(y[farthest], x[farthest])
    boxes = np.zeros((len(starts), 5, 3))
    boxes[:, _CENTRE, :2] = vertices[starts]
    boxes[:, _FIRST_AXIS, :2] = np.column_stack([np.cos(angles), np.sin(angles)])
    boxes[:, _SECOND_AXIS, :2] = np.column_stack([-np.sin(angles), np.cos(angles)])
    boxes[:, _THIRD_AXIS, 2] = 1
    for number, axis in enumerate((boxes[:, _FIRST_AXIS], boxes[:, _SECOND_AXIS])):
        along = x * axis[owners, 0] + y * axis[owners, 1]
        low, high = np.minimum.reduceat(along, starts), np.maximum.reduceat(along, starts)
        boxes[:, _CENTRE] += ((low + high) / 2)[:, None] * axis
        boxes[:, _HALF_SIZES, number] = (high - low) / 2
    return boxes


def slender_share(boxes: np.ndarray) -> float:
    """The share of boxes that are far longer than wide."""
    return float(np.mean(boxes[:, _HALF_SIZES, 0] > _SLENDER_RATIO * boxes[:, _HALF_SIZES, 1]))


def grown(boxes: np.ndarray, reach: np.ndarray | float) -> np.ndarray:
    """The boxes grown by their reach, and by enough more to cover rounding."""
    magnitudes = np.abs(boxes[:, _CENTRE]).sum(axis=1) + boxes[:, _HALF_SIZES].sum(axis=1)
    larger = boxes.copy()
    larger[:, _HALF_SIZES] += (reach * (1 + 1e-6) + magnitudes * _ROUNDING)[:, None]
    return larger


def overlapping(left: np.ndarray, right: np.ndarray) -> Candidates:
    """Every pair of `grown` boxes that overlap, and some others. The shorter boxes are put in a tree."""
    if np.median(left[:, _HALF_SIZES, 0]) < np.median(right[:, _HALF_SIZES, 0]):
        return overlaps.swapped(overlapping(right, left))
    return overlaps.in_batches(partial(OrientedTree(right).overlapping, left), len(left))
