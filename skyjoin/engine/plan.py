"""The plan: a small JSON value that tells every task what to do."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar, NamedTuple

import msgspec
import pyarrow as pa

from skyjoin.bounds import Region
from skyjoin.criteria.contract import Criterion
from skyjoin.engine.budget import Budget
from skyjoin.engine.shuffle.messaging import Message
from skyjoin.geometry.choice import Position
from skyjoin.io import typed_json
from skyjoin.io.sources.source import Source

_LEAST_BLOCK_BYTES = 1 << 14


class Side(msgspec.Struct, frozen=True):
    source: int
    position: Position
    carried: tuple[str, ...] = ()
    """The columns that travel with each row, in file order."""
    where: str | None = None
    where_option: str = "--where"
    region: Region | None = None
    growth: int = 1
    """How many times larger a block may be once its positions are parsed, where that is far above usual."""


class Layout(msgspec.Struct, frozen=True):
    """Cells are packed into tiles, and an overloaded tile is a grid of left chunks by right chunks.

    Any side after the second counts as right.
    """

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


class Stage(NamedTuple):
    function: Callable[..., Iterator[Message]]
    """A plan's first stage takes (job, split, blocks), and a later one (job, key, inbox)."""
    is_single: bool = False
    """Whether one reducer does it all."""
    ordered_keys: int | None = None
    """If its keys are ranges of the results, in order, a number that is above every key."""


class Stages:
    """What tasks know of an operation. A subclass is a `plan_value`, with the fields that its stages need."""

    reads_every_column: ClassVar[bool] = False
    passes_rows_on: ClassVar[bool] = False
    """Whether each result is one row of the only side, so that a condition on results is one on its rows."""

    @property
    def stages(self) -> Mapping[str, Stage]:
        """By the names that a plan's steps have."""
        raise NotImplementedError

    @property
    def numbers_rows(self) -> bool:
        """Whether identities must be row numbers from 0."""
        return False

    @property
    def keeps_splits(self) -> bool:
        """Whether identities depend on the driver's splits, so that a runner may not cut text its own way."""
        return self.numbers_rows

    def partner_side(self, side: int) -> int | None:
        """The side in which a row of this one must have a partner to bear on the result, if there is one."""
        return None

    def pair_plan(self, plan: "Plan", side: int) -> tuple["Plan", int]:
        """The plan of the match in which this side finds its partners, and which side it is there."""
        return plan, side


class Outlet(Stages):
    """What follows an operation's stages, as far as the engine and the runners need to know it."""

    def schema(self, plan: "Plan") -> pa.Schema:
        """The columns of the finished rows."""
        raise NotImplementedError

    def columns_read(self, source: int) -> tuple[str, ...]:
        """The columns that it needs of a source's blocks, besides those that travel with the rows."""
        raise NotImplementedError


class Plan(msgspec.Struct, frozen=True, omit_defaults=True):
    operation: Stages
    steps: tuple[str, ...]
    """The stages that run, in order. The first maps splits of input, and the others reduce messages."""
    sources: tuple[Source, ...]
    sides: tuple[Side, ...]
    budget: Budget
    output: Outlet
    criterion: Criterion | None = None
    keeps_rejects: bool = False
    layout: Layout | None = None
    broadcast: int | None = None
    """The side that every task gets whole."""
    reason: str = ""
    buckets: int = 1
    """How many ways the steps after the join are divided."""

    @property
    def input_bytes(self) -> int:
        return sum(source.memory_bytes for source in self.sources)

    def bytes_to_read(self, source: int, located_bytes: int) -> int:
        """The size of a source's blocks, for them to have about `located_bytes` once they are located."""
        growth = max((side.growth for side in self.sides if side.source == source), default=1)
        return max(located_bytes // growth, min(located_bytes, _LEAST_BLOCK_BYTES))

    def stage(self, step: str) -> Stage:
        return self.operation.stages.get(step) or self.output.stages[step]

    def but(self, **changes: Any) -> "Plan":
        return msgspec.structs.replace(self, **changes)

    def with_copies(self, new_uris: Mapping[str, str]) -> "Plan":
        return self.but(sources=tuple(source.with_copies(new_uris) for source in self.sources))

    def to_json(self) -> bytes:
        return msgspec.json.encode(self)

    @staticmethod
    def from_json(text: bytes) -> "Plan":
        fields = msgspec.json.decode(text)
        # msgspec would take every source for a plain one.
        sources = tuple(map(typed_json.of_named_class, fields["sources"]))
        return typed_json.convert(fields | {"sources": ()}, Plan).but(sources=sources)
