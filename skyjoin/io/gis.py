"""GeoJSON, GeoPackage and Shapefile, read by GDAL through pyogrio."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from skyjoin.errors import InputError, UsageError
from skyjoin.io import faults
from skyjoin.io.columns import geoarrow, uniform_types
from skyjoin.io.columns.tags import CRS, GEOMETRY, ROLE, tagged
from skyjoin.io.contract import Loaded, ReadOptions

_FORMAT_NAME = "a GIS file"
_BATCH_ROWS = 2048


def load(path: Path, options: ReadOptions) -> Loaded:
    try:
        import pyogrio
    except ImportError:
        raise UsageError(
            "GeoJSON, GeoPackage and Shapefile need the extra 'gis': pip install 'skyjoin[gis]'"
        ) from None
    try:
        with faults.reading(_FORMAT_NAME):
            _check_shapefile(path)
            layers = [str(name) for name, _ in pyogrio.list_layers(path)]
            index, notes = faults.choose_table(layers, options.table)
            layer = pyogrio.read_info(path, layer=layers[index], encoding=options.encoding)
            id_name = _id_name(path, layer)
            settings = {"layer": layers[index], "encoding": options.encoding, "return_fids": bool(id_name)}
            with pyogrio.open_arrow(path, use_pyarrow=True, **settings) as (_, stream):
                schema = _schema(stream.schema, layer, id_name)
    except InputError as error:
        # GDAL quotes the path, which may be that of a working copy.
        raise InputError(str(error).replace(str(path), path.name)) from None
    # A Shapefile's count includes its deleted rows.
    least_rows = layer["features"] if layer["driver"] == "GPKG" else 0
    return Loaded(
        schema, faults.reading_each(_FORMAT_NAME, _batches(path, settings, schema, least_rows)), notes
    )


def _check_shapefile(path: Path) -> None:
    """GDAL reads what is missing from a Shapefile as nulls, so the sizes that its parts state are checked."""
    if path.suffix.lower() != ".shp":
        return
    attributes = next(filter(Path.exists, map(path.with_suffix, (".dbf", ".DBF"))), None)
    if attributes is None:
        raise InputError("the Shapefile's .dbf file, which holds its columns, is not beside it.")
    with path.open("rb") as shapes, attributes.open("rb") as table:
        (words,) = struct.unpack(">24xI", shapes.read(28))
        rows, header_bytes, row_bytes = struct.unpack("<4xIHH", table.read(12))
    for part, size_bytes in ((path, 2 * words), (attributes, header_bytes + rows * row_bytes)):
        if part.stat().st_size < size_bytes:
            raise InputError(f"the {part.suffix} file is truncated: it should have {size_bytes:,} bytes.")


def _id_name(path: Path, layer: dict[str, Any]) -> str | None:
    """A name for the features' integer ids, if the file has its own and GDAL lists them as no column."""
    import pyogrio

    name = layer["fid_column"] or "id"
    if name in layer["fields"] or not (layer["fid_column"] or layer["driver"] == "GeoJSON"):
        return None
    if layer["fid_column"]:
        return str(name)
    ids, _ = pyogrio.read_bounds(path)
    # GDAL counts features from 0 where they have no ids.
    return None if np.array_equal(ids, np.arange(len(ids))) else "id"


def _schema(stored: pa.Schema, layer: dict[str, Any], id_name: str | None) -> pa.Schema:
    fields = []
    for source in stored:
        field = uniform_types.uniform_field(source).remove_metadata()
        if geoarrow.encoding_of(source):
            is_unnamed = not layer["geometry_name"] and "geometry" not in stored.names
            field = field.with_name("geometry") if is_unnamed else field
            field = tagged(tagged(tagged(field, GEOMETRY, "wkb"), ROLE, "geometry"), CRS, layer["crs"])
        fields.append(field)
    if id_name:
        fields[0] = fields[0].with_name(id_name)
    return pa.schema(fields)


def _batches(
    path: Path, settings: dict[str, Any], schema: pa.Schema, least_rows: int
) -> Iterator[pa.RecordBatch]:
    import pyogrio

    rows = 0
    with pyogrio.open_arrow(path, batch_size=_BATCH_ROWS, use_pyarrow=True, **settings) as (_, stream):
        for batch in stream:
            try:
                batch.validate(full=True)
            except pa.ArrowInvalid:
                raise InputError("its text is not valid UTF-8. Name its encoding with --encoding.") from None
            rows += len(batch)
            yield pa.RecordBatch.from_arrays(uniform_types.uniform_batch(batch).columns, schema=schema)
    # GDAL ends the stream quietly at a damaged page.
    if rows < least_rows:
        raise InputError(f"the file is damaged: only {rows:,} of its {least_rows:,} rows can be read.")
