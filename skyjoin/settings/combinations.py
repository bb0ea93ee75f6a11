"""Refusing options that other options would leave with no effect. None of this needs an input."""

from collections.abc import Iterable

from skyjoin.errors import UsageError
from skyjoin.settings import DIGITS, InputSettings, Settings, flag_of

SKY_POSITION = ("ra", "dec", "lon", "lat", "position", "frame", "ra_unit", "in_", "redshift", "cosmology")
"""The options that only a position on the sky has a use for."""
PLANE_POSITION = ("x", "y", "z", "crs", "to_crs", "planar")


def first_given(settings: Settings, names: Iterable[str]) -> str | None:
    """The flag of the first of these options that does not have its default."""
    for name in names:
        holders = settings.inputs if hasattr(InputSettings, name) else [settings]
        for holder in holders:
            value, default = getattr(holder, name), getattr(type(holder), name)
            if value is not None and (default is None or value != default):
                return flag_of(name)
    return None


def refuse_unused(settings: Settings) -> None:
    """Raise a `UsageError` for an option that the command would ignore."""
    on_sky, on_plane = first_given(settings, SKY_POSITION), first_given(settings, PLANE_POSITION)
    if settings.command == "group" and settings.radius and not settings.distance and on_plane:
        raise UsageError(
            f"{on_plane} is for groups on the plane, and --radius groups on the sky. Give --distance "
            f"instead, or leave out {on_plane}."
        )
    # On the plane, --lon and --lat name points too.
    only_on_sky = first_given(settings, (name for name in SKY_POSITION if name not in ("lon", "lat")))
    if settings.command == "group" and settings.distance and not settings.radius and only_on_sky:
        raise UsageError(
            f"{only_on_sky} is for groups on the sky, and --distance groups on the plane. Give --radius "
            f"instead, or leave out {only_on_sky}. On the plane, --x and --y name the columns of points."
        )
    if settings.command == "select" and first_given(settings, ["to_crs", "planar", "edges"]):
        on_sky, on_plane = only_on_sky, on_plane or "--edges"
    if settings.command == "select" and on_sky and on_plane:
        raise UsageError(
            f"{on_sky} takes positions on the sky, and {on_plane} takes them on the plane. Leave out one."
        )
    if settings.how in ("left-only", "right-only"):
        # In a one-to-one match, the ranking decides which rows stay unmatched.
        ranking = [] if settings.find == "one-to-one" else ["by"]
        if of_pairs := first_given(settings, ["suffixes", "measures", *ranking]):
            raise UsageError(
                f"--how {settings.how} writes no pairs, but one input's rows with their own column names. "
                f"Leave out {of_pairs}."
            )
    _refuse_unused_credible(settings)
    if settings.no_position and settings.margin:
        raise UsageError("A table with --no-position has no cells, and so no margins. Leave out --margin.")


def _refuse_unused_credible(settings: Settings) -> None:
    have_regions = [side.in_ is not None for side in settings.inputs]
    is_applied = dict(zip(DIGITS, have_regions, strict=False)) | {"": any(have_regions)}
    for digit, has_region in is_applied.items():
        if f"credible{digit}" in settings.given and not has_region:
            raise UsageError(f"--credible{digit} needs a HEALPix probability map. Name one with --in{digit}.")
