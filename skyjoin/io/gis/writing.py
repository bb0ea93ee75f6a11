"""Results as a layer that GDAL writes, block by block. The first column of shapes is its geometry."""

import shutil
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from skyjoin import arrays
from skyjoin.errors import OutputError
from skyjoin.io import gis
from skyjoin.io.columns import crs, plain_types, wkt
from skyjoin.io.columns.tags import CRS, GEOMETRY, tag
from skyjoin.io.text import writer as text_writer

_HAS_SRID = 0x20000000


class Layer(NamedTuple):
    driver: str
    suffix: str
    options: dict[str, str]

    def write(self, schema: pa.Schema, batches: Iterable[pa.RecordBatch], path: Path, scratch: Path) -> None:
        pyogrio = gis.library()
        shapes = next((field for field in schema if tag(field, GEOMETRY)), None)
        if shapes is None:
            raise OutputError(f"{self.driver} needs shapes or a position, and the result has neither.")
        if self.driver == "GeoJSON" and (system := tag(shapes, CRS)) and not crs.code_of(system):
            raise OutputError("GeoJSON can name a coordinate system only by its code. Write a GeoPackage.")
        names = [name.lower() for name in schema.names]
        if self.driver == "GPKG" and len(set(names)) < len(names):
            raise plain_types.refusal(
                schema[names.index(max(names, key=names.count))], "GPKG", "a twin in case"
            )
        target = pa.schema(
            (field.name, pa.large_binary() if field.name == shapes.name else _plain(field))
            for field in schema
        )
        raised: list[BaseException] = []

        def converted() -> Iterator[pa.RecordBatch]:
            try:
                for batch in batches:
                    columns = list(map(_converted, batch.columns, schema, target.types))
                    if self.driver == "FlatGeobuf" and _has_z_or_m(columns[schema.names.index(shapes.name)]):
                        raise OutputError("FlatGeobuf would lose the shapes' Z or M. Write a GeoPackage.")
                    yield pa.record_batch(columns, target)
            except BaseException as error:
                # GDAL would keep only its text.
                raised.append(error)

        options = dict(self.options)
        if self.driver == "GPKG":
            key = next(name for size in range(len(names) + 1) if (name := "fid" + "_" * size) not in names)
            options |= {"FID": key, "GEOMETRY_NAME": shapes.name}
        # The driver goes by the ending, and the layer is named as the file that `path` is to become.
        named = scratch / f"layer{self.suffix}"
        try:
            with warnings.catch_warnings(action="ignore"):
                pyogrio.write_arrow(
                    pa.RecordBatchReader.from_batches(target, converted()), named,
                    layer=path.name.lstrip(".").partition(".")[0], driver=self.driver, crs=tag(shapes, CRS),
                    geometry_name=shapes.name, geometry_type="Unknown", layer_options=options,
                )  # fmt: skip
        except RuntimeError as error:
            raised.append(OutputError(f"Cannot write {self.driver}: {error}"))
        if raised:
            raise raised[0]
        shutil.move(named, path)


GEOPACKAGE = Layer("GPKG", ".gpkg", {})
GEOJSON = Layer("GeoJSON", ".geojson", {"SIGNIFICANT_FIGURES": "17"})
# Its index would hold every row in memory, reorder them, and allow none without a shape.
FLATGEOBUF = Layer("FlatGeobuf", ".fgb", {"SPATIAL_INDEX": "NO"})


def _plain(field: pa.Field) -> pa.DataType:
    """What GDAL has no exact type for becomes text."""
    kind = field.type
    if pa.types.is_integer(kind):
        return pa.large_string() if kind == pa.uint64() else pa.int64()
    if pa.types.is_floating(kind):
        return pa.float64()
    if pa.types.is_timestamp(kind):
        # Not every driver knows a zone by its name.
        return pa.timestamp(kind.unit, kind.tz and "UTC")
    return kind if kind in (pa.bool_(), pa.date32()) else pa.large_string()


def _has_z_or_m(wkb: pa.Array) -> bool:
    data, offsets = arrays.bytes_and_offsets(wkb.drop_null())
    starts = offsets[:-1][np.diff(offsets) >= 5]
    codes = data[starts[:, None] + np.arange(1, 5)]
    kinds = np.where(data[starts], codes.view("<u4").ravel(), codes.view(">u4").ravel())
    return bool(np.any(kinds & ~np.uint32(_HAS_SRID) > 1000))


def _converted(column: pa.Array, field: pa.Field, kind: pa.DataType) -> pa.Array:
    if kind == pa.large_binary():
        return wkt.as_wkb(column, field)
    if pa.types.is_nested(column.type):
        return text_writer.as_json(column)
    return column if column.type == kind else plain_types.as_type(column, field, kind)
