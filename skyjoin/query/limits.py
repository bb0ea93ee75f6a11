"""A query's bounds in one form: alternatives, each of a space and a time."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from skyjoin import bounds
from skyjoin.bounds import Region, Times
from skyjoin.bounds.regions import keys_of
from skyjoin.bounds.text import MAKERS, parse
from skyjoin.errors import UsageError
from tiler import ranges


class Alternative(NamedTuple):
    regions: tuple[Region, ...]
    """Their union, or everywhere if there are none."""
    times: Times | None


class Limits(NamedTuple):
    alternatives: tuple[Alternative, ...]

    @property
    def has_space(self) -> bool:
        return any(one.regions for one in self.alternatives)

    @property
    def spans(self) -> list[tuple[float, float]] | None:
        """All the times that any alternative allows. None if there is no limit."""
        times = [one.times for one in self.alternatives]
        return None if None in times else [span for one in times if one for span in one.intervals]

    def keys(self) -> np.ndarray:
        """Ranges that hold the key of every row in bounds."""
        if not all(one.regions for one in self.alternatives):
            return ranges.EVERYTHING
        covers = (keys_of(region) for one in self.alternatives for region in one.regions)
        return reduce(lambda a, b: ranges.combined(np.logical_or, a, b), covers, ranges.NOTHING)

    def allow(self, rows: int, position: Sequence[np.ndarray], times: Sequence[np.ndarray]) -> np.ndarray:
        """Which rows meet one alternative with their position and all their times that are not masked."""
        allowed = np.zeros(rows, bool)
        for regions, spans in self.alternatives:
            open_rows = np.flatnonzero(~allowed)
            for time in times:
                if spans:
                    own = time[open_rows]
                    open_rows = open_rows[spans.contains(np.ma.getdata(own)) | np.ma.getmaskarray(own)]
            for region in regions:
                allowed[open_rows] |= region.contains(*(angle[open_rows] for angle in position))
            allowed[open_rows] |= not regions
        return allowed


def limits_of(given: Any) -> Limits:
    """From a shape, times, a (space, time) pair, a list of any of those, or text that spells one."""
    given = parse(given, "--bounds") if isinstance(given, str) else given
    items = given if isinstance(given, list) else [given]
    if isinstance(given, tuple) and any(isinstance(item, tuple | list) for item in given):
        items = list(given)
    groups = [item for item in items if isinstance(item, tuple | list)]
    loose = [item for item in items if not isinstance(item, tuple | list)]
    if loose:
        groups.append(loose)
    return Limits(tuple(map(_alternative, groups)))


def _alternative(items: Sequence[object]) -> Alternative:
    items = [bounds.polygon(item) if hasattr(item, "geom_type") else item for item in items]
    if odd := [item for item in items if not isinstance(item, Region | Times | None)]:
        raise UsageError(f"Bounds are made with {', '.join(MAKERS)}, and {odd[0]!r:.80} is none of those.")
    times = [item for item in items if isinstance(item, Times)]
    union = Times(tuple(span for one in times for span in one.intervals)) if times else None
    return Alternative(tuple(item for item in items if isinstance(item, Region)), union)
