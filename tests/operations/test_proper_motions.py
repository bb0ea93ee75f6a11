"""Proper motions that the inputs have are applied unasked, by `xmatch`, `associate` and `link`."""

import json

import numpy as np
import pyarrow as pa
import pytest
from astropy import units
from astropy.coordinates import SkyCoord
from astropy.table import Table

import skyjoin
from tests.support import awkward_tables, brute_force
from tests.support.surveys import Database

# Barnard's star in Gaia DR3, and its position for the year 2000 in SIMBAD, which differ by 166″.
GAIA = {
    "ra": [269.448502525],
    "dec": [4.739420051],
    "pmra": [-801.551],
    "pmdec": [10362.394],
    "ref_epoch": [2016.0],
}
PLATE = {"ra": [269.452076959], "dec": [4.693364967], "ref_epoch": [2000.0]}
STAR = SkyCoord(
    GAIA["ra"] * units.deg,
    GAIA["dec"] * units.deg,
    pm_ra_cosdec=GAIA["pmra"] * units.mas / units.yr,
    pm_dec=GAIA["pmdec"] * units.mas / units.yr,
)


def renamed(columns, **names):
    return {names.get(name, name): values for name, values in columns.items()}


def seen_in(year):
    """Between its two known positions, the star's path is straight to a few milliarcseconds."""
    share = (year - 2000) / 16
    position = {name: [PLATE[name][0] + share * (GAIA[name][0] - PLATE[name][0])] for name in ("ra", "dec")}
    return position | {"ref_epoch": [float(year)]}


def pair_count(left, right, **options):
    sides = (pa.table(one) if isinstance(one, dict) else one for one in (left, right))
    return len(skyjoin.xmatch(*sides, radius="0.2arcsec", **options))


def test_barnard_s_star_is_found_and_the_summary_says_how(cli):
    gaia, plate, undated = (
        cli.table(name, " ".join(columns), zip(*columns.values(), strict=True))
        for name, columns in (("g.tsv", GAIA), ("p.tsv", PLATE), ("u.tsv", renamed(PLATE, ref_epoch="mag")))
    )
    for files in ((gaia, plate), (plate, gaia)):
        done = cli("xmatch", *files, "--radius", "1arcsec")
        assert len(done.rows) == 1 and "by the proper motions pmra, pmdec" in done.err
        assert cli("xmatch", *files, "--radius", "1arcsec", "--no-motion").rows == []
    done = cli("xmatch", undated, gaia, "--radius", "1arcsec")
    assert done.rows == [] and "need the epoch of u.tsv (--epoch1)" in done.err
    assert len(cli("xmatch", undated, gaia, "--radius", "1arcsec", "--epoch1", 2000).rows) == 1
    cli("xmatch", plate, gaia, "--radius", "1arcsec", "--epoch1", 2000, "--no-motion").fails(2, "--no-motion")


@pytest.mark.parametrize(
    ("gaia", "plate"),
    [
        (renamed(GAIA, pmra="pmRA", pmdec="pmDE", ref_epoch="Epoch"), renamed(PLATE, ref_epoch="REF_EPOCH")),
        (renamed(GAIA, pmra="pm_ra_cosdec", pmdec="pm_dec"), PLATE | {"ref_epoch": ["J2000.0"]}),
        (GAIA, renamed(PLATE, ref_epoch="epoch") | {"epoch": [51544.5]}),
        (GAIA, renamed(PLATE, ref_epoch="epoch") | {"epoch": ["2000-01-01"]}),
        (GAIA | {"epoch": [1950.0]}, PLATE),
        (renamed(GAIA, **{name: f"{name}_2" for name in GAIA}) | {"pmra_1": [0], "pmdec_1": [0]}, PLATE),
        (GAIA, PLATE | {"pmra": [np.nan], "pmdec": [np.nan]}),
        (GAIA, PLATE | {"pmra": [0], "pmdec": [0]}),
        (GAIA, PLATE | {"pmra": [-999], "pmdec": [-999]}),
        (GAIA, GAIA | PLATE),
        (GAIA, {"wkt": ["POINT (269.452076959 4.693364967)"], "ref_epoch": [2000]}),
    ],
)
@pytest.mark.many_cases
def test_the_usual_names_and_spellings_on_either_side(gaia, plate):
    assert pair_count(gaia, plate) == pair_count(plate, gaia) == 1


