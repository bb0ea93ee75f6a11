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
from skyjoin.io.sources.source import Piece
from skyjoin.io.text import numbers as text_numbers
from skyjoin.io.text.numbers import Seen

_LEAST_SAMPLED_PER_PIECE = 100


class Surveyed(NamedTuple):
    plan: Plan
    """With the types of its text columns."""
    numbered_pieces: list[Piece]
    """The pieces, with identities that are row numbers from 0."""
    numbered_rows: int


def survey_types(
    job: Job, pieces: Sequence[Piece], columns: Sequence[Sequence[str]], runner: Runner, numbers_rows: bool
) -> Surveyed:
    """Find the types of each source's `columns`."""
    plan = job.plan
    wanted = [
        piece
        for piece in pieces
        if columns[piece.source] or (numbers_rows and plan.sources[piece.source].is_text)
    ]
    sides = tuple(msgspec.structs.replace(side, carried=(), where=None) for side in plan.sides)
    survey = plan.but(steps=("survey",), sides=sides, survey=Survey(tuple(map(tuple, columns))))
    seen: dict[tuple[int, str], Seen] = defaultdict(lambda: Seen(0))
    rows: dict[int, int] = {}
    for mail in runner.run(Job(survey, job.scratch), wanted, own_pieces=numbers_rows) if wanted else ():
        for entry in mail.batch.to_pylist():
            if mail.kind == "seen":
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
    for piece in pieces if numbers_rows else ():
        numbered.append(msgspec.structs.replace(piece, first_id=next_id))
        next_id += rows.get(piece.first_id, piece.stop - piece.start)
    return Surveyed(plan.but(sources=tuple(sources)), numbered or list(pieces), next_id)


def sample_by_job(job: Job, side: int, pieces: Sequence[Piece], runner: Runner) -> Rows:
    """For remote text that can only be read from its start."""
    wanted = [piece for piece in pieces if piece.source == job.plan.sides[side].source]
    survey = Survey(
        ((),) * len(job.plan.sources), max(sampling.MOST_ROWS // (4 * len(wanted)), _LEAST_SAMPLED_PER_PIECE)
    )
    empty = Thinner(0)
    empty.add(sampling.no_rows(job, side))
    assert empty.rows is not None
    mails = runner.run(Job(job.plan.but(steps=("survey",), survey=survey), job.scratch), wanted)
    found = Rows.joined([empty.rows.batch, *(mail.batch for mail in mails if mail.kind == SIDE_KINDS[side])])
    return found.take(found.ids.argsort())
