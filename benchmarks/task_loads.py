"""How evenly the tile step fills the join tasks, read from the spill files of a run."""

import tempfile
from pathlib import Path

import numpy as np

import skyjoin
from benchmarks.inputs import SIDES
from skyjoin.engine.shuffle import spill


def largest_over_mean(sky: Path) -> float:
    with tempfile.TemporaryDirectory(dir=sky.parent) as folder:
        skyjoin.xmatch(*(sky / side for side in SIDES), radius=1, output=f"{folder}/out.tsv", work_dir=folder)
        frames = np.concatenate([spill.index_of(path) for path in Path(folder).glob("run-*/tile-*.spill")])
    frames = frames[frames["step"] == b"join"]
    loads = np.bincount(frames["key"], frames["bytes"])
    return float(loads.max() / loads.mean())