@pytest.mark.parametrize("suffix", ["vot", "ecsv"])
def test_columns_are_known_by_their_ucds_and_keep_them(tmp_path, suffix):
    gaia = Table(renamed(GAIA, pmra="u", pmdec="v", ref_epoch="t") | {"e_u": [0.1]})
    plate = Table(renamed(PLATE, ref_epoch="seen") | {"seen": [2451545.0]})
    ucds = {"u": "pos.pm;pos.eq.ra", "v": "pos.pm;pos.eq.dec", "t": "meta.ref;time.epoch"}
    for name, ucd in (ucds | {"e_u": "stat.error;pos.pm;pos.eq.ra"}).items():
        gaia[name].meta["ucd"] = ucd
    plate["seen"].meta["ucd"] = "time.epoch"
    gaia["v"] = gaia["v"].copy(data=gaia["v"] / 1000)
    gaia["v"].unit = "arcsec/yr"
    gaia.write(tmp_path / f"g.{suffix}", format="votable" if suffix == "vot" else None)
    skyjoin.select(tmp_path / f"g.{suffix}", output=tmp_path / "g.fits")
    assert pair_count(tmp_path / f"g.{suffix}", plate) == pair_count(tmp_path / "g.fits", plate) == 1


def test_what_is_no_epoch_of_the_position_is_not_taken_for_one():
    assert pair_count(GAIA, renamed(seen_in(2016), ref_epoch="epoch") | {"epoch": [3]}) == 1
    carried = Table(
        renamed(GAIA | PLATE, ra="RAJ2000", dec="DEJ2000", ref_epoch="Epoch") | {"Epoch": [1975.0]}
    )
    both = Table(dict(carried) | {"RA_ICRS": [1.0]})
    with pytest.raises(skyjoin.SkyjoinError, match="may be the epoch of 'RA_ICRS'"):
        pair_count(both, seen_in(2010), ra1="RAJ2000", dec1="DEJ2000")
    assert pair_count(both, seen_in(2010), ra1="RAJ2000", dec1="DEJ2000", epoch1=2000) == 1
    carried["RAJ2000"].description = "Right Ascension at Eq=J2000, Ep=J2000"
    assert pair_count(carried, seen_in(2010)) == 1


def test_only_a_row_that_moves_needs_an_epoch():
    still = {"ra": [10.0], "dec": [0.0], "pmra": [0.0], "pmdec": [0.0], "ref_epoch": [0.0]}
    desi = {name: GAIA[name] + still[name] for name in GAIA}
    plate = {name: PLATE[name] + still[name] for name in PLATE}
    assert pair_count(desi, plate) == pair_count(plate, desi) == pair_count(desi, desi) == 2
    with pytest.raises(skyjoin.SkyjoinError, match="is no epoch"):
        pair_count(GAIA | {"ref_epoch": [0.0]}, PLATE)


@pytest.mark.slow
@pytest.mark.parametrize("frame", ["galactic", "barycentricmeanecliptic"])
def test_equatorial_motions_beside_positions_in_another_frame(frame):
    def placed(columns):
        at = SkyCoord(columns["ra"], columns["dec"], unit="deg").transform_to(frame).spherical
        return renamed(columns, ra="u", dec="v") | {"u": at.lon.deg, "v": at.lat.deg}

    name = "galactic" if frame == "galactic" else "ecliptic"
    assert pair_count(placed(GAIA), PLATE, ra1="u", dec1="v", frame1=name) == 1
    assert pair_count(placed(GAIA), placed(PLATE), ra="u", dec="v", frame=name) == 1
    named = {"pmra1": "pmra", "pmdec1": "pmdec", "epoch1": 2016, "epoch2": 2000}
    assert pair_count(placed(GAIA), PLATE, ra1="u", dec1="v", frame1=name, **named) == 1


