"""Stored sides, links and objects with --on and --match-if equal brute force, also after appends."""

import json
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from astropy.cosmology import WMAP9

import skyjoin
from tests.support import awkward_tables, brute_force
from tests.support.conditions import CONDITIONS, allowed, with_attributes

pytestmark = pytest.mark.filterwarnings("ignore::skyjoin.SkyjoinWarning")


def catalogs(seed):
    rng = np.random.default_rng(seed)
    return [with_attributes(rng, awkward_tables.catalog(rng, 200, 40)) for _ in "ab"]


def flags(name):
    return [f"--{option.replace('_', '-')}={value}" for option, value in CONDITIONS[name][0].items()]


def format_version(db):
    return json.loads((db.root / ".skyjoin/current/database.json").read_text())["format_version"]


@pytest.mark.slow
def test_stored_sides_keep_their_plan(db, cli, tmp_path):
    a, b = catalogs(0)
    db.add("a", a, "--tile-rows", 40)
    db.add("b", b, "--tile-rows", 40)
    apart = brute_force.separations_arcsec(a, b)
    for sides, name, find, radius in (
        (("db:a", "db:b"), "a key and times", "nearest", 60),
        ((a, "db:b"), "unlike keys", "one-to-one", 60),
        (("db:a", b), "a later window", "all", 60),
        ((a, "db:b"), "two keys", "nearest-right", None),
    ):
        found = skyjoin.xmatch(
            *sides, db=db.root, radius=radius, find=find, how="outer", **CONDITIONS[name][0]
        )
        matches = (apart <= (radius or np.inf)) & allowed(name, a, b)
        expected = brute_force.rows(matches, apart, find, how="outer")
        assert Counter(brute_force.rows_of(found)) == Counter(expected)
    command = ["xmatch", "db:a", "db:b", "--db", db.root, "--radius", 60, *flags("a key and times")]
    assert "plan   stored" in cli(*command, "--explain").out
    assert cli(*command, "--plot", tmp_path / "match.png").code == 0
    assert (tmp_path / "match.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(("find", "name"), [("nearest", "a key and times"), ("one-to-one", "unlike keys")])
@pytest.mark.slow
def test_a_link_follows_appends_to_either_table(db, cli, find, name):
    a, b = catalogs(1)
    for start, stop in ((0, 150), (150, 200)):
        for table_name, table in (("a", a), ("b", b)):
            db.add(table_name, table[start:stop], "--tile-rows", 60, "--append")
        if start == 0:
            db.run("link", "a", "b", "--radius", 60, "--find", find, *flags(name))
        apart = brute_force.separations_arcsec(a[:stop], b[:stop])
        matches = (apart <= 60) & allowed(name, a[:stop], b[:stop])
        expected = sorted(row[:2] for row in brute_force.rows(matches, apart, find))
        assert db.rows("a.n, b.n FROM a, b") == db.rows("a.n, b.n FROM b, a") == expected != []
    assert f"within 60 arcsec --on {CONDITIONS[name][0]['on']}" in cli("tables", "--db", db.root).out


def test_a_link_keeps_tied_partners_through_an_append(db, cli):
    def on_the_equator(first_n, ras):
        return pa.table({"n": first_n + np.arange(len(ras)), "ra": ras, "dec": np.zeros(len(ras))})

    db.add("a", on_the_equator(0, [10.0, 50.0]))
    db.add("b", on_the_equator(0, [10.001, 10.002, 10.001, 50.002, 50.002]))
    db.run("link", "a", "b", "--radius", 60, "--ties", "all")
    assert db.rows("a.n, b.n FROM a, b") == [(0, 0), (0, 2), (1, 3), (1, 4)]
    db.add("b", on_the_equator(5, [10.001, 50.001]), "--append")
    assert db.rows("a.n, b.n FROM b, a") == [(0, 0), (0, 2), (0, 5), (1, 6)]
    assert format_version(db) == 2
    assert "nearest within 60 arcsec --ties all; 4 pairs" in cli("tables", "--db", db.root).out
    cli("link", "a", "b", "--on", "n", "--ties", "all", "--db", db.root).fails(2, "--ties all needs --radius")


@pytest.mark.slow
def test_objects_follow_appends(db):
    det, _ = catalogs(2)
    db.add("det", det[:150], "--tile-rows", 60)
    db.run("objects", "obj", "det", "--radius", 60, *flags("two windows"), "--on", "heavy")
    db.add("det", det[150:], "--append")
    matches = brute_force.separations_arcsec(det, det) <= 60
    matches &= allowed("two windows", det, det) & allowed("a heavy key", det, det)
    placed = np.flatnonzero(~np.isnan(det["ra"])).tolist()
    groups = brute_force.groups(matches)
    assert db.rows("n, obj_id, n_det FROM det, obj") == [(n, groups[n][0] - 1, groups[n][1]) for n in placed]
    assert max(size for _, size in groups) > 2


@pytest.mark.parametrize("on", [[], ["--on", "k"]])
def test_objects_within_a_radius_at_a_redshift_follow_an_append(db, cli, on):
    rng = np.random.default_rng(4)
    (ra, dec), z, keys = rng.uniform(10, 10.1, (2, 80)), rng.uniform(0.05, 0.5, 80), rng.integers(0, 2, 80)
    det = pa.table({"n": np.arange(80), "ra": ra, "dec": dec, "z": z, "k": keys})
    db.add("det", det[:50], "--tile-rows", 20)
    db.run("objects", "obj", "det", "--radius", "80kpc", "--redshift", "z", "--cosmology", "WMAP9", *on)
    db.add("det", det[50:], "--append")
    scales_kpc = WMAP9.angular_diameter_distance(z).to_value("kpc")
    matches = np.radians(brute_force.separations_arcsec(det, det) / 3600) * scales_kpc <= 80
    groups = brute_force.groups(matches & (keys[:, None] == keys) if on else matches)
    assert db.rows("n, obj_id, n_det FROM det, obj") == [
        (n, one - 1, size) for n, (one, size) in enumerate(groups)
    ]
    assert 2 < max(size for _, size in groups) < 80
    assert format_version(db) == 2
    assert "detections --radius 80kpc --redshift z" in cli("tables", "--db", db.root).out
    replacing = cli("import", "det", db.file(det.drop_columns("z")), "--replace", "--db", db.root)
    assert "The link between obj and det is dropped" in replacing.err


def test_a_link_by_several_keys_alone(db):
    db.add("a", pa.table({"n": [0, 1, 2], "x": ["a,b", "a", "a"], "y": ["c", "b,c", None]}))
    db.add("b", pa.table({"n": [0, 1], "x": ["a", "a"], "z": ["b,c", None]}))
    db.run("link", "a", "b", "--on", "x,y=z")
    db.add("b", pa.table({"n": [2], "x": ["a,b"], "z": ["c"]}), "--append")
    assert db.rows("a.n, b.n FROM a, b") == [(0, 2), (1, 0)]
    assert format_version(db) == 2


@pytest.mark.slow
def test_only_a_database_with_a_condition_needs_version_2(db, cli):
    a, b = catalogs(3)
    db.add("a", a[:30])
    db.add("b", b[:30])
    db.run("link", "a", "b", "--on", "k")
    assert format_version(db) == 1
    db.run("link", "a", "b", "--on", "k", "--radius", 60)
    assert format_version(db) == 2
    replacing = cli("import", "b", db.file(b.drop_columns("k")), "--replace", "--db", db.root)
    assert "The link between a and b is dropped" in replacing.err
    assert format_version(db) == 1


def test_mistakes_leave_the_database_as_it_was(db, cli):
    a, b = catalogs(4)
    db.add("a", a[:30])
    db.add("b", b[:30])
    before = sorted(db.root.rglob("*"))
    for words, message in (
        (["link", "a", "b", "--match-if", "k_1 == k_2"], "--match-if needs --radius"),
        (["link", "a", "b", "--radius", 1, "--on", "k=band"], "holds numbers"),
        (["link", "a", "b", "--on", "k,absent"], "no column 'absent'"),
        (
            ["objects", "c", "a", "--radius", 1, "--match-if", "time_2 - time_1 < 5"],
            "a duration with a number",
        ),
    ):
        cli(*words, "--db", db.root).fails(2, message)
    assert sorted(db.root.rglob("*")) == before
