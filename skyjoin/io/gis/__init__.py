"""GeoJSON, GeoPackage, FlatGeobuf, Shapefile, KML, GML and geodatabases, read in blocks by GDAL."""

import re
import struct
import tempfile
from collections.abc import Generator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from skyjoin.errors import InputError, excerpt
from skyjoin.io import batches as batch_sizes
from skyjoin.io import faults
from skyjoin.io.columns import geoarrow, uniform_types
from skyjoin.io.columns.tags import CRS, GEOMETRY, ROLE, STRAIGHT, tag, tagged
from skyjoin.io.contract import Loaded, ReadOptions
from skyjoin.io.gis import crs_links, curves, features, flatgeobuf_layout, gdal, geojson, index, xml_layers
from skyjoin.io.sources import sidecars

_FORMAT_NAME = "a GIS file"
# GDAL would rewrite GeoJSON's text that looks like a time. The @ lets the other drivers ignore this.
_OPEN_OPTIONS = {"@DATE_AS_STRING": "YES"}
# What GDAL makes of a GeoPackage's srs_id of 0, -1 or 99999, and keeps when it converts such a file.
_UNDEFINED_CRS = re.compile(r'\w+\["(GCS_)?Undefined[ _](geographic[ _]|Cartesian[ _])?SRS"', re.IGNORECASE)
_URI_PUNCTUATION = re.compile(r"[!;:?#\s]")
_KML_DRIVERS = ("KML", "LIBKML")
_COUNTING_DRIVERS = ("GPKG", "FlatGeobuf", "OpenFileGDB", "GML")
_LINKED_CRS = (
    'its "crs" member is a link, which is not fetched. Name the CRS with --crs, as in --crs EPSG:26912. '
    "For a command with no such option, first convert the file: select FILE --crs CRS -o NEW.gpkg."
)
_BATCH_BYTES = 1 << 20
_Batches = Generator[pa.RecordBatch, None, None]


def load(path: Path, options: ReadOptions) -> Loaded:
    pyogrio, folder = gdal.library(), tempfile.TemporaryDirectory()
    try:
        with faults.reading(_FORMAT_NAME), gdal.configured(gdal.READING):
            original = _source(path, Path(folder.name))
            source = original if original.is_dir() else crs_links.without_links(original, Path(folder.name))
            layers = [str(name) for name, _ in pyogrio.list_layers(source)]
            number, table_names = faults.choose_table(layers, options.table)
            settings: dict[str, Any] = {"layer": number, "encoding": options.encoding, **_OPEN_OPTIONS}
            layer = pyogrio.read_info(source, **settings)
            if crs_links.UNKNOWN in (layer["crs"] or ""):
                if not options.has_crs:
                    raise InputError(_LINKED_CRS)
                layer["crs"] = None
            warnings = xml_layers.link_warnings(source)
            if layer["driver"] == "FlatGeobuf":
                flatgeobuf_layout.refuse_several_files(path)
            if layer["driver"] in _KML_DRIVERS and layer["features"] == 0 and len(layers) > 1:
                label = faults.table_labels(layers, [number])
                raise faults.EmptyTableError(f"folder {label} holds no placemark.", table_names)
            if layer["driver"] == "OpenFileGDB" and not (layer["fid_column"] or layer["features"]):
                # GDAL gives such a layer no columns and no rows, and says nothing.
                raise InputError(f"the files of layer {excerpt(layers[number])} are damaged or missing.")
            is_geojson = layer["driver"] in features.DRIVERS
            # A property may look like a link to a CRS, and is then replaced in GDAL's copy too.
            altered = [name for name in layer["fields"] if name.lower() == "crs" and source != original]
            corrections = features.corrections(original, altered) if is_geojson else features.Corrections()
            key = layer["fid_column"]
            settings["return_fids"] = bool(key) and key not in layer["fields"] and not is_geojson
            if corrections.feature_ids is not None and "id" not in corrections.properties:
                settings["columns"] = [name for name in layer["fields"] if name != "id"]
            with pyogrio.open_arrow(source, use_pyarrow=True, **settings) as (_, stream):
                schema = _schema(stream.schema, layer)
    except faults.EmptyTableError:
        raise
    except InputError as error:
        # GDAL quotes the path, which may be that of a working copy.
        raise InputError(str(error).replace(str(path), path.name).replace(f"{folder.name}/", "")) from None
    if settings["return_fids"]:
        schema = schema.set(0, schema.field(0).with_name(key))
    # GDAL ends the stream quietly at a damaged page. A Shapefile's count includes its deleted rows.
    least_rows = layer["features"] if layer["driver"] in _COUNTING_DRIVERS else 0
    shapes = next((field.name for field in schema if tag(field, GEOMETRY)), None)
    only_head, selection = False, None
    if shapes and index.has_index(layer):
        only_head = options.only_head
        selection = index.selection(source, settings, layer, shapes, options.sieve) if options.sieve else None
    if selection:
        settings, least_rows = settings | selection.settings, selection.least_rows
    batches = _batches(source, settings, layer, schema, corrections, folder, least_rows)
    if only_head:
        batches = _first_of(batches)
    corrected = _corrected(pa.RecordBatch.from_pylist([], schema), corrections, 0).schema
    indexed_rows = layer["features"] if only_head or selection else 0
    return Loaded(
        corrected,
        faults.reading_each(_FORMAT_NAME, batches),
        table_names,
        warnings,
        indexed_rows=indexed_rows,
    )


