"""Rows within some multiple of their combined position errors."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from joiner.pairs import Pairs
from skyjoin import angles
from skyjoin.criteria.contract import Search
from skyjoin.criteria.motion import Motion
from skyjoin.criteria.sky import Separation, SkyCriterion
from skyjoin.geometry.contract import Located, Reach
from skyjoin.geometry.rows import Rows
from skyjoin.geometry.sky.columns import Finder, Measure
from skyjoin.geometry.sky.positions import Reader
from skyjoin.io.sources.blocks import Block
from skyjoin.io.typed_json import plan_value
from skyjoin.settings import Settings

_DEFAULT_SIGMA = 3.0


@plan_value
class WithinErrors(SkyCriterion):
    search: Search
    separation: Separation
    motions: tuple[Motion | None, ...]
    errors: tuple[Measure | float, ...]
    """Each side's: a column, or a constant in degrees."""
    sigma: float

    @classmethod
    def is_wanted(cls, settings: Settings) -> bool:
        return any(side.err is not None for side in settings.inputs)

    @classmethod
    def own_fields(cls, settings: Settings, finders: Sequence[Finder]) -> tuple[object, ...]:
        return tuple(map(_error_of, finders)), _DEFAULT_SIGMA if settings.sigma is None else settings.sigma

    def columns(self, side: int) -> list[str]:
        error = self.errors[side]
        return super().columns(side) + ([error.column] if isinstance(error, Measure) else [])

    def read(self, side: int, block: Block, located: Located) -> Located:
        """A missing error counts as none."""
        located, error = super().read(side, block, located), self.errors[side]
        if not isinstance(error, Measure):
            return located
        reader = Reader(block, located.faults)
        errors_deg = reader.degrees(error)
        reader.reject(errors_deg < 0, error.column, "is a negative error")
        scaled = {"scaled_error": self.sigma * np.maximum(errors_deg, 0)}
        return Located(located.positions | scaled, located.present, reader.faults)

    def reach_deg(self, side: int, rows: Rows) -> Reach:
        return np.minimum(self._scaled_deg(side, rows), self.separation.limit_deg)

    def greatest_reach_deg(self, side: int) -> float | None:
        if not isinstance(error := self.errors[side], Measure):
            return self.sigma * error
        return self.separation.limit_deg if self.separation.limit_deg < 180 else None

    def greatest_separation_deg(self, reaches_deg: Sequence[float]) -> float:
        return min(math.hypot(*reaches_deg), self.separation.limit_deg)

    def pairs(self, left: Rows, right: Rows) -> Iterator[Pairs]:
        sides = list(enumerate((left, right)))
        a, b = (np.broadcast_to(self._scaled_deg(side, rows), len(rows)) for side, rows in sides)
        reaches, cap_deg = [self.reach_deg(*side) for side in sides], self.separation.limit_deg
        return self.pairs_within(
            (left, right), reaches, lambda i, j: np.minimum(np.hypot(a[i], b[j]), cap_deg)
        )

    def _scaled_deg(self, side: int, rows: Rows) -> Reach:
        error = self.errors[side]
        return rows["scaled_error"] if isinstance(error, Measure) else self.sigma * error


def _error_of(finder: Finder) -> Measure | float:
    text = finder.given.err
    if text is None:
        return 0.0
    if angles.is_angle(text) and text not in finder.source.schema.names:
        return angles.parse_angle(text, f"--err{finder.digit}").degrees
    return finder.measure(text, "err", angles.units_per_degree, None)
