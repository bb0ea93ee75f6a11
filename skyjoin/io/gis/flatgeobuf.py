"""Results as a FlatGeobuf file."""

import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from skyjoin import arrays
from skyjoin.errors import InputError, OutputError
from skyjoin.io import faults
from skyjoin.io.columns import wkt
from skyjoin.io.columns.tags import GEOMETRY, tagged
from skyjoin.io.gis import gdal, layers, writing

# Its index would hold every row in memory, reorder them, and allow none without a shape.
_OPTIONS = {"SPATIAL_INDEX": "NO"}
_HAS_SRID = 0x20000000


def write(schema: pa.Schema, batches: Iterable[pa.RecordBatch], path: Path, scratch: Path) -> None:
    shapes = layers.geometry_field(schema, "FlatGeobuf")
    place = schema.get_field_index(shapes.name)
    as_wkb = tagged(shapes.with_type(pa.large_binary()), GEOMETRY, "wkb")

    def checked() -> Iterator[pa.RecordBatch]:
        for batch in batches:
            wkb = wkt.as_wkb(batch[place], shapes)
            if _has_z_or_m(wkb):
                raise OutputError("FlatGeobuf would lose the shapes' Z or M. Write a GeoPackage.")
            yield batch.set_column(place, as_wkb, wkb)

    # GDAL goes by the extension.
    written = scratch / "layer.fgb"
    name = layers.layer_name(path)
    rows = writing.write_layer(schema.set(place, as_wkb), checked(), written, "FlatGeobuf", name, _OPTIONS)
    if _readable_rows(written, rows) != rows:
        raise writing.incomplete("FlatGeobuf", written)
    shutil.move(written, path)


def _readable_rows(path: Path, expected_rows: int) -> int | None:
    """GDAL does not report every write that fails, so only reading the file shows that it is whole."""
    try:
        with faults.reading("FlatGeobuf"):
            return sum(map(len, gdal.stream(path, {"columns": []}, expected_rows)))
    except InputError:
        return None


def _has_z_or_m(wkb: pa.Array) -> bool:
    data, offsets = arrays.bytes_and_offsets(wkb.drop_null())
    starts = offsets[:-1][np.diff(offsets) >= 5]
    codes = data[starts[:, None] + np.arange(1, 5)]
    kinds = np.where(data[starts], codes.view("<u4").ravel(), codes.view(">u4").ravel())
    return bool(np.any(kinds & ~np.uint32(_HAS_SRID) > 1000))
