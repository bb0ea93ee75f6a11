"""A block's positions on the sky, read from its columns and brought to the other side's frame and epoch."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from joiner import sphere
from skyjoin import angles, arrays
from skyjoin.errors import excerpt
from skyjoin.geometry.contract import Located
from skyjoin.geometry.sky import sexagesimal
from skyjoin.geometry.sky.columns import Measure, Motion, SkyColumns
from skyjoin.io.sources.blocks import Block

# Galactic to ICRS, as astropy defines it.
_TO_ICRS = np.array(
    [
        [-0.05487565771259163, 0.4941094371927268, -0.8676661375596576],
        [-0.8734370519556159, -0.4448297212232952, -0.19807633727300053],
        [-0.48383507361671546, 0.7469821839866676, 0.4559838136873016],
    ]
)
_HOURS_PER_DEGREE = 1 / 15


def locate(block: Block, columns: SkyColumns, to_icrs: bool) -> Located:
    reader = _Reader(block)
    ra, dec = (
        reader.points(columns.position)
        if isinstance(columns.position, str)
        else reader.angles(*columns.position)
    )
    present = np.isfinite(ra) & (np.abs(dec) <= 90)
    if not present.all():
        ra, dec = np.where(present, ra, 0), np.where(present, dec, 0)
    if ra.min(initial=0) < 0 or ra.max(initial=0) >= 360:
        # The remainder of a tiny negative angle rounds to 360.
        ra = ra % 360 % 360
    if columns.motion:
        ra, dec = sphere.moved(ra, dec, *reader.offsets_deg(columns.motion))
    if to_icrs:
        ra, dec = from_galactic(ra, dec)
    positions = {"ra": ra, "dec": dec}
    if isinstance(columns.error, Measure):
        positions["reach"] = columns.sigma * reader.errors_deg(columns.error)
    return Located(positions, present, reader.faults)


def from_galactic(lon_deg: np.ndarray, lat_deg: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return sphere.ra_dec_deg((_TO_ICRS[:, :, None] * sphere.unit_vectors(lon_deg, lat_deg)).sum(axis=1))


def to_galactic(ra_deg: np.ndarray, dec_deg: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return sphere.ra_dec_deg(_TO_ICRS.T @ sphere.unit_vectors(ra_deg, dec_deg))


class _Reader:
    def __init__(self, block: Block) -> None:
        self._block = block
        self.faults: dict[int, str] = {}

    def angles(self, ra: Measure, dec: Measure) -> tuple[np.ndarray, np.ndarray]:
        ra_deg, dec_deg = self._angle(ra, is_ra=True), self._angle(dec, is_ra=False)
        self._reject(np.isinf(ra_deg), ra.column, "is not an angle")
        self._reject(
            np.abs(dec_deg) > 90, dec.column, "is beyond ±90°. Are the columns swapped, or in another unit?"
        )
        return ra_deg, dec_deg

    def points(self, column: str) -> tuple[np.ndarray, np.ndarray]:
        from skyjoin.io.columns import wkt

        bounds, wkb, self.faults = wkt.parse(self._block.column(column))
        self._reject(wkt.other_than_points(bounds, wkb), column, "is not a point. For other shapes, use join")
        self._reject(np.abs(bounds[1]) > 90, column, "has a latitude beyond ±90°")
        return bounds[0], bounds[1]

    def errors_deg(self, error: Measure) -> np.ndarray:
        """A missing error counts as none."""
        values = self._numbers(error)
        self._reject(values < 0, error.column, "is a negative error")
        return np.asarray(np.maximum(values, 0))

    def offsets_deg(self, motion: Motion) -> tuple[np.ndarray, np.ndarray]:
        """A row that lacks its epoch or either part of its motion stays where it is."""
        start = self._epochs(motion.from_epoch) if isinstance(motion.from_epoch, str) else motion.from_epoch
        east, north = (
            self._numbers(speed, np.nan) * (motion.to_epoch - start) for speed in (motion.east, motion.north)
        )
        known = np.isfinite(east + north)
        return np.where(known, east, 0), np.where(known, north, 0)

    def _numbers(self, measure: Measure, missing: float = 0.0) -> np.ndarray:
        values, unread = self._block.floats(measure.column)
        self._reject(unread, measure.column, "is not a number")
        self._reject(np.isinf(values), measure.column, "is not finite")
        return np.where(np.isfinite(values), values / measure.per_degree, missing)

    def _angle(self, measure: Measure, is_ra: bool) -> np.ndarray:
        # No angle runs to thousands, so a comma in one is a decimal mark.
        values, unread = self._block.floats(measure.column, comma_is_decimal=True)
        degrees = values if measure.per_degree == 1 else values / measure.per_degree
        if len(unread):
            written = sexagesimal.parse(self._block.column(measure.column).take(unread))
            by_default = measure.per_degree == _HOURS_PER_DEGREE or (is_ra and measure.unit is None)
            in_hours = written.says_hours | (by_default & ~written.says_degrees)
            degrees = degrees.copy()
            degrees[unread] = np.where(in_hours, written.values * 15, written.values)
            self._reject(
                unread[np.isnan(written.values) | (in_hours & (not is_ra))], measure.column, "is not an angle"
            )
            too_many = unread[in_hours & (np.abs(written.values) > 24)]
            self._reject(
                too_many, measure.column, "is more than 24 hours. If it is in degrees, give --ra-unit deg"
            )
        return degrees

    def _epochs(self, column: str) -> np.ndarray:
        given = self._block.column(column)
        if pa.types.is_temporal(given.type):
            years = _julian_years(given)
        else:
            years, unread = self._block.floats(column)
            if len(unread):
                # Rows share their epochs, so each distinct one is read once.
                coded = given.take(unread).dictionary_encode()
                known = np.array([angles.parse_epoch(text) for text in coded.dictionary.to_pylist()], float)
                years = years.copy()
                years[unread] = np.nan_to_num(known)[arrays.numbers(coded.indices)]
        first, last = angles.EPOCH_RANGE
        self._reject(
            (years < first) | (years > last), column, f"is no ISO date or Julian year from {first} to {last}"
        )
        return np.asarray(np.clip(years, first, last))

    def _reject(self, rows: np.ndarray, column: str, problem: str) -> None:
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        if len(rows):
            for row, value in zip(
                rows.tolist(), self._block.column(column).take(rows).to_pylist(), strict=True
            ):
                self.faults.setdefault(row, f"{column} {excerpt(str(value))} {problem}")


def _julian_years(times: pa.Array) -> np.ndarray:
    microseconds = (
        pc.cast(times, pa.timestamp("us"), safe=False).cast(pa.int64()).cast(pa.float64(), safe=False)
    )
    # J1970.0 is the start of 1970, from which timestamps count.
    return np.asarray(1970 + arrays.numbers(microseconds) / 1e6 / angles.SECONDS_PER_JULIAN_YEAR)
