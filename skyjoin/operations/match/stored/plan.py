"""Planning a cross-match with a stored side, which is joined in the cells that it has."""

from dataclasses import replace

import msgspec

from joiner.pairs import LEFT, RIGHT
from skyjoin.criteria.sky.base import SkyCriterion
from skyjoin.engine.job import Job
from skyjoin.engine.plan import Plan
from skyjoin.engine.planning.planner import Planned
from skyjoin.engine.runner import Runner
from skyjoin.geometry.choice import Position
from skyjoin.geometry.sky.columns import SkyColumns
from skyjoin.io.sources.source import Source, Split
from skyjoin.operations.match.mode import Mode
from tiler import ranges

_MOST_BUCKETS = 256
# Each cell searches as far as any row reaches. Past this, tiles spare the other rows one row's reach.
_WIDEST_SURVEYED_DEG = 10 / 60


def planned(job: Job, splits: list[Split], runner: Runner) -> Planned | None:
    """None unless some side is stored, and each such is matched by the positions that it is stored by.

    None too if a few rows reach much farther than the options say.
    """
    plan, sides = job.plan, [side for side in (LEFT, RIGHT) if job.source_of(side).stored]
    if not (sides and isinstance(criterion := job.criterion, SkyCriterion)):
        return None
    if not all(_is_stored_by(job.source_of(side), plan.sides[side].position) for side in sides):
        return None
    splits = [
        _whole(plan, split) for split in splits if split.start == 0 or not plan.sources[split.source].stored
    ]
    known = [criterion.greatest_reach_deg(side) for side in (LEFT, RIGHT)]
    search_deg = _search_deg(job, criterion, known, splits, runner)
    if search_deg > _WIDEST_SURVEYED_DEG + 2 * criterion.greatest_separation_deg([one or 0 for one in known]):
        return None
    mode = replace(job.operation(Mode), search_deg=search_deg)
    job = job.but(
        operation=mode,
        steps=("stored", *["meet"] * (len(sides) == 1), *mode.later_steps()),
        buckets=min(len(splits) // 8 + 1, _MOST_BUCKETS),
        reason="A stored table is joined in the cells that it has, and is not tiled again.",
    )
    return Planned(job, splits)


def _is_stored_by(source: Source, columns: Position) -> bool:
    assert source.stored
    if not isinstance(columns, SkyColumns):
        return False
    if isinstance(columns.position, str) or columns.galactic or columns.frame:
        return False
    ra, dec = columns.position
    return (ra.column, dec.column) == source.stored.position and ra.per_degree == dec.per_degree == 1


def _whole(plan: Plan, split: Split) -> Split:
    source = plan.sources[split.source]
    return msgspec.structs.replace(split, stop=source.parts[split.part].extent) if source.stored else split


def _search_deg(
    job: Job, criterion: SkyCriterion, known: list[float | None], splits: list[Split], runner: Runner
) -> float:
    """How far apart the rows of a pair can be stored. Motions, and some reaches, take a pass to bound."""
    surveyed = {
        job.plan.sides[side].source
        for side in (LEFT, RIGHT)
        if known[side] is None
        or criterion.drifts(side)
        or ((moves := criterion.motions[side]) and moves.displaces and job.source_of(side).stored)
    }
    reaches, shifts = [reach or 0.0 for reach in known], [0.0, 0.0]
    wanted = [split for split in splits if split.source in surveyed]
    for message in runner.run(job.but(steps=("extents",)), wanted) if wanted else ():
        for entry in message.batch.to_pylist():
            side = entry["side"]
            reaches[side], shifts[side] = (
                max(reaches[side], entry["reach"]),
                max(shifts[side], entry["shift"]),
            )
    return min(criterion.greatest_separation_deg(reaches) + sum(shifts), 180.0) + ranges.SLACK_DEG
