"""Columns of WKT, EWKT, hex WKB, WKB or STC-S, read into boxes and WKB."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from joiner.boxes import Boxes
from joiner.shapes import Shapes
from skyjoin import arrays
from skyjoin.arrays import Spans
from skyjoin.errors import OutputError, excerpt
from skyjoin.io.columns import crs, plain_wkb, plain_wkt, stcs, wkb_nesting
from skyjoin.io.columns.tags import GEOMETRY, tag

MAX_NESTING = 100
"""GEOS recurses once for each level of brackets."""
_TOO_DEEP = f"the shape is nested deeper than the limit of {MAX_NESTING}"
_SRID = r"(?i)^SRID=(?P<srid>\d+);\s*"
ANY_SYSTEM = "any"
_CURVED = (
    "it has a curved type, such as MULTISURFACE. Convert it, as with ST_CurveToLine or "
    "ogr2ogr -nlt CONVERT_TO_LINEAR"
)
_ROWS_FOR_SRID = 20
_NO_SHAPE = ["", "null", "none", "nan", "na", "n/a", "\\n"]


class Parsed(NamedTuple):
    bounds: np.ndarray
    """Shape (4, rows): least x and y, then greatest. NaN where a row has no position."""
    wkb: pa.Array
    """Null or empty for a point, whose bounds say it all."""
    faults: dict[int, str]
    """Why each unreadable row is so."""


def parse(column: pa.Array, system: str | None = ANY_SYSTEM) -> Parsed:
    """A row whose SRID is not that of the column's coordinate `system` is a fault."""
    if arrays.is_text(column.type):
        return parse_text(Spans.of(column), column.take, system)
    if not arrays.is_binary(column.type):
        return parse_with_geos(column, system)
    bounds, data, offsets, srids = plain_wkb.parse(*Spans.of(column))
    faults = {} if system == ANY_SYSTEM else _in_other_systems(srids, system)
    return _completed_by_geos(Parsed(bounds, arrays.from_bytes(data, offsets), faults), column.take, system)


def parse_text(
    text: Spans, take: Callable[[np.ndarray], pa.Array], system: str | None, on_sky: bool = False
) -> Parsed:
    """`take` gives the rows that the scan leaves to GEOS. STC-S is a fault unless the shapes are `on_sky`."""
    bounds, *buffers = plain_wkt.parse(*text)
    scanned = Parsed(bounds, arrays.from_bytes(*buffers), {})
    unscanned = np.flatnonzero(np.isnan(bounds[0]))
    parsed = _completed_by_geos(scanned, take, system)
    if on_sky or not len(unscanned):
        return parsed
    # On the plane, one that crosses RA 0 or holds a pole would turn inside out.
    regions = unscanned[stcs.is_region(take(unscanned))]
    problem = "the shape is STC-S, a region of the sky, which only xmatch compares"
    return parsed._replace(faults=parsed.faults | dict.fromkeys(regions.tolist(), problem))


def _completed_by_geos(scanned: Parsed, take: Callable[[np.ndarray], pa.Array], system: str | None) -> Parsed:
    """Fill in the rows to which a scan kernel gave no bounds."""
    bounds, is_left = scanned.bounds, np.isnan(scanned.bounds[0])
    if not len(rest := np.flatnonzero(is_left)):
        return scanned
    bounds[:, rest], others, faults = parse_with_geos(take(rest), system=system)
    wkb = pc.replace_with_mask(scanned.wkb, is_left, others.fill_null(b""))
    return Parsed(bounds, wkb, scanned.faults | {int(rest[row]): reason for row, reason in faults.items()})


def no_wkb(rows: int) -> pa.Array:
    return arrays.from_bytes(np.zeros(0, np.uint8), np.zeros(rows + 1, np.int64))


