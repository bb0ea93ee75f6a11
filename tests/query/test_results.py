"""Queries equal the same work done in memory."""

import numpy as np
import pytest
from astropy.table import Table
from astropy.units import arcmin

import skyjoin
from skyjoin.bounds import cone, intervalset, rectangle
from skyjoin.engine.budget import Budget
from skyjoin.engine.shuffle import messaging
from skyjoin.tables import leaves
from tests.support import brute_force
from tests.support.real_data import real
from tests.support.surveys import Database


def nearest(left, right, arcsec, neighbors=1):
    """Left rows, right rows, ranks from 0 and separations."""
    apart = brute_force.separations_arcsec(left, right)
    i, j, rank = np.transpose(brute_force.rows(apart <= arcsec, apart, "nearest", neighbors))
    return i, j, rank - 1, apart[i, j]


def assert_rows(found, *columns):
    ours = np.array([found[name] for name in found.dtype.names], float)
    theirs = np.array(columns, float)
    ours, theirs = (rows[:, np.lexsort(rows.round(6))] for rows in (ours, theirs))
    assert ours.shape == theirs.shape and len(found) > 10
    np.testing.assert_allclose(ours, theirs, rtol=1e-12, atol=1e-8)


@pytest.fixture
def sightings(db, tables):
    """The detections whose object has an SDSS partner, with that object and that partner."""
    objects = db.query("n, ps1_obj.ra as ra, ps1_obj.dec as dec FROM ps1_det, ps1_obj").fetch()
    i, j, *_ = nearest(objects, tables["sdss"], 1)
    det, sdss = tables["ps1_det"], tables["sdss"]
    return (
        objects[i],
        {name: det[name][objects["n"][i]] for name in det},
        {name: sdss[name][j] for name in sdss},
    )


def test_the_first_example(db, sightings):
    obj, det, sdss = sightings
    found = db.query(
        "SELECT ra, dec, cal_psf_mag, sdss.g as g, sdss.r as r FROM ps1_obj, ps1_det, sdss "
        "WHERE (0.3 < g-r) & (g-r < 0.4)"
    ).fetch()
    kept = (sdss["g"] - sdss["r"] > 0.3) & (sdss["g"] - sdss["r"] < 0.4)
    assert found.dtype.names == ("ra", "dec", "cal_psf_mag", "g", "r")
    assert_rows(
        found, *(one[kept] for one in (obj["ra"], obj["dec"], det["cal_psf_mag"], sdss["g"], sdss["r"]))
    )


def test_the_second_example(db, tables):
    ps1, sdss = tables["ps1"], tables["sdss"]
    i, j, *_ = nearest(ps1, sdss, 1)
    ra, dec, g, r = ps1["ra"][i], ps1["dec"][i], sdss["g"][j], sdss["r"][j]
    found = db.query(
        "ra, dec, sdss.g as sg, sdss.r as sr, sg-sr as sgr, cos(radians(dec)) as cdec FROM ps1, sdss "
        "WHERE (sr < 22.5) & (0.3 < sgr)"
    ).fetch()
    assert_rows(
        found, *(one[(r < 22.5) & (g - r > 0.3)] for one in (ra, dec, g, r, g - r, np.cos(np.radians(dec))))
    )


@pytest.mark.slow
def test_the_third_example(db, sightings, cli):
    obj, det, sdss = sightings
    text = (
        'SeLEct ra, dec, sdss.*, ffitskw(chip_hdr(chip_id), "ZPT_OBS") as zpt '
        "FROM ps1_obj, ps1_det, ps1_exp, sdss(outer) WHERE ~sdss.ISNULL INTO mytable"
    )
    expected = (obj["ra"], obj["dec"], *sdss.values(), 25 + det["exp_id"] + det["chip_id"] / 8)
    assert "mytable: " in cli("query", text).err
    stored = db.query("* FROM mytable").fetch(rectangle(0, -90, 360, 90))
    assert stored.dtype.names == ("ra", "dec", *(f"sdss.{name}" for name in sdss), "zpt")
    assert_rows(stored, *expected)
    cli("query", text).fails(2, "--append or --replace")
    assert_rows(db.query(text).fetch(append=True), *expected)
    assert len(db.rows("sdss.g FROM mytable")) == 2 * len(stored)
    assert "no positions" in cli("query", "zpt FROM mytable WHERE _ID < 3 INTO mytable", "--replace").err
    assert len(db.rows("zpt FROM mytable")) == 3


