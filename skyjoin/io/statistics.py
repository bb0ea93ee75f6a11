"""What is known of some groups of rows before they are read: the leaves of a catalog, or row groups."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

KEY = "_healpix_29"
"""The column in which HATS keeps each row's order-29 pixel."""
_NO_COLUMNS = pa.schema([])
Box = tuple[float, float, float, float]
"""The least x and y, and then the greatest."""


class RowGroup(NamedTuple):
    """A column is left out of whatever is not known of it."""

    rows: int = 0
    extremes: Mapping[str, tuple[Any, Any]] = {}
    """Bounds on a column's values, but for nulls and NaN. A member of a struct is `column.member`."""
    boxes: Mapping[str, Box] = {}
    """Around a column's shapes. One whose least x is the greater runs east, across the antimeridian."""
    keys: tuple[int, int] | None = None
    """The start and stop of the order-29 pixels that hold every row."""


@dataclass(frozen=True)
class Statistics:
    """Each method answers for all the groups at once."""

    groups: Sequence[RowGroup]
    schema: pa.Schema = _NO_COLUMNS
    """The columns of the table, if there are extremes of any."""
    placed_by: tuple[str, str] | None = None
    """The columns of degrees that give the keys, if the table says which they are."""
    first_rows: Callable[[int, Sequence[str]], pa.RecordBatch] | None = None
    """Reads some columns of the first rows of the group with that number."""
    cuts_shapes: bool = False
    """Whether the groups are only pieces of ground, so that a shape may run through several boxes."""

    def __len__(self) -> int:
        return len(self.groups)

    def extremes(self, column: str, kind: pa.DataType) -> tuple[pa.Array, pa.Array]:
        """The least and the greatest values, with null where they are not known."""
        pairs = [group.extremes.get(column, (None, None)) for group in self.groups]
        try:
            return pa.array([low for low, _ in pairs], kind), pa.array([high for _, high in pairs], kind)
        except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):
            # The files of a folder store the column in different types.
            return pa.nulls(len(self), kind), pa.nulls(len(self), kind)

    def numbers(self, column: str) -> np.ndarray:
        """The same as doubles of shape (2, groups), with NaN for what is unknown or no number."""
        pairs = [group.extremes.get(column, (None, None)) for group in self.groups]
        ends = [end if hasattr(end, "as_integer_ratio") else np.nan for pair in pairs for end in pair]
        return np.array(ends, np.float64).reshape(-1, 2).T

    def boxes(self, column: str) -> np.ndarray:
        """Of shape (4, groups), with NaN where a box is not known."""
        boxes = [group.boxes.get(column, (np.nan,) * 4) for group in self.groups]
        return np.array(boxes, np.float64).reshape(-1, 4).T

    def keys(self) -> np.ndarray:
        """Starts and stops, of shape (2, groups). Both are 0 where they are not known."""
        return np.array([group.keys or (0, 0) for group in self.groups], np.int64).reshape(-1, 2).T


class Sieve(NamedTuple):
    """Tells which groups may hold a row that is wanted. It may keep more, and never fewer."""

    columns: frozenset[str]
    """Those whose statistics it looks at."""
    keeps: Callable[[Statistics], np.ndarray]
