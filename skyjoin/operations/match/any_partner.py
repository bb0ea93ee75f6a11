"""Enough pairs to show which rows have a partner, for a result that holds only the others."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from joiner.pairs import Pairs
from skyjoin.geometry.rows import Rows

# Up to about this many pairs a row, listing them all costs less than several searches.
_PAIRS_PER_ROW = 8
_GROWTH = 4


def enough_pairs(
    search: Callable[..., Iterator[Pairs]], sides: Sequence[Rows], owner: int
) -> Iterator[Pairs]:
    """At least one pair of `search(left, right)` for each of the owner's rows that has any."""
    is_alone = np.ones(len(sides[owner]), bool)
    allowance = _PAIRS_PER_ROW * sum(map(len, sides))
    for batch in search(*sides):
        yield batch
        is_alone[batch[owner]] = False
        allowance -= len(batch.left)
        if allowance < 0:
            yield from _in_crowd(search, sides, owner, np.flatnonzero(is_alone))
            return


def _in_crowd(
    search: Callable[..., Iterator[Pairs]], sides: Sequence[Rows], owner: int, alone: np.ndarray
) -> Iterator[Pairs]:
    """Try ever larger random shares of the partners. A row with many leaves early, having found few."""
    owners, partners = sides[owner].without_payload(), sides[1 - owner].without_payload()
    shuffled = np.random.default_rng(0).permutation(len(partners))
    start, stop = 0, _GROWTH
    while len(alone) and start < len(partners):
        tried = np.sort(shuffled[start:stop])
        some = [owners.take(alone), partners.take(tried)]
        is_alone = np.ones(len(alone), bool)
        for batch in search(some[owner], some[1 - owner]):
            is_alone[batch[owner]] = False
            yield batch.renumbered(owner, alone).renumbered(1 - owner, tried)
        alone, start, stop = alone[is_alone], stop, stop * _GROWTH
