"""Which rows may belong together, and what is read of them to weigh that."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np

from joiner import sphere
from joiner.pairs import LEFT, Pairs
from skyjoin.criteria.contract import Search
from skyjoin.criteria.sky import axes, motion, motion_choice
from skyjoin.criteria.sky.axes import Axes
from skyjoin.criteria.sky.base import Separation, SkyCriterion
from skyjoin.criteria.sky.motion import Motion
from skyjoin.errors import UsageError
from skyjoin.geometry.contract import Located, Reach
from skyjoin.geometry.rows import Rows
from skyjoin.geometry.sky.finder import Finder
from skyjoin.geometry.sky.positions import Reader
from skyjoin.io.sources.blocks import Block
from skyjoin.io.sources.source import Source
from skyjoin.io.typed_json import plan_value
from skyjoin.settings import Settings


def prior_column(place: int) -> str:
    """What a side's rows carry the values of one of its priors as."""
    return f"prior{place}"


@plan_value
class Nearby(SkyCriterion):
    """The primary is the left side. It has no reach, so one tile has all the partners of each of its rows."""

    search: Search
    separation: Separation
    motions: tuple[Motion | None, ...]
    errors: tuple[Axes, ...]
    priors: tuple[tuple[str, ...], ...]
    """Each side's columns."""
    primary_drift_deg: float = 0.0
    """The farthest that any primary row moves. Its partners reach so much farther, in its stead."""

    @classmethod
    def is_wanted(cls, settings: Settings, has_shapes: bool) -> bool:
        return True

    @classmethod
    def of(cls, settings: Settings, sources: Sequence[Source], digits: Sequence[str], search: Search) -> Self:
        finders = list(map(Finder, sources, settings.inputs, digits))
        priors = (tuple(one.numbers(name, "prior") for name in one.given.prior or ()) for one in finders)
        errors = tuple(map(_errors_of, finders))
        motions = motion_choice.motions_of(settings, finders)
        return cls(search, Separation.of(settings, finders), motions, errors, tuple(priors))

    def columns(self, side: int) -> list[str]:
        return [*super().columns(side), *self.errors[side].columns, *self.priors[side]]

    def read(self, side: int, block: Block, located: Located) -> Located:
        located = super().read(side, block, located)
        errors, reader = self.errors[side], Reader(block, located.faults)
        values = errors.values(reader, "error")
        for amount, sizes in zip(errors.amounts[:2], values, strict=False):
            if not isinstance(amount, float):
                problem = "is missing or zero, and a probability needs an error"
                amount.reject(reader, ~(sizes > 0) & located.present, problem)
        columns = errors.carried(values)
        remarks = {"with a blank angle or correlation": np.isnan(values).any(axis=0)}
        if errors.form == "radec" and not isinstance(correlation := errors.amounts[2], float):
            correlation.reject(reader, np.abs(values[2]) == 1, "leaves the errors no width")
        for place, name in enumerate(self.priors[side]):
            numbers, unread = block.floats(name)
            reader.reject(unread, name, "is not a number")
            columns[prior_column(place)] = np.where(np.isfinite(numbers), numbers, np.nan)
            remarks[f"with a blank {name}"] = ~np.isfinite(numbers)
        return located.extended(columns, reader.faults, remarks)

    def greatest_reach_deg(self, side: int) -> float:
        return 0.0 if side == LEFT else self.separation.limit_deg

    def reach_deg(self, side: int, rows: Rows) -> Reach:
        return self.greatest_reach_deg(side)

    def drift_deg(self, side: int, rows: Rows) -> Reach:
        return 0.0 if side == LEFT else super().drift_deg(side, rows) + self.primary_drift_deg

    def ends_of_members(
        self, sides: Sequence[Rows], members: np.ndarray, pair: Sequence[int]
    ) -> list[np.ndarray]:
        """The positions of two members of each candidate at one epoch. `pair` says which two sides.

        If neither has a motion, the second takes that of another member, since all are one source.
        """
        rows, places = [sides[side] for side in pair], [members[side] for side in pair]
        ends = motion.ends(rows, places)
        lenders = [side for side in range(len(members)) if side not in pair and "speed" in sides[side]]
        if not lenders:
            return ends
        speeds = [motion.values_at(*one, "speed", 0.0) for one in zip(rows, places, strict=True)]
        years = [motion.values_at(*one, "epoch", np.nan) for one in zip(rows, places, strict=True)]
        is_still = (speeds[0] == 0) & (speeds[1] == 0)
        for side in lenders:
            # The place of an absent member is -1, which picks the value that is appended.
            speed, heading_deg = (
                np.append(sides[side][name], 0)[members[side]] for name in ("speed", "heading_pa")
            )
            offset_deg = np.where(is_still, speed * np.nan_to_num(years[0] - years[1]), 0)
            ends[2:] = sphere.moved_towards(ends[2], ends[3], offset_deg, heading_deg)
            is_still &= speed == 0
        return ends

    def pairs(self, left: Rows, right: Rows) -> Iterator[Pairs]:
        limit_deg = self.separation.limit_deg
        return self.pairs_within((left, right), (limit_deg, 0.0), lambda i, j: limit_deg)


def _errors_of(finder: Finder) -> Axes:
    errors, digit = axes.errors_of(finder), finder.digit
    is_flat = errors and errors.form == "radec" and errors.amounts[2] in (-1, 1)
    if errors is None or 0 in errors.amounts[:2] or is_flat:
        raise UsageError(
            f"{finder.source.name} needs position errors above zero. Give --err{digit}, as in "
            f"--err{digit} 0.1arcsec or --err{digit} COLUMN:arcsec, or else --err-ellipse{digit}."
        )
    return errors
