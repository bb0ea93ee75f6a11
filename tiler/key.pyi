import numpy as np

def finest_pixels(ra_deg: np.ndarray, dec_deg: np.ndarray) -> np.ndarray:
    """The nested order-29 pixel of each position."""

def centres(pixels: np.ndarray, order: int) -> np.ndarray:
    """RA and Dec in degrees, of shape (2, pixels)."""

def neighbourhoods(pixels: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """Each pixel, then its 8 neighbours. Where there are fewer, the pixel stands again."""

def healpix_cells(
    pixels: np.ndarray, orders: np.ndarray, edges: np.ndarray, first_cells: np.ndarray, lookup_shift: int
) -> tuple[np.ndarray, np.ndarray]:
    """The cell of each order-29 pixel, and whether at the row's order it has a neighbour in another cell.

    `edges` are the cells' first pixels, and the end of the sky. `first_cells` has the cell in which each
    run of 2 ** `lookup_shift` pixels starts, and then the last cell.
    """

def kd_leaves(points: np.ndarray, axes: np.ndarray, cuts: np.ndarray, branches: np.ndarray) -> np.ndarray:
    """The leaf of each point. A node has two `branches`, and those of a leaf are the leaf itself."""

def kd_leaves_touched(
    low: np.ndarray, high: np.ndarray, axes: np.ndarray, cuts: np.ndarray, branches: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each closed box's row, beside each leaf that it touches."""
