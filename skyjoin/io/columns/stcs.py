"""Footprints in STC-S, as archives give them in `s_region`: polygons, circles, boxes, points and unions."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from joiner import sphere
from joiner.boxes import expand_ranges
from skyjoin import arrays
from skyjoin.errors import excerpt

_START = (
    r"(?i)^\s*((intersection|not)\b[\s\w]*\(|union\b|(polygon|circle|position|box)(\s+[a-z]\w*)*\s+[-+.\d])"
)
# J2000 is taken as ICRS, as in every other format. The other words say nothing of a direction.
_HARMLESS_WORDS = (
    r"\b(ICRS|FK5|J2000(\.0)?|UNKNOWNFRAME|UNKNOWNREFPOS|TOPOCENTER|GEOCENTER|BARYCENTER|HELIOCENTER"
    r"|SPHERICAL2?|SPHER2|UNIT DEG)\b"
)
_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)(E[-+]?\d+)?"
_PAIR = rf" {_NUMBER} {_NUMBER}"
_PARTS = rf"^( POLYGON({_PAIR}){{3,}}| CIRCLE{_PAIR} {_NUMBER}| BOX{_PAIR}{_PAIR}| POSITION{_PAIR})+$"
_CIRCLE_TOLERANCE_DEG = 1e-3 / 3600
_CIRCLE_VERTICES = (16, 256)
"""The fewest and the most. With the most, the outline is within 0.004% of the radius."""


def is_region(text: pa.Array) -> np.ndarray:
    return arrays.flags(pc.match_substring_regex(text, _START))


def to_geometries(text: pa.Array) -> tuple[np.ndarray, dict[int, str]]:
    """Shapely objects, whose edges are meant as great circles. A row that gets None has a reason."""
    geometries = np.full(len(text), None, object)
    plain = _plain(text)
    is_well_formed = arrays.flags(pc.match_substring_regex(plain, _PARTS))
    if is_well_formed.any():
        geometries[is_well_formed] = _shapes(plain.filter(is_well_formed))
    unread = np.flatnonzero(shapely.is_missing(geometries))
    problem = (
        "is not STC-S that can be read: a POLYGON of three or more vertices, a CIRCLE of under 90 degrees, a "
        "BOX, a POSITION or a UNION of those, in degrees of ICRS or FK5"
    )
    shown = map(excerpt, text.take(unread).to_pylist())
    return geometries, {row: f"{value} {problem}" for row, value in zip(unread.tolist(), shown, strict=True)}


def _plain(text: pa.Array) -> pa.Array:
    """Only the kinds and numbers of the parts, with one space before each."""
    text = pc.replace_substring_regex(pc.ascii_upper(text), _HARMLESS_WORDS, " ")
    text = pc.replace_substring_regex(text, r"(?s)^\s*UNION\s*\((.*)\)\s*$", r"\1")
    return pc.replace_substring_regex(pc.ascii_rtrim_whitespace(text), r"^\s*|\s+", " ")


def _shapes(plain: pa.Array) -> np.ndarray:
    words_by_row = pc.split_pattern(pc.ascii_ltrim_whitespace(plain), " ")
    words = words_by_row.flatten()
    is_kind = arrays.flags(pc.ascii_is_alpha(words))
    kinds = arrays.numbers(words.filter(is_kind))
    row_of_part = arrays.numbers(pc.list_parent_indices(words_by_row))[is_kind]
    numbers = arrays.numbers(pc.ascii_ltrim(words.filter(~is_kind), "+").cast(pa.float64()))
    counts = np.diff(np.flatnonzero(is_kind), append=len(words)) - 1
    starts = np.cumsum(counts) - counts

    parts = np.full(len(kinds), None, object)
    if (is_point := kinds == "POSITION").any():
        parts[is_point] = shapely.points(numbers[starts[is_point]], numbers[starts[is_point] + 1])
    if (is_circle := kinds == "CIRCLE").any():
        parts[is_circle] = _circles(*(numbers[starts[is_circle] + place] for place in range(3)))
    if (is_box := kinds == "BOX").any():
        parts[is_box] = _boxes(*(numbers[starts[is_box] + place] for place in range(4)))
    if (is_polygon := kinds == "POLYGON").any():
        vertices = numbers[expand_ranges(starts[is_polygon], counts[is_polygon])].reshape(-1, 2)
        parts[is_polygon] = _polygons(vertices, counts[is_polygon] // 2)

    # The parts of a footprint may overlap, which those of a MULTIPOLYGON may not.
    shapes = shapely.geometrycollections(parts, indices=row_of_part)
    is_alone = np.bincount(row_of_part)[row_of_part] == 1
    shapes[row_of_part[is_alone]] = parts[is_alone]
    shapes[row_of_part[shapely.is_missing(parts)]] = None
    return np.asarray(shapes)


def _polygons(vertices: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Archives wind them either way, so each is the smaller side of its ring, as any shape on the sky is."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return np.asarray(shapely.polygons(shapely.linearrings(vertices, indices=owners)))


def _boxes(
    ra_deg: np.ndarray, dec_deg: np.ndarray, width_deg: np.ndarray, height_deg: np.ndarray
) -> np.ndarray:
    """STC's box is a cross of that size, with a great circle at right angles through the end of each arm."""
    boxes = np.full(len(ra_deg), None, object)
    sizes_deg = np.stack([width_deg, height_deg])
    has_area = ((sizes_deg > 0) & (sizes_deg < 180)).all(axis=0)
    rows = np.flatnonzero(np.isfinite(ra_deg) & (np.abs(dec_deg) <= 90) & has_area)
    if not len(rows):
        return boxes
    # That is a rectangle in the plane that touches the centre, in which offsets are measured.
    half_width, half_height = np.tan(np.radians(sizes_deg[:, rows] / 2))
    east = np.outer(half_width, [1, -1, -1, 1]).ravel()
    north = np.outer(half_height, [1, 1, -1, -1]).ravel()
    offsets_deg = np.degrees(np.hypot(east, north))
    owners = np.repeat(rows, 4)
    corners = sphere.moved_towards(
        ra_deg[owners], dec_deg[owners], offsets_deg, np.degrees(np.arctan2(east, north))
    )
    boxes[rows] = _polygons(np.column_stack(corners), np.full(len(rows), 4))
    return boxes


