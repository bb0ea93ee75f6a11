"""A column of a result: where its values come from, and its type and tags."""

from collections.abc import Iterable, Mapping, Sequence

import msgspec
import pyarrow as pa

from skyjoin import angles, arrays
from skyjoin.engine.plan import Plan
from skyjoin.engine.shuffle.messaging import SIDE_KINDS
from skyjoin.geometry.choice import Position
from skyjoin.geometry.no_position import NoColumns
from skyjoin.geometry.sky.columns import SkyColumns
from skyjoin.io.columns import annotations, held_shapes
from skyjoin.io.columns.tags import (
    CRS,
    DECIMAL,
    EDGES,
    FRAME,
    GEOMETRY,
    HELD,
    ORIENTATION,
    ROLE,
    STRAIGHT,
    UNIT,
    tag,
    tagged,
)
from skyjoin.results.formulas import Formula

ADDED, COMPUTED, POINT, ROW_NUMBER = "added", "computed", "point", "row number"
TYPES = {"double": pa.float64(), "integer": pa.int64(), "shape": pa.large_binary()}


class OutputColumn(msgspec.Struct, frozen=True, array_like=True):
    """A column that is written, or that a formula reads."""

    name: str
    origin: str
    """The kind of its side, such as `left`, or one of the four words above."""
    field: str = ""
    """Its name in that side's input, or in a batch of results. Of a point or row number, its side."""
    unit: str | None = None
    kind: str = "double"
    """Of an added column: one of `TYPES`. Computed shapes have `shape`, once their type is known."""
    formula: Formula | None = None
    """Of a computed column."""
    declared: bytes | None = None
    """Its Arrow field, where neither an input nor `kind` tells that."""
    stands_for: str | None = None
    """Of a row number that is written in place of a shape that the caller holds: that side's column."""
    synonym: str | None = None
    """Another name that options may use for it, as `geometry` is for a GeoPackage's `geom`."""

    def named(self, name: str) -> "OutputColumn":
        return msgspec.structs.replace(self, name=name, synonym=None)

    def declaring(self, field: pa.Field) -> "OutputColumn":
        return msgspec.structs.replace(self, declared=pa.schema([field]).serialize().to_pybytes())


def by_name(columns: Sequence[OutputColumn]) -> dict[str, OutputColumn]:
    """The columns under their names, and then under those of their synonyms that are free."""
    known = {column.name: column for column in columns}
    for column in columns:
        if column.synonym:
            known.setdefault(column.synonym, column.named(column.synonym))
    return known


def column_for(name: str, formula: Formula, known: Mapping[str, OutputColumn]) -> OutputColumn:
    """The column that a formula gives. One that only names another column is that one, with all its tags."""
    if bare := formula.bare_input:
        return known[bare].named(name)
    return OutputColumn(name, COMPUTED, formula=formula)


def inputs_of(
    formulas: Iterable[Formula | None], known: Mapping[str, OutputColumn]
) -> tuple[OutputColumn, ...]:
    """The columns that the formulas read, directly or through computed columns."""
    found: dict[str, OutputColumn] = {}
    pending = list(formulas)
    for formula in pending:
        for name in formula.inputs if formula else ():
            if name not in found:
                found[name] = known[name]
                pending.append(known[name].formula)
    return tuple(found.values())


def field_of(plan: Plan, column: OutputColumn) -> pa.Field:
    """The column's type and tags as formulas see them."""
    if column.declared:
        return arrays.schema_from(column.declared).field(0)
    if column.origin in SIDE_KINDS:
        return plan.sources[plan.sides[SIDE_KINDS.index(column.origin)].source].schema.field(column.field)
    if column.origin == POINT:
        return _of_shapes(column.name, _crs_of(plan, SIDE_KINDS.index(column.field)))
    if column.kind == "shape":
        return _of_shapes(column.name, _compared_crs(plan))
    return tagged(pa.field(column.name, TYPES[column.kind]), UNIT, column.unit)


def _compared_crs(plan: Plan) -> str | None:
    systems = (side.position.to_crs or side.position.crs for side in plan.sides)
    return next(filter(None, systems), None)


def _crs_of(plan: Plan, side: int) -> str | None:
    """Positions that declare no CRS were compared as they are, and so are in the CRS of the comparison."""
    own = plan.sides[side].position
    if isinstance(own, SkyColumns) and own.map_crs:
        return own.map_crs
    return own.crs or _compared_crs(plan)


