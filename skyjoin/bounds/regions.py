"""Parts of the sky. Each is a `plan_value`, tests positions, and gives the HEALPix ranges that hold it."""

import math
from abc import ABC, abstractmethod
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from joiner import sphere
from joiner.boxes import expand_ranges
from joiner.geographies import Geographies
from skyjoin.geometry.sky.positions import to_galactic
from skyjoin.io.typed_json import plan_value
from tiler import healpix, key, ranges
from tiler.healpix import FINEST_ORDER, GREATEST_RADIUS_DEG

# A row group is wider than this, so finer pixels would spare no reading.
_FINEST_PRUNING_ORDER = 16
_MOST_PRUNING_PIXELS = 1024


class Region(ABC):
    """A part of the sky, as `rectangle`, `cone` and `polygon` give it."""

    is_galactic: bool

    def contains(self, ra: ArrayLike, dec: ArrayLike) -> np.ndarray:
        """Which of the ICRS positions, `ra` and `dec` in degrees, are inside."""
        ra, dec = np.broadcast_arrays(np.array(ra, float, ndmin=1), np.array(dec, float, ndmin=1))
        return self._nears(ra, dec, 0.0)

    def _nears(self, ra: np.ndarray, dec: np.ndarray, reach_deg: float) -> np.ndarray:
        """Which positions may be within reach of the region. With no reach, exactly those inside."""
        ra, dec = to_galactic(ra, dec) if self.is_galactic else (ra, dec)
        return np.asarray(self._test(ra % 360, dec, reach_deg))

    @abstractmethod
    def _test(self, lon: np.ndarray, lat: np.ndarray, reach_deg: float) -> Any: ...


@plan_value
class Rectangle(Region):
    is_galactic: bool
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


@plan_value
class Cone(Region):
    is_galactic: bool
    lon: float
    lat: float
    radius: float

    def _test(self, lon: np.ndarray, lat: np.ndarray, reach_deg: float) -> Any:
        separations = sphere.separation_deg(lon, lat, np.asarray(self.lon), np.asarray(self.lat))
        return separations <= self.radius * sphere.EDGE_TOLERANCE + reach_deg


@plan_value
class Ellipse(Cone):
    """In the plane that touches its centre. `radius` is the longer semi-axis."""

    semiaxes_deg: tuple[float, float]
    angle_deg: float
    """The position angle of the first."""

    def _test(self, lon: np.ndarray, lat: np.ndarray, reach_deg: float) -> Any:
        if reach_deg:
            return Cone._test(self, lon, lat, reach_deg)
        centre = np.asarray(self.lon), np.asarray(self.lat)
        apart, turn = sphere.separation_deg(*centre, lon, lat), sphere.bearing_deg(*centre, lon, lat)
        turn, (first, second) = np.radians(turn - self.angle_deg), np.radians(self.semiaxes_deg)
        stretch = np.hypot(np.cos(turn) / first, np.sin(turn) / second)
        return (apart < 90) & (np.tan(np.radians(apart)) * stretch <= sphere.EDGE_TOLERANCE)


@plan_value
class Shape(Region):
    is_galactic: bool
    wkb: bytes

    def geography(self) -> Geographies:
        return Geographies(
            np.zeros(1), np.zeros(1), np.frombuffer(self.wkb, np.uint8), np.array([0, len(self.wkb)])
        )

    def _test(self, lon: np.ndarray, lat: np.ndarray, reach_deg: float) -> Any:
        rows, is_given = np.arange(len(lon)), np.isfinite(lon + lat)
        none = np.zeros(0, np.uint8), np.zeros(len(lon) + 1, np.int64)
        points = Geographies(np.where(is_given, lon, 0), np.where(is_given, lat, 0), *none)
        return is_given & (self.geography().separations_deg(points, 0 * rows, rows, reach_deg) <= reach_deg)


@plan_value
class Pixels(Region):
    is_galactic: bool
    edges: bytes
    """As in `tiler.ranges`."""

    def _test(self, lon: np.ndarray, lat: np.ndarray, reach_deg: float) -> Any:
        is_given = np.isfinite(lon + lat)
        pixels = healpix.finest_pixels(np.where(is_given, lon, 0), np.where(is_given, lat, 0))
        edges = np.frombuffer(self.edges, np.int64)
        if not reach_deg:
            return is_given & ranges.holds(edges, pixels)
        order = healpix.margin_order(reach_deg)
        if order < 0:
            return is_given
        shift = 2 * (FINEST_ORDER - order)
        around = healpix.neighbourhoods(pixels >> shift, order).ravel()
        return is_given & ranges.overlaps(edges, around << shift, around + 1 << shift).reshape(-1, 9).any(
            axis=1
        )


@plan_value
class CredibleRegion(Pixels):
    """The densest pixels of a probability map. Runs of order-29 pixels cover the sky, each with one level."""

    run_starts: bytes
    run_levels: bytes

    def levels_at(self, ra: np.ndarray, dec: np.ndarray) -> np.ndarray:
        """For each ICRS position inside, the probability in all pixels at least as dense as its own."""
        lon, lat = to_galactic(ra, dec) if self.is_galactic else (ra, dec)
        pixels = healpix.finest_pixels(np.nan_to_num(lon) % 360, np.nan_to_num(lat))
        runs = np.searchsorted(np.frombuffer(self.run_starts, np.int64), pixels, side="right") - 1
        return np.asarray(np.frombuffer(self.run_levels, np.float64)[runs])


@plan_value
class Combined(Region):
    """What is in any of `included`, and in none of `excluded`."""

    is_galactic: bool
    included: tuple[Region, ...]
    excluded: tuple[Region, ...] = ()

    def _test(self, lon: np.ndarray, lat: np.ndarray, reach_deg: float) -> Any:
        pixels, inside = (
            healpix.finest_pixels(np.nan_to_num(lon), np.nan_to_num(lat)),
            np.zeros(len(lon), bool),
        )
        order = np.argsort(pixels)
        for regions, verdict in ((self.included, True), (self.excluded, False)):
            for region in regions:
                # Of thousands of small regions, each tests only the rows in its own pixels.
                ends = np.searchsorted(pixels, _rough_keys(region), sorter=order)
                near = order[expand_ranges(ends[::2], ends[1::2] - ends[::2])]
                inside[near[region.contains(lon[near], lat[near])]] = verdict
        return inside


@lru_cache(maxsize=1 << 16)
def _rough_keys(region: Region) -> np.ndarray:
    return keys_of(region, most_pixels=8)


def keys_of(region: Region, most_pixels: int = _MOST_PRUNING_PIXELS) -> np.ndarray:
    """Ranges of order-29 pixels that hold all of the region."""
    if isinstance(region, Pixels) and not region.is_galactic:
        return np.frombuffer(region.edges, np.int64)
    if isinstance(region, Combined):
        share = max(most_pixels // max(len(region.included), 1), 8)
        edges = np.concatenate([ranges.NOTHING, *(keys_of(one, share) for one in region.included)])
        return ranges.of(edges[::2], edges[1::2])
    pixels, order = np.arange(48), 1
    while True:
        ra, dec = key.centres(pixels, order)
        pixels = pixels[region._nears(ra, dec, GREATEST_RADIUS_DEG / 2**order)]
        if not 0 < len(pixels) <= most_pixels or order >= _FINEST_PRUNING_ORDER:
            return ranges.of(*(pixels + end << 2 * (FINEST_ORDER - order) for end in (0, 1)))
        pixels, order = (16 * pixels[:, None] + np.arange(16)).ravel(), order + 2
