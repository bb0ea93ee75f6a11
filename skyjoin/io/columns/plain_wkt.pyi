import numpy as np

def parse(
    data: np.ndarray, starts: np.ndarray, stops: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Bounds of shape (4, rows), and the bytes and offsets of WKB, which is empty for a point.

    The bounds are NaN for a row that is left to GEOS.
    """
