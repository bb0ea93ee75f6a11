"""Choosing how to match two files: by a broadcast of one, or in tiles."""

import math
from collections.abc import Callable

import msgspec

from joiner.pairs import LEFT, RIGHT
from skyjoin.engine import routing
from skyjoin.engine.job import Job
from skyjoin.engine.planning import planner, sampling
from skyjoin.engine.runner import Runner
from skyjoin.engine.shuffle.messaging import SIDE_KINDS
from skyjoin.geometry.rows import Rows
from skyjoin.io import storage
from skyjoin.io.sources.source import Split
from skyjoin.operations.match.mode import Mode

# Costs of a byte, measured against joining it once: shuffling it, and indexing it again for another block.
_SHUFFLE_COST, _REINDEX_COST, _SETTLE_COST = 1.5, 0.2, 4.0
_MOST_BUCKET_GROWTH = 8

SideReader = Callable[[Job, int, list[Split], int], Rows | None]
"""Gives all of a small side, as `sampling.whole_side` does."""


def cheapest(
    job: Job,
    splits: list[Split],
    runner: Runner,
    tile_rows: int | None,
    whole_side: SideReader = sampling.whole_side,
) -> Job:
    mode = job.operation(Mode)
    side, reason = (None, "--tile-rows asks for tiles.") if tile_rows else _cheapest_broadcast(job)
    small = None if side is None else whole_side(job, side, splits, job.plan.budget.held_bytes)
    if small is not None:
        steps, buckets = ("broadcast", *mode.later_steps(side)), planner.buckets_for(len(splits))
        plan = job.plan.but(steps=steps, broadcast=side, reason=reason, buckets=buckets)
        return Job(plan, job.scratch, small.as_copies(True, False))
    reason = reason if side is None else "Neither side fits in a task's memory."
    return in_tiles(job, splits, runner, tile_rows, reason, whole_side)


def in_tiles(
    job: Job, splits: list[Split], runner: Runner, tile_rows: int | None, reason: str, whole_side: SideReader
) -> Job:
    job = _pruned(planner.tiled(job, splits, runner, tile_rows), splits, whole_side)
    assert job.plan.layout
    mode = job.operation(Mode)
    # A row that is copied sends all its nearest from each of its tiles.
    buckets = planner.buckets_for(job.plan.layout.task_count * min(mode.neighbors, _MOST_BUCKET_GROWTH))
    return job.but(steps=("tile", "join", *mode.later_steps()), reason=reason, buckets=buckets)


def _cheapest_broadcast(job: Job) -> tuple[int | None, str]:
    """The side to broadcast, if that beats tiling, and why."""
    plan, mode = job.plan, job.operation(Mode)
    sizes = [job.source_of(side).memory_bytes for side in (LEFT, RIGHT)]
    costs: dict[int | None, float] = {}
    for side in (1 - mode.owner, mode.owner):
        if sizes[side] <= plan.budget.tile_bytes and not job.source_of(side).is_for_tasks_alone:
            blocks = math.ceil(sizes[1 - side] / plan.budget.block_bytes)
            undecided = mode.find == "one-to-one" or (mode.wants_nearest and side == mode.owner)
            settle_cost = _SETTLE_COST if undecided else 0
            costs[side] = sizes[1 - side] + sizes[side] * (2 + blocks * _REINDEX_COST + settle_cost)
    if not costs:
        return None, "Neither side is a file that fits in a task's memory."
    costs[None] = sum(sizes) * (1 + _SHUFFLE_COST)
    best = min(costs, key=costs.__getitem__)
    if best is None:
        return None, "Tiles are estimated to cost less than a broadcast."
    return best, (
        f"The {SIDE_KINDS[best]} side ({sizes[best] / 1e6:,.1f} MB) fits in a task's memory, and sending it "
        f"to every task costs an estimated {costs[best] / max(costs[None], 1):.0%} of tiling both."
    )


def _pruned(job: Job, splits: list[Split], whole_side: SideReader) -> Job:
    """Drop rows that the other side cannot reach. That takes all of the other side, never a sample."""
    layout = job.plan.layout
    assert layout
    live: list[tuple[int, ...] | None] = []
    for side, other in ((LEFT, RIGHT), (RIGHT, LEFT)):
        source, budget = job.source_of(other), job.plan.budget
        is_near = not source.is_in_runner and not any(storage.is_remote(part.uri) for part in source.parts)
        worth_it = source.memory_bytes <= min(2 * budget.tile_bytes, job.source_of(side).memory_bytes / 2)
        rows: Rows | None = None
        if is_near and worth_it and not job.operation(Mode).keeps_unmatched(side):
            rows = whole_side(job, other, splits, 2 * budget.held_bytes)
        live.append(None if rows is None else routing.cells_reached(job.space, layout, other, rows))
    return job.but(layout=msgspec.structs.replace(layout, live_cells=(live[0], live[1])))
