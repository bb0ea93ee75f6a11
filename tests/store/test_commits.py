"""A write is whole or absent, and readers keep what they started with."""

import json
import os
import resource
import signal
import subprocess
import sys

import pytest

from skyjoin.runners.embedded import tasks
from skyjoin.store.layout import commits
from skyjoin.store.writes import cells
from tests.support.runs import OPTICAL

JOINED = "obj_id, n_det, det.n FROM obj, det"
BEFORE, AFTER = [(0, 1, 0), (1, 1, 1)], [(0, 2, 0), (0, 2, 2), (1, 1, 1), (3, 1, 3)]
# Runs the command once for each change that it makes in the database, and kills it just before that change.
KILLER = """
import itertools, os, shutil, signal, sys
from skyjoin.cli import main
from skyjoin.store import commands
import pyarrow.acero, skyjoin.operations.match.operation, skyjoin.operations.group.operation

def hook(event, args):
    locks = event == "open" and args[1] == "a"
    changes = locks or event in ("os.rename", "os.symlink", "os.link", "shutil.rmtree")
    if changes and root in str(args) and next(counter) == fatal:
        os.kill(os.getpid(), signal.SIGKILL)

for fatal in itertools.count(0, 3):
    root, counter = f"{sys.argv[1]}-{fatal:03}", itertools.count()
    shutil.copytree(sys.argv[1], root, symlinks=True)
    if os.fork() == 0:
        sys.addaudithook(hook)
        os._exit(main.run([*sys.argv[2:], "--db", root, "-q"]))
    if os.wait()[1] != signal.SIGKILL:
        break
"""


@pytest.fixture
def append(db):
    """A command that changes a table, its objects and their link."""
    db.add("det", {"n": [0, 1], "ra": [10.0, 200.0], "dec": [5.0, 5.0]})
    db.run("objects", "obj", "det", "--radius", 1)
    return ["import", "det", str(db.file({"n": [2, 3], "ra": [10.0, 100.0], "dec": [5.0, 5.0]})), "--append"]


def leftovers(db):
    """All but the one version and the four folders of two tables and a link."""
    return sum(len(os.listdir(db.root / ".skyjoin" / name)) for name in ("versions", "data")) - 5


@pytest.mark.slow
def test_kill_9_at_any_moment_leaves_the_old_state_or_the_new(db, append):
    environment = os.environ | {"TMPDIR": str(db.folder)}
    subprocess.run(
        [sys.executable, "-W", "ignore", "-c", KILLER, db.root, *append], check=True, env=environment
    )
    states = []
    for root in sorted(db.folder.glob("db-*")):
        db.root = root
        states.append(db.rows(JOINED))
        assert len(db.rows("n FROM det")) == len(states[-1])
    done = states.index(AFTER)
    assert states == [BEFORE] * done + [AFTER] * (len(states) - done) and 3 < done < len(states) - 1
    db.root = sorted(db.folder.glob("db-*"))[done - 1]
    assert leftovers(db) > 0
    db.run(*append)
    assert db.rows(JOINED) == AFTER and leftovers(db) == 0


@pytest.mark.slow
def test_a_full_disk_leaves_the_old_state(db, append):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    done = subprocess.run(
        ["skyjoin", "import", "det", OPTICAL, "--replace"], preexec_fn=limit, capture_output=True
    )
    assert done.returncode == 1 and b"too large" in done.stderr and b"Traceback" not in done.stderr
    assert db.rows(JOINED) == BEFORE and leftovers(db) == 0


def test_a_second_writer_is_refused_and_readers_are_not(db, append, cli):
    with commits.begun(db.root):
        cli(*append).fails(1, "Another command is writing")
        assert db.rows(JOINED) == BEFORE
    db.run(*append)
    assert db.rows(JOINED) == AFTER


@pytest.mark.slow
def test_a_running_query_keeps_its_snapshot(db, append):
    query = db.query(JOINED)
    rows = query.iterate()
    db.run(*append)
    assert sorted(query.fetch().tolist()) == AFTER
    db.add("det", {"n": [9], "ra": [1.0], "dec": [1.0]}, "--replace")
    assert sorted(row.item() for row in rows) == BEFORE and leftovers(db) > 0
    db.run(*append)
    assert leftovers(db) == 0


def test_an_import_resumes_from_its_work_folder(db, cli, monkeypatch):
    command = ("import", "t", OPTICAL, "--work-dir", "work")
    with monkeypatch.context() as broken:
        broken.setattr(cells, "cells", lambda *_: 1 / 0)
        cli(*command).fails(1, "cells stage", "skyjoin rerun")
    ran, run = [], tasks.run
    monkeypatch.setattr(tasks, "run", lambda task, *rest: (ran.append(task.step), run(task, *rest))[1])
    assert cli(*command).code == 0 and set(ran) == {"cells"} and len(db.rows("id FROM t")) == 2000


def test_damage_is_named(db, append, cli):
    leaf = next((db.root / "det").rglob("Npix=*"))
    leaf.write_bytes(leaf.read_bytes()[:-20])
    cli("query", "n FROM det").fails(1, leaf.name, "cannot be read")
    (db.root / "det/table.json").write_text("{")
    cli("tables").fails(1, "table.json is damaged")


def test_a_newer_format_is_refused_and_left_alone(db, append, cli):
    path = db.root / ".skyjoin/current/database.json"
    path.write_text(json.dumps({"format_version": 3, "tables": ["of", "another", "shape"]}))
    before = sorted(db.root.rglob("*"))
    for command in (append, ["tables"], ["query", "n FROM det"], ["xmatch", "db:det", "--radius", 1]):
        cli(*command).fails(1, "format version 3", "newer skyjoin")
    assert sorted(db.root.rglob("*")) == before
