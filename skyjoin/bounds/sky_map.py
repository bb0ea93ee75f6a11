"""The credible region of a HEALPix probability map in FITS, such as that of a gravitational wave.

A flat map may have tens of millions of pixels, so it is read in blocks, twice. The first pass finds about how
dense the region's edge is, and the second keeps only the pixels that are at least that dense.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from skyjoin import arrays
from skyjoin.bounds.regions import CredibleRegion
from skyjoin.errors import InputError
from skyjoin.io import fits
from skyjoin.io.columns import plain_types
from skyjoin.io.fits.header import column_names
from tiler import ranges
from tiler.healpix import FINEST_ORDER, PIXEL_COUNT

_FLAT_ORDERINGS = ("RING", "NESTED", "NEST")
_EQUATORIAL, _GALACTIC = ("C", "Q", "CELESTIAL", "EQUATORIAL", "ICRS", "FK5"), ("G", "GALACTIC")
_DENSITY_NAMES, _PROBABILITY_NAMES = ("PROBDENSITY",), ("PROB", "PROBABILITY")
_INDEX_NAMES = ("UNIQ", "NUNIQ", "PIXEL")
# HEALPix marks a pixel with no value as -1.6375e30.
_BELOW_UNSEEN = -1e30
_NORMALISATION_TOLERANCE = 1e-3
_BLOCK_BYTES = 2_000_000
# Positive doubles sort as their bits do. Without these bits, densities fall in bins that are about 3% wide.
_BITS_WITHIN_BIN = 47
_BIN_COUNT = 1 << 16
# Every task holds the region. This is enough for the whole sky at NSIDE 512.
_MOST_RUNS = 12 * 512**2
# Rounding drops the error of long sums, so that 0.4 and 0.5 are within 0.9.
_LEVEL_DECIMALS = 12


class _Runs(NamedTuple):
    """Ranges of order-29 pixels, each with one density in the map's own unit."""

    starts: np.ndarray
    stops: np.ndarray
    densities: np.ndarray

    def take(self, places: np.ndarray) -> "_Runs":
        return _Runs(self.starts[places], self.stops[places], self.densities[places])

    @property
    def weights(self) -> np.ndarray:
        """Proportional to the probabilities."""
        return np.asarray(self.densities * (self.stops - self.starts))

    @property
    def bins(self) -> np.ndarray:
        return np.asarray(self.densities.view(np.int64) >> _BITS_WITHIN_BIN)

    def merged(self) -> "_Runs":
        """In order, with neighbours of one density as one run. Most flat maps repeat coarser pixels."""
        if not len(self.starts):
            return self
        starts, stops, densities = self.take(np.argsort(self.starts, kind="stable"))
        if np.any(starts[1:] < stops[:-1]):
            raise InputError("some of the map's pixels overlap, or are listed twice.")
        is_break = (starts[1:] > stops[:-1]) | (densities[1:] != densities[:-1])
        is_first, is_last = np.append(True, is_break), np.append(is_break, True)
        return _Runs(starts[is_first], stops[is_last], densities[is_first])


def is_map(header: Any) -> bool:
    """Whether a FITS table has values for HEALPix pixels. A MOC has only the pixels."""
    names, ordering = _names_in(header), _word(header, "ORDERING")
    if ordering in ("NUNIQ", "RANGE") or {"UNIQ", "NUNIQ"} & {*names}:
        return len(names) > 1
    return ordering in _FLAT_ORDERINGS or (_word(header, "PIXTYPE") == "HEALPIX" and "NSIDE" in header)


def _names_in(header: Any) -> list[str]:
    return [name.upper() for name in column_names(header)]


def _word(header: Any, keyword: str) -> str:
    return str(header.get(keyword, "")).strip().upper()


