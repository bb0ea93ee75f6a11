"""A block's positions on the sky, read from its columns."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from joiner import sphere
from skyjoin import arrays
from skyjoin.arrays import Spans
from skyjoin.errors import excerpt
from skyjoin.geometry.contract import REPAIRED_TO_NOTHING, Located
from skyjoin.geometry.sky import sexagesimal
from skyjoin.geometry.sky.columns import Measure, SkyColumns
from skyjoin.io.sources.blocks import Block
from skyjoin.io.text import numbers as text_numbers

if TYPE_CHECKING:
    from skyjoin.io.columns.wkt import Parsed

# Galactic to ICRS, as astropy defines it.
_TO_ICRS = np.array(
    [
        [-0.05487565771259163, 0.4941094371927268, -0.8676661375596576],
        [-0.8734370519556159, -0.4448297212232952, -0.19807633727300053],
        [-0.48383507361671546, 0.7469821839866676, 0.4559838136873016],
    ]
)
_HOURS_PER_DEGREE = 1 / 15
_J2000_OR_BLANK = r"^\s*(j?2000([.,]0*)?|icrs|nan|null|)\s*$"


def locate(block: Block, columns: SkyColumns) -> Located:
    reader, more = Reader(block, {}), dict[str, Any]()
    if isinstance(columns.position, str):
        ra, dec, more = reader.shapes(columns.position, columns)
    else:
        ra, dec = reader.angles(*columns.position)
    if limit := columns.most_ra_deg:
        reader.reject(
            np.abs(ra) > limit,
            columns.names[0],
            f"is beyond ±{limit}°, and so no position. If it stands for none, give --null",
        )
    if columns.equinox:
        text = block.column(columns.equinox).cast(pa.large_string())
        is_other = pc.invert(pc.match_substring_regex(text, _J2000_OR_BLANK, ignore_case=True))
        reader.reject(arrays.flags(is_other), columns.equinox, "is not J2000. Name the frame with --frame")
    present = np.isfinite(ra) & (np.abs(dec) <= 90)
    if not present.all():
        ra, dec = np.where(present, ra, 0), np.where(present, dec, 0)
    if ra.min(initial=0) < 0 or ra.max(initial=0) >= 360:
        # The remainder of a tiny negative angle rounds to 360.
        ra = ra % 360 % 360
    return Located({"ra": ra, "dec": dec, **more}, present, reader.faults, reader.remarks)


def from_galactic(lon_deg: np.ndarray, lat_deg: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return sphere.ra_dec_deg((_TO_ICRS[:, :, None] * sphere.unit_vectors(lon_deg, lat_deg)).sum(axis=1))


def to_galactic(ra_deg: np.ndarray, dec_deg: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return sphere.ra_dec_deg(_TO_ICRS.T @ sphere.unit_vectors(ra_deg, dec_deg))


def _in_degrees(shapes: "Parsed", column: str, system: str, make_valid: bool) -> tuple["Parsed", np.ndarray]:
    """The same ground in longitude and latitude, and which shapes were repaired on their own map first."""
    from skyjoin.geometry.plane import reprojection, validation
    from skyjoin.io.columns import crs

    shapes, were_repaired = validation.validated(shapes, make_valid)
    new = reprojection.reprojected(shapes.bounds, shapes.wkb, system, crs.in_degrees(system))
    problem = f"{column} has no longitude and latitude in {crs.name(system)}"
    faults = dict.fromkeys(np.flatnonzero(new.are_broken).tolist(), problem) | shapes.faults
    # Edges that all but touched may now cross, which is no fault of the input.
    reprojected = shapes._replace(bounds=new.bounds, wkb=new.wkb, faults=faults)
    return validation.validated(reprojected, make_valid=True).shapes, were_repaired


class Reader:
    """Reads a block's columns, and notes in `faults` the first thing that is wrong with each row."""

    def __init__(self, block: Block, faults: Mapping[int, str]) -> None:
        self.block, self.faults = block, dict(faults)
        self.remarks: dict[str, np.ndarray] = {}

    def angles(self, ra: Measure, dec: Measure) -> tuple[np.ndarray, np.ndarray]:
        ra_deg, dec_deg = self._angle(ra, is_ra=True), self._angle(dec, is_ra=False)
        if dec.fractions and not dec.sign and pa.types.is_integer(self.block.column(dec.column).type):
            problem = (
                "is a whole number, which has lost any minus sign. Name a column of signs first in --dec"
            )
            self.reject((dec_deg > 0) & (dec_deg < 1), dec.column, problem)
        self.reject(np.isinf(ra_deg), ra.column, "is not an angle")
        self.reject(
            np.abs(dec_deg) > 90,
            dec.column,
            "is beyond ±90°. Are the columns swapped, in another unit, or in need of --null?",
        )
        return ra_deg, dec_deg

    def shapes(self, column: str, columns: SkyColumns) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
        """The centres and, unless all must be points, what else the rows carry."""
        from skyjoin.geometry.plane import validation
        from skyjoin.geometry.sky import shapes
        from skyjoin.io.columns import wkt

        system = columns.map_crs or columns.crs
        if text := self.block.spans(column):
            parsed = wkt.parse_text(
                text, lambda rows: self.block.column(column).take(rows), system, on_sky=True
            )
        else:
            parsed = wkt.parse(self.block.column(column), system=system)
        were_repaired = np.zeros(len(self.block), bool)
        if columns.map_crs:
            parsed, were_repaired = _in_degrees(parsed, column, columns.map_crs, columns.make_valid)
        bounds, wkb, self.faults = parsed
        is_other = wkt.other_than_points(bounds, wkb)
        if columns.points_only:
            self.reject(is_other, column, "is not a point. Only xmatch takes others, with no errors or --in")
        # A pole that was projected and brought back may be a rounding beyond itself.
        beyond = np.maximum(-bounds[1], bounds[3]) > 90 + 1e-9 * is_other
        self.reject(beyond, column, "has a latitude beyond ±90°")
        if limit := columns.most_ra_deg:
            is_far = is_other & (np.maximum(-bounds[0], bounds[2]) > limit)
            self.reject(is_far, column, f"has a longitude beyond ±{limit}°")
            beyond |= is_far
        if columns.points_only:
            return bounds[0], bounds[1], {}
        bounds = np.where(beyond, np.nan, bounds)
        caps = shapes.in_caps(bounds[0], bounds[1], wkb, columns.edges)
        for problem, rows in caps.problems.items():
            self.reject(rows, column, problem)
        if columns.edges.are_straight:
            # These are shapes on a map, so they are repaired as in a join on the plane.
            valid, is_repaired = validation.validated(
                wkt.Parsed(bounds, wkb, self.faults), columns.make_valid
            )
            self.faults, self.remarks[validation.REPAIRED] = valid.faults, is_repaired | were_repaired
            self.remarks[REPAIRED_TO_NOTHING] = (is_repaired | were_repaired) & np.isnan(valid.bounds[0])
            if is_repaired.any():
                caps = shapes.in_caps(valid.bounds[0], valid.bounds[1], valid.wkb, columns.edges)
        return caps.ra_deg, caps.dec_deg, caps.columns

    def degrees(self, measure: Measure, missing: float = 0.0) -> np.ndarray:
        values, unread = self.block.floats(measure.column)
        self.reject(unread, measure.column, "is not a number")
        self.reject(np.isinf(values), measure.column, "is not finite")
        return np.where(np.isfinite(values), values / measure.per_degree, missing)

    def _angle(self, measure: Measure, is_ra: bool) -> np.ndarray:
        if measure.fractions:
            return self._from_fields(measure)
        # No angle runs to thousands, so a comma in one is a decimal mark.
        if measure.half is None:
            text, (values, unread) = None, self.block.floats(measure.column, comma_is_decimal=True)
        else:
            text = sexagesimal.halves(self.block.column(measure.column))[measure.half]
            values, unread = text_numbers.floats(Spans.of(text), decimal_comma=True)
        degrees = values if measure.per_degree == 1 else values / measure.per_degree
        if len(unread):
            written = sexagesimal.parse(
                (self.block.column(measure.column) if text is None else text).take(unread)
            )
            by_default = measure.per_degree == _HOURS_PER_DEGREE or (is_ra and measure.unit is None)
            in_hours = written.says_hours | (by_default & ~written.says_degrees)
            degrees = degrees.copy()
            degrees[unread] = np.where(in_hours, written.values * 15, written.values)
            self.reject(
                unread[np.isnan(written.values) | (in_hours & (not is_ra))], measure.column, "is not an angle"
            )
            is_crosswise = written.says_north_or_south if is_ra else written.says_east_or_west
            self.reject(
                unread[is_crosswise], measure.column, "points along the other axis. Are the columns swapped?"
            )
            too_many = unread[in_hours & (np.abs(written.values) > 24)]
            self.reject(
                too_many, measure.column, "is more than 24 hours. If it is in degrees, give --ra-unit deg"
            )
        return degrees

    def _from_fields(self, measure: Measure) -> np.ndarray:
        """The sign may be on any field, since whole degrees of 0 cannot always carry it."""
        size, is_negative = np.zeros(len(self.block)), np.zeros(len(self.block), bool)
        parts = zip((measure.column, *measure.fractions), (1, *measure.parts_per_whole), strict=True)
        for place, (name, per_whole) in enumerate(parts):
            values, unread = self.block.floats(name, comma_is_decimal=True)
            self.reject(unread, name, "is not a number")
            if place:
                most = per_whole / 60 ** (place - 1)
                self.reject(np.abs(values) > most, name, f"is more than {most:g}")
            size += np.abs(np.nan_to_num(values) if place else values) / per_whole
            is_negative |= np.signbit(values) & ~np.isnan(values)
        if measure.per_degree == _HOURS_PER_DEGREE:
            self.reject(
                size > 24, measure.column, "is more than 24 hours. If it is in degrees, give --ra-unit deg"
            )
        if measure.sign:
            sign = text_numbers.tidied(self.block.column(measure.sign).cast(pa.large_string()), False)
            given = pc.utf8_trim_whitespace(self.block.column(measure.sign).cast(pa.large_string()))
            is_negative |= arrays.flags(pc.match_substring_regex(given, r"^[-−–SW]$"))
            self.reject(
                arrays.flags(pc.invert(pc.match_substring_regex(sign, r"^[+NSEW]$"))),
                measure.sign,
                "is no sign",
            )
        return np.asarray(np.where(is_negative, -size, size) / measure.per_degree)

    def reject(self, rows: np.ndarray, column: str, problem: str) -> None:
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        if len(rows):
            for row, value in zip(
                rows.tolist(), self.block.column(column).take(rows).to_pylist(), strict=True
            ):
                # The bytes of WKB would tell the reader nothing.
                shown = column if isinstance(value, bytes) else f"{column} {excerpt(str(value))}"
                self.faults.setdefault(row, f"{shown} {problem}")