def test_galactic_motions_beside_either_kind_of_position():
    star = STAR.galactic
    motion = {"pm_l_cosb": star.pm_l_cosb.value, "pm_b": star.pm_b.value, "ref_epoch": [2016]}
    assert pair_count({"ra": GAIA["ra"], "dec": GAIA["dec"]} | motion, PLATE) == 1
    galactic = {"l": star.l.deg, "b": star.b.deg} | motion
    assert pair_count(galactic, PLATE, frame1="galactic") == 1
    unnamed = renamed(galactic, pm_l_cosb="east", pm_b="north")
    assert pair_count(unnamed, PLATE, frame1="galactic", pmra1="east", pmdec1="north") == 1


def test_a_table_that_was_imported_from_another_frame(tmp_path):
    db, star = Database(tmp_path), STAR.galactic
    db.add(
        "galactic", renamed(GAIA, ra="l", dec="b") | {"l": star.l.deg, "b": star.b.deg}, "--frame", "galactic"
    )
    assert pair_count("db:galactic", PLATE, db=db.root) == 1
    db.add("old", GAIA, "--frame", "fk4")
    with pytest.raises(skyjoin.SkyjoinError, match="imported from fk4"):
        pair_count("db:old", PLATE, db=db.root)


def moving_catalog(rng, rows=70):
    """A third of its rows have no motion, and a few are fast."""
    speeds = rng.normal(0, 80, (2, rows)) * rng.choice([np.nan, 1, 100], rows, p=[0.3, 0.65, 0.05])
    columns = {"pmra": speeds[0], "pmdec": speeds[1], "ref_epoch": rng.uniform(1980, 2020, rows)}
    return pa.table(awkward_tables.catalog(rng, rows, 3).to_pydict() | columns)


def separations_with_right_moved(left, right):
    ups = []
    for table in (left, right):
        ra, dec = np.radians([table["ra"], table["dec"]])
        ups.append(np.stack([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)], -1))
    east = np.stack([-np.sin(ra), np.cos(ra), 0 * ra], -1)
    pmra, pmdec = (
        np.radians(np.nan_to_num(np.array(right[name])) / 3.6e6)[:, None] for name in ("pmra", "pmdec")
    )
    years = np.subtract.outer(np.array(left["ref_epoch"]), np.array(right["ref_epoch"]))
    then, seen = ups[1] + years[..., None] * (pmra * east + pmdec * np.cross(ups[1], east)), ups[0][:, None]
    return np.degrees(np.arctan2(np.linalg.norm(np.cross(then, seen), axis=-1), (then * seen).sum(-1))) * 3600


def separations(left, right):
    right_moves = np.isfinite(np.array(right["pmra"]))[None]
    if left is right:
        right_moves = right_moves & (np.less.outer(*[np.arange(len(left))] * 2) | ~right_moves.T)
    return np.where(
        right_moves, separations_with_right_moved(left, right), separations_with_right_moved(right, left).T
    )


@pytest.mark.parametrize(
    ("find", "radius"), [("all", 3), ("one-to-one", 3), ("nearest", None), ("nearest-right", 60)]
)
def test_both_sides_may_have_motions(rng, tuning, find, radius):
    left, right = moving_catalog(rng), moving_catalog(rng)
    apart = separations(left, right)
    expected = brute_force.rows(apart <= (radius or np.inf), apart.round(7), find)
    found = brute_force.rows_of(skyjoin.xmatch(left, right, radius=radius, find=find, **tuning))
    assert sorted(found) == sorted(expected) and len(found) > 10


@pytest.mark.slow
def test_a_self_join_has_each_pair_in_both_orders(rng, tuning):
    table = moving_catalog(rng)
    found = {row[:2] for row in brute_force.rows_of(skyjoin.xmatch(table, radius=3, **tuning))}
    expected = {(i, j) for i, j in np.argwhere(separations(table, table) <= 3).tolist() if i != j}
    assert found == expected == {(j, i) for i, j in found} and len(found) > 10


