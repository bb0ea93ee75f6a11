"""PostGIS's extended WKB as ISO WKB, which is the only kind that GeoParquet allows."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjoin import arrays
from skyjoin.io.columns.tags import GEOMETRY, tag

_HEADER_BYTES = 5
_EXTENDED_FLAGS = 0xE0
"""In the highest byte of a shape's type: Z, M and SRID."""


def converted(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """The batch with ISO WKB in its columns of shapes. Their CRS is in the schema, so no SRID is needed."""
    columns = [
        _as_iso(column, field) if tag(field, GEOMETRY) == "wkb" else column
        for column, field in zip(batch.columns, schema, strict=True)
    ]
    return pa.RecordBatch.from_arrays(columns, schema=schema)


def _as_iso(column: pa.Array, field: pa.Field) -> pa.Array:
    data, offsets = arrays.bytes_and_offsets(column.cast(pa.large_binary()))
    rows = np.flatnonzero((np.diff(offsets) >= _HEADER_BYTES) & arrays.flags(column.is_valid()))
    starts = offsets[rows]
    is_little_endian = data[starts] == 1
    is_extended = np.zeros(len(column), bool)
    is_extended[rows] = data[starts + np.where(is_little_endian, 4, 1)] & _EXTENDED_FLAGS
    if not is_extended.any():
        return column
    import shapely

    from skyjoin.io.columns import wkt

    shapes, faults = wkt.to_geometries(column.filter(is_extended))
    if faults:
        raise wkt.unwritable(field, faults)
    iso = pa.array(shapely.to_wkb(shapes, flavor="iso"), column.type)
    return pc.replace_with_mask(column, is_extended, iso)
