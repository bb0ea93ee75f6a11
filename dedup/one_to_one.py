"""Pairs taken closest first, skipping any whose row is taken."""

import numpy as np

from dedup.ranks import starts_of_runs

LOST, WON, OPEN = 0, 1, 2
_FREE, _TAKEN, _IN_DOUBT = 0, 1, 2
# Whole-array rounds stop paying on a long chain, where each decides only a few pairs.
_MIN_SHARE_PER_ROUND = 0.05
_PAIRS_PER_PASS = 1 << 16


def decide(a: np.ndarray, b: np.ndarray, in_doubt: np.ndarray) -> np.ndarray:
    """Mark each pair LOST, WON or OPEN. Pairs come best first.

    `a` and `b` number the rows of both sides in one range. A row `in_doubt` has pairs that are not
    here, so its pairs stay open, and so does every pair that waits on an open one.

    >>> decide(np.array([0, 1, 1]), np.array([2, 2, 3]), np.zeros(4, bool)).tolist()
    [1, 0, 1]
    """
    state = np.where(in_doubt, _IN_DOUBT, _FREE).astype(np.int8)
    verdict = np.full(len(a), LOST, np.int8)
    for start in range(0, len(a), _PAIRS_PER_PASS):
        pending = np.arange(start, min(start + _PAIRS_PER_PASS, len(a)))
        pending = _still_possible(pending, a, b, state)
        while len(pending):
            before = len(pending)
            pending = _still_possible(_decide_leaders(pending, a, b, state, verdict), a, b, state)
            if len(pending) > (1 - _MIN_SHARE_PER_ROUND) * before:
                _decide_in_turn(pending, a, b, state, verdict)
                break
    return verdict


def _still_possible(pairs: np.ndarray, a: np.ndarray, b: np.ndarray, state: np.ndarray) -> np.ndarray:
    return np.asarray(pairs[(state[a[pairs]] != _TAKEN) & (state[b[pairs]] != _TAKEN)])


def _decide_leaders(
    pending: np.ndarray, a: np.ndarray, b: np.ndarray, state: np.ndarray, verdict: np.ndarray
) -> np.ndarray:
    """Decide the pairs that no better pair can still affect, and return the rest."""
    ends = a[pending], b[pending]
    ready, doubtful = np.ones(len(pending), bool), np.zeros(len(pending), bool)
    for rows in ends:
        leads = state[rows] == _IN_DOUBT
        doubtful |= leads
        leads[np.unique(rows, return_index=True)[1]] = True
        ready &= leads
    verdict[pending[ready]] = np.where(doubtful[ready], OPEN, WON)
    for rows in ends:
        state[rows[ready]] = np.where(doubtful[ready], _IN_DOUBT, _TAKEN)
    return np.asarray(pending[~ready])


def _decide_in_turn(
    pending: np.ndarray, a: np.ndarray, b: np.ndarray, state: np.ndarray, verdict: np.ndarray
) -> None:
    states = state.data
    for pair, one, other in zip(pending.tolist(), a[pending].tolist(), b[pending].tolist(), strict=True):
        if states[one] != _TAKEN and states[other] != _TAKEN:
            doubtful = _IN_DOUBT in (states[one], states[other])
            verdict[pair] = OPEN if doubtful else WON
            states[one] = states[other] = _IN_DOUBT if doubtful else _TAKEN


class IdSet:
    """A set of row identities. Neighbouring ones share a word, so it needs at most 2 bits a row of input."""

    def __init__(self) -> None:
        self._keys = np.array([np.iinfo(np.int64).max])
        self._words = np.zeros(1, np.int64)

    def holds(self, ids: np.ndarray) -> np.ndarray:
        place = np.searchsorted(self._keys, ids >> 6)
        return np.asarray((self._keys[place] == ids >> 6) & (self._words[place] >> (ids & 63) & 1 == 1))

    def add(self, ids: np.ndarray) -> None:
        # numpy's set operations would hash every key that is held, for each batch.
        keys = np.sort(ids >> 6)
        new = keys[starts_of_runs(keys) & (self._keys[np.searchsorted(self._keys, keys)] != keys)]
        place = np.searchsorted(self._keys, new)
        self._keys, self._words = np.insert(self._keys, place, new), np.insert(self._words, place, 0)
        np.bitwise_or.at(self._words, np.searchsorted(self._keys, ids >> 6), 1 << (ids & 63))


class Winners:
    """Decides a stream of pairs that comes best first, from identities alone. Repeats lose."""

    def __init__(self) -> None:
        self._taken = IdSet(), IdSet()

    def of(self, left_ids: np.ndarray, right_ids: np.ndarray) -> np.ndarray:
        """The places of the next pairs that win."""
        free = np.flatnonzero(~self._taken[0].holds(left_ids) & ~self._taken[1].holds(right_ids))
        (lefts, a), (rights, b) = (np.unique(ids[free], return_inverse=True) for ids in (left_ids, right_ids))
        won = free[decide(a, b + len(lefts), np.zeros(len(lefts) + len(rights), bool)) == WON]
        self._taken[0].add(left_ids[won])
        self._taken[1].add(right_ids[won])
        return np.asarray(won)
