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

def enclosed(wkb: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The area of each shape in little-endian, 2-D WKB. It is 0 for a row with no bytes."""
