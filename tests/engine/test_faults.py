"""Each fault is caused, and ends in the right result or a clear error."""

import contextlib
import gzip
import os
import re
import resource
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest

from skyjoin.operations.match import dedup
from skyjoin.runners.embedded import tasks
from tests.support import geos

ROWS = 300_000


@pytest.fixture(scope="module")
def big(tmp_path_factory):
    """Enough rows for worker processes, each of which matches only itself."""
    path = tmp_path_factory.mktemp("big") / "stars.csv"
    order = np.random.default_rng(0).permutation(ROWS)
    pa.csv.write_csv(
        pa.table({"n": np.arange(ROWS), "ra": order * (359 / ROWS), "dec": order % 160 - 80.123}), path
    )
    (path.parent / "copy.csv").write_bytes(path.read_bytes())
    return [
        "xmatch",
        path,
        path.parent / "copy.csv",
        "--radius",
        "1",
        "--columns",
        "n_1,n_2",
        "--tile-rows",
        "30000",
    ]


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Starts the command as a process, with its temporary files in `tmp` and an earlier `out.tsv`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    Path("tmp").mkdir()
    Path("out.tsv").write_text("earlier")
    return lambda *args, **options: subprocess.Popen(
        ["skyjoin", *map(str, args)], stderr=subprocess.PIPE, text=True, start_new_session=True, **options
    )


def await_file(process, pattern):
    while not list(Path().glob(pattern)):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.002)


def workers_of(process):
    return [
        child
        for child in psutil.Process(process.pid).children()
        if "resource_tracker" not in str(child.cmdline())
    ]


def assert_nothing_changed():
    assert sorted(str(path) for path in Path().rglob("*")) == ["out.tsv", "tmp"]
    assert Path("out.tsv").read_text() == "earlier"


def assert_right_result():
    assert sorted(Path("out.tsv").read_text().splitlines()[1:]) == sorted(f"{n}\t{n}" for n in range(ROWS))


def finished_tasks():
    return {path: path.stat().st_mtime_ns for path in Path("work").glob("run-*/*.spill")}


@pytest.mark.parametrize("stage", ["tile", "join"])
@pytest.mark.slow
def test_a_killed_run_resumes(start, big, stage):
    command = [*big, "-o", "out.tsv", "--work-dir", "work"]
    process = start(*command)
    await_file(process, f"work/run-*/{stage}-00001.spill")
    workers = workers_of(process)
    process.kill()
    process.communicate()
    psutil.wait_procs(workers, timeout=0.5)
    assert all(not worker.is_running() or worker.status() == "zombie" for worker in workers)
    assert Path("out.tsv").read_text() == "earlier"
    before = finished_tasks()
    assert start(*command).wait() == 0
    assert_right_result()
    assert before.items() < finished_tasks().items()


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_run_leaves_nothing(start, big, number):
    process = start(*big, "-o", "out.tsv")
    await_file(process, "tmp/*/run-*/tile-00001.spill")
    os.killpg(process.pid, number)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode != 0
    assert_nothing_changed()


@pytest.mark.skipif(sys.platform != "linux", reason="Workers are forked only on Linux.")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_run_that_is_stopped_as_it_forks_leaves_nothing(start, big, monkeypatch, tmp_path_factory, number):
    hooks = tmp_path_factory.mktemp("hooks")
    (hooks / "sitecustomize.py").write_text(
        f"import os\nos.register_at_fork(after_in_parent=lambda: os.kill(os.getpid(), {number:d}))"
    )
    monkeypatch.setenv("PYTHONPATH", str(hooks))
    process = start(*big, "-o", "out.tsv")
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode != 0
    assert_nothing_changed()


