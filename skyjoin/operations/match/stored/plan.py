"""Planning a cross-match with a stored side, which is joined in the cells that it has."""

from collections.abc import Sequence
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
from skyjoin.operations.match.stored.cells import stored_sides
from skyjoin.tables.tiled import TiledTable
from tiler import ranges

_MOST_BUCKETS = 256
# Each cell searches as far as any row reaches. Past this, tiles spare the other rows one row's reach.
_WIDEST_PRESCANNED_DEG = 10 / 60


def planned(job: Job, splits: list[Split], runner: Runner) -> Planned | None:
    """The plan that joins in the stored sides' cells, or None where the match must be planned as for files.

    That is so if a stored side is matched by other positions than it is stored by, or if a few rows reach
    much farther than the options say.
    """
    plan, sides = job.plan, stored_sides(job.plan)
    if not (sides and isinstance(criterion := job.criterion.by_position, SkyCriterion)):
        return None
    if criterion is not job.criterion and criterion.landmark_side() is not None:
        # The nearest row of a key may be anywhere. Each cell would read all the table, and tiles go by key.
        return None
    if not all(is_tiled_by(job.source_of(side), plan.sides[side].position) for side in sides):
        return None
    splits = _with_whole_leaves(plan, splits)
    known = [criterion.greatest_reach_deg(side) for side in (LEFT, RIGHT)]
    search_deg = _search_deg(job, criterion, splits, runner)
    if search_deg > _WIDEST_PRESCANNED_DEG + 2 * criterion.greatest_separation_deg(
        [one or 0 for one in known]
    ):
        return None
    mode = replace(job.operation(Mode), search_deg=search_deg)
    steps = ("stored", "meet") if len(sides) == 1 else ("stored",)
    job = job.but(
        operation=mode,
        steps=(*steps, *mode.later_steps()),
        buckets=min(len(splits) // 8 + 1, _MOST_BUCKETS),
        reason="A stored table is joined in the cells that it has, and is not tiled again.",
    )
    return Planned(job, splits)


def is_tiled_by(source: Source, columns: Position) -> bool:
    """Whether a source is a tiled table, whose cells go by that position."""
    if not (isinstance(source, TiledTable) and isinstance(columns, SkyColumns)):
        return False
    if isinstance(columns.position, str) or columns.galactic or columns.frame:
        return False
    ra, dec = columns.position
    return (ra.column, dec.column) == source.position and ra.per_degree == dec.per_degree == 1


def _with_whole_leaves(plan: Plan, splits: list[Split]) -> list[Split]:
    """One split for each leaf of a stored table. Those of a file stay as they are."""
    stored = {plan.sides[side].source for side in stored_sides(plan)}
    whole = []
    for split in splits:
        if split.source not in stored:
            whole.append(split)
        elif split.start == 0:
            whole.append(
                msgspec.structs.replace(split, stop=plan.sources[split.source].parts[split.part].extent)
            )
    return whole


def _search_deg(job: Job, criterion: SkyCriterion, splits: list[Split], runner: Runner) -> float:
    """How far apart the rows of a pair can be stored."""
    reaches_deg, shifts_deg = extents_deg(job, criterion, stored_sides(job.plan), splits, runner)
    return min(criterion.greatest_separation_deg(reaches_deg) + sum(shifts_deg), 180.0) + ranges.SLACK_DEG


def extents_deg(
    job: Job, criterion: SkyCriterion, tiled_sides: Sequence[int], splits: Sequence[Split], runner: Runner
) -> tuple[list[float], list[float]]:
    """Each side's greatest reach, and the farthest that one of its rows moves from where it is placed.

    Motions, and some reaches, take a pass over the `splits` to bound.
    """
    known = [criterion.greatest_reach_deg(side) for side in (LEFT, RIGHT)]
    prescanned = {
        job.plan.sides[side].source
        for side in (LEFT, RIGHT)
        if known[side] is None
        or criterion.drifts(side)
        or ((moves := criterion.motions[side]) and moves.displaces and side in tiled_sides)
    }
    reaches, shifts = [reach or 0.0 for reach in known], [0.0, 0.0]
    wanted = [split for split in splits if split.source in prescanned]
    for message in runner.run(job.but(steps=("extents",)), wanted) if wanted else ():
        for entry in message.batch.to_pylist():
            side = entry["side"]
            reaches[side] = max(reaches[side], entry["reach"])
            shifts[side] = max(shifts[side], entry["drift"] + (entry["moved"] if side in tiled_sides else 0))
    return reaches, shifts
