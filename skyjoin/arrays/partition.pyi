import numpy as np

def places_by_key(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's place in the stable order of small whole numbers, and where each number's rows start.

    The starts are for 0, 1, 2 and so on, to at least one beyond the greatest key.
    """

class Selection:
    """Some `rows` of columns that are `among` long. Each goes to its own of the `places`, or else in turn."""

    def __init__(self, among: int, rows: np.ndarray, places: np.ndarray | None = None) -> None: ...
    def __len__(self) -> int: ...
    def in_order(self) -> np.ndarray:
        """The row that each place gets."""

    def of_values(self, data: np.ndarray, width: int) -> np.ndarray:
        """From the bytes of values that are each so wide."""

    def of_ranges(
        self, data: np.ndarray, starts: np.ndarray, stops: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `gathered`."""

def gathered(data: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those ranges of the bytes, end to end, and their offsets."""

def stable_order(keys: list[np.ndarray]) -> np.ndarray:
    """The rows in ascending order of one or more int64 keys, of which the first counts most."""
