"""What GeoParquet, astropy and VOParquet say about a Parquet file's columns."""

import json
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from skyjoin.errors import InputError
from skyjoin.io.columns import annotations, celestial_frames, crs, geoarrow, keywords
from skyjoin.io.columns.primary_shapes import primary_shapes
from skyjoin.io.columns.tags import (
    COORDINATE_EPOCH,
    CRS,
    DESCRIPTION,
    EDGES,
    GEOMETRY,
    ORIENTATION,
    ROLE,
    UCD,
    UNIT,
    XTYPE,
    tag,
    tagged,
)
from skyjoin.io.parquet import footers

_GEO = b"geo"
_ASTROPY = b"table_meta_yaml"
_VOTABLE = b"IVOA.VOTable-Parquet.content"


def stored_fields(file: pq.ParquetFile) -> dict[str, pa.Field]:
    """The columns by name, as they are stored, with shapes marked as GeoArrow."""
    fields = {field.name: field for field in file.schema_arrow}
    if len(fields) < len(file.schema_arrow):
        repeated = next(name for name in fields if file.schema_arrow.names.count(name) > 1)
        raise InputError(f"several columns are called {repeated!r}.")
    metadata = file.metadata.metadata or {}
    for leaf in footers.schema_of(file.metadata):
        if leaf.logical_type.type in ("GEOMETRY", "GEOGRAPHY") and leaf.path in fields:
            system = json.loads(leaf.logical_type.to_json()).get("crs") or crs.LONGITUDE_LATITUDE
            if isinstance(system, str) and system.startswith("projjson:"):
                system = json.loads(metadata[system.removeprefix("projjson:").encode()])
            edges = "spherical" if leaf.logical_type.type == "GEOGRAPHY" else None
            fields[leaf.path] = geoarrow.declared(fields[leaf.path], "wkb", system, edges)
    geo = json.loads(metadata.get(_GEO, "{}"))
    for name, column in geo.get("columns", {}).items():
        if name in fields:
            system = column.get("crs", crs.LONGITUDE_LATITUDE)
            field = geoarrow.declared(fields[name], column["encoding"].lower(), system, column.get("edges"))
            field = tagged(field, ORIENTATION, column.get("orientation"))
            field = tagged(
                field, COORDINATE_EPOCH, str(float(column["epoch"])) if column.get("epoch") else None
            )
            fields[name] = tagged(field, ROLE, "geometry" if name == geo.get("primary_column") else None)
    return fields


def masks(file: pq.ParquetFile, fields: dict[str, pa.Field]) -> dict[str, str]:
    """For each masked column, the column of flags that astropy writes in place of nulls."""
    if b"__serialized_columns__" not in (file.metadata.metadata or {}).get(_ASTROPY, b""):
        return {}
    flags = {name for name, field in fields.items() if field.type == pa.bool_()}
    return {name: f"{name}.mask" for name in fields if f"{name}.mask" in flags}


def annotated(file: pq.ParquetFile, fields: list[pa.Field]) -> list[pa.Field]:
    """The fields with the units, descriptions and roles that the file's own metadata gives them."""
    metadata = file.metadata.metadata or {}
    found: dict[str, tuple[Any, ...]] = {}
    if _VOTABLE in metadata:
        from xml.etree import ElementTree

        columns = ElementTree.fromstring(metadata[_VOTABLE]).iterfind(".//{*}FIELD")
        found = {
            column.get("name", ""): (
                column.get("unit"),
                column.findtext("{*}DESCRIPTION"),
                column.get("ucd"),
                column.get("xtype"),
            )
            for column in columns
        }
    elif _ASTROPY in metadata:
        entries = annotations.astropy_columns(metadata[_ASTROPY])
        serialized = annotations.astropy_serialized(metadata[_ASTROPY])
        fields = celestial_frames.with_saved_coordinates(fields, serialized)
        for name, entry in entries.items():
            meta = annotations.meta_in(entry)
            found[name] = (entry.get("unit"), entry.get("description"), meta.get("ucd"), meta.get("xtype"))
    return [annotations.annotated(field, *found.get(field.name, ())) for field in fields]


def keywords_of(file: pq.ParquetFile) -> keywords.Keywords:
    """Those that an earlier result has kept."""
    return keywords.of_header(keywords.keywords_in(pa.schema([], file.metadata.metadata)).items())


def file_metadata(schema: pa.Schema) -> dict[bytes, str]:
    """What lets GeoPandas find the shapes, and astropy the units, besides what the result says of itself."""
    metadata = {key: text.decode() for key, text in (schema.metadata or {}).items()}
    shapes = [field for field in schema if tag(field, GEOMETRY) == "wkb"]
    if (primary := primary_shapes(shapes)) is not None:
        columns = {field.name: _geo_column(field) for field in shapes}
        metadata[_GEO] = json.dumps({"version": "1.1.0", "primary_column": primary.name, "columns": columns})
    entries = list(map(_astropy_entry, schema))
    if any(len(entry) > 1 for entry in entries):
        import yaml

        metadata[_ASTROPY] = yaml.safe_dump({"datatype": entries})
    return metadata


def _astropy_entry(field: pa.Field) -> dict[str, Any]:
    entry: dict[str, Any] = {"name": field.name}
    entry |= {key.decode(): text for key in (UNIT, DESCRIPTION) if (text := tag(field, key))}
    if tag(field, UCD) or tag(field, XTYPE):
        entry["meta"] = annotations.astropy_meta(field)
    return entry


def _geo_column(field: pa.Field) -> dict[str, Any]:
    column: dict[str, Any] = {"encoding": "WKB", "geometry_types": []}
    if tag(field, EDGES):
        column["edges"] = "spherical"
    if orientation := tag(field, ORIENTATION):
        column["orientation"] = orientation
    if epoch := tag(field, COORDINATE_EPOCH):
        column["epoch"] = float(epoch)
    system = tag(field, CRS)
    if system is None:
        return column | {"crs": None}
    if system == crs.LONGITUDE_LATITUDE:
        return column
    spelled = crs.to_json(system)
    # Without pyproj, the format's default is the one system that can still be stated by the book.
    is_default = isinstance(spelled, str) and crs.same(system, crs.LONGITUDE_LATITUDE)
    return column if is_default else column | {"crs": spelled}
