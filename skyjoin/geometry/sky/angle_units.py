"""The units of the columns that hold an angle, or its minutes and seconds such as `RAm` and `RAds`."""

import re
import warnings
from typing import NamedTuple

import pyarrow as pa

from skyjoin import angles
from skyjoin.errors import UsageError
from skyjoin.io.columns import names as column_names
from skyjoin.io.columns.tags import ROLE, UNIT, tag

_SEXAGESIMAL_UNITS = dict.fromkeys(("h:m:s", "hms", "hh:mm:ss"), "hour") | dict.fromkeys(
    ("d:m:s", "dms", "dd:mm:ss"), "deg"
)
_UNIT_ENDING = re.compile(r"(?i).+_(?:(hour|hrs|radian)s?|h|hr|rad)(_\d+)*")
# In CDS's names, `RAds` is in tenths of a second, and `DEcm` in hundredths of a minute.
_PART_NAME = re.compile(r"(?i)(?:ra|dec?)[_ ]?(?P<prefix>[dcm]?)(?P<part>[ms])(?:\d{4})?(?:_\w+)?")
_PER_PREFIX = {"": 1, "d": 10, "c": 100, "m": 1000}
_PER_WHOLE = {"m": 60, "s": 3600}
_PLAIN_TIMES = dict.fromkeys(("m", "min", "minute", "minutes", "mm"), 60) | dict.fromkeys(
    ("s", "sec", "second", "seconds", "ss"), 3600
)


class AngleInput(NamedTuple):
    """The input whose columns are read."""

    name: str
    digit: str
    is_stated: bool
    """Whether `--ra-unit` was given, which settles what would be refused."""


def _written_unit(field: pa.Field) -> str | None:
    return (tag(field, UNIT) or "").strip('"- ') or column_names.unit_in_name(field.name)


def declared(field: pa.Field, reading: AngleInput) -> str | None:
    """The unit of angle that the file gives a column, in its metadata or in brackets after its name."""
    unit = _written_unit(field)
    unit = _SEXAGESIMAL_UNITS.get((unit or "").lower(), unit)
    if unit in ("15 deg", "15deg"):
        # VOTable's units have no hour angle, which astropy therefore writes so.
        return "hour"
    if not unit or (angles.units_per_degree(unit) and not angles.is_length(unit)):
        return unit
    is_mere_remark = unit == column_names.unit_in_name(field.name) and not angles.is_length(unit)
    if reading.is_stated or is_mere_remark:
        return None
    raise UsageError(
        f"{reading.name}: {field.name!r} is in {unit!r}, which is no angle. Give --ra-unit{reading.digit}."
    )


def in_ending(field: pa.Field, reading: AngleInput) -> str | None:
    """`ra_hours` says its unit. `ra_h` and `ra_rad` may as well be of the H band, or of radio sources."""
    ending = _UNIT_ENDING.fullmatch(field.name)
    if not ending or reading.is_stated or tag(field, ROLE):
        return None
    if not ending[1]:
        raise UsageError(
            f"{reading.name}: the name {field.name!r} leaves its unit in doubt. "
            f"Give --ra-unit{reading.digit} deg, hour or rad."
        )
    return "rad" if ending[1].lower() == "radian" else "hour"


def per_whole(field: pa.Field, place: int, whole_unit: str, reading: AngleInput) -> float:
    """How many of a part make one hour or degree. `place` is 1 for minutes and 2 for seconds.

    A declared unit decides, then the name, and then the place.
    """
    named = _PART_NAME.fullmatch(field.name)
    usual = _PER_WHOLE[named["part"].lower()] * _PER_PREFIX[named["prefix"].lower()] if named else 60**place
    unit = _written_unit(field)
    if not unit:
        return usual
    # Catalogs write `s` for the seconds of a declination too.
    if per_hour := _PLAIN_TIMES.get(unit.lower()) or _count_in(unit, "h"):
        return per_hour
    per_degree = None if angles.is_length(unit) else angles.units_per_degree(unit) or _count_in(unit, "deg")
    if per_degree and angles.units_per_degree(whole_unit) == 1:
        return per_degree
    if reading.is_stated:
        return usual
    raise UsageError(
        f"{reading.name}: {field.name!r} is in {unit!r}, which is no part of an angle in {whole_unit}. "
        f"To take it for ordinary minutes or seconds, give --ra-unit{reading.digit} hour or deg."
    )


def _count_in(unit: str, whole: str) -> float | None:
    """How many of a unit such as `0.1 s` make an `h` or a `deg`. None if it measures something else."""
    from astropy import units

    for dialect in ("generic", "cds"):
        with warnings.catch_warnings(action="ignore"):
            try:
                return round(float(units.Unit(whole).to(units.Unit(unit, format=dialect))), 6)
            except (ValueError, TypeError, units.UnitsError):
                continue
    return None