def credible_region(uri: str, header: Any, probability: float) -> CredibleRegion:
    """The pixels whose credible level is at most `probability`. The map is the file's first table."""
    sky_map = _Map(uri, header)
    bin_weights = np.zeros(_BIN_COUNT)
    for runs in sky_map.blocks(places_matter=False):
        bin_weights += np.bincount(runs.bins, runs.weights, _BIN_COUNT)
    total_weight = math.fsum(bin_weights)
    sky_map.check_normalised(total_weight)
    # A bin is wanted unless the denser ones already hold more than the probability.
    denser_weights = np.cumsum(bin_weights[::-1])[::-1] - bin_weights
    least_bin = int(np.argmax(denser_weights <= (probability + 10**-_LEVEL_DECIMALS) * total_weight))
    runs = _densest_runs(sky_map, least_bin)

    distinct, ranks = np.unique(runs.densities, return_inverse=True)
    weights_at_least = np.cumsum(np.bincount(ranks, runs.weights, len(distinct))[::-1])[::-1]
    levels = np.minimum(np.round(weights_at_least / total_weight, _LEVEL_DECIMALS), 1)[ranks]
    is_inside = levels <= probability
    return _region_of(runs.take(is_inside), levels[is_inside], sky_map.is_galactic, probability)


def _densest_runs(sky_map: "_Map", least_bin: int) -> _Runs:
    kept: list[_Runs] = []
    for runs in sky_map.blocks(places_matter=True):
        kept.append(runs.take((runs.bins >= least_bin) & (runs.densities > 0)).merged())
        if sum(len(some.starts) for some in kept) > _MOST_RUNS:
            raise InputError(
                f"the credible region has over {_MOST_RUNS:,} pixels, which are too many for each task to "
                "hold. Give a lower --credible, or a map with a lower NSIDE."
            )
    return _Runs(*map(np.concatenate, zip(*kept, strict=True))).merged()


def _region_of(runs: _Runs, levels: np.ndarray, is_galactic: bool, probability: float) -> CredibleRegion:
    """The gaps between the runs have the level 1, which is that of a pixel with no probability."""
    gap_starts = np.append(0, runs.stops)
    gap_starts = gap_starts[gap_starts < np.append(runs.starts, PIXEL_COUNT)]
    starts, levels = np.append(runs.starts, gap_starts), np.append(levels, np.ones(len(gap_starts)))
    order = np.argsort(starts, kind="stable")
    edges = ranges.SKY if probability == 1 else ranges.of(runs.starts, runs.stops)
    return CredibleRegion(is_galactic, edges.tobytes(), starts[order].tobytes(), levels[order].tobytes())


