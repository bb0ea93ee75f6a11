"""Coordinate systems, as the `CRS` tag holds them. pyproj is optional."""

import json
import math
import re
import warnings
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from skyjoin.angles import EARTH_RADIUS_M
from skyjoin.errors import InputError, UsageError, excerpt, missing_extra

LONGITUDE_LATITUDE = "OGC:CRS84"
Conversion = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
_CODE = re.compile(r"[A-Za-z]\w*:[\w.]+")
_WGS84_SEMI_AXES_M = (6_378_137.0, 6_356_752.314245179)
# Where less of a system's area has a published datum shift, PROJ would guess for most data.
_LEAST_SHARE_COVERED = 0.25
_Bounds = tuple[float, float, float, float]


def same(a: str, b: str) -> bool:
    """Whether two tags mean one system. Axis order is ignored, since shapes put x first, and so is height.

    >>> same("OGC:CRS84", "epsg:4326")
    True
    """
    if _identity(a) == _identity(b):
        return True
    first, second = parsed(a), parsed(b)
    return (
        first is not None
        and second is not None
        and bool(first.to_2d().equals(second.to_2d(), ignore_axis_order=True))
    )


def checked(text: str, option: str) -> str:
    """The tag for a system that the user names."""
    found = str(from_json(text))
    if _library(option) and parsed(found) is None:
        raise UsageError(f"{option} {excerpt(text)} is no coordinate system. Write it like EPSG:4326.")
    if not (parsed(found).is_geographic or parsed(found).is_projected or parsed(found).is_engineering):
        raise UsageError(f"{option} {excerpt(text)} is neither longitude and latitude nor a projection.")
    return found if _CODE.fullmatch(found) else str(parsed(found).to_json())


