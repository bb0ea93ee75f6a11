"""The two kinds of match, as resque and skewresque ask for them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np

from joiner import plane, predicates, sphere
from joiner.pairs import Pairs
from joiner.shapes import Shapes
from skyjoin.hadoopgis import positions
from skyjoin.hadoopgis.lines import Lines
from skyjoin.hadoopgis.positions import Positions
from skyjoin.io.columns import wkt

Items = TypeVar("Items")


class TileMatch(Protocol[Items]):
    @property
    def needs_margin(self) -> bool:
        """Whether rows that do not touch can match."""

    def read(self, rows: Lines, fields: list[int]) -> Positions: ...

    def items(self, found: Positions) -> Items:
        """The positions as the kernels take them."""

    def search(self, left: Items, right: Items) -> Iterator[Pairs]:
        """All the matching pairs, found through an index."""

    def among(self, left: Items, right: Items, i: np.ndarray, j: np.ndarray) -> Pairs:
        """Those of the given pairs that match."""


@dataclass(frozen=True)
class PlaneMatch:
    predicate: str
    distance: float

    @property
    def needs_margin(self) -> bool:
        return self.distance > 0

    def read(self, rows: Lines, fields: list[int]) -> Positions:
        return positions.on_plane(rows, *fields)

    def items(self, found: Positions) -> Shapes:
        return wkt.to_shapes(found.coordinates, found.wkb)

    def search(self, left: Shapes, right: Shapes) -> Iterator[Pairs]:
        return (
            Pairs(i, j, np.zeros(len(i)))
            for i, j in plane.matching_pairs(left, right, self.predicate, self.distance)
        )

    def among(self, left: Shapes, right: Shapes, i: np.ndarray, j: np.ndarray) -> Pairs:
        given = Pairs(i, j, np.zeros(len(i)))
        if self.predicate == "st_dwithin":
            return given.where(predicates.distances(left, right, i, j, self.distance) <= self.distance)
        return given.where(predicates.holds(self.predicate, left, right, i, j))


@dataclass(frozen=True)
class SkyMatch:
    radius_deg: float

    @property
    def needs_margin(self) -> bool:
        return self.radius_deg > 0

    def read(self, rows: Lines, fields: list[int]) -> Positions:
        return positions.on_sky(rows, *fields)

    def items(self, found: Positions) -> sphere.Sources:
        return sphere.Sources(*found.coordinates)

    def search(self, left: sphere.Sources, right: sphere.Sources) -> Iterator[Pairs]:
        nearby = sphere.nearby_pairs(left, right._replace(reach_deg=self.radius_deg))
        return (self._within_radius(*batch) for batch in nearby)

    def among(self, left: sphere.Sources, right: sphere.Sources, i: np.ndarray, j: np.ndarray) -> Pairs:
        return self._within_radius(i, j, sphere.separations_of(left, right, i, j))

    def _within_radius(self, i: np.ndarray, j: np.ndarray, separation_deg: np.ndarray) -> Pairs:
        return Pairs(i, j, separation_deg * 3600).where(
            separation_deg <= self.radius_deg * sphere.EDGE_TOLERANCE
        )
