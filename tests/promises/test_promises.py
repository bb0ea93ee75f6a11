"""Programs keep working, and stored data keeps opening.

Each release adds its interface, the examples of its docs and a database. Only the changelog excuses a change.
"""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import skyjoin
from tests.promises import database, interface
from tests.support.examples import assert_run_as_shown
from tests.support.surveys import Database

HERE = Path(__file__).parent
REMOVED = re.compile(r".* --index VALUE sweep")
"""What the changelog lists under "Removed"."""


@pytest.mark.parametrize("released", sorted(HERE.glob("interface_*.txt")), ids=lambda path: path.stem)
def test_all_that_a_release_exported_is_still_there(released):
    missing = set(released.read_text().splitlines()) - set(interface.names())
    assert sorted(name for name in missing if not REMOVED.fullmatch(name)) == []


@pytest.mark.slow
@pytest.mark.parametrize("page", sorted(HERE.glob("examples_*/*.md")), ids=lambda path: path.name)
def test_a_release_s_examples_run_as_it_showed_them(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert_run_as_shown(page)


@pytest.mark.parametrize("answers", sorted(HERE.glob("answers_*.json")), ids=lambda path: path.stem)
def test_a_release_s_database_gives_that_release_s_answers(answers, cli):
    def command_line(words):
        done = cli(*words)
        assert done.code == 0, done.err
        return done.out

    shutil.copytree(HERE / answers.stem.replace("answers", "database"), "sky", symlinks=True)
    listing = cli("tables", "--db", "sky").out
    assert "margin 10 arcsec; time mjd" in listing
    assert listing.count("\nlink ") == sum(write.startswith(("link", "objects")) for write in database.WRITES)
    assert database.answers(command_line, "sky") == json.loads(answers.read_text())


def test_the_first_release_s_database_opens_whole_and_takes_an_append(cli, tmp_path, monkeypatch):
    db = Database(tmp_path)
    monkeypatch.setenv("SKYJOIN_DB", str(db.root))
    shutil.copytree(HERE / "database_e9eb5fa", db.root, symlinks=True)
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
