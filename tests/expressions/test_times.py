import datetime

import numpy as np
import pyarrow as pa
import pytest

from skyjoin.errors import UsageError
from skyjoin.expressions import times

EVENING = [
    "2019-06-25T20:30:00", "2019-06-25 20:30", " 2019-06-25t20:30:00.000000000z", "20190625T203000Z",
    "2019-06-25T22:30+02", "2019-06-25T15:00:00-0530", "2019-06-26 05:30:00 +09:00", "2019-176T20,5",
    "2019-W26-2T20:30", "2019W262T2030", "2019/6/25 20:30 UTC", "25.06.2019 20:30", "6/25/2019 8:30 PM",
    "Tue, 25 Jun 2019 20:30:00 GMT", "June 25th, 2019 8:30pm", "25-JUN-2019 20:30", "2019-Jun-25 20:30",
]  # fmt: skip


def test_every_spelling_of_one_time_compares_as_that_time(values):
    assert all(values("d == '2019-06-25T20:30Z'", d=EVENING))
    assert all(values("'2019-06-25T20:29:59.999999999Z' < d < '2019-06-25 20:30:00.000000001Z'", d=EVENING))
    assert not any(values("d < e or d != e", d=EVENING[7:], e=EVENING[:10][::-1][:3] + EVENING[10:]))


@pytest.mark.parametrize(
    "spelling", ["%Y-%m-%d %H:%M:%S", "%G-W%V-%uT%H%M%S", "%Y-%jT%X", "%b %d %Y %I:%M:%S %p"]
)
def test_random_times_are_read_as_python_wrote_them(spelling):
    seconds = np.random.default_rng(0).integers(-(10**10), 7 * 10**9, 2000).tolist()
    start = datetime.datetime(1970, 1, 1)
    written = [(start + datetime.timedelta(seconds=one)).strftime(spelling) for one in seconds]
    for neighbours in ([], ["unknown"]):
        assert times.read(pa.array(written + neighbours)).seconds[:2000].tolist() == seconds


@pytest.mark.parametrize(
    ("text", "column", "expected"),
    [
        (
            "d > '2019-06-01T12:00:00'",
            ["2019-06-01 20:00:00", "2019-06-01", None, "NA"],
            [True, False, None, None],
        ),
        ("d > '2019-12-31'", ["25/11/2020", "11/25/2019", "05/05/2020"], [True, False, True]),
        ("d >= '2019'", ["2018-12-31", "1 Jan 2019"], [False, True]),
        ("d < '2017-01-01'", ["2016-12-31T23:59:60.5", "2016-12-31T24:00"], [True, False]),
        ("d in ('2019-06-01', 'never')", ["20190601", "never", "1234-56-1"], [True, True, False]),
        ("d == '12/11/2020'", ["12/11/2020", "11/12/2020", "25/12/2020"], [True, False, False]),
        ("to_time(d, 'dmy') > '2020-12-01'", ["12/11/2020", "11/12/2020", "?"], [False, True, None]),
        ("to_time(d, 'mdy') > '2020-12-01'", ["12/11/2020", "11/12/2020"], [True, False]),
        ("maximum(d, '2019-06-01')", ["3 May 2019", "3 Aug 2019"], ["2019-06-01", "3 Aug 2019"]),
    ],
)
def test_dates_in_text_compare_as_times(values, text, column, expected):
    assert values(text, d=column) == expected


@pytest.mark.parametrize(
    ("text", "value", "message"),
    [
        ("d > '2019-12-31'", "12/11/2020", r"d holds '12/11/2020'.*to_time\(d, 'dmy'\)"),
        ("d == '2020-11-12'", "12/11/2020", "day or its month"),
        ("d > '12/11/2020'", "2020-01-01", "'12/11/2020' may have"),
        ("d > d", "12/11/2020", "day or its month"),
        ("d > '2019-12-31'", "25/11/20", "looks like a date"),
        ("d > '2019-12-31'", "2019-02-30", "looks like a date"),
        ("d > '2019-12-31'", "2019-02-03 10:00 CST", "looks like a date"),
        ("d > '2019-12-31'", "unknown", "'unknown', which is no date"),
        ("d > '2019-06-01 12:00'", "2019-06-01T13:00+02:00", "has no zone"),
    ],
)
def test_a_date_with_two_readings_or_none_is_refused(values, text, value, message):
    with pytest.raises(UsageError, match=message):
        values(text, d=[value])


@pytest.mark.parametrize("zone", ["Z", "+05:30", "-0800", "+01"])
def test_a_neighbour_in_another_spelling_changes_no_time(zone):
    written = [f"2019-06-01T20:30:15.25{zone}", f"1960-01-01 03:00{zone}"]
    alone, beside = (times.read(pa.array(written + more)) for more in ([], ["1 May 2019"]))
    assert [field.tolist() for field in alone] == [field[:2].tolist() for field in beside]


def test_typed_times_compare_with_text(values):
    days = [datetime.date(2019, 6, 1), datetime.date(2019, 6, 2), None]
    assert values("d > '2019-06-01T12:00Z'", d=days) == [False, True, None]
    assert values("d == e", d=days, e=["1 June 2019", "2019-06-01", "2019-06-01"]) == [True, False, None]
    assert values("t > '10:00'", t=[datetime.time(9, 30), datetime.time(11)]) == [False, True]
    with pytest.raises(UsageError, match="in quotes"):
        values("d > 2019-6-1", d=days)
    stamps = pa.array([0, None], pa.timestamp("s", "+02:00"))
    assert values("coalesce(d, '1970-01-01 02:00') == '1970-01-01T00Z'", d=stamps) == [True, True]
