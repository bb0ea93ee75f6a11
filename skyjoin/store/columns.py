"""The columns of an imported table: which hold its position and time, and what an append may change."""

from dataclasses import replace
from typing import Any

import pyarrow as pa

from skyjoin import arrays
from skyjoin.errors import InputError, UsageError
from skyjoin.geometry.sky import earlier_match
from skyjoin.geometry.sky import finder as sky_finder
from skyjoin.geometry.sky.bodies import Body, Site
from skyjoin.geometry.sky.columns import SkyColumns
from skyjoin.geometry.sky.finder import Finder
from skyjoin.io.columns import crs
from skyjoin.io.columns import names as column_names
from skyjoin.io.columns.tags import AXIS, BODY, CRS, DECIMAL, ROLE, UNIT, tag, tagged
from skyjoin.io.sources.source import Source
from skyjoin.settings import InputSettings, Settings
from skyjoin.store.layout.manifest import ADDED_DEC, ADDED_RA, Table, serialized
from skyjoin.tables.tiled import ID, KEY

_ADDED = (ADDED_RA, ADDED_DEC)


def position_in(source: Source, settings: Settings, old: Table | None) -> SkyColumns | None:
    """None if the user wants none, or if neither options nor column names tell of one."""
    given = settings.inputs[0]
    if old:
        if (settings.no_position and old.position) or (given.position_options() and not old.position):
            raise UsageError(f"An append cannot change whether {old.name} has positions. Use --replace.")
        options = ("lon", "lat") if {"lon", "lat"} & set(old.position_options) else ("ra", "dec")
        plain = dict(zip(options, old.position or (), strict=False)) if old.position != _ADDED else {}
        earlier: dict[str, Any] = old.position_options | plain
        given = given if given.position_options() else replace(given, **earlier)
    if settings.no_position and given.position_options():
        raise UsageError("--no-position goes with no option that names a position.")
    if not (
        old.position
        if old
        else not settings.no_position and (given.position_options() or _hints_at_position(source))
    ):
        return None
    finder = Finder(source, given, "")
    try:
        [position] = sky_finder.resolve([finder])
    except UsageError as error:
        advice = "" if old else " To store no positions, give --no-position."
        raise UsageError(f"{error}{advice}") from None
    earlier_match.check_reading(finder, position)
    return position


def _hints_at_position(source: Source) -> bool:
    names, roles = source.schema.names, ("ra", "dec", "lon", "lat", "glon", "geometry")
    if any(column_names.fields_after(name, names) for name in names):
        return True
    try:
        return any(column_names.usual(role, source.schema, "", source.name) for role in roles)
    except UsageError:
        # There are several, as in a match's result. The finder chooses among them, or refuses.
        return True


def sites_of(table_source: Source) -> list[Site]:
    """Where a stored table's positions are, if it has any."""
    return [Finder(table_source, InputSettings(), "").site()] if table_source.placed_by else []


def evident_position(source: Source) -> SkyColumns | None:
    """The position, if the columns leave no doubt of it with no help from options."""
    try:
        return sky_finder.resolve([Finder(source, InputSettings(), "")])[0]
    except UsageError:
        return None


def with_columns(table: Table, source: Source, position: SkyColumns | None, time: str | None) -> Table:
    """A new table for the source, whose text columns have their types by now."""
    fields = [one if arrays.is_text(one.type) else tagged(one, DECIMAL, None) for one in _own_fields(source)]
    names = [field.name for field in fields]
    degrees = position and (_plain_degrees(source, position) or _ADDED)
    if taken := [name for name in names if name in (ID, *_ADDED)]:
        raise UsageError(f"{source.name}: the store needs the column name {taken[0]!r}. Rename that column.")
    if degrees == _ADDED:
        fields += [tagged(pa.field(name, pa.float64()), UNIT, "deg") for name in _ADDED]
    roles = dict(zip(degrees or (), ("ra", "dec"), strict=False))
    fields = [
        field if tag(field, ROLE) == "geometry" else tagged(field, ROLE, roles.get(field.name))
        for field in fields
    ]
    if position:
        fields = [with_site(field, position.body, position.crs) for field in fields]
    time = time and column_names.named(time, names, "--time", source.name)
    _check_time(source, time)
    schema = pa.schema([(KEY, pa.int64()), (ID, pa.int64()), *fields])
    return table.but(arrow_schema=serialized(schema), position=degrees, time=time)


