"""A result's description together with its stages, as a plan holds it."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from joiner.pairs import LEFT
from skyjoin.engine.job import Job
from skyjoin.engine.plan import Plan, Stage
from skyjoin.engine.planning.planner import Planned
from skyjoin.io import arrow
from skyjoin.io.sources.source import Part, Source, Split
from skyjoin.io.typed_json import plan_value
from skyjoin.results import ordering, stages
from skyjoin.results.aggregates import calls, merging
from skyjoin.results.description import Description

_MOST_BUCKETS = 1024
# An item travels with its keys and identities. A bucket that outgrows a task has to be spilled once more.
_ITEM_BYTES_PER_INPUT_BYTE = 3


@plan_value
class Output(Description):
    """What follows an operation's own stages. `Output()` is for one that gives no table of rows."""

    @property
    def stages(self) -> Mapping[str, Stage]:
        return {merging.STEP: Stage(stages.aggregate), **ordering.STAGES}


def with_last_steps(job: Job, splits: list[Split], passes_driver: bool) -> Planned:
    """The job with the steps that aggregate and sort its results.

    Unless every result `passes_driver`, a limit needs a task of its own to count the rows.
    """
    plan, output = job.plan, job.output(Output)
    id_bounds = ordering.id_bounds(job, splits)
    if aggregation := output.aggregation:
        if not splits:
            plan, splits = _with_an_empty_split(plan, job.scratch)
        if set(aggregation.functions).intersection(calls.KEEP_EVERY_VALUE):
            states_bytes = _ITEM_BYTES_PER_INPUT_BYTE * plan.input_bytes
        elif aggregation.left_fields is not None and plan.broadcast == LEFT:
            states_bytes = job.source_of(LEFT).memory_bytes
        else:
            states_bytes = plan.input_bytes
        buckets = min(max(plan.buckets, states_bytes // plan.budget.tile_bytes), _MOST_BUCKETS)
        plan = plan.but(steps=(*plan.steps, merging.STEP), buckets=buckets)
    sorting = ordering.sorting_for(plan, output, passes_driver)
    output = replace(output, sorting=sorting, id_bounds=id_bounds)
    plan = plan.but(steps=plan.steps + ordering.STEPS[sorting], output=output)
    return Planned(Job(plan, job.scratch, job.shipped), splits)


def _with_an_empty_split(plan: Plan, scratch: Path) -> tuple[Plan, list[Split]]:
    """The aggregates of no rows are still a row, and it takes a task to make it."""
    path, schema = scratch / "no-rows", pa.schema([("nothing", pa.null())])
    arrow.save(schema, [], path)
    part = Part("no rows", str(path), "feather", extent=0, memory_bytes=0, version="0")
    source = Source(part.name, schema.serialize().to_pybytes(), (part,))
    return plan.but(sources=(*plan.sources, source)), [Split(len(plan.sources), 0, 0, 0, 0)]
