"""`xmatch` of three or more inputs, against brute force, separate matches and STILTS."""

import re
import shutil
import subprocess
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from astropy.table import Table

import skyjoin
from skyjoin.engine import job
from tests.support import brute_force
from tests.support.runs import INFRARED, OPTICAL, SAMPLES, assert_same_rows, with_bad_rows
from tests.support.surveys import Database

XRAY = SAMPLES / "xray.csv"
SAMPLE = ("xmatch", XRAY, OPTICAL, INFRARED, "--radius", 9, "--radius3", 15, "--how", "left")


def catalog(rng, rows, width_deg=0.05):
    """Crowded, around the corner of four base pixels. A few rows have no position."""
    ra, dec = rng.uniform(-width_deg / 2, width_deg / 2, (2, rows))
    ra[rng.integers(0, rows, 2)] = np.nan
    columns = {"n": np.arange(rows), "ra": ra % 360, "dec": dec, "mag": rng.uniform(15, 20, rows).round(2)}
    return pa.table(columns | {"band": rng.choice(["g", "r"], rows), "size": rng.uniform(1, 6, rows)})


def partners_of(result, count):
    return list(zip(*(result[f"n_{number + 1}"].to_pylist() for number in range(count)), strict=True))


@pytest.mark.parametrize(
    ("find", "how"), [("nearest", "left"), ("one-to-one", "inner"), ("one-to-one", "left")]
)
def test_each_catalog_gives_what_brute_force_gives_for_it_alone(find, how, tuning, rng):
    first, *others = (catalog(rng, rows) for rows in (120, 200, 40, 150))
    expected = [np.arange(120).tolist()]
    for other, radius in zip(others, (8, 25, 8), strict=True):
        apart = brute_force.separations_arcsec(first, other)
        expected.append([j for _, j, _ in brute_force.rows(apart <= radius, apart, find, how="left")])
    wanted = [row for row in zip(*expected, strict=True) if how == "left" or None not in row]
    result = skyjoin.xmatch(first, *others, radius=8, radius3=25, find=find, how=how, **tuning)
    assert partners_of(result, 4) == wanted and len(wanted) > 5
    apart = brute_force.separations_arcsec(first, others[1])
    separations = [None if j is None else pytest.approx(apart[i, j]) for i, _, j, _ in wanted]
    assert result["sep_arcsec_3"].to_pylist() == separations


def test_each_catalog_has_its_own_criterion_as_in_a_chain_of_left_joins(rng):
    first, *others = (catalog(rng, 150) for _ in range(5))
    first = first.append_column("z", [rng.uniform(0.1, 0.5, 150)])
    shared = {"find": "nearest", "how": "left"}
    separately = [
        {"err1": "1arcsec", "err2": "size:arcsec", "sigma": 2, "where2": "mag < 19"},
        {"semiaxes2": "size:arcsec", "on": "band"},
        {"radius": "30kpc", "redshift1": "z"},
        {
            "radius": 20,
            "err1": "1arcsec",
            "err2": "9arcsec",
            "sigma": 2,
            "match_if": "mag < mag_e and sep_arcsec > 3",
        },
    ]
    chained = first
    for other, suffix, own in zip(others, ("_b", "_c", "_d", "_e"), separately, strict=True):
        chained = skyjoin.xmatch(chained, other, suffixes=("", suffix), **shared, **own)
        names = chained.schema.names
        chained = chained.rename_columns(
            [name + suffix if name in ("sep_arcsec", "dlr", "sep_kpc") else name for name in names]
        )
    together = {"err1": "1arcsec", "err2": "size:arcsec", "sigma": 2, "where2": "mag < 19"}
    together |= {"semiaxes3": "size:arcsec", "on3": "band", "radius4": "30kpc", "redshift1": "z"}
    together |= {"radius5": 20, "err5": "9arcsec", "match_if": "mag < mag_e and sep_arcsec_e > 3"}
    result = skyjoin.xmatch(first, *others, suffixes=",_b,_c,_d,_e", **shared, **together)
    pd.testing.assert_frame_equal(result.to_pandas(), chained.to_pandas(), check_exact=True)
    assert all(10 < result[f"n_{letter}"].null_count < 140 for letter in "bcde")


