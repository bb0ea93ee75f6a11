import numpy as np

def parse(
    data: np.ndarray, starts: np.ndarray, stops: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Bounds of shape (4, rows), the bytes and offsets of 2-D WKB, which is empty for a point, and SRIDs.

    The bounds are NaN for a row that is left to GEOS. A row with no SRID has 0.
    """
