"""A pass before the match, which bounds how far a primary row moves towards the epoch of a partner."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from joiner.pairs import LEFT
from skyjoin.engine import locating
from skyjoin.engine.job import Job
from skyjoin.engine.plan import Stage, Stages
from skyjoin.engine.runner import Runner
from skyjoin.engine.shuffle import messaging
from skyjoin.engine.shuffle.messaging import Message
from skyjoin.io.sources.blocks import Block
from skyjoin.io.sources.source import Split
from skyjoin.io.typed_json import plan_value


@plan_value
class DriftBounds(Stages):
    @property
    def stages(self) -> Mapping[str, Stage]:
        return {"drift": Stage(drift)}


def of_primary_deg(job: Job, splits: Sequence[Split], runner: Runner) -> float:
    """The primary's greatest speed, over the longest time between any two epochs."""
    speeds, years = [0.0], []
    for message in runner.run(job.but(operation=DriftBounds(), steps=("drift",)), splits):
        for entry in message.batch.to_pylist():
            speeds.append(entry["speed"])
            years += [entry["first"], entry["last"]]
    return float(max(speeds) * (max(years) - min(years))) if years else 0.0


def drift(job: Job, split: Split, blocks: Iterator[Block]) -> Iterator[Message]:
    for block in blocks:
        reading = locating.read(job, split.source, block)
        locating.refuse_faults(job, split, block, reading)
        for side, rows, *_ in reading.sides:
            if "epoch" in rows and not np.isnan(years := rows["epoch"]).all():
                speed = rows["speed"].max() if side == LEFT else 0.0
                yield messaging.report(
                    "drift", speed=[speed], first=[np.nanmin(years)], last=[np.nanmax(years)]
                )
