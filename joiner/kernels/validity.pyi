import numpy as np

def plainly_valid(wkb: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """For each row, whether it is certain to be valid. A row with no bytes passes.

    Only little-endian, 2-D WKB can pass. A row that does not may still be valid.
    """
