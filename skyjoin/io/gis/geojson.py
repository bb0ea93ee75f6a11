"""Results as GeoJSON. GDAL's writer is not used, since it rounds the last digits of some doubles."""

import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjoin import arrays
from skyjoin.errors import OutputError
from skyjoin.io.columns import crs, plain_types
from skyjoin.io.columns.tags import CRS, tag
from skyjoin.io.gis import layers
from skyjoin.io.text import writer as text_writer

HOLDS_JSON = b"json"
"""A tag on a text column whose values were JSON objects or arrays in the file that they came from."""
_CONTROL_CHARACTER = r"[\x00-\x1f]"


def write(schema: pa.Schema, batches: Iterable[pa.RecordBatch], path: Path, scratch: Path) -> None:
    shapes = layers.geometry_field(schema, "GeoJSON")
    head = {"type": "FeatureCollection", "name": layers.layer_name(path), **_crs_member(tag(shapes, CRS))}
    with path.open("wb") as file:
        file.write(json.dumps(head).removesuffix("}").encode() + b', "features": [')
        is_first = True
        for batch in filter(len, batches):
            data, _ = arrays.bytes_and_offsets(_features(batch, schema, shapes))
            file.write(data[1:].data if is_first else data.data)
            is_first = False
        file.write(b"\n]}\n")


def _crs_member(system: str | None) -> dict[str, object]:
    """RFC 7946 knows only WGS 84. Readers still heed the `crs` member of the format's first version."""
    if system is None or crs.same(system, crs.LONGITUDE_LATITUDE):
        return {}
    code = crs.code_of(system)
    if code is None:
        raise OutputError("GeoJSON can name a coordinate system only by its code. Write a GeoPackage.")
    return {"crs": {"type": "name", "properties": {"name": f"urn:ogc:def:crs:{code.replace(':', '::')}"}}}


def _features(batch: pa.RecordBatch, schema: pa.Schema, shapes: pa.Field) -> pa.Array:
    """Each row as a feature, which starts with the comma that follows the one before it."""
    parts: list[bytes | pa.Array] = [b',\n{"type": "Feature", "properties": {']
    for number, field in enumerate(field for field in schema if field.name != shapes.name):
        separator = ", " if number else ""
        parts.append(f"{separator}{json.dumps(field.name, ensure_ascii=False)}: ".encode())
        parts.append(_or_null(_values(batch[field.name], field)))
    return arrays.joined(*parts, b'}, "geometry": ', _or_null(_geometries(batch[shapes.name], shapes)), b"}")


def _or_null(text: pa.Array) -> pa.Array:
    return text.fill_null("null").view(pa.large_binary())


def _geometries(column: pa.Array, field: pa.Field) -> pa.Array:
    import shapely

    from skyjoin.io.columns import wkt

    shapes, faults = wkt.to_geometries(column)
    if faults:
        raise wkt.unwritable(field, faults)
    if shapely.has_m(shapes).any():
        raise OutputError("GeoJSON would lose the shapes' M. Write a GeoPackage.")
    if not tag(field, CRS):
        _require_degrees(shapely.get_coordinates(shapes))
    return pa.array(shapely.to_geojson(shapes), pa.large_string())


def _require_degrees(vertices: np.ndarray) -> None:
    """Longitudes may also run from 0 to 360, as right ascensions do."""
    x, y = vertices.T
    outside = np.flatnonzero((x < -180) | (x > 360) | (np.abs(y) > 90))
    if len(outside):
        raise OutputError(
            f"GeoJSON that names no coordinate system is read as longitude and latitude, and "
            f"({x[outside[0]]:.10g}, {y[outside[0]]:.10g}) cannot be degrees. Say which system the input is "
            "in with --crs, or write a GeoPackage, FlatGeobuf or GeoParquet, which can leave it undeclared."
        )


def _values(column: pa.Array, field: pa.Field) -> pa.Array:
    """A column as JSON text."""
    kind = column.type
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return column.cast(pa.large_string())
    if pa.types.is_floating(kind) or pa.types.is_duration(kind):
        return _doubles(plain_types.as_type(column, field, pa.float64()), field)
    if pa.types.is_nested(kind):
        return _without_nan(text_writer.as_json(column), field)
    if pa.types.is_timestamp(kind) and kind.tz:
        column = column.cast(pa.timestamp(kind.unit, "UTC"))
    text = plain_types.as_type(column, field, pa.large_string())
    if tag(field, HOLDS_JSON):
        # Such a column may mix objects with plain text.
        return pc.if_else(list(map(_is_object_or_array, text.to_pylist())), text, _quoted(text))
    return _quoted(text)


def _doubles(column: pa.Array, field: pa.Field) -> pa.Array:
    """NaN is missing. A whole number keeps its point, so that the column is read back as doubles."""
    if pc.any(pc.is_inf(column)).as_py():
        raise plain_types.refusal(field, "GeoJSON", "an infinite value")
    text = pc.if_else(pc.is_nan(column), None, column).cast(pa.large_string())
    return pc.replace_substring_regex(text, r"^(-?\d+)$", r"\1.0")


def _without_nan(text: pa.Array, field: pa.Field) -> pa.Array:
    """Arrays and objects in which NaN, which JSON lacks, is null."""

    def missing(constant: str) -> None:
        if constant != "NaN":
            raise plain_types.refusal(field, "GeoJSON", "an infinite value")

    def mended(value: str) -> str:
        if '"' not in value:
            value = value.replace("nan", "NaN").replace("inf", "Infinity")
        return json.dumps(json.loads(value, parse_constant=missing))

    is_suspect = pc.match_substring_regex(text, "nan|inf|NaN|Infinity").fill_null(False)
    replacements = pa.array(map(mended, text.filter(is_suspect).to_pylist()), text.type)
    return pc.replace_with_mask(text, is_suspect, replacements)


def _is_object_or_array(text: str | None) -> bool:
    try:
        return text is not None and isinstance(json.loads(text), dict | list)
    except ValueError:
        return False


def _quoted(text: pa.Array) -> pa.Array:
    text = pc.replace_substring(pc.replace_substring(text, "\\", "\\\\"), '"', '\\"')
    if pc.any(pc.match_substring_regex(text, _CONTROL_CHARACTER)).as_py():
        for code in range(0x20):
            text = pc.replace_substring(text, chr(code), json.dumps(chr(code)).strip('"'))
    quote, nothing = pa.scalar('"', text.type), pa.scalar("", text.type)
    return pc.binary_join_element_wise(quote, text, quote, nothing)