def _of_shapes(name: str, system: str | None) -> pa.Field:
    return tagged(tagged(pa.field(name, pa.large_binary()), GEOMETRY, "wkb"), CRS, system)


def written_field(plan: Plan, column: OutputColumn) -> pa.Field:
    """The column as the result has it. Shapes that were joined are marked as a geometry."""
    if column.stands_for is not None:
        shapes = written_field(plan, OutputColumn(column.name, column.field, column.stands_for))
        key = held_shapes.key_of(SIDE_KINDS.index(column.field), column.stands_for)
        return tagged(shapes.with_type(TYPES[column.kind]), HELD, key)
    field = field_of(plan, column).with_name(column.name)
    if column.origin in SIDE_KINDS:
        side = SIDE_KINDS.index(column.origin)
        position = plan.sides[side].position
        field = _as_matched(field, column.field, side, position)
        stays_geometry = not position.names and tag(field, ROLE) == "geometry"
        field = tagged(tagged(field, ROLE, "geometry" if stays_geometry else None), DECIMAL, None)
        if side == 0 and len(plan.sides) > 1 and column.name.startswith(column.field):
            field = _marked_as_position(field, column.field, position)
        if position.position == column.field:
            is_binary = field.type in (pa.binary(), pa.large_binary())
            encoding = tag(field, GEOMETRY) or ("wkb" if is_binary else "text")
            field = tagged(
                tagged(tagged(field, GEOMETRY, encoding), ROLE, "geometry"), CRS, _crs_of(plan, side)
            )
            field = _with_chosen_edges(field, position)
    # Few formats have a type for a column of nothing.
    return field.with_type(pa.large_string()) if pa.types.is_null(field.type) else field


def _as_matched(field: pa.Field, input_name: str, side: int, position: Position) -> pa.Field:
    """Tag an angle with the frame that it was read in. A result's main position is its first side's."""
    is_position = input_name in position.names
    is_passed_over = bool(position.names) and not is_position and tag(field, ROLE) in ("ra", "dec")
    if side > 0 or is_passed_over:
        field = annotations.not_main(field)
    if is_position and isinstance(position, SkyColumns) and not isinstance(position.position, str):
        field = tagged(field, FRAME, "galactic" if position.galactic else position.frame)
    return field


def _marked_as_position(field: pa.Field, input_name: str, position: Position) -> pa.Field:
    """Mark the first side's RA and Dec, so that the next match finds them whatever their names and units."""
    if not isinstance(position, SkyColumns) or isinstance(position.position, str):
        return field
    names = [angle.column for angle in position.position]
    if input_name not in names or not all(angle.is_plain for angle in position.position):
        return field
    place = names.index(input_name)
    angle = position.position[place]
    if angle.per_degree != 1 and not tag(field, UNIT):
        in_hours = angle.per_degree == angles.units_per_degree("hourangle")
        field = tagged(field, UNIT, "hourangle" if in_hours else angle.unit)
    is_icrs = position.body == "sky" and not (position.galactic or position.frame)
    return tagged(field, ROLE, ("ra", "dec")[place]) if is_icrs else field


def _with_chosen_edges(field: pa.Field, position: Position) -> pa.Field:
    """Record `--edges` on a column of shapes, so that the result is read as the input was matched."""
    if isinstance(position, NoColumns) or not position.edges.are_chosen:
        return field
    if position.edges.are_straight:
        return tagged(tagged(field, EDGES, None), STRAIGHT, None if tag(field, CRS) else "edges")
    # With curved edges, an orientation would say which side of a ring is inside.
    orientation = tag(field, ORIENTATION) if position.edges.are_oriented else None
    return tagged(tagged(tagged(field, EDGES, "spherical"), STRAIGHT, None), ORIENTATION, orientation)


def schema_of(plan: Plan, columns: Sequence[OutputColumn]) -> pa.Schema:
    """The result's columns. A shape that the run has made is its geometry, in place of the joined ones.

    Of several, it is the one that is named `geometry`, or else the first.
    """
    fields = [written_field(plan, column) for column in columns]
    made = [column.name for column in columns if column.kind == "shape"]
    if made:
        primary = "geometry" if "geometry" in made else made[0]
        for place, field in enumerate(fields):
            if tag(field, GEOMETRY):
                fields[place] = tagged(field, ROLE, "geometry" if field.name == primary else None)
    return pa.schema(fields)
