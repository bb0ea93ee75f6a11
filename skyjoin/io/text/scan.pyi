import enum

import numpy as np

class Kind(enum.IntEnum):
    """What a field holds. A long integer is one that a double would round."""

    EMPTY = ...
    INTEGER = ...
    LONG_INTEGER = ...
    FLOAT = ...
    OTHER = ...

def count(data: np.ndarray, byte: int) -> int: ...
def field_ends(data: np.ndarray, delimiter: int, wanted: int) -> np.ndarray:
    """Where the delimiters and line ends are. It stops soon after it has found more than are wanted."""

def numbers(
    data: np.ndarray, starts: np.ndarray, stops: np.ndarray, as_integers: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The value and the kind of each range.

    Doubles are as `float` reads them, and FLOAT, or else they are NaN, and EMPTY or OTHER.
    As integers, a fraction is FLOAT with no value, and a plus or a zero in front makes a number OTHER.
    """
