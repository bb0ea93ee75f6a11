"""Windows: bounds on the difference between a right row's value and a left row's."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from joiner.pairs import RIGHT
from skyjoin import arrays
from skyjoin.criteria.conditions import keys, zones
from skyjoin.criteria.conditions.terms import Conversion, Term
from skyjoin.expressions import arithmetic, durations, times
from skyjoin.expressions.values import missing

# A window is searched this much wider than it is. Up to `_FARTHEST` widths from zero, that covers the
# rounding of the values. Those beyond are all taken to be there, which costs time and loses nothing.
_WIDENING = 1 + 1 / 16
_FARTHEST = 2.0**44
# A difference of two float32 values is rounded to about 1e-7 of itself.
_LEAST_SHARE_OF_BOUNDS = 1e-4
_LEAST_WIDTH_S = 1e-3


class Window(NamedTuple):
    terms: tuple[Term, Term]
    least: float
    greatest: float
    """Of the right term less the left one. For times they are in seconds."""
    conversion: Conversion
    least_width: float = 0.0

    @classmethod
    def of(
        cls, terms: tuple[Term, Term], least: float, greatest: float, kinds: Sequence[pa.DataType]
    ) -> "Window | None":
        """None for types that have no place along an axis."""
        if all(map(keys.is_number, kinds)):
            return cls(terms, least, greatest, _numbers)
        conversion: Conversion
        if all(map(pa.types.is_duration, kinds)):
            conversion = durations.seconds
        elif all(map(pa.types.is_time, kinds)):
            conversion = _seconds_of_day
        elif all(times.is_instant(kind) or arrays.is_text(kind) for kind in kinds):
            typed_zones = (kind.tz for kind in kinds if pa.types.is_timestamp(kind))
            conversion = partial(_seconds_since_1970, terms, next(typed_zones, None))
        else:
            return None
        return cls(terms, least, greatest, conversion, _LEAST_WIDTH_S)

    @property
    def is_symmetric(self) -> bool:
        return self.terms[0].is_like(self.terms[1])

    def in_either_order(self) -> "Window":
        """A window that also holds this one's pairs with their sides swapped, if its terms are alike."""
        widest = max(abs(self.least), abs(self.greatest))
        return self._replace(least=-widest, greatest=widest) if self.is_symmetric else self

    def places(self, side: int, table: pa.RecordBatch) -> np.ndarray:
        """A number for each row, or NaN. Those of a pair in the window are less than a half apart."""
        values = arrays.numbers(self.terms[side].converted(table, "-", self.conversion))
        size = max(abs(self.least), abs(self.greatest))
        width = max(self.greatest - self.least, size * _LEAST_SHARE_OF_BOUNDS, self.least_width) or 1.0
        shift = self.least / 2 + self.greatest / 2 if side == RIGHT else 0.0
        with np.errstate(over="ignore"):
            return np.asarray(np.clip((values - shift) / (width * _WIDENING), -_FARTHEST, _FARTHEST))


def _numbers(values: pa.Array) -> pa.Array:
    doubles = arithmetic.numeric(values).astype(np.float64, copy=False)
    return pa.array(np.where(missing(values), np.nan, doubles) if values.null_count else doubles)


def _seconds_of_day(values: pa.Array) -> pa.Array:
    return durations.seconds(values.cast(pa.time64("ns")).view(pa.duration("ns")))


def _seconds_since_1970(terms: tuple[Term, Term], zone: str | None, values: pa.Array) -> pa.Array:
    found = keys.times_of(values, zone)
    zones.report(terms, values, found, found.is_time)
    return pa.array(np.where(found.is_time, found.seconds + found.nanoseconds / 1e9, np.nan))
