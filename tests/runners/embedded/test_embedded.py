"""What the embedded runner does to save time, none of which may show in a result."""

import errno
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import skyjoin
from skyjoin.engine.shuffle import spill
from skyjoin.io import arrow, held_tables
from skyjoin.runners.embedded import runner


@pytest.fixture
def spilling_if_asked():
    """Never, since these tests are about what stays in memory."""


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


@pytest.fixture
def files_written(monkeypatch):
    """The kinds of work file that runs write, as a list that grows."""
    written = []

    def noted(kind, write, *given, **options):
        written.append(kind)
        return write(*given, **options)

    for module, name in ((spill, "writing"), (arrow, "save")):
        monkeypatch.setattr(module, name, partial(noted, name, getattr(module, name)))
    return written


def nearest_two(**options):
    """Each of 600 points on a line has itself and its nearer neighbour."""
    table = pd.DataFrame({"n": np.arange(600), "x": np.arange(600.0) ** 2, "y": 0.0})
    found = skyjoin.join(table, table.copy(), find="nearest", neighbors=2, tile_rows=200, **options)
    assert found["n_2"].to_pylist() == [0, 1, *(n for own in range(1, 600) for n in (own, own - 1))]
    assert not held_tables.BY_PATH


def test_small_frames_and_their_messages_never_go_to_disk(files_written):
    nearest_two()
    assert files_written == []


def test_a_run_that_can_be_resumed_keeps_all_on_disk(files_written, tmp_path):
    nearest_two(work_dir=tmp_path)
    assert set(files_written) == {"save", "writing"}


def test_messages_go_to_disk_at_whichever_task_they_outgrow_their_room(monkeypatch):
    moved_at, write = set(), spill.write

    def noted(messages, path):
        moved_at.add(path.name)
        write(messages, path)

    monkeypatch.setattr(spill, "write", noted)
    monkeypatch.setattr(runner, "_LEAST_TASK_BYTES", 0)
    for room_bytes in range(1, 450_000, 30_000):
        monkeypatch.setattr(runner, "_MOST_BYTES_HELD", room_bytes)
        nearest_two()
    assert {"tile-00001.earlier", "join-00001.earlier"} <= moved_at and len(moved_at) > 4


def test_a_full_disk_is_named_when_messages_have_to_leave_memory(monkeypatch):
    def refuse(messages, path):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(spill, "write", refuse)
    monkeypatch.setattr(runner, "_LEAST_TASK_BYTES", 0)
    monkeypatch.setattr(runner, "_MOST_BYTES_HELD", 150_000)
    with pytest.raises(skyjoin.TaskError, match="No space left"):
        nearest_two()
    assert not held_tables.BY_PATH


@pytest.mark.slow
def test_workers_that_start_late_get_the_messages_that_waited_in_memory(files_written, monkeypatch):
    step = runner.EmbeddedRunner._step

    def slow_from_the_join_on(self, job, name, *others):
        monkeypatch.setattr(runner, "_TRIAL_S", 1e9 if name == "tile" else 0)
        return step(self, job, name, *others)

    monkeypatch.setattr(runner.EmbeddedRunner, "_step", slow_from_the_join_on)
    monkeypatch.setattr(runner.workers, "can_fork", lambda: False)
    monkeypatch.setattr(runner, "_LEAST_BYTES_FOR_WORKERS", 10_000)
    nearest_two(workers=1)
    assert files_written == ["save", "save"]


@pytest.mark.parametrize("into", [None, "pandas"])
def test_a_result_shares_no_memory_with_the_caller_s_table(into):
    numbers = np.arange(5.0)
    found = skyjoin.select(pa.table({"x": numbers}), into=into)
    numbers[:] = -1
    assert np.asarray(found["x"]).tolist() == [0, 1, 2, 3, 4]
    if into:
        found.loc[0, "x"] = 7
        assert found["x"].tolist() == [7, 1, 2, 3, 4]


def test_a_stream_has_the_rows_that_the_table_had_at_the_call():
    numbers = np.arange(5.0)
    stream = skyjoin.select(pa.table({"x": numbers}), into="stream")
    numbers[:] = -1
    assert stream.read_all()["x"].to_pylist() == [0, 1, 2, 3, 4]


def test_an_input_stream_may_fill_one_buffer_again_and_again():
    def batches():
        buffer = np.zeros(1)
        for number in range(3):
            buffer[0] = number
            yield pa.record_batch({"x": buffer})

    stream = pa.RecordBatchReader.from_batches(pa.schema([("x", pa.float64())]), batches())
    assert skyjoin.select(stream)["x"].to_pylist() == [0, 1, 2]


def test_a_table_in_memory_is_checked_as_a_file_is():
    with pytest.raises(skyjoin.InputError, match="UTF8"):
        skyjoin.select(pa.table({"word": pa.array([b"caf\xe9"]).view(pa.string())}))


@pytest.mark.filterwarnings("error")
def test_a_wide_frame_takes_one_more_column_with_no_warning():
    found = skyjoin.select(pa.table({f"c{number}": [1.0] for number in range(150)}), into="pandas")
    found["more"] = 1
    assert found.shape == (1, 151)