@lru_cache(maxsize=16)
def conversion(source: str, target: str) -> Conversion:
    """From x and y to x and y, which are infinite where there is no answer.

    A change of datum that PROJ could only guess is refused.
    """
    pyproj = _library(f"Going from {name(source)} to {name(target)}")
    try:
        _datum_accuracies_m(source, target)
        systems = map(_as_proj_takes, (source, target))
        transformer = pyproj.Transformer.from_crs(*systems, always_xy=True, allow_ballpark=False)
    except pyproj.exceptions.ProjError as error:
        raise InputError(f"{name(source)} cannot be reprojected to {name(target)}: {error}") from None
    # PROJ's own handling of angular units and directions differs from one to the next.
    (x_in, y_in), (x_out, y_out) = degrees_per_unit(source), degrees_per_unit(target)

    def convert(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        x, y = transformer.transform(x * x_in, y * y_in)
        return x / x_out, y / y_out

    return convert


def describe_conversion(source: str, target: str) -> str:
    """For the summary, with the accuracy of any change of datum."""
    words = f"reprojected from {name(source)} to {name(target)}"
    accuracies = _datum_accuracies_m(source, target)
    if min(accuracies) < 0:
        return f"{words}, by a datum shift of unknown accuracy"
    if not max(accuracies):
        return words
    metres = " to ".join(f"{one:g}" for one in sorted({min(accuracies), max(accuracies)}))
    return f"{words}, by a datum shift with an accuracy of {metres} m"


def _as_proj_takes(crs: str) -> Any:
    return (
        _library("Reprojecting").CRS.from_user_input(in_degrees(crs) if is_geographic(crs) else crs).to_2d()
    )


def _accuracy_m(operation: Any) -> float:
    """A change of projection alone is exact, though PROJ 9.8 gives its accuracy as unknown."""
    steps = operation.operations or ()
    if steps and all(step.type_name == "Conversion" for step in steps):
        return 0.0
    return float(operation.accuracy)


@lru_cache(maxsize=16)
def _datum_accuracies_m(source: str, target: str) -> set[float]:
    """The accuracy of the best operation at places where both systems are used. It is -1 if unknown."""
    from pyproj.transformer import TransformerGroup

    ends = [_as_proj_takes(one) for one in (source, target)]
    with warnings.catch_warnings():
        # It warns of better operations whose grids are not installed. The summary gives the accuracy.
        warnings.simplefilter("ignore")
        operations = TransformerGroup(*ends, always_xy=True, allow_ballpark=False).transformers
    areas = [parsed(one).area_of_use for one in (source, target)]
    lon, lat = places_in(min(areas, key=_size_of))
    best = np.full(len(lon), np.inf)
    for operation in operations:
        applies = _are_in(_bounds_of(operation.area_of_use), lon, lat)
        best[applies] = np.minimum(best[applies], _accuracy_m(operation))
    # A system with no area of use says nothing about where its data is.
    if operations and (np.isfinite(best).mean() >= _LEAST_SHARE_COVERED or None in areas):
        return set(best[np.isfinite(best)].tolist()) or {_accuracy_m(operations[0])}
    if ends[0].ellipsoid is None or ends[1].ellipsoid is None or not _is_one_body(source, target):
        raise InputError(f"{name(source)} cannot be reprojected to {name(target)}: nothing relates them.")
    raise UsageError(
        f"{name(source)} and {name(target)} have different datums, and PROJ has only a ballpark guess of the "
        "shift, which may be off by hundreds of metres. Convert one input first, or in join declare "
        "it with --crs1 or --crs2: by the code of a datum that it agrees with, or with the shift, as in "
        "'+proj=longlat +ellps=krass +towgs84=DX,DY,DZ'."
    )


def _is_one_body(a: str, b: str) -> bool:
    return abs(radius_m(a) / radius_m(b) - 1) < 0.01


def _bounds_of(area_of_use: Any) -> _Bounds:
    """West, south, east and north, with east beyond 180° for an area across the antimeridian."""
    west, south, east, north = area_of_use.bounds if area_of_use else (-180, -90, 180, 90)
    return west, south, east + 360 if east < west else east, north


def _size_of(area_of_use: Any) -> float:
    bounds = _bounds_of(area_of_use)
    return (bounds[2] - bounds[0]) * (bounds[3] - bounds[1])


def places_in(area_of_use: Any) -> tuple[np.ndarray, np.ndarray]:
    """The longitudes and latitudes of a grid over one of pyproj's areas of use."""
    bounds = _bounds_of(area_of_use)
    lon, lat = np.meshgrid(*(np.linspace(bounds[axis], bounds[axis + 2], 22)[1:-1] for axis in (0, 1)))
    return lon.ravel(), lat.ravel()


def _are_in(bounds: _Bounds, lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    west, south, east, north = bounds
    return np.asarray(((lon - west) % 360 <= east - west) & (lat >= south) & (lat <= north))


def is_geographic(crs: str) -> bool:
    """Whether the coordinates are known to be longitude and latitude, in any unit."""
    if _is_wgs84(crs):
        return True
    if (system := parsed(crs)) is None:
        return _document(crs).get("type") == "GeographicCRS"
    return bool(system.is_geographic)


def is_projected(crs: str) -> bool:
    if _is_wgs84(crs):
        return False
    if (system := parsed(crs)) is None:
        return _document(crs).get("type") == "ProjectedCRS"
    return bool(system.is_projected)


def is_geocentric(crs: str) -> bool:
    """Whether it is tied to a body, and yet is neither longitude and latitude nor a projection."""
    return not (is_geographic(crs) or is_projected(crs)) and _ellipsoid(crs) is not None


def is_not_in_degrees(crs: str) -> bool:
    """Whether the coordinates are known to be something other than degrees east and north."""
    if is_geographic(crs):
        return degrees_per_unit(crs) != (1, 1)
    return is_projected(crs) or parsed(crs) is not None


def degrees_per_unit(crs: str) -> tuple[float, float]:
    """What turns a geographic system's x and y into degrees east and north. For any other it is 1."""
    if _is_wgs84(crs) or not is_geographic(crs) or parsed(crs) is None:
        return 1.0, 1.0
    factors = {
        axis.direction: round(math.degrees(axis.unit_conversion_factor), 12) for axis in parsed(crs).axis_info
    }
    return factors.get("east", -factors.get("west", -1.0)), factors.get("north", -factors.get("south", -1.0))


@lru_cache(maxsize=16)
def in_degrees(crs: str) -> str:
    """The system of degrees east and north on the same datum, which for most geographic ones is itself."""
    if is_geographic(crs) and not is_not_in_degrees(crs):
        return crs
    pyproj = _library(f"Converting {name(crs)}")

    def geographic(document: dict[str, Any]) -> dict[str, Any]:
        if document["type"] == "BoundCRS":
            return document | {"source_crs": geographic(document["source_crs"])}
        if document["type"] == "ProjectedCRS":
            return geographic({"type": "GeographicCRS"} | document["base_crs"])
        if not is_not_in_degrees(json.dumps(document)):
            return document
        axes = pyproj.CRS(LONGITUDE_LATITUDE).to_json_dict()["coordinate_system"]
        kept = {key: value for key, value in document.items() if key not in ("id", "ids")}
        return kept | {"name": f"{document['name']} in degrees east", "coordinate_system": axes}

    found = json.dumps(geographic(parsed(crs).to_2d().to_json_dict()))
    return code_of(found) or found


def has_greenwich_meridian(crs: str) -> bool:
    """Whether longitudes count from the body's usual meridian, and not from Paris or a rotated pole."""
    if _is_wgs84(crs) or (system := parsed(crs)) is None:
        return True
    is_rotated = system.is_geographic and system.is_derived
    return not is_rotated and not (system.prime_meridian and system.prime_meridian.longitude)


def semi_axes_m(crs: str | None) -> tuple[float, float]:
    """The equatorial and polar radii. They are WGS 84's where the system does not say."""
    ellipsoid = _ellipsoid(crs)
    return (ellipsoid.semi_major_metre, ellipsoid.semi_minor_metre) if ellipsoid else _WGS84_SEMI_AXES_M


def geodesic_semi_axes_m(crs: str | None) -> tuple[float, float]:
    """As `semi_axes_m`, for areas and lengths, whose geodesics take pyproj."""
    _library("Measuring on the ellipsoid")
    return semi_axes_m(crs)


def radius_m(crs: str | None) -> float:
    """The mean radius of the body. The Earth has one, whatever the datum."""
    major, minor = semi_axes_m(crs)
    return EARTH_RADIUS_M if abs(major / EARTH_RADIUS_M - 1) < 0.01 else (2 * major + minor) / 3


def is_on_earth(crs: str) -> bool:
    return radius_m(crs) == EARTH_RADIUS_M


def metres_per_unit(crs: str) -> float | None:
    """The length of a projected or local system's unit. None if that is not known."""
    system = None if is_geographic(crs) else parsed(crs)
    if system is None or not system.axis_info or system.axis_info[0].unit_name.lower() == "unknown":
        return None
    return float(system.axis_info[0].unit_conversion_factor)


def unit_name(crs: str) -> str | None:
    """Such as `US survey foot`, where `metres_per_unit` knows it."""
    return str(parsed(crs).axis_info[0].unit_name) if metres_per_unit(crs) else None


def _ellipsoid(crs: str | None) -> Any:
    return None if crs is None or _is_wgs84(crs) else getattr(parsed(crs), "ellipsoid", None)


def _is_wgs84(crs: str) -> bool:
    """The commonest system is told without pyproj, which is optional and slow to import."""
    return _identity(crs) == "EPSG:4326"


def name(crs: str) -> str:
    """A short name for messages."""
    document = _document(crs)
    return code_of(crs) or excerpt(str(document.get("source_crs", document).get("name", crs)))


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
    system = parsed(crs)
    return crs if system is None else dict(system.to_json_dict())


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


def parsed(crs: str) -> Any:
    """The pyproj object. None without pyproj, or if it does not know the system."""
    try:
        import pyproj
    except ImportError:
        return None
    return _parsed_once(pyproj, crs)


@lru_cache(maxsize=32)
def _parsed_once(pyproj: Any, crs: str) -> Any:
    try:
        return pyproj.CRS.from_user_input(crs)
    except pyproj.exceptions.CRSError:
        return None