def test_an_epoch_is_only_for_the_catalogs_that_move():
    targets = pa.table({"ra": [100.0], "dec": [0.0]})
    moving = pa.table(
        {"ra": [100.0], "dec": [16 / 3600], "pmra": [0.0], "pmdec": [1e3], "ref_epoch": [2016.0]}
    )
    result = skyjoin.xmatch(targets, moving, targets, radius=1, find="nearest", epoch1=2000)
    assert result["sep_arcsec_2"].to_pylist() == pytest.approx([0], abs=1e-3)


@pytest.mark.skipif(not shutil.which("stilts"), reason="needs STILTS")
@pytest.mark.slow
def test_nearest_equals_tmatchn_of_stilts(tmp_path):
    paths = [XRAY, OPTICAL, INFRARED]
    command = ["stilts", "tmatchn", "multimode=pairs", "nin=3", "matcher=sky", "params=6", "join1=always"]
    for number, path in enumerate(paths, 1):
        command += [f"in{number}={path}", f"ifmt{number}=csv", f"values{number}=ra dec"]
    subprocess.run([*command, "fixcols=all", f"out={tmp_path}/n.csv"], check=True, capture_output=True)
    skyjoin.xmatch(*paths, radius=6, find="nearest", how="left", output=tmp_path / "ours.csv")
    theirs, ours = (Table.read(tmp_path / name)["id_1", "id_2", "id_3"] for name in ("n.csv", "ours.csv"))
    assert sorted(ours.pformat(-1)) == sorted(theirs.pformat(-1)) and len(ours) == 300


@pytest.mark.parametrize("find", ["nearest", pytest.param("one-to-one", marks=pytest.mark.slow)])
def test_stored_tables_and_hats_catalogs_give_the_rows_of_their_files(find, tmp_path):
    db, options = Database(tmp_path), {"radius": 12, "find": find, "how": "left", "where1": "err < 3.5"}
    for name, path in (("xray", XRAY), ("optical", OPTICAL), ("infrared", INFRARED)):
        db.run("import", name, path, "--tile-rows", 300)
    expected = skyjoin.xmatch(XRAY, OPTICAL, INFRARED, OPTICAL, **options)
    assert 50 < len(expected) < 300
    for first in ("db:xray", XRAY):
        found = skyjoin.xmatch(first, "db:optical", "db:infrared", db.root / "optical", db=db.root, **options)
        assert found.select(expected.schema.names).equals(expected)


@pytest.mark.parametrize(
    "how",
    [
        ("--tile-rows", 200),
        pytest.param(("-r", "inline"), marks=pytest.mark.slow),
        pytest.param(("-r", "local", "--tile-rows", 900), marks=pytest.mark.slow),
    ],
)
def test_text_gives_the_same_lines_however_it_runs(how, cli):
    assert_same_rows(cli, (*SAMPLE, "--find", "one-to-one", "--where1", "err < 3.5", "--ordered"), *how)


def test_the_rows_are_filtered_aggregated_and_sorted_like_any_others(rng):
    tables, options = [catalog(rng, 100) for _ in range(3)], {"radius": 9, "find": "nearest", "how": "left"}
    frame = skyjoin.xmatch(*tables, **options).to_pandas()
    red = frame[frame.mag_2 - frame.mag_3 > 0].sort_values("sep_arcsec_3", ascending=False)
    steps = {"where": "mag_2 - mag_3 > 0", "columns": "n_1", "order_by": "sep_arcsec_3 desc", "limit": 7}
    assert skyjoin.xmatch(*tables, **options, **steps)["n_1"].to_pylist() == red.n_1[:7].tolist()
    by_band = skyjoin.xmatch(
        *tables, **options, group_by="band_1", aggregate="count(n_3) as n, min(mag_2) as m"
    )
    groups = frame.groupby("band_1")
    assert by_band.to_pydict() == {
        "band_1": ["g", "r"],
        "n": [*groups.n_3.count()],
        "m": [*groups.mag_2.min()],
    }
    by_row = skyjoin.xmatch(*tables, **options, aggregate="count() as n")
    assert by_row["n"].to_pylist() == (frame.n_2.notna() | frame.n_3.notna()).astype(int).tolist()


def test_nine_inputs_of_which_some_are_empty(rng):
    first = catalog(rng, 30)
    options = {"radius": 1, "find": "nearest", "how": "left", "index": True}
    with pytest.warns(skyjoin.SkyjoinWarning):
        result = skyjoin.xmatch(first, first[:0], *[first] * 7, where9="n < 10", **options)
    placed = [n if np.isfinite(ra) else None for n, ra in enumerate(first["ra"].to_numpy())]
    assert result["index_8"].to_pylist() == placed and result["n_2"].null_count == 30
    assert result["n_9"].to_pylist() == placed[:10] + [None] * 20
    assert len(skyjoin.xmatch(first[:0], first, first, radius=1, find="nearest")) == 0


