"""Planning a match once for all the batches that are alike, and running it on each."""

import os
import time
from collections.abc import Generator, Hashable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, replace
from typing import NamedTuple, TypeVar

import msgspec
import numpy as np
import pyarrow as pa

from joiner.pairs import LEFT, RIGHT
from skyjoin import driver
from skyjoin.criteria.sky import epochs
from skyjoin.criteria.sky.base import SkyCriterion
from skyjoin.driver import Session
from skyjoin.engine import faults
from skyjoin.engine.job import Job
from skyjoin.engine.planning.planner import Planned
from skyjoin.engine.shuffle.messaging import Message
from skyjoin.errors import SkyjoinError, UsageError
from skyjoin.geometry import peek
from skyjoin.geometry.plane.columns import PlaneColumns, cannot_be_degrees
from skyjoin.geometry.sky.columns import SkyColumns
from skyjoin.geometry.sky.finder import Finder
from skyjoin.io.sinks.contract import typed_batches
from skyjoin.io.sources import assembling, opening
from skyjoin.io.sources.batch import BatchSource, batch_source
from skyjoin.io.sources.cuts import splits_of
from skyjoin.io.sources.source import Source, Split
from skyjoin.io.storage import addresses
from skyjoin.io.storage.temporary import private_folder
from skyjoin.io.workspace import Workspace
from skyjoin.operations import explanation, provenance, reading_options
from skyjoin.operations.explanation import Summary
from skyjoin.operations.inputs import regions_of
from skyjoin.operations.match.batches import stages
from skyjoin.operations.match.batches.holding import Cache, Search
from skyjoin.operations.match.batches.table import OpenTable
from skyjoin.operations.match.batches.tiled import TiledSearch
from skyjoin.operations.match.batches.whole import WholeSearch
from skyjoin.operations.match.mode import Mode
from skyjoin.operations.match.operation import Match
from skyjoin.operations.match.stored import plan as stored_plan
from skyjoin.results import column_types, ordering
from skyjoin.results.description import Sorting
from skyjoin.results.output import Output, with_last_steps
from skyjoin.runners.in_memory import InMemoryRunner
from skyjoin.settings import InputSettings, Settings
from skyjoin.tables.hats import ROUNDING_DEG, HatsCatalog
from tiler import ranges

Value = TypeVar("Value")
_PLANS_KEPT = 32
_REMEDY = "Mend the row, or leave it out."


def refuse_right_modes(settings: Settings) -> None:
    """No batch alone can tell what becomes of a row of the table."""
    if settings.find in ("nearest-right", "one-to-one"):
        raise UsageError(
            f"--find {settings.find} chooses a partner for the table's rows, which takes all the batches at "
            f"once. Give --find nearest or --find all, or call {settings.command} on all the rows."
        )
    if settings.how in ("right", "right-only", "outer"):
        raise UsageError(
            f"how={settings.how!r} keeps the table's unmatched rows, which takes all the batches at once. "
            f"Give how='inner', 'left' or 'left-only', or call {settings.command} on all the rows."
        )


class _Match(Match):
    has_found_pairs = False

    def found_nothing(self, counts: Mapping[str, int]) -> bool:
        """Once any batch has had a pair, one that has none is no reason to doubt the positions' units."""
        self.has_found_pairs = self.has_found_pairs or not super().found_nothing(counts)
        return not self.has_found_pairs


class _Runner(InMemoryRunner):
    """Its errors name their rows, which may be the table's too."""

    def __init__(self, table_splits: Sequence[Split]) -> None:
        self._table_splits = table_splits

    def run(self, job: Job, splits: Sequence[Split]) -> Generator[Message, None, None]:
        try:
            yield from super().run(job, splits)
        except SkyjoinError as error:
            raise faults.worded(error, job, [*splits, *self._table_splits], _REMEDY) from None


class _Kept(NamedTuple):
    job: Job
    schema: pa.Schema
    """Of the result."""
    evidence: Hashable
    """What planning saw in the rows of the batch that it was for."""


