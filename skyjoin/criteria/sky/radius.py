"""Rows within one angle of each other."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from joiner import sphere
from joiner.pairs import LEFT, RIGHT, Pairs
from skyjoin.criteria import crowds
from skyjoin.criteria.contract import Search
from skyjoin.criteria.sky import motion
from skyjoin.criteria.sky.base import PLACEMENT_SLACK_DEG, Separation, SkyCriterion
from skyjoin.criteria.sky.motion import Motion
from skyjoin.errors import UsageError
from skyjoin.geometry.contract import Reach
from skyjoin.geometry.rows import Rows
from skyjoin.geometry.sky.finder import Finder
from skyjoin.io.sources.source import Source
from skyjoin.io.typed_json import plan_value
from skyjoin.settings import Settings

# Beyond this radius, copying the partners to every tile in reach costs more than bounding each search.
_WIDE_DEG = 3
NO_RADIUS = "Give --radius, such as --radius 1arcsec, or position errors with --err."


@plan_value
class WithinRadius(SkyCriterion):
    search: Search
    separation: Separation
    motions: tuple[Motion | None, ...] = (None, None)

    @classmethod
    def is_wanted(cls, settings: Settings, has_shapes: bool) -> bool:
        if settings.radius is None and not (settings.predicate or settings.find.startswith("nearest")):
            raise UsageError(NO_RADIUS)
        return True

    @classmethod
    def check(cls, settings: Settings) -> None:
        super().check(settings)
        if settings.sigma is not None:
            raise UsageError("--sigma needs position errors. Give --err.")

    @classmethod
    def of(cls, settings: Settings, sources: Sequence[Source], digits: Sequence[str], search: Search) -> Self:
        finders = list(map(Finder, sources, settings.inputs, digits))
        on_ground = any(finder.site().body == "ground" for finder in finders)
        found = super().of(settings, sources, digits, search)
        return replace(found, separation=Separation.of(settings, finders, on_ground))

    def anchors(self, rows: Rows) -> np.ndarray:
        """A unit vector on each row."""
        return sphere.unit_vectors(rows["ra"], rows["dec"])

    def greatest_reach_deg(self, side: int) -> float:
        return 0.0 if side == self.search.owner else self.separation.limit_deg

    def reach_deg(self, side: int, rows: Rows) -> Reach:
        return self.greatest_reach_deg(side)

    def landmark_side(self) -> int | None:
        """A row's nearest partners are no farther than its nearest in any sample of them."""
        is_wide = self.search.depth is not None and self.separation.limit_deg > _WIDE_DEG
        return 1 - self.search.owner if is_wide else None

    def reach(self, side: int, rows: Rows, landmarks: Rows | None = None) -> Reach:
        if not (landmarks and self.search.depth):
            return super().reach(side, rows)
        if side != self.search.owner:
            return self.drift_deg(side, rows)
        return np.asarray(self._farthest_wanted_deg(rows, landmarks) + self.drift_deg(side, rows))

    def _farthest_wanted_deg(self, rows: Rows, landmarks: Rows) -> np.ndarray:
        """For each of the owner's rows, a separation that none of its nearest partners exceeds."""
        assert self.search.depth
        # A chord is shorter than its arc, so the bound of a row with too few landmarks is still the radius.
        tree, limit = landmarks.derived(self._index_of).for_nearest, np.radians(self.separation.limit_deg)
        chords = tree.kth_distances(self.anchors(rows), self.search.depth, limit, rows.layers)
        bounds_deg = sphere.angles_deg(chords)
        # The nearest landmarks, as they are placed, may be farther off at the epoch of the pair.
        bounds_deg += motion.drift_deg(rows, landmarks) + np.max(motion.drift_deg(landmarks, rows), initial=0)
        return np.asarray(np.minimum(bounds_deg, self.separation.limit_deg) + PLACEMENT_SLACK_DEG)

    def _index_of(self, rows: Rows) -> crowds.Index:
        return crowds.index_of(self.anchors(rows), np.stack([rows["ra"], rows["dec"]]), rows, self.search)

    def pairs(self, left: Rows, right: Rows) -> Iterator[Pairs]:
        sides, limit_deg = (left, right), self.separation.limit_deg
        found = self.pairs_within(
            sides, list(map(self.greatest_reach_deg, (LEFT, RIGHT))), lambda i, j: limit_deg
        )

        def in_crowd() -> Iterator[Pairs]:
            vectors = self.anchors(sides[self.search.owner])
            limit, slack = sphere.chord_of(limit_deg), sphere.VECTOR_ERROR[np.float64]
            a, b = (sphere.Sources(rows["ra"], rows["dec"]) for rows in sides)
            for i, j in crowds.candidates(self.search, sides, self._index_of, vectors, limit, slack):
                yield self.kept(i, j, sphere.separations_of(a, b, i, j), limit_deg)

        def in_moving_crowd() -> Iterator[Pairs]:
            owner, reaches = self.search.owner, list[Reach]([0.0, 0.0])
            reaches[owner] = self._farthest_wanted_deg(sides[owner], sides[1 - owner])
            return self.pairs_within(sides, reaches, lambda i, j: limit_deg)

        some_move = np.any(motion.drift_deg(left, right)) or np.any(motion.drift_deg(right, left))
        if limit_deg >= 180 and self.search.depth and not some_move:
            return in_crowd()
        return crowds.unless_crowded(self.search, sides, found, in_moving_crowd if some_move else in_crowd)
