"""Large results are mapped and not read, and still come in order and checked."""

import numpy as np
import psutil
import pyarrow as pa
import pytest

from skyjoin.engine.shuffle import spill
from skyjoin.engine.shuffle.messaging import DRIVER, RESULT, Message
from skyjoin.runners.embedded.shuffle import Shuffle

VALUES = np.arange(2_000_000)


@pytest.fixture
def path(tmp_path):
    with spill.writing(tmp_path / "results", packs=False) as add:
        for some in np.split(VALUES, [3, 500_000, 500_100, 1_500_001]):
            add(Message(DRIVER, 0, RESULT, pa.record_batch({"row": some})))
    return tmp_path / "results"


def collected(path):
    spill.write([], path.with_name("spill"))
    return list(Shuffle([], kept=False).collect(path.with_name("spill"), path))


def test_they_come_whole_and_in_order(path):
    found = [message.batch["row"] for message in collected(path)]
    assert len(found) > 1
    assert np.array_equal(np.concatenate(found), VALUES)
    assert not path.exists()


def test_batches_that_are_held_keep_no_file_open(path):
    before = psutil.Process().num_fds()
    held = collected(path)
    assert len(held) > 1 and psutil.Process().num_fds() <= before


def test_damage_is_reported(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    with pytest.raises(spill.DamagedSpillError):
        collected(path)
