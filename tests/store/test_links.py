"""Links and objects equal brute force, however their tables were put together."""

import numpy as np
import pyarrow as pa
import pytest
from astropy.coordinates import SkyCoord

import skyjoin
from tests.support import awkward_tables, brute_force
from tests.support.surveys import Database

CUTS = [(0, 150), (150, 153), (153, 220)]


@pytest.mark.parametrize(
    ("find", "neighbors"), [("nearest", None), ("all", None), ("nearest-right", 2), ("one-to-one", None)]
)
@pytest.mark.slow
def test_a_link_follows_appends_to_either_table(db, find, neighbors):
    rng = np.random.default_rng(4)
    a, b = (awkward_tables.catalog(rng, 220, 200) for _ in "ab")
    for start, stop in CUTS:
        for name, table in (("a", a), ("b", b)):
            db.add(name, table[start:stop], "--tile-rows", 30, "--append")
        if start == 0:
            options = ["--find", find] * (find != "nearest") + ["--neighbors", neighbors] * bool(neighbors)
            db.run("link", "a", "b", "--radius", 60, *options)
        apart = brute_force.separations_arcsec(a[:stop], b[:stop])
        expected = sorted(row[:2] for row in brute_force.rows(apart <= 60, apart, find, neighbors))
        assert db.rows("a.n, b.n FROM a, b") == db.rows("a.n, b.n FROM b, a") == expected
    i, j, distance = np.transpose(db.rows("a.n, b.n, b._DIST FROM a, b"))
    assert np.allclose(distance * 3600, apart[i.astype(int), j.astype(int)], atol=1e-6)


@pytest.mark.slow
def test_a_key_link_follows_appends_and_compares_values_across_types(db):
    rng = np.random.default_rng(5)
    keys = [[None if key == 0 else key + 10**15 for key in rng.integers(0, 40, 220).tolist()] for _ in "ab"]
    a = awkward_tables.catalog(rng, 220, 200).append_column("exp", [keys[0]])
    b = pa.table({"n": np.arange(220), "exp_id": pa.array(keys[1], pa.float64())})
    for start, stop in CUTS:
        for name, table in (("a", a), ("b", b)):
            db.add(name, table[start:stop], "--tile-rows", 30, "--append")
        if start == 0:
            db.run("link", "a", "b", "--on", "exp=exp_id")
        expected = [
            (i, j) for i in range(stop) for j in range(stop) if keys[0][i] and keys[0][i] == keys[1][j]
        ]
        assert db.rows("a.n, b.n FROM a, b") == db.rows("a.n, b.n FROM b, a") == expected


@pytest.mark.slow
def test_objects_and_their_links_after_appends_are_those_from_scratch(db, tmp_path_factory):
    rng, scratch = np.random.default_rng(6), Database(tmp_path_factory.mktemp("scratch"))
    det = awkward_tables.catalog(rng, 220, 200).append_column("mjd", [rng.integers(0, 5, 220)])
    other = awkward_tables.catalog(rng, 100, 200)
    for one, first_rows in ((db, 150), (scratch, 220)):
        one.add("det", det[:first_rows], "--tile-rows", 30, "--time", "mjd")
        one.add("other", other, "--tile-rows", 30)
        one.run("objects", "obj", "det", "--radius", 60)
        one.run("link", "obj", "other", "--radius", 90, "--find", "one-to-one")
    for start, stop in CUTS[1:]:
        db.add("det", det[start:stop], "--append")
    for query in ("* FROM obj", "obj_id, det.n, det._DIST FROM obj, det", "obj_id, n FROM other, obj"):
        assert db.rows(query) == scratch.rows(query) != []

    groups = np.array(brute_force.groups(brute_force.separations_arcsec(det, det) <= 60))[:, 0]
    found = db.query("n, obj_id, obj.ra, obj.dec, n_det FROM det, obj").fetch()
    assert sorted(found["n"]) == np.flatnonzero(~np.isnan(det["ra"])).tolist()
    vectors = SkyCoord(det["ra"].to_numpy(), det["dec"].to_numpy(), unit="deg").cartesian.xyz.value.T
    means = SkyCoord(found["obj.ra"], found["obj.dec"], unit="deg").cartesian.xyz.value.T
    for row, mean in zip(found, means, strict=True):
        members = np.flatnonzero(groups == groups[row["n"]])
        assert (row["obj_id"], row["n_det"]) == (
            members[det["mjd"].to_numpy()[members].argmin()],
            len(members),
        )
        total = vectors[members].sum(axis=0)
        assert np.allclose(mean, total / np.linalg.norm(total), rtol=0, atol=1e-12)


@pytest.mark.parametrize("links", [12, 40], ids=["followed row by row", "so long that all is done anew"])
@pytest.mark.slow
def test_a_chain_carries_an_append_far_beyond_the_touched_cell(db, links):
    # Gaps widen along the equator, so each row takes the one before it, unless that one is taken.
    ra = 20 + np.cumsum(1 + np.arange(2 * links) / 1000)
    for name, own in (("a", ra[::2]), ("b", ra[1::2]), ("det", ra[1:])):
        db.add(name, {"ra": own, "dec": np.full(len(own), 0.3)}, "--tile-rows", 1)
    db.run("link", "a", "b", "--radius", "1.5deg", "--find", "one-to-one")
    db.run("objects", "obj", "det", "--radius", "1.5deg")
    for name in ("b", "det"):
        db.add(name, {"ra": [ra[0] - 0.1], "dec": [0.3]}, "--append")
    assert db.rows("_ID, b._ID FROM a, b") == [(0, links), *((n + 1, n) for n in range(links - 1))]
    assert db.rows("obj_id, n_det FROM obj") == [(0, 2 * links)]


