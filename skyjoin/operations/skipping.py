"""Choosing what is read of each input: what its own filters may keep, and what a small side can reach.

A plan is first made from outlines of the inputs. It gives each input a sieve, through which it is opened.
Rows are only ever left out in groups that could add nothing to the result.
"""

from collections.abc import Callable, Collection, Generator, Sequence
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from skyjoin.bounds.regions import Region, keys_of
from skyjoin.criteria.contract import UnusableRowsError
from skyjoin.engine.job import Job
from skyjoin.engine.plan import Plan
from skyjoin.engine.planning import sampling
from skyjoin.engine.shuffle.messaging import SIDE_KINDS, Message
from skyjoin.errors import UsageError
from skyjoin.expressions import extremes
from skyjoin.expressions.syntax import Node
from skyjoin.geometry.rows import Rows
from skyjoin.geometry.sky import extents as sky_extents
from skyjoin.geometry.sky.columns import SkyColumns
from skyjoin.geometry.sky.geometry import conversion_of
from skyjoin.io.sources.cuts import splits_of
from skyjoin.io.sources.outline import Outline
from skyjoin.io.sources.source import Source, Split
from skyjoin.io.statistics import KEY, Sieve, Statistics
from skyjoin.results import column_types
from skyjoin.results.description import Description

# The driver reads a small side once more, and alone. That must cost little beside the reading it may spare.
_ALWAYS_SMALL_BYTES, _MOST_SHARE_OF_LARGE = 4_000_000, 1 / 16
_MOST_BYTES_PER_BYTE_HELD = 8
Planner = Callable[[Sequence[Source]], Plan]
_Test = Callable[[Statistics], np.ndarray]


def planned(outlines: Sequence[Outline], plan_for: Planner, scratch: Path, reads_all: bool) -> Plan:
    """The plan, whose sources leave out what cannot matter, unless it `reads_all`."""
    if any(outline.lacks_rows for outline in outlines):
        # A catalog's description may be out of date, and some choices go by the first rows.
        try:
            draft = plan_for([outline.source for outline in outlines])
            plan = plan_for(_opened(outlines, draft, scratch, reads_all))
            if (plan.sides, plan.criterion) == (draft.sides, draft.criterion):
                return plan
        except UsageError:
            pass
        outlines = [outline.with_rows() for outline in outlines]
    draft = plan_for([outline.source for outline in outlines])
    sources = _opened(outlines, draft, scratch, reads_all)
    if any(map(_needs_new_plan, outlines, sources)):
        return plan_for(sources)
    # The draft went by the first rows of each whole input, as a run that skips nothing does.
    sources = [
        planned if source is outline.source else source
        for outline, source, planned in zip(outlines, sources, draft.sources, strict=False)
    ]
    return draft.but(sources=(*sources, *draft.sources[len(sources) :]))


def _needs_new_plan(outline: Outline, source: Source) -> bool:
    """Whether other files have brought other types, or an input is far larger than its outline."""
    is_whole = not any(part.is_partial for part in source.parts)
    has_grown = is_whole and source.memory_bytes > 2 * outline.source.memory_bytes
    return has_grown or source.schema_bytes != outline.source.schema_bytes


def _opened(outlines: Sequence[Outline], draft: Plan, scratch: Path, reads_all: bool) -> list[Source]:
    """The smaller inputs come first, since what is left of them decides what is read of the larger."""
    numbers_rows = draft.operation.numbers_rows or (
        isinstance(draft.output, Description) and draft.output.numbers_rows
    )
    sources = list(draft.sources)
    opened: dict[int, Source] = {}
    small_side = _SmallSide()
    for number in sorted(range(len(outlines)), key=lambda number: outlines[number].size_bytes):
        outline, sieve = outlines[number], None
        if outline.can_skip and not reads_all and not numbers_rows:
            job = Job(draft.but(sources=tuple(sources)), scratch)
            small = [other for other in opened if _is_small(opened[other], outline, draft)]
            sieve = _sieve_for(job, number, small, small_side)
        sources[number] = opened[number] = outline.opened(sieve)
    return [opened[number] for number in range(len(outlines))]


def _is_small(source: Source, large: Outline, plan: Plan) -> bool:
    worthwhile_bytes = max(_ALWAYS_SMALL_BYTES, large.size_bytes * _MOST_SHARE_OF_LARGE)
    most_bytes = min(worthwhile_bytes, plan.budget.held_bytes * _MOST_BYTES_PER_BYTE_HELD)
    return not source.is_in_runner and source.memory_bytes <= most_bytes


