"""The pairs of another criterion, with how much their shapes overlap, and perhaps ranked by that."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Self

import msgspec
import numpy as np
import pyarrow as pa
import shapely

from joiner import intersections
from joiner.ellipsoid import Ellipsoid
from joiner.pairs import LEFT, Pairs
from skyjoin.criteria.contract import AddedColumn, Criterion, Search
from skyjoin.criteria.plane.distance import WithinDistance
from skyjoin.criteria.plane.predicate import ByPredicate, naming_rows
from skyjoin.errors import UsageError
from skyjoin.geometry.contract import Reach
from skyjoin.geometry.plane import comparison
from skyjoin.geometry.plane.geometry import shapes_of
from skyjoin.geometry.rows import Rows
from skyjoin.io.columns import crs
from skyjoin.io.sources.source import Source
from skyjoin.io.statistics import Statistics
from skyjoin.io.typed_json import plan_value
from skyjoin.settings import Settings

_SHAPE = "intersection"


@plan_value
class ByOverlap(Criterion):
    inner: Criterion
    measures: tuple[str, ...]
    by: str | None
    semi_axes_m: tuple[float, float] | None = None
    """Of the ellipsoid, if the shapes are measured on one."""

    @classmethod
    def is_wanted(cls, settings: Settings, has_shapes: bool) -> bool:
        return bool(settings.measures or settings.by)

    @classmethod
    def check(cls, settings: Settings) -> None:
        _inner(settings)
        if settings.by and settings.plot:
            raise UsageError("--plot draws distances, and --by ranks by overlap. Leave one out.")

    @classmethod
    def of(cls, settings: Settings, sources: Sequence[Source], digits: Sequence[str], search: Search) -> Self:
        kind, for_inner = _inner(settings)
        search = msgspec.structs.replace(search, depth=None, needs_scores=False) if settings.by else search
        measures = dict.fromkeys(filter(None, [*settings.measures, settings.by]))
        columns = comparison.resolve(sources, settings, digits)[LEFT]
        semi_axes_m = crs.geodesic_semi_axes_m(columns.compared_crs) if columns.on_globe else None
        return cls(kind.of(for_inner, sources, digits, search), tuple(measures), settings.by, semi_axes_m)

    @property
    def _ellipsoid(self) -> Ellipsoid | None:
        return Ellipsoid(*self.semi_axes_m) if self.semi_axes_m else None

    def note(self, side: int) -> str:
        return self.inner.note(side)

    def reach(self, side: int, rows: Rows, landmarks: Rows | None = None) -> Reach:
        return self.inner.reach(side, rows, landmarks)

    def reach_of_groups(self, side: int, statistics: Statistics, partners: Rows) -> Reach:
        return self.inner.reach_of_groups(side, statistics, partners)

    def landmark_side(self) -> int | None:
        return self.inner.landmark_side()

    def added_columns(self) -> list[AddedColumn]:
        own = [
            AddedColumn(name, name, kind="shape" if name == _SHAPE else "double") for name in self.measures
        ]
        return self.inner.added_columns() * (not self.by) + own

    def pairs(self, left: Rows, right: Rows) -> Iterator[Pairs]:
        a, b = left.derived(shapes_of), right.derived(shapes_of)
        with naming_rows(left, right):
            for found in self.inner.pairs(left, right):
                if self.by:
                    sizes = intersections.sizes(a, b, found.left, found.right, self._ellipsoid)
                    found = found._replace(score=sizes.scores(self.by))
                yield found

    def measure(self, left: Rows, right: Rows, pairs: Pairs) -> dict[str, np.ndarray | pa.Array]:
        both = left.derived(shapes_of), right.derived(shapes_of), pairs.left, pairs.right
        with naming_rows(left, right):
            sizes = (
                intersections.sizes(*both, self._ellipsoid).measures()
                if set(self.measures) != {_SHAPE}
                else {}
            )
            found = {
                name: pa.array(sizes[name], from_pandas=True) for name in self.measures if name != _SHAPE
            }
            if _SHAPE in self.measures:
                wkb = shapely.to_wkb(intersections.shapes(*both), flavor="iso")
                found[_SHAPE] = pa.array(wkb, pa.large_binary())
        return found


def _inner(settings: Settings) -> tuple[type[Criterion], Settings]:
    """What is ranked by overlap is first found as with `--find all`."""
    settings = replace(settings, find="all") if settings.by else settings
    return ByPredicate if ByPredicate.is_wanted(settings, True) else WithinDistance, settings