@pytest.mark.slow
def test_an_append_rewrites_only_what_it_reaches(db):
    rng = np.random.default_rng(7)
    table = {"ra": rng.uniform(0, 360, 3000), "dec": np.degrees(np.arcsin(rng.uniform(-1, 1, 3000)))}
    for name in ("a", "b"):
        db.add(name, table, "--tile-rows", 100)
    db.run("link", "a", "b", "--radius", 1)
    db.run("objects", "obj", "a", "--radius", 1)
    # An open query keeps the old files, so that no number of theirs is used again.
    with pytest.raises(StopIteration):
        reader, before = db.query("ra FROM a WHERE ra < 0").iterate(), db.inodes()
        db.add("a", {"ra": [100.0], "dec": [10.0]}, "--append")
        new = set(db.inodes()) - set(before)
        next(reader)
    assert 6 <= len(new) < len(before) / 6


def test_replacing_a_table_remakes_its_links_or_says_that_it_cannot(db, cli):
    db.add("a", {"k": [1, 2], "ra": [1.0, 2.0], "dec": [0.0, 0.0]})
    db.add("b", {"k": [2], "ra": [1.0], "dec": [0.0]})
    db.run("link", "a", "b", "--on", "k")
    db.run("objects", "obj", "a", "--radius", 1)
    db.add("a", {"k": [2, 2, 3], "ra": [5.0, 5.0, 6.0], "dec": [0.0] * 3}, "--replace")
    assert db.rows("obj_id, a._ID, b.k FROM obj, a, b") == [(0, 0, 2), (0, 1, 2)]
    assert "link a - b: on k = k; 2 pairs" in cli("tables").out
    cli("import", "obj", db.file({"ra": [5.0], "dec": [0.0]}), "--append").fails(2, "Append to a")
    assert "a and b is dropped" in cli("import", "b", db.file({"x": [1]}), "--replace").err
    cli("query", "* FROM a, b").fails(2, "no link")


def test_what_a_command_takes_away_is_said(db, cli):
    table = {"k": [1, 2], "ra": [1.0, 2.0], "dec": [0.0, 0.0]}
    db.add("a", table, "--time", "k")
    db.add("b", table)
    db.run("link", "a", "b", "--radius", 1)
    assert "It replaces link a - b: nearest" in cli("link", "b", "a", "--on", "k").err
    assert "time k" in cli("import", "a", db.file(table), "--replace").err
    assert db.rows("k FROM a", skyjoin.bounds.intervalset((2, 3))) == [(2,)]
    cli("import", "a", db.file(table | {"k": ["x", "y"]}), "--replace").fails(
        2, "'k' is the time of a", "--time"
    )
    timeless = db.file({"ra": [1.0], "dec": [0.0]})
    assert "b no longer" not in cli("import", "b", db.file(table), "--replace", "--time", "k").err
    assert "b no longer has a time" in cli("import", "b", timeless, "--replace").err


def test_a_link_by_key_takes_no_find_but_all(db, cli):
    for name in "ab":
        db.add(name, {"k": [1, 1], "ra": [1.0, 2.0], "dec": [0.0, 0.0]})
    for find in ("nearest", "nearest-right", "one-to-one"):
        cli("link", "a", "b", "--on", "k", "--find", find).fails(2, f"--find {find}", "--on")
    cli("link", "a", "b", "--on", "k", "--no-motion").fails(2, "--no-motion")
    assert "4 pairs" in cli("link", "a", "b", "--on", "k", "--find", "all").err


def test_an_append_that_a_link_cannot_follow_is_refused_with_the_remedy(db, cli):
    for name in "ab":
        db.add(name, {"ra": [1.0], "dec": [0.0], "e": [1.0]})
    db.run("link", "a", "b", "--err", "e:arcsec")
    blank = db.file({"ra": [1.001], "dec": [0.0], "e": [np.nan]})
    cli("import", "a", blank, "--append").fails(1, "blank error", "--radius", "skyjoin link a b")
    db.run("link", "a", "b", "--err", "e:arcsec", "--radius", "5arcsec")
    db.run("import", "a", blank, "--append")
    assert db.rows("a._ID FROM a, b") == [(0,), (1,)]


def test_drop_deletes_a_table_with_its_links_and_spares_a_running_query(db, cli):
    db.add("a", {"ra": [1.0, 2.0], "dec": [0.0, 0.0]})
    db.run("objects", "obj", "a", "--radius", 1)
    running = db.query("ra FROM a").iterate()
    assert "dropped link obj - a" in cli("drop", "a").err
    assert sorted(row["ra"] for row in running) == [1.0, 2.0]
    assert db.rows("n_det FROM obj") == [(1,), (1,)] and not (db.root / "a").is_symlink()
    cli("drop", "a").fails(2, "no table")
    db.run("drop", "obj")
    assert db.inodes() == {} and cli("tables").out.strip() == ""
