"""The units of the columns that hold an angle's minutes and seconds, such as `RAm`, `RAs` and `RAds`."""

import re
import warnings

import pyarrow as pa

from skyjoin import angles
from skyjoin.errors import UsageError
from skyjoin.io.columns import names as column_names
from skyjoin.io.columns.tags import UNIT, tag

# In CDS's names, `RAds` is in tenths of a second, and `DEcm` in hundredths of a minute.
_NAME = re.compile(r"(?i)(?:ra|dec?)[_ ]?(?P<prefix>[dcm]?)(?P<part>[ms])(?:\d{4}|_\d)*")
_PER_PREFIX = {"": 1, "d": 10, "c": 100, "m": 1000}
_PER_WHOLE = {"m": 60, "s": 3600}
_PLAIN_TIMES = dict.fromkeys(("m", "min", "minute", "minutes", "mm"), 60) | dict.fromkeys(
    ("s", "sec", "second", "seconds", "ss"), 3600
)


def per_whole(field: pa.Field, place: int, whole_unit: str, is_stated: bool, subject: str) -> float:
    """How many of a part make one hour or degree. `place` is 1 for minutes and 2 for seconds.

    A declared unit decides, then the name, and then the place. `is_stated` if `--ra-unit` was given.
    """
    named = _NAME.fullmatch(field.name)
    usual = _PER_WHOLE[named["part"].lower()] * _PER_PREFIX[named["prefix"].lower()] if named else 60**place
    unit = (tag(field, UNIT) or "").strip('"- ') or column_names.unit_in_name(field.name)
    if not unit:
        return usual
    # Catalogs write `s` for the seconds of a declination too.
    if per_hour := _PLAIN_TIMES.get(unit.lower()) or _count_in(unit, "h"):
        return per_hour
    per_degree = None if angles.is_length(unit) else angles.units_per_degree(unit) or _count_in(unit, "deg")
    if per_degree and angles.units_per_degree(whole_unit) == 1:
        return per_degree
    if is_stated:
        return usual
    raise UsageError(
        f"{subject}: {field.name!r} is in {unit!r}, which is no part of an angle in {whole_unit}. "
        "To take it for ordinary minutes or seconds, give --ra-unit hour or deg."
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
