"""What pairs of planar shapes have in common."""

import numpy as np
import shapely

from joiner import predicates
from joiner.kernels import areas
from joiner.shapes import Shapes


def shapes(left: Shapes, right: Shapes, i: np.ndarray, j: np.ndarray) -> np.ndarray:
    return predicates.naming_the_pair(
        lambda i, j: shapely.intersection(left.geometries(i), right.geometries(j)), i, j
    )


def measures(left: Shapes, right: Shapes, i: np.ndarray, j: np.ndarray) -> dict[str, np.ndarray]:
    """The ratios are NaN for a pair of which neither has an area."""
    overlap, left_area, right_area = areas.shared(left.wkb, left.offsets, right.wkb, right.offsets, i, j)
    if len(rest := np.flatnonzero(np.isnan(overlap))):
        a, b = left.geometries(i[rest]), right.geometries(j[rest])
        left_area[rest], right_area[rest], overlap[rest] = shapely.area(a), shapely.area(b), 0
        both = rest[(left_area[rest] > 0) & (right_area[rest] > 0)]
        _require_valid(left, right, i[rest], j[rest])
        common = shapely.area(shapes(left, right, i[both], j[both]))
        smaller = np.minimum(left_area[both], right_area[both])
        # The area of one shape, from its vertices in another order, differs in the last digits.
        overlap[both] = np.where(common > smaller * (1 - 1e-12), smaller, common)
    total = left_area + right_area
    with np.errstate(invalid="ignore"):
        return {"overlap": overlap, "jaccard": overlap / (total - overlap), "dice": 2 * overlap / total}


def _require_valid(left: Shapes, right: Shapes, i: np.ndarray, j: np.ndarray) -> None:
    """A ring that crosses itself has no one area, and GEOS does not always say so."""
    for side, rows in ((left, i), (right, j)):
        distinct, firsts = np.unique(rows, return_index=True)
        for place in firsts[~shapely.is_valid(side.geometries(distinct))][:1]:
            reason = shapely.is_valid_reason(side.geometries(rows[[place]]))[0]
            raise predicates.UntestablePairError(int(i[place]), int(j[place]), reason)
