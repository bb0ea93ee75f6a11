"""GeoParquet output: Parquet in which every column of shapes is WKB."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa

from skyjoin.errors import OutputError
from skyjoin.io import parquet
from skyjoin.io.columns import wkt
from skyjoin.io.columns.tags import GEOMETRY, tag, tagged


def write(schema: pa.Schema, batches: Iterable[pa.RecordBatch], path: Path, scratch: Path) -> None:
    if not any(tag(field, GEOMETRY) for field in schema):
        raise OutputError("GeoParquet needs a geometry column or a position, and the result has neither.")
    target = pa.schema(
        tagged(field.with_type(pa.large_binary()), GEOMETRY, "wkb") if tag(field, GEOMETRY) else field
        for field in schema
    )
    converted = (
        pa.RecordBatch.from_arrays(list(map(wkt.as_wkb, batch.columns, schema)), schema=target)
        for batch in batches
    )
    parquet.write(target, converted, path, scratch)