def parse_with_geos(column: pa.Array, system: str | None = ANY_SYSTEM) -> Parsed:
    geometries, faults = to_geometries(column)
    if system != ANY_SYSTEM:
        faults |= _in_other_systems(_srids(column, geometries), system)
    _drop_empty_members(geometries)
    bounds = np.ascontiguousarray(shapely.bounds(geometries).reshape(-1, 4).T)
    vertices, owners = shapely.get_coordinates(geometries, return_index=True)
    broken = np.unique(owners[~np.isfinite(vertices).all(axis=1)])
    is_point = shapely.get_type_id(geometries) == shapely.GeometryType.POINT
    for row in broken[~(is_point[broken] & ~np.isinf(bounds[:, broken]).any(axis=0))].tolist():
        faults[row] = f"the shape {excerpt(geometries[row].wkt)} has a coordinate that is not finite"
    geometries[broken], bounds[:, broken] = None, np.nan
    geometries[is_point] = None
    wkb = shapely.to_wkb(geometries, output_dimension=2, byte_order=1)
    return Parsed(bounds, pa.array(wkb, pa.large_binary()), faults)


def _drop_empty_members(geometries: np.ndarray) -> np.ndarray:
    """A prepared GEOS test crashes the process on `MULTIPOINT (EMPTY, (0 0))`. Returns the rows changed."""
    kinds = shapely.get_type_id(geometries)
    rows = np.flatnonzero((kinds >= shapely.GeometryType.MULTIPOINT) & ~shapely.is_empty(geometries))
    if not len(rows):
        return rows
    members, owner = shapely.get_parts(geometries[rows], return_index=True)
    owner, is_empty = rows[owner], shapely.is_empty(members)
    changed = np.union1d(owner[is_empty], owner[_drop_empty_members(members)])
    makers = (
        shapely.multipoints,
        shapely.multilinestrings,
        shapely.multipolygons,
        shapely.geometrycollections,
    )
    for kind, make in enumerate(makers, shapely.GeometryType.MULTIPOINT):
        kept = ~is_empty & np.isin(owner, changed) & (kinds[owner] == kind)
        make(members[kept], indices=owner[kept], out=geometries)
    return changed


def to_geometries(column: pa.Array) -> tuple[np.ndarray, dict[int, str]]:
    """Shapely objects, with None for a blank or unreadable row, and why each unreadable row is so."""
    geometries = np.full(len(column), None, object)
    faults: dict[int, str] = {}
    if arrays.is_binary(column.type):
        given = arrays.flags(pc.greater(pc.binary_length(column), 0))
        too_deep = wkb_nesting.too_deep(column, MAX_NESTING)
        _read(shapely.from_wkb, column, given & ~too_deep, geometries, faults)
        return geometries, faults | dict.fromkeys(np.flatnonzero(too_deep).tolist(), _TOO_DEEP)
    text = pc.replace_substring_regex(pc.ascii_trim_whitespace(column.cast(pa.large_string())), _SRID, "")
    given = arrays.flags(pc.is_valid(text)) & ~arrays.flags(
        pc.is_in(pc.ascii_lower(text), pa.array(_NO_SHAPE))
    )
    is_hex = arrays.flags(pc.match_substring_regex(text, r"^(\\x)?0[01][0-9A-Fa-f]*$"))
    too_deep = _nesting(text) > MAX_NESTING
    if is_hex.any():
        too_deep[is_hex] = wkb_nesting.too_deep(pc.ascii_ltrim(text.filter(is_hex), "\\x"), MAX_NESTING)
    faults |= dict.fromkeys(np.flatnonzero(too_deep).tolist(), _TOO_DEEP)
    # GEOS reads up to the first NUL, and would not see what follows it.
    text = pc.replace_substring(text, "\0", "?")
    is_region = stcs.is_region(text)
    if len(rows := np.flatnonzero(is_region)):
        geometries[rows], unread = stcs.to_geometries(text.take(rows))
        faults |= {int(rows[row]): reason for row, reason in unread.items()}
    _read(shapely.from_wkt, text, given & ~is_hex & ~is_region & ~too_deep, geometries, faults)
    if is_hex.any():
        _read(shapely.from_wkb, pc.ascii_ltrim(text, "\\x"), is_hex & ~too_deep, geometries, faults)
    return geometries, faults


