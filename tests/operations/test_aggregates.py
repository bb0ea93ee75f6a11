"""Aggregates and computed columns, beside pandas on the full pairs."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import skyjoin
from skyjoin.engine.budget import Budget
from tests.support.real_data import real
from tests.support.runs import INFRARED, OPTICAL, SKY, assert_same_rows

FUNCTIONS = {"count": "count", "sum": "sum", "mean": "mean", "min": "min", "max": "max", "std": "std"}
FUNCTIONS |= {
    "median": "median",
    "count_distinct": "nunique",
    "list": lambda values: values.fillna(-1).tolist(),
}
EVERY = ", ".join(["count() as n", *(f"{name}({{0}}) as {name}" for name in FUNCTIONS)])


def catalog(rng, rows):
    mag = np.where(rng.random(rows) < 0.2, np.nan, rng.integers(0, 30, rows) / 4 + 58_000)
    position = {
        "ra": np.r_[np.nan, rng.uniform(-4, 4, rows - 1) / 3600],
        "dec": rng.uniform(-4, 4, rows) / 3600,
    }
    return pa.table(
        {"id": np.arange(rows) + 2**60, "band": rng.choice(["g", "r", None], rows), "mag": mag} | position
    )


def assert_as_pandas(found, rows, keys, value, is_counted):
    groups = rows.assign(counted=is_counted).groupby(keys, dropna=False)
    assert len(found) == groups.ngroups and found["n"].tolist() == groups["counted"].sum().tolist()
    for name, function in FUNCTIONS.items():
        expected = groups[value].agg(function)
        if name == "list":
            # An unmatched row is an item only where it has a value, and never in its own left row's list.
            is_item = rows.assign(item=is_counted)["item"] | (rows[value].notna() & (keys != "id_1"))
            expected = groups[value].agg(lambda values, is_item=is_item: FUNCTIONS["list"](values[is_item]))
            assert [np.nan_to_num(items, nan=-1).tolist() for items in found[name]] == expected.tolist()
        else:
            assert found[name].to_numpy(float) == pytest.approx(
                expected.to_numpy(float), rel=1e-9, abs=1e-9, nan_ok=True
            ), name


@pytest.mark.slow
@pytest.mark.parametrize(
    ("find", "how"),
    [("all", "outer"), ("nearest", "left"), ("nearest-right", "right"), ("one-to-one", "inner")],
)
def test_a_join_s_aggregates_equal_those_of_pandas(rng, tuning, find, how):
    sides, options = (
        (catalog(rng, 60), catalog(rng, 70)),
        {"radius": 0.9, "find": find, "how": how, "into": "pandas"},
    )
    pairs = skyjoin.xmatch(*sides, **options)
    is_pair = pairs["sep_arcsec"].notna()
    each = skyjoin.xmatch(*sides, aggregate=EVERY.format("mag_2"), **options, **tuning)
    assert each.columns[:6].tolist() == ["id_1", "band_1", "mag_1", "ra_1", "dec_1", "n"]
    assert each["id_1"].tolist() == pairs["id_1"].drop_duplicates().tolist()
    assert_as_pandas(each, pairs, "id_1", "mag_2", is_pair)
    bands = skyjoin.xmatch(
        *sides, aggregate=EVERY.format("mag_1 * 2"), group_by="band_1,band_2", **options, **tuning
    )
    assert_as_pandas(bands, pairs.assign(twice=pairs["mag_1"] * 2), ["band_1", "band_2"], "twice", is_pair)


@pytest.mark.slow
@pytest.mark.parametrize("key", ["id", "band", "mag"])
def test_groups_that_are_too_many_or_too_large_to_hold(rng, monkeypatch, key):
    monkeypatch.setattr(Budget, "of", lambda *args, **options: Budget(1, 40_000))
    rows = catalog(rng, 1200)
    found = skyjoin.select(rows, group_by=key, aggregate=EVERY.format("mag"), into="pandas")
    assert_as_pandas(found, rows.to_pandas(), key, "mag", True)


@pytest.mark.slow
def test_one_group_that_is_too_large_to_sort_in_memory(rng, monkeypatch):
    monkeypatch.setattr(Budget, "of", lambda *args, **options: Budget(1, 40_000))
    rows = pa.table({"x": np.r_[np.zeros(9000), rng.normal(size=15_000) + 1].round(3)})
    [found] = skyjoin.select(
        rows, aggregate="median(x) as a, count_distinct(x) as b, std(x) as c"
    ).to_pylist()
    assert found == {
        "a": np.median(rows["x"]),
        "b": len(np.unique(rows["x"])),
        "c": pytest.approx(np.std(rows["x"], ddof=1)),
    }
    with pytest.raises(skyjoin.InputError, match="24,000 items"):
        skyjoin.select(rows, aggregate="list(x)")


@pytest.mark.parametrize("how", [("--tile-rows", 300), ("-r", "inline")])
def test_text_gives_the_same_rows_however_it_runs(cli, how):
    command = (
        *SKY,
        "--how",
        "left",
        "--ordered",
        "--aggregate",
        "count(*) as n, median(mag_2) as m, list(id_2) as ids",
    )
    assert_same_rows(cli, command, *how)
    first = cli(*command).rows[1]
    assert (first["mag_1"], first["n"], first["ids"]) == ("20.71", "3", '["ir1886", "ir0513", "ir0743"]')


def test_stored_tables(tmp_path):
    db, options = (
        skyjoin.DB(tmp_path),
        {"radius": 20, "aggregate": "count() as n, min(id_2) as id", "how": "left"},
    )
    db.import_table("a", OPTICAL, tile_rows=500), db.import_table("b", INFRARED, tile_rows=700)
    expected = skyjoin.xmatch(OPTICAL, INFRARED, **options).to_pylist()
    for sides in (("db:a", "db:b"), (OPTICAL, "db:b"), ("db:a", INFRARED)):
        assert skyjoin.xmatch(*sides, db=tmp_path, **options).to_pylist() == expected


def test_where_tests_pairs_or_else_groups(cli):
    rows = cli(*SKY, "--ordered", "--where", "mag_2 < 20", "--aggregate", "count() as n").rows
    assert sum(int(row["n"]) for row in rows) == len(cli(*SKY, "--where", "mag_2 < 20").rows)
    every = cli(*SKY, "--ordered", "--aggregate", "count() as n").rows
    several = cli(
        *SKY, "--ordered", "--where", "n > 2", "--aggregate", "count() as n", "--columns", "id_1, n * 2 as m"
    ).rows
    assert (
        several
        == [{"id_1": row["id_1"], "m": str(2 * int(row["n"]))} for row in every if int(row["n"]) > 2]
        != []
    )
    lone = cli(*SKY, "--how", "left-only", "--aggregate", "count()")
    assert lone.rows == [{"count()": str(2000 - len(every))}]


def test_no_rows_are_one_group_and_whole_numbers_are_exact(cli):
    ids = cli.table("ids.tsv", "id", [(2**62 + 1,), (2**62 + 3,), (-(2**62),)])
    assert cli("select", ids, "--aggregate", "sum(id) as s").column("s") == [str(2**62 + 4)]
    cli("select", ids, "--where", "n < 3", "--aggregate", "sum(id) as s").fails(2, "too large for 64 bits")
    for table in (ids, cli.table("none.tsv", "id x y", [])):
        done = cli(
            "select", table, "--where", "n > 9", "--aggregate", "count() as a, sum(id) as b, median(id) as c"
        )
        assert done.rows == [{"a": "0", "b": "0", "c": ""}]


def test_a_stray_value_is_not_summed_in_silence(cli):
    table = cli.table("mags.tsv", "mag", [(1.5,)] * 9000 + [("<12",)])
    cli("select", table, "--aggregate", "sum(mag)").fails(2, "to_number")
    assert cli("select", table, "--aggregate", "sum(to_number(mag)) as s").column("s") == ["13500"]


@pytest.mark.parametrize("first", [1, 1.5])
@pytest.mark.parametrize("plan", [[], ["--tile-rows", 2000]])
def test_a_stray_value_is_an_error_only_if_it_is_added_up(cli, first, plan):
    points = cli.table("points.tsv", "x y mag", [(0, 0, first)] * 9000 + [(9, 9, "<12")])
    centre = cli.table("centre.tsv", "x y", [(0, 0)])
    command = ["join", centre, points, "--distance", 1, *plan, "--aggregate"]
    assert float(*cli(*command, "sum(mag_2) as s").column("s")) == 9000 * first
    command[4] = 20
    cli(*command, "sum(mag_2)").fails(2, "mag_2", "<12", "to_number")
    done = cli(*command, "sum(to_number(mag_2)) as s")
    assert float(*done.column("s")) == 9000 * first and "could not read 1 value" in done.err


@pytest.mark.parametrize(
    "options", [["--aggregate", "min(v)"], ["--aggregate", "max(v)"], ["--order-by", "v"]]
)
def test_numbers_with_a_stray_value_are_never_ordered_as_text(cli, options):
    cli("select", cli.table("t.tsv", "v", [(9.5,), (10.2,), ("<12",)]), *options).fails(2, "v holds '<12'")


def test_the_extremes_of_text_are_those_of_what_it_spells():
    table = {"day": ["2020-01-02 09:00", "2020-01-02T08:00"], "word": ["b", "a"], "v": ["9.5", "10.2"]}
    found = skyjoin.select(table, aggregate="max(day), min(word), min(v), min(as_text(v))")
    assert list(found.to_pylist()[0].values()) == ["2020-01-02 09:00", "a", "9.5", "10.2"]


def test_lists_line_up_and_an_unmatched_row_has_empty_ones():
    stars = {"ra": [1.0, 2.0], "dec": [0.0, 0.0]}
    seen = {"ra": [1.0] * 3, "dec": [0.0] * 3, "mjd": [1, 2, 3], "mag": [20.0, None, 21.0]}
    found = skyjoin.xmatch(stars, seen, radius=1, how="left", aggregate="list(mjd_2) as t, list(mag_2) as m")
    assert found.select(["t", "m"]).to_pydict() == {"t": [[1, 2, 3], []], "m": [[20.0, None, 21.0], []]}


@pytest.mark.parametrize(
    "options",
    [{"aggregate": "mean(mag) as mag"}, {"group_by": "mag // 2 as mag"}],
)
def test_a_condition_on_a_name_with_two_meanings_is_refused(options):
    with pytest.raises(skyjoin.UsageError, match=r"'mag' may be.*another name"):
        skyjoin.select({"mag": [19.0, 23.0]}, where="mag < 20", **options)


def test_a_stray_value_is_no_fault_in_a_row_that_is_left_out(cli, tmp_path):
    rows = [(0, 0, 1.5, 1)] * 9000
    flagged = cli.table("flagged.tsv", "x y mag ok", [*rows, (0, 0, "<12", 0)])
    malformed = cli.table("malformed.tsv", "x y mag ok", [*rows, ("here", 0, "<12", 0)])
    centre, total = cli.table("centre.tsv", "x y", [(0, 0)]), ["--aggregate", "sum(mag_2) as s"]
    for points, options in ((flagged, ["--where2", "ok == 1"]), (malformed, ["--rejects", tmp_path / "r"])):
        assert cli("join", centre, points, "--distance", 1, *total, *options).column("s") == ["13500"]
    assert cli("select", flagged, "--where", "ok == 1", "--aggregate", "sum(mag) as s").column("s") == [
        "13500"
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"aggregate": "mag"}, "inside an aggregate"),
        ({"aggregate": "sum(band)"}, "band holds '.', which is no number"),
        ({"aggregate": "sum(magg)"}, "Did you mean 'mag'"),
        ({"aggregate": "sum(max(mag))"}, "inside another"),
        ({"aggregate": "min(mag, 1)"}, "minimum"),
        ({"aggregate": "sum(mag) as a, count() as a"}, "two columns named 'a'"),
        ({"group_by": "bnd"}, "Did you mean 'band'"),
        ({"where": "sum(mag) > 1"}, "aggregate can stand only"),
        ({"columns": "mag * 2"}, "needs `as NAME`"),
        ({"columns": "-magg"}, "no column 'magg'"),
        ({"where": "startswith(mag, 'a')"}, "needs text"),
    ],
)
def test_mistakes_are_named(rng, options, message):
    with pytest.raises(skyjoin.UsageError, match=message):
        skyjoin.select(catalog(rng, 5), **options)


def test_computed_columns_stars_and_exclusions(cli):
    name = cli.file("a.csv", 'id,B-V,ra (deg,name\n007,0.50,3,Vega\n8,,4,"A, b"\n')

    def rows(columns, *more):
        return cli("select", name, "--columns", columns, *more).out.splitlines()

    assert rows("-B-V,-name") == rows("id,ra (deg") == ["id\tra (deg", "007\t3", "8\t4"]
    assert rows("hypot(`ra (deg`, 4) as h, *, -id, -ra (deg, h + 1 as g", "--where", "h == 5") == [
        "h\tB-V\tname\tg",
        "5\t0.50\tVega\t6",
    ]
    assert rows("`B-V` as colour, lower(name) as name", "--where", "contains(name, ', b')") == [
        "colour\tname",
        "\ta, b",
    ]
    assert rows("where(startswith(name, 'V'), 'x, y', id) as v") == ["v", "x, y", "8"]


def test_airports_in_each_country():
    sides = real("plane/naturalearth/countries_110m.tsv"), real("plane/naturalearth/airports_10m.tsv")
    counts = pd.Series(skyjoin.join(*sides, predicate="contains", how="left", aggregate="count() as n")["n"])
    assert (len(counts), counts.sum(), (counts > 0).sum(), counts.max()) == (177, 787, 160, 132)


@pytest.mark.parametrize("group_by", [None, "near_1", "far_1"])
def test_counts_and_sums_of_text_equal_those_of_pandas(rng, tuning, tmp_path, group_by):
    """With nothing missing, they are added up by the key's value wherever its range is narrow."""
    for name, rows in (("a", 60), ("b", 300)):
        near, (x, y, score) = rng.integers(-5, 5, rows), rng.random((3, rows))
        columns = {"id": np.arange(rows), "near": near, "far": near * 2**60, "x": x, "y": y, "score": score}
        pd.DataFrame(columns).to_csv(tmp_path / f"{name}.csv", index=False)
    sides, options = (tmp_path / "a.csv", tmp_path / "b.csv"), {"distance": 0.1, "into": "pandas"}
    expected = skyjoin.join(*sides, **options).groupby(key := group_by or "id_1")["score_2"]
    items = "count() as n, sum(score_2) as total, mean(score_2) as mean"
    found = skyjoin.join(*sides, aggregate=items, group_by=group_by, **options, **tuning)
    assert dict(zip(found[key], found["n"], strict=True)) == expected.size().to_dict()
    assert found["total"].tolist() == pytest.approx(expected.sum().tolist(), rel=1e-12)
    assert found["mean"].tolist() == pytest.approx(expected.mean().tolist(), rel=1e-12)
