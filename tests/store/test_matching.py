"""xmatch with stored sides gives what comparing every row with every row gives."""

import itertools
import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from astropy.coordinates import SkyCoord

import skyjoin
from skyjoin.engine import routing
from skyjoin.engine.budget import Budget
from tests.support import awkward_tables, brute_force
from tests.support.real_data import real
from tests.support.surveys import Database

FINDS = ["all", "nearest", "nearest-right", "one-to-one"]
HOWS = ["inner", "left", "right", "outer", "left-only", "right-only"]


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    db, rng = Database(tmp_path_factory.mktemp("pair")), np.random.default_rng(3)
    tables = {}
    for name, rows, tile_rows in (("a", 150, 40), ("b", 200, 15)):
        table = awkward_tables.catalog(rng, rows, 30).append_column("err", [rng.exponential(4, rows)])
        tables[name] = table.append_column("pm", [pm := rng.normal(0, 900, rows)]).append_column(
            "angle", [pm % 360]
        )
        db.add(name, tables[name], "--tile-rows", tile_rows, "--margin", 20)
    return db, tables["a"], tables["b"]


@pytest.fixture
def no_tiling(monkeypatch):
    monkeypatch.delattr(routing, "lay_out")


@pytest.mark.parametrize(("find", "radius"), list(itertools.product(FINDS, [20, 200])))
@pytest.mark.slow
def test_every_mode_within_and_beyond_the_margin(pair, no_tiling, find, radius):
    db, a, b = pair
    apart = brute_force.separations_arcsec(a, b)
    inputs = itertools.cycle([("db:a", "db:b"), ("db:a", b), (a, "db:b")])
    for how in [*HOWS[FINDS.index(find) % 2 :: 2], "outer"]:
        neighbors = 3 if find.startswith("nearest") and how == "outer" else None
        options = {"find": find, "how": how, "neighbors": neighbors}
        found = skyjoin.xmatch(*next(inputs), radius=radius, db=db.root, **options)
        assert brute_force.rows_of(found, how) == brute_force.rows(apart <= radius, apart, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"radius": "100deg", "find": "nearest"},
        {"err1": "err:arcsec", "err2": "2arcsec", "how": "outer"},
        {"err": "err:arcsec", "radius": 15, "find": "one-to-one"},
        {"radius": 9, "pmra2": "pm", "pmdec2": "pm", "epoch1": 2100, "epoch2": 2000, "how": "outer"},
        {"radius": 9, "pmra1": "pm", "pmdec1": "pm", "epoch1": 2100, "epoch2": 2000, "find": "nearest"},
        {"radius": 20, "where1": "n % 2 == 0", "where2": "err < 5", "where": "n_1 < 99", "how": "right"},
    ],
    ids=str,
)
@pytest.mark.slow
def test_errors_motions_and_filters(pair, request, options):
    db, a, b = pair
    expected = brute_force.rows_of(skyjoin.xmatch(a, b, **options))
    request.getfixturevalue("no_tiling")
    for inputs in (("db:a", "db:b"), (a, "db:b")):
        assert brute_force.rows_of(skyjoin.xmatch(*inputs, db=db.root, **options)) == expected != []


@pytest.mark.parametrize(
    "options",
    [{}, {"tile_rows": 50}, {"ra": "angle", "dec": "err", "tile_rows": 50}],
    ids=["in place", "in tiles of a given size", "by other columns"],
)
@pytest.mark.slow
def test_stored_sides_on_mrjob(pair, options):
    db, a, b = pair
    options = options | {"radius": "1deg", "how": "outer", "find": "nearest"}
    expected = brute_force.rows_of(skyjoin.xmatch(a, b, **options))
    for inputs in (("db:a", "db:b"), (a, "db:b")):
        found = skyjoin.xmatch(*inputs, db=db.root, runner="inline", **options)
        assert brute_force.rows_of(found) == expected


@pytest.mark.slow
def test_a_self_join_groups_and_cells_too_large_to_hold(pair, monkeypatch):
    db, a, _ = pair
    apart = brute_force.separations_arcsec(a, a)
    groups = skyjoin.group("db:a", radius=10, db=db.root).select(["group_id", "group_size"]).to_pylist()
    assert [tuple(row.values()) for row in groups] == brute_force.groups(apart <= 10)
    monkeypatch.setattr(Budget, "of", lambda *_, **__: Budget(1, 1500))
    found = skyjoin.xmatch("db:a", radius=25, find="nearest", how="left", db=db.root)
    assert brute_force.rows_of(found) == brute_force.rows(
        apart <= 25, apart, "nearest", how="left", is_self=True
    )