@pytest.mark.slow
def test_associate_has_the_candidates_of_xmatch_in_any_tiles(rng, tuning):
    left, right = moving_catalog(rng), moving_catalog(rng)
    result, apart = (
        skyjoin.associate(left, right, radius=3, err=1, area=1, **tuning),
        separations(left, right),
    )
    pairs = result.filter(result["n_2"].is_valid()).to_pydict()
    assert sorted(map(list, zip(pairs["n_1"], pairs["n_2"], strict=True))) == np.argwhere(apart <= 3).tolist()
    assert pairs["sep2_arcsec"] == pytest.approx(apart[pairs["n_1"], pairs["n_2"]], abs=1e-6)


@pytest.mark.parametrize(
    "catalogs",
    [(PLATE, GAIA), (GAIA, PLATE), (GAIA, PLATE, seen_in(2010)), (PLATE, GAIA, GAIA | seen_in(2010))],
)
@pytest.mark.many_cases
def test_associate_finds_barnard_s_star_in_every_catalog(catalogs):
    tables, options = list(map(pa.table, catalogs)), {"radius": 2, "err": 0.2, "area": 1, "find": "best"}
    [best] = skyjoin.associate(*tables, **options).to_pylist()
    assert best["p_any"] > 0.99 and all(best[f"sep{n + 1}_arcsec"] < 0.2 for n in range(1, len(tables)))
    assert skyjoin.associate(*tables, no_motion=True, **options)["p_any"].to_pylist() == [0]


def test_associate_takes_the_motion_options():
    gaia, plate = pa.table(renamed(GAIA, pmra="u", pmdec="v")), pa.table(renamed(PLATE, ref_epoch="mag"))
    for tables, own, other in (((gaia, plate), 1, 2), ((plate, gaia), 2, 1)):
        named = {f"pmra{own}": "u", f"pmdec{own}": "v", f"epoch{other}": 2000}
        assert skyjoin.associate(*tables, radius=2, err=0.2, area=1, **named)["p_any"][0].as_py() > 0.99


@pytest.mark.slow
def test_stored_tables_and_links_move_too(rng, tmp_path):
    db, a, b = Database(tmp_path), moving_catalog(rng), moving_catalog(rng)
    db.add("a", a, "--tile-rows", 30)
    db.add("b", b[:40], "--tile-rows", 20)
    db.run("link", "a", "b", "--radius", "3arcsec", "--find", "all")
    db.add("b", b[40:], "--append")
    expected = list(map(tuple, np.argwhere(separations(a, b) <= 3).tolist()))
    assert db.rows("a.n, b.n FROM a, b") == expected
    for inputs in (("db:a", "db:b"), (a, "db:b")):
        assert (
            sorted(row[:2] for row in brute_force.rows_of(skyjoin.xmatch(*inputs, radius=3, db=db.root)))
            == expected
        )


@pytest.mark.slow
@pytest.mark.parametrize("is_old", [False, True], ids=["with --no-motion", "of version 0.1"])
def test_a_link_without_motions_stays_so_on_an_append(cli, tmp_path, is_old):
    db = Database(tmp_path)
    db.add("gaia", GAIA)
    db.add("plate", PLATE)
    done = cli("link", "gaia", "plate", "--db", db.root)
    assert "1 pair" in done.err and "gaia, moved to each partner's epoch" in done.err
    db.run("link", "gaia", "plate", "--no-motion")
    if is_old:
        path = db.root / ".skyjoin/current/database.json"
        manifest = json.loads(path.read_text())
        del manifest["links"][0]["finds_motions"]
        path.write_text(json.dumps(manifest))
    db.add("plate", seen_in(2016) | {"ref_epoch": [2000.0]}, "--append")
    assert db.rows("plate._ID FROM gaia, plate") == [(1,)]
