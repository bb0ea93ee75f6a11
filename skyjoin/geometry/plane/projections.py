"""What a map projection can show, where it is cut, and whether its metres are metres on the ground."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import shapely

from skyjoin.geometry.plane import antimeridian
from skyjoin.geometry.plane.antimeridian import SLACK_DEG, shortest_way
from skyjoin.io.columns import crs

_ROUND_TRIP_DEG = 0.01
# A cell of one degree that is enlarged more than this lies at a singular point, or over a cut.
_MOST_ENLARGEMENT = 50
_FARTHEST_M = 1e10
# National and continental grids stay well within this factor of their nominal scale. World maps do not.
_MOST_SCALE_ERROR = 1.5


class Projection(NamedTuple):
    """Its longitudes and latitudes are those of `crs.in_degrees(system)`."""

    system: str
    central_lon: float
    cut_lon: float | None
    """The meridian along which the map is cut open, if there is one."""

    def projected(self, lon: np.ndarray, lat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.cut_lon != 180:
            # The two sides of the antimeridian must meet exactly.
            lon = np.where(np.abs(lon) > 180 - SLACK_DEG, 180, lon)
        else:
            lon = np.clip(lon, SLACK_DEG - 180, 180 - SLACK_DEG)
        return crs.conversion(crs.in_degrees(self.system), self.system)(lon, np.clip(lat, -90, 90))

    def placed(self, lon: np.ndarray, lat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As `projected`, but NaN for a point that is off the map, though PROJ may give it coordinates."""
        x, y = self.projected(lon, lat)
        lon_back, lat_back = crs.conversion(self.system, crs.in_degrees(self.system))(x, y)
        with np.errstate(invalid="ignore"):
            error_deg = np.hypot(shortest_way(lon_back - lon) * np.cos(np.radians(lat)), lat_back - lat)
        is_shown = (error_deg < _ROUND_TRIP_DEG) & (np.hypot(x, y) * _unit_m(self.system) < _FARTHEST_M)
        return np.where(is_shown, x, np.nan), np.where(is_shown, y, np.nan)


@lru_cache(maxsize=4)
def of(system: str) -> Projection:
    central_lon = _central_lon(system)
    uncut, lat = Projection(system, central_lon, 180), np.arange(-85.0, 90, 10)
    east, west = (
        np.stack(uncut.projected(shortest_way(np.full(len(lat), central_lon + side)), lat))
        for side in (180 - SLACK_DEG, SLACK_DEG - 180)
    )
    with np.errstate(invalid="ignore"):
        is_cut = (np.hypot(*(east - west)) * _unit_m(system) > 1000).any()
    return Projection(system, central_lon, 180 - (-central_lon) % 360 if is_cut else None)


@lru_cache(maxsize=4)
def domain(system: str) -> shapely.Geometry:
    """The longitudes and latitudes that the map shows in one piece and right way round, to a degree."""
    projection = of(system)
    lon, lat = projection.central_lon + np.arange(-180.0, 181), np.arange(-90.0, 91)
    lon[[0, -1]] += [2 * SLACK_DEG, -2 * SLACK_DEG]
    x, y = projection.placed(*np.meshgrid(shortest_way(lon), lat))
    nodes = (x + 1j * y) * _unit_m(system) / np.radians(crs.radius_m(system))
    rising, falling = nodes[1:, 1:] - nodes[:-1, :-1], nodes[1:, :-1] - nodes[:-1, 1:]
    signs = np.sign((rising.conj() * falling).imag)
    is_shown = (signs == np.sign(np.nansum(signs))) & (
        np.maximum(abs(rising), abs(falling)) < _MOST_ENLARGEMENT
    )
    rows, columns = np.nonzero(np.diff(is_shown, axis=1, prepend=True, append=True))
    # Runs of hidden cells overlap a little, so that no hairline is left between them.
    pad = 1e-6
    hidden = shapely.box(
        lon[columns[::2]] - pad, lat[rows[::2]] - pad, lon[columns[1::2]] + pad, lat[rows[::2] + 1] + pad
    )
    world = shapely.box(-180 - SLACK_DEG, -90 - SLACK_DEG, 180 + SLACK_DEG, 90 + SLACK_DEG)
    shown = shapely.difference(world, shapely.union_all(antimeridian.wrapped(hidden, pad)))
    shapely.prepare(shown)
    return shown


@lru_cache(maxsize=4)
def window(system: str) -> shapely.Geometry:
    """The domain less a hairline along the map's cut, which parts the shapes that cross it."""
    cut_lon = of(system).cut_lon
    if cut_lon is None or cut_lon == 180:
        return domain(system)
    found = shapely.difference(domain(system), shapely.box(cut_lon - SLACK_DEG, -91, cut_lon + SLACK_DEG, 91))
    shapely.prepare(found)
    return found


@lru_cache(maxsize=4)
def keeps_scale(system: str) -> bool:
    """Whether a unit has about one length wherever the system is used. In Web Mercator it has not."""
    if not crs.is_projected(system):
        return True
    if not (area := crs.parsed(system).area_of_use):
        operation = _operation(system)
        method = operation.method_name.lower()
        is_mercator = "mercator" in method and not ("transverse" in method or "oblique" in method)
        return not (is_mercator or "cylindrical" in method)
    lon, lat = crs.places_in(area)
    convert, step_deg = crs.conversion(crs.in_degrees(system), system), 1e-4
    here = np.stack(convert(lon, lat))
    ahead = np.stack([convert(lon + step_deg / np.cos(np.radians(lat)), lat), convert(lon, lat + step_deg)])
    with np.errstate(invalid="ignore"):
        scales = np.linalg.norm(ahead - here, axis=1) * _unit_m(system) / np.radians(step_deg)
    errors = np.abs(np.log(scales[np.isfinite(scales)] / crs.radius_m(system)))
    return bool((errors < np.log(_MOST_SCALE_ERROR)).all())


def _unit_m(system: str) -> float:
    return crs.metres_per_unit(system) or 1.0


def _operation(system: str) -> Any:
    parsed = crs.parsed(system).to_2d()
    return (parsed.source_crs if parsed.is_bound else parsed).coordinate_operation


def _central_lon(system: str) -> float:
    for parameter in _operation(system).params:
        if parameter.name.lower().startswith(("longitude of", "lon_0")):
            return round(float(np.degrees(parameter.value * parameter.unit_conversion_factor)), 12)
    return 0.0
