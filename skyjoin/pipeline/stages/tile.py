"""The map step: locate each row, then send it to its tiles or join it with the broadcast side at once."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from skyjoin.io.sources.blocks import Block
from skyjoin.io.sources.source import Piece
from skyjoin.pipeline import locating, mail, results
from skyjoin.pipeline.job import Job
from skyjoin.pipeline.mail import Mail
from skyjoin.pipeline.stages import groups, unmatched
from skyjoin.pipeline.stages.join import join_rows
from skyjoin.rows import Rows
from skyjoin.spaces.contract import LEFT


def tile(job: Job, piece: Piece, blocks: Iterator[Block]) -> Iterator[Mail]:
    return each_side(job, piece, blocks, job.router.route)


def broadcast(job: Job, piece: Piece, blocks: Iterator[Block]) -> Iterator[Mail]:
    return each_side(job, piece, blocks, partial(_join_with_small_side, job))


def each_side(
    job: Job, piece: Piece, blocks: Iterator[Block], send: Callable[[int, Rows], Iterator[Mail]]
) -> Iterator[Mail]:
    for block in blocks:
        reading = locating.read(job, piece.source, block)
        yield from locating.accounts(job, piece, block, reading)
        for side, placed, unplaced, _ in reading.sides:
            if "connect" in job.plan.steps and side == LEFT:
                yield from groups.labelled(
                    job, unplaced.batch, unplaced.ids, np.ones(len(unplaced), np.int64)
                )
            elif job.plan.match.keeps_unmatched(side):
                yield from results.of_lone_rows(job, side, unplaced.batch["id"], unplaced.payload)
            if job.plan.output.plot_share:
                plotted = placed.take(
                    np.flatnonzero(results.is_plotted(placed.ids, job.plan.output.plot_share))
                )
                x, y = job.space.coordinates(plotted)
                yield mail.report(f"plot_{mail.SIDE_KINDS[side]}", id=plotted.ids, x=x, y=y)
            if len(placed):
                yield from send(side, placed)


def _join_with_small_side(job: Job, side: int, rows: Rows) -> Iterator[Mail]:
    """The small side's own pieces only put its rows forward, once, as perhaps unmatched."""
    assert job.shipped is not None
    if side == job.plan.broadcast:
        return unmatched.suspects(job, side, rows) if job.plan.match.keeps_unmatched(side) else iter(())
    return join_rows(job, rows, job.shipped) if side == LEFT else join_rows(job, job.shipped, rows)
