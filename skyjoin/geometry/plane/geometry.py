"""The plane: shapes as boxes and WKB, and k-d cells."""

from collections.abc import Sequence

import msgspec
import numpy as np
import pyarrow as pa

from joiner import plane
from joiner.shapes import Shapes
from skyjoin.errors import excerpt
from skyjoin.geometry.contract import Located, Reach
from skyjoin.geometry.plane.columns import PlaneColumns
from skyjoin.geometry.plane.validation import with_valid_shapes
from skyjoin.geometry.rows import Rows
from skyjoin.io.columns import crs, wkt
from skyjoin.io.sources.blocks import Block
from tiler import kd
from tiler.placement import Placement

_SEPARATOR_HINT = ". Thousands may not be marked, and a decimal comma needs --decimal ,"
_BOUNDS = ("min_x", "min_y", "max_x", "max_y")


def shapes_of(rows: Rows) -> Shapes:
    return wkt.to_shapes([rows[name] for name in _BOUNDS], rows.batch["wkb"])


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
        own, given = self._sides[side], located.positions
        if not (own.crs and own.to_crs):
            return located
        bounds, convert = np.stack([given[name] for name in _BOUNDS]), crs.conversion(own.crs, own.to_crs)
        bounds, wkb, lost = wkt.converted(bounds, given["wkb"], convert)
        systems = f"from {crs.name(own.crs)} to {crs.name(own.to_crs)}"
        faults = {row: f"{', '.join(own.names)} {reason} {systems}" for row, reason in lost.items()}
        moved = _located(bounds, wkb, faults | located.faults)._replace(remarks=located.remarks)
        # Vertices move and edges stay straight, so edges that were close may now cross.
        return with_valid_shapes(moved, own.make_valid, f"the shape, reprojected {systems},")

    def as_points(self, side: int, block: Block) -> tuple[np.ndarray, np.ndarray]:
        x, y = (block.floats(name)[0] for name in self._sides[side].names)
        return x, y

    def divide(self, samples: Sequence[tuple[Rows, Reach]], weights: np.ndarray, target: float) -> bytes:
        if any(isinstance(reach, float) and reach == np.inf for _, reach in samples):
            return msgspec.json.encode([kd.LEAF])
        boxes = [plane.in_reach(rows.derived(shapes_of).boxes, reach) for rows, reach in samples]
        low, high = (np.concatenate(corners, axis=1) for corners in zip(*boxes, strict=True))
        return msgspec.json.encode(kd.KdTiling.balanced(low, high, weights, target).nodes)

    def tiling(self, cells: bytes) -> kd.KdTiling:
        return kd.KdTiling(msgspec.json.decode(cells, type=list[kd.Split]))

    def place(self, tiling: kd.KdTiling, rows: Rows, reach: Reach) -> Placement:
        return tiling.place(*plane.in_reach(rows.derived(shapes_of).boxes, reach))

    def counts(self, rows: Rows) -> dict[str, int]:
        return {}

    def coordinates(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        return (rows["min_x"] + rows["max_x"]) / 2, (rows["min_y"] + rows["max_y"]) / 2

    def are_points(self, rows: Rows) -> np.ndarray:
        return np.asarray(rows.derived(shapes_of).sizes == 0)


def _located(bounds: np.ndarray, wkb: pa.Array, faults: dict[int, str]) -> Located:
    positions = dict(zip(_BOUNDS, bounds, strict=True)) | {"wkb": wkb}
    return Located(positions, np.isfinite(bounds[0]) & np.isfinite(bounds[1]), faults)


def _shapes(block: Block, name: str, columns: PlaneColumns) -> wkt.Parsed:
    if text := block.spans(name):
        return wkt.parse_text(text, lambda rows: block.column(name).take(rows), columns.declared_crs)
    return wkt.parse(block.column(name), columns.declared_crs)


def _points(block: Block, names: tuple[str, str]) -> tuple[np.ndarray, pa.Array, dict[int, str]]:
    coordinates, faults = [], {}
    for name in names:
        values, unread = block.floats(name)
        coordinates.append(values)
        if len(bad := np.union1d(unread, np.flatnonzero(np.isinf(values)))):
            for row, value in zip(
                bad.tolist(), map(str, block.column(name).take(bad).to_pylist()), strict=True
            ):
                hint = _SEPARATOR_HINT * ("," in value)
                faults[row] = f"{name} {excerpt(value)} is not a finite number{hint}"
    return np.stack(coordinates * 2), wkt.no_wkb(len(block)), faults
