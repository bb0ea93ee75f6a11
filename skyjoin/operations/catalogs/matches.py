"""What a plan holds of each catalog's match, and the two-sided job that a task makes of it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self
from weakref import WeakKeyDictionary

import msgspec
import pyarrow as pa

from joiner.pairs import LEFT, RIGHT
from skyjoin.criteria.contract import UnusableRowsError
from skyjoin.engine.job import Job
from skyjoin.engine.plan import Layout, Plan, Stages
from skyjoin.geometry.choice import Position
from skyjoin.geometry.rows import Rows
from skyjoin.io.sources.source import Source
from skyjoin.operations.catalogs.criterion import EachCatalog
from skyjoin.operations.match.matching import Matching
from skyjoin.results.output import Output

_JOBS: WeakKeyDictionary[Job, dict[int, Job]] = WeakKeyDictionary()
"""They are made once, since a job keeps its router and its index of the shipped rows."""


@dataclass(frozen=True)
class CatalogMatch:
    """The fields of a two-sided plan that the whole plan does not have."""

    mode: Matching
    first_position: Position
    """How the first input is read for this catalog, whose system or criterion may bear on that."""
    steps: tuple[str, ...] = ()
    layout: Layout | None = None
    broadcast: int | None = None
    shipped: int | None = None
    """Which column of the whole job's shipped rows holds this match's."""
    buckets: int = 1
    reason: str = ""

    @classmethod
    def of(cls, plan: Plan, shipped: int | None) -> Self:
        assert isinstance(plan.operation, Matching)
        how = plan.steps, plan.layout, plan.broadcast, shipped, plan.buckets, plan.reason
        return cls(plan.operation, plan.sides[LEFT].position, *how)


@dataclass(frozen=True)
class Matches(Stages):
    """`stages.Catalogs` adds the stages, which read these."""

    matches: tuple[CatalogMatch, ...]
    """For each later catalog."""
    keeps_unmatched: bool
    """Whether a row of the first input is written though some catalog has no partner for it."""
    row_buckets: int = 1
    """How many ways the rows of the first input are divided, to be put together with their partners."""

    @property
    def keeps_splits(self) -> bool:
        """The driver has read a broadcast side, whose rows keep the identities that they got there."""
        return any(match.broadcast is not None for match in self.matches)

    def pair_plan(self, plan: Plan, side: int) -> tuple[Plan, int]:
        """A catalog's rows are matched as the right side. The first input's rows carry only identities."""
        if side == LEFT:
            return plan, LEFT
        assert isinstance(plan.criterion, EachCatalog)
        match = self.matches[side - RIGHT]
        first = msgspec.structs.replace(plan.sides[LEFT], position=match.first_position, carried=())
        own = plan.but(
            operation=match.mode,
            steps=match.steps,
            sides=(first, plan.sides[side]),
            output=Output(is_intermediate=True),
            criterion=plan.criterion.of_catalog(side),
            layout=match.layout,
            broadcast=match.broadcast,
            buckets=match.buckets,
            reason=match.reason,
        )
        return own, RIGHT


def with_first_given(job: Job) -> Job:
    """A two-sided job that is given the first input's rows, filtered already, and never reads them itself.

    So that input counts as plain files, even if it is a stored table.
    """
    first, *catalogs = job.plan.sources
    left, right = job.plan.sides
    return job.but(
        sources=(Source(first.name, first.schema_bytes, first.parts), *catalogs),
        sides=(msgspec.structs.replace(left, where=None, region=None), right),
    )


def jobs_of(job: Job) -> dict[int, Job]:
    """Each later catalog's job, by its side."""
    if job not in _JOBS:
        _JOBS[job] = _jobs_of(job)
    return _JOBS[job]


def _jobs_of(job: Job) -> dict[int, Job]:
    operation, jobs = job.operation(Matches), {}
    shipped = _unpacked(job.shipped) if job.shipped is not None else []
    for side, match in enumerate(operation.matches, RIGHT):
        plan, _ = operation.pair_plan(job.plan, side)
        rows = None if match.shipped is None else shipped[match.shipped]
        jobs[side] = with_first_given(Job(plan, job.scratch, rows))
    return jobs


@contextmanager
def rows_named_for(side: int) -> Iterator[None]:
    """Make an error about a two-sided job's right row name the catalog at this side of the whole job."""
    try:
        yield
    except UnusableRowsError as error:
        text, *ids = error.args
        raise UnusableRowsError(text.replace("<1>", f"<{side}>"), ids[LEFT], *[ids[-1]] * side) from None


def packed(shipped: Sequence[Rows]) -> Rows | None:
    """Several sets of rows as the one batch that a job ships: one row, with a list for each set."""
    lists = [pa.LargeListArray.from_arrays([0, len(rows)], rows.batch.to_struct_array()) for rows in shipped]
    return Rows(pa.record_batch(lists, list(map(str, range(len(lists)))))) if lists else None


def _unpacked(shipped: Rows) -> list[Rows]:
    return [Rows(pa.RecordBatch.from_struct_array(column.flatten())) for column in shipped.batch.columns]
