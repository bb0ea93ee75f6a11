"""The piece of a huge polygon that lies around a small shape, since GEOS reads all of both for each pair.

Windows are the cells of ever finer grids over the polygon's box, each with a margin. A window is cut from
the piece of the one above it, so the pairs share that work. Which window a pair gets depends on it alone.
"""

import numpy as np
import shapely

from joiner.shapes import Shapes

POLYGONAL = (shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON)
LEAST_VERTICES = 1000
"""A smaller polygon or piece is not worth cutting."""
_CELLS_ACROSS = 4
_MARGIN_CELLS = 0.25
_MOST_LEVELS = 10


def pieces_around(large: Shapes, small: Shapes, i: np.ndarray, j: np.ndarray) -> np.ndarray:
    """For each pair, a polygon that is `large[i]` all over the box of `small[j]`, but for rounding."""
    pieces = large.geometries(i)
    origins, cell_sizes = large.boxes.low[:, i], large.boxes.high[:, i] - large.boxes.low[:, i]
    low, high = small.boxes.low[:, j], small.boxes.high[:, j]
    middles = (low + high) / 2
    pairs = np.arange(len(i))
    for _ in range(_MOST_LEVELS):
        cell_sizes = cell_sizes / _CELLS_ACROSS
        cells = np.floor((middles - origins) / cell_sizes)
        window_low = origins + (cells - _MARGIN_CELLS) * cell_sizes
        window_high = origins + (cells + 1 + _MARGIN_CELLS) * cell_sizes
        fits = ((window_low < low) & (high < window_high)).all(axis=0)
        pairs = pairs[fits[pairs]]
        if not len(pairs):
            break
        keys = np.vstack([i[pairs], cells[:, pairs]])
        _, firsts, places = np.unique(keys, axis=1, return_index=True, return_inverse=True)
        first_pairs, places = pairs[firsts], places.ravel()
        windows = shapely.box(*window_low[:, first_pairs], *window_high[:, first_pairs])
        cut = shapely.intersection(pieces[first_pairs], windows)
        # Where a window also touches the polygon, the piece is a mixed collection, and the larger one stays.
        is_polygonal = np.isin(shapely.get_type_id(cut), POLYGONAL)[places]
        pieces[pairs[is_polygonal]] = cut[places[is_polygonal]]
        pairs = pairs[is_polygonal & (shapely.get_num_coordinates(cut) >= LEAST_VERTICES)[places]]
    return pieces
