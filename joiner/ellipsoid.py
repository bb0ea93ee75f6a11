"""Areas and lengths on an ellipsoid, of shapes whose edges are straight in longitude and latitude."""

from typing import NamedTuple

import numpy as np

from joiner.paths import RING, Paths

# Along an edge both integrands are smooth, so a few Gauss-Legendre nodes give them to rounding.
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)
_STEPS = list(zip((_NODES + 1) / 2, _WEIGHTS / 2, strict=True))


class Ellipsoid(NamedTuple):
    """Its methods take arrays of shapely geometries in degrees, and give 0 for a missing or empty one."""

    equatorial_radius_m: float
    polar_radius_m: float

    def area(self, shapes: np.ndarray) -> np.ndarray:
        """In square metres.

        >>> import shapely
        >>> earth = Ellipsoid(6_378_137.0, 6_356_752.314245)
        >>> (earth.area(np.array([shapely.box(-180, -90, 180, 90)])) / 1e6).round().tolist()
        [510065622.0]
        """
        paths = Paths.of(shapes)
        path, lat, lon_span, lat_span = _edges_rad(paths)
        # Measuring from each ring's own first latitude keeps the digits of a small one.
        base = self._area_to(lat[np.searchsorted(path, path)])
        heights = sum(weight * (self._area_to(lat + step * lat_span) - base) for step, weight in _STEPS)
        enclosed = np.abs(np.bincount(path, heights * lon_span, len(paths.part_of_path)))
        signs = np.where(paths.are_holes, -1, 1) * (paths.kind_of_path == RING)
        return np.bincount(paths.shape_of_path, signs * enclosed, len(shapes)).astype(float)

    def length(self, shapes: np.ndarray) -> np.ndarray:
        """In metres. That of a polygon is its perimeter."""
        paths = Paths.of(shapes)
        path, lat, lon_span, lat_span = _edges_rad(paths)
        lengths, squared = np.zeros(len(path)), self._eccentricity_squared
        for step, weight in _STEPS:
            here = lat + step * lat_span
            flattened = 1 - squared * np.sin(here) ** 2
            east, north = np.cos(here) * lon_span, (1 - squared) / flattened * lat_span
            lengths += weight * self.equatorial_radius_m * np.hypot(east, north) / np.sqrt(flattened)
        return np.bincount(paths.shape_of_path[path], lengths, len(shapes)).astype(float)

    @property
    def _eccentricity_squared(self) -> float:
        return 1 - (self.polar_radius_m / self.equatorial_radius_m) ** 2

    def _area_to(self, lat_rad: np.ndarray) -> np.ndarray:
        """The area between the equator and a latitude, for each radian of longitude."""
        sine, eccentricity = np.sin(lat_rad), np.sqrt(self._eccentricity_squared)
        stretched = np.arctanh(eccentricity * sine) / eccentricity if eccentricity else sine
        return np.asarray(self.polar_radius_m**2 / 2 * (sine / (1 - (eccentricity * sine) ** 2) + stretched))


def _edges_rad(paths: Paths) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each edge's path, its first latitude, and how far it goes east and north."""
    starts = paths.edges
    lon_span, lat_span = np.radians(paths.vertices[starts + 1] - paths.vertices[starts]).T
    return paths.path_of_vertex[starts], np.radians(paths.vertices[starts, 1]), lon_span, lat_span