class BatchMatch:
    """One batch at a time may be matched."""

    def __init__(self, table: OpenTable, session: Session, cache: Cache) -> None:
        self._operation, self._table = _Match(session.settings, 2), table
        self._session, self._cache = session, cache
        self._regions = regions_of(session.settings)
        self._runner = _Runner(table.splits)
        self._plans: dict[Hashable, _Kept] = {}
        self._searches: dict[Hashable, Search] = {}

    def match(self, batch: object) -> tuple[pa.Table, Summary]:
        started = time.perf_counter()
        with self._opened(batch) as (source, space):
            if isinstance(source, BatchSource):
                planned, schema = self._planned_once(batch, source)
            else:
                planned = self._planned(batch, source)
                schema = planned.job.plan.output.schema(planned.job.plan)
            result = driver.Result(self._operation, planned, self._runner, space)
            with closing(result.batches):
                table = pa.Table.from_batches(list(typed_batches(schema, result.batches)), schema)
        return table, explanation.summary(self._operation, result, time.perf_counter() - started)

    @contextmanager
    def _opened(self, batch: object) -> Iterator[tuple[Source, Workspace]]:
        """The batch, and a workspace that knows no files but its own."""
        settings, scratch = self._session.settings, self._session.space.scratch
        options = replace(settings.inputs[LEFT].read_options(), with_index=settings.with_index)
        if not isinstance(batch, str | os.PathLike):
            yield batch_source(batch, options), Workspace(scratch, scratch)
            return
        if isinstance(batch, str) and batch.startswith("db:"):
            raise UsageError(
                f"{batch} is a stored table, and no batch. Call {settings.command} on the two tables."
            )
        own = settings.inputs[LEFT]
        name = addresses.concealed(os.fspath(batch), bool(own.no_sign_request), bool(own.request_payer))
        with private_folder(scratch, "batch-") as folder:
            space = Workspace(folder, folder)
            space.tasks_know_secrets = True
            yield opening.open_source(name, options, space), space

    def _planned_once(self, batch: object, source: BatchSource) -> tuple[Planned, pa.Schema]:
        """A plan serves every batch that has the same columns, and shows the same in its first rows."""
        kind = source.name, source.schema_bytes, source.keywords
        kept, given = self._plans.get(kind), self._session.settings.inputs[LEFT]
        if kept is None or kept.evidence != _evidence(source, given, kept.job):
            job, _ = self._planned(batch, source)
            kept = _Kept(job, job.plan.output.schema(job.plan), _evidence(source, given, job))
        _keep(self._plans, kind, kept)
        planned_source, table = kept.job.plan.sources
        source = msgspec.structs.replace(source, schema_bytes=planned_source.schema_bytes)
        job = kept.job.but(sources=(source, table))
        return Planned(job, [Split(LEFT, 0, 0, source.parts[0].extent, 0)]), kept.schema

    def _planned(self, batch: object, source: Source) -> Planned:
        session, sources = self._session, [source, self._table.source]
        # It refuses two columns of one name.
        assembling.concatenated([source])
        reading_options.refuse_unused(session.settings, [batch, self._table.given], sources)
        plan = self._operation.plan_in(self._regions, sources, session.budget)
        plan = provenance.recorded(plan, session.settings, [batch, self._table.name])
        splits = [*splits_of(source, LEFT, session.budget.block_bytes), *self._table.splits]
        job, splits = column_types.with_types(Job(plan, session.space.scratch), splits, self._runner, False)
        if isinstance(typed := job.source_of(LEFT), BatchSource):
            # The plan is kept, and the rows of its first batch should not be.
            job = job.but(sources=(msgspec.structs.replace(typed, batches=()), job.source_of(RIGHT)))
        search = self._search_for(job, [split for split in splits if split.source == RIGHT])
        mode = stages.LookingUp(**asdict(job.operation(Mode)), table=search)
        job = job.but(operation=mode, steps=(stages.STEP, *mode.later_steps()))
        job, splits = with_last_steps(job, [split for split in splits if split.source == LEFT], True)
        return Planned(_in_one_task(job), splits)

    def _search_for(self, job: Job, splits: Sequence[Split]) -> Search:
        """Plans that read the table in the same way share its rows."""
        plan = job.plan
        table, side = job.source_of(RIGHT), plan.sides[RIGHT]
        way = msgspec.json.encode([plan.sides[LEFT].position, side, plan.criterion, table.schema_bytes])
        search = self._searches.get(way) or self._new_search(job, splits)
        _keep(self._searches, way, search)
        return search

    def _new_search(self, job: Job, splits: Sequence[Split]) -> Search:
        criterion, position = job.criterion.by_position, job.plan.sides[RIGHT].position
        if isinstance(criterion, SkyCriterion) and stored_plan.is_tiled_by(job.source_of(RIGHT), position):
            farthest_deg = self._farthest_deg(job, criterion, splits)
            return TiledSearch(job, self._cache, farthest_deg, self._table.check_unchanged)
        return WholeSearch(job, splits, self._cache, self._session.settings.tile_rows)

    def _farthest_deg(self, job: Job, criterion: SkyCriterion, splits: Sequence[Split]) -> float:
        """The most that a row of a tiled table reaches, counted from where it is stored."""
        job = job.but(sides=tuple(msgspec.structs.replace(side, carried=()) for side in job.plan.sides))
        reaches_deg, shifts_deg = stored_plan.extents_deg(job, criterion, [RIGHT], splits, self._runner)
        # Where landmarks bound the search, the batch's rows have all the reach.
        reach_deg = reaches_deg[RIGHT] if criterion.landmark_side() is None else 0.0
        is_foreign = isinstance(job.source_of(RIGHT), HatsCatalog)
        return reach_deg + shifts_deg[RIGHT] + (ROUNDING_DEG if is_foreign else ranges.SLACK_DEG)


