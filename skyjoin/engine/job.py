"""A plan as a task holds it, with what is built from it once."""

import pickle
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from skyjoin.engine.plan import Plan
from skyjoin.engine.routing import Router
from skyjoin.engine.shuffle import spill
from skyjoin.expressions.evaluation import Filter
from skyjoin.geometry.contract import Space
from skyjoin.geometry.plane.columns import PlaneColumns
from skyjoin.geometry.rows import Rows
from skyjoin.geometry.sky.columns import SkyColumns
from skyjoin.io.sources import blocks
from skyjoin.io.sources.source import Source

PLAN_FILE, SHIPPED_FILE = "plan.json", "shipped.arrow"


class Job:
    """`shipped` are the rows that every task gets: a broadcast side, or the landmarks of a search."""

    def __init__(self, plan: Plan, scratch: Path, shipped: Rows | None = None) -> None:
        self.plan, self.scratch, self.shipped = plan, scratch, shipped

    def files(self) -> dict[str, bytes]:
        """All that a task needs to make this job again, by file name."""
        shipped = b"".join(spill.encode(self.shipped.batch)) if self.shipped is not None else b""
        return {PLAN_FILE: self.plan.to_json(), SHIPPED_FILE: shipped}

    @classmethod
    def from_files(cls, plan: Path, shipped: Path, scratch: Path) -> "Job":
        content = shipped.read_bytes()
        return cls(
            Plan.from_json(plan.read_bytes()), scratch, Rows(spill.decode(content)) if content else None
        )

    @cached_property
    def space(self) -> Space[Any]:
        positions = [side.position for side in self.plan.sides]
        if on_sky := [position for position in positions if isinstance(position, SkyColumns)]:
            from skyjoin.geometry.sky.geometry import Sky

            return Sky(self.plan.match, on_sky)
        from skyjoin.geometry.plane.geometry import Plane

        on_plane = [position for position in positions if isinstance(position, PlaneColumns)]
        return Plane(self.plan.match, on_plane, self.shipped if self.plan.broadcast is None else None)

    @cached_property
    def router(self) -> Router:
        assert self.plan.layout
        return Router(self.space, self.plan.layout, self.plan.steps[1], 2 * self.plan.budget.block_bytes)

    @cached_property
    def filters(self) -> list[Filter | None]:
        return [
            Filter(side.where, side.where_option, self.source_of(number).schema.names) if side.where else None
            for number, side in enumerate(self.plan.sides)
        ]

    @cached_property
    def result_filter(self) -> Filter | None:
        output = self.plan.output
        return (
            Filter(output.where, "--where", [column.name for column in output.where_columns])
            if output.where
            else None
        )

    @cached_property
    def brief(self) -> Any:
        return pickle.loads(self.plan.brief)

    def source_of(self, side: int) -> Source:
        return self.plan.sources[self.plan.sides[side].source]

    def sides_of(self, source: int) -> list[int]:
        """A source that is named on both sides is read once, for both."""
        return [number for number, side in enumerate(self.plan.sides) if side.source == source]

    def columns_read(self, source: int) -> list[str]:
        if self.plan.brief:
            return list(self.plan.sources[source].schema.names)
        wanted = set()
        for side in self.sides_of(source):
            condition = self.filters[side]
            wanted |= {
                *self.space.columns(side),
                *self.plan.sides[side].carried,
                *(condition.columns if condition else ()),
            }
        return [name for name in self.plan.sources[source].schema.names if name in wanted]

    def payload_type(self, side: int) -> pa.DataType:
        return blocks.payload_type(self.source_of(side), self.plan.sides[side].carried)
