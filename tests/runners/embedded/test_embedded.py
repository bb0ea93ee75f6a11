"""What the embedded runner does to save time, none of which may show in a result."""

import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

from skyjoin.engine.shuffle import page_cache
from skyjoin.runners.embedded import erasing, large_runs, runner


@pytest.fixture
def command(cli, monkeypatch):
    """A match in many tasks, on worker processes."""
    rng = np.random.default_rng(0)
    table = pa.table({"ra": rng.uniform(0, 360, 100_000), "dec": rng.uniform(-60, 60, 100_000)})
    pa.csv.write_csv(table, "stars.csv")
    monkeypatch.setattr(runner, "_LEAST_BYTES_FOR_WORKERS", 0)
    monkeypatch.setattr(runner, "_LEAST_TASK_BYTES", 0)
    return ["xmatch", "stars.csv", "--radius", "20arcmin", "--tile-rows", 10_000, "--workers", 3]


def test_only_a_large_run_gives_up_the_pages_that_it_has_read(cli, command, monkeypatch):
    given_up, give_up = set(), page_cache.give_up
    monkeypatch.setattr(
        page_cache, "give_up", lambda path, *stop: given_up.add(Path(path).suffix) or give_up(path, *stop)
    )
    cli(*command, "-o", "small.tsv")
    assert not given_up
    monkeypatch.setattr(large_runs, "_LEAST_SHARE_OF_MEMORY", 0)
    cli(*command, "-o", "large.tsv")
    assert given_up == {".csv", ".spill", ".partial"}
    assert Path("large.tsv").read_bytes() == Path("small.tsv").read_bytes()


@pytest.mark.skipif(sys.platform != "linux", reason="needs a system that punches holes")
def test_what_was_read_is_erased_but_no_message_of_a_later_task_or_of_a_kept_run(cli, command, monkeypatch):
    freed_blocks, erase = [], page_cache.erase

    def measured(path, spans):
        before = Path(path).stat().st_blocks
        erase(path, spans)
        freed_blocks.append(before - Path(path).stat().st_blocks)

    monkeypatch.setattr(page_cache, "erase", measured)
    monkeypatch.setattr(erasing, "_LEAST_BYTES_PER_FILE", 0)
    monkeypatch.setattr(erasing, "_LEAST_BYTES_PER_S", 0)
    monkeypatch.setattr(runner, "_LEAST_BYTES_FOR_WORKERS", 10**12)
    # With no thread, a task starts only once all that the earlier ones read is erased.
    at_once = SimpleNamespace(submit=lambda run, *given: run(*given), shutdown=lambda **_: None)
    monkeypatch.setattr(erasing, "ThreadPoolExecutor", lambda _: at_once)
    mode = ("--how", "outer", "--ordered")
    assert cli(*command, *mode, "-o", "kept.tsv", "--work-dir", "work").code == 0
    assert not freed_blocks
    assert cli(*command, *mode, "-o", "erased.tsv").code == 0
    assert 512 * sum(freed_blocks) > Path("stars.csv").stat().st_size
    assert Path("erased.tsv").read_bytes() == Path("kept.tsv").read_bytes()
