"""Density maps. Points go to each strip of pixel rows that they reach, and a strip is counted on its own."""

from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

import numpy as np
import pyarrow as pa

from joiner import density
from skyjoin import arrays
from skyjoin.engine import locating
from skyjoin.engine.budget import Budget
from skyjoin.engine.job import Job
from skyjoin.engine.plan import Plan, Side, Stage, Stages
from skyjoin.engine.planning import surveying
from skyjoin.engine.planning.planner import Planned
from skyjoin.engine.runner import Runner
from skyjoin.engine.shuffle import messaging
from skyjoin.engine.shuffle.messaging import Message
from skyjoin.engine.shuffle.spill import Inbox
from skyjoin.errors import UsageError
from skyjoin.geometry.plane import columns as plane_columns
from skyjoin.io.sinks.contract import Sink
from skyjoin.io.sinks.maps import MapSink
from skyjoin.io.sources.blocks import Block
from skyjoin.io.sources.source import Source, Split
from skyjoin.io.typed_json import plan_value
from skyjoin.operations.contract import Operation
from skyjoin.settings import Settings
from skyjoin.settings.values import plain_size

_MAX_PIXELS = 2**31
_STRIPS = 32


@plan_value
class Grid(Stages):
    stages: ClassVar = {"strips": Stage(f"{__name__}:strips"), "count": Stage(f"{__name__}:count")}
    extent: tuple[float, float, float, float]
    size: tuple[int, int]
    radius: float


class Density(Operation):
    def __init__(self, settings: Settings, input_count: int) -> None:
        super().__init__(settings, input_count)
        self._grid = _grid(settings)

    def plan(self, sources: Sequence[Source], budget: Budget, delimiter: str | None) -> Plan:
        [points] = plane_columns.resolve(sources, self.settings, [""], points_only=True)
        sides = (Side(0, points, where=self.settings.where),)
        reason = f"Points go to the strips of the map that they reach, {_STRIPS} or more."
        return Plan(
            self._grid, tuple(Grid.stages), tuple(sources), sides, budget, buckets=_STRIPS, reason=reason
        )

    def prepare(self, job: Job, splits: list[Split], runner: Runner, explaining: bool) -> Planned:
        return Planned(*surveying.with_types(job, splits, runner, explaining))

    def facts(self, plan: Plan, counts: Mapping[str, int]) -> list[str]:
        return [f"{self._grid.size[0]:,} × {self._grid.size[1]:,} pixels"]

    def sink(self, streams: bool) -> Sink:
        if streams and not self.settings.output:
            raise UsageError("Name the map's file with -o: .fits, .npy or .png.")
        return MapSink(self.settings.output, self._grid.extent, self._grid.size)


def _grid(settings: Settings) -> Grid:
    if settings.radius is None or settings.extent is None or settings.size is None:
        raise UsageError("A density map needs --radius, --extent X0,Y0,X1,Y1 and --size NX,NY.")
    try:
        radius = plain_size(settings.radius)
    except ValueError as error:
        raise UsageError(f"--radius {settings.radius!r} must be {error}.") from None
    (x0, y0, x1, y1), (width, height) = settings.extent, settings.size
    if width * height > _MAX_PIXELS:
        raise UsageError(f"--size {width},{height} is past the limit of {_MAX_PIXELS:,} pixels.")
    return Grid((x0, y0, x1, y1), (width, height), radius)


def _centres(grid: Grid, axis: int) -> np.ndarray:
    return density.pixel_centres(grid.extent[axis], grid.extent[axis + 2], grid.size[axis])


def _strip_height(job: Job) -> int:
    plan, (width, height) = job.plan, job.operation(Grid).size
    return max(1, min(-(-height // plan.buckets), plan.budget.block_bytes // (8 * width)))


def strips(job: Job, split: Split, blocks: Iterator[Block]) -> Iterator[Message]:
    grid, height = job.operation(Grid), _strip_height(job)
    for block in blocks:
        reading = locating.read(job, split.source, block)
        yield from locating.accounts(job, split, block, reading)
        x, y = job.geometry.coordinates(reading.sides[0].placed)
        first, stop = density.rows_in_reach(y, _centres(grid, 1), grid.radius)
        near = np.flatnonzero(
            (first < stop) & (x + grid.radius >= grid.extent[0]) & (x - grid.radius <= grid.extent[2])
        )
        strip, last = first[near] // height, (stop[near] - 1) // height
        while len(near):
            yield from messaging.addressed(
                "count", "points", strip, pa.record_batch({"x": x[near], "y": y[near]})
            )
            further = strip < last
            near, strip, last = near[further], strip[further] + 1, last[further]


def count(job: Job, key: int, inbox: Inbox) -> Iterator[Message]:
    grid, height = job.operation(Grid), _strip_height(job)
    centres_x, centres_y = _centres(grid, 0), _centres(grid, 1)[key * height : (key + 1) * height]
    counts = np.zeros((len(centres_y), len(centres_x)), np.int64)
    for points in inbox["points"].chunks(job.plan.budget.block_bytes):
        counts += density.count_within(
            arrays.numbers(points["x"]), arrays.numbers(points["y"]), centres_x, centres_y, grid.radius
        )
    rows = pa.FixedSizeListArray.from_arrays(counts.ravel(), len(centres_x))
    yield messaging.report(messaging.RESULT, y=key * height + np.arange(len(centres_y)), counts=rows)
