"""The shapes and sky positions in rows. A row with none is left out, and a bad one is an error."""

from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from skyjoin.arrays import Spans
from skyjoin.errors import excerpt
from skyjoin.geometry.plane.validation import validated
from skyjoin.hadoopgis.lines import Lines
from skyjoin.io.columns import wkt
from skyjoin.io.text import numbers as text_numbers


class Positions(NamedTuple):
    rows: np.ndarray
    """Where in its block each row is."""
    coordinates: np.ndarray
    """Bounds of shape (4, rows) on the plane; RA and Dec in degrees, of shape (2, rows), on the sky."""
    wkb: pa.Array | None = None
    repaired_count: int = 0
    """How many of the block's shapes were invalid, as it was read."""

    def take(self, chosen: np.ndarray) -> Self:
        wkb = None if self.wkb is None else self.wkb.take(chosen)
        return type(self)(self.rows[chosen], np.ascontiguousarray(self.coordinates[:, chosen]), wkb)


def on_plane(lines: Lines, field: int) -> Positions:
    """Invalid shapes are repaired, alike in every step, so that they are tiled as they are compared."""
    parsed, is_repaired = validated(wkt.parse(_decoded(lines.field(field, "the geometry"))), make_valid=True)
    if parsed.faults:
        row = min(parsed.faults)
        raise lines.error(row, f"field {field}: {parsed.faults[row]}")
    return _placed(parsed.bounds, parsed.wkb)._replace(repaired_count=int(is_repaired.sum()))


def on_sky(lines: Lines, ra_field: int, dec_field: int) -> Positions:
    ra_deg, dec_deg = _degrees(lines, ra_field, "RA"), _degrees(lines, dec_field, "Dec")
    if len(beyond := np.flatnonzero(np.abs(dec_deg) > 90)):
        raise lines.error(beyond[0], f"field {dec_field}: Dec {dec_deg[beyond[0]]} is outside -90 to 90")
    return _placed(np.stack([ra_deg % 360, dec_deg]), None)


def _placed(coordinates: np.ndarray, wkb: pa.Array | None) -> Positions:
    positions = Positions(np.arange(coordinates.shape[1]), coordinates, wkb)
    missing = np.isnan(coordinates).any(axis=0)
    return positions.take(np.flatnonzero(~missing)) if missing.any() else positions


def _degrees(lines: Lines, field: int, name: str) -> np.ndarray:
    text = _decoded(lines.field(field, name))
    degrees, unread = text_numbers.floats(Spans.of(text))
    if len(bad := np.union1d(unread, np.flatnonzero(np.isinf(degrees)))):
        value = excerpt(text[bad[0]].as_py())
        raise lines.error(bad[0], f"field {field}: {name} {value} is not a number of degrees")
    return degrees


def _decoded(column: pa.Array) -> pa.Array:
    try:
        return column.cast(pa.large_string())
    except pa.ArrowInvalid:
        # No position has such bytes, so this only leads to the error that names the line.
        return pa.array([value.decode(errors="replace") for value in column.to_pylist()], pa.large_string())
