"""Which groups of rows may have a position near some discs on the sphere, by the groups' statistics."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from joiner import sphere
from joiner.boxes import expand_ranges
from skyjoin import arrays
from skyjoin.geometry import extents
from skyjoin.geometry.contract import Reach
from skyjoin.geometry.sky.columns import Measure, SkyColumns
from skyjoin.io.columns import crs
from skyjoin.io.statistics import KEY, Statistics
from tiler import healpix, key, ranges
from tiler.healpix import FINEST_ORDER, GREATEST_RADIUS_DEG

# More than the rounding of a float32 angle, and than the metre to which a straight edge is followed.
_SLACK_DEG = 1e-4
# Another frame or datum is not quite a rotation.
_CONVERSION_SLACK_DEG = 0.02
# A row group is wider than this, so finer pixels would spare no reading.
_FINEST_KEY_ORDER = 14
_MOST_DISCS_OF_REGION = 1 << 14


class Discs(NamedTuple):
    ra_deg: np.ndarray
    dec_deg: np.ndarray
    radius_deg: Reach

    @classmethod
    def around_keys(cls, edges: np.ndarray) -> "Discs":
        """Discs that cover a set of keys, as `tiler.ranges` has them."""
        for order in range(_FINEST_KEY_ORDER, -1, -1):
            shift = 2 * (FINEST_ORDER - order)
            coarse = ranges.of(edges[::2] >> shift, ((edges[1::2] - 1) >> shift) + 1)
            counts = coarse[1::2] - coarse[::2]
            if counts.sum() <= _MOST_DISCS_OF_REGION:
                break
        ra, dec = key.centres(expand_ranges(coarse[::2], counts), order)
        return cls(ra, dec, GREATEST_RADIUS_DEG / 2**order)

    @classmethod
    def around_boxes(cls, boxes: np.ndarray) -> "Discs":
        """In a box that spans at most 180° of longitude, a corner is the farthest from the middle."""
        is_narrow = boxes[2] - boxes[0] <= 180
        west, east = np.where(is_narrow, boxes[::2], 0)
        south, north = boxes[1::2].clip(-90, 90)
        ra, dec = (west + east) / 2, (south + north) / 2
        to_corners = [sphere.separation_deg(ra, dec, west, latitude) for latitude in (south, north)]
        return cls(ra % 360, dec, np.where(is_narrow, np.maximum(*to_corners), 180))

    def boxes(self) -> np.ndarray:
        return grown(np.stack([self.ra_deg, self.dec_deg] * 2), self.radius_deg)

    def keys(self, more_deg: float) -> np.ndarray:
        """At least the keys of all that is within `more_deg` of a disc."""
        radii_deg = np.broadcast_to(self.radius_deg + more_deg + _SLACK_DEG, len(self.ra_deg))
        orders = np.minimum(healpix.margin_order(radii_deg), _FINEST_KEY_ORDER)
        if (orders < 0).any():
            return ranges.SKY
        pixels, edges = healpix.finest_pixels(self.ra_deg, self.dec_deg), ranges.NOTHING
        for order in np.unique(orders).tolist():
            own = ranges.around(pixels[orders == order], float(radii_deg[orders == order].max()), order)
            edges = ranges.combined(np.logical_or, edges, own)
        return edges


def may_reach(
    columns: SkyColumns,
    convert: crs.Conversion | None,
    statistics: Statistics,
    own_reach_deg: Reach,
    discs: Discs,
) -> np.ndarray:
    """For each group, whether a row may be in reach of a disc. `convert` leads to the discs' frame."""
    angles = _plain_degrees(columns)
    are_keys_known = angles is not None and angles == statistics.placed_by
    boxes = _own_boxes(columns, statistics)
    has_no_box = np.isinf(boxes).all(axis=0)
    starts, stops = statistics.keys()
    if are_keys_known:
        boxes = np.where(has_no_box, _boxes_of_keys(statistics.keys()), boxes)
    else:
        # Outside a catalog, the keys may be older than the positions. A group's own box is always true.
        stops = np.where(has_no_box, stops, 0)
    if convert:
        boxes = _converted(boxes, convert)
    is_near = boxes_meet(boxes, own_reach_deg, discs)
    if convert or not angles or not stops.any() or not is_near.any():
        return is_near
    wanted = discs.keys(float(np.broadcast_to(own_reach_deg, len(is_near))[is_near].max()))
    has_near_keys = is_near & ((stops == 0) | ranges.overlaps(wanted, starts, stops))
    if are_keys_known or (has_near_keys == is_near).all():
        return np.asarray(has_near_keys)
    # The column of keys may be that of another position, as in the result of a match.
    witness = int(np.argmax(has_near_keys if has_near_keys.any() else is_near))
    return has_near_keys if _keys_fit(statistics, witness, angles) else is_near


def boxes_meet(boxes: np.ndarray, reach_deg: Reach, discs: Discs) -> np.ndarray:
    """For boxes of longitude and latitude, whether each is within its reach of a disc."""
    return extents.meet_any_on_globe(grown(boxes, reach_deg), discs.boxes())


