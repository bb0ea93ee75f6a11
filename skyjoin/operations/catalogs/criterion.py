"""The criteria of all the later catalogs, as the one that a plan holds."""

from collections.abc import Iterator, Sequence
from typing import Self

from joiner.pairs import LEFT, RIGHT, Pairs
from skyjoin.criteria.contract import AddedColumn, Criterion, Search
from skyjoin.geometry.contract import Located, Reach
from skyjoin.geometry.rows import Rows
from skyjoin.io.sources.blocks import Block
from skyjoin.io.sources.source import Source
from skyjoin.io.typed_json import plan_value
from skyjoin.settings import Settings

_SEARCHES_NOTHING = "each catalog's own match searches, with its own criterion"


@plan_value
class EachCatalog(Criterion):
    """It says what must be read of each input, and which rows are malformed."""

    criteria: tuple[Criterion, ...]
    """For each later catalog, that of its match with the first input."""

    def of_catalog(self, side: int) -> Criterion:
        return self.criteria[side - RIGHT]

    def _reading(self, side: int) -> list[tuple[Criterion, int]]:
        """The criteria that read an input, each with the side that it takes the input for."""
        if side == LEFT:
            return [(criterion, LEFT) for criterion in self.criteria]
        return [(self.of_catalog(side), RIGHT)]

    def columns(self, side: int) -> list[str]:
        return [name for criterion, role in self._reading(side) for name in criterion.columns(role)]

    def typed_columns(self, side: int) -> list[str]:
        return [name for criterion, role in self._reading(side) for name in criterion.typed_columns(role)]

    def with_types(self, sources: Sequence[Source]) -> Self:
        catalogs = zip(self.criteria, sources[1:], strict=True)
        return type(self)(tuple(criterion.with_types([sources[LEFT], own]) for criterion, own in catalogs))

    def read(self, side: int, block: Block, located: Located) -> Located:
        """A row that is malformed for any match is left out of all."""
        faults = dict(located.faults)
        for criterion, role in self._reading(side):
            faults |= criterion.read(role, block, located).faults
        return located._replace(faults=faults)

    def note(self, side: int) -> str:
        return "".join(dict.fromkeys(criterion.note(role) for criterion, role in self._reading(side)))

    def added_columns(self) -> list[AddedColumn]:
        return []

    @classmethod
    def is_wanted(cls, settings: Settings, has_shapes: bool) -> bool:
        return False

    @classmethod
    def of(cls, settings: Settings, sources: Sequence[Source], digits: Sequence[str], search: Search) -> Self:
        raise NotImplementedError("it is made from each catalog's criterion")

    def reach(self, side: int, rows: Rows, landmarks: Rows | None = None) -> Reach:
        raise NotImplementedError(_SEARCHES_NOTHING)

    def pairs(self, left: Rows, right: Rows) -> Iterator[Pairs]:
        raise NotImplementedError(_SEARCHES_NOTHING)
