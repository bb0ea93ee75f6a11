"""Longitudes and latitudes that are read as on the plane, and tiled and measured on the sphere."""

from collections.abc import Sequence

import numpy as np

from joiner.geographies import Geographies
from skyjoin.geometry.contract import Located, Reach
from skyjoin.geometry.edges import EdgeRule
from skyjoin.geometry.plane import extents as plane_extents
from skyjoin.geometry.plane.columns import PlaneColumns
from skyjoin.geometry.plane.geometry import Plane
from skyjoin.geometry.rows import Rows
from skyjoin.geometry.sky import extents, shapes
from skyjoin.geometry.sky.geometry import Sky
from skyjoin.io.sources.blocks import Block
from skyjoin.io.statistics import Statistics

_STRAIGHT = EdgeRule(are_straight=True, are_chosen=True)


class Globe(Sky):
    def __init__(self, sides: Sequence[PlaneColumns]) -> None:
        self._columns, self._plane = sides, Plane(sides)

    def locate(self, side: int, block: Block) -> Located:
        return self._plane.locate(side, block)

    def aligned(self, side: int, located: Located) -> Located:
        own, flat = self._columns[side], self._plane.aligned(side, located)
        lon, lat = (np.where(flat.present, flat.positions[name], np.nan) for name in ("min_x", "min_y"))
        positions = dict(flat.positions) if own.keeps_bounds else {}
        faults: dict[int, str] = {}
        if isinstance(own.position, str) or own.keeps_bounds:
            lon, lat, carried, problems = shapes.in_caps(lon, lat, flat.positions["wkb"], _STRAIGHT)
            positions |= carried
            for problem, rows in problems.items():
                faults |= dict.fromkeys(np.flatnonzero(rows).tolist(), f"{own.names[0]} {problem}")
        # The remainder of a tiny negative angle rounds to 360.
        positions["ra"] = np.where(flat.present, lon, 0) % 360 % 360
        positions["dec"] = np.where(flat.present, lat, 0).clip(-90, 90)
        return flat._replace(positions=positions, faults=faults | flat.faults)

    def as_points(self, side: int, block: Block) -> tuple[np.ndarray, np.ndarray]:
        return self._plane.as_points(side, block)

    def may_reach(
        self, side: int, statistics: Statistics, own_reach: Reach, partners: Rows, reach: Reach
    ) -> np.ndarray:
        boxes = plane_extents.compared_boxes(self._columns[side], statistics)
        discs = extents.Discs(partners["ra"], partners["dec"], reach)
        return extents.boxes_meet(boxes, own_reach, discs)


def geographies_of(rows: Rows) -> Geographies:
    """Rows that were tiled on the plane, as the sphere's kernel takes them."""
    caps = shapes.in_caps(rows["min_x"], rows["min_y"], rows.batch["wkb"], _STRAIGHT)
    positions = {"ra": caps.ra_deg, "dec": caps.dec_deg, **caps.columns}
    return shapes.of_rows(Rows.of(rows.ids, rows.payload, positions))