def grown(boxes: np.ndarray, reach_deg: Reach) -> np.ndarray:
    """Boxes of longitude and latitude around all that is within an angle of the given ones."""
    west, south, east, north = boxes
    reach_deg = np.minimum(reach_deg, 180) + _SLACK_DEG
    highest_deg = np.maximum(np.abs(south), np.abs(north))
    holds_pole = highest_deg + reach_deg >= 90
    sines = np.sin(np.radians(reach_deg)) / np.cos(np.radians(np.where(holds_pole, 0, highest_deg)))
    spread_deg = np.where(holds_pole, 180, np.degrees(np.arcsin(sines.clip(-1, 1))))
    south, north = np.clip([south - reach_deg, north + reach_deg], -90, 90)
    return np.stack([west - spread_deg, south, east + spread_deg, north])


def _plain_degrees(columns: SkyColumns) -> tuple[str, str] | None:
    """The position's two columns, if they hold degrees as they are."""
    if isinstance(columns.position, str):
        return None
    ra, dec = columns.position
    are_plain = ra.is_plain and dec.is_plain and ra.per_degree == dec.per_degree == 1
    return (ra.column, dec.column) if are_plain else None


def _own_boxes(columns: SkyColumns, statistics: Statistics) -> np.ndarray:
    """In the side's own frame. They are endless where they are not known."""
    if isinstance(columns.position, str):
        return _boxes_of_shapes(columns, statistics.boxes(columns.position), statistics.cuts_shapes)
    ra, dec = (_degrees(measure, statistics) for measure in columns.position)
    # A group with an angle that cannot be is read, so that the user hears of it.
    has_faults = (np.abs(dec) > 90).any(axis=0) | (np.abs(ra) > (columns.most_ra_deg or np.inf)).any(axis=0)
    has_faults |= np.isinf(ra).any(axis=0)
    return extents.unwrapped(np.where(has_faults, np.nan, [ra[0], dec[0], ra[1], dec[1]]), True)


def _degrees(measure: Measure, statistics: Statistics) -> np.ndarray:
    if not measure.is_plain or measure.sign:
        return np.full((2, len(statistics)), np.nan)
    return np.asarray(statistics.numbers(measure.column) / measure.per_degree)


def _boxes_of_shapes(columns: SkyColumns, boxes: np.ndarray, cuts_shapes: bool) -> np.ndarray:
    # It loads shapely, which a match of two angles does without.
    from skyjoin.geometry.plane import extents as plane_extents

    if columns.map_crs:
        boxes = plane_extents.reprojected(boxes, columns.map_crs, crs.in_degrees(columns.map_crs), False)
    else:
        boxes = extents.unwrapped(plane_extents.without_faults(boxes), True)
    if columns.points_only or columns.edges.are_straight:
        return boxes
    # A great circle bulges out of the box of its ends, but stays in any disc that is less than a hemisphere.
    discs = Discs.around_boxes(boxes)
    # An oriented ring may enclose all that is outside it.
    is_bounded = (np.asarray(discs.radius_deg) < 90) & (not columns.edges.are_oriented and not cuts_shapes)
    return discs._replace(radius_deg=np.where(is_bounded, discs.radius_deg, 180)).boxes()


def _boxes_of_keys(keys: np.ndarray) -> np.ndarray:
    """Around the smallest pixel that holds each range, which for a leaf is its own."""
    starts, stops = keys
    boxes = extents.unwrapped(np.full((4, len(starts)), np.nan), True)
    is_pending = (stops > 0) & (stops <= healpix.PIXEL_COUNT)
    for order in range(_FINEST_KEY_ORDER, -1, -1):
        shift = 2 * (FINEST_ORDER - order)
        fits = is_pending & (starts >> shift == (stops - 1) >> shift)
        ra, dec = key.centres(starts[fits] >> shift, order)
        boxes[:, fits] = Discs(ra, dec, GREATEST_RADIUS_DEG / 2**order).boxes()
        is_pending &= ~fits
    return boxes


def _converted(boxes: np.ndarray, convert: crs.Conversion) -> np.ndarray:
    discs = Discs.around_boxes(boxes)
    ra, dec = convert(discs.ra_deg, discs.dec_deg)
    is_lost = ~(np.isfinite(ra) & np.isfinite(dec))
    radii_deg = np.where(is_lost, 180, discs.radius_deg + _CONVERSION_SLACK_DEG)
    return Discs(np.where(is_lost, 0, ra), np.where(is_lost, 0, dec), radii_deg).boxes()


def _keys_fit(statistics: Statistics, group: int, angles: tuple[str, str]) -> bool:
    """Whether the first rows of a group lie in the pixels that their keys name."""
    if not statistics.first_rows:
        return False
    rows = statistics.first_rows(group, [KEY, *angles])
    if not len(rows) or rows[KEY].null_count or any(arrays.is_text(rows[name].type) for name in angles):
        return False
    pixels = arrays.numbers(rows[KEY].cast(pa.int64()))
    if pixels.min() < 0 or pixels.max() >= healpix.PIXEL_COUNT:
        return False
    ra, dec = (arrays.numbers(rows[name].cast(pa.float64(), safe=False)) for name in angles)
    pixel_ra, pixel_dec = key.centres(np.array(pixels), FINEST_ORDER)
    apart_deg = sphere.separation_deg(pixel_ra, pixel_dec, ra, dec)
    return bool((apart_deg < _SLACK_DEG / 2).all())
