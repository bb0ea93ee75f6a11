"""What the first rows of a source show about its shapes."""

from collections.abc import Sequence
from contextlib import closing

import pyarrow as pa

from skyjoin.io.columns.tags import CRS, tag
from skyjoin.io.sources.reading import read_split
from skyjoin.io.sources.source import Source, Split

_GLANCE_BYTES = 1 << 14


def first_values(source: Source, names: Sequence[str]) -> dict[str, pa.Array]:
    if not source.parts or not names:
        return {}
    with closing(read_split(source, Split(0, 0, 0, source.parts[0].extent, 0), names, _GLANCE_BYTES)) as read:
        block = next((block for block in read if len(block)), None)
    return {name: block.column(name) for name in names} if block else {}


def crs_of(source: Source, column: str) -> str | None:
    """The column's coordinate system, from the file or else from the first row that has an SRID."""
    from skyjoin.io.columns import wkt

    declared = tag(source.schema.field(column), CRS)
    values = {} if declared else first_values(source, [column])
    srid = wkt.declared_srid(values[column]) if values else None
    return f"EPSG:{srid}" if srid else declared
