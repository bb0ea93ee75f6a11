"""What GeoParquet says of the shapes that were written: each row's box, the box of all, and their types.

The column of boxes is the covering. Its statistics let a reader skip row groups.
"""

import json
from typing import Any

import numpy as np
import pyarrow as pa

from skyjoin import arrays
from skyjoin.arrays import Spans
from skyjoin.io.columns import plain_wkb
from skyjoin.io.columns.primary_shapes import primary_shapes
from skyjoin.io.columns.tags import EDGES, GEOMETRY, tag

CORNERS = ("xmin", "ymin", "xmax", "ymax")
_IS_ADDED = b"skyjoin:covering"
_BOX = pa.struct([(corner, pa.float64()) for corner in CORNERS])
_KINDS = (
    "Point",
    "LineString",
    "Polygon",
    "MultiPoint",
    "MultiLineString",
    "MultiPolygon",
    "GeometryCollection",
)
# ISO WKB adds this to a kind's code.
_HAS_Z = 1000
_TYPE_NAMES = {
    code + for_z: name + suffix
    for code, name in enumerate(_KINDS, 1)
    for for_z, suffix in ((0, ""), (_HAS_Z, " Z"))
}
_HEADER_BYTES = 5


def is_added(field: pa.Field) -> bool:
    """Whether a stored column is a covering that skyjoin wrote, and so none of the table's own."""
    return _IS_ADDED in (field.metadata or {})


class ShapeSummary:
    """Sees each batch of ISO WKB on its way to a file."""

    def __init__(self, schema: pa.Schema) -> None:
        shapes = [field for field in schema if tag(field, GEOMETRY) == "wkb"]
        self._codes: dict[str, set[int]] = {field.name: set() for field in shapes}
        # A great circle leaves the box of its ends.
        self._extents = {field.name: np.full(4, np.nan) for field in shapes if not tag(field, EDGES)}
        primary = primary_shapes(shapes)
        self._covered = primary.name if primary is not None and primary.name in self._extents else None
        self.added_fields: list[pa.Field] = []
        """The covering, if there is to be one."""
        if self._covered:
            self.added_fields.append(pa.field(_free_name(schema), _BOX, metadata={_IS_ADDED: b"bbox"}))

    def completed(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """The rows with the `added_fields`."""
        for name, codes in self._codes.items():
            wkb = batch[name]
            codes.update(_type_codes(wkb))
            if name not in self._extents:
                continue
            bounds, extent = _bounds_of(wkb), self._extents[name]
            extent[:2] = np.fmin(extent[:2], np.fmin.reduce(bounds[:2], axis=1, initial=np.nan))
            extent[2:] = np.fmax(extent[2:], np.fmax.reduce(bounds[2:], axis=1, initial=np.nan))
            if name == self._covered:
                is_missing = wkb.is_null() if wkb.null_count else None
                boxes = pa.StructArray.from_arrays(list(bounds), CORNERS, mask=is_missing)
                batch = batch.append_column(self.added_fields[0], boxes)
        return batch

    def described(self, metadata: dict[bytes, bytes]) -> dict[bytes, bytes]:
        """The file's metadata, with what has been seen."""
        if not self._codes:
            return metadata
        geo = json.loads(metadata[b"geo"])
        for name in self._codes:
            geo["columns"][name] |= self._description(name)
        return metadata | {b"geo": json.dumps(geo).encode()}

    def _description(self, name: str) -> dict[str, Any]:
        """An empty list of types leaves them open, as it must for those that GeoParquet has no name for."""
        codes = self._codes[name]
        type_names = sorted({_TYPE_NAMES[code] for code in codes}) if codes <= set(_TYPE_NAMES) else []
        description: dict[str, Any] = {"geometry_types": type_names}
        if name in self._extents and np.isfinite(self._extents[name]).all():
            description["bbox"] = self._extents[name].tolist()
        if name == self._covered:
            column = self.added_fields[0].name
            description["covering"] = {"bbox": {corner: [column, corner] for corner in CORNERS}}
        return description


def _free_name(schema: pa.Schema) -> str:
    """Many readers ignore the case of names."""
    taken, name = {name.lower() for name in schema.names}, "bbox"
    while name in taken:
        name = f"geometry_{name}"
    return name


def _bounds_of(wkb: pa.Array) -> np.ndarray:
    """Of shape (4, rows), and NaN for a row that is missing, empty or unreadable."""
    bounds = plain_wkb.parse(*Spans.of(wkb))[0]
    left_to_geos = np.flatnonzero(np.isnan(bounds[0]) & arrays.flags(wkb.is_valid()))
    if len(left_to_geos):
        from skyjoin.io.columns import wkt

        bounds[:, left_to_geos] = wkt.parse_with_geos(wkb.take(left_to_geos)).bounds
    return bounds


def _type_codes(wkb: pa.Array) -> list[int]:
    """The distinct ones in the rows' headers."""
    data, starts, stops = Spans.of(wkb)
    starts = starts[stops - starts >= _HEADER_BYTES]
    if not len(starts):
        return []
    # A little-endian word that starts at every byte, so that each row's code takes one look-up.
    words = np.ndarray(len(data) - 3, "<u4", data, strides=1)[starts + 1]
    codes = np.where(data.take(starts), words, words.byteswap())
    return list(pa.array(codes).unique().to_pylist())