def _circles(ra_deg: np.ndarray, dec_deg: np.ndarray, radius_deg: np.ndarray) -> np.ndarray:
    """Polygons whose vertices are as far outside the circles as the middles of their edges are inside."""
    circles = np.full(len(ra_deg), None, object)
    is_placed = np.isfinite(ra_deg) & (np.abs(dec_deg) <= 90)
    is_point = is_placed & (radius_deg == 0)
    circles[is_point] = shapely.points(ra_deg[is_point], dec_deg[is_point])
    rows = np.flatnonzero(is_placed & (radius_deg > 0) & (radius_deg < 90))
    if not len(rows):
        return circles
    counts = np.ceil(np.pi / 2 * np.sqrt(radius_deg[rows] / _CIRCLE_TOLERANCE_DEG))
    counts = np.clip(counts, *_CIRCLE_VERTICES).astype(np.int64)
    # An offset is measured in the plane that touches the centre, where the edges are straight.
    reach_deg = np.degrees(np.tan(np.radians(radius_deg[rows])) * 2 / (1 + np.cos(np.pi / counts)))
    bearings_deg = expand_ranges(np.zeros_like(counts), counts) * np.repeat(360 / counts, counts)
    owners = np.repeat(rows, counts)
    vertices = sphere.moved_towards(
        ra_deg[owners], dec_deg[owners], np.repeat(reach_deg, counts), bearings_deg
    )
    circles[rows] = _polygons(np.column_stack(vertices), counts)
    return circles
