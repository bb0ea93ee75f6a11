"""Lines and polygons on the sphere: within a radius of each other, or as a predicate says."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np

from joiner import geographies, sphere
from joiner.pairs import LEFT, RIGHT, Pairs
from skyjoin.criteria.contract import AddedColumn, Search
from skyjoin.criteria.sky.base import PLACEMENT_SLACK_DEG
from skyjoin.criteria.sky.radius import NO_RADIUS, WithinRadius
from skyjoin.errors import UsageError
from skyjoin.geometry import peek
from skyjoin.geometry.contract import Reach
from skyjoin.geometry.rows import Rows
from skyjoin.geometry.sky import shapes
from skyjoin.geometry.sky.finder import Finder
from skyjoin.io.sources.source import Source
from skyjoin.io.statistics import Statistics
from skyjoin.io.typed_json import plan_value
from skyjoin.settings import Settings


@plan_value
class NearShapes(WithinRadius):
    takes_shapes: ClassVar[bool] = True
    predicate: str | None = None
    has_shapes: tuple[bool, ...] = ()
    """Whether each side is a column of them."""

    @classmethod
    def is_wanted(cls, settings: Settings, has_shapes: bool) -> bool:
        return has_shapes and not any(side.pmra or side.epoch or side.shift for side in settings.inputs)

    @classmethod
    def check(cls, settings: Settings) -> None:
        super().check(settings)
        _named_by(settings)

    @classmethod
    def of(cls, settings: Settings, sources: Sequence[Source], digits: Sequence[str], search: Search) -> Self:
        found, predicate = super().of(settings, sources, digits, search), _named_by(settings)
        positions = [finder.position() for finder in map(Finder, sources, settings.inputs, digits)]
        columns = {side: own.position for side, own in enumerate(positions) if isinstance(own.position, str)}
        for source, own, digit in zip(sources, positions, digits, strict=True):
            if predicate and own.unused_shapes and not peek.shows_only_points(source, own.unused_shapes):
                raise UsageError(
                    f"{source.name} has both shapes and a position. Choose with --geom{digit} "
                    f"{own.unused_shapes}, or with --ra{digit} and --dec{digit}."
                )

        def are_points() -> bool:
            return all(peek.shows_only_points(sources[side], name) for side, name in columns.items())

        if predicate and not settings.predicate and are_points():
            raise UsageError(f"{NO_RADIUS} If later rows are no points, --predicate will do too.")
        if settings.plot and (predicate or not are_points()):
            raise UsageError("--plot draws the offsets between points, which lines and polygons do not have.")
        separation = found.separation._replace(limit_deg=0.0) if predicate else found.separation
        has_shapes = tuple(side in columns for side in (LEFT, RIGHT))
        return replace(found, separation=separation, predicate=predicate, has_shapes=has_shapes)

    def added_columns(self) -> list[AddedColumn]:
        return super().added_columns() * (not self.predicate or self.search.depth is not None)

    def anchors(self, rows: Rows) -> np.ndarray:
        return rows.derived(shapes.of_rows).anchors()

    def greatest_reach_deg(self, side: int) -> float | None:  # type: ignore[override]
        return None if self.has_shapes[side] else super().greatest_reach_deg(side)

    def greatest_reaches_deg(self, side: int, statistics: Statistics) -> Reach:
        """A group's box already holds its shapes."""
        return super().greatest_reach_deg(side)

    def greatest_separation_deg(self, reaches_deg: Sequence[float]) -> float:
        return sum(reaches_deg)

    def reach_deg(self, side: int, rows: Rows) -> Reach:
        return super().greatest_reach_deg(side) + shapes.radii_deg(rows)

    def reach(self, side: int, rows: Rows, landmarks: Rows | None = None) -> Reach:
        is_bounded = bool(landmarks and self.search.depth)
        return super().reach(side, rows, landmarks) + shapes.radii_deg(rows) * is_bounded

    def pairs(self, left: Rows, right: Rows) -> Iterator[Pairs]:
        sides, owner, limit_deg = (left, right), self.search.owner, self.separation.limit_deg
        a, b = (rows.derived(shapes.of_rows) for rows in sides)
        if a.all_points and b.all_points and not self.predicate:
            yield from WithinRadius(self.search, self.separation).pairs(left, right)
            return
        # No partner that is wanted lies beyond the anchors of the nearest few.
        reaches: list[Reach] = [PLACEMENT_SLACK_DEG, limit_deg] if owner else [limit_deg, PLACEMENT_SLACK_DEG]
        if self.search.depth and limit_deg:
            reaches[owner] = super().reach(owner, sides[owner], sides[1 - owner])
        elif np.any(shapes.radii_deg(sides[1 - owner])):
            reaches[owner], reaches[1 - owner] = 0.0, limit_deg + PLACEMENT_SLACK_DEG
        caps = [
            sphere.Sources(rows["ra"], rows["dec"], reach + shapes.radii_deg(rows), rows.layers)
            for rows, reach in zip(sides, reaches, strict=True)
        ]
        for i, j in geographies.candidate_pairs((a, b), caps, reaches, self.search.index):
            if self.predicate:
                yield Pairs(i, j, np.zeros(len(i))).where(a.holds(self.predicate, b, i, j))
                continue
            bounds_deg = np.take(reaches[owner], (i, j)[owner]) if np.ndim(reaches[owner]) else limit_deg
            yield self.kept(i, j, a.separations_deg(b, i, j, bounds_deg), limit_deg)


def _named_by(settings: Settings) -> str | None:
    """None where pairs go by their separation."""
    if not settings.predicate:
        if settings.radius is None and settings.find == "one-to-one":
            raise UsageError("--find one-to-one needs --radius.")
        return "st_intersects" if settings.radius is None and settings.find == "all" else None
    if settings.radius is not None:
        raise UsageError("Give either --predicate or --radius.")
    from joiner import plane

    if (predicate := plane.predicate_named(settings.predicate)) not in geographies.PREDICATES:
        known = ", ".join(name.removeprefix("st_") for name in geographies.PREDICATES)
        raise UsageError(
            f"--predicate {settings.predicate!r} is none of {known}. On the plane, join has more."
        )
    return predicate
