"""Every way to choose a primary row's counterparts, and the probability of each."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from dedup.ranks import ranks_in_runs, starts_of_runs
from joiner import sphere
from skyjoin.criteria.sky.axes import Ellipses
from skyjoin.geometry.rows import Rows
from skyjoin.operations.associate.criterion import Nearby
from skyjoin.operations.associate.partners import CatalogPartners
from tiler.placement import counting_runs

NONE = -1
# Meridians that converge by less than this are taken as parallel, as NWAY takes all of them.
_PARALLEL_DEG = 0.5


class Candidates(NamedTuple):
    """In order of the primary's rows. Each row's first is the one with no partner."""

    members: np.ndarray
    """Of shape (sides, candidates): places in each side's rows, or `NONE`."""
    separations: np.ndarray
    """From the primary, in the same shape."""
    log_bayes: np.ndarray
    log_bayes_of_others: np.ndarray
    """The factor that the partners would have without the primary."""

    @property
    def starts(self) -> np.ndarray:
        return np.flatnonzero(starts_of_runs(self.members[0]))


def listed(criterion: Nearby, primary: Rows, partners: Sequence[CatalogPartners]) -> Candidates:
    sides = [primary, *(one.rows for one in partners)]
    members: np.ndarray = np.arange(len(primary))[None]
    separations: np.ndarray = np.zeros(members.shape)
    # The sums of u·u·ψ² over the pairs that have the primary, and over the others.
    misfits: np.ndarray = np.zeros((2, len(primary)))
    for side, (rows, pairs) in enumerate(partners, 1):
        counts = np.bincount(pairs.left, minlength=len(primary))
        choices = counts[members[0]] + 1
        choice = counting_runs(choices)
        members, separations, misfits = (
            np.repeat(one, choices, axis=1) for one in (members, separations, misfits)
        )
        pair = np.where(choice > 0, (np.cumsum(counts) - counts)[members[0]] + choice - 1, NONE)
        members = np.vstack([members, np.append(pairs.right, NONE)[pair]])
        separations = np.vstack([separations, np.append(pairs.score, np.nan)[pair]])
        is_close = np.ones(len(pair), bool)
        for earlier in range(side):
            both = np.flatnonzero((members[earlier] != NONE) & (pair != NONE))
            i, j = members[earlier, both], members[side, both]
            ends = criterion.ends_of_members(sides, members[:, both], (earlier, side))
            apart_deg = sphere.separation_deg(*ends)
            is_close[both] &= apart_deg <= criterion.separation.limit_deg * sphere.EDGE_TOLERANCE
            errors = criterion.errors[earlier].of(sides[earlier], i), criterion.errors[side].of(rows, j)
            is_round = criterion.errors[earlier].form == criterion.errors[side].form == "circle"
            stretch = 1 if is_round else _stretch(*errors, ends)
            misfits[min(earlier, 1), both] += (
                np.radians(apart_deg) ** 2 * stretch / _variances(errors[0]) / _variances(errors[1])
            )
        members, separations, misfits = (one[:, is_close] for one in (members, separations, misfits))
    precisions = np.stack(
        [
            np.append(1 / _variances(criterion.errors[side].of(rows, np.arange(len(rows)))), 0)[members[side]]
            for side, rows in enumerate(sides)
        ]
    )
    return Candidates(
        members,
        separations,
        _log_bayes(precisions, misfits.sum(axis=0)),
        _log_bayes(precisions[1:], misfits[1]),
    )


def _variances(errors: Ellipses) -> np.ndarray:
    """On each axis, in square radians."""
    return np.asarray((np.radians(errors.major_deg) ** 2 + np.radians(errors.minor_deg) ** 2) / 2)


def _stretch(one: Ellipses, other: Ellipses, ends: Sequence[np.ndarray]) -> np.ndarray:
    """Ellipses count as circles, and a squared separation as so much longer or shorter, as in NWAY."""
    back_deg, forth_deg = sphere.bearing_deg(*ends[2:], *ends[:2]), sphere.bearing_deg(*ends)
    forth_deg = np.where(np.abs((forth_deg - back_deg) % 360 - 180) < _PARALLEL_DEG, back_deg, forth_deg)
    across = [
        np.hypot(np.cos(turn) / errors.minor_deg, np.sin(turn) / errors.major_deg) ** -2
        for errors, turn in ((one, one.off_axis(forth_deg)), (other, other.off_axis(back_deg)))
    ]
    return np.asarray(np.radians(1) ** 2 * sum(across) / (_variances(one) + _variances(other)))


def _log_bayes(precisions: np.ndarray, misfits: np.ndarray) -> np.ndarray:
    """An absent row has a precision of 0."""
    rows, total = np.count_nonzero(precisions, axis=0), np.maximum(precisions.sum(axis=0), 1e-300)
    log_product = np.log(np.where(precisions > 0, precisions, 1)).sum(axis=0)
    return np.where(rows > 1, (rows - 1) * np.log(2) + log_product - np.log(total) - misfits / (2 * total), 0)


def unrelated(found: Candidates, log_densities: np.ndarray, log_shares: np.ndarray) -> np.ndarray:
    """What each candidate's log weight gains, where rows of the catalogs that it lacks belong together.

    `log_densities` are each member's, over the whole sky, and `log_shares` each side's N / (N + 1).
    """
    others, present = range(1, len(found.members)), found.members != NONE
    catalogs = (present[1:] << np.arange(len(others))[:, None]).sum(axis=0)
    gains, starts = np.zeros(len(catalogs)), found.starts
    for group in (group for size in range(2, len(others) + 1) for group in combinations(others, size)):
        bits = sum(1 << side - 1 for side in group)
        odds = found.log_bayes_of_others + log_shares[group[0]] - log_densities[list(group[1:])].sum(axis=0)
        best = np.maximum.reduceat(np.where(catalogs == bits, odds, 0), starts)[found.members[0]]
        gains = np.where(catalogs & bits, gains, np.maximum(gains, best))
    return gains


def probabilities(found: Candidates, log_weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`p_any` for each primary row, and `p_i` for each candidate."""
    starts, owner = found.starts, found.members[0]
    partnered = log_weights.copy()
    partnered[starts] = -np.inf
    greatest = np.nan_to_num(np.maximum.reduceat(partnered, starts), neginf=0)
    weights = np.exp(partnered - greatest[owner])
    totals = np.add.reduceat(weights, starts)
    with np.errstate(divide="ignore", over="ignore"):
        p_any = 1 / (1 + np.exp(log_weights[starts] - greatest - np.log(totals)))
    return p_any, weights / np.maximum(totals, 1)[owner]


def ranked(found: Candidates, log_weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The order of the candidates, best first for each primary row, and their ranks. Ties keep file order."""
    unlikeliness = -log_weights
    unlikeliness[found.starts] = np.inf
    return np.lexsort((unlikeliness, found.members[0])), ranks_in_runs(found.members[0])
