import enum

import numpy as np

class Coverage(enum.IntEnum):
    NOT_COVERED = 0
    COVERED = 1
    """But only by the other's boundary."""
    CONTAINED = 2

class Arcs:
    def __init__(self, wkb: np.ndarray, offsets: np.ndarray, points: np.ndarray) -> None:
        """A row with no WKB is its unit vector in `points`, of shape (3, rows)."""

    def __len__(self) -> int: ...
    def caps(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Each row's centre, a chord from there that holds it, a point of it, and whether it is ambiguous.

        It is so if an edge joins two antipodes, or a ring halves the sphere.
        """

def chords(
    left: Arcs, right: Arcs, left_rows: np.ndarray, right_rows: np.ndarray, limits: np.ndarray
) -> np.ndarray:
    """Between the nearest points of each pair. Beyond its limit one may be infinite."""

def coverages(outers: Arcs, inners: Arcs, outer_rows: np.ndarray, inner_rows: np.ndarray) -> np.ndarray: ...