@pytest.mark.slow
@pytest.mark.parametrize("held_bytes", [50_000_000, 6000])
def test_the_fourth_example_which_reaches_beyond_the_margin(db, tables, monkeypatch, held_bytes):
    monkeypatch.setattr(Budget, "of", lambda *_, **__: Budget(1, held_bytes))
    galex, sdss = tables["galex"], tables["sdss"]
    i, j, rank, apart = nearest(galex, sdss, 10, 3)
    found = db.query(
        "SELECT ra, dec, sdss.ra, sdss.dec, sdss._NR, sdss._DIST*3600 "
        "FROM galex, sdss(matchedto=galex,nmax=3,dmax=10) WHERE g-r < 0.4"
    ).fetch()
    assert found.dtype.names == ("ra", "dec", "sdss.ra", "sdss.dec", "sdss._NR", "sdss._DIST*3600")
    columns = (galex["ra"][i], galex["dec"][i], sdss["ra"][j], sdss["dec"][j], rank, apart)
    assert_rows(found, *(one[sdss["g"][j] - sdss["r"][j] < 0.4] for one in columns))


@pytest.mark.slow
def test_outer_rows_are_missing_and_join_nothing_further(db, tables):
    i, j, *_ = nearest(tables["galex"], tables["ps1"], 1)
    onward = dict(zip(*nearest(tables["ps1"], tables["sdss"], 1)[:2], strict=True))
    partner, r = dict(zip(i, j, strict=True)), tables["sdss"]["r"]
    expected = [
        (n, n not in partner, partner.get(n, 0), r[onward[partner[n]]] if partner.get(n) in onward else 0)
        for n in range(200)
    ]
    joined = "FROM galex, sdss(outer), ps1(OUTER, matchedto=galex)"
    assert db.rows(f"n, ps1.ISNULL, coalesce(ps1.n, 0), coalesce(r, 0) {joined}") == expected
    assert db.rows(f"n {joined} WHERE ps1.n < 10**6") == [(n,) for n in sorted(partner)]
    alone = db.query(f"ps1.n, ps1._NR, ps1._DIST, r {joined} WHERE ps1.ISNULL").fetch(into="polars")
    assert alone.rows() == [(None,) * 4] * (200 - len(partner)) != []


def test_names(db, tables):
    n = tables["ps1"]["n"]
    assert db.rows("n * 2 as n, n + 1 as m FROM ps1 where n < 4") == [(0, 1), (2, 3)]
    assert db.rows("n FROM ps1") == [(one,) for one in n]
    assert db.query("* FROM ps1, sdss").fetch().dtype.names[2:5] == ("dec", "sdss.n", "sdss.ra")
    twins = db.rows("n, twin.n FROM ps1, ps1(matchedto=ps1, dmax=0) AS twin")
    assert twins == [(one, one) for one in n[~np.isnan(tables["ps1"]["ra"])]]
    filters = "exp_id, ffitskw(chip_hdr(2), 'FILTER'), ffitskw(chip_hdr(3), 'FILTER', '?') FROM ps1_exp"
    assert db.rows(f"{filters} WHERE ffitskw(chip_hdr(0), 'FILTER') == 'g'") == [(0, "g", "?"), (4, "g", "?")]


def test_a_function_may_give_one_array_again_and_again(db):
    own, buffer = skyjoin.DB(db.root), np.empty(100_000)
    own.register_function(lambda ra: np.multiply(ra, 2, out=buffer[: len(ra)]), "twice")
    own.register_function(lambda ra: np.full(len(ra), len(ra)), "rows_in_call")
    rows = own.query("SELECT ra, twice(ra) AS doubled, rows_in_call(ra) AS together FROM ps1").fetch()
    assert rows["together"].max() < len(rows)
    assert np.array_equal(rows["doubled"], 2 * rows["ra"], equal_nan=True)


def test_users_register_functions(db, tables):
    own = skyjoin.DB(db.root)
    own.register_function(lambda ra, dec: np.column_stack([ra, dec]), "both")
    own.register_function(lambda n: ["even" if one % 2 == 0 else "odd" for one in n], "parity")
    own.register_function(lambda n: n.nothing, "broken")
    rows = np.sort(
        own.query("n, both(ra, dec) as at, at(1) as y FROM ps1 WHERE parity(n) == 'odd'").fetch(), order="n"
    )
    assert rows["at"].shape == (100, 2)
    np.testing.assert_array_equal(rows["y"], tables["ps1"]["dec"][1::2])
    with pytest.raises(skyjoin.UsageError, match="'broken' raised AttributeError"):
        own.query("broken(n) FROM ps1")
    with pytest.raises(skyjoin.UsageError, match="no function 'parity'"):
        db.query("parity(n) FROM ps1")


