"""The plan: a small JSON value that tells every task what to do."""

from typing import Any, Literal

import msgspec

from skyjoin.engine.budget import Budget
from skyjoin.geometry.contract import Match
from skyjoin.geometry.plane.columns import PlaneColumns
from skyjoin.geometry.sky.columns import SkyColumns
from skyjoin.io.sources.source import Source


class Side(msgspec.Struct, frozen=True):
    source: int
    position: SkyColumns | PlaneColumns
    carried: tuple[str, ...] = ()
    """The columns that travel with each row, in file order."""
    where: str | None = None
    where_option: str = "--where"


class Layout(msgspec.Struct, frozen=True):
    """Cells are packed into tiles, and an overloaded tile is a grid of left chunks by right chunks."""

    cells: bytes
    tile_of_cell: tuple[int, ...]
    grids: tuple[tuple[int, int], ...]
    loads: tuple[tuple[int, int], ...]
    """Each tile's expected left and right rows, copies included."""
    live_cells: tuple[tuple[int, ...] | None, tuple[int, ...] | None] = (None, None)
    """For each side, the only cells in which its rows can have a partner, if that is known."""

    @property
    def task_count(self) -> int:
        return sum(left * right for left, right in self.grids)


class OutputColumn(msgspec.Struct, frozen=True, array_like=True):
    name: str
    origin: Literal["left", "right", "added"]
    field: str
    """The input's column, or the column of a batch of results that holds an added one."""


class Output(msgspec.Struct, frozen=True):
    columns: tuple[OutputColumn, ...] = ()
    where: str | None = None
    where_columns: tuple[OutputColumn, ...] = ()
    delimiter: str | None = None
    """Results are lines of text with this delimiter, or else typed rows."""
    ordered: bool = False
    first_of_group: bool = False
    order_bounds: tuple[tuple[int, ...], tuple[int, ...]] = ((), ())
    """Identities that cut each side into ranges for sorting."""
    plot_share: float = 0.0
    """The share of rows that is reported for a picture."""


class Grid(msgspec.Struct, frozen=True):
    extent: tuple[float, float, float, float]
    size: tuple[int, int]
    radius: float


class Survey(msgspec.Struct, frozen=True):
    typed_columns: tuple[tuple[str, ...], ...]
    """For each source, the text columns whose types are wanted."""
    sample_rows_per_split: int = 0


class Plan(msgspec.Struct, frozen=True, omit_defaults=True):
    steps: tuple[str, ...]
    """Names in `steps.py`. The first maps splits of input, and the others reduce messages."""
    sources: tuple[Source, ...]
    sides: tuple[Side, ...]
    match: Match
    budget: Budget
    output: Output = Output()
    keeps_rejects: bool = False
    layout: Layout | None = None
    broadcast: int | None = None
    """The side that every task gets whole."""
    reason: str = ""
    buckets: int = 1
    """How many ways the steps after the join are divided."""
    grid: Grid | None = None
    survey: Survey | None = None
    search_deg: float = 0.0
    """With a stored side, how far apart the rows of a pair can be stored."""
    brief: bytes = b""
    """For the steps that write or query stored tables, what they need, pickled. It may hold a user's code."""

    @property
    def input_bytes(self) -> int:
        return sum(source.memory_bytes for source in self.sources)

    def but(self, **changes: Any) -> "Plan":
        return msgspec.structs.replace(self, **changes)

    def to_json(self) -> bytes:
        return msgspec.json.encode(self)

    @staticmethod
    def from_json(text: bytes) -> "Plan":
        return msgspec.json.decode(text, type=Plan)
