"""Making invalid planar shapes valid."""

import numpy as np
import shapely

# Rounding the points where edges cross can leave a shape invalid, which another round mends.
_MOST_ROUNDS = 4


def repaired(invalid: np.ndarray) -> np.ndarray:
    """Each shape by GEOS's "structure" method, or None where that gives nothing valid.

    The method unites shells and subtracts holes. A shape that collapses stays, as a line or a point.

    >>> repaired(shapely.from_wkt(["LINESTRING (1 1, 1 1)"])).tolist()
    [<POINT (1 1)>]
    """
    shapes, rows = invalid.copy(), np.arange(len(invalid))
    try:
        for _ in range(_MOST_ROUNDS):
            shapes[rows] = _by_structure(shapes[rows])
            rows = rows[~shapely.is_valid(shapes[rows])]
    except shapely.errors.GEOSException:
        if len(invalid) == 1:
            return np.array([None])
        return np.concatenate([repaired(half) for half in np.array_split(invalid, 2)])
    shapes[rows] = None
    return shapes


def _by_structure(shapes: np.ndarray) -> np.ndarray:
    """Collections go member by member, since GEOS would drop those members that collapse."""
    shapes = shapes.copy()
    is_invalid = ~shapely.is_valid(shapes)
    is_collection = shapely.get_type_id(shapes) == shapely.GeometryType.GEOMETRYCOLLECTION
    others = is_invalid & ~is_collection
    shapes[others] = shapely.make_valid(shapes[others], method="structure", keep_collapsed=True)
    if len(collections := np.flatnonzero(is_invalid & is_collection)):
        members, owners = shapely.get_parts(shapes[collections], return_index=True)
        shapes[collections] = shapely.geometrycollections(_by_structure(members), indices=owners)
    return shapes
