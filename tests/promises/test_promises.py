"""Programs keep working, and stored data keeps opening. Each release adds its interface and a database."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import skyjoin
from tests.promises import interface
from tests.support.surveys import Database

HERE = Path(__file__).parent


@pytest.mark.parametrize("released", sorted(HERE.glob("interface_*.txt")), ids=lambda path: path.stem)
def test_all_that_a_release_exported_is_still_there(released):
    assert sorted(set(released.read_text().splitlines()) - set(interface.names())) == []


@pytest.mark.parametrize("released", sorted(HERE.glob("database_*")), ids=lambda path: path.name)
def test_a_release_s_database_opens_whole_and_takes_an_append(released, cli, tmp_path, monkeypatch):
    db = Database(tmp_path)
    monkeypatch.setenv("SKYJOIN_DB", str(db.root))
    shutil.copytree(released, db.root, symlinks=True)
    query = (
        "n, mjd, coalesce(obj_id, 0), coalesce(ref.name, ''), coalesce(ref._ra, 0), zpt(1) "
        "FROM det, exp, obj(outer), ref(outer)"
    )
    rows = [
        (0, 55001, 1, "a", 45, 25.5),
        (1, 55000, 1, "a", 45, 26.5),
        (2, 55000, 2, "", 0, 26.5),
        (3, 55001, 0, "", 0, 25.5),
    ]
    assert db.rows(query) == rows
    assert db.rows("n FROM det", skyjoin.bounds.intervalset((55001, 55002))) == [(0,), (3,)]
    assert sorted(cli("xmatch", "db:det", "--radius", 1).pairs("n")) == [("0", "1"), ("1", "0")]
    assert "margin 30 arcsec; time mjd" in cli("tables").out
    db.add("det", {"n": [4], "ra": [45.0], "dec": np.zeros(1), "mjd": [55002.0], "exp_id": [7]}, "--append")
    assert db.rows(query) == [*rows, (4, 55002, 1, "a", 45, 25.5)]
