"""Planning a cross-match with a stored side, which is joined in the cells that it has."""

import math

import msgspec

from skyjoin.engine import steps
from skyjoin.engine.job import Job
from skyjoin.engine.plan import Plan
from skyjoin.engine.runner import Runner
from skyjoin.geometry.contract import LEFT, RIGHT
from skyjoin.geometry.sky.columns import Measure, SkyColumns
from skyjoin.io.sources.source import Source, Split
from tiler import ranges

_MOST_BUCKETS = 256


def planned(job: Job, splits: list[Split], runner: Runner) -> tuple[Plan, list[Split]] | None:
    """None if a stored side is matched by other positions than those it is stored by."""
    plan, sides = job.plan, [side for side in (LEFT, RIGHT) if job.source_of(side).stored]
    positions = [side.position for side in plan.sides if isinstance(side.position, SkyColumns)]
    if not all(_is_stored_by(job.source_of(side), positions[side]) for side in sides):
        return None
    splits = [
        _whole(plan, split) for split in splits if split.start == 0 or not plan.sources[split.source].stored
    ]
    names = steps.for_match(plan.match, None, plan.output.ordered)
    plan = plan.but(
        steps=("stored", *["meet"] * (len(sides) == 1), *names[2:]),
        search_deg=_search_deg(job, positions, splits, runner),
        buckets=min(len(splits) // 8 + 1, _MOST_BUCKETS),
        reason="A stored table is joined in the cells that it has, and is not tiled again.",
    )
    return plan, splits


def _is_stored_by(source: Source, columns: SkyColumns) -> bool:
    assert source.stored
    if isinstance(columns.position, str) or columns.galactic:
        return False
    ra, dec = columns.position
    return (ra.column, dec.column) == source.stored.position and ra.per_degree == dec.per_degree == 1


def _whole(plan: Plan, split: Split) -> Split:
    source = plan.sources[split.source]
    return msgspec.structs.replace(split, stop=source.parts[split.part].extent) if source.stored else split


def _search_deg(job: Job, positions: list[SkyColumns], splits: list[Split], runner: Runner) -> float:
    """How far apart the rows of a pair can be stored. Motions and columns of errors take a pass to bound."""
    limit = job.plan.match.limit
    errors = [side.sigma * side.error if isinstance(side.error, float) else 0.0 for side in positions]
    shifts, surveyed = [0.0, 0.0], set()
    for side, position in enumerate(positions):
        if isinstance(position.error, Measure):
            errors[side] = 0.0 if limit is None else limit
        if (position.motion and job.source_of(side).stored) or (
            limit is None and isinstance(position.error, Measure)
        ):
            surveyed.add(job.plan.sides[side].source)
    wanted = [split for split in splits if split.source in surveyed]
    for message in runner.run(Job(job.plan.but(steps=("extents",)), job.scratch), wanted) if wanted else ():
        for entry in message.batch.to_pylist():
            side = entry["side"]
            errors[side], shifts[side] = max(errors[side], entry["error"]), max(shifts[side], entry["shift"])
    by_errors = any(position.error is not None for position in positions)
    radius = min(math.inf if limit is None else limit, math.hypot(*errors) if by_errors else math.inf)
    return min(radius + sum(shifts), 180.0) + ranges.SLACK_DEG
