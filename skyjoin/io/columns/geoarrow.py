"""GeoArrow, the convention by which Arrow fields declare that they hold shapes."""

import json
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjoin import arrays
from skyjoin.errors import InputError
from skyjoin.io.columns import crs, ragged_wkb
from skyjoin.io.columns.tags import CRS, EDGES, GEOMETRY, STRAIGHT, tag, tagged

EXTENSION_NAME = b"ARROW:extension:name"
EXTENSION_METADATA = b"ARROW:extension:metadata"
NATIVE = ("point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon")
"""The encodings that hold coordinates in nested lists."""


def declared(field: pa.Field, encoding: str, system: Any, edges: str | None) -> pa.Field:
    """The field, marked as GeoArrow. `system` is PROJJSON, a name or None."""
    field = field.with_type(getattr(field.type, "storage_type", field.type))
    field = tagged(field, EXTENSION_NAME, f"geoarrow.{encoding}")
    details = {key: value for key, value in (("crs", system), ("edges", edges)) if value}
    return tagged(field, EXTENSION_METADATA, json.dumps(details))


def with_declared_shapes(schema: pa.Schema) -> pa.Schema:
    """The schema with its WKB columns marked as GeoArrow, as `GeoDataFrame.from_arrow` needs."""
    fields = []
    for field in schema:
        if tag(field, GEOMETRY) == "wkb":
            system = tag(field, CRS)
            field = declared(field, "wkb", crs.to_json(system) if system else None, tag(field, EDGES))
        fields.append(field)
    return pa.schema(fields, schema.metadata)


def encoding_of(field: pa.Field) -> str | None:
    name = getattr(field.type, "extension_name", None) or tag(field, EXTENSION_NAME) or ""
    family, _, encoding = name.partition(".")
    return encoding if family in ("geoarrow", "ogc") and encoding in ("wkb", "wkt", *NATIVE) else None


def with_tags(field: pa.Field) -> pa.Field:
    """The field with what GeoArrow says of it put in the project's tags."""
    encoding = encoding_of(field)
    if encoding is None:
        return field
    is_registered = isinstance(field.type, pa.ExtensionType)
    details = field.type.__arrow_ext_serialize__() if is_registered else tag(field, EXTENSION_METADATA)
    said = json.loads(details or "{}")
    field = tagged(field, CRS, crs.from_json(said.get("crs")))
    field = tagged(field, EDGES, None if said.get("edges") == "planar" else said.get("edges"))
    # A column that skyjoin wrote still has its tags, and may hold regions of the sky that declared nothing.
    if not (tag(field, CRS) or tag(field, EDGES) or tag(field, GEOMETRY)):
        field = tagged(field, STRAIGHT, "edges")
    field = tagged(field, GEOMETRY, "text" if encoding == "wkt" else "wkb")
    return field.with_type(pa.large_binary()) if encoding in NATIVE else field


def to_wkb(column: pa.Array, encoding: str) -> pa.Array:
    """A column in one of the `NATIVE` encodings, as WKB."""
    given = column.drop_null()
    offsets: list[np.ndarray] = []
    while pa.types.is_list(given.type) or pa.types.is_large_list(given.type):
        offsets.insert(0, np.concatenate([[0], np.cumsum(arrays.numbers(pc.list_value_length(given)))]))
        given = given.flatten()
    if pa.types.is_struct(given.type):
        axes = "".join(axis.name for axis in given.type)
        vertices = np.column_stack([arrays.numbers(axis) for axis in given.flatten()])
    else:
        axes = given.type.value_field.name
        vertices = arrays.numbers(given.flatten()).reshape(-1, given.type.list_size)
    if axes in ("xym", "xyzm"):
        raise InputError("GeoArrow coordinates with M values are not supported. Save the shapes as WKB.")
    if column.null_count == len(column):
        return pa.nulls(len(column), pa.large_binary())
    if ragged_wkb.are_plain(encoding, vertices, offsets):
        wkb = ragged_wkb.encoded(encoding, vertices, offsets)
    else:
        wkb = _encoded_by_geos(encoding, vertices, offsets)
    if not column.null_count:
        return wkb
    is_given = arrays.flags(column.is_valid())
    return wkb.take(pa.array(np.cumsum(is_given) - 1, mask=~is_given))


def _encoded_by_geos(encoding: str, vertices: np.ndarray, offsets: list[np.ndarray]) -> pa.Array:
    import shapely

    kind = shapely.GeometryType[encoding.upper()]
    with np.errstate(invalid="ignore"):
        shapes = shapely.from_ragged_array(kind, np.array(vertices), tuple(offsets) or None)
    return pa.array(shapely.to_wkb(shapes, flavor="iso"), pa.large_binary())
