"""From decided rows to finished results: filtered, cut to their columns and printed.

A batch of results has `left_id`, `right_id`, the payloads `left` and `right`, and any added columns.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from joiner.pairs import LEFT, RIGHT
from skyjoin import arrays
from skyjoin.criteria.contract import SCORE
from skyjoin.engine.job import Job
from skyjoin.engine.output import columns as output_columns
from skyjoin.engine.plan import OutputColumn
from skyjoin.engine.shuffle import messaging
from skyjoin.engine.shuffle.messaging import DRIVER, PAIR_KINDS, RESULT, SIDE_KINDS, Message
from skyjoin.io.sources.blocks import has_decimal_comma
from skyjoin.io.text import fields as text_fields
from skyjoin.io.text import numbers as text_numbers
from skyjoin.io.text import writer as text_writer
from skyjoin.io.text.fields import Fields

NO_ROW = 1 << 62
"""The identity of a missing partner. It sorts after every row."""
ORDER_KEYS = ("left_id", "order_score", "right_id")


def finished(job: Job, batch: pa.RecordBatch) -> Iterator[Message]:
    """The last that any stage does with a result, unless it must still be sorted."""
    output = job.plan.output
    if job.result_filter and len(batch):
        table, by_name = _Table(job, batch), {column.name: column for column in output.where_columns}
        kept = job.result_filter.keeps(
            lambda name: table.typed(by_name[name]),
            len(batch),
            lambda name: has_decimal_comma(output_columns.input_field(job.plan, by_name[name])),
        )
        batch = batch.filter(kept)
    if not len(batch):
        return
    table = _Table(job, batch)
    rows = table.lines(output.delimiter) if output.delimiter else table.typed_rows()
    yield messaging.count(written=len(batch))
    if not output.ordered:
        yield Message(DRIVER, 0, RESULT, pa.record_batch({"row": rows}))
        return
    left_ids, right_ids = (arrays.numbers(batch[f"{side}_id"]) for side in PAIR_KINDS)
    score = (
        np.nan_to_num(arrays.numbers(batch[SCORE])) if SCORE in batch.schema.names else np.zeros(len(batch))
    )
    left_range = np.searchsorted(np.array(output.order_bounds[LEFT], np.int64), left_ids, side="right")
    right_range = np.searchsorted(np.array(output.order_bounds[RIGHT], np.int64), right_ids, side="right")
    keys = np.where(left_ids == NO_ROW, left_range + 1 + right_range, left_range)
    sortable = pa.record_batch([left_ids, score, right_ids, rows], [*ORDER_KEYS, "row"])
    yield from messaging.addressed("order", RESULT, keys, sortable)


class _Table:
    """A batch of results, seen by output column."""

    def __init__(self, job: Job, batch: pa.RecordBatch) -> None:
        self._job, self._batch = job, batch
        self._fields: dict[str, Fields] = {}

    def typed(self, column: OutputColumn) -> pa.Array:
        if column.origin == "added":
            return self._batch[column.field]
        if not self._is_text(column):
            payload = self._batch[column.origin]
            return pc.struct_field(payload, [payload.type.get_field_index(column.field)])
        field = output_columns.input_field(self._job.plan, column)
        text = self._fields_of(column.origin).spans(self._carried(column.origin).index(column.field))
        return text_numbers.typed(text, field.type, has_decimal_comma(field))

    def typed_rows(self) -> pa.Array:
        columns = self._job.plan.output.columns
        values = (self.typed(column) for column in columns)
        concrete = [
            value.cast(pa.large_string()) if pa.types.is_null(value.type) else value for value in values
        ]
        return pa.StructArray.from_arrays(concrete, [column.name for column in columns])

    def lines(self, delimiter: str) -> pa.Array:
        parts = []
        for run in self._runs():
            if self._is_text(run[0]):
                parts.append(self._text_of(run))
            else:
                field = output_columns.input_field(self._job.plan, run[0])
                parts.append(text_writer.printable(self.typed(run[0]), field))
        return text_writer.lines(parts, delimiter)

    def _runs(self) -> list[list[OutputColumn]]:
        """Neighbouring columns that have the same order in a text payload, and need not be taken apart."""
        runs: list[list[OutputColumn]] = []
        for column in self._job.plan.output.columns:
            last = runs[-1][-1] if runs else None
            carried = self._carried(column.origin) if self._is_text(column) else ()
            if (
                carried
                and last
                and last.origin == column.origin
                and carried.index(last.field) < carried.index(column.field)
            ):
                runs[-1].append(column)
            else:
                runs.append([column])
        return runs

    def _text_of(self, run: Sequence[OutputColumn]) -> pa.Array:
        origin, carried = run[0].origin, self._carried(run[0].origin)
        if len(run) == len(carried):
            return text_fields.filled(self._batch[origin], len(carried))
        return self._fields_of(origin).rows([carried.index(column.field) for column in run])

    def _is_text(self, column: OutputColumn) -> bool:
        return column.origin != "added" and self._batch.schema.field(column.origin).type == pa.large_binary()

    def _carried(self, origin: str) -> tuple[str, ...]:
        return self._job.plan.sides[SIDE_KINDS.index(origin)].carried

    def _fields_of(self, origin: str) -> Fields:
        if origin not in self._fields:
            self._fields[origin] = Fields.of(self._batch[origin], len(self._carried(origin)))
        return self._fields[origin]
