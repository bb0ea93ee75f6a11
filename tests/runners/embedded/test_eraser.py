import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

from skyjoin.runners.embedded import eraser, runner


@pytest.mark.skipif(sys.platform != "linux", reason="needs a system that punches holes")
@pytest.mark.slow
@pytest.mark.parametrize(
    ("least_bytes_per_s", "free_bytes"), [(0, 10**12), (10**15, 0)], ids=["quick", "full"]
)
def test_what_was_read_is_erased_but_no_message_of_a_later_task_or_of_a_kept_run(
    cli, monkeypatch, least_bytes_per_s, free_bytes
):
    rng = np.random.default_rng(0)
    stars = pa.table({"ra": rng.uniform(0, 360, 100_000), "dec": rng.uniform(-60, 60, 100_000)})
    pa.csv.write_csv(stars, "stars.csv")
    freed_blocks, punch_holes = [], eraser._punch_holes

    def measured(path, spans):
        before = Path(path).stat().st_blocks
        punch_holes(path, spans)
        freed_blocks.append(before - Path(path).stat().st_blocks)

    monkeypatch.setattr(eraser, "_punch_holes", measured)
    monkeypatch.setattr(eraser, "_LEAST_BYTES_PER_FILE", 0)
    monkeypatch.setattr(eraser, "_LEAST_BYTES_PER_S", least_bytes_per_s)
    monkeypatch.setattr(
        eraser, "shutil", SimpleNamespace(disk_usage=lambda _: SimpleNamespace(free=free_bytes))
    )
    monkeypatch.setattr(runner, "_LEAST_TASK_BYTES", 0)
    monkeypatch.setattr(runner, "_MOST_BYTES_HELD", 0)
    # With no thread, a task starts only once all that the earlier ones read is erased.
    at_once = SimpleNamespace(submit=lambda run, *given: run(*given), shutdown=lambda **_: None)
    monkeypatch.setattr(eraser, "ThreadPoolExecutor", lambda _: at_once)
    command = (
        "xmatch",
        "stars.csv",
        "--radius",
        "20arcmin",
        "--tile-rows",
        10_000,
        "--how",
        "outer",
        "--ordered",
    )
    assert cli(*command, "-o", "kept.tsv", "--work-dir", "work").code == 0
    assert not freed_blocks
    assert cli(*command, "-o", "erased.tsv").code == 0
    assert 512 * sum(freed_blocks) > Path("stars.csv").stat().st_size
    assert Path("erased.tsv").read_bytes() == Path("kept.tsv").read_bytes()
