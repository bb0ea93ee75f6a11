"""Coordinate systems, as the `CRS` tag holds them. pyproj is optional."""

import json
import re
from collections.abc import Sequence
from typing import Any

from skyjoin.errors import InputError, excerpt

LONGITUDE_LATITUDE = "OGC:CRS84"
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


def require_same(tables: Sequence[str], systems: Sequence[str | None]) -> None:
    first, last = systems[0], systems[-1]
    if first and last and not same(first, last):
        raise InputError(
            f"{tables[0]} is in {name(first)} and {tables[-1]} in {name(last)}. "
            "Nothing is reprojected: convert one of them first."
        )


def is_not_in_degrees(crs: str) -> bool:
    """Whether the coordinates are known to be something other than degrees of longitude and latitude."""
    if (parsed := _parsed(crs)) is None:
        return _document(crs).get("type") == "ProjectedCRS"
    return bool(parsed.is_projected or any(axis.unit_name == "grad" for axis in parsed.axis_info))


def name(crs: str) -> str:
    """A short name for messages."""
    return _code(crs) or excerpt(str(_document(crs).get("name", crs)))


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


def _code(crs: str) -> str | None:
    if _CODE.fullmatch(crs):
        return crs.upper()
    known = _document(crs).get("id")
    return f"{known.get('authority')}:{known.get('code')}".upper() if isinstance(known, dict) else None


def _identity(crs: str) -> object:
    code = _code(crs)
    return (
        "EPSG:4326"
        if code in (LONGITUDE_LATITUDE, "OGC:CRS84H", "EPSG:4979")
        else code or _document(crs) or crs
    )


def _parsed(crs: str) -> Any:
    try:
        import pyproj
    except ImportError:
        return None
    try:
        return pyproj.CRS.from_user_input(crs)
    except pyproj.exceptions.CRSError:
        return None
