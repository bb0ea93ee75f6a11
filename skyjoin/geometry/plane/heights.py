"""The column of `--z`, and what brings its values to the unit of x and y."""

from msgspec.structs import replace

from skyjoin.errors import UsageError
from skyjoin.geometry import peek
from skyjoin.geometry.plane.columns import Height, PlaneColumns
from skyjoin.io.columns import crs
from skyjoin.io.columns import names as column_names
from skyjoin.io.columns.tags import UNIT, tag
from skyjoin.io.sources.source import Source
from skyjoin.settings import lengths


def with_height(columns: PlaneColumns, source: Source, given: str | None, digit: str) -> PlaneColumns:
    """A side's position with the third coordinate that `given` names, as `COLUMN[:UNIT]`."""
    option = f"--z{digit}"
    if given is None:
        raise UsageError(f"A distance in three dimensions needs a z on both sides. Give {option} COLUMN.")
    if columns.on_globe:
        raise UsageError(
            f"--z needs straight axes, and {source.name} is compared as longitudes and latitudes. Give "
            "--to-crs with a local projection, such as a UTM zone, or --planar to take them as plain numbers."
        )
    if isinstance(columns.position, str) and not peek.shows_only_points(source, columns.position):
        raise UsageError(f"--z is for points, and {source.name} has other shapes.")
    name, colon, unit = given.rpartition(":")
    if not colon or given in source.schema.names:
        name, unit = given, ""
    column = column_names.named(name, source.numbered_names, option, source.name)
    field = column_names.holding_numbers(column, source.schema, source.name)
    declared_xy = (
        None if isinstance(columns.position, str) else tag(source.schema.field(columns.names[0]), UNIT)
    )
    scale = _scale(columns, declared_xy, unit, tag(field, UNIT), f"{option} {column}")
    return replace(columns, height=Height(column, scale), points_only=True)


def _scale(
    columns: PlaneColumns, declared_xy: str | None, given_unit: str, declared_z: str | None, subject: str
) -> float:
    """How many units of x and y one unit of z is. A z with no unit is in that of its file's x and y."""
    system, z_unit = columns.compared_crs, given_unit or declared_z
    xy_m = crs.metres_per_unit(system) if system else _metres_in(declared_xy)
    if z_unit is None:
        if not (columns.crs and columns.to_crs):
            return 1.0
        # Heights beside longitudes and latitudes are in metres.
        z_m = 1.0 if crs.is_geographic(columns.crs) else crs.metres_per_unit(columns.crs)
        if z_m == xy_m:
            return 1.0
        raise UsageError(
            f"{subject} needs a unit, since x and y change theirs. Write {subject}:m or {subject}:ft."
        )
    z_m = _metres_in(z_unit)
    if z_m and xy_m:
        return z_m / xy_m
    is_all_that_is_known = not (given_unit or declared_xy or xy_m)
    if z_unit == declared_xy or is_all_that_is_known:
        return 1.0
    raise UsageError(
        f"{subject} is in {z_unit!r}, which cannot be converted to the unit of x and y. Say which system "
        "they are in with --crs, or give all three in one unit."
    )


def _metres_in(unit: str | None) -> float | None:
    try:
        return lengths.parse(f"1 {unit or ''}").unit_m
    except ValueError:
        return None
