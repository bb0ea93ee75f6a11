"""Points in a crowd, where a search that wants only some of the pairs must not list them all."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial

import numpy as np

from joiner import ordering, overlaps
from joiner.boxes import BATCH_PAIRS, Candidates
from joiner.kernels.tree import PointTree, Tree
from joiner.pairs import LEFT, Pairs
from skyjoin.criteria.contract import Search
from skyjoin.geometry.rows import Rows

# Up to about this many pairs a row, listing them all costs less than a tree.
_PAIRS_PER_ROW = 2


class Index:
    """The points of some rows, which are `kept`, and the trees of those."""

    def __init__(self, points: np.ndarray, layers: np.ndarray | None, kept: np.ndarray) -> None:
        self._points, self.kept = points.take(kept, axis=1), kept
        self._layers = None if layers is None else layers.take(kept)

    @cached_property
    def for_nearest(self) -> PointTree:
        return PointTree(self._points, self._layers)

    @cached_property
    def for_links(self) -> Tree:
        return Tree(self._points, self._points, self._layers)


def unless_crowded(
    search: Search, sides: Sequence[Rows], found: Iterator[Pairs], in_crowd: Callable[[], Iterator[Pairs]]
) -> Iterator[Pairs]:
    """All that is `found`, or what `in_crowd` gives if that is many more than are wanted."""
    if search.depth is None and not search.only_connects:
        return found
    batches, allowance = [], _PAIRS_PER_ROW * sum(map(len, sides))
    for batch in found:
        batches.append(batch)
        allowance -= len(batch.left)
        if allowance < 0:
            return in_crowd()
    return iter(batches)


def candidates(
    search: Search,
    sides: Sequence[Rows],
    index: Callable[[Rows], Index],
    points: np.ndarray,
    limit: float,
    slack: float,
) -> Candidates:
    """At least the wanted pairs within `limit` of the owner's `points`. Distances may be off by `slack`."""
    partners, layers = sides[1 - search.owner].derived(index), sides[search.owner].layers
    if search.depth:
        nearest = partners.for_nearest.nearest(points, search.depth, limit, slack, BATCH_PAIRS, layers)
        found = overlaps.bounded(nearest)
    else:
        found = _links(partners.for_links, points, limit, slack, layers)
    found = ((i, partners.kept.take(j)) for i, j in found)
    return found if search.owner == LEFT else overlaps.swapped(found)


def _links(
    tree: Tree, points: np.ndarray, limit: float, slack: float, layers: np.ndarray | None
) -> Candidates:
    # Searches take half the time if each starts near the last.
    order = ordering.along_z_curve(points, layers)
    points, layers = points.take(order, axis=1), None if layers is None else layers.take(order)
    wanted = partial(tree.links, points, limit, slack, layers=layers)
    return ((order.take(i), j) for i, j in overlaps.in_batches(wanted, points.shape[1]))


def index_of(points: np.ndarray, positions: np.ndarray, rows: Rows, search: Search) -> Index:
    """Of rows at one of the `positions`, only the first few can be anyone's nearest."""
    return Index(points, rows.layers, without_repeats(positions, rows, search))


def without_repeats(positions: np.ndarray, rows: Rows, search: Search) -> np.ndarray:
    """The rows that are among the first `search.depth` at their position, in their layer. Ties need all."""
    if search.depth is None or search.keeps_ties:
        return np.arange(len(rows))
    if rows.layers is not None:
        positions = np.vstack([positions, rows.layers])
    return first_of_equals(positions, rows.ids, search.depth)


def first_of_equals(points: np.ndarray, priority: np.ndarray, k: int) -> np.ndarray:
    """The rows that are among the first k at their position. The others lose every tie.

    >>> first_of_equals(np.array([[5.0, 5.0, 1.0, 5.0]]), np.array([9, 8, 7, 6]), 2).tolist()
    [1, 2, 3]
    """
    first_axis = np.sort(points[0])
    if not (first_axis[k:] == first_axis[:-k]).any():
        return np.arange(len(priority))
    order = np.lexsort((priority, *points))
    ordered = points[:, order]
    keep = np.ones(len(order), bool)
    keep[k:] = (ordered[:, k:] != ordered[:, :-k]).any(axis=0)
    return np.sort(order[keep])
