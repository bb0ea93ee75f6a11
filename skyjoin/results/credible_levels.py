"""The column `credible_level`, which a side gains when `--in` is a probability map.

It is looked up from the side's position as a result is finished, so it is the same in every operation.
"""

from collections.abc import Iterable
from dataclasses import replace

import msgspec
import pyarrow as pa

from joiner.pairs import LEFT
from skyjoin.bounds.regions import CredibleRegion
from skyjoin.engine.job import Job
from skyjoin.engine.plan import Plan
from skyjoin.engine.shuffle.messaging import SIDE_KINDS
from skyjoin.errors import UsageError
from skyjoin.geometry.sky.geometry import equatorial
from skyjoin.io.sources.blocks import Block
from skyjoin.io.sources.source import Source
from skyjoin.results.columns import OutputColumn
from skyjoin.results.description import Description
from skyjoin.settings import Settings

NAME = "credible_level"
ORIGIN = "sky map"
"""That of the `OutputColumn`, whose field is its side."""


def columns_for(settings: Settings, source: Source, side: int, suffix: str) -> list[OutputColumn]:
    """The one column of a side that has a map, and else none."""
    given = settings.inputs[side]
    if given.in_ is None or given.credible is None:
        return []
    if NAME in source.schema.names:
        raise UsageError(
            f"{source.name} has a column {NAME!r}, which --credible would add. First make a copy without "
            f"that column, by select with --columns '*,-{NAME}'."
        )
    return [OutputColumn(NAME + suffix, ORIGIN, SIDE_KINDS[side])]


def with_positions(plan: Plan) -> Plan:
    """The plan, where a side's position travels with its rows if the output reads their levels."""
    output = plan.output
    assert isinstance(output, Description)

    def needed(names: tuple[str, ...], side: int, columns: Iterable[OutputColumn]) -> tuple[str, ...]:
        if not any((column.origin, column.field) == (ORIGIN, SIDE_KINDS[side]) for column in columns):
            return names
        wanted = {*names, *plan.sides[side].position.names}
        return tuple(name for name in plan.sources[plan.sides[side].source].schema.names if name in wanted)

    sides = tuple(
        msgspec.structs.replace(own, carried=needed(own.carried, side, output.result_columns))
        for side, own in enumerate(plan.sides)
    )
    if output.aggregation and output.aggregation.left_fields is not None:
        left_fields = needed(output.aggregation.left_fields, LEFT, output.finishing_columns)
        output = replace(output, aggregation=replace(output.aggregation, left_fields=left_fields))
    return plan.but(sides=sides, output=output)


def of_positions(job: Job, side: int, block: Block) -> pa.Array:
    """The levels of a block of one side's positions. An unmatched row's partner has none."""
    own, located = job.plan.sides[side], job.geometry.locate(side, block)
    assert isinstance(own.region, CredibleRegion)
    return pa.array(own.region.levels_at(*equatorial(own.position, located)), mask=~located.present)
