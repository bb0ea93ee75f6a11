"""Running a survey, and what the plan takes from it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import pyarrow as pa

from skyjoin.engine.job import Job
from skyjoin.engine.plan import Plan, Survey
from skyjoin.engine.planning import sampling
from skyjoin.engine.planning.thinning import Thinner
from skyjoin.engine.runner import Runner
from skyjoin.engine.shuffle.messaging import SIDE_KINDS
from skyjoin.geometry.rows import Rows
from skyjoin.io.sources.source import Split
from skyjoin.io.text import numbers as text_numbers
from skyjoin.io.text.numbers import Seen

_LEAST_SAMPLED_PER_SPLIT = 100


class Surveyed(NamedTuple):
    plan: Plan
    """With the types of its text columns."""
    numbered_splits: list[Split]
    """The splits, with identities that are row numbers from 0."""
    numbered_rows: int


def survey_types(
    job: Job, splits: Sequence[Split], columns: Sequence[Sequence[str]], runner: Runner, numbers_rows: bool
) -> Surveyed:
    """Find the types of each source's `columns`."""
    plan = job.plan
    wanted = [
        split
        for split in splits
        if columns[split.source] or (numbers_rows and plan.sources[split.source].is_text)
    ]
    sides = tuple(msgspec.structs.replace(side, carried=(), where=None) for side in plan.sides)
    survey = plan.but(steps=("survey",), sides=sides, survey=Survey(tuple(map(tuple, columns))))
    seen: dict[tuple[int, str], Seen] = defaultdict(lambda: Seen(0))
    rows: dict[int, int] = {}
    for message in runner.run(Job(survey, job.scratch), wanted, own_splits=numbers_rows) if wanted else ():
        for entry in message.batch.to_pylist():
            if message.kind == "seen":
                seen[entry["source"], entry["name"]] |= entry["seen"]
            else:
                rows[entry["first_id"]] = entry["rows"]
    sources = []
    for number, source in enumerate(plan.sources):
        types = {name: text_numbers.type_for(seen[number, name]) for name in columns[number]}
        sources.append(
            source.with_schema(
                pa.schema(field.with_type(types.get(field.name, field.type)) for field in source.schema)
            )
        )
    numbered, next_id = [], 0
    for split in splits if numbers_rows else ():
        numbered.append(msgspec.structs.replace(split, first_id=next_id))
        next_id += rows.get(split.first_id, split.stop - split.start)
    return Surveyed(plan.but(sources=tuple(sources)), numbered or list(splits), next_id)


def sample_by_job(job: Job, side: int, splits: Sequence[Split], runner: Runner) -> Rows:
    """For remote text that can only be read from its start."""
    wanted = [split for split in splits if split.source == job.plan.sides[side].source]
    survey = Survey(
        ((),) * len(job.plan.sources), max(sampling.MOST_ROWS // (4 * len(wanted)), _LEAST_SAMPLED_PER_SPLIT)
    )
    empty = Thinner(0)
    empty.add(sampling.no_rows(job, side))
    assert empty.rows is not None
    messages = runner.run(Job(job.plan.but(steps=("survey",), survey=survey), job.scratch), wanted)
    found = Rows.joined(
        [empty.rows.batch, *(message.batch for message in messages if message.kind == SIDE_KINDS[side])]
    )
    return found.take(found.ids.argsort())
