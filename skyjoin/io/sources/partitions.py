"""Columns that Spark, pandas and DuckDB keep only in the names of folders, as in `field=x/part-0.parquet`."""

import re
from collections.abc import Sequence
from urllib.parse import unquote

import msgspec
import pyarrow as pa

from skyjoin.arrays import Spans
from skyjoin.io.sources.source import Part, Source
from skyjoin.io.text import numbers as text_numbers

_NULL = "__HIVE_DEFAULT_PARTITION__"


def with_folder_columns(source: Source, inner_paths: Sequence[str]) -> Source:
    """`inner_paths` are those of the parts, below the input's folder."""
    found = [dict(re.findall(r"([^/=]+)=([^/]*)/", path)) for path in inner_paths]
    names = [
        name for name in dict.fromkeys(key for own in found for key in own) if name not in source.schema.names
    ]
    if not names:
        return source
    values = [{name: unquote(own[name]) for name in names if own.get(name, _NULL) != _NULL} for own in found]
    schema = source.schema
    for name in names:
        seen = text_numbers.kinds_seen(
            Spans.of(pa.array([own.get(name, "") for own in values], pa.string())), False
        )
        is_whole = seen == text_numbers.Seen.INTEGER and not source.is_text
        schema = schema.append(pa.field(name, pa.int64() if is_whole else pa.large_string()))
    parts = tuple(
        msgspec.structs.replace(part, constants=tuple((name, own.get(name, "")) for name in names))
        for part, own in zip(source.parts, values, strict=True)
    )
    return msgspec.structs.replace(source.with_schema(schema), parts=parts)


def completed(batch: pa.RecordBatch, part: Part, schema: pa.Schema) -> pa.RecordBatch:
    """The rows of the file itself, with those of the part's constants that the schema has."""
    for name, text in part.constants:
        if name in schema.names:
            value = text_numbers.typed(Spans.of(pa.array([text])), schema.field(name).type, False)
            batch = batch.append_column(name, pa.repeat(value[0], len(batch)))
    return batch.select(schema.names)
