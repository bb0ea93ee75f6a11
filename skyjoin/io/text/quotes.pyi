import numpy as np

def split(
    text: np.ndarray, delimiter: int, width: int, line_count: int, stops_at_hash: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Read whole lines of UTF-8, up to the first record that is not plainly a row of that width.

    Gives the `data` and `tabs` of their `Fields`, the line on which each row and then the rest of the text
    starts, and the number of bytes read.
    """

def lines(data: np.ndarray, offsets: np.ndarray, delimiter: int) -> tuple[np.ndarray, np.ndarray]:
    """Turn rows of at least one field into the bytes and offsets of lines, with quotes where needed."""
