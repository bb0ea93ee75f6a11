"""The plane: shapes as boxes and WKB, and k-d cells."""

from collections.abc import Sequence
from functools import partial

import msgspec
import numpy as np
import pyarrow as pa

from joiner import plane
from joiner.boxes import Boxes
from joiner.shapes import Shapes
from skyjoin.errors import excerpt
from skyjoin.geometry.contract import Located, Reach
from skyjoin.geometry.plane import antimeridian, extents, reprojection
from skyjoin.geometry.plane.columns import OffMap, PlaneColumns, cannot_be_degrees
from skyjoin.geometry.plane.validation import with_valid_shapes
from skyjoin.geometry.rows import Rows
from skyjoin.io.columns import crs, wkt
from skyjoin.io.sources.blocks import Block
from skyjoin.io.statistics import Statistics
from tiler import kd
from tiler.placement import Placement

_NOT_DEGREES = (
    "cannot be degrees of longitude and latitude. Name another system with --crs, or a fill value with "
    "--null, or give --planar"
)
_SEPARATOR_HINT = ". Thousands may not be marked, and a decimal comma needs --decimal ,"
_BOUNDS = ("min_x", "min_y", "max_x", "max_y")


def shapes_of(rows: Rows) -> Shapes:
    shapes = wkt.to_shapes([rows[name] for name in _BOUNDS], rows.batch["wkb"])
    shapes.layers = rows.layers
    return shapes


