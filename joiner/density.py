"""How many points lie within a radius of each pixel centre, without listing the pairs."""

import numpy as np

_POINTS_PER_BATCH = 1 << 15


def pixel_centres(first_edge: float, last_edge: float, count: int) -> np.ndarray:
    return first_edge + (np.arange(count) + 0.5) * ((last_edge - first_edge) / count)


def rows_in_reach(y: np.ndarray, centres_y: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
    """The first pixel row that each point may reach, and the one after the last."""
    origin, step = _spacing(centres_y)
    slack = 1e-6 + 8 * np.spacing(abs(origin) + radius) / step
    first = np.clip(np.ceil((y - radius - origin) / step - slack), 0, len(centres_y))
    stop = np.clip(np.floor((y + radius - origin) / step + slack) + 1, 0, len(centres_y))
    return first.astype(np.int64), stop.astype(np.int64)


def count_within(
    x: np.ndarray, y: np.ndarray, centres_x: np.ndarray, centres_y: np.ndarray, radius: float
) -> np.ndarray:
    """Counts of shape (rows, columns), for evenly spaced, ascending centres.

    A disc covers one run of pixels in each row. Marking where runs start and stop, then summing
    along the rows, costs time in proportion to the radius and not to its square.

    >>> count_within(np.array([1.0]), np.array([0.0]), np.arange(4.0), np.arange(2.0), 1).tolist()
    [[1, 1, 1, 0], [0, 1, 0, 0]]
    """
    width = len(centres_x) + 1
    changes = np.zeros(len(centres_y) * width, np.int64)
    for start in range(0, len(x), _POINTS_PER_BATCH):
        xs, ys = x[start : start + _POINTS_PER_BATCH], y[start : start + _POINTS_PER_BATCH]
        row, stop_row = rows_in_reach(ys, centres_y, radius)
        while (live := row < stop_row).any():
            if not live.all():
                xs, ys, row, stop_row = xs[live], ys[live], row[live], stop_row[live]
            first, stop = _covered_run(xs, (ys - centres_y[row]) ** 2, centres_x, radius * radius)
            np.add.at(changes, row * width + first, 1)
            np.subtract.at(changes, row * width + stop, 1)
            row = row + 1
    return np.cumsum(changes.reshape(-1, width), axis=1)[:, :-1]


def count_within_angle(
    lon: np.ndarray, lat: np.ndarray, centres_lon: np.ndarray, centres_lat: np.ndarray, radius_deg: float
) -> np.ndarray:
    """As `count_within`, on a sphere. A disc's run of longitudes comes again after each full turn."""
    width = len(centres_lon) + 1
    changes = np.zeros(len(centres_lat) * width, np.int64)
    for start in range(0, len(lon), _POINTS_PER_BATCH):
        lons, lats = lon[start : start + _POINTS_PER_BATCH], lat[start : start + _POINTS_PER_BATCH]
        # The turn that ends just west of the map is the first that may reach it.
        lons = centres_lon[0] + (lons - centres_lon[0]) % 360 - 360
        row, stop_row = rows_in_reach(lats, centres_lat, radius_deg)
        while (live := row < stop_row).any():
            lons, lats, row, stop_row = lons[live], lats[live], row[live], stop_row[live]
            spare = _haversine(radius_deg) - _haversine(lats - centres_lat[row])
            share = spare / (np.cos(np.radians(lats)) * np.cos(np.radians(centres_lat[row])))
            whole, partly = row[share >= 1] * width, (share >= 0) & (share < 1)
            np.add.at(changes, whole, 1)
            np.subtract.at(changes, whole + width - 1, 1)
            half_deg, offsets = np.degrees(2 * np.arcsin(np.sqrt(share[partly]))), row[partly] * width
            for turn in range(int(np.ptp(centres_lon) // 360) + 3):
                middle = lons[partly] + 360 * turn
                np.add.at(changes, offsets + np.searchsorted(centres_lon, middle - half_deg), 1)
                np.subtract.at(changes, offsets + np.searchsorted(centres_lon, middle + half_deg, "right"), 1)
            row = row + 1
    return np.cumsum(changes.reshape(-1, width), axis=1)[:, :-1]


def _haversine(degrees: np.ndarray | float) -> np.ndarray:
    return np.asarray(np.sin(np.radians(degrees) / 2) ** 2)


def _spacing(centres: np.ndarray) -> tuple[float, float]:
    step = (centres[-1] - centres[0]) / (len(centres) - 1) if len(centres) > 1 else 1.0
    return float(centres[0]), float(step)


def _covered_run(
    x: np.ndarray, dy_squared: np.ndarray, centres: np.ndarray, radius_squared: float
) -> tuple[np.ndarray, np.ndarray]:
    """The square root finds the pixel nearest each end of the chord, and the exact test decides it."""
    origin, step = _spacing(centres)
    half_chord = np.sqrt(np.maximum(radius_squared - dy_squared, 0))
    ends = []
    for end in (x - half_chord, x + half_chord):
        pixel = np.clip((end - origin) / step + 0.5, 0, len(centres) - 1).astype(np.int64)
        ends.append((pixel, (x - centres[pixel]) ** 2 + dy_squared <= radius_squared))
    (first, first_inside), (last, last_inside) = ends
    first += ~first_inside
    return first, np.maximum(last + last_inside, first)