def test_the_first_input_is_read_no_more_often_for_more_catalogs(cli, monkeypatch):
    readings, read_split = Counter(), job.read_split

    def counted(source, *rest):
        readings[source.name] += 1
        return read_split(source, *rest)

    monkeypatch.setattr(job, "read_split", counted)
    copies = [cli.file(f"{name}.csv", OPTICAL.read_bytes()) for name in "abcd"]
    assert cli("xmatch", XRAY, *copies, "--radius", 5, "--find", "nearest", "--tile-rows", 900).rows
    # The planner reads a small first input once, for all the matches.
    assert readings == {str(XRAY): 2} | dict.fromkeys(copies, 1)


def test_a_small_list_skips_the_row_groups_of_each_catalog_by_that_catalog_s_radius(cli):
    strip = pa.table({"n": np.arange(1000), "ra": np.full(1000, 50.0), "dec": np.arange(1000) / 100})
    for name in ("a.parquet", "b.parquet"):
        pyarrow.parquet.write_table(strip, name, row_group_size=100)
    targets = cli.table("targets.tsv", "ra dec", [(50, 2.5), (50.8, 2.5)])
    options = ("--radius", 1, "--radius3", "1deg", "--find", "nearest", "--how", "left", "--ordered")
    done = cli("xmatch", targets, "a.parquet", "b.parquet", *options)
    assert (done.column("n_2"), done.column("n_3")) == (["250", ""], ["250", "250"])
    assert re.findall(r"(\w).parquet: .*?(\d+) of 10 row groups", done.err) == [("a", "1"), ("b", "3")]


@pytest.mark.parametrize("how", [(), ("--tile-rows", 5)])
def test_an_unusable_row_of_a_later_catalog_is_named(how, cli):
    first = cli.table("a.tsv", "ra dec", [(50, 5)])
    third = cli.table("c.tsv", "ra dec outline", [(50, 5, "POINT (1 1)"), (50, 5, "POLYGON ((0 0, 1")])
    options = ("--radius", 1, "--find", "nearest", "--where3", "st_area(outline) >= 0", *how)
    cli("xmatch", first, first, third, *options).fails(1, "c.tsv, line 3")


def test_the_summary_and_the_rejects_account_for_each_input_once(cli):
    first, third = (
        cli.file("a.csv", with_bad_rows(OPTICAL, 4)),
        cli.file("c.csv", with_bad_rows(INFRARED, 7, 9)),
    )
    command = ("xmatch", first, XRAY, third, "--radius", 2, "--find", "nearest", "--how", "left")
    cli(*command[:1], OPTICAL, *command[2:]).fails(1, "c.csv, line 7")
    done = cli(*command, "--rejects", "bad.csv")
    assert [(row["file"], row["line"]) for row in Table.read("bad.csv")] == [
        ("a.csv", 4),
        ("c.csv", 7),
        ("c.csv", 9),
    ]
    pairs = sum(map(bool, done.column("id_3")))
    assert len(done.rows) == 1999
    for phrase in (
        "2,000 rows read, 1 rejected",
        "300 rows read",
        "2,000 rows read, 2 rejected",
        f"{pairs:,} pairs with c.csv",
    ):
        assert phrase in done.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"find": "all"}, "Give find='nearest'"),
        ({"neighbors": 2}, "Leave out neighbors="),
        ({"how": "outer"}, "takes two inputs"),
        ({"suffixes": "_a,_b"}, "3 suffixes"),
        ({"suffixes": "_a,_b,_b"}, "two columns named"),
        ({"radius4": 1}, "radius4= is for an input that is not there"),
        ({"where4": "ra > 1"}, "where4= is for an input that is not there"),
        ({"radius3": "wide"}, "radius3="),
        ({"sigma": 2}, "needs position errors"),
        ({"match_if": "ra_2 < ra_3"}, "give it to where="),
    ],
)
@pytest.mark.many_cases
def test_mistakes_are_named(options, message):
    table = pa.table({"ra": [1.0], "dec": [1.0]})
    with pytest.raises(skyjoin.UsageError, match=message):
        skyjoin.xmatch(table, table, table, **{"radius": 1, "find": "nearest"} | options)
