"""Which column is the geometry of a table that has several columns of shapes."""

from collections.abc import Iterable

import pyarrow as pa

from skyjoin.io.columns.tags import GEOMETRY, ROLE, tag


def primary_shapes(fields: Iterable[pa.Field]) -> pa.Field | None:
    """The first that is marked as the geometry, or else the first."""
    shapes = [field for field in fields if tag(field, GEOMETRY)]
    marked = [field for field in shapes if tag(field, ROLE) == "geometry"]
    return next(iter(marked + shapes), None)
