import datetime
import subprocess

import healpy
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits

import skyjoin
from skyjoin.engine.budget import Budget
from tests.support import awkward_tables, brute_force
from tests.support.real_data import real
from tests.support.runs import OPTICAL


def leaves_of(folder):
    """By HEALPix order and pixel."""
    found = {}
    for path in folder.glob("dataset/Norder=*/Dir=*/Npix=*.parquet"):
        order, group, pixel = (int(part.split("=")[1].removesuffix(".parquet")) for part in path.parts[-3:])
        assert group == pixel // 10000 * 10000
        found[order, pixel] = pq.ParquetFile(path).read()
    return found


@pytest.mark.parametrize("parts", [1, 4], ids=["at once", "by appends that split cells"])
@pytest.mark.slow
def test_leaves_and_margins_follow_hats(db, parts):
    table = awkward_tables.catalog(np.random.default_rng(1), 600, 100)
    for start in range(0, 600, 600 // parts):
        db.add("stars", table.slice(start, 600 // parts), "--tile-rows", 30, "--append")
    leaves, margins = (leaves_of(db.root / "stars" / name) for name in ("catalog", "margin"))
    listed = (db.root / "stars/catalog/partition_info.csv").read_text().split()[1:]
    assert sorted(listed) == sorted(f"{order},{pixel}" for order, pixel in leaves) and len(leaves) > 20
    apart = brute_force.separations_arcsec(table, table)
    for (order, pixel), leaf in leaves.items():
        keys, own = leaf["_healpix_29"].to_numpy(), leaf["n"].to_numpy()
        assert (keys == healpy.ang2pix(2**29, leaf["ra"], leaf["dec"], nest=True, lonlat=True)).all()
        assert (np.diff(keys) >= 0).all() and (keys >> 2 * (29 - order) == pixel).all()
        assert leaf["_ID"].to_pylist() == own.tolist()
        margin = margins[order, pixel]["n"].to_pylist() if (order, pixel) in margins else []
        assert set(np.flatnonzero((apart[own] <= 30).any(axis=0))) <= {*own, *margin}
        assert len({*own, *margin}) == len(own) + len(margin)
    unplaced = np.isnan(table["ra"]).sum()
    assert unplaced and sum(map(len, leaves.values())) == 600 - unplaced
    assert db.rows("n FROM stars") == [(n,) for n in range(600)]


@pytest.mark.slow
def test_lsdb_opens_a_table_with_its_margin_and_cross_matches_it(db):
    import lsdb

    db.run("import", "gaia", real("sky/ngc188/gaia_results.fits"), "--tile-rows", 700)
    db.run("import", "twomass", real("sky/ngc188/2MASS_results.ecsv"), "--tile-rows", 500)
    gaia, twomass = (lsdb.open_catalog(db.root / name) for name in ("gaia", "twomass"))
    assert twomass.margin.hc_structure.catalog_info.margin_threshold == 30
    options = {"suffixes": ("_1", "_2"), "suffix_method": "all_columns", "require_right_margin": True}
    theirs = gaia[["_ID", "ra", "dec"]].crossmatch(twomass, radius_arcsec=30, **options).compute()
    ours = db.rows("_ID, twomass._ID FROM gaia, twomass(matchedto=gaia, dmax=30)")
    assert sorted(zip(theirs["_ID_1"], theirs["_ID_2"], strict=True)) == ours and len(ours) == 4800

    db.add("lone", {"α (J2000)": [10.0], "δ": [20.0]}, "--ra", 1, "--dec", 2)
    lone = lsdb.open_catalog(db.root / "lone")
    assert len(lone.crossmatch(lone, **options).compute()) == 1


def test_every_kind_of_column_is_kept(db, cli):
    columns = {
        "ra": pa.array([1, 2, None], pa.float32()),
        "dec": [0, 0, 0],
        "big": [2061130375579455745, None, 1],
        "flux": pa.array([[1.5, 2], [3, 4], [5, None]], pa.list_(pa.float32(), 2)),
        "epochs": [[1, 2, 3], [], None],
        "blob": [b"\0\xff", None, b""],
        "seen": pa.array([datetime.datetime(2020, 1, n) for n in (1, 2, 3)], pa.timestamp("s")),
        "shape fit": [{"a": 1.0}, None, {"a": 2.0}],
    }
    db.add("things", columns)
    assert cli("query", "* FROM things", "-o", "out.parquet").code == 0
    assert pq.read_table("out.parquet").sort_by("seen").to_pylist() == pa.table(columns).to_pylist()
    rows = db.query("seen, flux, big FROM things").fetch()
    rows = rows[np.argsort(rows["seen"].data)]
    assert rows["flux"][:2].tolist() == [[1.5, 2], [3, 4]] and rows["big"].tolist() == columns["big"]
    db.add("far", {"ra": [50.0], "dec": [50.0]})
    [missing] = cli("query", "things.* FROM far, things(outer, matchedto=far)").rows
    assert list(missing.values()) == [""] * 8


def test_other_forms_of_position_are_stored_as_icrs_degrees(db, cli):
    db.run("import", "sexagesimal", cli.table("a.tsv", "ra dec", [("01:00:00", "-00:30:00")]))
    assert db.rows("ra, _ra, _dec FROM sexagesimal") == [("01:00:00", 15, -0.5)]
    db.add("galactic", {"l": [10.0], "b": [20.0]}, "--frame", "galactic")
    db.add("galactic", {"l": [11.0], "b": [21.0]}, "--append")
    icrs = SkyCoord([10, 11], [20, 21], unit="deg", frame="galactic").icrs
    expected = np.column_stack([[10, 11], icrs.ra.deg, icrs.dec.deg])
    assert np.allclose(db.rows("l, _ra, _dec FROM galactic"), expected, rtol=0, atol=1e-9)
    assert list(cli("xmatch", "db:galactic", "db:galactic", "--radius", 1).rows[0])[:3] == [
        "l_1",
        "b_1",
        "l_2",
    ]


def test_files_are_taken_in_order_and_bad_rows_are_set_aside(db, cli):
    files = [
        cli.table(name, "ra dec", [(1, 2), (ra, 3), ("", "")]) for name, ra in (("b.tsv", 5), ("a.tsv", "x"))
    ]
    cli("import", "t", *files).fails(1, "a.tsv, line 3", "--rejects")
    assert not (db.root / "t").is_symlink()
    assert (
        "6 rows read, 2 without position, 1 rejected"
        in cli("import", "t", *files, "--rejects", "bad.tsv").err
    )
    assert db.rows("_ID, n FROM t") == [(0, 1), (1, 2), (2, 3), (3, 1), (5, 3)]
    assert "a.tsv\t3\t" in (db.folder / "bad.tsv").read_text()


def test_a_pipe_and_a_hats_catalog_are_inputs(db):
    subprocess.run(["skyjoin", "import", "piped", "-", "-q"], input=OPTICAL.read_bytes(), check=True)
    assert len(db.rows("id FROM piped")) == 2000
    db.run("import", "delve", real("sky/hats_delve"))
    assert len(db.query("_ID FROM delve").fetch()) == 18_423


def test_an_append_widens_types_and_refuses_what_does_not_fit(db, cli):
    db.run("import", "t", cli.table("a.tsv", "ra dec mag name later", [(1, 2, 3, "x", "")]))
    db.run(
        "import", "t", cli.table("b.tsv", "dec ra mag name later", [(-2.5, 200, 3.5, "1.50", 7)]), "--append"
    )
    expected = [(1, 2, 3, "x", None), (200, -2.5, 3.5, "1.50", 7)]
    assert db.rows("ra, dec, mag, name, later FROM t") == expected
    for header, row, phrase in [
        ("ra dec mag name later", (1, 2, "bright", "x", 1), "'mag' is of type"),
        ("ra dec mag name", (1, 2, 3, "x"), "differ in the column 'later'"),
        ("ra dec mag name later", (1, 2, 2**53 + 1, "x", 1), "would lose digits"),
        ("ra dec mag name later", ("1:2:3", 2, 3, "x", 1), "must have degrees"),
    ]:
        cli("import", "t", cli.table("c.tsv", header, [row]), "--append").fails(1, phrase)
    assert db.rows("ra, dec, mag, name, later FROM t") == expected


def test_a_table_may_start_with_no_rows(db, cli):
    db.run("import", "t", cli.file("a.csv", "ra,dec,mjd\n"), "--time", "mjd")
    db.run("objects", "o", "t", "--radius", 1)
    assert db.rows("* FROM o, t") == [] and cli("xmatch", "db:t", OPTICAL, "--radius", 1).rows == []
    cli("import", "t", cli.file("c.csv", "ra,dec,mjd\n1,2,noon\n"), "--append").fails(2, "must hold numbers")
    db.run("import", "t", cli.file("b.csv", "ra,dec,mjd\n1,2,3\n"), "--append")
    assert db.rows("n_det, mjd FROM o, t") == [(1, 3)]


@pytest.mark.slow
def test_cells_larger_than_memory_are_sorted_on_disk(db, monkeypatch):
    monkeypatch.setattr(Budget, "of", lambda *_, **__: Budget(1, 30_000))
    pile = {"n": np.arange(3000), "ra": np.where(np.arange(3000) % 3, 10.0, 10.0001), "dec": np.zeros(3000)}
    db.add("pile", pile, "--tile-rows", 100)
    db.run("objects", "o", "pile", "--radius", 1)
    assert db.rows("obj_id, n_det, n FROM o, pile") == [(0, 3000, n) for n in range(3000)]
    assert sorted(db.query("pile._NR FROM o, pile").fetch()["pile._NR"]) == list(range(3000))
    nearest = skyjoin.xmatch("db:pile", "db:o", radius=1, find="nearest-right", columns="n_1")
    assert nearest["n_1"].to_pylist() == [1]


@pytest.mark.parametrize(
    ("args", "code", "phrase"),
    [
        (("import", "stars", OPTICAL), 2, "--append or --replace"),
        (("import", "stars", OPTICAL, "--append", "--margin", 5), 2, "use --replace"),
        (("import", "../escape", OPTICAL), 2, "cannot name a table"),
        (("import", "notes", OPTICAL, "--replace"), 2, "is no table"),
        (("import", "t", OPTICAL, "--time", "id"), 2, "must hold numbers"),
        (("import", "t", "absent.csv"), 1, "no such file"),
        (("xmatch", "db:star", "--radius", 1), 2, "Did you mean 'stars'"),
        (("link", "stars", "plain", "--radius", 1), 2, "has no positions"),
        (("link", "stars", "plain", "--on", "ide"), 2, "Did you mean 'id'"),
        (("objects", "stars", "stars", "--radius", 1, "--replace"), 2, "made from it"),
        (("footprint", "plain"), 2, "no positions"),
        (("tables", "--db", "nowhere"), 1, "holds no database"),
    ],
)
@pytest.mark.many_cases
def test_mistakes_change_nothing(db, cli, args, code, phrase):
    db.add("stars", {"id": ["a"], "ra": [1.0], "dec": [2.0]})
    db.add("plain", {"id": ["a"]})
    (db.root / "notes").write_text("mine")
    before = cli("tables").out, sorted(db.folder.rglob("*"))
    cli(*args).fails(code, phrase)
    assert (cli("tables").out, sorted(db.folder.rglob("*"))) == before


def test_the_database_is_named_by_option_or_either_variable(db, cli, monkeypatch):
    db.add("stars", {"ra": [1.0], "dec": [2.0]})
    monkeypatch.setenv("LSD_DB", "elsewhere")
    assert "stars: 1 row" in cli("tables").out
    monkeypatch.delenv("SKYJOIN_DB")
    assert "stars" in cli("tables", "--db", db.root).out
    monkeypatch.setenv("LSD_DB", str(db.root))
    assert len(skyjoin.DB().query("ra FROM stars").fetch()) == 1
    monkeypatch.setenv("NWORKERS", "none")
    cli("query", "ra FROM stars").fails(2, "NWORKERS")
    monkeypatch.delenv("LSD_DB")
    cli("tables").fails(2, "--db")


@pytest.mark.slow
def test_the_footprint_is_healpys_map(db, cli):
    table = awkward_tables.catalog(np.random.default_rng(2), 500, 5000)
    db.add("stars", table, "--tile-rows", 20)
    placed = table.filter(~np.isnan(table["ra"]))
    counts = np.bincount(
        healpy.ang2pix(64, placed["ra"], placed["dec"], nest=True, lonlat=True), minlength=49152
    )
    area = np.count_nonzero(counts) * healpy.nside2pixarea(64, degrees=True)
    assert (
        f"covers {area:.6g} square degrees"
        in cli("footprint", "stars", "--resolution", 60, "-o", "m.fits").out
    )
    assert (np.maximum(healpy.read_map("m.fits", nest=True, partial=True, dtype=float), 0) == counts).all()
    assert fits.getval("m.fits", "AREA", 1) == pytest.approx(area)
    assert cli("footprint", "stars", "-o", "m.png").code == 0
    assert (db.folder / "m.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
@pytest.mark.parametrize(("ra", "option"), [("ra_rad", "--ra-unit=deg"), ("ra_1950", "--frame=icrs")])
def test_a_doubt_settled_at_import_stays_settled(db, cli, ra, option):
    table = {ra: [1.0], "dec": [0.0]}
    for name in "ab":
        db.add(name, table, option)
    db.run("link", "a", "b", "--radius", 1)
    db.run("objects", "obj", "a", "--radius", 1)
    db.add("a", table, "--append")
    assert len(db.rows("dec FROM a, b")) == len(cli("xmatch", "db:a", "db:b", "--radius", 1).rows) == 2


def test_into_stores_an_outer_table_s_absent_values_as_missing(db, cli):
    db.add("a", {"ra": [1.0, 2.0], "dec": [0.0, 0.0]})
    db.add("b", {"ra": [1.0], "dec": [0.0], "mjd": [5.0]}, "--time", "mjd")
    start = "b.ra AS ra, b.dec AS dec, mjd FROM a, b(matchedto=a"
    assert "t: 2 rows in 1 cell, 1 without position" in cli("query", f"{start}, outer) INTO t").err
    assert db.rows("mean(mjd) FROM t") == [(5.0,)]
    assert "ra, dec; margin 30 arcsec; time mjd" in cli("query", f"{start}) INTO u").err


def test_extreme_and_repeating_numbers_are_stored_exactly(db):
    columns = {"ra": np.ones(6000), "dec": np.ones(6000), "repeating": [0.1, -0.0, np.inf, None] * 1500}
    for name in (f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)):
        columns[name] = pa.array([np.iinfo(name).min, np.iinfo(name).max, None] * 2000, name)
    table = pa.table(columns | {"s.f": [1] * 6000, "s": [{"f": 1.5}] * 6000})
    db.add("odd", table, "--tile-rows", 6000)
    [leaf] = leaves_of(db.root / "odd/catalog").values()
    assert repr(leaf.select(table.column_names).to_pydict()) == repr(table.to_pydict())
    [path] = (db.root / "odd/catalog").rglob("Npix=*.parquet")
    assert (
        pq.read_metadata(path).row_group(0).column(leaf.column_names.index("repeating")).has_dictionary_page
    )
