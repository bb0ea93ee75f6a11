import enum

import numpy as np

class Verdict(enum.IntEnum):
    """A point that meets a shape is in its interior."""

    APART = ...
    MEET = ...
    UNSURE = ...

class Outlines:
    def __init__(self, wkb: np.ndarray, offsets: np.ndarray, corners: np.ndarray) -> None:
        """A row with no WKB is the point in `corners`, of shape (2, rows)."""

def verdicts(left: Outlines, right: Outlines, i: np.ndarray, j: np.ndarray) -> np.ndarray: ...
def distances(left: Outlines, right: Outlines, i: np.ndarray, j: np.ndarray, limit: float) -> np.ndarray:
    """NaN for a pair that is left to GEOS. One that is beyond the limit may get infinity."""
