import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.time import Time

import skyjoin
from skyjoin.errors import UsageError

RANDOM = np.random.default_rng(0)
START = pd.Series(pd.to_datetime(RANDOM.integers(-(10**15), 2 * 10**15, 12), unit="us"))
STOP = START + pd.to_timedelta(RANDOM.integers(-600 * 10**6, 600 * 10**6, 12), unit="us")
SPELLINGS = {
    "us": lambda times: pa.array(times, pa.timestamp("us")),
    "ns": lambda times: pa.array(times, pa.timestamp("ns")),
    "text": lambda times: [time.isoformat() for time in times],
}


@pytest.mark.parametrize(("first", "second"), [("us", "ns"), ("text", "us"), ("text", "text")])
def test_arithmetic_equals_that_of_pandas(values, first, second):
    columns = {"a": SPELLINGS[first](START), "b": SPELLINGS[second](STOP)}
    gap = STOP - START
    for text, expected in {
        "b - a": gap,
        "abs(a - b) <= '5min'": gap.abs() <= "5min",
        "'-1.5min' < b - a < '2min 30s'": (gap > "-90s") & (gap < "150s"),
        "a + '3d'": START + pd.Timedelta("3D"),
        "'2h' + a - (b - a)": START + pd.Timedelta("2h") - gap,
        "a - '2000-01-01'": START - pd.Timestamp("2000-01-01"),
        "seconds(b - a)": gap.dt.total_seconds(),
        "(b - a) // '1min'": gap // pd.Timedelta("1min"),
        "maximum(2 * (b - a), '0s')": (2 * gap).clip(lower=pd.Timedelta(0)),
        "where(b > a, b - a, '0s')": gap.clip(lower=pd.Timedelta(0)),
        "year(a) * 10**6 + month(a) * 10**4 + day(a) * 100 + hour(a)": START.dt.strftime("%Y%m%d%H").map(int),
        "date_trunc('month', a)": START.dt.to_period("M").dt.start_time,
        "date_trunc('week', a)": START.dt.to_period("W").dt.start_time,
    }.items():
        assert values(text, **columns) == expected.tolist(), text
    assert values("mjd(a)", **columns) == pytest.approx(Time(list(START), scale="tai").mjd, abs=1e-10)


def test_a_window_is_exact_at_its_edge_and_a_missing_time_is_in_none(values):
    a = pa.array([1_700_000_300 * 10**9 + extra for extra in (0, 1)] + [None], pa.timestamp("ns"))
    assert values("a - '2023-11-14T22:13:20' <= '5min'", a=a) == [True, False, None]
    assert values("a - b", a=["2020-01-02", "", "NA"], b=["2020-01-01"] * 3)[1:] == [None, None]


@pytest.mark.parametrize("other", [[None], ["2020-01-01"], [datetime.date(2020, 1, 1)]])
def test_a_column_with_no_values_is_in_no_window(values, other):
    assert values("abs(a - b) <= '5min'", a=[None], b=other) == [None]


def test_zones_count_in_a_difference_and_parts_are_read_from_the_local_clock(values):
    text = ["2020-01-01T00:30+02:00"]
    typed = pa.array([pd.Timestamp(text[0])], pa.timestamp("s", "Europe/Athens"))
    for time in (text, typed):
        assert values("seconds(a - '2019-12-31T22:00Z')", a=time) == [1800]
        assert values("year(a) + hour(a)", a=time) == [2020]
        assert values("date_trunc('day', a)", a=time) == [datetime.datetime(2020, 1, 1)]
        assert values("mjd(a)", a=time) == [58848 + 22.5 / 24]
    with pytest.raises(UsageError, match="has none"):
        values("a - b", a=text, b=["2020-01-01T00:30"])


def test_a_column_may_be_named_as_a_function_of_times(values):
    assert values("year(t) - year + day(1)", t=["2020-05-06"], year=[2000], day=[[1, 2]]) == [22]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a - b < 5", "a duration with a number"),
        ("a - b < '5m'", "'5m' is no duration"),
        ("a - b + 5", "A number is neither"),
        ("sqrt(a - b) > 1", r"seconds\(duration\)"),
        ("date_trunc('moon', a) > b", "Periods"),
    ],
)
def test_mistakes_are_found_with_no_rows(values, text, message):
    with pytest.raises(UsageError, match=message):
        values(text, a=pa.array([], pa.string()), b=pa.array([], pa.string()))


def test_numbers_in_text_are_not_subtracted_as_years(values):
    with pytest.raises(UsageError, match=r"to_number\(a\)"):
        values("a - b", a=["2019"], b=["2018"])


@pytest.fixture
def trips(tmp_path):
    table = pd.DataFrame({"car": np.arange(12) % 3, "a": START, "b": STOP, "lon": 1.0, "lat": 2.0})
    table.to_csv(tmp_path / "trips.csv", index=False)
    return tmp_path / "trips.csv", table.assign(gap=table.b - table.a)


def test_durations_are_aggregated_grouped_and_sorted(trips):
    path, table = trips
    functions = ["sum", "mean", "median", "std", "min", "max"]
    calls = ", ".join(f"{name}(b - a) as {name}" for name in functions)
    found = skyjoin.select(path, group_by="car", aggregate=calls, order_by="sum desc", into="pandas")
    expected = table.groupby("car").gap.agg(functions).sort_values("sum", ascending=False)
    assert found.car.tolist() == expected.index.tolist()
    for name in functions:
        assert np.abs(found[name].to_numpy() - expected[name].to_numpy()).max() <= np.timedelta64(1, "us")
    found = skyjoin.select(path, group_by="b - a as gap", aggregate="count()", order_by="gap", into="pandas")
    assert found.gap.tolist() == sorted(table.gap)


@pytest.mark.parametrize(
    "suffix", ["csv", "parquet", "arrow", "fits", "ecsv", "vot", "geojson", "gpkg", "fgb", "geoparquet"]
)
def test_durations_are_written_to_every_format(trips, tmp_path, suffix):
    path, table = trips
    skyjoin.select(path, columns="lon, lat, b - a as gap", output=tmp_path / f"gaps.{suffix}")
    found = skyjoin.select(tmp_path / f"gaps.{suffix}")["gap"]
    if suffix in ("csv", "geojson", "gpkg", "fgb"):
        assert sorted(found.to_pylist()) == sorted(table.gap.dt.total_seconds())
    else:
        assert found.cast(pa.int64()).to_pylist() == (table.gap // pd.Timedelta("1us")).tolist()


def test_text_has_every_digit_of_a_duration(cli):
    ticks = [0, -1, 10**10, None, 2**63 - 1]
    columns = {
        "id": range(5),
        "ns": pa.array(ticks, pa.duration("ns")),
        "s": pa.array([0, -1, 10, 20, 300], "duration[s]"),
    }
    pq.write_table(pa.table(columns), "gaps.parquet")
    lines = cli("select", "gaps.parquet", "--format", "csv").out.split()[1:]
    assert lines == ["0,0,0", "1,-0.000000001,-1", "2,10,10", "3,,20", "4,9223372036.854775807,300"]
