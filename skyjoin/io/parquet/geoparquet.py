"""GeoParquet output: Parquet in which every column of shapes is WKB."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa

from skyjoin.errors import OutputError
from skyjoin.io import parquet
from skyjoin.io.columns.tags import GEOMETRY, tag, tagged


def write(schema: pa.Schema, batches: Iterable[pa.RecordBatch], path: Path, scratch: Path) -> None:
    if not any(tag(field, GEOMETRY) for field in schema):
        raise OutputError(
            "GeoParquet needs a geometry column, and the result has none. Use --format parquet."
        )
    target = pa.schema(
        tagged(field.with_type(pa.large_binary()), GEOMETRY, "wkb") if _is_text(field) else field
        for field in schema
    )
    converted = (
        pa.RecordBatch.from_arrays(list(map(_as_wkb, batch.columns, schema)), schema=target)
        for batch in batches
    )
    parquet.write(target, converted, path, scratch)


def _is_text(field: pa.Field) -> bool:
    return tag(field, GEOMETRY) == "text"


def _as_wkb(column: pa.Array, field: pa.Field) -> pa.Array:
    if not _is_text(field):
        return column
    import shapely

    from skyjoin.io.columns import wkt

    shapes, faults = wkt.to_geometries(column)
    if faults:
        raise OutputError(f"column {field.name!r}: {faults[min(faults)]}.")
    return pa.array(shapely.to_wkb(shapes, flavor="iso"), pa.large_binary())
