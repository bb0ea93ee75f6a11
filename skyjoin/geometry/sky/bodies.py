"""Whether positions are on the sky or on the ground, and so which units a size may have."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import pyarrow as pa

from skyjoin import angles
from skyjoin.errors import UsageError
from skyjoin.io.columns import crs
from skyjoin.io.columns import names as column_names
from skyjoin.io.columns.tags import AXIS, BODY, tag
from skyjoin.settings import InputSettings, Settings, flag_of

Body = Literal["sky", "ground", "unknown"]
"""The ground is the Earth's unless a CRS names another planet. Undeclared shapes may be on either."""
_BODIES: dict[str | None, Body] = {"sky": "sky", "ground": "ground", "unknown": "unknown"}


class Site(NamedTuple):
    """Where one input's positions are."""

    name: str
    body: Body
    crs: str | None
    lon_lat_advice: str
    """How the user can say that they are on the Earth."""


def declared_by(field: pa.Field) -> Body | None:
    """What a column of longitudes or right ascensions says by its tags or its name, if anything."""
    if stored := _BODIES.get(tag(field, BODY)):
        return stored
    if axis := tag(field, AXIS):
        return "ground" if axis.startswith("ground") else "sky"
    if column_names.is_usual("lon", field.name):
        return "ground"
    return "sky" if column_names.is_usual("ra", field.name) else None


def radius_m(sites: Sequence[Site]) -> float:
    return crs.radius_m(next((site.crs for site in sites if site.crs), None))


def size_deg(text: str, option: str, sites: Sequence[Site]) -> float:
    """Read a radius or a margin, unless its unit has two meanings for these inputs."""
    size = angles.parse_angle(text, option, radius_m(sites))
    on_ground = next((site for site in sites if site.body == "ground"), None)
    if on_ground and size.degrees and not size.has_unit:
        raise UsageError(
            f"{option} {text} needs a unit, since {on_ground.name} has longitudes and latitudes. "
            f"Give {option} {text}m for metres, or {option} {text}arcsec for an angle."
        )
    if size.in_metres:
        refuse_length_on_sky(f"{option} {text}", sites)
    return size.degrees


def refuse_length_on_sky(subject: str, sites: Sequence[Site]) -> None:
    if on_sky := next((site for site in sites if site.body == "sky"), None):
        raise UsageError(
            f"{subject} is a length, and {on_sky.name} has positions on the sky. For minutes of arc, write "
            f"arcmin. If the positions are on the Earth, {on_sky.lon_lat_advice}."
        )


def refuse_length_off_earth(subject: str, sites: Sequence[Site]) -> None:
    """Of all the sizes, only a radius and a margin are scaled to another planet."""
    refuse_length_on_sky(subject, sites)
    if radius_m(sites) != angles.EARTH_RADIUS_M:
        raise UsageError(f"{subject} is a length, and the positions are not on the Earth. Give an angle.")


def check_sizes(
    settings: Settings, sites: Sequence[Site], column_lists: Sequence[Sequence[str]], digits: Sequence[str]
) -> None:
    """Refuse any size among the options that is a bare number on the ground, or a length on the sky."""
    has_redshift = any(given.redshift for given in settings.inputs)
    if settings.radius is not None and not has_redshift:
        size_deg(settings.radius, "--radius", sites)
    sizes = [("--control", settings.control)] if settings.control else []
    for given, columns, digit in zip(settings.inputs, column_lists, digits, strict=False):
        for name, text in _sizes_of(given):
            if text not in columns and angles.is_angle(text):
                own_digit = digit if name + digit in settings.numbered else ""
                sizes.append((flag_of(name) + own_digit, text))
    for option, text in sizes:
        size_deg(text, option, sites)
        if angles.parse_angle(text, option).in_metres:
            refuse_length_off_earth(f"{option} {text}", sites)


def _sizes_of(given: InputSettings) -> list[tuple[str, str]]:
    """Each option's name and a value of it. A third value is a position angle or a correlation."""
    sizes = [(name, text) for name in ("err", "shift") if (text := getattr(given, name))]
    for name in ("err_ellipse", "err_radec", "semiaxes"):
        sizes += [(name, text) for text in (getattr(given, name) or ())[:2]]
    return sizes
