import enum

import numpy as np

class Coverage(enum.IntEnum):
    NOT_COVERED = 0
    COVERED = 1
    """But only by the other's boundary."""
    CONTAINED = 2

class Edges(enum.IntEnum):
    GREAT_CIRCLES = 0
    """A ring encloses its smaller side."""
    ORIENTED = 1
    """Great circles too, but the area is on the left of each ring."""
    STRAIGHT = 2
    """Straight lines on a map of longitude and latitude, which also shows what a ring encloses."""

class Flaw(enum.IntFlag):
    AMBIGUOUS = 1
    """An edge joins two antipodes, or a ring halves the sphere."""
    WIDE_EDGE = 2
    """A straight edge spans over 180° of longitude, in no ring that is cut along a meridian."""
    TOO_LONG = 4
    """Straight edges need millions of arcs, and were not all followed."""

class Arcs:
    def __init__(self, wkb: np.ndarray, offsets: np.ndarray, points: np.ndarray, edges: Edges = ...) -> None:
        """A row with no WKB is its unit vector in `points`, of shape (3, rows)."""

    def __len__(self) -> int: ...
    def caps(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Each row's centre, a chord from there that holds it, a point of it, and the sum of its flaws."""

    def oriented_wkb(self) -> tuple[np.ndarray, np.ndarray]:
        """The bytes and offsets of the same shapes with `ORIENTED` edges."""

def chords(
    left: Arcs, right: Arcs, left_rows: np.ndarray, right_rows: np.ndarray, limits: np.ndarray
) -> np.ndarray:
    """Between the nearest points of each pair. Beyond its limit one may be infinite."""

def oriented_boxes(arcs: Arcs) -> np.ndarray:
    """A box that holds each shape and lies along it, as `joiner.oriented_boxes` has them."""

def coverages(outers: Arcs, inners: Arcs, outer_rows: np.ndarray, inner_rows: np.ndarray) -> np.ndarray: ...
