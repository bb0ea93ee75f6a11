"""GDAL, through the optional pyogrio."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from skyjoin.errors import missing_extra

_MAX_BATCH_ROWS = 256
_COLUMN_LIMITS_BYTES = (16 << 20, 64 << 20, 256 << 20, (2 << 30) - 2)
_SETTINGS = {
    # The driver's own reader garbles the shapes that follow a missing one.
    "OGR_FLATGEOBUF_STREAM_BASE_IMPL": "YES",
    # Beyond so many bytes, a GeoPackage's index is built on disk.
    "OGR_GPKG_MAX_RAM_USAGE_RTREE": 100_000_000,
}
READING: dict[str, object] = {
    # GML and KML can name schemas, features and styles that are elsewhere. None is fetched.
    "GML_DOWNLOAD_SCHEMA": "NO",
    "GML_DOWNLOAD_WFS_SCHEMA": "NO",
    "GML_REGISTRY": os.devnull,
    "GML_SKIP_RESOLVE_ELEMS": "ALL",
    "GML_USE_SCHEMA_IMPORT": "NO",
    "LIBKML_EXTERNAL_STYLE": "NO",
    # Its row would be the outline of a picture.
    "LIBKML_READ_GROUND_OVERLAY": "NO",
}
"""The settings under which a layer is opened."""


def library() -> Any:
    try:
        import pyogrio
    except ImportError:
        raise missing_extra("A GIS layer, such as GeoJSON or a GeoPackage,", "gis") from None
    pyogrio.set_gdal_config_options(_SETTINGS)
    return pyogrio


@contextmanager
def configured(settings: dict[str, object]) -> Iterator[None]:
    """Settings that last for a block, since they also apply to the caller's own use of GDAL."""
    pyogrio = library()
    earlier = {name: pyogrio.get_gdal_config_option(name) for name in settings}
    pyogrio.set_gdal_config_options(settings)
    try:
        yield
    finally:
        pyogrio.set_gdal_config_options(earlier)


def stream(path: Path, settings: dict[str, Any], row_count: int) -> Iterator[pa.RecordBatch]:
    """A layer's record batches, each of a bounded size.

    `settings` are those of `pyogrio.open_arrow`. `row_count` is the layer's, or -1 if it is unknown.
    """
    # Most drivers parse a whole batch's features before they heed the limit on its bytes.
    size_bytes = sum(file.stat().st_size for file in (path.iterdir() if path.is_dir() else [path]))
    batch_rows = _COLUMN_LIMITS_BYTES[0] * row_count // max(size_bytes, 1)
    batch_rows = min(max(batch_rows, 1), _MAX_BATCH_ROWS) if row_count > 0 else _MAX_BATCH_ROWS
    rows_given = 0
    for limit_bytes in _COLUMN_LIMITS_BYTES:
        # Each further thread would read a batch ahead.
        options: dict[str, object] = {"OGR_ARROW_MEM_LIMIT": limit_bytes, "OGR_GPKG_NUM_THREADS": 1}
        rows_read = 0
        try:
            with (
                configured(READING | options),
                library().open_arrow(path, batch_size=batch_rows, use_pyarrow=True, **settings) as (
                    _,
                    batches,
                ),
            ):
                for batch in batches:
                    rows_read += len(batch)
                    if rows_read > rows_given:
                        yield batch[len(batch) - (rows_read - rows_given) :]
                        rows_given = rows_read
            return
        except MemoryError:
            # One row exceeds the limit. The layer is read again with a higher one, from where it stopped.
            if limit_bytes == _COLUMN_LIMITS_BYTES[-1]:
                raise
