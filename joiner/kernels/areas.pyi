import numpy as np

def shared(
    left: np.ndarray,
    left_offsets: np.ndarray,
    right: np.ndarray,
    right_offsets: np.ndarray,
    left_rows: np.ndarray,
    right_rows: np.ndarray,
) -> np.ndarray:
    """For pairs of WKB, the shared area, the left's and the right's. NaN where GEOS must tell."""
