"""Repeats and best matches, decided by row identity."""

import numpy as np


def starts_of_runs(*keys: np.ndarray) -> np.ndarray:
    """Which rows differ from the one before. On sorted keys, the other rows are the repeats.

    >>> starts_of_runs(np.array([1, 1, 1, 2]), np.array([7, 7, 8, 8])).tolist()
    [True, False, True, True]
    """
    starts = np.zeros(len(keys[0]), bool)
    starts[:1] = True
    for key in keys:
        starts[1:] |= key[1:] != key[:-1]
    return starts


def ranks_in_runs(owners: np.ndarray) -> np.ndarray:
    """Each row's place, from 1, in its run of equal owners.

    >>> ranks_in_runs(np.array([4, 4, 9])).tolist()
    [1, 2, 1]
    """
    place = np.arange(len(owners))
    return np.asarray(place - np.maximum.accumulate(np.where(starts_of_runs(owners), place, 0)) + 1)


def comparable(scores: np.ndarray) -> np.ndarray:
    """Pairs with no score come last, and tie with each other."""
    return np.where(np.isnan(scores), np.inf, scores)


def shared_by_ties(places: np.ndarray, owners: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """For pairs in order of owner and score, the place of the first pair that each one ties with.

    >>> shared_by_ties(np.array([1, 2, 3, 1]), np.array([4, 4, 4, 9]), np.array([0.5, 0.5, 2, 2])).tolist()
    [1, 1, 3, 1]
    """
    starts = starts_of_runs(owners, comparable(scores))
    return np.asarray(places[starts][np.cumsum(starts) - 1])
