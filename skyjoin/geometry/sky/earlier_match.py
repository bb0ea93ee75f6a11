"""Checking a result's unit and frame against its own pairs.

A text file does not record that a side was in hours or in FK4. But its rows hold both sides of each pair,
which are as far apart as the match found only if they are read as the match read them.
"""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from joiner import sphere
from skyjoin.errors import UsageError
from skyjoin.geometry import first_side, peek
from skyjoin.geometry.sky.columns import Measure, SkyColumns
from skyjoin.geometry.sky.finder import Finder
from skyjoin.geometry.sky.geometry import Sky
from skyjoin.io.columns import match_results
from skyjoin.io.columns import names as column_names
from skyjoin.settings import InputSettings, flag_of

_UNITS, _FRAMES = ("hour", "rad", "deg"), ("galactic", "fk4", "ecliptic")
# Proper motions and rounding leave some misfit, so another reading must be far better.
_LEAST_IMPROVEMENT = 100
_EXACT_DEG = 1e-7
# Another frame would explain no smaller misfit, and trying one is slow.
_LEAST_SHIFT_OF_FRAME_DEG = 0.01


def check_reading(finder: Finder, position: SkyColumns) -> None:
    """Refuse a match's result whose first rows show that `position` is in another unit or frame."""
    source, given = finder.source, finder.given
    if source.placed_by or isinstance(position.position, str) or position.body == "ground":
        return
    if not first_side.is_result(source) or not (partner := _partner_of(finder, position)):
        return
    misfit_deg = _misfit_deg(finder, partner)
    if not _EXACT_DEG < misfit_deg < np.inf:
        return
    readings = []
    if not given.ra_unit:
        readings += [("ra_unit", unit) for unit in _UNITS]
    if not given.frame and misfit_deg > _LEAST_SHIFT_OF_FRAME_DEG:
        readings += [("frame", frame) for frame in _FRAMES]
    columns = _options_naming(*position.position)
    for option, value in readings:
        own = _with_options(finder, columns | {option: value})
        # An option with no number was for both sides.
        partners = (partner, _with_options(partner, {option: value}))
        if min(_misfit_deg(own, other) for other in partners) * _LEAST_IMPROVEMENT < misfit_deg:
            raise _refusal(finder, partner, columns, option, value)


def _partner_of(finder: Finder, position: SkyColumns) -> Finder | None:
    """The last other RA and Dec, which go with the last separation."""
    others = [name for name in finder.source.schema.names if name not in position.names]
    last = {role: name for name in others for role in column_names.roles_named([name])}
    if "ra" not in last or "dec" not in last:
        return None
    return finder._replace(given=InputSettings(ra=last["ra"], dec=last["dec"]))


def _options_naming(ra: Measure, dec: Measure) -> dict[str, str]:
    if ra.half is not None:
        return {"position": ra.column}
    return {"ra": ",".join(ra.names), "dec": ",".join(dec.names)}


def _with_options(finder: Finder, options: dict[str, Any]) -> Finder:
    return finder._replace(given=replace(finder.given, **options))


def _misfit_deg(own: Finder, partner: Finder) -> float:
    """How far the first pairs typically are from their stated separations. Infinite if none can be read.

    Where the result has no separations, its pairs are taken to coincide.
    """
    separation = match_results.last_separation_arcsec(own.source.schema)
    with suppress(UsageError), np.errstate(invalid="ignore"):
        sides = [own.position(), partner.position()]
        names = [*sides[0].names, *sides[1].names, *filter(None, [separation])]
        block = peek.first_block(own.source, list(dict.fromkeys(names)))
        if block is None:
            return np.inf
        sky = Sky(sides)
        apart_deg = sphere.separation_deg(*sky.as_points(0, block), *sky.as_points(1, block))
        stated_deg = block.floats(separation)[0] / 3600 if separation else 0
        misfits = np.abs(apart_deg - stated_deg)
        if np.isfinite(misfits).any():
            return float(np.median(misfits[np.isfinite(misfits)]))
    return np.inf


def _refusal(finder: Finder, partner: Finder, columns: dict[str, str], option: str, value: str) -> UsageError:
    def flag(name: str) -> str:
        return flag_of(name + finder.digit)

    naming = " ".join(f"{flag(name)} {column!r}" for name, column in columns.items())
    as_read = f"{flag('frame')} 'icrs'" if option == "frame" else f"another {flag(option)}"
    return UsageError(
        f"{finder.source.name} is a match's result, and the pairs that it makes with {partner.given.ra} and "
        f"{partner.given.dec} fit only if its position is read with {flag(option)} {value!r}. "
        f"Give {naming} {flag(option)} {value!r}. If that is not so, give {as_read}."
    )
