"""Of all the columns that a result can have, those that it gets."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import msgspec

from skyjoin.engine.plan import COMPUTED, POINT, ROW_NUMBER, Output, OutputColumn
from skyjoin.engine.shuffle.messaging import SIDE_KINDS
from skyjoin.errors import UsageError
from skyjoin.expressions import lists
from skyjoin.expressions.evaluation import Expression
from skyjoin.geometry.choice import Position
from skyjoin.io import registry
from skyjoin.io.columns import names as column_names
from skyjoin.io.columns.tags import GEOMETRY, ROLE, tag
from skyjoin.io.sources.source import Source
from skyjoin.settings import Settings


def of_side(settings: Settings, source: Source, side: int, suffix: str = "") -> list[OutputColumn]:
    schema = source.visible.schema
    columns = [OutputColumn(name + suffix, SIDE_KINDS[side], name) for name in schema.names]
    if not settings.with_index or any(tag(field, ROLE) == "index" for field in schema):
        return columns
    if "index" in schema.names:
        raise UsageError(f"{source.name} has a column 'index', which index=True would add. Rename it.")
    return [OutputColumn(f"index{suffix}", ROW_NUMBER, SIDE_KINDS[side], kind="integer"), *columns]


def _repeated(columns: Sequence[OutputColumn]) -> list[str]:
    return [name for name, count in Counter(column.name for column in columns).items() if count > 1]


def refuse_repeats(columns: Sequence[OutputColumn], remedy: str) -> None:
    if twice := _repeated(columns):
        raise UsageError(f"The result would have two columns named {twice[0]!r}. {remedy}")


def chosen(settings: Settings, columns: list[OutputColumn], delimiter: str | None) -> Output:
    """As `--columns` and `--where` say."""
    known = {column.name: column for column in columns}
    written = columns if settings.columns is None else _listed(settings.columns, known)
    if (twice := _repeated(written)) or not written:
        which = f" It has {twice[0]!r} more than once." if twice else ""
        raise UsageError(f"--columns must name at least one column, and none twice.{which}")
    tested = Expression(settings.where, "--where", known).columns if settings.where else []
    inputs = with_their_inputs([*(known[name] for name in tested), *_inputs_of(written, known)], known)
    return Output(tuple(written), settings.where, inputs, delimiter, settings.ordered)


def with_their_inputs(
    columns: list[OutputColumn], known: Mapping[str, OutputColumn]
) -> tuple[OutputColumn, ...]:
    more = list(_inputs_of(columns, known))
    return tuple(dict.fromkeys([*columns, *(with_their_inputs(more, known) if more else ())]))


def _inputs_of(columns: Iterable[OutputColumn], known: Mapping[str, OutputColumn]) -> Iterable[OutputColumn]:
    computed = (
        Expression(column.field, "--columns", known) for column in columns if column.origin == COMPUTED
    )
    return (known[name] for expression in computed for name in expression.columns)


def _listed(pieces: Sequence[str], known: dict[str, OutputColumn]) -> list[OutputColumn]:
    """`known` gains the computed columns, unless their names are taken."""
    names, written = list(known), []
    plain = {name.lower() for name in names}
    for place, item in enumerate(lists.rejoined(pieces, names)):
        text, alias = (item, None) if item.lower() in plain else lists.aliased(item)
        if alias:
            source = known.get(text.strip("`"))
            if not source or source.origin == COMPUTED:
                Expression(text, "--columns", known)
                source = OutputColumn(alias, COMPUTED, text)
            written.append(msgspec.structs.replace(source, name=alias))
            known.setdefault(alias, written[-1])
        elif item == "*" and item not in plain:
            written += [known[name] for name in names if known[name] not in written]
        elif item.startswith("-") and item.lower() not in plain:
            unwanted = column_names.named(item[1:].strip(" `"), list(known), "--columns", "the result")
            written = [one for one in (written if place else known.values()) if one.name != unwanted]
        else:
            try:
                written.append(known[column_names.named(item.strip("`"), names, "--columns", "the result")])
            except UsageError as error:
                hint = " An expression needs `as NAME`." * bool({*item} & {*"+-*/("})
                raise UsageError(f"{error}{hint}") from None
    return written


def needs_shapes(settings: Settings) -> bool:
    is_map = settings.into == "geopandas"
    return (
        is_map
        or registry.for_output(settings.output and settings.output.rstrip("/"), settings.format).needs_shapes
    )


def with_points(
    settings: Settings, output: Output, sources: Sequence[Source], positions: Sequence[Position], side: int
) -> Output:
    """Where a result needs shapes and has none, it gets the points of one side. Each side has a source."""

    def is_shape(column: OutputColumn) -> bool:
        if column.origin not in SIDE_KINDS:
            return column.kind == "shape"
        own = SIDE_KINDS.index(column.origin)
        return column.field == positions[own].position or bool(
            tag(sources[own].schema.field(column.field), GEOMETRY)
        )

    position, kind = positions[side], SIDE_KINDS[side]
    has_rows = not output.aggregation or output.aggregation.row_columns is not None
    has_points = has_rows and position.names and not isinstance(position.position, str)
    if not (has_points and needs_shapes(settings)) or any(map(is_shape, output.columns)):
        return output
    refuse_repeats(
        columns := (*output.columns, OutputColumn("geometry", POINT, kind)), "Rename it in --columns."
    )
    inputs = (OutputColumn(f"{kind} {name}", kind, name) for name in position.names)
    return msgspec.structs.replace(output, columns=columns, inputs=(*output.inputs, *inputs))


def fields_among(columns: Iterable[OutputColumn], source: Source, side: int) -> tuple[str, ...]:
    wanted = {column.field for column in columns if column.origin == SIDE_KINDS[side]}
    return tuple(name for name in source.schema.names if name in wanted)


def carried(source: Source, side: int, output: Output) -> tuple[str, ...]:
    """What must travel with a side's rows."""
    columns = output.aggregation.inputs if output.aggregation else output.columns + output.inputs
    return fields_among(columns, source, side)
