"""GeoJSON, GeoPackage, FlatGeobuf and Shapefile, read in blocks by GDAL through pyogrio."""

import struct
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from skyjoin.errors import InputError, missing_extra
from skyjoin.io import faults
from skyjoin.io.columns import geoarrow, uniform_types
from skyjoin.io.columns.tags import CRS, GEOMETRY, ROLE, tagged
from skyjoin.io.contract import Loaded, ReadOptions
from skyjoin.io.gis import features

_FORMAT_NAME = "a GIS file"
_BATCH_ROWS = 2048
# GDAL would rewrite GeoJSON's text that looks like a time. The @ lets the other drivers ignore this.
_OPEN_OPTIONS = {"@DATE_AS_STRING": "YES"}
_SETTINGS = {
    # The driver's own reader garbles the shapes that follow a missing one.
    "OGR_FLATGEOBUF_STREAM_BASE_IMPL": "YES",
    # Beyond so many bytes, a GeoPackage's index is built on disk.
    "OGR_GPKG_MAX_RAM_USAGE_RTREE": 100_000_000,
}


def library() -> Any:
    try:
        import pyogrio
    except ImportError:
        raise missing_extra("A GeoJSON, GeoPackage, FlatGeobuf or Shapefile", "gis") from None
    pyogrio.set_gdal_config_options(_SETTINGS)
    return pyogrio


def load(path: Path, options: ReadOptions) -> Loaded:
    pyogrio, folder = library(), tempfile.TemporaryDirectory()
    try:
        with faults.reading(_FORMAT_NAME):
            _check_shapefile(path)
            source, ids = features.with_ids(path, Path(folder.name))
            layers = [str(name) for name, _ in pyogrio.list_layers(source)]
            index, notes = faults.choose_table(layers, options.table)
            layer = pyogrio.read_info(source, layer=index, encoding=options.encoding, **_OPEN_OPTIONS)
            key = (
                None
                if layer["fid_column"] in layer["fields"] or layer["driver"] == "GeoJSON"
                else layer["fid_column"]
            )
            settings: dict[str, Any] = {
                "layer": index,
                "encoding": options.encoding,
                "return_fids": bool(key) or ids is not None,
                **_OPEN_OPTIONS,
            }
            settings["columns"] = [name for name in layer["fields"] if name != "id" or ids is None]
            with pyogrio.open_arrow(source, use_pyarrow=True, **settings) as (_, stream):
                schema = _schema(stream.schema, layer)
    except InputError as error:
        # GDAL quotes the path, which may be that of a working copy.
        raise InputError(str(error).replace(str(path), path.name)) from None
    if key or ids is not None:
        schema = schema.set(0, schema.field(0).with_name(key) if ids is None else pa.field("id", ids.type))
    # A Shapefile's count includes its deleted rows.
    least_rows = (
        layer["features"] if layer["driver"] in ("GPKG", "FlatGeobuf") else 0 if ids is None else len(ids)
    )
    batches = _batches(source, settings, schema, least_rows, ids, folder)
    return Loaded(schema, faults.reading_each(_FORMAT_NAME, batches), notes)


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


def _schema(stored: pa.Schema, layer: dict[str, Any]) -> pa.Schema:
    fields = []
    for source in stored:
        field = uniform_types.uniform_field(source).remove_metadata()
        if geoarrow.encoding_of(source):
            is_unnamed = not layer["geometry_name"] and "geometry" not in stored.names
            field = field.with_name("geometry") if is_unnamed else field
            field = tagged(tagged(tagged(field, GEOMETRY, "wkb"), ROLE, "geometry"), CRS, layer["crs"])
        fields.append(field)
    return pa.schema(fields)


def _batches(
    path: Path,
    settings: dict[str, Any],
    schema: pa.Schema,
    least_rows: int,
    ids: pa.Array | None,
    folder: Any,
) -> Iterator[pa.RecordBatch]:
    rows = 0
    with (
        folder,
        library().open_arrow(path, batch_size=_BATCH_ROWS, use_pyarrow=True, **settings) as (_, stream),
    ):
        for batch in stream:
            try:
                batch.validate(full=True)
            except pa.ArrowInvalid:
                raise InputError("its text is not valid UTF-8. Name its encoding with --encoding.") from None
            columns = uniform_types.uniform_batch(batch).columns
            if ids is not None:
                columns[0] = ids.slice(rows, len(batch))
            rows += len(batch)
            yield pa.RecordBatch.from_arrays(columns, schema=schema)
    # GDAL ends the stream quietly at a damaged page.
    if rows < least_rows:
        raise InputError(f"the file is damaged: only {rows:,} of its {least_rows:,} rows can be read.")
