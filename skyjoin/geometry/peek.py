"""What the first rows of a source show about its shapes."""

from collections.abc import Sequence
from contextlib import closing

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjoin import arrays
from skyjoin.io import storage
from skyjoin.io.columns.tags import CRS, GEOMETRY, tag, tagged
from skyjoin.io.sources.blocks import Block
from skyjoin.io.sources.reading import read_split
from skyjoin.io.sources.source import Source, Split

_GLANCE_BYTES = 1 << 14
_LOOKS_LIKE_A_SHAPE = (
    r"(?i)^\s*((srid=\d+;\s*)?(multi)?(point|linestring|polygon|geometrycollection)[\szm]*(\(|empty)"
    r"|(\\x)?0[01][0-9a-f]{40})"
)


def first_values(source: Source, names: Sequence[str]) -> dict[str, pa.Array]:
    block = first_block(source, names)
    return {name: block.column(name) for name in names} if block else {}


def first_block(source: Source, names: Sequence[str]) -> Block | None:
    if not source.parts or not names:
        return None
    part = source.parts[0]
    # All the rows that are asked of a remote typed file are fetched before the first is given.
    stop = part.extent if part.text or not storage.is_remote(part.uri) else min(part.extent, _GLANCE_BYTES)
    with closing(read_split(source, Split(0, 0, 0, stop, 0), names, _GLANCE_BYTES)) as read:
        return next((block for block in read if len(block)), None)


def crs_of(source: Source, column: str) -> str | None:
    """The column's coordinate system, from the file or else from the first row that has an SRID."""
    from skyjoin.io.columns import wkt

    declared = tag(source.schema.field(column), CRS)
    values = {} if declared else first_values(source, [column])
    srid = wkt.declared_srid(values[column]) if values else None
    return f"EPSG:{srid}" if srid else declared


def field_with_crs(source: Source, column: str) -> pa.Field:
    """The column's field, tagged with its coordinate system if it may hold shapes."""
    field = source.schema.field(column)
    if arrays.is_text(field.type) or arrays.is_binary(field.type):
        return tagged(field, CRS, crs_of(source, column))
    return field


def columns_of_shapes(source: Source) -> list[str]:
    marked = [field.name for field in source.schema if tag(field, GEOMETRY)]
    texts = [field.name for field in source.schema if arrays.is_text(field.type)]
    values = {} if marked else first_values(source, texts)
    return marked or [
        name
        for name, text in values.items()
        if pc.any(pc.match_substring_regex(text, _LOOKS_LIKE_A_SHAPE)).as_py()
    ]


def shows_only_points(source: Source, column: str) -> bool:
    from skyjoin.io.columns import wkt

    return not any(
        wkt.other_than_points(*wkt.parse(values)[:2]).any()
        for values in first_values(source, [column]).values()
    )


def first_bounds(source: Source, position: tuple[str, str] | str) -> np.ndarray:
    """The least x and y and then the greatest, of shape (4, rows), of the first rows with a position."""
    from skyjoin.io.columns import wkt

    block = first_block(source, [position] if isinstance(position, str) else position)
    if block is None:
        return np.zeros((4, 0))
    if isinstance(position, str):
        bounds = wkt.parse(block.column(position)).bounds
    else:
        bounds = np.stack([block.floats(name)[0] for name in position] * 2)
    return np.asarray(bounds[:, np.isfinite(bounds).all(axis=0)])
