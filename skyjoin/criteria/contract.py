"""What every criterion answers. It promises two things:

1. Two rows that match are no farther apart than the sum of their reaches.
2. Whether two rows match, and their score, depends on those two rows alone.

Rows may come with `layers`. A criterion may then leave out the pairs of two layers, and whatever
`Search.depth`, `Search.only_connects` and landmarks let it spare, it must judge within each layer.
"""

from abc import ABC, abstractmethod
from collections.abc import Container, Iterator, Sequence
from typing import ClassVar, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from joiner.pairs import LEFT, Pairs
from skyjoin.errors import InputError
from skyjoin.geometry.contract import Located, Reach
from skyjoin.geometry.rows import Rows
from skyjoin.io.sources.blocks import Block
from skyjoin.io.sources.source import Source
from skyjoin.io.statistics import Statistics
from skyjoin.settings import Settings

SCORE = "score"


class Search(msgspec.Struct, frozen=True):
    """What is wanted of the pairs, which may spare a criterion work."""

    owner: int = LEFT
    """The side whose rows choose their partners. It needs no reach where the other can have it all."""
    depth: int | None = None
    """Only so many best partners of each of the owner's rows."""
    needs_scores: bool = False
    index: str = "auto"
    only_connects: bool = False
    """Whether a pair may be left out if others connect its rows, as for groups."""
    keeps_ties: bool = False
    """Whether the partners that tie with the last of the best are wanted too."""


class AddedColumn(NamedTuple):
    name: str
    field: str = SCORE
    """The pairs' score, or one of what `Criterion.measure` gives."""
    unit: str | None = None
    kind: str = "double"
    """Or `integer`, or `shape` for WKB."""

    def beside(self, taken: Container[str], suffix: str) -> "AddedColumn":
        """The column with the suffix if its name is taken, as by a column of an earlier match's result."""
        name = self.name
        while suffix and name in taken:
            name += suffix
        return self._replace(name=name)


class Attributes(NamedTuple):
    """What a condition on pairs reads of some rows."""

    columns: dict[str, np.ndarray | pa.Array]
    """They travel with the rows."""
    can_pair: np.ndarray
    """False for a row that needs no search, such as one whose key is missing."""


class UnusableRowsError(InputError):
    """Its arguments are a message, then a row's identity for each side that it names, as `<0>` and `<1>`."""


class Criterion(ABC):
    """A subclass is a `plan_value`."""

    takes_shapes: ClassVar[bool] = True

    @classmethod
    @abstractmethod
    def is_wanted(cls, settings: Settings, has_shapes: bool) -> bool:
        """`has_shapes` if some side is a column of them. It may refuse options that half ask for it."""

    @classmethod  # noqa: B027
    def check(cls, settings: Settings) -> None:
        """Refuse what is wrong whatever the inputs, since opening them may take long."""

    @classmethod
    @abstractmethod
    def of(
        cls, settings: Settings, sources: Sequence[Source], digits: Sequence[str], search: Search
    ) -> "Criterion":
        """Each side has a source, and the digit that its options end in. They may call for another class."""

    @abstractmethod
    def reach(self, side: int, rows: Rows, landmarks: Rows | None = None) -> Reach: ...

    @abstractmethod
    def pairs(self, left: Rows, right: Rows) -> Iterator[Pairs]:
        """Every match once, in bounded batches. Those that the search does not want may be left out."""

    @abstractmethod
    def added_columns(self) -> list[AddedColumn]: ...

    def reach_of_groups(self, side: int, statistics: Statistics, partners: Rows) -> Reach:
        """For each unread group of a side's rows, how far any reaches beyond where its columns put it.

        With the partners' own `reach`, this bounds every pair. It includes how far a row may be moved.
        """
        return np.inf

    def measure(self, left: Rows, right: Rows, pairs: Pairs) -> dict[str, np.ndarray | pa.Array]:
        """The added columns besides the score."""
        return {}

    def columns(self, side: int) -> list[str]:
        """The input columns that `read` needs."""
        return []

    def read(self, side: int, block: Block, located: Located) -> Located:
        """The located rows, with what else the criterion needs of them."""
        return located

    @property
    def by_position(self) -> "Criterion":
        """What is left of this criterion without its conditions on other columns."""
        return self

    def typed_columns(self, side: int) -> list[str]:
        """Those of its `columns` whose types a prescan must find, if they are text."""
        return []

    def with_types(self, sources: Sequence[Source]) -> "Criterion":
        """This criterion, once each side's source has its types. It refuses types that do not fit."""
        return self

    def attributes(self, side: int, block: Block, chosen: np.ndarray) -> Attributes | None:
        """For the rows of the block where `chosen` is true, which have a position and pass the filters."""
        return None

    def keys(self, side: int, rows: Rows) -> list[pa.Array]:
        """Columns that are equal for any two rows that match. Tiles are cut by them."""
        return []

    def windows(self, side: int, rows: Rows) -> list[tuple[np.ndarray, np.ndarray]]:
        """Closed intervals, at most 1 long, that overlap for any two rows that match. They cut tiles too."""
        return []

    def landmark_side(self) -> int | None:
        """The side of which `reach` needs a sample, as its `landmarks`."""
        return None

    def note(self, side: int) -> str:
        """What the summary says after a side's position."""
        return ""