def unwritable(field: pa.Field, faults: dict[int, str]) -> OutputError:
    """The error for a result's bad shapes. Only a column that gives the position is checked as it is read."""
    return OutputError(
        f"column {field.name!r}: {faults[min(faults)]}. To set such rows aside, run select on the input, "
        "with that column as --geom, and --rejects FILE."
    )


def as_wkb(column: pa.Array, field: pa.Field) -> pa.Array:
    """A result's column, with any shapes in it as WKB."""
    if tag(field, GEOMETRY) != "text":
        return column.cast(pa.large_binary()) if tag(field, GEOMETRY) else column
    shapes, faults = to_geometries(column)
    if faults:
        raise unwritable(field, faults)
    return pa.array(shapely.to_wkb(shapes, flavor="iso"), pa.large_binary())


def of_points(x: np.ndarray, y: np.ndarray) -> pa.Array:
    """WKB, which is null where there is no position."""
    records = np.empty(len(x), [("order", "u1"), ("kind", "<u4"), ("x", "<f8"), ("y", "<f8")])
    records["order"], records["kind"], records["x"], records["y"] = 1, 1, x, y
    points = arrays.from_bytes(records.view(np.uint8), np.arange(len(x) + 1) * records.itemsize)
    is_placed = np.isfinite(x + y)
    return points if is_placed.all() else pc.if_else(is_placed, points, None)


def declared_srid(column: pa.Array) -> int | None:
    """That of the first row that is EWKT or EWKB."""
    first = column.filter(pc.greater(pc.binary_length(column), 0))[:_ROWS_FOR_SRID]
    return next((srid for srid in _srids(first, to_geometries(first)[0]).tolist() if srid > 0), None)


def _in_other_systems(srids: np.ndarray, system: str | None) -> dict[int, str]:
    faults: dict[int, str] = {}
    for srid in np.unique(srids[srids > 0]).tolist():
        if not (system and crs.same(system, f"EPSG:{srid}")):
            others = f"are in {crs.name(system)}" if system else "have none"
            reason = f"the shape has SRID {srid}, and the first rows {others}. A column has one system"
            faults |= dict.fromkeys(np.flatnonzero(srids == srid).tolist(), reason)
    return faults


def _srids(column: pa.Array, geometries: np.ndarray) -> np.ndarray:
    srids = np.asarray(shapely.get_srid(geometries), np.int64)
    if not arrays.is_text(column.type):
        return srids
    digits = pc.struct_field(pc.extract_regex(column, r"(?i)^\s*SRID=(?P<srid>\d{1,18});"), "srid")
    return np.asarray(np.maximum(srids, arrays.numbers(pc.fill_null(digits.cast(pa.int64()), 0))))


def converted(bounds: np.ndarray, wkb: pa.Array, convert: crs.Conversion) -> Parsed:
    """With each vertex converted. The faults are the rows with one that cannot be."""
    others = np.flatnonzero(is_other := other_than_points(bounds, wkb))
    new = np.stack(convert(bounds[0], bounds[1]) * 2)
    is_lost = ~np.isfinite(new).all(axis=0) & ~np.isnan(bounds[:2]).any(axis=0) & ~is_other
    if len(others):
        shapes = shapely.from_wkb(arrays.numbers(wkb.take(others)))
        vertices, owners = shapely.get_coordinates(shapes, return_index=True)
        vertices = np.column_stack(convert(*vertices.T))
        is_lost[others[owners[is_bad := ~np.isfinite(vertices).all(axis=1)]]] = True
        shapes = shapely.set_coordinates(shapes, np.where(is_bad[:, None], 0, vertices))
        new[:, others] = shapely.bounds(shapes).T
        wkb = pc.replace_with_mask(wkb, is_other, pa.array(shapely.to_wkb(shapes, byte_order=1), wkb.type))
    new[:, is_lost] = np.nan
    return Parsed(new, wkb, dict.fromkeys(np.flatnonzero(is_lost).tolist(), "cannot be reprojected"))