def test_a_dead_worker(start, big):
    process = start(*big, "-o", "out.tsv", "--workers", 2)
    await_file(process, "tmp/*/run-*/tile-00000.spill")
    workers_of(process)[0].kill()
    assert re.match(r"skyjoin: Task \d+ of the \w+ stage failed: a worker died", process.communicate()[1])
    assert process.returncode == 1
    assert_nothing_changed()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("room_bytes", "message"), [(100_000, "tile stage failed"), (3_900_000, "Cannot write out.tsv")]
)
def test_no_room_for_a_file(start, big, room_bytes, message):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room_bytes, room_bytes))

    process = start(*big, "-o", "out.tsv", preexec_fn=limit)
    errors = process.communicate()[1]
    assert process.returncode == 1 and message in errors and "File too large" in errors
    assert_nothing_changed()


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk(cli):
    cli("xmatch", cli.table("a.tsv", "ra dec", [(1, 1)]), "--radius", 1, "-o", "/dev/full").fails(
        1, "No space left"
    )


def test_a_closed_pipe_is_quiet(start, big):
    process = start(*big, stdout=subprocess.PIPE)
    assert process.stdout.readline() == "n_1\tn_2\n"
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == ("", 1)
    assert_nothing_changed()


@pytest.mark.slow
def test_few_files_are_open_at_once(start, big):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48))

    assert start(*big, "--tile-rows", 2000, "-o", "out.tsv", preexec_fn=limit).wait() == 0
    assert_right_result()


@pytest.mark.parametrize("name", ["cut.csv.gz", "cut.parquet"])
def test_a_truncated_input(cli, big, name):
    pa.parquet.write_table(pa.csv.read_csv(big[1])[:20_000], "whole.parquet")
    whole = (
        gzip.compress(big[1].read_bytes()[:500_000], 1)
        if "gz" in name
        else Path("whole.parquet").read_bytes()
    )
    cli("xmatch", cli.file(name, whole[:-5000]), "--radius", 1, "-o", cli.file("out.tsv", "earlier")).fails(
        1, name, "cut short" if "gz" in name else "corrupted"
    )
    assert Path("out.tsv").read_text() == "earlier"


@pytest.fixture
def small(cli):
    catalog = cli.table("a.tsv", "ra dec", [(n / 7200, 0) for n in range(60)])
    return [
        "xmatch",
        catalog,
        "--radius",
        "0.6",
        "--tile-rows",
        "10",
        "--find",
        "nearest",
        "--ordered",
        "--work-dir",
        "work",
    ]


@pytest.mark.parametrize("damage", ["flipped", "cut"])
def test_a_damaged_spill_file_is_noticed_and_remade(cli, small, damage):
    expected = cli(*small).rows
    (spill,) = Path("work").glob("run-*/tile-00000.spill")
    content = spill.read_bytes()
    spill.write_bytes(
        content[:-9] if damage == "cut" else content[:700] + bytes([content[700] ^ 1]) + content[701:]
    )
    next(Path("work").glob("run-*/join-00000.spill")).unlink()
    cli(*small).fails(1, spill.name, "damaged")
    assert cli(*small).rows == expected


def test_damaged_results_are_noticed_and_remade(cli, small):
    expected = cli(*small).rows
    (results,) = Path("work").glob("run-*/join-00000.results")
    results.write_bytes(results.read_bytes()[:-9])
    cli(*small).fails(1, results.name, "damaged")
    assert cli(*small).rows == expected


def test_finished_work_is_reused_only_for_the_same_inputs_and_options(cli, small, monkeypatch):
    cli.file("work/notes.txt", "mine")
    expected = cli(*small).rows
    with monkeypatch.context() as patch:
        patch.setattr(tasks, "run", None)
        assert cli(*small).rows == expected
    assert len(expected) == 60 and cli(*small, "--radius", "0.4").rows == []
    cli.file("a.tsv", Path("a.tsv").read_text().replace("\n7\t", "\nx\t"))
    assert cli(*small).column("n_1")[6] == "x"
    assert Path("work/notes.txt").read_text() == "mine"