def _source(path: Path, scratch: Path) -> Path:
    """What GDAL is to open."""
    if path.name == sidecars.GEODATABASE_CATALOG:
        return _plainly_named(path.parent, scratch)
    _check_shapefile(path)
    path = _plainly_named(path, scratch)
    return xml_layers.isolated(path, scratch) or features.as_collection(path, scratch)


def _plainly_named(path: Path, scratch: Path) -> Path:
    """The path, or a link to it if pyogrio would take it for a URI: it opens `b.gpkg` for `a!b.gpkg`."""
    if gdal.library().util.vsi_path(str(path)) == str(path):
        return path
    folder = scratch / "renamed"
    folder.mkdir()
    for part in {path, *(Path(sidecar.uri) for sidecar in sidecars.of(path))}:
        (folder / _URI_PUNCTUATION.sub("_", part.name)).symlink_to(part.absolute())
    return folder / _URI_PUNCTUATION.sub("_", path.name)


def _first_of(batches: _Batches) -> _Batches:
    """A second batch is read too, since only a layer's end shows whether it is whole."""
    with closing(batches):
        yield from islice(batches, 2)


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
    system = None if _UNDEFINED_CRS.match(layer["crs"] or "") else layer["crs"]
    subtypes = dict(zip(layer["fields"], layer.get("ogr_subtypes", ()), strict=False))
    fields = []
    for source in stored:
        field = uniform_types.uniform_field(source).remove_metadata()
        if geoarrow.encoding_of(source):
            is_unnamed = not layer["geometry_name"] and "geometry" not in stored.names
            field = field.with_name("geometry") if is_unnamed else field
            field = tagged(tagged(tagged(field, GEOMETRY, "wkb"), ROLE, "geometry"), CRS, system)
            if system is None:
                field = tagged(field, STRAIGHT, "edges")
        elif subtypes.get(field.name) == "OFSTJSON" or isinstance(source.type, pa.JsonType):
            field = tagged(field, geojson.HOLDS_JSON, "yes")
        fields.append(field)
    return pa.schema(fields)


def _batches(
    path: Path,
    settings: dict[str, Any],
    layer: dict[str, Any],
    schema: pa.Schema,
    corrections: features.Corrections,
    folder: tempfile.TemporaryDirectory[str],
    least_rows: int,
) -> _Batches:
    rows = 0
    with folder:
        for batch in batch_sizes.joined(gdal.stream(path, settings, layer["features"]), _BATCH_BYTES):
            try:
                batch.validate(full=True)
            except pa.ArrowInvalid:
                raise InputError("its text is not valid UTF-8. Name its encoding with --encoding.") from None
            columns = uniform_types.uniform_batch(batch).columns
            for place, field in enumerate(schema):
                if tag(field, GEOMETRY):
                    columns[place] = curves.linearized(columns[place])
            yield _corrected(pa.RecordBatch.from_arrays(columns, schema=schema), corrections, rows)
            rows += len(batch)
    if corrections.rows is not None and rows < corrections.rows:
        raise InputError(
            f'only {rows:,} of its {corrections.rows:,} features can be read. Each needs "type": "Feature".'
        )
    if rows < least_rows:
        raise InputError(f"the file is damaged: only {rows:,} of its {least_rows:,} rows can be read.")


def _corrected(batch: pa.RecordBatch, corrections: features.Corrections, first_row: int) -> pa.RecordBatch:
    """A batch with what GDAL lost of a GeoJSON file put back."""
    rows = slice(first_row, first_row + len(batch))
    for place, field in enumerate(batch.schema):
        if field.name in corrections.properties:
            batch = batch.set_column(place, field.name, corrections.properties[field.name][rows])
        elif tag(field, GEOMETRY) and corrections.bad_geometries:
            # Text is no WKB, so these rows are malformed wherever their shapes are used.
            texts = [corrections.bad_geometries.get(row) for row in range(rows.start, rows.stop)]
            batch = batch.set_column(place, field, pc.coalesce(pa.array(texts, field.type), batch[place]))
    if corrections.feature_ids is None:
        return batch
    name = "feature_id" if "id" in batch.schema.names else "id"
    while name in batch.schema.names:
        name += "_"
    return batch.add_column(0, name, corrections.feature_ids[rows])