def other_than_points(bounds: np.ndarray, wkb: pa.Array) -> np.ndarray:
    return np.asarray((np.diff(arrays.bytes_and_offsets(wkb)[1]) > 0) & ~np.isnan(bounds[0]))


def to_shapes(bounds: Sequence[np.ndarray] | np.ndarray, wkb: pa.Array) -> Shapes:
    """Rows that all have a position, as the match kernel takes them."""
    data, offsets = arrays.bytes_and_offsets(wkb)
    low = np.stack(list(bounds[:2]))
    boxes = Boxes(low, np.stack(list(bounds[2:])) if len(data) else low)
    return Shapes(boxes, data, offsets, lambda rows: shapely.from_wkb(arrays.numbers(wkb.take(rows))))


def _nesting(text: pa.Array) -> np.ndarray:
    """Each row's deepest bracket, or 0 where the row has too few brackets to matter."""
    depths = np.zeros(len(text), np.int64)
    suspects = np.flatnonzero(arrays.flags(pc.greater(pc.count_substring(text, "("), MAX_NESTING)))
    if len(suspects):
        data, offsets = arrays.bytes_and_offsets(text.take(suspects))
        brackets = np.flatnonzero(data | 1 == ord(")"))
        depth = np.concatenate([[0], np.cumsum(np.where(data[brackets] == ord("("), 1, -1))])
        firsts = np.searchsorted(brackets, offsets[:-1])
        depths[suspects] = np.maximum.reduceat(depth, firsts) - depth[firsts]
    return depths


def _read(
    reader: np.ufunc, column: pa.Array, chosen: np.ndarray, geometries: np.ndarray, faults: dict[int, str]
) -> None:
    rows = np.flatnonzero(chosen)
    values = arrays.numbers(column.take(rows))
    with np.errstate(all="ignore"):
        try:
            # This closes a ring whose last vertex is not its first.
            geometries[rows] = reader(values, on_invalid="fix")
        except NotImplementedError:
            # One curved shape makes shapely refuse the whole array.
            for half in np.array_split(rows, 2) if len(rows) > 1 else ():
                _read(reader, column, np.isin(np.arange(len(column)), half), geometries, faults)
    # shapely takes a collection that has curved members, and fails on them later.
    collections = rows[shapely.get_type_id(geometries[rows]) == shapely.GeometryType.GEOMETRYCOLLECTION]
    if len(collections):
        texts = pa.array(shapely.to_wkt(geometries[collections], rounding_precision=0), pa.large_string())
        geometries[collections[arrays.flags(pc.match_substring_regex(texts, "CURVE|CIRCULAR|SURFACE"))]] = (
            None
        )
    unread = shapely.is_missing(geometries[rows])
    for row, value in zip(rows[unread].tolist(), values[unread], strict=True):
        if isinstance(value, bytes) and value.startswith((b"{", b"[", b'"')):
            # The GeoJSON reader leaves such a geometry as its text.
            faults[row] = (
                f"{excerpt(value.decode(errors='replace'))} is not a GeoJSON geometry, which needs a known "
                "type, and numbers without quotes in lists as deep as that type has"
            )
            continue
        is_wkt = reader is shapely.from_wkt
        shown = excerpt(value) if is_wkt else "the WKB"
        faults[row] = f"{shown} is not a valid point, line or polygon: {_why_unreadable(reader, value)}"


def _why_unreadable(reader: np.ufunc, value: str | bytes) -> str:
    try:
        with np.errstate(all="ignore"):
            reader(value)
    except NotImplementedError:
        return _CURVED
    except (shapely.errors.GEOSException, UnicodeDecodeError) as error:
        reason = re.sub(r"^\w+Exception: ", "", " ".join(str(error).split()))
        return reason.replace("point array must contain 0 or >1 elements", "a line has only one vertex")[:200]
    return _CURVED
