"""Coordinate systems, as the `CRS` tag holds them. pyproj is optional."""

import json
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from skyjoin.angles import EARTH_RADIUS_M
from skyjoin.errors import InputError, UsageError, excerpt, missing_extra

LONGITUDE_LATITUDE = "OGC:CRS84"
Conversion = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
_CODE = re.compile(r"[A-Za-z]\w*:[\w.]+")


def same(a: str, b: str) -> bool:
    """Whether two tags mean one system. Axis order is ignored, since shapes put x first, and so is height.

    >>> same("OGC:CRS84", "epsg:4326")
    True
    """
    if _identity(a) == _identity(b):
        return True
    first, second = _parsed(a), _parsed(b)
    return (
        first is not None
        and second is not None
        and bool(first.to_2d().equals(second.to_2d(), ignore_axis_order=True))
    )


def checked(text: str, option: str) -> str:
    """The tag for a system that the user names."""
    found = str(from_json(text))
    if _library(option) and _parsed(found) is None:
        raise UsageError(f"{option} {excerpt(text)} is no coordinate system. Write it like EPSG:4326.")
    if not (_parsed(found).is_geographic or _parsed(found).is_projected or _parsed(found).is_engineering):
        raise UsageError(f"{option} {excerpt(text)} is neither longitude and latitude nor a projection.")
    return found if _CODE.fullmatch(found) else str(_parsed(found).to_json())


@lru_cache(maxsize=4)
def conversion(source: str, target: str) -> Conversion:
    """From x and y to x and y, which are infinite where there is no answer."""
    pyproj = _library(f"Going from {name(source)} to {name(target)}")
    try:
        systems = (pyproj.CRS.from_user_input(one).to_2d() for one in (source, target))
        found: Conversion = pyproj.Transformer.from_crs(*systems, always_xy=True).transform
    except pyproj.exceptions.ProjError as error:
        raise InputError(f"{name(source)} cannot be reprojected to {name(target)}: {error}") from None
    return found


def is_in_degrees(crs: str) -> bool:
    """Whether the coordinates are known to be longitude and latitude."""
    if (parsed := _parsed(crs)) is None:
        return _identity(crs) == "EPSG:4326" or _document(crs).get("type") == "GeographicCRS"
    return bool(parsed.is_geographic)


def is_on_earth(crs: str) -> bool:
    ellipsoid = getattr(_parsed(crs), "ellipsoid", None)
    return ellipsoid is None or bool(abs(ellipsoid.semi_major_metre / EARTH_RADIUS_M - 1) < 0.01)


def is_not_in_degrees(crs: str) -> bool:
    """Whether the coordinates are known to be something other than degrees of longitude and latitude."""
    if (parsed := _parsed(crs)) is None:
        return _document(crs).get("type") == "ProjectedCRS"
    return bool(parsed.is_projected or any(axis.unit_name == "grad" for axis in parsed.axis_info))


def name(crs: str) -> str:
    """A short name for messages."""
    return code_of(crs) or excerpt(str(_document(crs).get("name", crs)))


def from_json(value: Any) -> str | None:
    """The tag for the `crs` member of GeoParquet or GeoArrow metadata."""
    if isinstance(value, dict):
        return json.dumps(value)
    if not value or value == "srid:0":
        return None
    code = re.fullmatch(r"(?:srid:)?(\d+)", str(value))
    return f"EPSG:{code[1]}" if code else str(value)


def to_json(crs: str) -> dict[str, Any] | str:
    """PROJJSON if the tag is that or pyproj can supply it; otherwise the tag itself."""
    if document := _document(crs):
        return document
    parsed = _parsed(crs)
    return crs if parsed is None else dict(parsed.to_json_dict())


def _document(crs: str) -> dict[str, Any]:
    try:
        return dict(json.loads(crs)) if crs.lstrip().startswith("{") else {}
    except ValueError:
        return {}


def code_of(crs: str) -> str | None:
    """Such as EPSG:4326."""
    if _CODE.fullmatch(crs):
        return crs.upper()
    known = _document(crs).get("id")
    return f"{known.get('authority')}:{known.get('code')}".upper() if isinstance(known, dict) else None


def _identity(crs: str) -> object:
    code = code_of(crs)
    return (
        "EPSG:4326"
        if code in (LONGITUDE_LATITUDE, "OGC:CRS84H", "EPSG:4979")
        else code or _document(crs) or crs
    )


def _library(need: str) -> Any:
    try:
        import pyproj
    except ImportError:
        raise missing_extra(need, "gis") from None
    return pyproj


def _parsed(crs: str) -> Any:
    try:
        import pyproj
    except ImportError:
        return None
    try:
        return pyproj.CRS.from_user_input(crs)
    except pyproj.exceptions.CRSError:
        return None
