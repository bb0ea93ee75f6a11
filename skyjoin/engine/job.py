"""A plan as a task holds it, with what is built from it once."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import pyarrow as pa

from skyjoin.criteria.contract import Criterion
from skyjoin.engine.plan import Plan
from skyjoin.engine.routing import Router
from skyjoin.engine.shuffle import coding, messaging
from skyjoin.engine.shuffle.messaging import Message
from skyjoin.engine.shuffle.spill import Inbox
from skyjoin.engine.space import Space
from skyjoin.expressions import tally
from skyjoin.expressions.evaluation import Expression
from skyjoin.geometry.choice import geometry_of
from skyjoin.geometry.contract import Geometry
from skyjoin.geometry.functions.evaluator import ShapesOfColumns
from skyjoin.geometry.rows import Rows
from skyjoin.io.sources import read_ahead
from skyjoin.io.sources.blocks import Block, payload_type
from skyjoin.io.sources.reading import read_split
from skyjoin.io.sources.source import Source, Split

PLAN_FILE, SHIPPED_FILE = "plan.json", "shipped.arrow"
Own = TypeVar("Own")


class Job:
    """`shipped` are the rows that every task gets: a broadcast side, or the landmarks of a search."""

    def __init__(self, plan: Plan, scratch: Path, shipped: Rows | None = None) -> None:
        self.plan, self.scratch, self.shipped = plan, scratch, shipped

    def files(self) -> dict[str, bytes]:
        """All that a task needs to make this job again, by file name."""
        shipped = b"".join(coding.encode(self.shipped.batch)) if self.shipped is not None else b""
        return {PLAN_FILE: self.plan.to_json(), SHIPPED_FILE: shipped}

    @classmethod
    def of(cls, plan: bytes, shipped: bytes, scratch: Path) -> "Job":
        return cls(Plan.from_json(plan), scratch, Rows(coding.decode(shipped)) if shipped else None)

    @classmethod
    def from_files(cls, plan: Path, shipped: Path, scratch: Path) -> "Job":
        return cls.of(plan.read_bytes(), shipped.read_bytes(), scratch)

    def but(self, **changes: Any) -> "Job":
        """With a changed plan."""
        return Job(self.plan.but(**changes), self.scratch, self.shipped)

    def operation(self, kind: type[Own]) -> Own:
        """The plan's, as the class that a stage expects."""
        assert isinstance(self.plan.operation, kind)
        return self.plan.operation

    def output(self, kind: type[Own]) -> Own:
        """The plan's, as the class that a stage expects."""
        assert isinstance(self.plan.output, kind)
        return self.plan.output

    def blocks_of(self, split: Split, located_bytes: int) -> Iterator[Block]:
        """The columns that the job needs of a split, in blocks of about that size once they are located."""
        block_bytes = self.plan.bytes_to_read(split.source, located_bytes)
        return read_split(
            self.plan.sources[split.source], split, self.columns_read(split.source), block_bytes
        )

    def mapped(self, split: Split, blocks: Iterator[Block] | None = None) -> Iterator[Message]:
        """Run the first stage on a split. A runner that has read the split itself gives its `blocks`."""
        if blocks is None:
            blocks = self.blocks_of(split, self.plan.budget.block_bytes)
        return _with_tally(partial(self.plan.stage(self.plan.steps[0]).function, self, split, blocks))

    def each_mapped(self, splits: Sequence[Split]) -> Generator[Iterator[Message], None, None]:
        """`mapped` for each of a task's splits in turn, while the next small remote ones are fetched."""
        columns = {source: self.columns_read(source) for source in {split.source for split in splits}}
        usual_bytes = self.plan.budget.block_bytes
        block_bytes = min((self.plan.bytes_to_read(source, usual_bytes) for source in columns), default=0)
        with closing(read_ahead.blocks_of(self.plan.sources, columns, splits, block_bytes)) as blocks:
            yield from map(self.mapped, splits, blocks)

    def reduced(self, step: str, key: int, inbox: Inbox) -> Iterator[Message]:
        """Run a later stage on the messages of one key."""
        return _with_tally(partial(self.plan.stage(step).function, self, key, inbox))

    @cached_property
    def geometry(self) -> Geometry[Any]:
        return geometry_of([side.position for side in self.plan.sides])

    @property
    def criterion(self) -> Criterion:
        assert self.plan.criterion
        return self.plan.criterion

    def criterion_as(self, kind: type[Own]) -> Own:
        assert isinstance(self.criterion, kind)
        return self.criterion

    @cached_property
    def space(self) -> Space:
        return Space(self.geometry, self.criterion, self.shipped if self.plan.broadcast is None else None)

    @cached_property
    def router(self) -> Router:
        assert self.plan.layout
        return Router(self.space, self.plan.layout, self.plan.steps[1], 2 * self.plan.budget.block_bytes)

    @cached_property
    def filters(self) -> list[Expression | None]:
        return [self._filter(side) for side in range(len(self.plan.sides))]

    def _filter(self, side: int) -> Expression | None:
        own = self.plan.sides[side]
        if not own.where:
            return None
        schema, positions = self.source_of(side).schema, [one.position for one in self.plan.sides]
        condition = Expression(own.where, own.where_option, schema.names)
        return condition.with_shapes(ShapesOfColumns.of_side(schema, positions, side))

    def source_of(self, side: int) -> Source:
        return self.plan.sources[self.plan.sides[side].source]

    def sides_of(self, source: int) -> list[int]:
        """A source that is named on both sides is read once, for both."""
        return [number for number, side in enumerate(self.plan.sides) if side.source == source]

    def columns_read(self, source: int) -> list[str]:
        if self.plan.operation.reads_every_column:
            return list(self.plan.sources[source].schema.names)
        wanted = set(self.plan.output.columns_read(source))
        for side in self.sides_of(source):
            condition = self.filters[side]
            wanted |= {
                *self.plan.sides[side].position.names,
                *(self.criterion.columns(side) if self.plan.criterion else ()),
                *self.plan.sides[side].carried,
                *(condition.columns if condition else ()),
            }
        return [name for name in self.plan.sources[source].schema.names if name in wanted]

    def payload_type(self, side: int) -> pa.DataType:
        return payload_type(self.source_of(side), self.plan.sides[side].carried)


def _with_tally(stage: Callable[[], Iterator[Message]]) -> Iterator[Message]:
    """A stage's messages, and then what its expressions have met that the driver must know."""

    def messages() -> Iterator[Message]:
        yield from stage()

    total, pending = tally.Tally(), messages()
    while True:
        # One message at a time, since the runner's own code runs between them, perhaps in another thread.
        with tally.collecting() as found:
            message = next(pending, None)
        if found:
            total.add(found)
        if message is None:
            break
        yield message
    if total:
        yield messaging.report("findings", json=[msgspec.json.encode(total)])
