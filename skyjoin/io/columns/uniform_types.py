"""Arrow data in the types that every kernel can take, concatenate and serialise."""

from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from skyjoin.io.columns import geoarrow

_Rows = TypeVar("_Rows", pa.Table, pa.RecordBatch)
_FOREIGN_KEYS = (geoarrow.EXTENSION_NAME, geoarrow.EXTENSION_METADATA, b"PARQUET:field_id")


def uniform_batch(rows: _Rows) -> _Rows:
    """A table or batch with the types of `uniform_field`, and no metadata but its fields'."""
    if rows.num_columns == 0:
        return rows
    schema = uniform_schema(rows.schema)
    if schema.equals(rows.schema, check_metadata=True):
        return rows
    columns = [uniform_column(column, field) for column, field in zip(rows.columns, rows.schema, strict=True)]
    return type(rows).from_arrays(columns, schema=schema)


def uniform_schema(schema: pa.Schema) -> pa.Schema:
    return pa.schema([uniform_field(field) for field in schema])


def uniform_field(field: pa.Field) -> pa.Field:
    """Nullable, since outer joins add nulls, and with GeoArrow shapes as tagged WKB."""
    field = geoarrow.with_tags(field)
    tags = {key: value for key, value in (field.metadata or {}).items() if key not in _FOREIGN_KEYS}
    return pa.field(field.name, normal_type(field.type), metadata=tags or None)


def normal_type(kind: pa.DataType) -> pa.DataType:
    """Without dictionaries, run ends, views or extensions, at any depth."""
    if isinstance(kind, pa.BaseExtensionType):
        return normal_type(kind.storage_type)
    if pa.types.is_dictionary(kind) or pa.types.is_run_end_encoded(kind):
        return normal_type(kind.value_type)
    if pa.types.is_fixed_size_list(kind):
        return pa.list_(normal_type(kind.value_type), kind.list_size)
    if pa.types.is_map(kind):
        return pa.map_(normal_type(kind.key_type), normal_type(kind.item_type))
    if pa.types.is_list(kind):
        return pa.list_(normal_type(kind.value_type))
    if pa.types.is_large_list(kind) or _is_list_view(kind):
        return pa.large_list(normal_type(kind.value_type))
    if pa.types.is_struct(kind):
        return pa.struct([(member.name, normal_type(member.type)) for member in kind])
    if pa.types.is_string_view(kind):
        return pa.large_string()
    return pa.large_binary() if pa.types.is_binary_view(kind) else kind


def uniform_column(column: pa.Array | pa.ChunkedArray, field: pa.Field) -> pa.Array | pa.ChunkedArray:
    """The values of `field`, in the type of `normal_field(field)`."""
    if isinstance(column, pa.ChunkedArray):
        chunks = [uniform_column(chunk, field) for chunk in column.chunks]
        return pa.chunked_array(chunks, uniform_field(field).type)
    if isinstance(column, pa.ExtensionArray):
        column = column.storage
    if (encoding := geoarrow.encoding_of(field)) in geoarrow.NATIVE:
        return geoarrow.to_wkb(column, encoding)
    # Arrow's casts do not cover these three.
    if pa.types.is_run_end_encoded(column.type):
        column = pc.run_end_decode(column)
    elif pa.types.is_dictionary(column.type):
        column = column.dictionary.cast(normal_type(column.type)).take(column.indices)
    elif _is_list_view(column.type):
        ends = pc.cumulative_sum(pc.list_value_length(column).fill_null(0).cast(pa.int64()))
        offsets = pa.concat_arrays([pa.array([0]), ends])
        column = pa.LargeListArray.from_arrays(offsets, column.flatten(), mask=column.is_null())
    return column.cast(normal_type(column.type))


def _is_list_view(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list_view(kind) or pa.types.is_large_list_view(kind))
