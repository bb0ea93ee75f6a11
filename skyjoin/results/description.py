"""What is wanted of a run's results. It is all values, which the plan carries to every task."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import pyarrow as pa

from skyjoin.criteria.contract import SCORE
from skyjoin.engine.plan import Outlet, Plan
from skyjoin.results.columns import ROW_NUMBER, OutputColumn, schema_of
from skyjoin.results.formulas import Formula

NO_ROW = 1 << 62
"""The identity of a missing partner. It sorts after every row."""
IS_UNMATCHED = "is_unmatched"
FILTERED_OUT = "filtered_out"
"""Counts the results that the condition removes, other than unmatched rows."""
"""A column that results may have: true for a row that an outer join adds, which `count()` does not count."""
PAIR_ORDER = ("left_id", SCORE, "right_id")


class SortKey(NamedTuple):
    column: OutputColumn
    descends: bool


class Aggregate(NamedTuple):
    function: str
    operands: tuple[OutputColumn, ...] = ()
    """`count()` has none. Those of `nest` have the names of its fields."""
    order_by: tuple[SortKey, ...] = ()
    quantile: float = 0.5

    @property
    def columns(self) -> list[OutputColumn]:
        """All that it reads."""
        return [*self.operands, *(key.column for key in self.order_by)]


@dataclass(frozen=True)
class Aggregation:
    """How results become groups. The output's own columns then read `key N` and `@N` of each group."""

    inputs: tuple[OutputColumn, ...]
    """What the condition, the keys and the operands read."""
    where: Formula | None
    """Which results go into the groups."""
    keys: tuple[OutputColumn, ...]
    aggregates: tuple[Aggregate, ...]
    left_fields: tuple[str, ...] | None = None
    """If each left row is a group, those of its columns that the output needs."""
    operand_types: bytes = b""
    """A schema with the types of the keys and then the operands, once they are known."""
    text_extremes: tuple[int, ...] = ()
    """The places of each `min` and `max` of text, whose states are keys to sort by."""
    duration_units: tuple[tuple[int, str], ...] = ()
    """The aggregates that give durations, each with the unit in which they are added up or compared."""

    @property
    def functions(self) -> list[str]:
        return [aggregate.function for aggregate in self.aggregates]

    @property
    def columns_read(self) -> list[OutputColumn]:
        operands = [column for aggregate in self.aggregates for column in aggregate.columns]
        return [*self.inputs, *self.keys, *operands]


class Sorting(StrEnum):
    """How the rows are shared among the tasks that sort them."""

    NONE = "none"
    ONE_TASK = "one task"
    BY_IDENTITY = "by identity"
    """In ranges of the inputs' rows, which the splits tell beforehand."""
    BY_SAMPLE = "by sample"
    """In ranges of the keys, which a sample of the results has to tell."""


@dataclass(frozen=True)
class Description(Outlet):
    """All of an `Output` but its stages, which read this."""

    columns: tuple[OutputColumn, ...] = ()
    """Those that are written."""
    inputs: tuple[OutputColumn, ...] = ()
    """What the condition, the computed columns and the sort keys read."""
    where: Formula | None = None
    aggregation: Aggregation | None = None
    order_by: tuple[SortKey, ...] = ()
    ordered: bool = False
    """Whether rows are wanted in `row_order`, even with nothing else to sort by."""
    row_order: tuple[str, ...] = PAIR_ORDER
    """The columns of the operation's batches that put them in the order of the input, and so settle ties."""
    limit: int | None = None
    delimiter: str | None = None
    """Results are lines of text with this delimiter, or else typed rows."""
    has_types: bool = False
    """Whether its computed and aggregated columns have been given their types."""
    is_intermediate: bool = False
    """Whether the operation's batches are given as they are, to one that runs it as a part of itself."""
    sorting: Sorting = Sorting.NONE
    id_bounds: tuple[tuple[int, ...], tuple[int, ...]] = ((), ())
    """For `Sorting.BY_IDENTITY`, the identities that cut each side into ranges."""
    metadata: tuple[tuple[str, str], ...] = ()
    """What the result says of itself as a whole, such as the command that made it."""

    @property
    def is_sorted(self) -> bool:
        return self.sorting != Sorting.NONE

    @property
    def finishing_columns(self) -> list[OutputColumn]:
        """All that is read of a result, or of a group, to filter, sort and print it."""
        return [*self.columns, *self.inputs, *(key.column for key in self.order_by)]

    @property
    def result_columns(self) -> list[OutputColumn]:
        """All that is read of the operation's own batches."""
        return self.aggregation.columns_read if self.aggregation else self.finishing_columns

    @property
    def numbers_rows(self) -> bool:
        return any(column.origin == ROW_NUMBER for column in self.finishing_columns + self.result_columns)

    def columns_read(self, source: int) -> tuple[str, ...]:
        if self.aggregation and source == 0:
            return self.aggregation.left_fields or ()
        return ()

    def schema(self, plan: Plan) -> pa.Schema:
        return schema_of(plan, self.columns).with_metadata(dict(self.metadata))
