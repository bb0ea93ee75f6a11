"""Which values are equal keys, where a window ends, and the mistakes that are refused before any work."""

import datetime
import re
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

import skyjoin
from skyjoin.errors import UsageError

pytestmark = pytest.mark.filterwarnings("ignore::skyjoin.SkyjoinWarning")


def at_one_place(values):
    rows = len(values)
    return pa.table({"n": np.arange(rows), "ra": np.full(rows, 10.0), "dec": np.zeros(rows), "k": values})


def pairs(left, right, **options):
    sides = (side if isinstance(side, str) else at_one_place(side) for side in (left, right))
    found = skyjoin.xmatch(*sides, radius=1, **options)
    return list(zip(found["n_1"].to_pylist(), found["n_2"].to_pylist(), strict=True))


def csv_of(path, *keys):
    path.write_text("n,ra,dec,k\n" + "".join(f"{n},10,0,{key}\n" for n, key in enumerate(keys)))
    return str(path)


BIG, NOON = 2**53, datetime.datetime(2020, 3, 4, 12)


@pytest.mark.parametrize("options", [{"on": "k"}, {"match_if": "k_1 == k_2"}])
@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        ([BIG, BIG + 1, None], [BIG + 1, None], [(1, 0)]),
        ([BIG, BIG + 1, 7, 0], [float(BIG), 7.5, 7.0, -0.0, np.nan], [(0, 0), (2, 2), (3, 3)]),
        ([-1, 5], pa.array([2**64 - 1, 5], pa.uint64()), [(1, 1)]),
        (pa.array([2**63, 2**63 + 1], pa.uint64()), [2.0**63, -1.0, np.inf], [(0, 0)]),
        (pa.array([3, 0], pa.int8()), pa.array([None, 3], pa.uint32()), [(0, 1)]),
        (pa.array([0.5, 0.1, np.nan, 0], pa.float32()), [0.1, 0.5, np.nan, -0.0], [(0, 1), (3, 3)]),
        ([Decimal("1.50"), Decimal("2.00")], [Decimal("1.5"), Decimal("2.5")], [(0, 0)]),
        ([Decimal(BIG + 1)], [BIG, BIG + 1], [(0, 1)]),
        (["007", "7", None, "a"], ["7", "A", None], [(1, 0)]),
        (pa.array(["x", "y"]).dictionary_encode(), ["y"], [(1, 0)]),
        ([True, False, None], [False], [(1, 0)]),
        ([NOON.date()], pa.array([NOON, NOON.replace(hour=0)], pa.timestamp("ns")), [(0, 1)]),
        (["2020-03-04T12:00", "2020-03-04T12:00:00.0000001", ""], [NOON], [(0, 0)]),
        (pa.nulls(2), ["a", None], []),
    ],
)
@pytest.mark.many_cases
def test_keys_are_equal_exactly_if_their_values_are(left, right, expected, options):
    assert pairs(left, right, **options) == expected


def test_an_equality_takes_two_spellings_of_a_time_for_equal_and_refuses_a_doubt():
    left, right = ["2020-03-04T13:00+01:00", "noon", "2020-04-03T12:00Z"], ["4 Mar 2020 12:00 UTC", "noon"]
    assert pairs(left, right, match_if="k_1 == k_2") == [(0, 0), (1, 1)]
    with pytest.raises(UsageError, match="day or its month first"):
        pairs(["3/4/2020"], ["2020-03-04"], match_if="k_1 == k_2")


def test_the_type_of_a_text_file_s_key_is_that_of_its_whole_column(tmp_path):
    left = csv_of(tmp_path / "left.csv", BIG + 1, 7, "", "NULL")
    assert pairs(left, csv_of(tmp_path / "a.csv", BIG, BIG + 1, "", "NULL"), on="k") == [(0, 1)]
    assert pairs(left, csv_of(tmp_path / "b.csv", "7.0", "7e0", "7.5"), on="K") == [(1, 0), (1, 1)]


def test_text_against_numbers_is_refused_with_advice_for_both_readings(tmp_path, cli):
    sides = csv_of(tmp_path / "left.csv", "007", "8"), csv_of(tmp_path / "right.csv", 7, 8)
    refused = cli("xmatch", *sides, "--radius", 1, "--on", "k")
    refused.fails(2, "k holds text, and the right input's k numbers")
    as_numbers, as_text = re.findall(r"--on '(.*?)'", refused.err)
    assert pairs(*sides, on=as_numbers) == [(0, 0), (1, 1)]
    assert pairs(*sides, on=as_text) == [(1, 1)]


