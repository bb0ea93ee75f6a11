import numpy as np

class OrientedTree:
    def __init__(self, boxes: np.ndarray) -> None:
        """Finite boxes, of shape (rows, 5, 3), with margins that cover the rounding of their coordinates."""

    def overlapping(self, boxes: np.ndarray, row: int, batch: int) -> tuple[int, np.ndarray, np.ndarray]:
        """From that query on, about a batch of pairs. It gives the query to go on from, then the pairs."""
