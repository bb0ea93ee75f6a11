"""The map step: locate each row, then send it to its tiles or join it with the broadcast side at once."""

from collections.abc import Callable, Iterator
from functools import partial

from joiner.pairs import LEFT
from skyjoin.engine import locating
from skyjoin.engine.job import Job
from skyjoin.engine.locating import Reading
from skyjoin.engine.shuffle.messaging import Message
from skyjoin.geometry.rows import Rows
from skyjoin.io.sources.blocks import Block
from skyjoin.io.sources.source import Split
from skyjoin.operations.match import results, unmatched
from skyjoin.operations.match.join import join_rows
from skyjoin.operations.match.mode import Mode
from skyjoin.operations.match.plot import samples
from skyjoin.results.aggregates import groups


def tile(job: Job, split: Split, blocks: Iterator[Block]) -> Iterator[Message]:
    return each_side(job, split, blocks, job.router.route)


def broadcast(job: Job, split: Split, blocks: Iterator[Block]) -> Iterator[Message]:
    return each_side(job, split, blocks, partial(_join_with_small_side, job))


def each_side(
    job: Job, split: Split, blocks: Iterator[Block], send: Callable[[int, Rows], Iterator[Message]]
) -> Iterator[Message]:
    """Locate and account for each block of a split, and `send` on each side's rows."""
    yield from groups.of_no_rows(job)
    for block in blocks:
        yield from accounted_and_sent(job, split, block, locating.read(job, split.source, block), send)


def accounted_and_sent(
    job: Job, split: Split, block: Block, reading: Reading, send: Callable[[int, Rows], Iterator[Message]]
) -> Iterator[Message]:
    """All that must happen just once for the rows of a block."""
    yield from locating.accounts(job, split, block, reading)
    for side, placed, unplaced, _ in reading.sides:
        if job.operation(Mode).keeps_unmatched(side):
            yield from results.of_lone_rows(job, side, unplaced.batch["id"], unplaced.payload)
        yield from samples.of_rows(job, side, placed)
        if len(placed):
            yield from send(side, placed)
    yield from groups.of_left_rows(job, split.source, block)


def _join_with_small_side(job: Job, side: int, rows: Rows) -> Iterator[Message]:
    """The small side's own splits only put its rows forward, once, as perhaps unmatched."""
    assert job.shipped is not None
    if side == job.plan.broadcast:
        return unmatched.suspects(job, side, rows) if job.operation(Mode).keeps_unmatched(side) else iter(())
    return join_rows(job, rows, job.shipped) if side == LEFT else join_rows(job, job.shipped, rows)
