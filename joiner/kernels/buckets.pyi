import numpy as np

STEPS_PER_CELL: int
LAST_STEP: int

def to_steps(corners: np.ndarray, origin: np.ndarray, steps_per_unit: np.ndarray) -> np.ndarray:
    """Corners of shape (dimensions, rows) as whole steps from the origin, of shape (rows, 4).

    The fourth column is 0, and is for a layer.
    """

class Buckets:
    is_left_out: np.ndarray
    """The boxes that are too large for the cells."""
    crowding: float
    """How many boxes the average one shares a bucket with, itself included."""

    def __init__(self, low: np.ndarray, high: np.ndarray) -> None: ...
    def search(
        self, low: np.ndarray, high: np.ndarray, row: int, batch: int
    ) -> tuple[int, np.ndarray, np.ndarray, np.ndarray]:
        """About `batch` pairs, from that query on.

        Gives the next query, the pairs' queries and boxes, and the queries that were left out.
        """
