"""Shapes for which one of GEOS's predicates holds."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Self

import numpy as np

from joiner import plane, predicates
from joiner.pairs import LEFT, RIGHT, Pairs
from skyjoin.criteria.contract import AddedColumn, Criterion, Search, UnusableRowsError
from skyjoin.errors import UsageError, suggestion
from skyjoin.geometry.contract import Reach
from skyjoin.geometry.plane import comparison
from skyjoin.geometry.plane.geometry import shapes_of
from skyjoin.geometry.rows import Rows
from skyjoin.io.sources.source import Source
from skyjoin.io.statistics import Statistics
from skyjoin.io.typed_json import plan_value
from skyjoin.settings import Settings


@plan_value
class ByPredicate(Criterion):
    search: Search
    predicate: str
    metres_per_degree: float | None = None
    """If distances are on the globe."""

    @classmethod
    def is_wanted(cls, settings: Settings, has_shapes: bool) -> bool:
        return _named_by(settings) is not None

    @classmethod
    def of(cls, settings: Settings, sources: Sequence[Source], digits: Sequence[str], search: Search) -> Self:
        if not search.needs_scores:
            return cls(search, str(_named_by(settings)))
        columns = comparison.resolve(sources, settings, digits)[LEFT]
        scale = comparison.metres_per_degree(columns) if columns.on_globe else None
        return cls(search, str(_named_by(settings)), scale)

    def reach(self, side: int, rows: Rows, landmarks: Rows | None = None) -> Reach:
        return np.inf if self.predicate == "st_disjoint" and side == RIGHT else 0.0

    def reach_of_groups(self, side: int, statistics: Statistics, partners: Rows) -> Reach:
        return np.inf if self.predicate == "st_disjoint" else 0.0

    def added_columns(self) -> list[AddedColumn]:
        if self.search.depth is None:
            return []
        return [AddedColumn("sep_m", unit="m") if self.metres_per_degree else AddedColumn("distance")]

    def pairs(self, left: Rows, right: Rows) -> Iterator[Pairs]:
        a, b = left.derived(shapes_of), right.derived(shapes_of)
        # Shapes that meet are no distance apart.
        measured = self.predicate == "st_disjoint" and self.search.needs_scores
        with naming_rows(left, right):
            for i, j in plane.matching_pairs(a, b, self.predicate, index=self.search.index):
                yield Pairs(i, j, self._distances(left, right, i, j) if measured else np.zeros(len(i)))

    def _distances(self, left: Rows, right: Rows, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        if not self.metres_per_degree:
            return predicates.distances(left.derived(shapes_of), right.derived(shapes_of), i, j)
        from skyjoin.geometry.globe import geographies_of

        apart_deg = left.derived(geographies_of).separations_deg(right.derived(geographies_of), i, j, 180.0)
        return np.asarray(apart_deg * self.metres_per_degree)


@contextmanager
def naming_rows(left: Rows, right: Rows) -> Iterator[None]:
    try:
        yield
    except predicates.UntestablePairError as error:
        ids = int(left.ids[error.left_row]), int(right.ids[error.right_row])
        message = f"GEOS cannot compare <0> with <1> ({error.reason}). Round either's coordinates."
        raise UnusableRowsError(message, *ids) from None


def _named_by(settings: Settings) -> str | None:
    """None where pairs go by distance alone."""
    given, known = settings.predicate, plane.PREDICATE_NAMES
    predicate = plane.predicate_named(given) if given else None
    if given and not predicate:
        hint = suggestion("st_" + given.lower().removeprefix("st_"), known)
        raise UsageError(f"--predicate {given!r} is none of {', '.join(known)}.{hint}")
    if settings.distance is not None:
        if predicate not in (None, "st_dwithin"):
            raise UsageError(f"--distance goes with st_dwithin, and has no meaning for {predicate}.")
        return None
    if predicate == "st_dwithin" or (predicate is None and settings.find == "one-to-one"):
        raise UsageError(f"{predicate or '--find one-to-one'} needs --distance.")
    return predicate or ("st_intersects" if settings.find == "all" else None)
