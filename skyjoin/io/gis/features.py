"""What GDAL would lose of a GeoJSON file: the features' ids, which it renumbers, and a bare list."""

import codecs
import shutil
from itertools import islice
from pathlib import Path

import pyarrow as pa

_FEATURES_AT_ONCE = 1 << 16


def with_ids(path: Path, scratch: Path) -> tuple[Path, pa.Array | None]:
    """The file that GDAL is to read, and the ids if it is GeoJSON that has some."""
    import ijson

    with path.open("rb") as file:
        start = len(codecs.BOM_UTF8) * (file.read(3) == codecs.BOM_UTF8)
        file.seek(start)
        if (opening := file.read(1000).lstrip()[:1]) not in (b"{", b"["):
            return path, None
        try:
            # An object with no features in it may be one itself.
            prefixes = ["item"] if opening == b"[" else ["features.item", ""]
            chunks: list[pa.Array | None] = []
            while prefixes and not chunks:
                file.seek(start)
                ids = map(_id_of, ijson.items(file, prefixes.pop(0)))
                chunks = list(map(_column, iter(lambda: list(islice(ids, _FEATURES_AT_ONCE)), [])))  # noqa: B023
        except (ijson.JSONError, UnicodeDecodeError):
            # GDAL is more forgiving, and words what it cannot read.
            return path, None
        if opening == b"[":
            file.seek(start)
            with (path := scratch / "features.geojson").open("wb") as collection:
                collection.write(b'{"type":"FeatureCollection","features":')
                shutil.copyfileobj(file, collection)
                collection.write(b"}")
    columns = [chunk for chunk in chunks if chunk is not None]
    if len(columns) < len(chunks) or all(column.null_count == len(column) for column in columns):
        return path, None
    kind = pa.large_string() if any(column.type == pa.large_string() for column in columns) else pa.int64()
    return path, pa.concat_arrays([column.cast(kind) for column in columns])


def _id_of(feature: object) -> object:
    """`...` where a property has that name, and so comes first."""
    if not isinstance(feature, dict):
        return None
    return ... if "id" in (feature.get("properties") or ()) else feature.get("id")


def _column(ids: list[object]) -> pa.Array | None:
    if ... in ids:
        return None
    if all(one is None or (type(one) is int and abs(one) < 1 << 63) for one in ids):
        return pa.array(ids, pa.int64())
    return pa.array([None if one is None else str(one) for one in ids], pa.large_string())
