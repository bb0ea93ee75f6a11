import random
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

from skyjoin.engine.shuffle.messaging import DRIVER, Message
from skyjoin.engine.shuffle.spill import DamagedSpillError
from skyjoin.runners.mrjob.tasks import lines
from skyjoin.runners.mrjob.tasks.lines import DRIVER_STAGE, Sender


def lines_of(batch, sender=(0, 0, 0), number=0, key=7, stage=1):
    parts = lines.encoded(Message("join", key, "left", batch), stage, Sender(*sender), number)
    return b"".join(parts).splitlines(keepends=True)


def test_one_huge_row_travels_in_short_ascii_lines_that_may_arrive_in_any_order(tmp_path):
    batch = pa.record_batch({"payload": [np.random.default_rng(1).bytes(9_000_000)]})
    sent = lines_of(batch)
    assert all(line.isascii() and line.count(b"\t") == 2 and len(line) < 3 << 20 for line in sent)
    assert list(lines.inbox_of(reversed(sent), tmp_path / "inbox")["left"]) == [batch]


def test_the_driver_gets_mail_by_stage_then_key_then_as_it_was_sent(tmp_path):
    order = [
        (stage, key, number) for stage in (0, 2, 10) for key in (9, 16, 1 << 40) for number in (0, 9, 16)
    ]
    sent = [
        line
        for place, (stage, key, number) in enumerate(order)
        for line in lines_of(pa.record_batch({"n": [place]}), (stage, 0, key), number, stage=DRIVER_STAGE)
    ]
    random.Random(1).shuffle(sent)
    got = list(lines.for_driver(sent, tmp_path / "spill"))
    assert [message.batch["n"][0].as_py() for message in got] == list(range(len(order)))
    assert {message.step for message in got} == {DRIVER}


def test_a_lost_line_is_noticed(tmp_path):
    first, _, last = lines_of(pa.record_batch({"n": np.arange(500_000)}))
    with pytest.raises(DamagedSpillError):
        list(lines.inbox_of([first, last], tmp_path / "inbox")["left"])


def test_addresses_sort_as_numbers():
    keys = [0, 1, 30, 31, 1000, (1 << 63) - 1]
    sent = [lines_of(pa.record_batch({"n": [0]}), key=key)[0] for key in keys]
    assert [lines.address_of(line) for line in sorted(sent)] == [(1, key) for key in keys]


@pytest.mark.parametrize("reducers", [2, 30, 31, 62])
def test_hadoops_hash_deals_keys_out_evenly(reducers):
    def reducer_of(line):
        code = 1
        for byte in line.partition(b"\t")[0]:
            code = 31 * code + byte
        return code % (1 << 31) % reducers

    batch = pa.record_batch({"n": [0]})
    loads = Counter(reducer_of(lines_of(batch, key=key)[0]) for key in range(4 * reducers))
    assert list(loads.values()) == [4] * reducers