class Plane:
    def __init__(self, sides: Sequence[PlaneColumns]) -> None:
        self._sides = sides

    def locate(self, side: int, block: Block) -> Located:
        columns = self._sides[side]
        if isinstance(columns.position, str):
            bounds, wkb, faults = _shapes(block, columns.position, columns)
            if columns.points_only:
                faults |= dict.fromkeys(
                    np.flatnonzero(wkt.other_than_points(bounds, wkb)).tolist(), "is not a point"
                )
        else:
            bounds, wkb, faults = _points(block, columns.position)
        return with_valid_shapes(_located(bounds, wkb, faults), columns.make_valid)

    def aligned(self, side: int, located: Located) -> Located:
        own = self._sides[side]
        if own.crs and own.to_crs:
            return _reprojected(located, own, own.crs, own.to_crs)
        return _within_one_turn(located, own) if own.on_globe else located

    def as_points(self, side: int, block: Block) -> tuple[np.ndarray, np.ndarray]:
        x, y = (block.floats(name)[0] for name in self._sides[side].position)
        return x, y

    def boxes(self, rows: Rows) -> Boxes:
        """What the rows are placed in cells by."""
        return rows.derived(shapes_of).boxes

    def divide(self, samples: Sequence[tuple[Rows, Reach]], weights: np.ndarray, target: float) -> bytes:
        if any(isinstance(reach, float) and reach == np.inf for _, reach in samples):
            return msgspec.json.encode([kd.LEAF])
        boxes = [plane.in_reach(self.boxes(rows), reach) for rows, reach in samples]
        low, high = (np.concatenate(corners, axis=1) for corners in zip(*boxes, strict=True))
        return msgspec.json.encode(kd.KdTiling.balanced(low, high, weights, target).nodes)

    def tiling(self, cells: bytes) -> kd.KdTiling:
        return kd.KdTiling(msgspec.json.decode(cells, type=list[kd.Split]))

    def place(self, tiling: kd.KdTiling, rows: Rows, reach: Reach) -> Placement:
        return tiling.place(*plane.in_reach(self.boxes(rows), reach))

    def may_reach(
        self, side: int, statistics: Statistics, own_reach: Reach, partners: Rows, reach: Reach
    ) -> np.ndarray:
        bounds = np.stack([partners[name] for name in _BOUNDS])
        return extents.may_reach(self._sides[side], statistics, own_reach, bounds, reach)

    def counts(self, rows: Rows) -> dict[str, int]:
        return {}

    def coordinates(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        return (rows["min_x"] + rows["max_x"]) / 2, (rows["min_y"] + rows["max_y"]) / 2

    def are_points(self, rows: Rows) -> np.ndarray:
        return np.asarray(rows.derived(shapes_of).sizes == 0)


def _located(bounds: np.ndarray, wkb: pa.Array, faults: dict[int, str]) -> Located:
    positions = dict(zip(_BOUNDS, bounds, strict=True)) | {"wkb": wkb}
    return Located(positions, np.isfinite(bounds[0]) & np.isfinite(bounds[1]), faults)


def _bounds_of(located: Located) -> np.ndarray:
    return np.stack([located.positions[name] for name in _BOUNDS])


def _within_one_turn(located: Located, own: PlaneColumns) -> Located:
    """Longitudes from 0° to 360° must meet those from -180° to 180°."""
    bounds, wkb = _bounds_of(located), located.positions["wkb"]
    is_bad = cannot_be_degrees(bounds)
    is_beyond = (np.maximum(-bounds[0], bounds[2]) > 180 + antimeridian.SLACK_DEG) & ~is_bad
    if not (is_bad.any() or is_beyond.any()):
        return located
    is_shape = wkt.other_than_points(bounds, wkb)
    bounds[::2, ~is_shape] = antimeridian.wrapped_longitudes(bounds[::2, ~is_shape])
    wrap = partial(antimeridian.wrapped, margin_deg=own.seam_margin_deg)
    bounds, wkb = reprojection.with_changed_shapes(bounds, wkb, is_beyond & is_shape, wrap)
    bounds[:, is_bad] = np.nan
    faults = _faults(is_bad, own, _NOT_DEGREES) | located.faults
    return _located(bounds, wkb, faults)._replace(remarks=located.remarks)


def _reprojected(located: Located, own: PlaneColumns, source: str, target: str) -> Located:
    bounds, systems = _bounds_of(located), f"from {crs.name(source)} to {crs.name(target)}"
    is_bad = np.zeros(len(located.present), bool)
    if crs.is_geographic(source):
        is_bad = cannot_be_degrees(bounds * np.tile(crs.degrees_per_unit(source), 2)[:, None])
        bounds[:, is_bad] = np.nan
    new = reprojection.reprojected(bounds, located.positions["wkb"], source, target)
    is_lost = new.are_torn
    if own.off_map == OffMap.REFUSED:
        is_lost = is_lost | new.are_trimmed
    elif own.off_map == OffMap.TRIMMED:
        is_lost = is_lost | (new.are_trimmed & np.isnan(new.bounds[0]))
    problem, degrees = f"cannot be reprojected {systems}", crs.in_degrees(target)
    if crs.is_on_earth(target) and not crs.code_of(degrees):
        degrees = "EPSG:4326"
    faults = (
        _faults(is_lost, own, f"{problem}, whose map cannot show it. Give --to-crs {crs.name(degrees)}")
        | _faults(
            new.are_broken, own, f"{problem}. If it is in that system, give --to-crs {crs.name(source)}"
        )
        | _faults(is_bad, own, f"{problem}: it cannot be degrees. Name its system with --crs")
    )
    moved = _located(new.bounds, new.wkb, faults | located.faults)._replace(remarks=located.remarks)
    # Edges that all but touched may now cross, which is no fault of the input.
    return with_valid_shapes(moved, True, f"the shape, reprojected {systems},")


def _faults(rows: np.ndarray, own: PlaneColumns, problem: str) -> dict[int, str]:
    return dict.fromkeys(np.flatnonzero(rows).tolist(), f"{', '.join(own.names)} {problem}")


def _shapes(block: Block, name: str, columns: PlaneColumns) -> wkt.Parsed:
    if text := block.spans(name):
        return wkt.parse_text(text, lambda rows: block.column(name).take(rows), columns.declared_crs)
    return wkt.parse(block.column(name), columns.declared_crs)


def _points(block: Block, names: tuple[str, str]) -> tuple[np.ndarray, pa.Array, dict[int, str]]:
    (x, x_faults), (y, y_faults) = (coordinate_of(block, name) for name in names)
    return np.stack([x, y, x, y]), wkt.no_wkb(len(block)), x_faults | y_faults


def coordinate_of(block: Block, name: str) -> tuple[np.ndarray, dict[int, str]]:
    """A column's values, with NaN for a blank, and why each malformed row is so."""
    values, unread = block.floats(name)
    faults = {}
    if len(bad := np.union1d(unread, np.flatnonzero(np.isinf(values)))):
        for row, value in zip(bad.tolist(), map(str, block.column(name).take(bad).to_pylist()), strict=True):
            hint = _SEPARATOR_HINT if "," in value else ""
            faults[row] = f"{name} {excerpt(value)} is not a finite number{hint}"
    return values, faults
