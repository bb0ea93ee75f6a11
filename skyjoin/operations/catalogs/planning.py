"""Choosing how each catalog is matched: by a broadcast, in tiles, or in a stored table's cells."""

import math
from dataclasses import replace
from functools import cached_property

from joiner.pairs import LEFT, RIGHT
from skyjoin.engine import locating
from skyjoin.engine.job import Job
from skyjoin.engine.planning import sampling
from skyjoin.engine.planning.planner import Planned
from skyjoin.engine.runner import Runner
from skyjoin.geometry.rows import Rows
from skyjoin.io.sources.blocks import Block
from skyjoin.io.sources.source import Split
from skyjoin.operations.catalogs import gathering, matches, stages
from skyjoin.operations.catalogs.matches import CatalogMatch, Matches
from skyjoin.operations.match import plans
from skyjoin.operations.match.stored import plan as stored_plan

_MOST_BUCKETS = 1024
_LEAST_BUCKET_BYTES = 2_000_000


def planned(job: Job, splits: list[Split], runner: Runner, tile_rows: int | None) -> Planned:
    operation, chooser = job.operation(Matches), _Chooser(job, splits, runner, tile_rows)
    chosen, all_splits = [], _splits_of(splits, LEFT)
    for side in range(RIGHT, len(job.plan.sides)):
        with matches.rows_named_for(side):
            match, own_splits = chooser.chosen(side)
        chosen.append(CatalogMatch.of(match.plan, chooser.ship(match.shipped)))
        all_splits += _splits_of(own_splits, side)
    later_steps = [step for step in stages.MATCH_STEPS if any(step in match.steps for match in chosen)]
    row_buckets = _row_buckets(job)
    key_counts = [match.layout.task_count if match.layout else match.buckets for match in chosen]
    plan = job.plan.but(
        operation=replace(operation, matches=tuple(chosen), row_buckets=row_buckets),
        steps=(stages.FIRST_STEP, *later_steps, gathering.STEP),
        buckets=min(max(row_buckets, *key_counts), _MOST_BUCKETS),
    )
    return Planned(Job(plan, job.scratch, matches.packed(chooser.shipped)), all_splits)


def _splits_of(splits: list[Split], source: int) -> list[Split]:
    return [split for split in splits if split.source == source]


def _row_buckets(job: Job) -> int:
    """Enough for all workers, and to sort each in memory if partners are about as wide as the rows."""
    plan = job.plan
    result_bytes = job.source_of(LEFT).memory_bytes * len(plan.sides)
    for_workers = min(2 * plan.budget.workers, result_bytes // _LEAST_BUCKET_BYTES)
    return min(max(math.ceil(result_bytes / plan.budget.tile_bytes), for_workers, 1), _MOST_BUCKETS)


class _Chooser:
    """Plans the matches in turn. They share one reading of a small first input, and the room to ship rows."""

    def __init__(self, job: Job, splits: list[Split], runner: Runner, tile_rows: int | None) -> None:
        self._job, self._splits, self._runner, self._tile_rows = job, splits, runner, tile_rows
        self.shipped: list[Rows] = []

    def chosen(self, side: int) -> Planned:
        job, runner, tile_rows = self._job, self._runner, self._tile_rows
        match = Job(job.operation(Matches).pair_plan(job.plan, side)[0], job.scratch)
        splits = [split for split in self._splits if split.source in (LEFT, side)]
        in_cells = None if tile_rows else stored_plan.planned(matches.with_first_given(match), splits, runner)
        if in_cells:
            return in_cells
        cheapest = plans.cheapest(match, splits, runner, tile_rows, self._whole_side)
        if cheapest.plan.broadcast is not None and not self._has_room_for(cheapest.shipped):
            reason = "The broadcasts for other catalogs fill a task's memory."
            cheapest = plans.in_tiles(match, splits, runner, tile_rows, reason, self._whole_side)
        return Planned(cheapest, splits)

    def ship(self, rows: Rows | None) -> int | None:
        """The place of the rows among those that every task gets."""
        if rows is not None and self._place_of(rows) is None:
            self.shipped.append(rows)
        return self._place_of(rows)

    def _place_of(self, rows: Rows | None) -> int | None:
        same = (
            place
            for place, one in enumerate(self.shipped)
            if rows is not None and one.batch.equals(rows.batch)
        )
        return next(same, None)

    def _has_room_for(self, rows: Rows | None) -> bool:
        assert rows is not None
        shipped_bytes = sum(one.batch.nbytes for one in (*self.shipped, rows))
        return self._place_of(rows) is not None or shipped_bytes <= self._job.plan.budget.held_bytes

    def _whole_side(self, match: Job, side: int, splits: list[Split], limit_bytes: int) -> Rows | None:
        if side != LEFT:
            return sampling.whole_side(match, side, splits, limit_bytes)
        if self._first_blocks is None:
            return None
        given = matches.with_first_given(match)
        found = [locating.read(given, LEFT, block).sides[LEFT].placed for block in self._first_blocks]
        rows = Rows.joined([one.batch for one in (sampling.no_rows(given, LEFT), *found)])
        return rows if rows.batch.nbytes <= limit_bytes else None

    @cached_property
    def _first_blocks(self) -> list[Block] | None:
        """The first input's rows that may have a partner. None if they turn out too large to hold."""
        job, blocks, room_bytes = self._job, [], 2 * self._job.plan.budget.held_bytes
        for split in _splits_of(self._splits, LEFT):
            for block in job.blocks_of(split, job.plan.budget.batch_bytes):
                reading = locating.read(job, LEFT, block)
                locating.refuse_faults(job, split, block, reading)
                blocks.append(stages.placed_rows_of(block, reading))
                room_bytes -= reading.sides[LEFT].placed.batch.nbytes
                if room_bytes < 0:
                    return None
        return blocks