def with_site(field: pa.Field, body: Body, system: str | None) -> pa.Field:
    """A column of the table's position remembers what it is on, since a later radius may be a length."""
    angle = {"ra": "lon", "dec": "lat"}.get(tag(field, ROLE) or "")
    if angle is None:
        return field
    if body == "ground":
        field = tagged(field, AXIS, f"ground {angle}")
    return tagged(tagged(field, BODY, body), CRS, system) if angle == "lon" else field


def widened(table: Table, source: Source, position: SkyColumns | None) -> Table:
    """The table with types that hold the source's values too."""
    old, new = table.schema, {field.name: field for field in _own_fields(source)}
    if odd := sorted(set(new) ^ {field.name for field in table.columns}):
        raise InputError(
            f"{source.name} and the table {table.name} differ in the column {odd[0]!r}. "
            "An append needs the same columns."
        )
    if position and table.position not in (_ADDED, _plain_degrees(source, position)):
        assert table.position
        raise InputError(
            f"{source.name} must have degrees in {' and '.join(table.position)}, as the table has."
        )
    system = tag(old.field(table.position[0]), CRS) if table.position else None
    if position and position.crs and system and not crs.same(position.crs, system):
        raise InputError(
            f"{source.name} is in {crs.name(position.crs)}, and the table {table.name} is in "
            f"{crs.name(system)}. Convert the file first."
        )
    _check_time(source, table.time)
    fields = [_unified(field, new.get(field.name, field), source.name) for field in old]
    return table if pa.schema(fields) == old else table.but(arrow_schema=serialized(pa.schema(fields)))


def _unified(ours: pa.Field, theirs: pa.Field, name: str) -> pa.Field:
    units = [tag(field, UNIT) for field in (ours, theirs)]
    if all(units) and units[0] != units[1]:
        raise InputError(f"{name}: {ours.name!r} is in {units[1]}, and in the table it is in {units[0]}.")
    try:
        kind = pa.unify_schemas([pa.schema([ours]), pa.schema([theirs])], promote_options="permissive").types[
            0
        ]
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        raise InputError(
            f"{name}: {ours.name!r} is of type {theirs.type}, and in the table of type {ours.type}. "
            "Correct the file, or import all the files together with --replace."
        ) from None
    return ours.with_type(kind)


def _own_fields(source: Source) -> list[pa.Field]:
    """A HATS catalog brings its own keys, which are made anew."""
    return [field for field in source.schema if field.name != KEY]


def _check_time(source: Source, time: str | None) -> None:
    if time and not takes_numbers(source.schema.field(time).type):
        raise UsageError(f"--time: {time!r} must hold numbers, such as MJD.")


def takes_numbers(kind: pa.DataType) -> bool:
    """A column with no values yet has the null type."""
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_null(kind))


def _plain_degrees(source: Source, position: SkyColumns) -> tuple[str, str] | None:
    """The position's own columns, if another tool can take them as they are."""
    if isinstance(position.position, str) or position.galactic or position.frame:
        return None
    ra, dec = position.position
    if not (ra.is_plain and dec.is_plain):
        return None
    kinds = [source.schema.field(angle.column).type for angle in (ra, dec)]
    are_numbers = all(map(takes_numbers, kinds))
    return (ra.column, dec.column) if are_numbers and ra.per_degree == dec.per_degree == 1 else None
