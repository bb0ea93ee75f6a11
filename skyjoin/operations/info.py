"""`info`: what an input holds, from its metadata and its first block."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice

import msgspec
import pyarrow as pa

from skyjoin import arrays
from skyjoin.errors import UsageError
from skyjoin.geometry.choice import Position
from skyjoin.geometry.sky.columns import SkyColumns
from skyjoin.io.columns import crs
from skyjoin.io.columns.tags import DESCRIPTION, GEOMETRY, UNIT, tag
from skyjoin.io.sources import opening
from skyjoin.io.sources.blocks import Block, has_decimal_comma
from skyjoin.io.sources.listing import Listing
from skyjoin.io.sources.overview import Overview
from skyjoin.io.sources.reading import read_split
from skyjoin.io.sources.source import Source, Split
from skyjoin.io.text import numbers as text_numbers
from skyjoin.io.text import writer as text_writer
from skyjoin.io.workspace import Workspace
from skyjoin.operations import reading_options
from skyjoin.operations.positions import positions_of
from skyjoin.settings import Settings
from skyjoin.wording import count_of

_ROWS_SHOWN = 5
_TEXT_BLOCK_BYTES = 1 << 18
_WIDEST_VALUE, _WIDEST_DESCRIPTION = 30, 60
_PANEL_WIDTH, _GAP = 120, "  "


@dataclass(frozen=True, repr=False)
class Info:
    """What `skyjoin.info` gives. Its text is what the command prints."""

    name: str
    format: str
    files: int
    tables: tuple[str, ...]
    """The names of the file's tables, sheets or layers, if it has several."""
    rows: int | None
    """None where only reading all of the input would tell, as for a large text file."""
    estimated_rows: int | None
    """`rows`, or an estimate from the size of the text."""
    schema: pa.Schema
    """For text, the types are those of the first rows."""
    position: str | None
    """The columns that `xmatch`, or else `join`, would use. None if they must be named."""
    frame: str | None
    """That of a position on the sky."""
    crs: str | None
    first_rows: pa.Table
    notes: tuple[str, ...]

    @property
    def units(self) -> dict[str, str]:
        return {field.name: unit for field in self.schema if (unit := tag(field, UNIT))}

    def __repr__(self) -> str:
        return "\n".join(_lines(self))


def describe(given: object, settings: Settings, workspace: Workspace) -> Info:
    overview, listing = Overview(), opening.listing_for(given)
    if isinstance(given, Source):
        source, format, files = given, "stored table", len(given.parts)
    else:
        some = listing
        if listing and listing.hats_properties:
            # The catalog says how many rows it has, and all its leaves have the same columns.
            some = listing._replace(entries=listing.entries[:1])
        source = _opened(given, settings, workspace, some, overview)
        format, files = ", ".join(overview.formats) or "table", len(listing.entries) if listing else 0
    reading_options.refuse_unused_in_parts(settings, [given], [source])
    block, rows, estimated_rows = _first_block_and_rows(source)
    notes = [*source.notes, *source.warnings]
    if listing and listing.hats_properties:
        declared = listing.hats_properties.get("hats_nrows", "")
        format, rows = f"HATS catalog of {format}", int(declared) if declared.isdecimal() else None
        estimated_rows = rows
    elif overview.is_cut_short and not all(part.indexed_rows for part in source.parts):
        rows = estimated_rows = None
    first_rows = _first_rows(source, block)
    position = _position(source, settings, notes)
    return Info(
        name=source.name,
        format=format,
        files=files,
        tables=overview.table_names if len(overview.table_names) > 1 else (),
        rows=rows,
        estimated_rows=estimated_rows,
        schema=first_rows.schema,
        position=str(position).removeprefix("position ") if position else None,
        frame=_frame_of(position),
        crs=_crs_of(position),
        first_rows=first_rows,
        notes=tuple(notes),
    )


def _opened(
    given: object, settings: Settings, workspace: Workspace, listing: Listing | None, overview: Overview
) -> Source:
    """A file whose tables leave a choice is described by its first, so that their names can be found."""
    options = replace(settings.inputs[0].read_options(), only_head=True)
    try:
        return opening.open_source(given, options, workspace, listing=listing, overview=overview)
    except UsageError as error:
        if options.table or listing is None:
            raise
        options, doubt = replace(options, table="1"), str(error)
    source = opening.open_source(given, options, workspace, listing=listing, overview=overview)
    notes = (*source.notes, f"this is table 1, but {doubt.removeprefix(f'{source.name}: ')}")
    return msgspec.structs.replace(source, notes=notes)


