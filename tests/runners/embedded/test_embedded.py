"""What the embedded runner does to save time, none of which may show in a result."""

import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

import skyjoin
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


@pytest.mark.slow
def test_only_a_large_run_gives_up_the_pages_that_it_has_read(cli, command, monkeypatch):
    given_up, give_up = set(), page_cache.give_up
    monkeypatch.setattr(
        page_cache, "give_up", lambda path, *stop: given_up.add(Path(path).suffix) or give_up(path, *stop)
    )
    cli(*command, "-o", "small.tsv")
    assert not given_up
    monkeypatch.setattr(large_runs, "_LEAST_SHARE_OF_MEMORY", 0)
    cli(*command, "-o", "large.tsv")
    assert given_up == {".csv", ".spill"}
    assert Path("large.tsv").read_bytes() == Path("small.tsv").read_bytes()


@pytest.mark.skipif(sys.platform != "linux", reason="needs a system that punches holes")
@pytest.mark.slow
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


@pytest.mark.parametrize(("trial_s", "starts"), [(1e9, 0), (1e-9, 1)])
@pytest.mark.slow
def test_a_caller_with_a_modest_input_gets_workers_only_if_tasks_are_slow(trial_s, starts, monkeypatch):
    table = {"x": np.arange(1000.0), "y": np.zeros(1000)}
    pools, start = [], runner.workers.start
    monkeypatch.setattr(runner.workers, "start", lambda *given: pools.append(start(*given)) or pools[-1])
    monkeypatch.setattr(runner.workers, "can_fork", lambda: False)
    monkeypatch.setattr(runner, "_LEAST_BYTES_FOR_WORKERS", 10_000)
    monkeypatch.setattr(runner, "_TRIAL_S", trial_s)
    found = skyjoin.join(table, dict(table), workers=1)
    assert found["x_1"].to_pylist() == found["x_2"].to_pylist() == table["x"].tolist()
    assert len(pools) == starts
