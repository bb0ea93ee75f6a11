"""Choosing how to run a request: broadcast or tiled, with which tiles, in which steps."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from skyjoin.engine import routing, steps
from skyjoin.engine.job import Job
from skyjoin.engine.output import columns as output_columns
from skyjoin.engine.plan import Layout, Output, Plan
from skyjoin.engine.planning import sampling, surveying
from skyjoin.engine.runner import Runner
from skyjoin.engine.shuffle.messaging import SIDE_KINDS
from skyjoin.geometry.contract import LEFT, RIGHT
from skyjoin.geometry.rows import Rows
from skyjoin.io import storage
from skyjoin.io.sources.source import Split, splits_of
from skyjoin.settings import Settings

# Costs of a byte, measured against joining it once: shuffling it, and indexing it again for another block.
_SHUFFLE_COST, _REINDEX_COST, _SETTLE_COST = 1.5, 0.2, 4.0
_MOST_TILES = {"embedded": 1024, "inline": 1024, "local": 1024, "hadoop": 20_000, "emr": 20_000}
_LEAST_TILE_BYTES = 4_000_000
_LEAST_SPLIT_BYTES = 2_000_000
_MOST_ORDER_RANGES = 512
_ROWS_PLOTTED_BYTES = 16_000_000
_STRIPS = 32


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


def prepare(
    job: Job, splits: list[Split], settings: Settings, runner: Runner, explaining: bool = False
) -> Planned:
    """`explaining` spares the passes over the whole input that have no bearing on the plan."""
    _check_filters(job, surveyed=False)
    is_group = settings.command == "group"
    columns = _columns_to_type(job, filters_only=explaining)
    plan, splits, _ = surveying.survey_types(job, splits, columns, runner, is_group and not explaining)
    job = Job(plan.but(output=_with_ranges(plan, splits, settings)), job.scratch)
    _check_filters(job, surveyed=True)
    if job.plan.grid:
        reason = f"Points go to the strips of the map that they reach, {_STRIPS} or more."
        return Planned(
            Job(job.plan.but(steps=("strips", "count"), buckets=_STRIPS, reason=reason), job.scratch), splits
        )
    if settings.command == "xmatch" and any(source.stored for source in plan.sources):
        from skyjoin.operations.match import stored_plan

        if in_place := stored_plan.planned(job, splits, runner):
            return Planned(Job(in_place[0], job.scratch), in_place[1])
    side, reason = _cheapest_broadcast(job.plan, settings)
    small = None if side is None else sampling.whole_side(job, side, splits, job.plan.budget.held_bytes)
    if small is not None:
        plan = job.plan.but(broadcast=side, reason=reason, buckets=_buckets(len(splits)))
        plan = plan.but(steps=steps.for_match(plan.match, side, settings.ordered))
        return Planned(Job(plan, job.scratch, small.as_copies(True, False)), splits)
    reason = reason if side is None else "Neither side fits in a task's memory."
    return Planned(_tiled(job, splits, settings, runner, reason), splits)


def _check_filters(job: Job, surveyed: bool) -> None:
    """Try each condition on no rows, so that a wrong name or type fails before any work."""
    plan = job.plan
    for side, condition in enumerate(job.filters):
        if condition and surveyed:
            schema = job.source_of(side).schema
            condition.keeps(lambda name: pa.array([], schema.field(name).type), 0)  # noqa: B023
    if job.result_filter and surveyed:
        types = {
            column.name: output_columns.input_field(plan, column).type for column in plan.output.where_columns
        }
        job.result_filter.keeps(lambda name: pa.array([], types[name]), 0)


def _columns_to_type(job: Job, filters_only: bool) -> list[list[str]]:
    """Text columns need a type if a condition reads them or the output is typed."""
    plan, output = job.plan, job.plan.output
    typed = () if filters_only else output.where_columns + (() if output.delimiter else output.columns)
    wanted: list[set[str]] = [set() for _ in plan.sources]
    for side, condition in enumerate(job.filters):
        own = [column.field for column in typed if column.origin == SIDE_KINDS[side]]
        wanted[plan.sides[side].source] |= {*own, *(condition.columns if condition else ())}
    return [
        sorted(names) if source.is_text else [] for names, source in zip(wanted, plan.sources, strict=True)
    ]


def _with_ranges(plan: Plan, splits: Sequence[Split], settings: Settings) -> Output:
    def bounds(side: int) -> tuple[int, ...]:
        ids = [split.first_id for split in splits if split.source == plan.sides[side].source][1:]
        if stored := plan.sources[plan.sides[side].source].stored:
            ids = [stored.id_count * (number + 1) // (len(ids) + 1) for number in range(len(ids))]
        return tuple(ids[:: len(ids) // _MOST_ORDER_RANGES + 1]) if settings.ordered else ()

    largest = max(source.memory_bytes for source in plan.sources)
    share = min(1.0, _ROWS_PLOTTED_BYTES / (largest + 1)) if settings.plot else 0.0
    return msgspec.structs.replace(plan.output, order_bounds=(bounds(0), bounds(-1)), plot_share=share)


def _buckets(tasks: int) -> int:
    return min(math.ceil(tasks / 8), 256) or 1


def _cheapest_broadcast(plan: Plan, settings: Settings) -> tuple[int | None, str]:
    """The side to broadcast, if that beats tiling, and why."""
    if settings.tile_rows or settings.command == "group":
        return (
            None,
            "--tile-rows asks for tiles." if settings.tile_rows else "Groups are always found in tiles.",
        )
    sources = [plan.sources[side.source] for side in plan.sides]
    sizes, match = [source.memory_bytes for source in sources], plan.match
    costs: dict[int | None, float] = {}
    for side in (1 - match.owner, match.owner):
        if sizes[side] <= plan.budget.tile_bytes:
            blocks = math.ceil(sizes[1 - side] / plan.budget.block_bytes)
            undecided = match.find == "one-to-one" or (match.wants_nearest and side == match.owner)
            costs[side] = sizes[1 - side] + sizes[side] * (
                2 + blocks * _REINDEX_COST + undecided * _SETTLE_COST
            )
    if not costs:
        return None, "Neither side fits in a task's memory."
    costs[None] = sum(sizes) * (1 + _SHUFFLE_COST)
    best = min(costs, key=costs.__getitem__)
    if best is None:
        return None, "Tiles are estimated to cost less than a broadcast."
    return best, (
        f"The {SIDE_KINDS[best]} side ({sizes[best] / 1e6:,.1f} MB) fits in a task's memory, and sending it "
        f"to every task costs an estimated {costs[best] / max(costs[None], 1):.0%} of tiling both."
    )


def _tiled(job: Job, splits: list[Split], settings: Settings, runner: Runner, reason: str) -> Job:
    plan, match = job.plan, job.plan.match
    samples = [
        sampling.sample(job, side)
        if sampling.can_sample(job.source_of(side))
        else surveying.sample_by_job(job, side, splits, runner)
        for side in (LEFT, RIGHT)
    ]
    searches = match.wants_nearest and match.predicate is None and settings.command == "join"
    landmarks = samples[1 - match.owner] if searches else None
    job = Job(plan, job.scratch, landmarks)
    weights = [rows["stands_for"] * (1 if settings.tile_rows else rows["bytes"]) for rows in samples]
    total = sum(side.sum() for side in weights)
    target = settings.tile_rows or min(
        plan.budget.tile_bytes, max(total / (4 * plan.budget.workers), _LEAST_TILE_BYTES)
    )
    # Beyond so many tiles the shuffle's messages get too small, and tasks divide their tiles themselves.
    target = max(target, total / _MOST_TILES[settings.runner])
    rows_per_weight = [
        rows["stands_for"].sum() / max(side.sum(), 1e-9) for rows, side in zip(samples, weights, strict=True)
    ]
    layout = routing.lay_out(job.space, list(zip(samples, weights, strict=True)), target, rows_per_weight)
    is_group = settings.command == "group"
    layout = layout if is_group else _pruned(job, layout, splits)
    names = steps.for_groups(settings.ordered) if is_group else steps.for_match(match, None, settings.ordered)
    return Job(
        plan.but(steps=names, layout=layout, reason=reason, buckets=_buckets(layout.task_count)),
        job.scratch,
        landmarks,
    )


def _pruned(job: Job, layout: Layout, splits: list[Split]) -> Layout:
    """Drop rows that the other side cannot reach. That takes all of the other side, never a sample."""
    live: list[tuple[int, ...] | None] = []
    for side, other in ((LEFT, RIGHT), (RIGHT, LEFT)):
        source, budget = job.source_of(other), job.plan.budget
        is_near = not any(storage.is_remote(part.uri) for part in source.parts)
        worth_it = source.memory_bytes <= min(2 * budget.tile_bytes, job.source_of(side).memory_bytes / 2)
        rows: Rows | None = None
        if is_near and worth_it and not job.plan.match.keeps_unmatched(side):
            rows = sampling.whole_side(job, other, splits, 2 * budget.held_bytes)
        live.append(None if rows is None else routing.cells_reached(job.space, layout, other, rows))
    return msgspec.structs.replace(layout, live_cells=(live[0], live[1]))


def task_loads(layout: Layout) -> np.ndarray:
    """The rows that each join task is expected to get."""
    grids = np.array(layout.grids)
    return np.repeat((np.array(layout.loads) / grids).sum(axis=1), grids.prod(axis=1))
