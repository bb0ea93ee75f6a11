"""GeoParquet output: Parquet in which every column of shapes is WKB."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa

from skyjoin.errors import OutputError
from skyjoin.io import parquet
from skyjoin.io.columns import wkt
from skyjoin.io.columns.tags import GEOMETRY, XTYPE, tag, tagged


def write(schema: pa.Schema, batches: Iterable[pa.RecordBatch], path: Path, scratch: Path) -> None:
    if not any(tag(field, GEOMETRY) for field in schema):
        raise OutputError("GeoParquet needs a geometry column or a position, and the result has neither.")
    fields = [_as_wkb(field) if tag(field, GEOMETRY) else field for field in schema]
    target = pa.schema(fields, schema.metadata)
    converted = (
        pa.RecordBatch.from_arrays(list(map(wkt.as_wkb, batch.columns, schema)), schema=target)
        for batch in batches
    )
    parquet.write(target, converted, path, scratch)


def _as_wkb(field: pa.Field) -> pa.Field:
    """An extended type, such as `adql:REGION`, was that of its text."""
    return tagged(tagged(field.with_type(pa.large_binary()), GEOMETRY, "wkb"), XTYPE, None)
