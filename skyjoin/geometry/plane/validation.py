"""Only valid shapes reach a join: GEOS's answers for an invalid one depend on how it is asked."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from joiner import repair
from joiner.kernels import validity
from skyjoin import arrays
from skyjoin.geometry.contract import REPAIRED_TO_NOTHING, Located
from skyjoin.io.columns import wkt

REPAIRED = "invalid and repaired"
"""What the summary calls those rows."""
_BOUNDS = ("min_x", "min_y", "max_x", "max_y")


class Validated(NamedTuple):
    shapes: wkt.Parsed
    """A row that stays invalid has a fault, and no position."""
    is_repaired: np.ndarray


def validated(shapes: wkt.Parsed, make_valid: bool, subject: str = "the shape") -> Validated:
    """Repair the invalid shapes or, without `make_valid`, make them faults that begin with `subject`."""
    is_repaired = np.zeros(len(shapes.wkb), bool)
    # Coordinates whose products overflow make numpy warn of what GEOS does with them.
    with np.errstate(all="ignore"):
        rows, invalid = _invalid(shapes)
        if not len(rows):
            return Validated(shapes, is_repaired)
        valid = repair.repaired(invalid) if make_valid else np.full(len(rows), None)
        is_lost = shapely.is_missing(valid)
        reasons = shapely.is_valid_reason(invalid[is_lost])
    remedy = "GEOS cannot repair it" if make_valid else "Leave out --no-make-valid to have it repaired"
    faults = {
        row: f"{subject} is invalid: {reason}. {remedy}"
        for row, reason in zip(rows[is_lost].tolist(), reasons, strict=True)
    }
    is_repaired[rows[~is_lost]] = True
    return Validated(_replaced(shapes, rows, valid)._replace(faults=faults | shapes.faults), is_repaired)


def with_valid_shapes(located: Located, make_valid: bool, subject: str = "the shape") -> Located:
    """As `validated`, for located rows. Those that are repaired are counted, with any that were before."""
    positions = located.positions
    if not len(arrays.bytes_and_offsets(positions["wkb"])[0]):
        return located
    given = wkt.Parsed(np.stack([positions[name] for name in _BOUNDS]), positions["wkb"], located.faults)
    (bounds, wkb, faults), is_repaired = validated(given, make_valid, subject)
    columns = dict(zip(_BOUNDS, bounds, strict=True)) | {"wkb": wkb}
    is_repaired = is_repaired | located.remarks.get(REPAIRED, False)
    is_emptied = located.present & np.isnan(bounds[0]) | located.remarks.get(REPAIRED_TO_NOTHING, False)
    remarks = {REPAIRED: is_repaired, REPAIRED_TO_NOTHING: is_emptied}
    return located.extended(columns, faults, remarks)._replace(present=located.present & ~np.isnan(bounds[0]))


def _invalid(shapes: wkt.Parsed) -> tuple[np.ndarray, np.ndarray]:
    """The numbers and geometries of the invalid rows. GEOS sees only those that the kernel does not pass."""
    is_plain = validity.plainly_valid(*arrays.bytes_and_offsets(shapes.wkb))
    doubtful = np.flatnonzero(~is_plain & ~np.isnan(shapes.bounds[0]))
    if not len(doubtful):
        return doubtful, np.empty(0, object)
    geometries = shapely.from_wkb(arrays.numbers(shapes.wkb.take(doubtful)))
    is_invalid = ~shapely.is_valid(geometries)
    return doubtful[is_invalid], geometries[is_invalid]


def _replaced(shapes: wkt.Parsed, rows: np.ndarray, geometries: np.ndarray) -> wkt.Parsed:
    new = wkt.parse_with_geos(pa.array(shapely.to_wkb(geometries), pa.large_binary()))
    bounds, is_replaced = shapes.bounds.copy(), np.zeros(len(shapes.wkb), bool)
    bounds[:, rows], is_replaced[rows] = new.bounds, True
    wkb = pc.replace_with_mask(shapes.wkb, is_replaced, new.wkb.fill_null(b""))
    return wkt.Parsed(bounds, wkb, shapes.faults)
