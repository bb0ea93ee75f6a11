"""Areas and lengths on an ellipsoid, where geodesics join the vertices, as in PostGIS and `pyproj.Geod`.

An edge that spans many degrees of longitude is the side of a box, a band or a cap, from which a geodesic
would stray far. It is followed as it is drawn, straight in longitude and latitude.
"""

from typing import Any, NamedTuple

import numpy as np

from joiner.paths import RING, Paths

# Along an edge both integrands are smooth, so a few Gauss-Legendre nodes give them to rounding.
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)
_STEPS = list(zip((_NODES + 1) / 2, _WEIGHTS / 2, strict=True))
_WIDEST_GEODESIC_DEG = 45.0
# Along a shorter edge, simpler curves give the geodesic's area and length to about a part in ten million.
_SHORT_EDGE_DEG = 0.01


class _Edges(NamedTuple):
    """Arrays with an item for each edge."""

    lon_deg: np.ndarray
    lat_deg: np.ndarray
    end_lon_deg: np.ndarray
    end_lat_deg: np.ndarray

    def where(self, chosen: np.ndarray) -> "_Edges":
        return _Edges(*(values[chosen] for values in self))

    @property
    def lon_span_rad(self) -> np.ndarray:
        return np.asarray(np.radians(self.end_lon_deg - self.lon_deg))

    @property
    def are_wide(self) -> np.ndarray:
        return np.asarray(np.abs(self.end_lon_deg - self.lon_deg) > _WIDEST_GEODESIC_DEG)

    @property
    def are_short(self) -> np.ndarray:
        return np.asarray(
            np.hypot(self.end_lon_deg - self.lon_deg, self.end_lat_deg - self.lat_deg) < _SHORT_EDGE_DEG
        )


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
        path, edges = _edges_of(paths)
        areas = self._areas_below_great_circles(edges)
        is_wide = edges.are_wide
        areas[is_wide] = self._areas_below_straight_edges(edges.where(is_wide))
        is_long = ~is_wide & ~edges.are_short
        if is_long.any():
            areas[is_long] = self._areas_below_geodesics(edges.where(is_long), areas[is_long])
        enclosed = np.abs(np.bincount(path, areas, len(paths.part_of_path)))
        signs = np.where(paths.are_holes, -1, 1) * (paths.kind_of_path == RING)
        return np.bincount(paths.shape_of_path, signs * enclosed, len(shapes)).astype(float)

    def length(self, shapes: np.ndarray) -> np.ndarray:
        """In metres. That of a polygon is its perimeter."""
        paths = Paths.of(shapes)
        path, edges = _edges_of(paths)
        is_long = ~edges.are_wide & ~edges.are_short
        lengths = np.empty(len(path))
        lengths[~is_long] = self._lengths_of_straight_edges(edges.where(~is_long))
        if is_long.any():
            lengths[is_long] = self._geod().inv(*edges.where(is_long))[2]
        return np.bincount(paths.shape_of_path[path], lengths, len(shapes)).astype(float)

    def _geod(self) -> Any:
        import pyproj

        return pyproj.Geod(a=self.equatorial_radius_m, b=self.polar_radius_m)

    def _areas_below_great_circles(self, edges: _Edges) -> np.ndarray:
        """Between each edge and the equator, on the sphere onto which the ellipsoid maps with equal areas."""
        radius_squared = self._area_to(np.array(np.pi / 2))
        start, end = (
            np.tan(np.arcsin(np.clip(self._area_to(np.radians(lat_deg)) / radius_squared, -1, 1)) / 2)
            for lat_deg in (edges.lat_deg, edges.end_lat_deg)
        )
        half_excess = np.arctan2(np.tan(edges.lon_span_rad / 2) * (start + end), 1 + start * end)
        return np.asarray(2 * radius_squared * half_excess)

    def _areas_below_geodesics(self, edges: _Edges, below_great_circles: np.ndarray) -> np.ndarray:
        """Two great circles by way of a geodesic's middle have a quarter of one's error, which tells it."""
        geod = self._geod()
        azimuth_deg, _, length_m = geod.inv(*edges)
        lon_deg, lat_deg, _ = geod.fwd(edges.lon_deg, edges.lat_deg, azimuth_deg, length_m / 2)
        lon_deg = edges.lon_deg + (lon_deg - edges.lon_deg + 180) % 360 - 180
        halves = (
            edges._replace(end_lon_deg=lon_deg, end_lat_deg=lat_deg),
            edges._replace(lon_deg=lon_deg, lat_deg=lat_deg),
        )
        by_halves = sum(map(self._areas_below_great_circles, halves))
        return np.asarray(by_halves + (by_halves - below_great_circles) / 3)

    def _areas_below_straight_edges(self, edges: _Edges) -> np.ndarray:
        lat, lat_span = np.radians(edges.lat_deg), np.radians(edges.end_lat_deg - edges.lat_deg)
        heights = sum(weight * self._area_to(lat + step * lat_span) for step, weight in _STEPS)
        return np.asarray(heights * edges.lon_span_rad)

    def _lengths_of_straight_edges(self, edges: _Edges) -> np.ndarray:
        lat, lat_span = np.radians(edges.lat_deg), np.radians(edges.end_lat_deg - edges.lat_deg)
        lengths, squared, lon_span = np.zeros(len(lat)), self._eccentricity_squared, edges.lon_span_rad
        for step, weight in _STEPS:
            here = lat + step * lat_span
            flattened = 1 - squared * np.sin(here) ** 2
            east, north = np.cos(here) * lon_span, (1 - squared) / flattened * lat_span
            lengths += weight * self.equatorial_radius_m * np.hypot(east, north) / np.sqrt(flattened)
        return lengths

    @property
    def _eccentricity_squared(self) -> float:
        return 1 - (self.polar_radius_m / self.equatorial_radius_m) ** 2

    def _area_to(self, lat_rad: np.ndarray) -> np.ndarray:
        """The area between the equator and a latitude, for each radian of longitude."""
        sine, eccentricity = np.sin(lat_rad), np.sqrt(self._eccentricity_squared)
        stretched = np.arctanh(eccentricity * sine) / eccentricity if eccentricity else sine
        return np.asarray(self.polar_radius_m**2 / 2 * (sine / (1 - (eccentricity * sine) ** 2) + stretched))


def _edges_of(paths: Paths) -> tuple[np.ndarray, _Edges]:
    """Each edge's path, and the edges."""
    starts = paths.edges
    return paths.path_of_vertex[starts], _Edges(*paths.vertices[starts].T, *paths.vertices[starts + 1].T)
