"""Each row's best partners, from the pairs of any criterion."""

from collections.abc import Iterable

import numpy as np

from dedup import ranking
from joiner.pairs import Pairs


def best(
    batches: Iterable[Pairs], owner: int, partner_ids: np.ndarray, count: int, pairs_held: int
) -> tuple[Pairs, np.ndarray]:
    """Up to `count` pairs for each of the owner's rows, and their ranks from 1. Ties go by identity."""

    def best_of(some: list[Pairs]) -> tuple[Pairs, np.ndarray]:
        found = Pairs.joined(some)
        rank = ranking.ranks(found[owner], found.score, partner_ids[found[1 - owner]])
        return found.where(rank <= count), rank[rank <= count]

    held: list[Pairs] = []
    held_pairs = 0
    for batch in batches:
        held.append(batch)
        held_pairs += len(batch.left)
        if held_pairs > pairs_held:
            held = [best_of(held)[0]]
            held_pairs = len(held[0].left)
            pairs_held = max(pairs_held, 2 * held_pairs)
    return best_of(held)