def test_a_failed_task_can_be_rerun_alone(cli, small, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(dedup, "dedup", lambda *args: 1 / 0)
        failed = cli(*small)
        failed.fails(1, "Task 0 of the dedup stage failed: ZeroDivisionError")
        assert "1 / 0" in Path(re.search(r"Its log: (.*)", failed.err)[1]).read_text()
        rerun = shlex.split(re.search(r"skyjoin (rerun .*) \[--pdb\]", failed.err)[1])
        debugged = []
        patch.setattr("pdb.post_mortem", lambda: debugged.append(True))
        with pytest.raises(ZeroDivisionError):
            cli(*rerun, "--pdb")
        assert debugged
    assert cli(rerun[0], shutil.copy(rerun[1], "copy.task")).code == 0
    before = finished_tasks()
    assert len(cli(*small).rows) == 60
    assert before.items() <= finished_tasks().items() and any("dedup" in path.name for path in before)


def test_an_error_in_geos_names_both_rows(cli, monkeypatch):
    geos.refuse_to_test_touching(monkeypatch, x=2)
    left, right = cli.file("a.tsv", "POINT(1 1)\nPOINT(2 2)\n"), cli.file("b.tsv", "POINT(2 2)\nPOINT(1 1)\n")
    cli("join", left, right, "--predicate", "touches").fails(
        1, "a.tsv, line 2 with b.tsv, line 1", "GEOS cannot compare"
    )


@pytest.mark.parametrize("runner", ["embedded", "inline"])
def test_rejected_rows_are_set_aside_and_the_counts_add_up(cli, big, runner):
    lines = big[1].read_text().splitlines()[:120_001]
    bad = {3: "x,one,1", 70_000: "x,1", 119_000: "x,1,95"}
    for number, line in (bad | {500: "x,,"}).items():
        lines[number - 1] = line
    command = [
        "xmatch",
        cli.file("a.csv", "\n".join(lines)),
        cli.file("b.csv", "ra,dec\n0,0\n"),
        "--radius",
        1,
        "-r",
        runner,
    ]
    done = cli(*command, "--how", "left-only", "--rejects", "bad.tsv")
    assert "120,000 rows read, 1 without position, 3 rejected" in done.err and len(done.rows) == 120_000 - 3
    rejects = [line.split("\t") for line in Path("bad.tsv").read_text().splitlines()[1:]]
    assert [(name, int(line), row) for name, line, _, row in rejects] == [
        ("a.csv", *item) for item in bad.items()
    ]
    cli.file("a.csv", "\n".join(lines[:2] + lines[3:]))
    cli(*command).fails(1, "a.csv, line 69999")


@pytest.mark.skipif(sys.platform != "linux", reason="Workers are forked only on Linux.")
@pytest.mark.parametrize("has_threads", [False, True])
@pytest.mark.slow
def test_workers_are_forked_only_from_a_process_with_one_thread(start, big, monkeypatch, has_threads):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    Path("sitecustomize.py").write_text(
        (
            "import threading\nthreading.Thread(target=threading.Event().wait, daemon=True).start()\n"
            "from skyjoin.runners.embedded import runner\nrunner._MOST_TIMES_THAT_FOR_TRIAL = 1"
        )
        * has_threads
    )
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()))
    process = start(*big, "-o", "out.tsv", "--workers", 2)
    await_file(process, "tmp/*/run-*/tile-00000.spill")
    is_fork = [worker.cmdline() == psutil.Process(process.pid).cmdline() for worker in workers_of(process)]
    process.communicate()
    assert is_fork == [not has_threads] * 2
    assert_right_result()


def test_progress_is_drawn_on_a_terminal(start, big, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    screen, terminal = os.openpty()
    process = subprocess.Popen(["skyjoin", *map(str, big), "-o", "out.tsv"], stderr=terminal)
    os.close(terminal)
    drawn = b""
    with contextlib.suppress(OSError), open(screen, "rb", 0) as file:
        while more := file.read(1 << 16):
            drawn += more
    assert process.wait() == 0
    hide_cursor, show_cursor = b"\x1b[?25l", b"\x1b[?25h"
    assert 0 <= drawn.find(hide_cursor) < drawn.find(b"tile  ") < drawn.rfind(show_cursor)
    assert_right_result()
