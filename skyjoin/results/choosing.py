"""From a command's options to its output: its columns, condition, groups, order and limit."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import pyarrow as pa

from joiner.pairs import LEFT
from skyjoin.engine.shuffle.messaging import SIDE_KINDS
from skyjoin.errors import UsageError
from skyjoin.expressions import lists, shapes
from skyjoin.geometry.choice import Position
from skyjoin.io import registry
from skyjoin.io.columns import held_shapes
from skyjoin.io.columns import names as column_names
from skyjoin.io.columns.tags import GEOMETRY, ROLE, tag
from skyjoin.io.sources.source import Source
from skyjoin.results import credible_levels
from skyjoin.results.aggregates import calls
from skyjoin.results.aggregates import options as aggregate_options
from skyjoin.results.columns import ADDED, POINT, ROW_NUMBER, OutputColumn, by_name, column_for, inputs_of
from skyjoin.results.description import SortKey
from skyjoin.results.formulas import Formula, with_hint_for_expression
from skyjoin.results.output import Output
from skyjoin.settings import Settings

_DIRECTION = re.compile(r"(?is)(.*\S)\s+(asc|desc)")


def of_side(settings: Settings, source: Source, side: int, suffix: str = "") -> list[OutputColumn]:
    """The columns that one input gives to the result."""
    schema = source.visible.schema
    main_shapes, synonym = _main_shapes(schema), f"geometry{suffix}"
    columns = [
        OutputColumn(name + suffix, SIDE_KINDS[side], name, synonym=synonym if name == main_shapes else None)
        for name in schema.names
    ]
    columns += credible_levels.columns_for(settings, source, side, suffix)
    if not settings.with_index or any(tag(field, ROLE) == "index" for field in schema):
        return columns
    if "index" in schema.names:
        raise UsageError(f"{source.name} has a column 'index', which index=True would add. Rename it.")
    return [OutputColumn(f"index{suffix}", ROW_NUMBER, SIDE_KINDS[side], kind="integer"), *columns]


def _main_shapes(schema: pa.Schema) -> str | None:
    """The column that a file marks as its geometry, unless another is called that."""
    marked = next((field.name for field in schema if tag(field, ROLE) == "geometry"), None)
    is_name_taken = any(name.lower() == "geometry" for name in schema.names if name != marked)
    return None if is_name_taken else marked


def _repeated(columns: Sequence[OutputColumn]) -> list[str]:
    return [name for name, count in Counter(column.name for column in columns).items() if count > 1]


def refuse_repeats(columns: Sequence[OutputColumn], remedy: str) -> None:
    if twice := _repeated(columns):
        raise UsageError(f"The result would have two columns named {twice[0]!r}. {remedy}")


def output_of(
    settings: Settings, columns: list[OutputColumn], left_columns: list[OutputColumn] | None = None
) -> Output:
    """The output that the options make of an operation's `columns`.

    `left_columns` are a left row's, if results are pairs. With no --group-by, each such row is then a group.
    """
    if settings.aggregate is None and settings.group_by is None:
        output = _finishing(settings, columns, [], settings.where)
        return replace(output, columns=tuple(_by_row_if_held(settings, one) for one in output.columns))
    grouped = aggregate_options.grouped(settings, columns, left_columns)
    refuse_repeats(grouped.columns, "Give it another name with `as`.")
    output = _finishing(settings, grouped.columns, grouped.hidden, grouped.having)
    return replace(output, aggregation=grouped.aggregation)


def _by_row_if_held(settings: Settings, column: OutputColumn) -> OutputColumn:
    """A column of shapes that the caller still holds need not travel: its row numbers are written."""
    if column.origin not in SIDE_KINDS:
        return column
    if held_shapes.key_of(SIDE_KINDS.index(column.origin), column.field) not in settings.held_shapes:
        return column
    return OutputColumn(column.name, ROW_NUMBER, column.origin, kind="integer", stands_for=column.field)


def _finishing(
    settings: Settings, columns: list[OutputColumn], hidden: list[OutputColumn], condition: str | None
) -> Output:
    """What --columns, the condition, --order-by and --limit say. Only formulas read the `hidden` columns."""
    known = by_name(columns)
    written = columns if settings.columns is None else _listed(settings.columns, columns, known)
    if (twice := _repeated(written)) or not written:
        which = f" It has {twice[0]!r} more than once." if twice else ""
        raise UsageError(f"--columns must name at least one column, and none twice.{which}")
    redefined = {column.name: column for column in written if known[column.name] != column}
    where = Formula.of(condition, "--where", known) if condition else None
    # To --order-by a name means the column that is written, even if an input's column has that name too.
    new_names = {name: f"#{name}" for name in redefined}
    names = list(known)
    known |= {new_names[name]: column.named(new_names[name]) for name, column in redefined.items()}
    order_by = tuple(
        _sort_key(item, names, new_names, known) for item in lists.rejoined(settings.order_by or (), names)
    )
    known |= {column.name: column for column in hidden}
    formulas = [where, *(column.formula for column in written), *(key.column.formula for key in order_by)]
    return Output(
        tuple(written),
        inputs_of(formulas, known),
        where,
        order_by=order_by,
        ordered=settings.ordered,
        limit=settings.limit,
    )


def _sort_key(
    item: str, names: list[str], new_names: dict[str, str], known: dict[str, OutputColumn]
) -> SortKey:
    text, descends = item, False
    if item not in names and (directed := _DIRECTION.fullmatch(item)):
        text, descends = directed[1], directed[2].lower() == "desc"
    spelled = [name for name in names if name.lower() == text.lower()]
    if text not in names and len(spelled) == 1:
        text = spelled[0]
    formula = Formula.of(f"`{text}`" if text in names else text, "--order-by", names).reading(new_names)
    if not formula.names:
        raise UsageError(f"--order-by {text} is the same for every row. Name a column.")
    return SortKey(column_for(text, formula, known), descends)


def _listed(
    pieces: Sequence[str], columns: list[OutputColumn], known: dict[str, OutputColumn]
) -> list[OutputColumn]:
    """The columns of --columns. `known` gains the computed ones, unless their names are taken."""
    names, written = list(known), []
    plain = {name.lower() for name in names}
    for place, item in enumerate(lists.rejoined(pieces, names)):
        text, alias = (item, None) if item.lower() in plain else lists.aliased(item)
        if alias:
            if text.strip("`") in known:
                written.append(known[text.strip("`")].named(alias))
            else:
                written.append(column_for(alias, Formula.of(text, "--columns", known), known))
            known.setdefault(alias, written[-1])
        elif item == "*" and item not in plain:
            written += [column for column in columns if column not in written]
        elif item.startswith("-") and item.lower() not in plain:
            unwanted = column_names.named(item[1:].strip(" `"), list(known), "--columns", "the result")
            so_far = written if place else columns
            written = [column for column in so_far if unwanted not in (column.name, column.synonym)]
        else:
            try:
                written.append(known[column_names.named(item.strip("`"), names, "--columns", "the result")])
            except UsageError as error:
                raise with_hint_for_expression(error, item, "--columns", known) from None
    return written


def needs_shapes(settings: Settings) -> bool:
    """Whether the result goes where each row must have a shape."""
    if settings.into == "geopandas":
        return True
    return registry.for_output(settings.output and settings.output.rstrip("/"), settings.format).needs_shapes


def with_points(
    settings: Settings, output: Output, sources: Sequence[Source], positions: Sequence[Position], side: int
) -> Output:
    """Give a result that needs shapes, and has none, the points of one side. Each side has a source."""

    def is_shape(column: OutputColumn, inputs: Sequence[OutputColumn] = output.inputs) -> bool:
        if formula := column.formula:
            known = {one.name: one for one in inputs}
            read = {name: known[own] for name, own in zip(formula.names, formula.inputs, strict=True)}
            return shapes.gives_shapes(
                formula.expression.tree, lambda name: name in read and is_shape(read[name], inputs)
            )
        if output.aggregation and column.origin == ADDED and column.field.startswith("@"):
            aggregate = output.aggregation.aggregates[int(column.field[1:])]
            if aggregate.function in calls.ENDS:
                return is_shape(aggregate.operands[0], output.aggregation.inputs)
            return aggregate.function == calls.UNION
        if column.origin not in SIDE_KINDS:
            return column.kind == "shape" or column.stands_for is not None
        own = SIDE_KINDS.index(column.origin)
        is_tagged = bool(tag(sources[own].schema.field(column.field), GEOMETRY))
        return is_tagged or column.field == positions[own].position

    position, kind = positions[side], SIDE_KINDS[side]
    has_rows = not output.aggregation or output.aggregation.left_fields is not None
    has_points = has_rows and position.names and not isinstance(position.position, str)
    if not (has_points and needs_shapes(settings)) or any(map(is_shape, output.columns)):
        return output
    columns = (*output.columns, OutputColumn("geometry", POINT, kind))
    refuse_repeats(columns, "Rename it in --columns.")
    inputs = (OutputColumn(f"{kind} {name}", kind, name) for name in position.names)
    return replace(output, columns=columns, inputs=(*output.inputs, *inputs))


def with_left_fields(output: Output, left: Source) -> Output:
    """Where each left row is a group, note which of its columns the finished output needs."""
    if not output.aggregation or output.aggregation.left_fields is None:
        return output
    names = _fields_among(output.finishing_columns, left, LEFT)
    return replace(output, aggregation=replace(output.aggregation, left_fields=names))


def carried(source: Source, side: int, output: Output) -> tuple[str, ...]:
    """The columns that must travel with a side's rows."""
    return _fields_among(output.result_columns, source, side)


def _fields_among(columns: Iterable[OutputColumn], source: Source, side: int) -> tuple[str, ...]:
    wanted = {column.field for column in columns if column.origin == SIDE_KINDS[side]}
    return tuple(name for name in source.schema.names if name in wanted)