def _sieve_for(
    job: Job, source: int, small_sources: Collection[int], small_side: "_SmallSide"
) -> Sieve | None:
    """A group is kept if it passes every test of any side that reads the source."""
    columns: set[str] = set()
    tests_by_side = []
    for side in job.sides_of(source):
        tests: list[_Test] = []
        own, condition = job.plan.sides[side], job.filters[side]
        if condition:
            columns.update(condition.columns)
            tests.append(
                partial(extremes.may_hold, condition.tree, {name: name for name in condition.columns})
            )
        if job.plan.operation.passes_rows_on and (
            on_results := _condition_on_results(job.output(Description))
        ):
            tree, fields = on_results
            columns.update(fields.values())
            tests.append(partial(extremes.may_hold, tree, fields))
        if own.region and isinstance(own.position, SkyColumns):
            columns.update([*own.position.names, KEY])
            tests.append(_in_region(own.position, own.region))
        pair_plan, role = job.plan.operation.pair_plan(job.plan, side)
        match, partner_side = Job(pair_plan, job.scratch), pair_plan.operation.partner_side(role)
        if partner_side is not None and pair_plan.sides[partner_side].source in small_sources:
            partners = small_side.positions(match, partner_side)
            if partners is not None:
                columns.update([*own.position.names, KEY, *match.criterion.by_position.columns(role)])
                tests.append(partial(_within_reach, match, role, partner_side, partners))
        if not tests:
            return None
        tests_by_side.append(tests)

    def keeps(statistics: Statistics) -> np.ndarray:
        by_side = [np.all([test(statistics) for test in tests], axis=0) for tests in tests_by_side]
        return np.asarray(np.any(by_side, axis=0))

    return Sieve(frozenset(columns), keeps) if tests_by_side else None


def _condition_on_results(output: Description) -> tuple[Node, dict[str, str]] | None:
    """That of `--where`, with the first side's field for each of its names that simply stands for one."""
    filtering = output.aggregation or output
    if not filtering.where:
        return None
    fields = {column.name: column.field for column in filtering.inputs if column.origin == SIDE_KINDS[0]}
    names = zip(filtering.where.names, filtering.where.inputs, strict=True)
    return filtering.where.expression.tree, {name: fields[own] for name, own in names if own in fields}


def _in_region(position: SkyColumns, region: Region) -> _Test:
    discs = sky_extents.Discs.around_keys(keys_of(region))
    convert = conversion_of(position, to_icrs=True)
    return lambda statistics: sky_extents.may_reach(position, convert, statistics, 0.0, discs)


def _within_reach(
    job: Job, side: int, partner_side: int, partners: Rows, statistics: Statistics
) -> np.ndarray:
    criterion = job.criterion.by_position
    own_reach = criterion.reach_of_groups(side, statistics, partners)
    return job.geometry.may_reach(
        side, statistics, own_reach, partners, criterion.reach(partner_side, partners)
    )


class _SmallSide:
    """Keeps the positions that were read last, since several catalogs may each be matched with them."""

    def __init__(self) -> None:
        self._how_read: object = None
        self._rows: Rows | None = None

    def positions(self, job: Job, side: int) -> Rows | None:
        are_galactic = [
            isinstance(one.position, SkyColumns) and one.position.galactic for one in job.plan.sides
        ]
        how_read = job.plan.sides[side], are_galactic, job.criterion.by_position
        if how_read != self._how_read:
            self._how_read, self._rows = how_read, _positions(job, side)
        return self._rows


def _positions(job: Job, side: int) -> Rows | None:
    """A side's rows that may have a partner, without their other columns. None if they are too many."""
    plan, number = job.plan, job.plan.sides[side].source
    sides = tuple(msgspec.structs.replace(one, carried=()) for one in plan.sides)
    # Malformed rows are left for the run itself to report, and conditions on pairs only remove pairs.
    job = job.but(sides=sides, keeps_rejects=True, criterion=job.criterion.by_position)
    splits = list(splits_of(plan.sources[number], number, plan.budget.block_bytes))
    try:
        if plan.sides[side].where:
            job, splits = column_types.with_types(job, splits, _InDriver(), explaining=True)
        return sampling.whole_side(job, side, splits, plan.budget.held_bytes)
    except UnusableRowsError:
        return None


class _InDriver:
    """Runs the one step of a prescan in this process, since no runner has been started yet."""

    def run(self, job: Job, splits: Sequence[Split]) -> Generator[Message, None, None]:
        for split in splits:
            yield from job.mapped(split)

    def close(self) -> None:
        pass
