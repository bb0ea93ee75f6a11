"""The one contract of the sky and the plane. Every stage, mode and runner is written against it.

A space locates rows, places them in cells and finds pairs. It promises two things:

1. Two rows that match are placed in at least one common cell, whatever the tiling.
2. Whether two rows match, and their distance, depends on those two rows alone.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

import msgspec
import numpy as np
import pyarrow as pa

from skyjoin.errors import InputError
from skyjoin.geometry.rows import Rows
from skyjoin.io.sources.blocks import Block
from tiler.placement import Placement

LEFT, RIGHT = 0, 1


class Match(msgspec.Struct, frozen=True):
    """Which pairs are wanted."""

    limit: float | None
    """The greatest distance: in degrees on the sky, and in coordinate units on the plane."""
    predicate: str | None = None
    """None where pairs go by distance alone."""
    find: str = "all"
    neighbors: int = 1
    how: str = "inner"
    is_self: bool = False
    index: str = "auto"
    distance_scale: float = 1.0
    """Output units for each unit of `limit`."""

    def but(self, **changes: Any) -> "Match":
        return msgspec.structs.replace(self, **changes)

    @property
    def owner(self) -> int:
        """The side whose rows choose their partners. It gets no margin where the other can carry it all."""
        return RIGHT if self.find == "nearest-right" else LEFT

    @property
    def wants_nearest(self) -> bool:
        return self.find in ("nearest", "nearest-right")

    @property
    def search_depth(self) -> int:
        """How many nearest rows must be seen. In a self-join one of them is the row itself."""
        return self.neighbors + self.is_self

    @property
    def allows_several(self) -> bool:
        """Whether a left row can be in more than one pair."""
        return self.find in ("all", "nearest-right") or self.neighbors > 1

    @property
    def writes_pairs(self) -> bool:
        return not self.how.endswith("-only")

    def keeps_unmatched(self, side: int) -> bool:
        return self.how == "outer" or self.how.startswith(("left", "right")[side])


class Located(NamedTuple):
    positions: dict[str, np.ndarray | pa.Array]
    """Columns that only the space itself understands."""
    present: np.ndarray
    """False for a row with no position."""
    faults: dict[int, str]
    """Why each malformed row is so."""


class Pairs(NamedTuple):
    left: np.ndarray
    right: np.ndarray
    distance: np.ndarray

    def where(self, chosen: np.ndarray | slice) -> "Pairs":
        if isinstance(chosen, np.ndarray) and chosen.dtype == bool:
            chosen = slice(None) if chosen.all() else np.flatnonzero(chosen)
        return Pairs(self.left[chosen], self.right[chosen], self.distance[chosen])

    def renumbered(self, side: int, rows: np.ndarray) -> "Pairs":
        """These pairs, where one side's numbers were places in `rows`."""
        return self._replace(right=rows[self.right]) if side else self._replace(left=rows[self.left])

    @classmethod
    def joined(cls, batches: Sequence["Pairs"]) -> "Pairs":
        none = cls(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))
        return cls(*map(np.concatenate, zip(none, *batches, strict=True)))


class UntestableRowsError(InputError):
    """The space cannot tell whether two rows match. Its arguments are their identities and the reason."""


Tiling = TypeVar("Tiling")


class Space(Protocol[Tiling]):
    def columns(self, side: int) -> list[str]:
        """The input columns that `locate` reads."""

    def locate(self, side: int, block: Block) -> Located: ...

    def divide(self, samples: Sequence[tuple[Rows, np.ndarray]], target: float) -> bytes:
        """Cells of up to `target` weight that cover the space, as JSON, from each side's weighted rows."""

    def tiling(self, cells: bytes) -> Tiling:
        """What `place` needs of those cells. Its length is their number."""

    def place(self, tiling: Tiling, side: int, rows: Rows) -> Placement: ...

    def pairs(self, left: Rows, right: Rows) -> Iterator[Pairs]:
        """Every match once, in bounded batches. A search for the nearest may omit those that cannot win."""

    def coordinates(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """The middle of each row."""

    def are_points(self, rows: Rows) -> np.ndarray:
        """Which rows are nothing but their `coordinates`."""
