"""The sky as a space: HEALPix cells, and pairs by great-circle separation."""

from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

from joiner import nearest, sphere
from skyjoin.geometry.contract import LEFT, RIGHT, Located, Match, Pairs
from skyjoin.geometry.rows import Rows
from skyjoin.geometry.sky import positions
from skyjoin.geometry.sky.columns import SkyColumns
from skyjoin.io.sources.blocks import Block
from tiler import healpix
from tiler.placement import Placement

# Covers the rounding of a pixel's edge, and the many names of a pole.
_PLACEMENT_SLACK_DEG = 1e-9
# Cells stay this many orders coarser than the reach, or most rows would be copied.
_ORDERS_ABOVE_REACH = 1
_FINEST_CELL_ORDER = 22
# Past this many pairs a row, a search for the nearest first bounds how far each row need look.
_CROWD_PAIRS_PER_ROW = 4


class Sky:
    def __init__(self, match: Match, sides: Sequence[SkyColumns]) -> None:
        self._match, self._sides = match, sides
        self._radius_deg = 180.0 if match.limit is None else min(match.limit, 180.0)
        self._by_errors = any(side.error is not None for side in sides)

    def columns(self, side: int) -> list[str]:
        return self._sides[side].names

    def locate(self, side: int, block: Block) -> Located:
        frames_differ = len({columns.galactic for columns in self._sides}) > 1
        return positions.locate(block, self._sides[side], frames_differ and self._sides[side].galactic)

    def divide(self, samples: Sequence[tuple[Rows, np.ndarray]], target: float) -> bytes:
        pixels = np.concatenate([healpix.finest_pixels(rows["ra"], rows["dec"]) for rows, _ in samples])
        reach = sum(
            np.median(self.reach_deg(side, rows)) for side, (rows, _) in enumerate(samples) if len(rows)
        )
        max_order = min(int(healpix.margin_order(reach)) - _ORDERS_ABOVE_REACH, _FINEST_CELL_ORDER)
        weights = np.concatenate([weights for _, weights in samples])
        return msgspec.json.encode(
            healpix.HealpixTiling.balanced(pixels, weights, target, max_order).starts.tolist()
        )

    def tiling(self, cells: bytes) -> healpix.HealpixTiling:
        return healpix.HealpixTiling(np.array(msgspec.json.decode(cells)))

    def place(self, tiling: healpix.HealpixTiling, side: int, rows: Rows) -> Placement:
        reach = self.reach_deg(side, rows) + _PLACEMENT_SLACK_DEG * (side != self._match.owner)
        return tiling.place_positions(rows["ra"], rows["dec"], reach)

    def pairs(self, left: Rows, right: Rows) -> Iterator[Pairs]:
        found = self._within_reach(left, right, self.reach_deg(LEFT, left), self.reach_deg(RIGHT, right))
        if not self._match.wants_nearest or self._by_errors:
            return found
        batches, allowance = [], _CROWD_PAIRS_PER_ROW * (len(left) + len(right)) + 100_000
        for batch in found:
            batches.append(batch)
            allowance -= len(batch.left)
            if allowance < 0:
                return self._nearest_in_crowd([left, right])
        return iter(batches)

    def coordinates(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        return rows["ra"], rows["dec"]

    def are_points(self, rows: Rows) -> np.ndarray:
        return np.ones(len(rows), bool)

    def reach_deg(self, side: int, rows: Rows) -> np.ndarray | float:
        if self._by_errors:
            return np.minimum(self._scaled_errors_deg(side, rows), self._radius_deg)
        return 0.0 if side == self._match.owner else self._radius_deg

    def _scaled_errors_deg(self, side: int, rows: Rows) -> np.ndarray | float:
        error = self._sides[side].error
        return (
            self._sides[side].sigma * error
            if isinstance(error, float)
            else 0.0
            if error is None
            else rows["reach"]
        )

    def _within_reach(self, left: Rows, right: Rows, *reaches: np.ndarray | float) -> Iterator[Pairs]:
        sources = [
            sphere.Sources(rows["ra"], rows["dec"], reach)
            for rows, reach in zip((left, right), reaches, strict=True)
        ]
        errors = [
            np.broadcast_to(self._scaled_errors_deg(*side), len(side[1])) for side in enumerate((left, right))
        ]
        for i, j, separation in sphere.nearby_pairs(sources[0], sources[1], self._match.index):
            limit = (
                np.minimum(np.hypot(errors[0][i], errors[1][j]), self._radius_deg)
                if self._by_errors
                else self._radius_deg
            )
            inside = separation <= limit * sphere.EDGE_TOLERANCE
            yield Pairs(i, j, np.minimum(separation, limit) * self._match.distance_scale).where(inside)

    def _nearest_in_crowd(self, sides: list[Rows]) -> Iterator[Pairs]:
        owner, depth = self._match.owner, self._match.search_depth
        owners, partners = sides[owner], sides[1 - owner]
        kept = nearest.first_of_equals(np.stack([partners["ra"], partners["dec"]]), partners.ids, depth)
        partners = sides[1 - owner] = partners.take(kept)
        bound = nearest.NeighbourBound(sphere.unit_vectors(partners["ra"], partners["dec"]), depth)
        chord = bound.distances(sphere.unit_vectors(owners["ra"], owners["dec"]))
        reach = np.minimum(np.degrees(2 * np.arcsin(np.minimum(chord / 2, 1))), self._radius_deg)
        for batch in self._within_reach(
            sides[0], sides[1], *((reach, 0.0) if owner == LEFT else (0.0, reach))
        ):
            yield batch.renumbered(1 - owner, kept)
