"""Separations, motions and pairs on the sphere. Angles are in degrees."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from joiner.boxes import Boxes, Candidates, Layers
from joiner.indexes import candidates
from joiner.kernels import haversine

# A pair placed exactly on the radius must not be lost to the last bits of the arithmetic.
EDGE_TOLERANCE = 1 + 8 * float(np.finfo(np.float64).eps)
# How far a computed unit vector's components can be from the true ones, for two vectors together.
VECTOR_ERROR = {np.float32: 2e-6, np.float64: 1e-14}


class Sources(NamedTuple):
    """Positions, and how far each looks: a pair is no wider than the sum of its two reaches."""

    ra_deg: np.ndarray
    dec_deg: np.ndarray
    reach_deg: np.ndarray | float = 0.0
    layers: np.ndarray | None = None
    """If both sides have these, a search may leave out the pairs of two layers."""


def unit_vectors(ra_deg: np.ndarray, dec_deg: np.ndarray) -> np.ndarray:
    """An array of shape (3, rows)."""
    ra, dec = ra_deg * (np.pi / 180), dec_deg * (np.pi / 180)
    cos_dec = np.cos(dec)
    return np.stack([cos_dec * np.cos(ra), cos_dec * np.sin(ra), np.sin(dec)])


def ra_dec_deg(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    x, y, z = vectors
    return np.degrees(np.arctan2(y, x)) % 360, np.degrees(np.arctan2(z, np.hypot(x, y)))


def separation_deg(ra1: np.ndarray, dec1: np.ndarray, ra2: np.ndarray, dec2: np.ndarray) -> np.ndarray:
    """The great-circle distance: symmetric to the bit, and accurate from 0 to 180°.

    >>> separation_deg(*np.array([[359.0], [0.0], [1.0], [0.0]])).round(12).tolist()
    [2.0]
    """
    angles = np.broadcast_arrays(*(np.asarray(angle, np.float64) for angle in (ra1, dec1, ra2, dec2)))
    half_chords = haversine.half_chords(*(angle.reshape(-1) for angle in angles))
    separation: np.ndarray = np.arcsin(half_chords) * (360 / np.pi)
    # The arcsine loses digits towards 180°, so wide pairs are measured from the antipode.
    separation[np.signbit(half_chords) & ~np.isnan(half_chords)] += 180
    return separation.reshape(angles[0].shape)


def bearing_deg(ra1: np.ndarray, dec1: np.ndarray, ra2: np.ndarray, dec2: np.ndarray) -> np.ndarray:
    """East of north, from the first position to the second. It keeps its digits however close they are.

    >>> bearing_deg(*np.array([[0.0], [0.0], [359.0], [0.0]])).round(12).tolist()
    [-90.0]
    """
    turn = ra2 - ra1
    turn = np.radians(turn - 360 * np.round(turn / 360))
    cos_dec2 = np.sin(np.radians(90 - np.abs(dec2)))
    north = np.sin(np.radians(dec2 - dec1)) + 2 * np.sin(np.radians(dec1)) * cos_dec2 * np.sin(turn / 2) ** 2
    return np.asarray(np.degrees(np.arctan2(cos_dec2 * np.sin(turn), north)))


def moved_north(ra_deg: np.ndarray, dec_deg: np.ndarray, angle_deg: float) -> tuple[np.ndarray, np.ndarray]:
    """Along the meridian, and down the other side of the pole."""
    dec = dec_deg + angle_deg
    return np.where(dec > 90, (ra_deg + 180) % 360, ra_deg), np.where(dec > 90, 180 - dec, dec)


def moved_towards(
    ra_deg: np.ndarray, dec_deg: np.ndarray, offset_deg: np.ndarray | float, heading_deg: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    heading = np.radians(heading_deg)
    return moved(ra_deg, dec_deg, offset_deg * np.sin(heading), offset_deg * np.cos(heading))


def chord_of(angle_deg: float) -> float:
    """The straight way between two unit vectors that are so far apart."""
    return float(2 * np.sin(np.radians(min(angle_deg, 180)) / 2))


def angles_deg(chords: np.ndarray) -> np.ndarray:
    """The converse of `chord_of`."""
    return np.asarray(np.degrees(2 * np.arcsin(np.minimum(chords / 2, 1))))


def moved(
    ra_deg: np.ndarray, dec_deg: np.ndarray, east_deg: np.ndarray, north_deg: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Positions after a straight motion through space, given as offsets in the tangent plane."""
    ra, dec = np.radians(ra_deg), np.radians(dec_deg)
    east = np.stack([-np.sin(ra), np.cos(ra), np.zeros_like(ra)])
    north = np.stack([-np.sin(dec) * np.cos(ra), -np.sin(dec) * np.sin(ra), np.cos(dec)])
    vectors = unit_vectors(ra_deg, dec_deg) + np.radians(east_deg) * east + np.radians(north_deg) * north
    new_ra, new_dec = ra_dec_deg(vectors)
    still = (east_deg == 0) & (north_deg == 0)
    return np.where(still, ra_deg, new_ra), np.where(still, dec_deg, new_dec)


def nearby_pairs(
    left: Sources, right: Sources, index: str = "auto"
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Batches of (left row, right row, separation): every pair in reach, and some beyond it."""
    return ((i, j, separations_of(left, right, i, j)) for i, j in candidate_pairs(left, right, index))


def candidate_pairs(left: Sources, right: Sources, index: str) -> Candidates:
    if len(left.ra_deg) == 0 or len(right.ra_deg) == 0:
        return iter(())
    typical_reach = np.radians(_typical(left.reach_deg) + _typical(right.reach_deg))
    # Single-precision sines are ten times as fast, and will do for candidates unless the reach is tiny.
    dtype = np.float32 if typical_reach > VECTOR_ERROR[np.float32] else np.float64
    reaches = [np.radians(np.minimum(side.reach_deg, 180)) * (1 + 1e-6) for side in (left, right)]
    # Only one side is padded, so that a side with no reach stays points, which are quicker to index.
    reaches[bool(np.any(right.reach_deg))] += VECTOR_ERROR[dtype]
    vectors_of = haversine.rough_vectors if dtype is np.float32 else unit_vectors
    vectors = (
        vectors_of(*(np.ascontiguousarray(one, np.float64) for one in side[:2])) for side in (left, right)
    )
    a, b = (Boxes(v, v).grown(reach.astype(dtype)) for v, reach in zip(vectors, reaches, strict=True))
    return candidates(a, b, index, Layers.of(left.layers, right.layers))


def _typical(reach_deg: np.ndarray | float) -> float:
    return float(np.median(reach_deg)) if isinstance(reach_deg, np.ndarray) else reach_deg


def separations_of(left: Sources, right: Sources, i: np.ndarray, j: np.ndarray) -> np.ndarray:
    return separation_deg(*(angle.take(rows) for side, rows in ((left, i), (right, j)) for angle in side[:2]))
