"""--order-by and --limit, beside pandas's stable sort of the whole result."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import skyjoin
from skyjoin.engine.budget import Budget
from skyjoin.results import ordering

ORDERS = {
    "band_2 desc, mag_1": (["band_2", "mag_1"], [False, True]),
    "mag_1 DESC": (["mag_1"], [False]),
    "-sep_arcsec": (["sep_arcsec"], [False]),
    "big_1 asc": (["big_1"], [True]),
}


def catalog(seed, rows=400):
    rng = np.random.default_rng(seed)
    return pa.table(
        {
            "n": np.arange(rows),
            "ra": rng.uniform(10, 10.1, rows),
            "dec": rng.uniform(0, 0.1, rows),
            "mag": pa.array(rng.integers(0, 9, rows) / 2, mask=rng.random(rows) < 0.2),
            "band": pa.array(rng.choice(["g", "r", "i"], rows), mask=rng.random(rows) < 0.2),
            # These differ by less than a double can tell.
            "big": 2**62 + rng.integers(0, 100, rows),
        }
    )


LEFT, RIGHT = catalog(0), catalog(1)
MATCH = {"radius": 15, "how": "outer", "into": "pandas"}


@pytest.fixture(scope="module")
def whole():
    return skyjoin.xmatch(LEFT, RIGHT, **MATCH)


@pytest.mark.slow
@pytest.mark.parametrize("limit", [None, 0, 25, 10**7])
@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("held_bytes", [50_000_000, 30_000])
@pytest.mark.many_cases
def test_rows_are_sorted_with_missing_values_last_and_ties_in_input_order(
    whole, monkeypatch, order, limit, held_bytes
):
    monkeypatch.setattr(Budget, "of", lambda *args, **options: Budget(2, held_bytes))
    names, ascending = ORDERS[order]
    expected = whole.sort_values(names, ascending=ascending, kind="stable")[:limit]
    found = skyjoin.xmatch(LEFT, RIGHT, order_by=order, limit=limit, **MATCH)
    for name in ("n_1", "n_2"):
        assert found[name].astype("Int64").tolist() == expected[name].tolist()


def test_several_tasks_sort_a_range_each(monkeypatch):
    monkeypatch.setattr(Budget, "of", lambda *args, **options: Budget(2, 30_000))
    sizes, order = [], ordering.STAGES["order"]

    def counting(job, key, inbox):
        sizes.append(inbox.nbytes)
        return order.function(job, key, inbox)

    monkeypatch.setitem(ordering.STAGES, "order", order._replace(function=counting))
    skyjoin.xmatch(LEFT, RIGHT, radius=15, order_by="mag_2")
    assert len(sizes) > 4 and max(sizes) < sum(sizes) / 3


@pytest.mark.parametrize("runner", ["embedded", "inline"])
@pytest.mark.parametrize("limit", [None, 7])
@pytest.mark.many_cases
def test_a_folder_s_parts_list_in_order(tmp_path, monkeypatch, runner, limit):
    monkeypatch.setattr(Budget, "of", lambda *args, **options: Budget(2, 30_000))
    skyjoin.select(LEFT, order_by="mag desc", limit=limit, output=f"{tmp_path}/out/", runner=runner)
    expected = LEFT.to_pandas().sort_values("mag", ascending=False, kind="stable")["n"][:limit]
    assert skyjoin.select(tmp_path / "out")["n"].to_pylist() == expected.tolist()


def test_keys_are_the_output_s_columns():
    table = pa.table({"k": ["a", "b", "b", "c", "c", "c"], "v": [9, 1, 2, 3, 4, 0]})
    counts = skyjoin.select(table, group_by="k", aggregate="count() as n", order_by="n desc", limit=2)
    assert counts.to_pylist() == [{"k": "c", "n": 3}, {"k": "b", "n": 2}]
    negated = skyjoin.select(table, columns="-1 * v as v", order_by="v + 0", limit=2)
    assert negated["v"].to_pylist() == [-9, -4]
    assert skyjoin.select(table, columns="k", order_by=["V desc"], limit=2)["k"].to_pylist() == ["a", "c"]


def test_numbers_in_text_sort_as_numbers(cli):
    name = cli.table("t.tsv", "v", [("10",), ("",), ("9.5",)])
    assert cli("select", name, "--order-by", "v").column("v") == ["9.5", "10", ""]


@pytest.mark.parametrize("output", ["out.tsv", "out.parquet"])
def test_a_limit_reads_only_the_start_of_a_selection(cli, output):
    lines = "".join(f"{n},{n / 2}\n" for n in range(100_000))
    name = cli.file("long.csv", f"n,half\n{lines}this line is malformed\n")
    done = cli("select", name, "--limit", 5, "-o", output)
    assert done.code == 0 and "5 rows written, stopped at the limit" in done.err
    assert skyjoin.select(output)["n"].to_pylist() == [0, 1, 2, 3, 4]
    assert skyjoin.select(name, limit=20_000)["n"].to_pylist() == list(range(20_000))


@pytest.mark.parametrize("limit", [1, 300])
@pytest.mark.parametrize("command", [("select",), ("xmatch", "--radius", "2deg")])
def test_a_limit_leaves_no_bad_row_unlisted(cli, command, limit):
    lines = "".join(f"{n},{n / 10},0\n" if n % 3 else f"{n},short\n" for n in range(3000))
    name = cli.file("mixed.csv", f"n,ra,dec\n{lines}")
    done = cli(command[0], name, *command[1:], "--limit", limit, "--rejects", "bad.tsv")
    assert len(done.rows) == limit
    assert skyjoin.select("bad.tsv")["line"].to_pylist() == list(range(2, 3002, 3))


def test_a_run_that_stops_at_the_limit_counts_and_warns_of_its_rows(cli):
    name = cli.file("words.csv", "n,word\n" + "".join(f"{n},w{n}\n" for n in range(3000)))
    done = cli("select", name, "--columns", "n,to_number(word) as number", "--limit", 300, "-o", "out.csv")
    assert "300 rows written" in done.err and "could not read" in done.err
    assert " 0 rows read" not in done.err


def test_a_limit_gives_any_rows_of_a_join(whole):
    found = skyjoin.xmatch(LEFT, RIGHT, radius=15, limit=30, tile_rows=100, into="pandas")
    pairs = set(zip(found["n_1"], found["n_2"], strict=True))
    assert len(pairs) == 30 and pairs <= set(zip(whole["n_1"], whole["n_2"], strict=True))


@pytest.mark.slow
def test_group_and_associate_take_both():
    groups = skyjoin.group(LEFT, radius=15, order_by="group_size desc", limit=1, into="pandas")
    assert groups["group_size"][0] == pd.Series(skyjoin.group(LEFT, radius=15)["group_size"]).max() > 2
    options = {"radius": 15, "err": "3arcsec", "area": 0.01}
    best = skyjoin.associate(LEFT, RIGHT, order_by="p_any desc", limit=3, **options)["p_any"].to_pylist()
    assert best == sorted(skyjoin.associate(LEFT, RIGHT, **options)["p_any"].to_pylist(), reverse=True)[:3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order_by": "mga"}, "no column 'mga'. Did you mean 'mag'"),
        ({"order_by": "2"}, "same for every row"),
        ({"order_by": "ns", "group_by": "band", "aggregate": "list(n) as ns"}, "cannot compare"),
        ({"limit": -1}, "whole number from 0"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(skyjoin.UsageError, match=message):
        skyjoin.select(LEFT, **options)
