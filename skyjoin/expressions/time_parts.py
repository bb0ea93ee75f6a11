"""The functions that give a part of a time. They read the clock of the time's own zone."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjoin.expressions import durations, text_order
from skyjoin.expressions.values import Operation, Value, has_type

_PERIODS = ("year", "quarter", "month", "week", "day", "hour", "minute", "second")
_MJD_OF_1970 = 40_587


def _clocks(time: Value) -> pa.Array:
    """What the clock showed at each time, as timestamps with no zone."""
    if has_type(time, pa.types.is_timestamp):
        return pc.local_timestamp(time) if time.type.tz else time
    found = text_order.all_times(time)
    return pa.array(found.seconds + found.offset_s, pa.timestamp("s"), mask=~found.is_time)


def _like(given: Value, result: pa.Array) -> Value:
    return result if isinstance(given, pa.Array) else result[0].as_py()


def _part(name: str, time: Value) -> Value:
    is_time_of_day = name == "hour" and has_type(time, pa.types.is_time)
    return _like(time, pc.call_function(name, [time if is_time_of_day else _clocks(time)]))


def date_trunc(period: Value, time: Value) -> pa.Array:
    """The start of the month, day or other period that holds each time, with no zone."""
    if not (isinstance(period, str) and period.lower() in _PERIODS and isinstance(time, pa.Array)):
        raise TypeError(f"takes a period in quotes, then a column of times. Periods: {', '.join(_PERIODS)}")
    return pc.floor_temporal(_clocks(time), unit=period.lower()).cast(pa.timestamp("s"))


def mjd(time: Value) -> Value:
    """The modified Julian date, in UTC where the time has a zone."""
    found = text_order.all_times(time)
    days, seconds = np.divmod(found.seconds, 86_400)
    fraction = (seconds + found.nanoseconds / 1e9) / 86_400
    return _like(time, pa.array(days + _MJD_OF_1970 + fraction, mask=~found.is_time))


FUNCTIONS: dict[str, Operation] = {
    **{name: partial(_part, name) for name in ("year", "month", "day", "hour")},
    "date_trunc": date_trunc,
    "mjd": mjd,
    "seconds": durations.seconds,
}
