"""Reading dates and times from text. Each value is read alone, so its neighbours never change its meaning."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjoin import arrays
from skyjoin.expressions.values import matches

AMBIGUOUS = "may have its day or its month first. Say which: to_time({name}, 'dmy') or to_time({name}, 'mdy')"
UNREADABLE = (
    "looks like a date, but is none that can be read. Write it in ISO 8601, as 2019-12-31T23:59:00+01:00, "
    "or order it as text with as_text({name})"
)
ORDERS = ("dmy", "mdy")
_DAY_S, _NS_PER_S = 86_400, 10**9
_TICKS_PER_S = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_MONTH_NAMES = (
    "JANUARY", "FEBRUARY", "MARCH", "APRIL", "MAY", "JUNE",
    "JULY", "AUGUST", "SEPTEMBER", "OCTOBER", "NOVEMBER", "DECEMBER",
)  # fmt: skip
_ANY_MONTH = "|".join([*(f"{name[:3]}(?:{name[3:]})?" for name in _MONTH_NAMES), "SEPT"])
_MONTH = rf"(?P<month_name>{_ANY_MONTH})\.?"
_DAY = r"(?P<day>\d\d?)(?:ST|ND|RD|TH)?"
_YEAR = r"(?P<year>\d{4})"
# Many codes look like the short forms, which therefore need a likely year.
_LIKELY_YEAR = r"(?P<year>(?:1[5-9]|2[01])\d\d)"
_WEEKDAY = r"(?:(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,? +)?"
_CLOCK = (
    r"(?:(?:[T_]|,? +)(?P<hour>\d\d?)(?::?(?P<minute>\d\d)(?::?(?P<second>\d\d))?)?(?:[.,](?P<fraction>\d+))?"
    r" *(?P<half>[AP]M)? *(?P<utc>Z|UTC?|GMT)?"
    r"(?:(?P<sign>[-+])(?P<zone_hours>\d\d)(?::?(?P<zone_minutes>\d\d))?)?)?"
)
_SPELLINGS = (
    rf"{_YEAR}[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?){_CLOCK}",
    rf"(?P<first_number>\d\d?)[-/.](?P<second_number>\d\d?)[-/.]{_YEAR}{_CLOCK}",
    rf"{_LIKELY_YEAR}(?P<month>\d\d)(?P<day>\d\d){_CLOCK}",
    rf"{_LIKELY_YEAR}-?(?P<day_of_year>\d{{3}}){_CLOCK}",
    rf"{_YEAR}-?W(?P<week>\d\d)(?:-?(?P<weekday>[1-7]))?{_CLOCK}",
    rf"{_LIKELY_YEAR}(?:[-/](?P<month>0[1-9]|1[0-2]))?",
    rf"{_WEEKDAY}{_DAY}\.?[-/ ]?{_MONTH},?[-/ ]?{_YEAR}{_CLOCK}",
    rf"{_WEEKDAY}{_MONTH}[-/ ]+{_DAY}[-/, ]+{_YEAR}{_CLOCK}",
    rf"{_YEAR}[-/ ]{_MONTH}[-/ ]{_DAY}{_CLOCK}",
    rf"{_MONTH}[-/ ]{_YEAR}",
)
_START_OF_A_DATE = rf"(?i)^[^a-z0-9]*(\d|{_ANY_MONTH}|MON|TUE|WED|THU|FRI|SAT|SUN)"
_LOOKS_LIKE_A_DATE = (
    r"^([-+]?\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d|\d{4}))($|[TZ ,_+:-])|^\d\d?/\d{4}$"
    rf"|^{_WEEKDAY}(\d\d?[-/ ]?({_ANY_MONTH})|({_ANY_MONTH}))[-/., ]+\d"
)


class ParsedTimes(NamedTuple):
    is_time: np.ndarray
    seconds: np.ndarray
    """Since 1970, in UTC if the row has a zone."""
    nanoseconds: np.ndarray
    """Within the second. In a leap second they exceed one second."""
    has_zone: np.ndarray
    offset_s: np.ndarray
    is_ambiguous: np.ndarray
    """The row is a date both with its day first and with its month first."""
    is_unreadable: np.ndarray
    """The row looks like a date, and is none: 30 February, a year of two digits, a zone such as CST."""

    @classmethod
    def none(cls, rows: int) -> "ParsedTimes":
        kinds = (bool, np.int64, np.int64, bool, np.int64, bool, bool)
        return cls(*(np.zeros(rows, kind) for kind in kinds))

    def as_timestamps(self) -> pa.Array:
        """To the microsecond, with no zone."""
        microseconds = self.seconds * 10**6 + self.nanoseconds // 1000
        return pa.array(microseconds, pa.timestamp("us"), mask=~self.is_time)


def is_instant(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind))


def of_typed(column: pa.Array) -> ParsedTimes:
    """The times of a column of timestamps or dates."""
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("ms"))
    ticks_per_s = _TICKS_PER_S[column.type.unit]
    seconds, ticks = np.divmod(arrays.numbers(column.cast(pa.int64()).fill_null(0)), ticks_per_s)
    return ParsedTimes.none(len(column))._replace(
        is_time=arrays.numbers(column.is_valid()),
        seconds=seconds,
        nanoseconds=ticks * (_NS_PER_S // ticks_per_s),
        has_zone=np.full(len(column), column.type.tz is not None),
    )


def in_zone(times: ParsedTimes, zone: str) -> ParsedTimes:
    """The times, where those with no zone are taken to be in that one."""
    on_the_clock = pa.array(times.seconds, pa.timestamp("s"), mask=times.has_zone | ~times.is_time)
    try:
        zoned = of_typed(pc.assume_timezone(on_the_clock, zone))
    except pa.ArrowInvalid:
        raise ValueError(
            f"is given a time that the clocks of {zone} skip or repeat. Give its offset"
        ) from None
    seconds = np.where(times.has_zone, times.seconds, zoned.seconds)
    return times._replace(seconds=seconds, has_zone=times.is_time)


def read(text: pa.Array, order: str | None = None) -> ParsedTimes:
    """Read ISO 8601, and every other spelling that can mean one thing. `order` settles `12/11/2020`.

    >>> read(pa.array(["1970-01-01T02:00+01", "2 Jan 1970", "1970-W01-6"])).seconds.tolist()
    [3600, 86400, 172800]
    """
    if (usual := _read_by_arrow(text)) is not None:
        return usual
    may_be_time = matches(text, _START_OF_A_DATE)
    if not may_be_time.any():
        return ParsedTimes.none(len(text))
    coded = pc.if_else(may_be_time, text, "").dictionary_encode()
    distinct = pc.replace_substring(pc.ascii_upper(pc.utf8_trim_whitespace(coded.dictionary)), "−", "-")
    times = ParsedTimes.none(len(distinct))
    waiting = np.flatnonzero(matches(distinct, r"\d{4}"))
    for spelling in _SPELLINGS:
        fits = matches(distinct.take(waiting), f"^{spelling}$")
        if fits.any():
            parts = _Parts(pc.extract_regex(distinct.take(waiting[fits]), f"^{spelling}$"))
            for whole, found in zip(times, _times_of(parts, order), strict=True):
                whole[waiting[fits]] = found
            waiting = waiting[~fits]
    times.is_unreadable[:] = ~(times.is_time | times.is_ambiguous) & matches(distinct, _LOOKS_LIKE_A_DATE)
    return ParsedTimes(*(field[arrays.numbers(coded.indices)] for field in times))


def _read_by_arrow(text: pa.Array) -> ParsedTimes | None:
    """Most columns are all in one of ISO 8601's usual spellings, which Arrow reads faster."""
    for zone_length in (0, len("Z"), len("+01:00")):
        with suppress(pa.ArrowInvalid):
            kind = pa.timestamp("us", "UTC" if zone_length else None)
            # A cast is slow to fail on many rows.
            text[:16].cast(kind)
            times = of_typed(text.cast(kind))
            if zone_length == 0:
                return times
            zones = pc.utf8_slice_codeunits(text, -zone_length).unique().drop_null()
            if matches(zones, r"^(Z|[-+]\d\d:\d\d)$").all():
                clocks = of_typed(pc.utf8_slice_codeunits(text, 0, -zone_length).cast(pa.timestamp("us")))
                return times._replace(offset_s=clocks.seconds - times.seconds)
    return None