@pytest.mark.parametrize(
    ("values", "width"),
    [
        (np.arange(300) * 0.1 + 59_000, 0.1),
        (np.arange(300, dtype=np.float32) * np.float32(0.1), 0.3),
        (np.arange(300) + 2**62, 1),
        (np.arange(300) // 2, 0),
        (np.array([-np.inf, -1e308, 0, 1e-300, 1e308, np.inf, np.nan]), 1e-300),
    ],
)
@pytest.mark.many_cases
def test_a_window_keeps_the_pairs_on_its_edge(values, width):
    with np.errstate(all="ignore"):
        expected = np.argwhere(np.abs(values[:, None] - values) <= width).tolist()
    found = pairs(values, values, match_if=f"abs(k_1 - k_2) <= {width}", tile_rows=50)
    assert found == list(map(tuple, expected))


def test_text_with_no_zone_is_in_the_zone_of_typed_times():
    typed = pa.array([NOON], pa.timestamp("s", "Asia/Tokyo"))
    assert pairs(["2020-03-04 12:01", "2020-03-04 21:01"], typed, match_if="abs(k_1 - k_2) < '5min'") == [
        (1, 0)
    ]
    with pytest.raises(UsageError, match="zone"):
        pairs(["2020-03-04 12:01"], ["2020-03-04T12:00+09:00"], match_if="abs(k_1 - k_2) < '5min'")


@pytest.mark.parametrize("tile_rows", [None, 2])
@pytest.mark.parametrize("condition", ["{0} == {1}", "abs({0} - {1}) < '5min'"])
def test_times_with_and_without_an_offset_are_refused_though_the_search_parts_them(condition, tile_rows):
    left = ["2020-01-01T00:00Z", "2020-03-04T12:00", "2020-03-04T03:00"]
    right = ["2020-01-01T00:00Z", "2020-03-04T12:00+09:00"]
    with pytest.raises(UsageError, match=r"no zone.*to_time\(column\)"):
        pairs(left[:2], right, match_if=condition.format("k_1", "k_2"), tile_rows=tile_rows)
    as_advised = condition.format("to_time(k_1)", "to_time(k_2)")
    assert sorted(pairs(left, right, match_if=as_advised, tile_rows=tile_rows)) == [(0, 0), (2, 1)]
    in_utc = ["2020-03-04T03:00Z"]
    assert pairs(left, in_utc, match_if=condition.format("k_1", "k_2"), tile_rows=tile_rows) == [(2, 0)]


@pytest.mark.parametrize(
    "options", [{"match_if": "st_length(k_1) > st_length(k_2) - 1000"}, {"on": "floor(st_length(k) / 2000)"}]
)
def test_an_srid_in_the_rows_is_the_system_of_a_column_of_shapes(options):
    """A degree along the equator is 111.3 km, and along the 60th parallel 55.8 km."""
    left = ["SRID=4326;LINESTRING (0 60, 1 60)", "SRID=4326;LINESTRING (0 0, 1 0)"]
    assert pairs(left, ["SRID=4326;LINESTRING (5 0, 6 0)"], **options) == [(1, 0)]


def test_rows_that_a_filter_leaves_out_need_no_readable_time():
    left, options = ["2020-03-04 12:01", "soon"], {"match_if": "abs(k_1 - k_2) < '5min'"}
    assert pairs(left, [NOON], where1="n == 0", **options) == [(0, 0)]
    with pytest.raises(UsageError, match="k_1 holds 'soon'"):
        pairs(left, [NOON], **options)


@pytest.mark.parametrize(
    ("right", "options", "message"),
    [
        ([NOON], {"on": "kk"}, "has no column 'kk'"),
        ([NOON], {"on": "k=n=ra"}, "must be KEY or LEFT=RIGHT"),
        ([NOON], {"on": "k,"}, "must be KEY or LEFT=RIGHT"),
        ([1], {"on": "k"}, "holds values of type timestamp.*numbers"),
        ([[1]], {"on": "k"}, "plain values"),
        (pa.array([NOON], pa.timestamp("s", "UTC")), {"on": "k"}, "Only one has a zone"),
        ([NOON], {"match_if": "k == k_2"}, "there is no column 'k'"),
        ([NOON], {"match_if": "abs(k_1 - k_2) <= 5"}, "a duration with a number"),
        ([NOON], {"match_if": "abs(n_1 - n_2) <= '5min'"}, "compares text with a number"),
        ([NOON], {"match_if": "n_1 - n_2"}, "a value, not a condition"),
        ([NOON], {"match_if": "n_1 < n_2", "radius": None, "find": "nearest"}, "needs radius"),
    ],
)
def test_mistakes_are_refused_without_reading_a_row(right, options, message):
    with pytest.raises(UsageError, match=message):
        skyjoin.xmatch(at_one_place([NOON])[:0], at_one_place(right)[:0], **{"radius": 1, **options})
