"""Choosing a job's splits and tiles."""

import math
from typing import NamedTuple

from skyjoin.engine import routing
from skyjoin.engine.job import Job
from skyjoin.engine.plan import Plan
from skyjoin.engine.planning import prescan, sampling
from skyjoin.engine.runner import Runner
from skyjoin.geometry.rows import Rows
from skyjoin.io.sources.cuts import splits_of
from skyjoin.io.sources.source import Split

_LEAST_TILE_BYTES = 4_000_000
_LEAST_SPLIT_BYTES = 2_000_000


class Planned(NamedTuple):
    job: Job
    splits: list[Split]


def splits_for(plan: Plan) -> list[Split]:
    """Enough splits to keep every worker busy to the end, and no more."""
    total, budget = plan.input_bytes, plan.budget
    split_bytes = min(max(total // (8 * budget.workers), _LEAST_SPLIT_BYTES), budget.block_bytes)
    split_bytes *= math.ceil((total + 1) / (4096 * split_bytes))
    return [
        split
        for number, source in enumerate(plan.sources)
        for split in splits_of(source, number, split_bytes)
    ]


def buckets_for(tasks: int) -> int:
    return min(math.ceil(tasks / 8), 256) or 1


def tiled(job: Job, splits: list[Split], runner: Runner, tile_rows: int | None) -> Job:
    """The job with a layout of tiles, from a sample of each side."""
    plan, side_searched = job.plan, job.criterion.landmark_side()
    at_hand = [side for side in range(len(plan.sides)) if sampling.can_sample(job.source_of(side))]
    found = dict(zip(at_hand, sampling.samples(job, at_hand), strict=True))
    samples = [
        found[side] if side in found else prescan.sample(job, side, splits, runner)
        for side in range(len(plan.sides))
    ]
    shared = [name for name in samples[-1].batch.schema.names if all(name in rows for rows in samples[1:])]
    samples[1:] = [Rows.joined([rows.batch.select(shared) for rows in samples[1:]])]
    job = Job(plan, job.scratch, None if side_searched is None else samples[side_searched])
    weights = [rows["stands_for"] * (1 if tile_rows else rows["bytes"]) for rows in samples]
    total = sum(side.sum() for side in weights)
    target = tile_rows or min(
        plan.budget.tile_bytes, max(total / (4 * plan.budget.workers), _LEAST_TILE_BYTES)
    )
    target = max(target, total / plan.budget.most_tiles)
    rows_per_weight = [
        rows["stands_for"].sum() / max(side.sum(), 1e-9) for rows, side in zip(samples, weights, strict=True)
    ]
    layout = routing.lay_out(job.space, list(zip(samples, weights, strict=True)), target, rows_per_weight)
    return job.but(layout=layout, buckets=buckets_for(layout.task_count))
