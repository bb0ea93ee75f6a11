"""A batch of results, seen by output column."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjoin import arrays
from skyjoin.criteria.contract import SCORE, UnusableRowsError
from skyjoin.engine.job import Job
from skyjoin.engine.shuffle import messaging
from skyjoin.engine.shuffle.messaging import SIDE_KINDS, Message
from skyjoin.errors import InputError, excerpt
from skyjoin.expressions.shapes import UnusableShapeError
from skyjoin.io.sources.blocks import TypedBlock, parsed
from skyjoin.io.text import fields as text_fields
from skyjoin.io.text import writer as text_writer
from skyjoin.io.text.fields import Fields
from skyjoin.results import credible_levels
from skyjoin.results.columns import POINT, ROW_NUMBER, OutputColumn, field_of
from skyjoin.results.description import FILTERED_OUT, IS_UNMATCHED, NO_ROW, Description
from skyjoin.results.evaluation import Evaluator
from skyjoin.results.formulas import Formula

_TEXT_PAYLOADS = pa.large_binary(), pa.dictionary(pa.int64(), pa.large_binary())


class ResultTable:
    """Reads, computes and prints the columns of one batch of results.

    Formulas read the `inputs`. With `left_fields`, the one payload is the left's, and has those.
    """

    def __init__(
        self,
        job: Job,
        batch: pa.RecordBatch,
        inputs: tuple[OutputColumn, ...],
        left_fields: tuple[str, ...] | None = None,
    ) -> None:
        self._job, self.batch, self._inputs, self._left_fields = job, batch, inputs, left_fields
        self._fields: dict[str, Fields] = {}
        self._computed: dict[Formula, pa.Array] = {}

    def __len__(self) -> int:
        return len(self.batch)

    def values(self, column: OutputColumn) -> pa.Array:
        if not column.formula:
            return self._read(column)
        with self._naming_rows():
            return self._evaluator().values(column)

    def filtered(self, condition: Formula | None) -> "ResultTable":
        if not (condition and len(self)):
            return self
        with self._naming_rows():
            kept = pa.array(self._evaluator().keeps(condition))
        return self._selected(lambda rows: rows.filter(kept))

    def filtered_and_counted(self, condition: Formula | None) -> Generator[Message, None, "ResultTable"]:
        """Return the `filtered` table, and yield the count of `FILTERED_OUT`."""
        kept = self.filtered(condition)
        if len(kept) < len(self) and IS_UNMATCHED not in self.batch.schema.names:
            yield messaging.count(**{FILTERED_OUT: len(self) - len(kept)})
        return kept

    def take(self, places: np.ndarray) -> "ResultTable":
        return self._selected(lambda rows: rows.take(places))

    def head(self, count: int) -> "ResultTable":
        return self._selected(lambda rows: rows.slice(0, count))

    def order_columns(self, names: Sequence[str]) -> list[pa.Array]:
        """Those columns of the batch. Rows that are no pairs have no score, and count as having 0."""
        columns = []
        for name in names:
            if name != SCORE:
                columns.append(self.batch[name])
            elif SCORE in self.batch.schema.names:
                columns.append(pa.array(np.nan_to_num(arrays.numbers(self.batch[SCORE]))))
            else:
                columns.append(pa.array(np.zeros(len(self))))
        return columns

    def finished_rows(self) -> pa.Array:
        """The output's columns, as lines of text or as structs."""
        output = self._job.output(Description)
        if output.delimiter:
            return self._lines(output.columns, output.delimiter)
        return self._structs(output.columns)

    @contextmanager
    def _naming_rows(self) -> Iterator[None]:
        try:
            yield
        except UnusableShapeError as error:
            row = self.batch.slice(error.args[1], 1)
            raise _about_row(str(error), row, self._job.output(Description)) from None

    def _selected(self, select: Callable[[pa.Array], pa.Array]) -> "ResultTable":
        """Computed columns come along, since a user's function may give other values a second time."""
        table = ResultTable(self._job, select(self.batch), self._inputs, self._left_fields)
        table._computed = {formula: select(values) for formula, values in self._computed.items()}
        return table

    @cached_property
    def _inputs_by_name(self) -> dict[str, OutputColumn]:
        return {column.name: column for column in self._inputs}

    def _evaluator(self) -> Evaluator:
        # It is not kept, since the cycle would hold the batch until the next garbage collection.
        return Evaluator(self._job.plan, self._inputs_by_name, self._read, len(self), self._computed)

    def _read(self, column: OutputColumn) -> pa.Array:
        if column.origin == POINT:
            return self._points(column.field)
        if column.origin == credible_levels.ORIGIN:
            side = SIDE_KINDS.index(column.field)
            return credible_levels.of_positions(self._job, side, self._positions(side))
        if column.origin == ROW_NUMBER:
            ids = arrays.numbers(self.batch[f"{column.field}_id"])
            return pa.array(ids, mask=ids == NO_ROW)
        if column.origin not in SIDE_KINDS:
            return self.batch[column.field]
        if not self._is_text(column):
            payload = self.batch[column.origin]
            place = payload.type.get_field_index(column.field)
            return pc.struct_field(payload, [place]) if payload.null_count else payload.field(place)
        text = self._fields_of(column.origin).spans(self._carried(column.origin).index(column.field))
        return parsed(text, field_of(self._job.plan, column), column.name)

    def _points(self, kind: str) -> pa.Array:
        from skyjoin.io.columns import wkt

        side = SIDE_KINDS.index(kind)
        return wkt.of_points(*self._job.geometry.as_points(side, self._positions(side)))

    def _positions(self, side: int) -> TypedBlock:
        """The columns of a side's position. Text stays text, so that it is read as it was for the match."""
        kind, rows, columns = SIDE_KINDS[side], np.arange(len(self.batch)), {}
        for name in self._job.plan.sides[side].position.names:
            column = OutputColumn(name, kind, name)
            if self._is_text(column):
                columns[name] = self._fields_of(kind).text(self._carried(kind).index(name))
            else:
                columns[name] = self._read(column)
        return TypedBlock(
            self._job.source_of(side).schema, rows, rows, len(rows), [], pa.record_batch(columns)
        )

    def _structs(self, columns: Sequence[OutputColumn]) -> pa.Array:
        values = map(self.values, columns)
        concrete = [one.cast(pa.large_string()) if pa.types.is_null(one.type) else one for one in values]
        return pa.StructArray.from_arrays(concrete, [column.name for column in columns])

    def _lines(self, columns: Sequence[OutputColumn], delimiter: str) -> pa.Array:
        parts = []
        for run in self._runs(columns):
            if self._is_text(run[0]):
                parts.append(self._text_of(run))
            else:
                field = field_of(self._job.plan, run[0])
                parts.append(text_writer.printable(self.values(run[0]), field))
        return text_writer.lines(parts, delimiter)

    def _runs(self, columns: Sequence[OutputColumn]) -> list[list[OutputColumn]]:
        """Neighbouring columns that have the same order in a text payload, and need not be taken apart."""
        runs: list[list[OutputColumn]] = []
        for column in columns:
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
            return text_fields.filled(self.batch[origin], len(carried))
        return self._fields_of(origin).rows([carried.index(column.field) for column in run])

    def _is_text(self, column: OutputColumn) -> bool:
        return column.origin in SIDE_KINDS and self.batch.schema.field(column.origin).type in _TEXT_PAYLOADS

    def _carried(self, origin: str) -> tuple[str, ...]:
        own = self._job.plan.sides[SIDE_KINDS.index(origin)].carried
        return own if self._left_fields is None else self._left_fields

    def _fields_of(self, origin: str) -> Fields:
        if origin not in self._fields:
            self._fields[origin] = Fields.of(arrays.decoded(self.batch[origin]), len(self._carried(origin)))
        return self._fields[origin]


def _about_row(message: str, row: pa.RecordBatch, output: Description) -> InputError:
    """An error that says which rows of the inputs, or which group, one result comes from."""
    names = row.schema.names
    if "left_id" in names:
        kinds = [kind for kind in SIDE_KINDS if f"{kind}_id" in names]
        ids = [row[f"{kind}_id"][0].as_py() for kind in kinds]
        sides = [f"<{side}>" for side, kind in enumerate(kinds) if kind in names and ids[side] != NO_ROW]
        return UnusableRowsError(f"{' and '.join(sides)}: {message}", *ids)
    if "key 0" in names:
        keys = ", ".join(excerpt(str(row[name][0])) for name in names if name.startswith("key "))
        has_keys = output.aggregation and output.aggregation.keys
        return InputError(f"The group {keys}: {message}" if has_keys else message)
    # A query's result has an identity for each table, which counts that table's rows.
    places = [
        f"row {row[name][0].as_py() + 1} of {name.partition('.')[0]}"
        for name in output.row_order
        if name in names and row[name][0].is_valid
    ]
    return InputError(f"{' and '.join(places)}: {message}")
