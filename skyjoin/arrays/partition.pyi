import numpy as np

def stable_order(keys: np.ndarray) -> np.ndarray:
    """The order of whole numbers from 0, by a radix sort."""

def gathered(data: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those ranges of the bytes, end to end, and their offsets."""
