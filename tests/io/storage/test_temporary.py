import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from skyjoin.io import storage, workspace
from tests.support.runs import OPTICAL, SKY

KILLED_RUN = """
import os, pathlib
from skyjoin.io import storage, workspace
with workspace.opened("work") as space, storage.replacing(pathlib.Path("out.tsv")) as output:
    output.write_text("half")
    (space.scratch / "a.spill").write_text("half")
    os._exit(9)
"""


def mode_of(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


def test_only_what_a_killed_run_left_is_removed(cli):
    assert subprocess.run([sys.executable, "-c", KILLED_RUN], check=False).returncode == 9
    left = [*Path("work").glob("skyjoin-*"), *Path().glob(".out.tsv.*")]
    assert len(left) == 2
    shutil.copytree(left[0], "work/skyjoin-copy")
    Path("work/skyjoin-20261231-baseline").mkdir()
    mine = [Path("work/skyjoin-20261231-baseline/notes"), Path(".out.tsv.99999999-0123abcd.partial")]
    for path in mine:
        path.touch()
    with workspace.opened("work") as running, storage.replacing(Path("out.tsv")) as unfinished:
        unfinished.touch()
        assert cli(*SKY, "-o", "out.tsv", "--work-dir", "work").code == 0
        assert running.scratch.is_dir() and unfinished.exists()
    assert not any(path.exists() for path in left)
    assert all(path.exists() for path in [*mine, Path("work/skyjoin-copy")])


def test_a_folder_with_a_users_unfinished_file_is_not_new(cli):
    Path("pairs").mkdir()
    Path("pairs/download.partial").touch()
    cli(*SKY, "-o", "pairs/").fails(2, "must be new")
    assert Path("pairs/download.partial").exists()


def test_a_folder_in_which_a_part_was_never_finished_is_new(cli):
    Path("pairs").mkdir()
    with storage.replacing(Path("pairs/part-00007.tsv")) as unfinished:
        unfinished.touch()
        shutil.copytree("pairs", "left")
    assert cli(*SKY, "-o", "left/").code == 0
    assert not [path for path in Path("left").rglob("*.partial") if path.is_file()]


@pytest.mark.parametrize("mode", [0o600, 0o664])
@pytest.mark.parametrize("name", ["out.tsv", "out.parquet", "out.csv.gz"])
def test_an_output_keeps_the_mode_of_the_file_that_it_replaces(cli, name, mode):
    for path in (Path(name), Path("bad.tsv")):
        path.touch()
        path.chmod(mode)
    assert cli(*SKY, "-o", name, "--rejects", "bad.tsv").code == 0
    assert Path(name).stat().st_size and mode_of(name) == mode_of("bad.tsv") == mode


def test_a_new_file_is_private_until_it_is_whole_and_then_has_the_usual_mode(tmp_path):
    (tmp_path / "usual").touch()
    with storage.replacing(tmp_path / "new") as temporary:
        temporary.touch()
        assert mode_of(temporary.parent) == 0o700
    assert mode_of(tmp_path / "new") == mode_of(tmp_path / "usual")
    assert sorted(os.listdir(tmp_path)) == ["new", "usual"]


def test_what_is_kept_is_private_and_an_existing_work_folder_keeps_its_mode(tmp_path):
    tmp_path.chmod(0o755)
    with workspace.opened(str(tmp_path)) as space:
        assert mode_of(space.scratch) == mode_of(space.kept_folder("run-0")) == 0o700
        assert mode_of(space.spool("a", lambda path: path.write_text("secret"))) == 0o600
        assert mode_of(space.spool("b", Path.mkdir)) == 0o700
    with workspace.opened(str(tmp_path / "new")):
        assert (mode_of(tmp_path), mode_of(tmp_path / "new")) == (0o755, 0o700)


def test_an_import_removes_no_table_of_a_database_that_was_copied_without_its_links(cli):
    assert cli("import", "stars", OPTICAL, "--db", "db").code == 0
    for name in ("2026-12", "1-0.bak"):
        Path("db/.skyjoin/data", name).mkdir()
    assert cli("import", "more", OPTICAL, "--db", "db").code == 0
    held = sorted(os.listdir("db/.skyjoin/data"))
    assert held == ["1-0", "1-0.bak", "2-0", "2026-12"]
    Path("db/.skyjoin/current").unlink()
    cli("import", "third", OPTICAL, "--db", "db").fails(1, "symbolic links")
    assert sorted(os.listdir("db/.skyjoin/data")) == held
