"""Text is cut between records, beside Python's csv module."""

import csv

import numpy as np
import pytest

from skyjoin.io import workspace
from skyjoin.io.contract import ReadOptions
from skyjoin.io.sources import cuts
from skyjoin.io.sources.opening import open_source
from skyjoin.io.sources.reading import read_split

NOTES = {
    "plain": lambda rng: "text",
    "quoted": lambda rng: 'a, "b"',
    "every row breaks": lambda rng: "one\ntwo",
    "every row ends in a break": lambda rng: "one\ntwo\n",
    "any marks": lambda rng: "x" + "".join(rng.choice(list('\n,"x'), rng.integers(9))),
    "a few rows break": lambda rng: "one\ntwo" if rng.random() < 0.01 else "text",
    "a field holds a table": lambda rng: "1,row\n" * 20_000 if rng.random() < 0.001 else "text",
    "long lines": lambda rng: "long" * 30_000 if rng.random() < 0.002 else "text",
}


@pytest.mark.parametrize("kind", NOTES)
def test_splits_hold_the_rows_of_the_file(tmp_path, kind):
    rng, path = np.random.default_rng(0), tmp_path / "notes.csv"
    notes = ["first"] * 9 + [NOTES[kind](rng) for _ in range(3000)]
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([("n", "note"), *enumerate(notes)])
    with workspace.opened(None) as space:
        source = open_source(path, ReadOptions(), space)
    splits = list(cuts.splits_of(source, 0, path.stat().st_size // 40))
    blocks = [block for split in splits for block in read_split(source, split, [], 1 << 20)]
    assert [note for block in blocks for note in block.column("note").to_pylist()] == notes
    assert not any(block.faults for block in blocks)
    has_breaks = any("\n" in note for note in notes)
    assert cuts.may_have_line_breaks_in_fields(source.parts[0], 512) == has_breaks
    assert has_breaks or len(splits) >= 40
