"""Shapes of the curved types, such as MULTISURFACE, as the lines and polygons that GEOS takes.

Most such layers have no arc at all, and come out exactly. An arc becomes steps of 4 degrees, as in GeoPandas.
"""

import io

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjoin import arrays
from skyjoin.io.gis import gdal

_CURVED_TYPES = (8, 9, 10, 11, 12)
"""WKB's CircularString, CompoundCurve, CurvePolygon, MultiCurve and MultiSurface."""
_HEADER_BYTES = 5


def linearized(wkb: pa.Array) -> pa.Array:
    """A column of the WKB that GDAL gives, which is ISO and little-endian."""
    data, offsets = arrays.bytes_and_offsets(wkb.cast(pa.large_binary()))
    rows = np.flatnonzero(np.diff(offsets) >= _HEADER_BYTES)
    types = data[offsets[rows, None] + np.arange(1, _HEADER_BYTES)].view("<u4").ravel() % 1000
    is_curved = np.zeros(len(wkb), bool)
    is_curved[rows] = np.isin(types, _CURVED_TYPES)
    if not is_curved.any():
        return wkb
    # pyogrio linearizes what it reads as arrays, and not what it streams, so these rows take that way.
    pyogrio, layer = gdal.library(), io.BytesIO()
    pyogrio.write_arrow(
        pa.table({"shape": wkb.filter(is_curved)}),
        layer,
        driver="GPKG",
        layer="curves",
        geometry_name="shape",
        geometry_type="Unknown",
        layer_options={"SPATIAL_INDEX": "NO"},
    )
    _, _, shapes, _ = pyogrio.raw.read(layer)
    return pc.replace_with_mask(wkb, is_curved, pa.array(shapes, wkb.type))
