"""The result's columns: their names, where each comes from, and their types."""

from collections import Counter
from collections.abc import Sequence

import pyarrow as pa

from skyjoin.engine.plan import Output, OutputColumn, Plan
from skyjoin.engine.shuffle.messaging import SIDE_KINDS
from skyjoin.errors import UsageError
from skyjoin.expressions.evaluation import Filter
from skyjoin.geometry.plane.columns import PlaneColumns
from skyjoin.io.columns import names as column_names
from skyjoin.io.columns.tags import CRS, DECIMAL, GEOMETRY, ROLE, UNIT, tag, tagged
from skyjoin.io.sources.source import Source
from skyjoin.settings import Settings


def of_side(source: Source, side: int, suffix: str = "") -> list[OutputColumn]:
    return [OutputColumn(name + suffix, SIDE_KINDS[side], name) for name in source.visible.schema.names]


def refuse_repeats(columns: Sequence[OutputColumn], remedy: str) -> None:
    if twice := [name for name, count in Counter(column.name for column in columns).items() if count > 1]:
        raise UsageError(f"The result would have two columns named {twice[0]!r}. {remedy}")


def chosen(settings: Settings, columns: list[OutputColumn], delimiter: str | None) -> Output:
    """Of all that the result can have, the columns to write, and those that `--where` reads."""
    by_name = {column.name: column for column in columns}
    names = [
        column_names.named(name, list(by_name), "--columns", "the result") for name in settings.columns or ()
    ]
    if len(set(names)) < len(names) or settings.columns == ():
        raise UsageError("--columns must name at least one column, and none twice.")
    tested = Filter(settings.where, "--where", by_name).columns if settings.where else []
    written, read = (tuple(by_name[name] for name in some) for some in (names or by_name, tested))
    return Output(written, settings.where, read, delimiter, settings.ordered)


def carried(source: Source, side: int, output: Output) -> tuple[str, ...]:
    columns = output.columns + output.where_columns
    wanted = {column.field for column in columns if column.origin == SIDE_KINDS[side]}
    return tuple(name for name in source.schema.names if name in wanted)


def input_field(plan: Plan, column: OutputColumn) -> pa.Field:
    if column.origin == "added":
        field = pa.field(column.name, pa.int64() if column.is_integer else pa.float64())
        return tagged(field, UNIT, column.unit)
    return plan.sources[plan.sides[SIDE_KINDS.index(column.origin)].source].schema.field(column.field)


def schema_of(plan: Plan) -> pa.Schema:
    """The shapes that were joined are marked as the geometry, so that the left's comes first."""
    fields = []
    for column in plan.output.columns:
        field = tagged(tagged(input_field(plan, column).with_name(column.name), ROLE, None), DECIMAL, None)
        position = plan.sides[SIDE_KINDS.index(column.origin)].position if column.origin != "added" else None
        if position and position.position == column.field:
            kind = tag(field, GEOMETRY) or (
                "wkb" if field.type in (pa.binary(), pa.large_binary()) else "text"
            )
            field = tagged(tagged(field, GEOMETRY, kind), ROLE, "geometry")
            field = tagged(field, CRS, position.crs) if isinstance(position, PlaneColumns) else field
        # Few formats have a type for a column of nothing.
        fields.append(field.with_type(pa.large_string()) if pa.types.is_null(field.type) else field)
    return pa.schema(fields)
