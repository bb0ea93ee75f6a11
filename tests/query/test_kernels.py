import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

import skyjoin
from skyjoin.engine.budget import Budget

JOINED = "exp_id, dec, n_det FROM ps1_det, ps1_obj"
# Code with no file behind it, as in a notebook.
NOTEBOOK = """
import os, pathlib, sys, time, skyjoin

def meet(blocks, folder):
    (folder / str(os.getpid())).touch()
    deadline = time.time() + 60
    while len(os.listdir(folder)) < 2 and time.time() < deadline:
        time.sleep(0.01)
    yield "rows", doubled(sum(len(rows) for rows in blocks))

def add(item):
    yield sum(item[1])

doubled = lambda count: 2 * count
print(*skyjoin.DB().query("n FROM sdss").execute([(meet, pathlib.Path(sys.argv[1])), add]))
"""


def three_kernels():
    """How many exposures have each number of detections in the north."""

    def by_exposure(blocks, least_dec):
        for rows in blocks:
            for exposure in rows["exp_id"][rows["dec"] > least_dec]:
                # Keys that are equal are one key, whatever their types.
                yield ("exposure", [int, float, np.int64][len(rows) % 3](exposure)), 1

    def by_count(item):
        yield len(item[1]), item[0]

    return [(by_exposure, 0), by_count, lambda item: [(item[0], len(item[1]))]]


@pytest.fixture
def expected(tables):
    det = tables["ps1_det"]
    return Counter(Counter(det["exp_id"][(det["dec"] > 0) & ~np.isnan(det["ra"])]).values())


def test_each_kernel_gets_what_the_one_before_yielded_by_key(db, expected, monkeypatch):
    assert dict(db.query(JOINED).execute(three_kernels(), workers=1)) == expected
    monkeypatch.setattr(Budget, "of", lambda *_, **__: Budget(1, 6000))
    assert dict(db.query(JOINED).execute(three_kernels())) == expected


def test_the_first_kernel_is_called_once_for_each_cell(db):
    sizes = list(db.query("n FROM sdss").execute([lambda blocks: [sum(map(len, blocks))]], workers=1))
    assert sum(sizes) == 350 and len(sizes) == len(list((db.root / "sdss").glob("[cu]*/**/*.parquet")))


@pytest.mark.slow
def test_kernels_from_a_notebook_run_on_several_cores(db, tmp_path, monkeypatch):
    monkeypatch.setenv("NWORKERS", "2")
    done = subprocess.run([sys.executable, "-c", NOTEBOOK, tmp_path], capture_output=True, text=True)
    assert done.stdout == "700\n" and len(list(tmp_path.iterdir())) == 2, done.stderr


@pytest.mark.parametrize("runner", ["inline", "local"])
@pytest.mark.slow
def test_kernels_run_on_mrjob(db, expected, runner):
    assert dict(db.query(JOINED).execute(three_kernels(), runner=runner, workers=1)) == expected


@pytest.mark.parametrize(
    ("kernels", "error", "message"),
    [
        ([], skyjoin.UsageError, "list of kernels"),
        ([list] * 17, skyjoin.UsageError, "at most 16"),
        ([lambda blocks: [1], list], skyjoin.UsageError, "must yield \\(key, value\\) pairs"),
        ([(list, (n for n in []))], skyjoin.UsageError, "cannot be sent"),
        ([lambda blocks: 1 / 0], skyjoin.TaskError, r"kernel1 stage failed: Zero.* in <lambda>, line \d+"),
    ],
)
def test_mistakes(db, kernels, error, message):
    with pytest.raises(error, match=message):
        list(db.query("n FROM sdss").execute(kernels, workers=1))
