"""`nest`, `list`, `first`, `last` and `quantile`, beside plain Python on the full pairs, and beside LSDB."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import skyjoin
from skyjoin.engine.budget import Budget
from tests.support.runs import SKY, assert_same_rows

EVERY = (
    "nest(n_2, mag_2, band_2 order by mjd_2) as lc, list(n_2 order by band_2 desc, mjd_2 asc) as ids, "
    "first(mjd_2 order by mag_2) as peak, last(n_2 order by mjd_2 desc) as oldest, first(n_2) as nearest, "
    "quantile(mag_2, 0.3) as low"
)


def detections(rng, rows, width_arcsec=4):
    """Many times and magnitudes tie, and some are missing. Positions repeat, so separations tie too."""

    def with_gaps(values):
        return pa.array(values, mask=rng.random(rows) < 0.15)

    places = rng.uniform(0, width_arcsec / 3600, (2, rows // 2))[:, rng.integers(0, rows // 2, rows)]
    return pa.table(
        {
            "n": np.arange(rows) + 2**60,
            "ra": places[0] + 45,
            "dec": places[1],
            "mjd": with_gaps(rng.integers(0, 5, rows) + 60_000.5),
            "mag": np.where(rng.random(rows) < 0.15, np.nan, rng.integers(0, 8, rows) / 4),
            "band": with_gaps(rng.choice(["g", "r"], rows)),
        }
    )


def without_nan(rows):
    return [{name: None if value != value else value for name, value in row.items()} for row in rows]


def in_order(rows, name, descending=False):
    """A stable sort, with missing values last."""
    given = sorted(
        (row for row in rows if row[name] is not None), key=lambda row: row[name], reverse=descending
    )
    return given + [row for row in rows if row[name] is None]


def expected_of(pairs):
    """The aggregates of `EVERY` for one group, whose pairs are in the order of --ordered."""
    pairs = [pair for pair in without_nan(pairs) if pair["n_2"] is not None]
    by_mag = [pair for pair in in_order(pairs, "mag_2") if pair["mag_2"] is not None]
    by_age = [pair for pair in in_order(pairs, "mjd_2", True) if pair["mjd_2"] is not None]
    return {
        "lc": [
            {name: pair[f"{name}_2"] for name in ("n", "mag", "band")} for pair in in_order(pairs, "mjd_2")
        ],
        "ids": [pair["n_2"] for pair in in_order(in_order(pairs, "mjd_2"), "band_2", True)],
        "peak": by_mag[0]["mjd_2"] if by_mag else None,
        "oldest": by_age[-1]["n_2"] if by_age else None,
        "nearest": pairs[0]["n_2"] if pairs else None,
        "low": np.quantile([pair["mag_2"] for pair in by_mag], 0.3) if by_mag else None,
    }


def assert_groups(found, pairs, key):
    groups = {}
    for pair in pairs.to_pylist():
        groups.setdefault(pair[key], []).append(pair)
    assert len(found) == len(groups)
    for row in found.to_pylist():
        expected = expected_of(groups[row[key]])
        assert {name: row[name] for name in expected} == expected


def test_ties_and_missing_values_come_in_one_order_however_it_runs(rng, tuning):
    sides, options = (detections(rng, 30, 6), detections(rng, 60)), {"radius": 0.9, "how": "left"}
    pairs = skyjoin.xmatch(*sides, **options)
    each = skyjoin.xmatch(*sides, aggregate=EVERY, **options, **tuning)
    assert [] in each["lc"].to_pylist()
    assert_groups(each, pairs, "n_1")
    assert_groups(skyjoin.xmatch(*sides, aggregate=EVERY, group_by="n_1", **options, **tuning), pairs, "n_1")


@pytest.mark.slow
@pytest.mark.parametrize("how", [("--tile-rows", 300), ("-r", "inline"), ("-r", "local")])
def test_text_gives_the_same_rows_on_each_runner(cli, how):
    wanted = "nest(id_2, mag_2 order by mag_2 // 2 desc) as lc, last(id_2 order by round(mag_2)) as faintest"
    assert_same_rows(cli, (*SKY, "--how", "left", "--aggregate", wanted), *how)


def test_ends_and_quantiles_of_a_group_that_is_too_large_to_hold(rng, monkeypatch):
    monkeypatch.setattr(Budget, "of", lambda *args, **options: Budget(1, 40_000))
    x, t = rng.normal(size=8000), rng.integers(0, 50, 8000)
    shares = (0, 0.123, 0.77, 1)
    wanted = [f"quantile(x, {share})" for share in shares] + ["first(x order by t)", "last(x order by t)"]
    [found] = skyjoin.select({"x": x, "t": t}, aggregate=wanted).to_pylist()
    assert list(found.values()) == [*np.quantile(x, shares), x[t == 0][0], x[t == 49][-1]]
    with pytest.raises(skyjoin.InputError, match=r"nest has 8,000 items.*more memory"):
        skyjoin.select({"x": x, "t": t}, aggregate="nest(x, t order by t)")


def test_quantiles_of_integers_durations_and_infinities():
    rows = {"n": [1, 2, 4, 9], "d": np.array([0, 10, 20, 60], "m8[s]"), "x": [-np.inf, 1, 2, np.inf]}
    wanted = "quantile(n, 1/4), seconds(quantile(d, 0.5)), quantile(x, 0.1), quantile(x, 1), quantile(x, 0.5)"
    assert list(skyjoin.select(rows, aggregate=wanted).to_pylist()[0].values()) == [
        1.75,
        15,
        -np.inf,
        np.inf,
        1.5,
    ]


def test_fields_drop_their_suffix_and_keep_their_unit():
    schema = pa.schema([("ra", pa.float64()), ("dec", pa.float64()), ("desc", pa.string())])
    schema = schema.append(pa.field("mag", pa.float32(), metadata={"unit": "mag"}))
    stars = pa.table([[1.0, 1.0], [2.0, 2.0], ["10", "9"], [3, 5]], schema=schema)
    wanted = "nest(mag_1, mag_2, desc_2, mag_2 - mag_1 AS `d mag`, sep_arcsec ORDER BY desc_2) as lc"
    curves = skyjoin.xmatch(stars, stars, radius=1, aggregate=wanted, columns="lc, len(lc) as n")
    assert curves["lc"][0].as_py() == [
        {"mag_1": 3, "mag_2": 5, "desc": "9", "d mag": 2, "sep_arcsec": 0},
        {"mag_1": 3, "mag_2": 3, "desc": "10", "d mag": 0, "sep_arcsec": 0},
    ]
    assert curves["n"].to_pylist() == [2, 2]
    assert curves.schema.field("lc").type.value_type.field("mag_2").metadata[b"unit"] == b"mag"
    by_word = skyjoin.select(stars, aggregate="list(desc order by desc desc), list(desc order by desc)")
    assert list(by_word.to_pylist()[0].values()) == [["10", "9"], ["9", "10"]]


def test_queries_and_stored_tables_give_the_rows_of_files(rng, tmp_path):
    objects, seen, db = detections(rng, 20, 6), detections(rng, 60), skyjoin.DB(tmp_path)
    db.import_table("obj", objects, tile_rows=10)
    db.import_table("det", seen, tile_rows=20)
    pairs = skyjoin.xmatch(objects, seen, radius=0.9)
    assert_groups(skyjoin.xmatch("db:obj", "db:det", db=tmp_path, radius=0.9, aggregate=EVERY), pairs, "n_1")
    query = (
        "SELECT band, det.mag * 2 AS twice, nest(det.n, mjd - 60000 AS day ORDER BY mjd DESC) AS lc, "
        "last(n ORDER BY mjd), quantile(mjd, 0.9) FROM det GROUP BY band, twice ORDER BY band DESC, twice"
    )
    found = db.query(query).fetch(into="stream").read_all().to_pylist()
    assert sum(len(row["lc"]) for row in found) == len(seen)
    for row in found:
        band, twice, curve, latest, late = row.values()
        own = [one for one in without_nan(seen.to_pylist()) if one["band"] == band]
        own = [one for one in own if (one["mag"] and one["mag"] * 2) == twice]
        dated = [one for one in in_order(own, "mjd") if one["mjd"]]
        assert curve == [
            {"n": one["n"], "day": one["mjd"] and one["mjd"] - 60000} for one in in_order(own, "mjd", True)
        ]
        assert latest == (dated[-1]["n"] if dated else None)
        assert late == (np.quantile([one["mjd"] for one in dated], 0.9) if dated else None)


def test_an_alias_in_a_query_names_its_field(tmp_path):
    db = skyjoin.DB(tmp_path)
    db.import_table("det", {"ra": [1.0], "dec": [2.0], "mag": [3.0]})
    found = db.query("SELECT mag * 2 AS twice, nest(twice, det.ra) AS lc FROM det GROUP BY twice").fetch()
    assert found["lc"][0].tolist() == [{"twice": 6, "ra": 1}]


def test_the_first_of_some_shapes_is_the_result_s_geometry():
    places = {"x": [0.0], "y": [0.0]}
    roads = {"geometry": ["LINESTRING (2 0, 2 1)", "LINESTRING (1 0, 1 1)"]}
    found = skyjoin.join(
        places, roads, distance=5, aggregate="first(geometry_2) as geometry", into="geopandas"
    )
    assert found.geometry.to_wkt().tolist() == ["LINESTRING (1 0, 1 1)"]


def test_a_column_of_arrays_may_have_an_aggregate_s_name():
    rows = pa.table({"first": [[1, 2], [3, 4]]})
    assert skyjoin.select(rows, aggregate="sum(first(1)) as n, last(first) as row").to_pylist() == [
        {"n": 6, "row": [3, 4]}
    ]


def test_text_holds_a_nested_column_as_json(cli):
    table = cli.table("a.tsv", "t band", [(2.5, 'a"b'), ("", "r"), (1, "")])
    [text] = cli("select", table, "--aggregate", "nest(t, band order by t) as lc").column("lc")
    assert [(item["t"], item["band"] or None) for item in json.loads(text)] == [
        (1, None),
        (2.5, 'a"b'),
        (None, "r"),
    ]


@pytest.mark.parametrize("suffix", ["parquet", "fits", "ecsv", "vot"])
def test_a_format_that_cannot_hold_a_nested_column_says_so_before_the_work(suffix, tmp_path):
    # The work itself fails, since the sum is too large.
    stars, wanted = {"ra": [1.0, 1.0], "dec": [2.0, 2.0], "n": [2**62] * 2}, "nest(n_2) as lc, sum(n_2)"
    message = "too large for 64 bits" if suffix == "parquet" else "cannot hold column 'lc'.*Write Parquet"
    with pytest.raises(skyjoin.SkyjoinError, match=message):
        skyjoin.xmatch(stars, stars, radius=1, aggregate=wanted, output=tmp_path / f"out.{suffix}")


@pytest.mark.parametrize(
    ("aggregate", "message"),
    [
        ("sum(mag order by mjd)", "`order by` can stand only in nest, list, first and last"),
        ("list(abs(mag order by mjd))", "`order by` can stand only in"),
        ("list(mag) order by mjd", "`order by` can stand only in"),
        ("list(mag desc)", "`desc` can stand only in"),
        ("list(mag order by mjd desc desc)", "desc"),
        ("list(order by mjd)", "something to put in order is missing"),
        ("list(mag order by)", "something must follow `order by`"),
        ("nest(mjd, mag order by 1)", "a constant gives no order"),
        ('first(mag order by "mjd" desc)', "a constant gives no order"),
        ("list(mag as m)", "`as` can name only"),
        ("list(mag, mjd)", "write nest"),
        ("first(mag, mjd)", r"write first\(x order by t\)"),
        ("first(mag order by absent)", "no column 'absent'"),
        ("first(mag order by max(mjd))", "cannot be inside another"),
        ("nest(*)", "(?i)invalid"),
        ("nest()", "nest takes columns"),
        ("nest(mag + 1)", "needs `as NAME`"),
        ("nest(mag, mjd as mag)", "two fields named 'mag'"),
        ("quantile(mag)", "takes two arguments"),
        ("quantile(mag, 90)", "from 0 to 1"),
        ("quantile(mag, mjd)", "is a constant"),
    ],
)
def test_mistakes_are_named(aggregate, message):
    with pytest.raises(skyjoin.UsageError, match=message):
        skyjoin.select({"mag": [1.0], "mjd": [2.0]}, aggregate=aggregate)


@pytest.mark.slow
def test_light_curves_equal_lsdb_s_and_open_as_nested_columns(rng, tmp_path):
    lsdb, nested_pandas = pytest.importorskip("lsdb"), pytest.importorskip("nested_pandas")
    from benchmarks.light_curves_lsdb import light_curves

    ra, dec, seen = rng.uniform(44, 46, 200), rng.uniform(-1, 1, 200), rng.integers(0, 190, 3000)
    columns = {"ra": rng.normal(ra[seen], 0.5 / 3600), "dec": rng.normal(dec[seen], 0.5 / 3600)}
    columns |= {"mjd": rng.random(3000), "mag": rng.random(3000), "band": rng.choice(["g", "r"], 3000)}
    db = skyjoin.DB(tmp_path / "db")
    db.import_table("objects", {"id": np.arange(200), "ra": ra, "dec": dec}, tile_rows=100)
    db.import_table("detections", columns, tile_rows=1000)
    theirs = light_curves(tmp_path / "db").sort_values("id")

    options = {"db": tmp_path / "db", "radius": 1, "suffixes": ",_2"}
    options["aggregate"] = "nest(mjd_2, mag_2, band_2 order by mjd_2) as lc"
    skyjoin.xmatch("db:objects", "db:detections", output=tmp_path / "curves.parquet", **options)
    assert pq.read_schema(tmp_path / "curves.parquet").field("lc").type.value_type.names == [
        "mjd",
        "mag",
        "band",
    ]
    db.import_table("curves", tmp_path / "curves.parquet")
    for ours in (
        skyjoin.xmatch("db:objects", "db:detections", into="pandas", **options),
        nested_pandas.read_parquet(tmp_path / "curves.parquet"),
        lsdb.open_catalog(tmp_path / "db/curves").compute(progress_bar=False),
    ):
        ours = ours.sort_values("id")
        assert ours.nested_columns == ["lc"] and ours["id"].tolist() == theirs["id"].tolist()
        assert ours["lc"].array.list_lengths.tolist() == theirs["lc"].array.list_lengths.tolist()
        for name in ("lc.mjd", "lc.mag", "lc.band"):
            assert ours[name].tolist() == theirs[name].tolist()
