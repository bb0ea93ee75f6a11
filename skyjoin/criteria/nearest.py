"""Each row's best partners, from the pairs of any criterion."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from dedup import ranking, ranks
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


def best_with_ties(
    batches: Iterable[Pairs],
    owner: int,
    partner_ids: np.ndarray,
    count: int,
    pairs_held: int,
    search_again: Callable[[np.ndarray], Iterable[Pairs]],
) -> Iterator[tuple[Pairs, np.ndarray]]:
    """As `best`, with every pair that ties with a row's last one. Pairs that tie share the first one's rank.

    Any number of pairs may tie, so they are never held. The rows whose ties run past `count` are given to
    `search_again`, and the rest of their pairs pass through in batches.
    """
    found, places = best(batches, owner, partner_ids, count + 1, pairs_held)
    order = np.lexsort((places, found[owner]))
    found, places = found.where(order), places[order]
    rank = ranks.shared_by_ties(places, found[owner], found.score)
    yield found.where(places <= count), rank[places <= count]

    is_first_left_out = (places > count) & (rank <= count)
    if not is_first_left_out.any():
        return
    left_out, their_rank = found.where(is_first_left_out), rank[is_first_left_out]
    for batch in search_again(left_out[owner]):
        row = np.searchsorted(left_out[owner], batch[owner])
        is_tied = ranks.comparable(batch.score) == ranks.comparable(left_out.score[row])
        is_new = is_tied & (partner_ids[batch[1 - owner]] >= partner_ids[left_out[1 - owner][row]])
        yield batch.where(is_new), their_rank[row[is_new]]
