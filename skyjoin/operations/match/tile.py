"""The map step: locate each row, then send it to its tiles or join it with the broadcast side at once."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from skyjoin.engine import locating
from skyjoin.engine.job import Job
from skyjoin.engine.output import results
from skyjoin.engine.shuffle import messaging
from skyjoin.engine.shuffle.messaging import Message
from skyjoin.geometry.contract import LEFT
from skyjoin.geometry.rows import Rows
from skyjoin.io.sources.blocks import Block
from skyjoin.io.sources.source import Split
from skyjoin.operations import group
from skyjoin.operations.match import unmatched
from skyjoin.operations.match.join import join_rows


def tile(job: Job, split: Split, blocks: Iterator[Block]) -> Iterator[Message]:
    return each_side(job, split, blocks, job.router.route)


def broadcast(job: Job, split: Split, blocks: Iterator[Block]) -> Iterator[Message]:
    return each_side(job, split, blocks, partial(_join_with_small_side, job))


def each_side(
    job: Job, split: Split, blocks: Iterator[Block], send: Callable[[int, Rows], Iterator[Message]]
) -> Iterator[Message]:
    for block in blocks:
        reading = locating.read(job, split.source, block)
        yield from locating.accounts(job, split, block, reading)
        for side, placed, unplaced, _ in reading.sides:
            if "connect" in job.plan.steps and side == LEFT:
                yield from group.labelled(job, unplaced.batch, unplaced.ids, np.ones(len(unplaced), np.int64))
            elif job.plan.match.keeps_unmatched(side):
                yield from results.of_lone_rows(job, side, unplaced.batch["id"], unplaced.payload)
            if job.plan.output.plot_share:
                plotted = placed.take(
                    np.flatnonzero(results.is_plotted(placed.ids, job.plan.output.plot_share))
                )
                x, y = job.space.coordinates(plotted)
                yield messaging.report(f"plot_{messaging.SIDE_KINDS[side]}", id=plotted.ids, x=x, y=y)
            if len(placed):
                yield from send(side, placed)


def _join_with_small_side(job: Job, side: int, rows: Rows) -> Iterator[Message]:
    """The small side's own splits only put its rows forward, once, as perhaps unmatched."""
    assert job.shipped is not None
    if side == job.plan.broadcast:
        return unmatched.suspects(job, side, rows) if job.plan.match.keeps_unmatched(side) else iter(())
    return join_rows(job, rows, job.shipped) if side == LEFT else join_rows(job, job.shipped, rows)
