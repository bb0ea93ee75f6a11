"""A pass before the match, which counts each other catalog's rows by pixel and by its priors' values."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from joiner.pairs import LEFT
from skyjoin.engine import locating
from skyjoin.engine.job import Job
from skyjoin.engine.plan import Stage, Stages
from skyjoin.engine.runner import Runner
from skyjoin.engine.shuffle.messaging import DRIVER, Message
from skyjoin.engine.shuffle.spill import Inbox
from skyjoin.io.sources.blocks import Block
from skyjoin.io.sources.source import Split
from skyjoin.io.typed_json import plan_value
from skyjoin.operations.associate import densities, histograms
from skyjoin.operations.associate.criterion import Nearby, prior_column
from skyjoin.operations.associate.histograms import Histogram
from tiler.healpix import FINEST_ORDER, finest_pixels

PIXELS = -1
"""The place of a side's pixels, beside those of its priors."""
_KEYS_PER_SIDE = 100
_MOST_PIXELS, _MOST_VALUES = 1 << 20, 1 << 14


@plan_value
class Census(Stages):
    is_local: tuple[bool, ...]
    """For each side, whether more than its number of rows is wanted."""

    @property
    def stages(self) -> Mapping[str, Stage]:
        return {"census": Stage(census), "pool": Stage(pool)}


def count_rows(
    job: Job, splits: Sequence[Split], runner: Runner, is_local: tuple[bool, ...]
) -> dict[tuple[int, int], Histogram]:
    """By side and place. One that counted nothing is absent."""
    wanted = [split for split in splits if job.sides_of(split.source) != [LEFT]]
    counting = job.but(operation=Census(is_local), steps=("census", "pool"))
    found = {}
    for message in runner.run(counting, wanted) if wanted else ():
        side, place = divmod(int(message.kind), _KEYS_PER_SIDE)
        found[side, place + PIXELS] = Histogram.summed([message.batch], _MOST_PIXELS)
    return found


def census(job: Job, split: Split, blocks: Iterator[Block]) -> Iterator[Message]:
    criterion = job.criterion_as(Nearby)
    for block in blocks:
        reading = locating.read(job, split.source, block)
        locating.refuse_faults(job, split, block, reading)
        for side, rows, *_ in (one for one in reading.sides if one.side != LEFT):
            order = densities.FINEST_ORDER * job.operation(Census).is_local[side]
            pixels = finest_pixels(rows["ra"], rows["dec"])
            found = [Histogram.of(pixels, _MOST_PIXELS, 2 * (FINEST_ORDER - order))]
            for values in (rows[prior_column(place)] for place in range(len(criterion.priors[side]))):
                found.append(Histogram.of(histograms.keys_of(values[~np.isnan(values)]), _MOST_VALUES))
            for place, histogram in enumerate(found):
                yield Message("pool", side * _KEYS_PER_SIDE + place, "counts", histogram.to_batch())


def pool(job: Job, key: int, inbox: Inbox) -> Iterator[Message]:
    most_bins = _MOST_VALUES if key % _KEYS_PER_SIDE else _MOST_PIXELS
    total: list[Histogram] = []
    for batch in inbox["counts"].chunks(job.plan.budget.held_bytes // 4):
        total = [Histogram.summed([batch, *(one.to_batch() for one in total)], most_bins)]
    yield from (Message(DRIVER, 0, str(key), one.to_batch()) for one in total)
