"""What the embedded runner does to save time, none of which may show in a result."""

import numpy as np
import pytest

import skyjoin
from skyjoin.runners.embedded import runner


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
