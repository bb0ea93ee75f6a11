"""The types and tags of the result's columns."""

from collections.abc import Sequence
from functools import lru_cache

import pyarrow as pa

from skyjoin.engine.plan import AGGREGATE, COMPUTED, POINT, OutputColumn, Plan
from skyjoin.engine.shuffle.messaging import SIDE_KINDS
from skyjoin.expressions.evaluation import Expression
from skyjoin.io.columns.tags import CRS, DECIMAL, GEOMETRY, ROLE, UNIT, tag, tagged

TYPES = {"double": pa.float64(), "integer": pa.int64(), "shape": pa.large_binary()}


@lru_cache(maxsize=256)
def expression(text: str, option: str, inputs: tuple[OutputColumn, ...]) -> Expression:
    return Expression(text, option, {column.name for column in inputs})


def on_no_rows(plan: Plan, wanted: Expression, inputs: Sequence[OutputColumn]) -> pa.Array:
    """Its type is that of any rows, and a wrong type fails before any work."""
    by_name = {column.name: column for column in inputs}
    return wanted.values(lambda name: pa.array([], input_field(plan, by_name[name]).type), 0)


def input_field(plan: Plan, column: OutputColumn) -> pa.Field:
    output = plan.output
    if column.origin in SIDE_KINDS:
        return plan.sources[plan.sides[SIDE_KINDS.index(column.origin)].source].schema.field(column.field)
    if column.origin == COMPUTED:
        kind = on_no_rows(plan, expression(column.field, "--columns", output.inputs), output.inputs).type
        return pa.field(column.name, pa.large_string() if pa.types.is_null(kind) else kind)
    if column.origin == AGGREGATE and output.aggregation:
        return output.aggregation.field(plan, column.field)
    if column.origin == POINT:
        return _of_shapes(column.name, plan.sides[SIDE_KINDS.index(column.field)].position.crs)
    if column.kind == "shape":
        return _of_shapes(column.name, getattr(plan.sides[0].position, "compared_crs", None))
    return tagged(pa.field(column.name, TYPES[column.kind]), UNIT, column.unit)


def _of_shapes(name: str, system: str | None) -> pa.Field:
    return tagged(tagged(pa.field(name, pa.large_binary()), GEOMETRY, "wkb"), CRS, system)


def shown(plan: Plan, column: OutputColumn) -> pa.Field:
    """The shapes that were joined are marked as the geometry, so that the left's comes first."""
    field = tagged(tagged(input_field(plan, column).with_name(column.name), ROLE, None), DECIMAL, None)
    position = plan.sides[SIDE_KINDS.index(column.origin)].position if column.origin in SIDE_KINDS else None
    if position and position.position == column.field:
        kind = tag(field, GEOMETRY) or ("wkb" if field.type in (pa.binary(), pa.large_binary()) else "text")
        field = tagged(tagged(tagged(field, GEOMETRY, kind), ROLE, "geometry"), CRS, position.crs)
    # Few formats have a type for a column of nothing.
    return field.with_type(pa.large_string()) if pa.types.is_null(field.type) else field


def schema_of(plan: Plan) -> pa.Schema:
    return pa.schema(shown(plan, column) for column in plan.output.columns)