def test_space_bounds_the_first_table_and_time_those_that_have_one(db, cli):
    query = "ra, dec, mjd, n FROM ps1_obj, ps1_det"
    rows = db.rows(query)
    across, north, early = (
        rectangle(359, -1, 1, 1),
        cone(0, 90, 1),
        intervalset((55000, 55010), (55030, 55030)),
    )
    is_across, is_north = (lambda row: abs(row[1]) < 1 and not 1 < row[0] < 359), lambda row: row[1] > 89
    assert db.rows(query, across) == list(filter(is_across, rows)) != []
    assert db.rows(query, [across, north]) == [row for row in rows if is_across(row) or is_north(row)]
    assert db.rows(query, early) == [row for row in rows if row[2] in (55000, 55010, 55030)]
    pairs = [
        row for row in rows if (is_across(row) and row[2] <= 55010) or (is_north(row) and row[2] >= 55040)
    ]
    assert db.rows(query, [(across, intervalset((0, 55010))), (north, intervalset((55040, np.inf)))]) == pairs
    text = (
        "[(rectangle(359, -1, 1, 1), intervalset((0, 55010))), (cone(0, 90, 1), intervalset((55040, inf)))]"
    )
    assert sorted(map(int, cli("query", query, "--bounds", text).column("n"))) == sorted(
        row[3] for row in pairs
    )
    never = intervalset((0, 1))
    assert len(db.rows("obj_id FROM ps1_obj, ps1_det(outer) WHERE ps1_det.ISNULL", never)) == len(
        db.rows("obj_id FROM ps1_obj")
    )
    with pytest.raises(skyjoin.UsageError, match="Time bounds need a table"):
        db.rows("obj_id FROM ps1_obj", never)


def test_matching_chooses_among_the_rows_in_time(db, tables):
    det = tables["ps1_det"]
    i, j, *_ = nearest(tables["ps1"], det | {"ra": np.where(det["mjd"] == 55020, det["ra"], np.nan)}, 1)
    found = db.rows("n, ps1_det.n FROM ps1, ps1_det(matchedto=ps1)", intervalset((55015, 55025)))
    assert found == list(zip(i, j, strict=True))


def test_only_the_cells_and_columns_needed_are_read(tmp_path, monkeypatch):
    db, read, ra = Database(tmp_path), [], np.arange(0.5, 360)
    db.add(
        "t", {"ra": ra, "dec": ra % 7, "mjd": ra, "mag": ra, "other": ra}, "--tile-rows", 9, "--time", "mjd"
    )
    reader = leaves.read
    monkeypatch.setattr(leaves, "read", lambda *args: (read.append(args[1].names), reader(*args))[1])
    assert len(db.rows("mag FROM t")) == 360 and len(read) > 40 and read[0] == ["_healpix_29", "_ID", "mag"]
    for bounds in (cone(100.5, 2.5, "1arcmin"), intervalset((100, 101))):
        read.clear()
        assert db.rows("mag FROM t", bounds) == [(100.5,)] and len(read) <= 2 and "other" not in read[0]


def test_rows_come_one_by_one_in_blocks_or_as_a_file(db, cli, monkeypatch):
    monkeypatch.setattr(messaging, "_HELD_BYTES", 0)
    query = db.query("n, g FROM sdss")
    blocks, rows = list(query.iterate(return_blocks=True)), sorted(query.fetch().tolist())
    assert len(blocks) > 5 and sorted(np.concatenate(blocks).tolist()) == rows
    assert sorted((n, g) for n, g in query.iterate()) == rows
    assert cli("query", "--format", "fits", "-o", "out.dat", query).code == 0
    assert sorted(Table.read("out.dat", format="fits").as_array().tolist()) == rows
    assert sorted((int(row["n"]), float(row["g"])) for row in cli("query", query).rows) == rows
    assert query.fetch(cone(20, 20, 0)).dtype == blocks[0].dtype


@pytest.mark.slow
def test_real_catalogs(tmp_path):
    db, files = (
        Database(tmp_path),
        [real(f"sky/ngc188/{name}") for name in ("gaia_results.fits", "2MASS_results.ecsv")],
    )
    for name, file in zip(("gaia", "twomass"), files, strict=True):
        db.run("import", name, file, "--tile-rows", 400)
    db.run("link", "gaia", "twomass", "--radius", 1)
    gaia, twomass = (Table.read(file) for file in files)
    i, j, _, apart = nearest(gaia, {"ra": twomass["RAJ2000"], "dec": twomass["DEJ2000"]}, 1)
    colour = np.ma.filled(gaia["phot_g_mean_mag"][i] - twomass["Jmag"][j], np.nan)
    kept = (colour > 1.2) & (gaia["dec"][i] <= 85.3) & (gaia["ra"][i] <= 14)
    for joined in ("twomass", "twomass(matchedto=gaia)"):
        query = db.query(
            f"ra, phot_g_mean_mag - Jmag as colour, _DIST * 3600 FROM gaia, {joined} WHERE colour > 1.2"
        )
        assert_rows(query.fetch(rectangle(350, 80, 14, 85.3)), gaia["ra"][i][kept], colour[kept], apart[kept])
    assert len(i) == 4304


def test_an_empty_list_of_bounds_holds_nothing(db):
    assert db.rows("n FROM sdss", []) == db.rows("exp_id FROM ps1_exp", "[]") == []


def test_a_cone_takes_a_quantity(db):
    north = db.rows("n FROM sdss", cone(0, 90, 5400 * arcmin))
    assert north == db.rows("n FROM sdss WHERE dec >= 0 and isfinite(ra)") != []
