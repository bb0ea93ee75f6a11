"""A database that was copied to remote storage is read where it lies, and is never written."""

import os
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import skyjoin
from skyjoin import InputError, UsageError
from skyjoin.tables import leaves
from tests.support import awkward_tables, brute_force
from tests.support.bucket import Bucket
from tests.support.surveys import Database

pytestmark = pytest.mark.filterwarnings("ignore::skyjoin.SkyjoinWarning")
LEFT, RIGHT = (awkward_tables.catalog(np.random.default_rng(seed), 80, 20) for seed in (0, 1))
APART = brute_force.separations_arcsec(LEFT, RIGHT)
PAIRS = brute_force.rows(APART <= 20, APART.round(7))


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    db = Database(tmp_path_factory.mktemp("copied"))
    db.add("a", LEFT)
    db.add("b", RIGHT)
    db.run("link", "a", "b", "--radius", 20, "--find", "all")
    return db


def files_of(root, copy):
    """By their names in the copy: as the docs copy them, with links followed, or with links left out."""
    walked = os.walk(root / ".skyjoin", followlinks=copy == "followed")
    paths = [Path(folder, name) for folder, _, names in walked for name in names]
    if copy == "documented":
        paths = [
            *(path for path in paths if "/.skyjoin/data/" in str(path)),
            root / ".skyjoin/current/database.json",
        ]
    return {str(path.relative_to(root)): path.read_bytes() for path in paths}


def uploaded(s3, files):
    bucket = Bucket(s3)
    for name, content in files.items():
        bucket.write(f"sky/{name}", content)
    return bucket


@pytest.fixture(scope="module")
def bucket(s3, local):
    return uploaded(s3, files_of(local.root, "documented"))


@pytest.mark.slow
@pytest.mark.parametrize("runner", ["embedded", "local"])
def test_matches_and_queries_have_the_rows_of_brute_force(bucket, runner, monkeypatch):
    if runner == "local":
        monkeypatch.setattr(leaves, "read", lambda *_: pytest.fail("the driver read a leaf"))
    db = bucket.uri("sky/")
    assert brute_force.rows_of(skyjoin.xmatch("db:a", "db:b", radius=20, db=db, runner=runner)) == PAIRS
    linked = skyjoin.DB(db).query("a.n, b.n FROM a, b").fetch(runner=runner)
    assert sorted(linked.tolist()) == sorted(pair[:2] for pair in PAIRS)


def test_only_the_leaf_and_margin_in_reach_are_read(bucket, monkeypatch):
    read, uris = leaves.read, []
    monkeypatch.setattr(leaves, "read", lambda leaf, *rest: uris.append(leaf.uri) or read(leaf, *rest))
    spot = {"ra": [200.3], "dec": [-17.1]}
    found = skyjoin.xmatch(spot, "db:b", radius=25, db=bucket.uri("sky"))
    assert len(found) == (brute_force.separations_arcsec(spot, RIGHT) <= 25).sum() > 0
    assert 1 <= len(uris) <= 2 and len({uri.rpartition("/")[2] for uri in uris}) == 1
    with skyjoin.Matcher("db:b", db=bucket.uri("sky"), radius=25) as matcher:
        assert matcher.match(spot).equals(found)


def test_a_copy_may_have_followed_the_links_but_not_lost_them(s3, local):
    def tables_of(copy):
        files = {name: data for name, data in files_of(local.root, copy).items() if name.endswith(".json")}
        # An earlier copy to the same place has left its version.
        files[".skyjoin/versions/99/database.json"] = b'{"format_version": 1}'
        return list(skyjoin.DB(uploaded(s3, files).uri("sky")).tables())

    assert tables_of("followed") == ["a", "b"]
    with pytest.raises(InputError, match="behind a symbolic link"):
        tables_of("left out")


def test_a_web_server_serves_one(web, local):
    urls = [web.put(f"sky/{name}", content) for name, content in files_of(local.root, "documented").items()]
    db = urls[0].partition("/.skyjoin")[0] + "?token=secret"
    assert brute_force.rows_of(skyjoin.xmatch(LEFT, "db:b", radius=20, db=db)) == PAIRS
    with pytest.raises(UsageError, match="cannot be told safely") as refusal:
        skyjoin.xmatch(LEFT, "db:b", radius=20, db=db, runner="local")
    assert "secret" not in f"{refusal.value} {skyjoin.DB(db)!r}"


def test_writes_are_refused(bucket, local):
    before, db = bucket.keys(), skyjoin.DB(bucket.uri("sky"))
    for write in (
        lambda: db.import_table("c", local.file(LEFT)),
        lambda: db.link("a", "b"),
        lambda: db.drop("a"),
        lambda: db.query("ra, dec FROM a INTO c").fetch(),
    ):
        with pytest.raises(UsageError, match="can only be read"):
            write()
    inside = bucket.uri("sky/.skyjoin/data/rows.csv")
    for output in (inside, inside.replace("s3:", "s3a:")):
        with pytest.raises(UsageError, match="inside the database"):
            skyjoin.select("db:a", db=bucket.uri("sky"), output=output)
    assert bucket.keys() == before


def test_an_incomplete_copy_is_an_error(s3, local):
    files = {name: content for name, content in files_of(local.root, "documented").items() if "json" in name}
    bucket = uploaded(s3, files)
    with pytest.raises(InputError, match=r"Npix=\d+\.parquet.*Not Found"):
        skyjoin.xmatch(LEFT, "db:b", radius=20, db=bucket.uri("sky"))
    with pytest.raises(InputError, match="holds no database"):
        skyjoin.DB(bucket.uri("other")).tables()


def test_a_leaf_of_another_database_is_an_error(web, local):
    for name, content in files_of(local.root, "documented").items():
        web.put(f"sky/{name}", content)
    for leaf in web.root.glob("sky/.skyjoin/data/*/catalog/dataset/*/*/*"):
        pq.write_table(pq.read_table(leaf, partitioning=None)[:1], leaf)
    with pytest.raises(InputError, match=r"Npix=\d+\.parquet: it has 1 row, and the database says"):
        skyjoin.select("db:a", db=web.url("sky"))
