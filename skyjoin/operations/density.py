"""Density maps. Points go to each strip of pixel rows that they reach, and a strip is counted on its own."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from joiner import density
from skyjoin import arrays
from skyjoin.engine import locating
from skyjoin.engine.job import Job
from skyjoin.engine.plan import Grid, Plan
from skyjoin.engine.shuffle import messaging
from skyjoin.engine.shuffle.messaging import Message
from skyjoin.engine.shuffle.spill import Inbox
from skyjoin.io.sources.blocks import Block
from skyjoin.io.sources.source import Split


def _centres(grid: Grid, axis: int) -> np.ndarray:
    return density.pixel_centres(grid.extent[axis], grid.extent[axis + 2], grid.size[axis])


def _strip_height(plan: Plan) -> int:
    assert plan.grid
    width, height = plan.grid.size
    return max(1, min(-(-height // plan.buckets), plan.budget.block_bytes // (8 * width)))


def strips(job: Job, split: Split, blocks: Iterator[Block]) -> Iterator[Message]:
    grid, height = job.plan.grid, _strip_height(job.plan)
    assert grid
    for block in blocks:
        reading = locating.read(job, split.source, block)
        yield from locating.accounts(job, split, block, reading)
        x, y = job.space.coordinates(reading.sides[0].placed)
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
    grid, height = job.plan.grid, _strip_height(job.plan)
    assert grid
    centres_x, centres_y = _centres(grid, 0), _centres(grid, 1)[key * height : (key + 1) * height]
    counts = np.zeros((len(centres_y), len(centres_x)), np.int64)
    for points in inbox["points"].chunks(job.plan.budget.block_bytes):
        counts += density.count_within(
            arrays.numbers(points["x"]), arrays.numbers(points["y"]), centres_x, centres_y, grid.radius
        )
    rows = pa.FixedSizeListArray.from_arrays(counts.ravel(), len(centres_x))
    yield messaging.report(messaging.RESULT, y=key * height + np.arange(len(centres_y)), counts=rows)
