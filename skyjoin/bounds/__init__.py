"""Bounds for queries: regions of the sky, and spans of time. Edges are inside.

Angles are degrees or astropy quantities. `coordsys` is "equ" for ICRS, or "gal" for galactic coordinates.
"""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from joiner import sphere
from skyjoin.angles import is_angle, parse_placeless_angle
from skyjoin.bounds.regions import Cone, Rectangle, Region, Shape
from skyjoin.errors import UsageError

__all__ = ["Region", "Times", "cone", "intervalset", "polygon", "rectangle"]

_WIDEST_POLYGON_DEG = 89.0


@dataclass(frozen=True)
class Times:
    """Spans of time, as `intervalset` gives them."""

    intervals: tuple[tuple[float, float], ...]

    def contains(self, times: ArrayLike) -> np.ndarray:
        """Which of the `times` are in some span."""
        first, last = (np.sort([interval[end] for interval in self.intervals]) for end in (0, 1))
        times = np.asarray(times, float)
        return np.asarray(np.searchsorted(first, times, side="right") > np.searchsorted(last, times))


def rectangle(lon0: Any, lat0: Any, lon1: Any, lat1: Any, coordsys: str = "equ") -> Region:
    """Between two meridians and two parallels. It runs east from `lon0`, across 0 if `lon1` is less.

    >>> rectangle(350, -5, 10, 5).contains([355, 20], [0, 0]).tolist()
    [True, False]
    """
    (lon0, lat0), (lon1, lat1) = _point(lon0, lat0), _point(lon1, lat1)
    west, east = (0.0, 360.0) if lon1 - lon0 >= 360 else (lon0 % 360, lon1 % 360)
    return Rectangle(_is_galactic(coordsys), west, east, min(lat0, lat1), max(lat0, lat1))


def cone(lon: Any, lat: Any = None, radius: Any = None, coordsys: str = "equ") -> Region:
    """All within `radius` of (`lon`, `lat`), or of a SkyCoord that stands for both.

    The radius may also be text such as "1arcmin".

    >>> cone(0, 90, 1, coordsys="gal").contains(192.9, 27.1).tolist()
    [True]
    """
    if hasattr(lon, "icrs"):
        [(lon, lat)], radius, coordsys = _in_icrs(lon, most=1), lat if radius is None else radius, "equ"
    if radius is None:
        raise UsageError("A cone needs a radius.")
    has_unit = isinstance(radius, str) and is_angle(radius) and not radius.strip()[-1].isdigit()
    radius = parse_placeless_angle(str(radius), "A cone's radius").degrees if has_unit else _degrees(radius)
    if radius < 0:
        raise UsageError(f"A cone's radius cannot be {radius:g}.")
    lon, lat = _point(lon, lat)
    return Cone(_is_galactic(coordsys), lon % 360, lat, radius)


def polygon(vertices: Any, coordsys: str = "equ") -> Region:
    """The smaller side of great circles between (lon, lat) `vertices`, which may go round either way.

    They may also be a SkyCoord, or a shapely polygon, which may have holes and several parts.

    >>> polygon([(0, 0), (10, 0), (0, 10)]).contains([1, 9], [1, 9]).tolist()
    [True, False]
    """
    import shapely

    if hasattr(vertices, "icrs"):
        vertices, coordsys = _in_icrs(vertices), "equ"
    if not isinstance(shape := vertices, shapely.Geometry):
        if len(corners := [_point(*vertex) for vertex in _pairs(vertices)]) < 3:
            raise UsageError("A polygon needs at least three vertices.")
        shape = shapely.polygons(corners)
    if not isinstance(shape, shapely.Polygon | shapely.MultiPolygon) or shape.is_empty:
        raise UsageError(f"Bounds need a polygon here, and not {shape.wkt:.80}.")
    _point(*shape.bounds[:2]), _point(*shape.bounds[2:])
    for ring in shapely.get_rings(shapely.get_parts(shape)):
        if not shapely.polygons(_gnomonic(*shapely.get_coordinates(ring)[:-1].T)).is_valid:
            raise UsageError("A polygon's edges must not cross or run along each other.")
    return Shape(_is_galactic(coordsys), shapely.to_wkb(shape, output_dimension=2, byte_order=1))


def _gnomonic(lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    """About the middle of the points. Great circles are then straight lines."""
    middle = (vectors := sphere.unit_vectors(lon, lat)).sum(axis=1)
    axes = np.linalg.svd(middle[None])[2][::-1]
    x, y, height = np.sign(axes[2] @ middle) * axes @ vectors
    if height.min() < math.cos(math.radians(_WIDEST_POLYGON_DEG)):
        raise UsageError(
            f"A polygon must lie within {_WIDEST_POLYGON_DEG:g}° of its middle. Give it in parts."
        )
    return np.column_stack([x / height, y / height])


def intervalset(*intervals: tuple[float, float]) -> Times:
    """The times in any of the (first, last) `intervals`, in the unit of the table's time column.

    >>> intervalset((55000, 55010), (56000, 56010)).contains([55010, 55500]).tolist()
    [True, False]
    """
    spans = tuple((_number(first, math.inf), _number(last, math.inf)) for first, last in _pairs(intervals))
    if backwards := [span for span in spans if span[0] > span[1]]:
        raise UsageError(f"The interval {backwards[0]} ends before it begins.")
    return Times(spans)


def _pairs(given: Any) -> list[tuple[Any, Any]]:
    try:
        return [(first, second) for first, second in given]
    except (TypeError, ValueError):
        raise UsageError(f"Bounds need pairs of numbers here, and not {given!r:.80}.") from None


def _number(value: object, largest: float = 1e300) -> float:
    if not isinstance(value, Real) or not abs(value) <= largest or 1e300 < abs(value) < math.inf:  # type: ignore[operator]
        raise UsageError(f"Bounds need a number here, and not {value!r:.80}.")
    return float(value)


def _degrees(value: Any) -> float:
    is_angular = hasattr(value, "unit") and value.unit.is_equivalent("deg") and value.isscalar
    return _number(value.to_value("deg") if is_angular else value)


def _in_icrs(coordinates: Any, most: float = math.inf) -> list[tuple[float, float]]:
    if coordinates.size > most:
        raise UsageError(f"A cone has one centre, and not {coordinates.size}.")
    found = coordinates.icrs.spherical
    return list(zip(np.ravel(found.lon.deg).tolist(), np.ravel(found.lat.deg).tolist(), strict=True))


def _point(lon: object, lat: object) -> tuple[float, float]:
    if abs(_degrees(lat)) > 90:
        raise UsageError(f"The latitude {lat} is beyond ±90°. Is it swapped with the longitude?")
    return _degrees(lon), _degrees(lat)


def _is_galactic(coordsys: str) -> bool:
    if coordsys not in ("equ", "gal"):
        raise UsageError(f'coordsys must be "equ" or "gal", and not {coordsys!r:.80}.')
    return coordsys == "gal"
