"""What the sky and the plane both answer: where a row is, and which cells its reach touches.

Two rows that are no farther apart than the sum of their reaches are placed in at least one common cell,
whatever the tiling.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
import pyarrow as pa

from skyjoin.geometry.rows import Rows
from skyjoin.io.sources.blocks import Block
from skyjoin.io.statistics import Statistics
from tiler.placement import Placement

Reach = np.ndarray | float
"""For each row or for all: in degrees on the sky, and in coordinate units on the plane."""
Tiling = TypeVar("Tiling")


REPAIRED_TO_NOTHING = "invalid and empty once repaired"
OFF_THE_MAP = "off the map of the CRS of the comparison"
LOST_POSITIONS = (REPAIRED_TO_NOTHING, OFF_THE_MAP)
"""The remarks on rows that came with a position, and match nothing."""


class Located(NamedTuple):
    positions: dict[str, np.ndarray | pa.Array]
    """Columns that travel with the rows, for the geometry and the criterion.

    One whose name ends in `_pa` holds position angles, which turn with the frame.
    """
    present: np.ndarray
    """False for a row with no position."""
    faults: dict[int, str]
    """Why each malformed row is so."""
    remarks: Mapping[str, np.ndarray] = {}
    """Which rows each phrase of the summary counts."""

    def extended(
        self, columns: Mapping[str, np.ndarray], faults: dict[int, str], remarks: Mapping[str, np.ndarray]
    ) -> "Located":
        return Located({**self.positions, **columns}, self.present, faults, {**self.remarks, **remarks})


class Geometry(Protocol[Tiling]):
    def locate(self, side: int, block: Block) -> Located:
        """In the side's own frame."""

    def aligned(self, side: int, located: Located) -> Located:
        """In the frame that the sides share."""

    def as_points(self, side: int, block: Block) -> tuple[np.ndarray, np.ndarray]:
        """The x and y, or degrees in ICRS, of a side whose position is no column of shapes."""

    def divide(self, samples: Sequence[tuple[Rows, Reach]], weights: np.ndarray, target: float) -> bytes:
        """Cells of up to `target` weight that cover everything, as JSON, from each side's sample."""

    def tiling(self, cells: bytes) -> Tiling:
        """What `place` needs of those cells. Its length is their number."""

    def place(self, tiling: Tiling, rows: Rows, reach: Reach) -> Placement: ...

    def may_reach(
        self, side: int, statistics: Statistics, own_reach: Reach, partners: Rows, reach: Reach
    ) -> np.ndarray:
        """For each unread group of a side's rows, whether one may be within both reaches of a partner."""

    def counts(self, rows: Rows) -> dict[str, int]:
        """What the side's position needs to know of a block, to explain a result of nothing."""

    def coordinates(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """The middle of each row."""

    def are_points(self, rows: Rows) -> np.ndarray:
        """Which rows are nothing but their `coordinates`."""