def test_the_plan_has_no_tiling_step_unless_other_columns_are_matched(pair, cli):
    command = ("xmatch", "db:a", "db:b", "--radius", "1deg", "--db", pair[0].root)
    assert "steps  stored → dedup" in cli(*command, "--explain").out
    assert "150 rows read" in cli(*command).err
    by_others = ("--ra", "angle", "--dec", "err", "--ordered")
    files = [pair[0].file(table) for table in pair[1:]]
    assert cli(*command, *by_others).rows == cli("xmatch", *files, *command[3:], *by_others).rows != []


@pytest.mark.slow
def test_real_catalogs_give_the_rows_of_their_files(db):
    files = [real(f"sky/bright/{name}") for name in ("bsc5_vizier.tsv", "hip_main.dat.gz")]
    db.run("import", "bright", files[0], "--tile-rows", 1000)
    db.run("import", "hip", files[1], "--ra", 9, "--dec", 10, "--tile-rows", 2000)
    options = {"radius": 3, "epoch1": 2000, "epoch2": 1991.25, "pmra2": 13, "pmdec2": 14, "how": "left"}
    stored = skyjoin.xmatch("db:bright", "db:hip", **options)
    assert stored.equals(skyjoin.xmatch(*files, ra2=9, dec2=10, **options))
    assert len(stored["sep_arcsec"].drop_null()) == 8539


@pytest.mark.parametrize(
    "options",
    [
        {"semiaxes2": "10arcsec,1arcsec,0"},
        {"err_ellipse2": "3arcsec,0.3arcsec,0", "sigma": 3},
        {"pmra2": "east", "pmdec2": "north", "epoch2": 2000, "epoch1": 2008, "radius": 1},
    ],
)
@pytest.mark.parametrize("imported", [{"frame": "galactic"}, {"ra": "glon", "dec": "glat"}])
def test_directions_of_a_converted_table_need_their_frame_named(tmp_path, options, imported):
    (file := tmp_path / "b.csv").write_text("glon,glat,east,north\n10,20,0,1000\n")
    (db := skyjoin.DB(tmp_path / "db")).import_table("b", file, **imported)
    to_north = SkyCoord(10, 20 + 8 / 3600, unit="deg", frame="galactic").icrs
    centre = SkyCoord(10, 20, unit="deg", frame="galactic").icrs
    near = {"way": ["galactic", "equatorial"], "ra": [to_north.ra.deg, centre.ra.deg]}
    near["dec"] = [to_north.dec.deg, centre.dec.deg + 8 / 3600]
    with pytest.raises(skyjoin.UsageError, match="imported from galactic positions"):
        skyjoin.xmatch(pa.table(near), "db:b", db=db, **options)
    ways = {
        "galactic": {"ra2": "glon", "dec2": "glat", "frame2": "galactic"},
        "equatorial": {"ra2": "_ra", "dec2": "_dec"},
    }
    for way, position in ways.items():
        found = skyjoin.xmatch(pa.table(near), "db:b", db=db, **options, **position)
        assert found["way_1"].to_pylist() == [way]


def test_text_keeps_its_decimal_comma(tmp_path):
    (file := tmp_path / "a.csv").write_text("ra;dec;mag\n1,5;2,5;17,25\n3,5;4,5;faint\n")
    (db := skyjoin.DB(tmp_path / "db")).import_table("a", file)
    assert skyjoin.select("db:a", db=db, where="to_number(mag) > 17")["ra"].to_pylist() == [1.5]
    rows = db.query("SELECT to_number(mag) AS m FROM a WHERE to_number(mag) > 17").fetch(into="pandas")
    assert rows["m"].tolist() == [17.25]


@pytest.mark.slow
@pytest.mark.parametrize(
    "inputs", [("db:a", "db:b"), ("a.csv", "db:b"), ("db:a", "b.csv"), ("db:a",)], ids=str
)
@pytest.mark.many_cases
def test_a_filter_counts_each_stored_row_once(tmp_path, cli, inputs):
    rng, db = np.random.default_rng(8), skyjoin.DB(tmp_path / "db")
    for name, tile_rows in (("a", 60), ("b", 15)):
        mags = rng.choice(["12", "19", "faint", "bright"], 200)
        lines = map("{},{},{}\n".format, rng.uniform(44, 46, 200), rng.uniform(-1, 1, 200), mags)
        Path(f"{name}.csv").write_text("ra,dec,mag\n" + "".join(lines))
        db.import_table(name, f"{name}.csv", tile_rows=tile_rows)
    options = ("--radius", "4arcmin", "--where1", "to_number(mag) > 15", "--where2", "to_number(mag) < 15")
    files = [name.removeprefix("db:").removesuffix(".csv") + ".csv" for name in inputs]
    stored, plain = (
        cli("xmatch", *inputs, *options, "--db", "db"),
        cli("xmatch", *files, *options, "--tile-rows", 99),
    )

    def counts(summary):
        return re.findall(r"\d+ rows read.*|note .*?\d+ ", summary)

    assert len(stored.rows) == len(plain.rows) > 3
    assert counts(stored.err) == counts(plain.err) and len(counts(plain.err)) > 2
