"""The unions of collections of valid planar shapes."""

import numpy as np
import shapely

from joiner import paths

# For fewer, trying one way before the other saves nothing.
_LEAST_MEMBERS_OF_COVERAGE = 8
_POLYGONAL = (shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON)


def united(collections: np.ndarray) -> np.ndarray:
    """The union of the members of each collection.

    >>> united(shapely.from_wkt(["GEOMETRYCOLLECTION (POINT (1 0), LINESTRING (0 0, 2 0))"])).tolist()
    [<LINESTRING (0 0, 2 0)>]
    """
    unions = np.full(len(collections), None, object)
    are_many = shapely.get_num_geometries(collections) >= _LEAST_MEMBERS_OF_COVERAGE
    for row in np.flatnonzero(are_many & (shapely.get_dimensions(collections) == 2)):
        unions[row] = _of_coverage(collections[row])
    rest = shapely.is_missing(unions)
    unions[rest] = shapely.union_all(collections[rest, np.newaxis], axis=1)
    return unions


def merged(a: shapely.Geometry, b: shapely.Geometry) -> shapely.Geometry:
    """The union of two unions. Only the parts that come near a part of the other are overlaid again."""
    parts = [paths.parts_of(np.array([one]))[0] for one in (a, b)]
    near = list(map(np.unique, shapely.STRtree(parts[1]).query(parts[0])))
    overlaid = shapely.union_all(np.concatenate([own[rows] for own, rows in zip(parts, near, strict=True)]))
    pieces = np.concatenate([*map(np.delete, parts, near), [overlaid]])
    [union] = paths.assembled(pieces, np.zeros(len(pieces), np.int64), 1)
    return shapely.GeometryCollection() if union is None else union


def _of_coverage(collection: shapely.Geometry) -> shapely.Geometry | None:
    """The union of polygons that fit together like tracts or parcels, or None if these do not.

    Dropping the edges that two of them share is several times as fast as overlaying them. What is left is
    their union if it is a valid shape, and has the area of them all.
    """
    members = shapely.get_parts(collection)
    if not np.isin(shapely.get_type_id(members), _POLYGONAL).all():
        return None
    try:
        union = shapely.coverage_union_all(members)
    except shapely.errors.GEOSException:
        return None
    areas = shapely.area(members)
    has_their_area = abs(union.area - areas.sum()) <= 1e-7 * areas.min()
    return union if has_their_area and union.is_valid else None
