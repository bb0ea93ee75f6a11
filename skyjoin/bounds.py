"""Bounds for queries: regions of the sky, and spans of time. Angles are in degrees, and edges are inside.

`coordsys` is "equ" for ICRS, or "gal" for galactic coordinates.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from joiner import sphere
from skyjoin.errors import UsageError

__all__ = ["Region", "Times", "cone", "intervalset", "polygon", "rectangle"]

_WIDEST_POLYGON_DEG = 89.0
# The rounding of a projected position, in radians.
_POLYGON_SLACK = 1e-14


@dataclass(frozen=True)
class Region:
    """A part of the sky, as `rectangle`, `cone` and `polygon` give it."""

    _is_galactic: bool

    def contains(self, ra: ArrayLike, dec: ArrayLike) -> np.ndarray:
        """Which of the ICRS positions, `ra` and `dec` in degrees, are inside."""
        return self._nears(np.array(ra, float, ndmin=1), np.array(dec, float, ndmin=1), 0.0)

    def _nears(self, ra: np.ndarray, dec: np.ndarray, reach_deg: float) -> np.ndarray:
        """Which positions may be within reach of the region. With no reach, exactly those inside."""
        if self._is_galactic:
            from skyjoin.geometry.sky.positions import to_galactic

            ra, dec = to_galactic(ra, dec)
        return np.asarray(self._test(ra % 360, dec, reach_deg))

    def _test(self, lon: np.ndarray, lat: np.ndarray, reach_deg: float) -> Any:
        raise NotImplementedError


@dataclass(frozen=True)
class Times:
    """Spans of time, as `intervalset` gives them."""

    intervals: tuple[tuple[float, float], ...]

    def contains(self, times: ArrayLike) -> np.ndarray:
        """Which of the `times` are in some span."""
        first, last = (np.sort([interval[end] for interval in self.intervals]) for end in (0, 1))
        times = np.asarray(times, float)
        return np.asarray(np.searchsorted(first, times, side="right") > np.searchsorted(last, times))


@dataclass(frozen=True)
class _Rectangle(Region):
    west: float
    east: float
    south: float
    north: float

    def _test(self, lon: np.ndarray, lat: np.ndarray, reach_deg: float) -> Any:
        on_pole = np.abs(lat) + reach_deg >= 90
        cosines = np.where(on_pole, 1, np.cos(np.radians(lat)))
        spread = np.degrees(np.arcsin(np.minimum(math.sin(math.radians(reach_deg)) / cosines, 1)))
        after, before = lon >= self.west, lon <= self.east
        between = after & before if self.west <= self.east else after | before
        near = np.minimum((self.west - lon) % 360, (lon - self.east) % 360) < spread
        return (self.south - reach_deg <= lat) & (lat <= self.north + reach_deg) & (on_pole | between | near)


@dataclass(frozen=True)
class _Cone(Region):
    lon: float
    lat: float
    radius: float

    def _test(self, lon: np.ndarray, lat: np.ndarray, reach_deg: float) -> Any:
        separations = sphere.separation_deg(lon, lat, np.asarray(self.lon), np.asarray(self.lat))
        return separations <= self.radius * sphere.EDGE_TOLERANCE + reach_deg


@dataclass(frozen=True, eq=False)
class _Polygon(Region):
    """In the gnomonic projection about its middle, great circles are straight lines."""

    axes: np.ndarray
    outline: Any
    radius_rad: float

    def _test(self, lon: np.ndarray, lat: np.ndarray, reach_deg: float) -> Any:
        import shapely

        x, y, height = self.axes @ sphere.unit_vectors(lon, lat)
        angle, reach = np.arctan2(np.hypot(x, y), height), math.radians(reach_deg)
        inside = angle - reach <= self.radius_rad
        near = np.flatnonzero(inside & (angle + reach < math.pi / 2))
        stretched = np.tan(angle[near] + reach) - np.tan(angle[near])
        points = shapely.points(x[near] / height[near], y[near] / height[near])
        shapely.prepare(self.outline)
        inside[near] = shapely.dwithin(self.outline, points, stretched + _POLYGON_SLACK / height[near] ** 2)
        return inside


def rectangle(lon0: float, lat0: float, lon1: float, lat1: float, coordsys: str = "equ") -> Region:
    """Between two meridians and two parallels. It runs east from `lon0`, across 0 if `lon1` is less.

    >>> rectangle(350, -5, 10, 5).contains([355, 20], [0, 0]).tolist()
    [True, False]
    """
    (lon0, lat0), (lon1, lat1) = _point(lon0, lat0), _point(lon1, lat1)
    west, east = (0.0, 360.0) if lon1 - lon0 >= 360 else (lon0 % 360, lon1 % 360)
    return _Rectangle(_is_galactic(coordsys), west, east, min(lat0, lat1), max(lat0, lat1))


def cone(lon: float, lat: float, radius: float, coordsys: str = "equ") -> Region:
    """All within `radius` of (`lon`, `lat`): in degrees, or a quantity, or text such as "1arcmin".

    >>> cone(0, 90, 1, coordsys="gal").contains(192.9, 27.1).tolist()
    [True]
    """
    from skyjoin.angles import is_angle, parse_angle

    radius = radius.to_value("deg") if hasattr(radius, "to_value") else radius
    has_unit = isinstance(radius, str) and is_angle(radius) and not radius.strip()[-1].isdigit()
    radius = parse_angle(str(radius), "A cone's radius").degrees if has_unit else _number(radius)
    if radius < 0:
        raise UsageError(f"A cone's radius cannot be {radius:g}.")
    lon, lat = _point(lon, lat)
    return _Cone(_is_galactic(coordsys), lon % 360, lat, radius)


def polygon(vertices: Sequence[tuple[float, float]], coordsys: str = "equ") -> Region:
    """The smaller side of great circles between (lon, lat) `vertices`, which may go round either way.

    >>> polygon([(0, 0), (10, 0), (0, 10)]).contains([1, 9], [1, 9]).tolist()
    [True, False]
    """
    import shapely

    vectors = sphere.unit_vectors(*np.reshape([_point(*vertex) for vertex in _pairs(vertices)], (-1, 2)).T)
    if vectors.shape[1] < 3:
        raise UsageError("A polygon needs at least three vertices.")
    middle = vectors.sum(axis=1)
    axes = np.linalg.svd(middle[None])[2][::-1]
    axes *= np.sign(axes[2] @ middle)
    x, y, height = axes @ vectors
    if height.min() < math.cos(math.radians(_WIDEST_POLYGON_DEG)):
        raise UsageError(
            f"A polygon must lie within {_WIDEST_POLYGON_DEG:g}° of its middle. Give it in parts."
        )
    outline = shapely.polygons(np.column_stack([x / height, y / height]))
    if not outline.is_valid:
        raise UsageError("A polygon's edges must not cross or run along each other.")
    radius_rad = np.arctan2(np.hypot(x, y), height).max() + 100 * _POLYGON_SLACK
    return _Polygon(_is_galactic(coordsys), axes, outline, radius_rad)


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


def _point(lon: object, lat: object) -> tuple[float, float]:
    if abs(_number(lat)) > 90:
        raise UsageError(f"The latitude {lat} is beyond ±90°. Is it swapped with the longitude?")
    return _number(lon), _number(lat)


def _is_galactic(coordsys: str) -> bool:
    if coordsys not in ("equ", "gal"):
        raise UsageError(f'coordsys must be "equ" or "gal", and not {coordsys!r:.80}.')
    return coordsys == "gal"
