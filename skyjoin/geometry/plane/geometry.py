"""The plane as a space: k-d cells, and pairs by GEOS predicate or distance."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import msgspec
import numpy as np
import pyarrow as pa

from joiner import nearest, plane, predicates
from joiner.boxes import Boxes
from joiner.shapes import Shapes
from skyjoin.errors import excerpt
from skyjoin.geometry.contract import LEFT, Located, Match, Pairs, UntestableRowsError
from skyjoin.geometry.plane.columns import PlaneColumns
from skyjoin.geometry.rows import Rows
from skyjoin.io.columns import plain_wkt, wkt
from skyjoin.io.sources.blocks import Block
from tiler import kd
from tiler.placement import Placement

_SEPARATOR_HINT = ". Thousands may not be marked, and a decimal comma needs --decimal ,"
_BOUNDS = ("min_x", "min_y", "max_x", "max_y")


def _shapes(rows: Rows) -> Shapes:
    return wkt.to_shapes(np.stack([rows[name] for name in _BOUNDS]), rows.batch["wkb"])


class Plane:
    """A search for the nearest takes `landmarks`: a sample of the side that is searched."""

    def __init__(self, match: Match, sides: Sequence[PlaneColumns], landmarks: Rows | None = None) -> None:
        self._match, self._sides, self._landmarks = match, sides, landmarks
        self._limit = np.inf if match.limit is None else match.limit
        self._searches = match.wants_nearest and match.predicate is None

    def columns(self, side: int) -> list[str]:
        return self._sides[side].names

    def locate(self, side: int, block: Block) -> Located:
        columns = self._sides[side]
        if isinstance(columns.position, str):
            bounds, wkb, faults = wkt.parse(block.column(columns.position), columns.make_valid)
            if columns.points_only:
                faults |= dict.fromkeys(
                    np.flatnonzero(wkt.other_than_points(bounds, wkb)).tolist(), "is not a point"
                )
        else:
            bounds, wkb, faults = _points(block, columns.position)
        positions = dict(zip(_BOUNDS, bounds, strict=True)) | {"wkb": wkb}
        return Located(positions, np.isfinite(bounds[0]) & np.isfinite(bounds[1]), faults)

    def divide(self, samples: Sequence[tuple[Rows, np.ndarray]], target: float) -> bytes:
        if self._match.predicate == "st_disjoint":
            return msgspec.json.encode([kd.LEAF])
        boxes = [self._reach_boxes(side, rows) for side, (rows, _) in enumerate(samples)]
        low, high = (np.concatenate(corners, axis=1) for corners in zip(*boxes, strict=True))
        weights = np.concatenate([weights for _, weights in samples])
        return msgspec.json.encode(kd.KdTiling.balanced(low, high, weights, target).nodes)

    def tiling(self, cells: bytes) -> kd.KdTiling:
        return kd.KdTiling(msgspec.json.decode(cells, type=list[kd.Split]))

    def place(self, tiling: kd.KdTiling, side: int, rows: Rows) -> Placement:
        return tiling.place(*self._reach_boxes(side, rows))

    def pairs(self, left: Rows, right: Rows) -> Iterator[Pairs]:
        a, b, match = left.derived(_shapes), right.derived(_shapes), self._match
        try:
            if self._searches:
                yield from self._nearest([left, right])
            elif match.predicate is None:
                for found in plane.nearby_pairs(a, b, (0.0, self._limit), match.index):
                    yield Pairs(*found).where(found[2] <= self._limit)
            else:
                # Shapes that meet are no distance apart.
                measured = match.predicate == "st_disjoint" and match.find != "all"
                for i, j in plane.matching_pairs(a, b, match.predicate, index=match.index):
                    yield Pairs(i, j, predicates.distances(a, b, i, j) if measured else np.zeros(len(i)))
        except predicates.UntestablePairError as error:
            ids = int(left.ids[error.left_row]), int(right.ids[error.right_row])
            raise UntestableRowsError(*ids, error.reason) from None

    def coordinates(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        return (rows["min_x"] + rows["max_x"]) / 2, (rows["min_y"] + rows["max_y"]) / 2

    def are_points(self, rows: Rows) -> np.ndarray:
        return np.asarray(rows.derived(_shapes).sizes == 0)

    @cached_property
    def _landmark_bound(self) -> nearest.NeighbourBound:
        anchors = _shapes(self._landmarks).anchors() if self._landmarks else np.zeros((2, 0))
        return nearest.NeighbourBound(anchors, self._match.search_depth)

    def _reach_boxes(self, side: int, rows: Rows) -> Boxes:
        shapes, owns = rows.derived(_shapes), side == self._match.owner
        if self._searches and owns:
            reach = np.minimum(self._landmark_bound.distances(shapes.anchors()), self._limit)
            return plane.in_reach(shapes.boxes, reach)
        by_distance = self._match.predicate is None and not self._searches and not owns
        return plane.in_reach(shapes.boxes, self._limit if by_distance else 0.0)

    def _nearest(self, sides: list[Rows]) -> Iterator[Pairs]:
        owner = self._match.owner
        kept, partners, bound = sides[1 - owner].derived(self._searchable)
        owners = sides[owner].derived(_shapes)
        reach = np.minimum(bound.distances(owners.anchors()), self._limit)
        left, right = (owners, partners) if owner == LEFT else (partners, owners)
        reaches = (reach, 0.0) if owner == LEFT else (0.0, reach)
        for found in plane.nearby_pairs(left, right, reaches, self._match.index):
            yield Pairs(*found).where(found[2] <= self._limit).renumbered(1 - owner, kept)

    def _searchable(self, rows: Rows) -> tuple[np.ndarray, Shapes, nearest.NeighbourBound]:
        """The rows that can be anyone's nearest, their shapes, and how far one need look for them."""
        shapes, kept, depth = rows.derived(_shapes), np.arange(len(rows)), self._match.search_depth
        if shapes.all_points:
            kept = nearest.first_of_equals(shapes.boxes.low, rows.ids, depth)
            shapes = _shapes(rows.take(kept))
        return kept, shapes, nearest.NeighbourBound(shapes.anchors(), depth)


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
    return np.stack(coordinates * 2), plain_wkt.no_wkb(len(block)), faults
