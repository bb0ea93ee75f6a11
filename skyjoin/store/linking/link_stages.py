"""What the stages that write a link share, and the map step of a link by position."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa

from skyjoin.engine.job import Job
from skyjoin.engine.plan import Stage
from skyjoin.engine.shuffle.messaging import Message
from skyjoin.io.sources.blocks import Block
from skyjoin.io.sources.source import Split
from skyjoin.io.typed_json import plan_value
from skyjoin.store.layout.manifest import OTHER_ID, OTHER_KEY, PAIRS
from skyjoin.store.writes import cells
from skyjoin.tables.tiled import ID, KEY


@plan_value
class PositionLink(cells.Write):
    @property
    def stages(self) -> Mapping[str, Stage]:
        return {"pairs": Stage(pairs), "cells": Stage(cells.cells)}


def dealt(job: Job, kind: str, ends: Sequence[Sequence[object]], distance_deg: object) -> Iterator[Message]:
    """Pairs go to both sides of the link. `ends` are each table's keys and identities."""
    for side in (0, 1):
        batch = pa.record_batch([*ends[side], *ends[1 - side], distance_deg], schema=PAIRS)
        yield from job.operation(cells.Write).targets[side].deal(kind, batch)


def is_stale(job: Job, split: Split) -> bool:
    return split.source >= len(job.plan.sources) - 2


def withdrawn(job: Job, split: Split, blocks: Iterator[Block]) -> Iterator[Message]:
    """Stale pairs are gone from both sides, and their objects with them."""
    for block in blocks:
        ends = [[block.column(name) for name in end] for end in ((KEY, ID), (OTHER_KEY, OTHER_ID))]
        ends = ends[::-1] if split.source == len(job.plan.sources) - 1 else ends
        yield from dealt(job, cells.GONE, ends, np.zeros(len(block)))
        for objects in job.operation(cells.Write).targets[2:]:
            yield from objects.deal(cells.GONE, pa.record_batch(ends[0], [KEY, ID]))


def pairs(job: Job, split: Split, blocks: Iterator[Block]) -> Iterator[Message]:
    """The map step of a link by position."""
    if is_stale(job, split):
        yield from withdrawn(job, split, blocks)
        return
    for block in blocks:
        ends = [[block.column(f"{name}_{side}") for name in (KEY, ID)] for side in "12"]
        yield from dealt(job, cells.ROWS, ends, block.floats("sep_arcsec")[0] / 3600)
