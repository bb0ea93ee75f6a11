"""Density maps. Points go to each strip of pixel rows that they reach, and a strip is counted on its own."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from joiner import density
from skyjoin import arrays
from skyjoin.engine import locating
from skyjoin.engine.budget import Budget
from skyjoin.engine.job import Job
from skyjoin.engine.plan import Plan, Side, Stage, Stages
from skyjoin.engine.shuffle import messaging
from skyjoin.engine.shuffle.messaging import Message
from skyjoin.engine.shuffle.spill import Inbox
from skyjoin.errors import UsageError
from skyjoin.geometry.plane import comparison
from skyjoin.io.sinks.contract import Sink
from skyjoin.io.sinks.maps import MapSink
from skyjoin.io.sources.blocks import Block
from skyjoin.io.sources.source import Source, Split
from skyjoin.io.typed_json import plan_value
from skyjoin.operations.contract import Operation
from skyjoin.results.output import Output
from skyjoin.settings import Settings, lengths

_MAX_PIXELS = 2**31
_STRIPS = 32


@plan_value
class Grid(Stages):
    extent: tuple[float, float, float, float]
    size: tuple[int, int]
    radius: float
    on_globe: bool = False
    """Whether the radius is in degrees of arc, and the extent in longitude and latitude."""

    @property
    def stages(self) -> Mapping[str, Stage]:
        return {"strips": Stage(strips), "count": Stage(count)}


class Density(Operation):
    def __init__(self, settings: Settings, input_count: int) -> None:
        super().__init__(settings, input_count)
        self._grid = _grid(settings)

    def plan(self, sources: Sequence[Source], budget: Budget) -> Plan:
        [points] = comparison.resolve(sources, self.settings, [""], points_only=True)
        radius = comparison.limit_of(str(self.settings.radius), "--radius", points)
        grid = replace(self._grid, radius=radius)
        if points.on_globe:
            grid = replace(grid, radius=min(radius, 180.0), on_globe=True)
            if np.abs(_centres(grid, 1)).max() > 90 or grid.extent[2] - grid.extent[0] > 720:
                raise UsageError(
                    "--extent must be in degrees, as the points are: west, south, east and north, with "
                    "latitudes within ±90°."
                )
        sides = (Side(0, points, where=self.settings.where),)
        reason = f"Points go to the strips of the map that they reach, {_STRIPS} or more."
        return Plan(
            grid,
            tuple(grid.stages),
            tuple(sources),
            sides,
            budget,
            Output(),
            buckets=_STRIPS,
            reason=reason,
        )

    def facts(self, plan: Plan, counts: Mapping[str, int]) -> list[str]:
        return [f"{self._grid.size[0]:,} × {self._grid.size[1]:,} pixels"]

    def sink(self, prints: bool) -> Sink:
        if prints and not self.settings.output:
            raise UsageError("Name the map's file with -o: .fits, .npy or .png.")
        return MapSink(self.settings.output, self._grid.extent, self._grid.size)


def _grid(settings: Settings) -> Grid:
    if settings.radius is None or settings.extent is None or settings.size is None:
        raise UsageError("A density map needs --radius, --extent X0,Y0,X1,Y1 and --size NX,NY.")
    try:
        radius = lengths.parse(settings.radius).number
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
        is_abreast = (x + grid.radius >= grid.extent[0]) & (x - grid.radius <= grid.extent[2])
        near = np.flatnonzero((first < stop) & (is_abreast | grid.on_globe))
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
    count_within = density.count_within_angle if grid.on_globe else density.count_within
    for points in inbox["points"].chunks(job.plan.budget.block_bytes):
        counts += count_within(
            arrays.numbers(points["x"]), arrays.numbers(points["y"]), centres_x, centres_y, grid.radius
        )
    rows = pa.FixedSizeListArray.from_arrays(counts.ravel(), len(centres_x))
    yield messaging.report(messaging.RESULT, y=key * height + np.arange(len(centres_y)), counts=rows)