def _keep(kept: dict[Hashable, Value], key: Hashable, value: Value) -> None:
    """Keep a value as the last one used, and drop the first if there are too many."""
    kept.pop(key, None)
    kept[key] = value
    if len(kept) > _PLANS_KEPT:
        del kept[next(iter(kept))]


def _in_one_task(job: Job) -> Job:
    """The job with none of its later steps divided, which would only add to the messages of a small batch."""
    output, steps = job.output(Output), job.plan.steps
    if output.is_sorted:
        steps = steps[: -len(ordering.STEPS[output.sorting])] + ordering.STEPS[Sorting.ONE_TASK]
        output = replace(output, sorting=Sorting.ONE_TASK)
    return job.but(steps=steps, output=output, buckets=1)


def _evidence(source: Source, given: InputSettings, job: Job) -> Hashable:
    """What planning asks of a batch's rows, such as their CRS, and whether they are points or have epochs."""
    columns, criterion = job.plan.sides[LEFT].position, job.criterion.by_position
    assert isinstance(columns, SkyColumns | PlaneColumns)
    found: list[Hashable] = [source.parts[0].extent > 0]
    if isinstance(columns.position, str):
        found += [peek.crs_of(source, columns.position), peek.shows_only_points(source, columns.position)]
    elif isinstance(columns, SkyColumns) and len(set(columns.names)) == 1:
        # Two angles in one column are refused where their values leave open which comes first.
        found.append(Finder(source, given, "1").position())
    if isinstance(criterion, SkyCriterion) and any(criterion.motions) and not given.epoch:
        found += epochs.columns_of(Finder(source, given, "1"))
    if isinstance(columns, PlaneColumns):
        are_not_degrees = cannot_be_degrees(peek.first_bounds(source, columns.position))
        found.append(int(np.sign(2 * are_not_degrees.sum() - len(are_not_degrees))))
    return tuple(found)
