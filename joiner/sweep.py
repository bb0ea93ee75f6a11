"""Overlapping boxes by a sorted sweep over horizontal zones.

The side with the smaller boxes is sorted by (zone, x) of its low corners. A box of the other side
then finds its candidates as one run of that order for each zone that it crosses.
"""

from collections.abc import Iterator

import numpy as np

from joiner.boxes import BATCH_PAIRS, Boxes, Candidates, members_of_ranges, runs_within, stable_order
from joiner.zones import grid_for, middle, sampled

_STEPS_BEFORE_SEARCH = 3


def overlapping(left: Boxes, right: Boxes) -> Candidates:
    if _typical_size(left) < _typical_size(right):
        return ((i, j) for j, i in _search(right, left))
    return _search(left, right)


def _typical_size(boxes: Boxes) -> float:
    return float(np.mean(sampled(boxes.high) - sampled(boxes.low)))


def _search(queries: Boxes, items: Boxes) -> Candidates:
    if items.low is items.high:
        yield from _search_class(queries, items, queries.low)
        return
    sizes = items.high - items.low
    for members in _size_classes(sizes.max(axis=0)):
        widest = np.array([[size[members].max()] for size in sizes], np.float64) * (1 + 1e-6)
        for query, item in _search_class(queries, items.take(members), queries.low - widest):
            yield query, members[item]


def _size_classes(sizes: np.ndarray) -> Iterator[np.ndarray]:
    """Rows of like size, so that one huge box does not widen the search for all."""
    rest = np.arange(len(sizes))
    while len(rest):
        small = sizes[rest] <= 3 * middle(sampled(sizes[rest]))
        yield rest[small]
        rest = rest[~small]


def _search_class(queries: Boxes, items: Boxes, lowest: np.ndarray) -> Candidates:
    """An item that a query overlaps has its low corner between the query's `lowest` and its high corner.

    Pairs come in the order of the queries' rows, which whoever gathers those rows then reads in sequence.
    """
    grid = grid_for(items.low, sampled(queries.high) - sampled(lowest))
    keys = grid.keys(items.low)
    item_of = stable_order(keys)
    keys = np.append(keys.take(item_of), [np.iinfo(np.int64).max] * _STEPS_BEFORE_SEARCH)
    starts = grid.keys(lowest)
    lengths = grid.columns.steps(queries.high) - (starts & grid.columns.last_step) + 1
    zone_counts = grid.zones.steps(queries.high) - (starts >> grid.column_bits) + 1
    # A query beside all the items would otherwise search the outermost zone.
    for low, high, corners in zip(lowest, queries.high, items.low, strict=True):
        zone_counts[(high < corners.min()) | (low > corners.max())] = 0
    # For unit vectors the runs settle x to a step, and the few pairs too many cost less than a test.
    settled = grid.columns.axis if len(lowest) == 3 and items.low is items.high else None
    axes = [axis for axis in range(len(lowest)) if axis != settled]
    items = items.take(item_of)
    for run in runs_within(zone_counts, 4 * BATCH_PAIRS):
        owner, zone = members_of_ranges(0, zone_counts[run])
        owner += run.start
        start = starts.take(owner) + (zone << grid.column_bits)
        first, counts = _runs(keys, start, start + lengths.take(owner))
        for batch in runs_within(counts, BATCH_PAIRS):
            lookup, place = members_of_ranges(first[batch], counts[batch])
            query, place = _keep_overlaps(queries, items, owner[batch].take(lookup), place, axes)
            yield query, item_of.take(place)


def _runs(keys: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first of the sorted keys in each range, and how many there are."""
    # Binary searches in ascending order stay in cache.
    order = stable_order(starts)
    stops, first = stops.take(order), np.searchsorted(keys, starts.take(order))
    # Most runs are too short to be worth a second search.
    counts = np.zeros(len(first), np.int64)
    for step in range(_STEPS_BEFORE_SEARCH):
        counts += keys[step:].take(first) < stops
    long = np.flatnonzero(counts == _STEPS_BEFORE_SEARCH)
    counts[long] = np.searchsorted(keys, stops.take(long)) - first.take(long)
    found = np.empty((2, len(order)), np.int64)
    found[0][order], found[1][order] = first, counts
    return found[0], found[1]


def _keep_overlaps(
    a: Boxes, b: Boxes, i: np.ndarray, j: np.ndarray, axes: list[int]
) -> tuple[np.ndarray, np.ndarray]:
    keep = np.ones(len(i), bool)
    for axis in axes:
        low = b.low[axis].take(j)
        keep &= low <= a.high[axis].take(i)
        keep &= (low if b.low is b.high else b.high[axis].take(j)) >= a.low[axis].take(i)
    kept = np.flatnonzero(keep)
    return i.take(kept), j.take(kept)
