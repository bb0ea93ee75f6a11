"""`select`: one input's rows, with no partner."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import ClassVar

import numpy as np
import pyarrow as pa

from joiner.boxes import runs_within
from joiner.pairs import LEFT
from skyjoin import arrays
from skyjoin.engine import locating
from skyjoin.engine.budget import Budget
from skyjoin.engine.job import Job
from skyjoin.engine.plan import Plan, Side, Stage, Stages
from skyjoin.engine.shuffle.messaging import Message
from skyjoin.errors import UsageError
from skyjoin.geometry.choice import Position
from skyjoin.geometry.no_position import NoColumns
from skyjoin.geometry.plane import columns as plane_columns
from skyjoin.geometry.plane import comparison
from skyjoin.geometry.plane.columns import PlaneColumns
from skyjoin.geometry.rows import Rows
from skyjoin.geometry.sky import footprints
from skyjoin.io.sources import cuts
from skyjoin.io.sources.blocks import Block
from skyjoin.io.sources.source import Source, Split
from skyjoin.io.typed_json import plan_value
from skyjoin.operations import reprojecting
from skyjoin.operations.contract import Operation
from skyjoin.operations.positions import positions_of
from skyjoin.results import choosing
from skyjoin.results import stages as results
from skyjoin.results.aggregates import groups
from skyjoin.results.columns import ADDED
from skyjoin.results.description import Description
from skyjoin.settings import combinations
from skyjoin.wording import count_of


@plan_value
class SelectStages(Stages):
    passes_rows_on: ClassVar[bool] = True

    @property
    def stages(self) -> Mapping[str, Stage]:
        return {"select": Stage(select)}


class Select(Operation):
    def plan(self, sources: Sequence[Source], budget: Budget) -> Plan:
        settings, [source], position = self.settings, sources, self._position(sources[0])
        columns = choosing.of_side(settings, source, LEFT)
        if settings.to_crs:
            assert isinstance(position, PlaneColumns)
            position = reprojecting.position_in(settings.to_crs, position, source)
            columns = reprojecting.with_new_shapes(columns, position)
        output = choosing.output_of(settings, columns)
        output = choosing.with_points(settings, output, sources, [position], LEFT)
        carried, growth = choosing.carried(source, LEFT, output), footprints.growth_of(source, position)
        sides, reason = (Side(0, position, carried, growth=growth),), "Rows need no partner."
        keeps_every_row = not (
            output.where or output.aggregation or settings.inputs[0].in_ is not None or settings.rejects
        )
        if output.limit is not None and keeps_every_row and not output.order_by:
            # Finding the types of its columns would otherwise take a pass over all the text.
            source = cuts.head_of(source, output.limit)
        return Plan(SelectStages(), ("select",), (source,), sides, budget, output, reason=reason)

    def _position(self, source: Source) -> Position:
        """Only a region, a format of shapes, and the options about shapes need one."""
        settings, given = self.settings, self.settings.inputs[0]
        if settings.planar and not comparison.calls_shape_function(settings):
            raise UsageError(
                "--planar says how functions such as st_area measure, and there are none. Leave it out."
            )
        if settings.to_crs or settings.planar or given.edges:
            [own] = plane_columns.resolve([source], settings, [""])
            plane_columns.refuse_curved_edges(source, own, given.edges, "")
            return own
        if combinations.first_given(self.settings, combinations.SKY_POSITION):
            return positions_of(self.settings, [source], [""], on_sky=True)[0]
        if combinations.first_given(self.settings, ["geom", *combinations.PLANE_POSITION]):
            return positions_of(self.settings, [source], [""], on_sky=False)[0]
        if not choosing.needs_shapes(self.settings):
            return NoColumns()
        # A catalog's x and y are usually pixels.
        for on_sky in (True, False):
            with suppress(UsageError):
                [found] = positions_of(self.settings, [source], [""], on_sky)
                if not (on_sky and isinstance(found.position, str)):
                    return found
        return positions_of(self.settings, [source], [""], on_sky=False)[0]

    def facts(self, plan: Plan, counts: Mapping[str, int]) -> list[str]:
        return [f"{count_of(counts.get('written', 0), 'row')} written"]

    def kind_of(self, plan: Plan) -> str:
        return "scan"


def select(job: Job, split: Split, blocks: Iterator[Block]) -> Iterator[Message]:
    own = job.plan.sides[LEFT].position
    reprojects = any(
        column.field == reprojecting.FIELD and column.origin == ADDED
        for column in job.output(Description).result_columns
    )

    def sent(block: Block, read: locating.SideRows) -> Iterator[Message]:
        rows = read.placed
        if len(read.unplaced):
            rows = Rows.joined([rows.batch, read.unplaced.batch])
            rows = rows.take(np.argsort(rows.ids))
        batch = pa.record_batch({"left_id": rows.ids, "right_id": rows.ids, "left": rows.payload})
        row_bytes = rows.payload_bytes + 16
        if reprojects:
            assert isinstance(own, PlaneColumns)
            shapes = reprojecting.shapes_of(rows, np.isin(rows.ids, read.placed.ids), block, own)
            batch, row_bytes = (
                batch.append_column(reprojecting.FIELD, shapes),
                row_bytes + arrays.row_bytes(shapes),
            )
        for run in runs_within(row_bytes, job.plan.budget.batch_bytes):
            yield from results.finish(job, batch[run])

    yield from groups.of_no_rows(job)
    for block in blocks:
        yield from locating.each_side(job, split, iter([block]), partial(sent, block))
