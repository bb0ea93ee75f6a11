"""Lines and polygons on the sphere.

A row's `ra` and `dec` are then the centre of a cap that holds its `wkb`, and `edges` says how to read that.
"""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from joiner.geographies import Geographies
from joiner.kernels import arcs
from skyjoin import arrays
from skyjoin.geometry.edges import EdgeRule
from skyjoin.geometry.rows import Rows
from skyjoin.io.columns import crs

_PROBLEMS = {
    arcs.Flaw.WIDE_EDGE: (
        "has an edge that spans over 180° of longitude, and so two meanings. Give --edges planar if it runs "
        "straight across the map, or --edges spherical if it takes the short way, over the antimeridian"
    ),
    arcs.Flaw.TOO_LONG: "has straight edges that are too long to follow to a metre. Split it",
    arcs.Flaw.AMBIGUOUS: "has an edge of 180° or a ring that halves the sphere, and so two meanings. "
    "Add a vertex",
}


class InCaps(NamedTuple):
    ra_deg: np.ndarray
    dec_deg: np.ndarray
    """The centres. No position is NaN."""
    columns: dict[str, Any]
    """What else travels with the rows."""
    problems: dict[str, np.ndarray]
    """Which rows each phrase makes malformed."""


def of_rows(rows: Rows) -> Geographies:
    if "wkb" not in rows or not len(rows):
        return Geographies(rows["ra"], rows["dec"], np.zeros(0, np.uint8), np.zeros(len(rows) + 1, np.int64))
    return _geographies(rows["ra"], rows["dec"], rows.batch["wkb"], rows["edges"])


def _geographies(ra: np.ndarray, dec: np.ndarray, wkb: pa.Array, edges: np.ndarray) -> Geographies:
    """All the rows of a side have the same kind of edges."""
    return Geographies(ra, dec, *arrays.bytes_and_offsets(wkb), arcs.Edges(edges.max(initial=0)))


def radii_deg(rows: Rows) -> np.ndarray | float:
    return rows["cap_deg"] if "cap_deg" in rows and rows["cap_deg"].any() else 0.0


def in_caps(ra: np.ndarray, dec: np.ndarray, wkb: pa.Array, edges: EdgeRule) -> InCaps:
    """Find a cap around each shape. `ra` and `dec` give the points, and are NaN where a row has none."""
    kind = arcs.Edges.ORIENTED if edges.are_oriented else arcs.Edges.GREAT_CIRCLES
    kinds = np.full(len(ra), arcs.Edges.STRAIGHT if edges.are_straight else kind, np.uint8)
    data, offsets = arrays.bytes_and_offsets(wkb)
    wkb = arrays.slices(data, offsets[:-1], np.where(np.isnan(ra), offsets[:-1], offsets[1:]))
    if not wkb.total_values_length:
        return InCaps(ra, dec, {"wkb": wkb, "cap_deg": np.zeros(len(ra)), "edges": kinds}, {})
    caps = _geographies(ra, dec, wkb, kinds).caps()
    problems = {problem: caps.flaws & flaw.value > 0 for flaw, problem in _PROBLEMS.items()}
    if edges.are_chosen:
        del problems[_PROBLEMS[arcs.Flaw.WIDE_EDGE]]
    return InCaps(
        caps.ra_deg, caps.dec_deg, {"wkb": wkb, "cap_deg": caps.radius_deg, "edges": kinds}, problems
    )


def converted(given: dict[str, Any], convert: crs.Conversion) -> dict[str, Any]:
    """In another frame or datum. Straight edges and cuts belong to the old map, so they become arcs first."""
    from skyjoin.io.columns import wkt

    wkb = arrays.from_bytes(
        *_geographies(given["ra"], given["dec"], given["wkb"], given["edges"]).oriented_wkb()
    )
    bounds, wkb, *_ = wkt.converted(np.stack([given["ra"], given["dec"]] * 2), wkb, convert)
    caps = in_caps(bounds[0], bounds[1], wkb, EdgeRule(are_oriented=True))
    return {"ra": caps.ra_deg, "dec": caps.dec_deg, **caps.columns}
