"""Reading only some features of a GeoPackage or FlatGeobuf layer, through its spatial index.

The features come in the order of the file, so that ties are settled as if all had been read.
"""

import struct
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from skyjoin.io.gis import gdal
from skyjoin.io.statistics import Box, RowGroup, Sieve, Statistics

_CUTS_PER_AXIS, _MOST_ROUNDS, _MOST_PIECES = 4, 10, 64
# A node of SQLite's R*Tree has a depth and a count, and then each child's number and box.
_NODE_HEAD = struct.Struct(">2xH")
_NODE_ENTRY = np.dtype([("child", ">i8"), ("x", ">f4", 2), ("y", ">f4", 2)])


class Selection(NamedTuple):
    settings: dict[str, Any]
    """For `pyogrio.open_arrow`."""
    least_rows: int
    """Fewer mean that the file is damaged."""


def has_index(layer: dict[str, Any]) -> bool:
    """`layer` is as `pyogrio.read_info` gives it."""
    is_indexed = layer["driver"] in ("GPKG", "FlatGeobuf") and layer["capabilities"]["fast_spatial_filter"]
    return bool(is_indexed and layer["features"] > 0 and layer["geometry_type"])


def selection(
    path: Path, settings: dict[str, Any], layer: dict[str, Any], column: str, sieve: Sieve
) -> Selection | None:
    """The features whose shapes, in `column`, the sieve may want. None if all are to be read."""
    if layer["driver"] == "GPKG":
        return _of_geopackage(path, layer, column, sieve)
    extent = layer["total_bounds"]
    if extent is None or not np.isfinite(extent).all() or not _has_last_feature(path, settings, layer):
        return None
    box = _box_wanted(extent, column, sieve)
    if box is None:
        return Selection({"where": "FID < 0", "bbox": (extent[0], extent[1]) * 2}, 0)
    return None if box == tuple(extent) else Selection({"bbox": box}, 0)


def _has_last_feature(path: Path, settings: dict[str, Any], layer: dict[str, Any]) -> bool:
    """A file that is cut short must be read from its start, which shows that it is."""
    pyogrio = gdal.library()
    try:
        pyogrio.raw.read(path, layer=settings["layer"], columns=[], fids=[layer["features"] - 1])
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError):
        return False
    return True


def _of_geopackage(path: Path, layer: dict[str, Any], column: str, sieve: Sieve) -> Selection | None:
    """GDAL's own spatial filter would give the features in the order of the index."""
    tree = f"rtree_{layer['layer_name']}_{layer['geometry_name']}"
    extent = _extent_of_tree(path, tree)
    if extent is None or not layer["fid_column"]:
        return None
    box = _box_wanted(extent, column, sieve)
    if box == extent:
        return None
    overlaps = "0" if box is None else "maxx >= {} AND maxy >= {} AND minx <= {} AND miny <= {}".format(*box)
    where = f"{_quoted(layer['fid_column'])} IN (SELECT id FROM {_quoted(tree)} WHERE {overlaps})"
    rows = _value_of(path, f"SELECT count(*) FROM {_quoted(layer['layer_name'])} WHERE {where}")
    return None if rows is None else Selection({"where": where}, int(rows))


def _value_of(path: Path, query: str) -> Any:
    """None if the query fails or gives no row. All of the layer is then read, which shows any damage."""
    pyogrio = gdal.library()
    try:
        *_, (values,) = pyogrio.raw.read(path, sql=query, read_geometry=False)
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError):
        return None
    return values[0] if len(values) else None


def _extent_of_tree(path: Path, tree: str) -> Box | None:
    """From the root of the index, since the extent in `gpkg_contents` need not be kept up to date."""
    query = f"SELECT hex(data) AS root FROM {_quoted(f'{tree}_node')} WHERE nodeno = 1"
    root = bytes.fromhex(_value_of(path, query) or "")
    count = _NODE_HEAD.unpack_from(root)[0] if len(root) >= _NODE_HEAD.size else 0
    if not count or len(root) < _NODE_HEAD.size + count * _NODE_ENTRY.itemsize:
        return None
    entries = np.frombuffer(root, _NODE_ENTRY, count, _NODE_HEAD.size)
    x, y = entries["x"], entries["y"]
    extent = float(x.min()), float(y.min()), float(x.max()), float(y.max())
    return extent if np.isfinite(extent).all() else None


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _box_wanted(extent: Box, column: str, sieve: Sieve) -> Box | None:
    """A box around the ground that the sieve keeps, found by cutting the extent ever finer. None for none."""
    pieces = np.array([extent], np.float64)
    for _ in range(_MOST_ROUNDS):
        pieces = np.concatenate([_cut(piece) for piece in pieces])
        groups = [RowGroup(boxes={column: piece}) for piece in pieces.tolist()]
        pieces = pieces[sieve.keeps(Statistics(groups, cuts_shapes=True))]
        if not len(pieces):
            return None
        if len(pieces) > _MOST_PIECES:
            break
    (west, south), (east, north) = pieces[:, :2].min(axis=0).tolist(), pieces[:, 2:].max(axis=0).tolist()
    return west, south, east, north


def _cut(box: np.ndarray) -> np.ndarray:
    """Boxes of shape (pieces, 4) that make up the box."""
    x, y = np.meshgrid(*(np.linspace(box[axis], box[axis + 2], _CUTS_PER_AXIS + 1) for axis in (0, 1)))
    return np.stack([x[:-1, :-1], y[:-1, :-1], x[1:, 1:], y[1:, 1:]], axis=-1).reshape(-1, 4)
