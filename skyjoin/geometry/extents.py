"""Which of some boxes meet any of some others. Boxes have the shape (4, count), as bounds do elsewhere."""

import numpy as np

from joiner import overlaps
from joiner.boxes import Boxes

_FIRST_TRIED, _GROWTH = 64, 4
# An index cannot divide an endless box.
_FAR = 1e30


def meet_any(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each box, whether it overlaps one of the others.

    Ever more of the others are tried. A box that overlaps many leaves early, so few pairs are ever listed.
    """
    boxes, others = boxes.clip(-_FAR, _FAR), others.clip(-_FAR, _FAR)
    is_met = np.zeros(boxes.shape[1], bool)
    shuffled = np.random.default_rng(0).permutation(others.shape[1])
    start, stop = 0, _FIRST_TRIED
    while start < len(shuffled) and not is_met.all():
        pending = np.flatnonzero(~is_met)
        own, tried = boxes.take(pending, axis=1), others.take(shuffled[start:stop], axis=1)
        for i, j in overlaps.overlapping(Boxes(own[:2], own[2:]), Boxes(tried[:2], tried[2:])):
            do_overlap = ((own[:2, i] <= tried[2:, j]) & (tried[:2, j] <= own[2:, i])).all(axis=0)
            is_met[pending[i[do_overlap]]] = True
        start, stop = stop, stop * _GROWTH
    return is_met


def meet_any_on_globe(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The same where x is a longitude in degrees, in any turn."""
    pieces, owners = _within_one_turn(boxes)
    is_met = np.zeros(boxes.shape[1], bool)
    is_met[owners[meet_any(pieces, _within_one_turn(others)[0])]] = True
    return is_met


def _within_one_turn(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Boxes that start from 0° to 360°, and whose they are. One that passes 360° is also at its start."""
    west, south, east, north = boxes.clip(-_FAR, _FAR)
    width = np.minimum(east - west, 360)
    west = np.where(width < 360, west % 360, 0)
    turned = np.stack([west, south, west + width, north])
    crossing = np.flatnonzero(turned[2] >= 360)
    again = turned[:, crossing] - np.array([[360], [0], [360], [0]])
    return np.concatenate([turned, again], axis=1), np.concatenate([np.arange(len(west)), crossing])


def unwrapped(boxes: np.ndarray, is_in_degrees: bool) -> np.ndarray:
    """With no least x that is the greater, and with endless sides in place of those that are not known."""
    west, south, east, north = np.where(np.isnan(boxes), np.array([[-1], [-1], [1], [1]]) * np.inf, boxes)
    wraps = west > east
    if is_in_degrees:
        east = np.where(wraps, east + 360, east)
        wraps = west > east
    return np.stack([np.where(wraps, -np.inf, west), south, np.where(wraps, np.inf, east), north])


def grown(boxes: np.ndarray, reach: np.ndarray | float) -> np.ndarray:
    return np.concatenate([boxes[:2] - reach, boxes[2:] + reach])