class _Map:
    """What a map's header says, and its pixels."""

    def __init__(self, uri: str, header: Any) -> None:
        self._uri, self._header = uri, header
        self._columns = dict(zip(_names_in(header), column_names(header), strict=True))
        frame = _word(header, "COORDSYS") or "C"
        if frame not in (*_EQUATORIAL, *_GALACTIC):
            raise InputError(f"its COORDSYS is {frame!r}, and a map must be equatorial (C) or galactic (G).")
        self.is_galactic = frame in _GALACTIC
        self._ordering = _word(header, "ORDERING")
        self._index = next((name for name in _INDEX_NAMES if name in self._columns), None)
        self._is_multi_order = self._ordering == "NUNIQ" or self._index in ("UNIQ", "NUNIQ")
        if self._index is None and (self._is_multi_order or _word(header, "INDXSCHM") == "EXPLICIT"):
            self._index = next(iter(self._columns))
        if not self._is_multi_order and self._ordering not in _FLAT_ORDERINGS:
            raise InputError("the map's header must give its ORDERING, as RING, NESTED or NUNIQ.")
        others = [name for name in self._columns if name != self._index]
        if not others:
            raise InputError("the map has no column of probabilities.")
        known = (name for name in (*_DENSITY_NAMES, *_PROBABILITY_NAMES) if name in others)
        self._value = next(known, others[0])

    def check_normalised(self, total_weight: float) -> None:
        """Scaling is no cure: a map that adds up to 0.9 may as well have been cut to its 90% region."""
        total = total_weight
        if self._value in _DENSITY_NAMES:
            number = list(self._columns).index(self._value) + 1
            is_per_deg2 = "DEG" in _word(self._header, f"TUNIT{number}")
            total *= 4 * math.pi * (math.degrees(1) ** 2 if is_per_deg2 else 1) / PIXEL_COUNT
        if not abs(total - 1) <= _NORMALISATION_TOLERANCE:
            name = self._columns[self._value]
            remedy = f" If it is the whole map, divide {name} by that sum." if 0 < total < math.inf else ""
            raise InputError(
                f"the map is not normalised: the probabilities of its column {name} add up to {total:.6g}, "
                f"and not to 1.{remedy}"
            )

    def blocks(self, places_matter: bool) -> Iterator[_Runs]:
        """Unless `places_matter`, RING numbers are taken as NESTED ones, which gives the same areas."""
        names = [self._columns[name] for name in (self._value, self._index) if name]
        first_pixel = next_pixel = int(self._header.get("FIRSTPIX", 0))
        for batch in fits.read(self._uri, 0, range(self._header["NAXIS2"]), names, _BLOCK_BYTES):
            values = self._values_in(batch.column(0))
            if self._index:
                numbers = self._numbers_in(batch.column(1), len(values))
            else:
                numbers = np.arange(next_pixel, next_pixel + len(values))
                next_pixel += len(values)
            if self._is_multi_order:
                pixels, orders = _pixels_and_orders(numbers)
            else:
                pixels, orders = self._nested(numbers, places_matter), np.array(self._order())
            sizes = np.int64(1) << 2 * (FINEST_ORDER - orders)
            densities = values if self._value in _DENSITY_NAMES else values / sizes
            yield _Runs(pixels * sizes, (pixels + 1) * sizes, densities)
        is_partial = self._index or _word(self._header, "OBJECT") == "PARTIAL"
        if not is_partial and (first_pixel, next_pixel) != (0, 12 * 4 ** self._order()):
            raise InputError(f"the map has {next_pixel - first_pixel:,} pixels, which do not fit its NSIDE.")

    def _order(self) -> int:
        nside = self._header.get("NSIDE")
        if nside not in [2**order for order in range(FINEST_ORDER + 1)]:
            raise InputError(f"the map's NSIDE is {nside or 'missing'}, and must be a power of 2.")
        return int(nside).bit_length() - 1

    def _nested(self, numbers: np.ndarray, places_matter: bool) -> np.ndarray:
        order = self._order()
        if np.any((numbers < 0) | (numbers >= 12 * 4**order)):
            raise InputError("the map has more pixels than its NSIDE allows.")
        if self._ordering != "RING" or not places_matter:
            return numbers
        import healpy  # type: ignore[import-untyped]

        return np.asarray(healpy.ring2nest(2**order, numbers))

    def _values_in(self, column: pa.Array) -> np.ndarray:
        """With 0 for a pixel that has no value. A row may hold many pixels."""
        name, values = self._columns[self._value], plain_types.items(column)
        if not (pa.types.is_floating(values.type) or pa.types.is_integer(values.type)):
            raise InputError(f"the map's column {name} holds no numbers.")
        numbers = arrays.numbers(values).astype(np.float64)
        if np.any((numbers < 0) & (numbers > _BELOW_UNSEEN)):
            raise InputError(f"the map's column {name} has negative values, so it holds no probabilities.")
        return np.where(numbers > 0, numbers, 0)

    def _numbers_in(self, column: pa.Array, count: int) -> np.ndarray:
        numbers = plain_types.items(column)
        if not pa.types.is_integer(numbers.type) or numbers.null_count or len(numbers) != count:
            raise InputError(f"the map's column {self._index} must hold an integer for each pixel.")
        return arrays.numbers(numbers).astype(np.int64)


def _pixels_and_orders(uniq: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """NUNIQ numbers a NESTED pixel as 4 * 4 ** order + pixel.

    >>> [part.tolist() for part in _pixels_and_orders(np.array([4, 15, 16]))]
    [[0, 11, 0], [0, 0, 1]]
    """
    firsts = 4 << 2 * np.arange(FINEST_ORDER + 2)
    if np.any((uniq < firsts[0]) | (uniq >= firsts[-1])):
        raise InputError("the map is damaged: its UNIQ holds a number that is no HEALPix pixel.")
    orders = np.searchsorted(firsts, uniq, side="right") - 1
    return uniq - firsts[orders], orders