def _first_block_and_rows(source: Source) -> tuple[Block | None, int | None, int | None]:
    """The first block, the number of rows if it is known, and an estimate of that number."""
    names = source.visible.schema.names
    number, part = next(((n, part) for n, part in enumerate(source.parts) if part.extent), (0, None))
    if part is None:
        return None, 0, 0
    stop = part.extent if part.text else min(part.extent, _ROWS_SHOWN)
    with closing(read_split(source, Split(0, number, 0, stop, 0), names, _TEXT_BLOCK_BYTES)) as read:
        blocks = list(islice(read, 2 if part.text else 1))
    block = blocks[0] if blocks else None
    if not part.text:
        rows = sum(part.indexed_rows or part.extent for part in source.parts)
        return block, rows, rows
    rows = len(block) if block else 0
    if len(blocks) < 2 and len(source.parts) == 1:
        return block, rows, rows
    if any(part.compression for part in source.parts):
        return block, None, None
    block_bytes = max(min(part.memory_bytes, _TEXT_BLOCK_BYTES), 1)
    return block, None, int(float(f"{rows * source.memory_bytes / block_bytes:.2g}"))


def _first_rows(source: Source, block: Block | None) -> pa.Table:
    schema = source.visible.schema
    if block is None:
        return schema.empty_table()
    fields, columns = [], []
    for field in schema:
        column = block.column(field.name)
        if source.is_text and arrays.is_text(field.type):
            spans, has_commas = arrays.Spans.of(column), has_decimal_comma(field)
            kind = text_numbers.type_for(text_numbers.kinds_seen(spans, has_commas))
            column = text_numbers.typed(spans, kind, has_commas)
        elif source.is_text:
            column = block.typed(field.name)
        fields.append(field.with_type(column.type))
        columns.append(column[:_ROWS_SHOWN])
    return pa.Table.from_arrays(columns, schema=pa.schema(fields))


def _position(source: Source, settings: Settings, notes: list[str]) -> Position | None:
    """Angles on the sky come first, since a catalog's x and y are usually pixels."""
    found: list[Position] = []
    reasons = []
    for on_sky in (True, False):
        try:
            found += positions_of(settings, [source], [""], on_sky)
        except UsageError as error:
            if settings.inputs[0].position_options() and on_sky:
                raise
            reasons.append(str(error))
    if not found:
        # The rest of the message lists the columns.
        notes.append(reasons[0].removeprefix(f"{source.name}: ").partition(" Its columns are")[0])
        return None
    has_angles = isinstance(found[0], SkyColumns) and not isinstance(found[0].position, str)
    return found[0] if has_angles else found[-1]


def _frame_of(position: Position | None) -> str | None:
    if not isinstance(position, SkyColumns) or position.body == "ground" or position.crs:
        return None
    if position.galactic or position.frame:
        return position.frame or "galactic"
    return "ICRS" if position.body == "sky" else None


def _crs_of(position: Position | None) -> str | None:
    system = getattr(position, "map_crs", None) or getattr(position, "crs", None)
    return crs.name(system) if system else None


def _lines(info: Info) -> Iterator[str]:
    facts = [("input", info.name), ("format", info.format)]
    if info.files > 1:
        facts[-1] = ("format", f"{info.format}, in {count_of(info.files, 'file')}")
    if info.tables:
        labels = (f"{number} ({name})" if name else str(number) for number, name in enumerate(info.tables, 1))
        facts.append(("tables", ", ".join(labels)))
    if info.rows is not None:
        facts.append(("rows", f"{info.rows:,}"))
    else:
        facts.append(("rows", f"about {info.estimated_rows:,}" if info.estimated_rows else "not counted"))
    facts.append(("position", info.position or "none found"))
    facts += [(label, text) for label, text in (("frame", info.frame), ("crs", info.crs)) if text]
    facts += [("note", note) for note in info.notes]
    yield from _aligned(facts)
    yield ""
    yield from _aligned([("column", "type", "unit", "description"), *map(_column_facts, info.schema)])
    if len(info.first_rows):
        columns = [[field.name, *_printed(info.first_rows[field.name], field)] for field in info.schema]
        for panel in _panels(columns):
            yield ""
            yield from _aligned(list(zip(*panel, strict=True)))


def _panels(columns: list[list[str]]) -> list[list[list[str]]]:
    """The columns in runs that each fit across a terminal."""
    panels: list[list[list[str]]] = []
    free_width = 0
    for cells in columns:
        width = max(map(len, cells)) + len(_GAP)
        if width > free_width:
            panels.append([])
            free_width = _PANEL_WIDTH
        panels[-1].append(cells)
        free_width -= width
    return panels


def _column_facts(field: pa.Field) -> tuple[str, ...]:
    kind = "geometry" if tag(field, GEOMETRY) else str(field.type).replace("large_", "")
    return field.name, kind, tag(field, UNIT) or "", _cut(tag(field, DESCRIPTION) or "", _WIDEST_DESCRIPTION)


def _printed(column: pa.ChunkedArray, field: pa.Field) -> list[str]:
    """The values as they would be in a text result."""
    lines = text_writer.lines([text_writer.printable(arrays.whole(column), field)], "\t").to_pylist()
    return [_cut(line[:-1].decode(errors="replace"), _WIDEST_VALUE) for line in lines]


def _cut(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 3]}..."


def _aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Lines with the cells in columns. A file's control characters must not reach the terminal."""
    cells = [[cell if cell.isprintable() else repr(cell)[1:-1] for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        yield _GAP.join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
