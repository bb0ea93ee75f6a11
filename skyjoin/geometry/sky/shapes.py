"""Lines and polygons on the sky. A row's `ra` and `dec` are then the centre of a cap that holds its `wkb`."""

from typing import Any

import numpy as np
import pyarrow as pa

from joiner.geographies import Geographies
from skyjoin import arrays
from skyjoin.geometry.rows import Rows
from skyjoin.io.columns import crs


def of_rows(rows: Rows) -> Geographies:
    none = np.zeros(0, np.uint8), np.zeros(len(rows) + 1, np.int64)
    wkb = arrays.bytes_and_offsets(rows.batch["wkb"]) if "wkb" in rows else none
    return Geographies(rows["ra"], rows["dec"], *wkb)


def radii_deg(rows: Rows) -> np.ndarray | float:
    return rows["cap_deg"] if "cap_deg" in rows and rows["cap_deg"].any() else 0.0


def in_caps(
    ra: np.ndarray, dec: np.ndarray, wkb: pa.Array
) -> tuple[np.ndarray, np.ndarray, dict[str, Any], np.ndarray]:
    """The centres, the other columns that travel, and which rows are ambiguous. No position is NaN."""
    data, offsets = arrays.bytes_and_offsets(wkb)
    wkb = arrays.slices(data, offsets[:-1], np.where(np.isnan(ra), offsets[:-1], offsets[1:]))
    if not wkb.total_values_length:
        return ra, dec, {"wkb": wkb, "cap_deg": np.zeros(len(ra))}, np.zeros(len(ra), bool)
    caps = Geographies(ra, dec, *arrays.bytes_and_offsets(wkb)).caps()
    return caps.ra_deg, caps.dec_deg, {"wkb": wkb, "cap_deg": caps.radius_deg}, caps.are_ambiguous


def converted(given: dict[str, Any], convert: crs.Conversion) -> dict[str, Any]:
    from skyjoin.io.columns import wkt

    bounds, wkb, _ = wkt.converted(np.stack([given["ra"], given["dec"]] * 2), given["wkb"], convert)
    ra, dec, more, _ = in_caps(bounds[0], bounds[1], wkb)
    return {"ra": ra, "dec": dec, **more}
