"""The region that `--in` names: a MOC, DS9 regions, a probability map, or bounds."""

import os
import re
from typing import Any

import numpy as np

from joiner import sphere
from skyjoin import bounds
from skyjoin.bounds import files, text
from skyjoin.bounds.regions import Combined, CredibleRegion, Ellipse, Pixels, Region
from skyjoin.errors import InputError, UsageError, naming
from skyjoin.io import storage
from skyjoin.io.vo import ds9
from tiler import ranges


def region_of(given: Any, option: str, credible: float | None = None) -> Region:
    """From a file's name, text, or what `bounds`, mocpy, `regions` or shapely made, or a list of such.

    `credible` is the probability to keep of a map, which must then be all that is given.
    """
    if credible is not None and isinstance(given, list | tuple):
        raise UsageError(f"With --credible, {option} takes one file: a HEALPix probability map.")
    region = _region_of(given, option, credible)
    if credible is not None and not isinstance(region, CredibleRegion):
        raise UsageError(
            f"--credible needs a HEALPix probability map in FITS, and {option} is none. Leave out "
            "--credible, or give it the number of the input that has the map, as in --credible1."
        )
    return region


def _region_of(given: Any, option: str, credible: float | None) -> Region:
    if isinstance(given, str | os.PathLike):
        name = os.fspath(given)
        if not os.path.exists(name) and re.match(r"[\s\[(]*\w+\s*\(.*[)\]]\s*$", name, re.DOTALL):
            return region_of(text.parse(name, option), option)
        with naming(f"{option} {storage.printable(name)}"):
            return _region_of(files.read(name, credible), option, credible)
    if isinstance(given, Region):
        return given
    if hasattr(given, "to_depth29_ranges"):
        return Pixels(False, ranges.of(*given.to_depth29_ranges.astype(np.int64).reshape(-1, 2).T).tobytes())
    if hasattr(given, "geom_type"):
        return bounds.polygon(given)
    items = getattr(given, "regions", [given] if hasattr(given, "visual") else given)
    if not isinstance(items, list | tuple):
        raise UsageError(
            f"{option} takes a MOC, DS9 regions, bounds on the sky or the name of a probability map's file, "
            f"and not {given!r:.80}."
        )
    made: dict[bool, list[Region]] = {True: [], False: []}
    for number, item in enumerate(items, 1):
        if type(item).__name__ == "TextSkyRegion" and len(items) > 1:
            # It labels the other regions.
            continue
        if hasattr(item, "visual"):
            made[bool(item.meta.get("include", True))].append(_of_ds9(item, number))
        else:
            made[True].append(region_of(item, option))
    # As in DS9, exclusions alone are taken from the whole sky.
    included, excluded = made[True], made[False]
    if excluded and not included:
        included = [bounds.cone(0, 0, 180)]
    return Combined(False, tuple(included), tuple(excluded))


def _of_ds9(region: Any, number: int) -> Region:
    kind = type(region).__name__.removesuffix("SkyRegion")
    if kind == "Polygon":
        return bounds.polygon(np.transpose(ds9.angles_deg(region.vertices)))
    if (plain := kind.removesuffix("Annulus")) not in ("Circle", "Ellipse", "Rectangle"):
        raise InputError(
            f"region {number} is no area on the sky: it is in pixels, or a point, a line or text."
        )
    if plain == kind:
        return _round_centre(region, plain, "")
    return Combined(
        False, (_round_centre(region, plain, "outer_"),), (_round_centre(region, plain, "inner_"),)
    )


def _round_centre(region: Any, kind: str, prefix: str) -> Region:
    ra, dec = map(float, ds9.angles_deg(region.center))
    if kind == "Circle":
        return bounds.cone(ra, dec, getattr(region, f"{prefix}radius"))
    along, across = (
        float(getattr(region, prefix + size).to_value("deg")) / 2 for size in ("width", "height")
    )
    # DS9 counts from the west of the region's own frame, towards its north.
    degree = region.angle.to("deg").unit
    ahead = region.center.directional_offset_by(region.angle - 90 * degree, 1e-3 * degree)
    angle_deg = float(sphere.bearing_deg(np.array(ra), np.array(dec), *ds9.angles_deg(ahead)))
    if kind == "Ellipse":
        return Ellipse(False, ra, dec, max(along, across), (along, across), angle_deg)
    headings = angle_deg + np.degrees(
        np.arctan2([across, across, -across, -across], [along, -along, -along, along])
    )
    corners = sphere.moved_towards(np.full(4, ra), np.full(4, dec), np.hypot(along, across), headings)
    return bounds.polygon(np.transpose(corners))