class _Parts:
    """The groups of a spelling's pattern, for the rows that match it."""

    def __init__(self, groups: pa.StructArray) -> None:
        self._groups = groups

    def text(self, name: str) -> pa.Array:
        if self._groups.type.get_field_index(name) < 0:
            return pa.repeat("", len(self._groups))
        return self._groups.field(name)

    def has(self, name: str) -> np.ndarray:
        return ~self.equals(name, "")

    def equals(self, name: str, text: str) -> np.ndarray:
        return arrays.flags(pc.equal(self.text(name), text))

    def number(self, name: str, default: int = 0) -> np.ndarray:
        digits = pc.if_else(self.has(name), self.text(name), None)
        return arrays.numbers(digits.cast(pa.int64()).fill_null(default))


def _times_of(parts: _Parts, order: str | None) -> ParsedTimes:
    days, is_date, is_ambiguous = _days_of(parts, order)
    seconds, nanoseconds, is_clock = _clocks_of(parts)
    zone_hours, zone_minutes = parts.number("zone_hours"), parts.number("zone_minutes")
    offset_s = (zone_hours * 3600 + zone_minutes * 60) * np.where(parts.equals("sign", "-"), -1, 1)
    is_valid = is_date & is_clock & (zone_hours < 24) & (zone_minutes < 60)
    return ParsedTimes(
        is_time=is_valid & ~is_ambiguous,
        seconds=days * _DAY_S + seconds - offset_s,
        nanoseconds=nanoseconds,
        has_zone=parts.has("utc") | parts.has("sign"),
        offset_s=offset_s,
        is_ambiguous=is_valid & is_ambiguous,
        is_unreadable=~is_valid,
    )


def _days_of(parts: _Parts, order: str | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The days since 1970, the rows that are dates, and the rows that are two different dates."""
    year, month, day = parts.number("year"), parts.number("month", 1), parts.number("day", 1)
    is_ambiguous = np.zeros(len(year), bool)
    period_start, period_stop = _month_start(year, 1), _month_start(year, 13)
    if parts.has("week").any():
        # Week 1 holds 4 January, and a week belongs to the year of its Thursday. Day 0 was a Thursday.
        fourth = period_start + 3
        thursday = fourth - (fourth + 3) % 7 + 3 + 7 * (parts.number("week") - 1)
        is_date = (period_start <= thursday) & (thursday < period_stop)
        return thursday + parts.number("weekday", 1) - 4, is_date, is_ambiguous
    if parts.has("day_of_year").any():
        days = period_start + parts.number("day_of_year") - 1
        return days, (period_start <= days) & (days < period_stop), is_ambiguous
    if parts.has("month_name").any():
        short_names = pc.utf8_slice_codeunits(parts.text("month_name"), 0, 3)
        month = arrays.numbers(pc.index_in(short_names, pa.array(name[:3] for name in _MONTH_NAMES))) + 1
    if parts.has("first_number").any():
        first, second = parts.number("first_number"), parts.number("second_number")
        if order is None:
            is_ambiguous = (first <= 12) & (second <= 12) & (first != second)
        day_is_first = first > 12 if order is None else order == "dmy"
        day, month = np.where(day_is_first, first, second), np.where(day_is_first, second, first)
    days = _month_start(year, month) + day - 1
    is_date = (month >= 1) & (month <= 12) & (day >= 1) & (days < _month_start(year, month + 1))
    return days, is_date, is_ambiguous


def _month_start(year: np.ndarray, month: np.ndarray | int) -> np.ndarray:
    months: np.ndarray = (year - 1970) * 12 + month - 1
    return months.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)


def _clocks_of(parts: _Parts) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The seconds since midnight, the nanoseconds after those, and the rows that a clock can show."""
    hour, minute, second = parts.number("hour"), parts.number("minute"), parts.number("second")
    is_valid = (minute < 60) & (second <= 60) & ~(parts.has("half") & (hour > 12))
    hour = np.where(parts.has("half"), hour % 12 + np.where(parts.equals("half", "PM"), 12, 0), hour)
    # The fraction is of the last unit that is written.
    billionths = pc.utf8_slice_codeunits(pc.utf8_rpad(parts.text("fraction"), 9, "0"), 0, 9).cast(pa.int64())
    unit_s = np.select([parts.has("second"), parts.has("minute")], [1, 60], 3600)
    whole_s, nanoseconds = np.divmod(arrays.numbers(billionths) * unit_s, _NS_PER_S)
    seconds = hour * 3600 + minute * 60 + np.minimum(second, 59) + whole_s
    is_valid &= seconds * _NS_PER_S + nanoseconds <= _DAY_S * _NS_PER_S
    return seconds, nanoseconds + np.where(second == 60, _NS_PER_S, 0), is_valid
