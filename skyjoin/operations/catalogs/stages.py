"""Running the stages of every catalog's match side by side, and passing their pairs on to be gathered.

The matches share the job's steps. A message's kind starts with the side of the catalog whose match sent it.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import partial

import numpy as np

from joiner.pairs import LEFT
from skyjoin.engine import locating
from skyjoin.engine.job import Job
from skyjoin.engine.locating import REMARK, Reading
from skyjoin.engine.plan import Stage
from skyjoin.engine.shuffle import messaging
from skyjoin.engine.shuffle.messaging import DRIVER, RESULT, SIDE_KINDS, Message
from skyjoin.engine.shuffle.spill import Inbox
from skyjoin.io.sources.blocks import Block
from skyjoin.io.sources.source import Split
from skyjoin.io.typed_json import plan_value
from skyjoin.operations.catalogs import gathering
from skyjoin.operations.catalogs.matches import Matches, jobs_of, rows_named_for
from skyjoin.results.aggregates import groups

FIRST_STEP = "read"
MATCH_STEPS = ("join", "meet", "dedup", "settle", "attach")
"""The later steps that any match may have, in an order that suits them all."""


@plan_value
class Catalogs(Matches):
    @property
    def stages(self) -> Mapping[str, Stage]:
        of_match = self.matches[0].mode.stages
        shared = {
            step: of_match[step]._replace(function=partial(of_each_match, step)) for step in MATCH_STEPS
        }
        return {FIRST_STEP: Stage(read), **shared, gathering.STEP: Stage(gathering.gather)}


def read(job: Job, split: Split, blocks: Iterator[Block]) -> Iterator[Message]:
    """The map step. A catalog's split goes to its own match, and each block of the first input to all."""
    yield from groups.of_no_rows(job)
    if split.source >= len(job.plan.sides):
        # It stands in for inputs with no rows.
        return
    if split.source != LEFT:
        yield from _relayed(job, split.source, jobs_of(job)[split.source].mapped(split, blocks))
        return
    for block in blocks:
        reading = locating.read(job, LEFT, block)
        yield from locating.accounts(job, split, block, reading)
        yield from gathering.first_rows(job, reading.sides[LEFT].placed)
        if job.operation(Matches).keeps_unmatched:
            yield from gathering.first_rows(job, reading.sides[LEFT].unplaced)
        yield from groups.of_left_rows(job, LEFT, block)
        yield from _given_to_matches(job, split, placed_rows_of(block, reading))


def placed_rows_of(block: Block, reading: Reading) -> Block:
    """The rows of the first input that are well formed, pass its filters, and have a position."""
    ids = reading.sides[LEFT].placed.ids
    if len(ids) == len(block) and not block.faults:
        return block
    return block.take(np.flatnonzero(np.isin(block.ids, ids)))


def _given_to_matches(job: Job, split: Split, block: Block) -> Iterator[Message]:
    """The block is accounted for already, but for what only a criterion can remark on."""
    remarks: Counter[str] = Counter()
    for side, match in jobs_of(job).items():
        for message in _relayed(job, side, match.mapped(split, iter([block]))):
            counts = _counts_in(message)
            if f"{SIDE_KINDS[LEFT]}_rows" in counts:
                # The same rows usually get the same remark from each match.
                remarks |= Counter({name: count for name, count in counts.items() if REMARK in name})
            elif message.kind != "lines":
                yield message
    if remarks:
        yield messaging.count(**remarks)


def of_each_match(step: str, job: Job, key: int, inbox: Inbox) -> Iterator[Message]:
    for side, match in jobs_of(job).items():
        own = Inbox({kind[1:]: spilled for kind, spilled in inbox.items() if kind[0] == str(side)})
        if own:
            yield from _relayed(job, side, match.reduced(step, key, own))


def _relayed(job: Job, side: int, messages: Iterable[Message]) -> Iterator[Message]:
    """A match's messages and errors, in which its right side becomes that side of the whole job."""
    with rows_named_for(side):
        for message in messages:
            if message.step != DRIVER:
                yield message._replace(kind=f"{side}{message.kind}")
            elif message.kind == RESULT:
                yield from gathering.partners(job, side, message.batch)
            elif counts := _counts_in(message):
                yield messaging.count(**{_name_of_count(name, side): count for name, count in counts.items()})
            else:
                yield message


def _counts_in(message: Message) -> dict[str, int]:
    if (message.step, message.kind) != (DRIVER, "counts"):
        return {}
    return dict(zip(message.batch["name"].to_pylist(), message.batch["count"].to_pylist(), strict=True))


def _name_of_count(name: str, side: int) -> str:
    if name == "pairs" or name.startswith("right_"):
        return f"{SIDE_KINDS[side]}_{name.removeprefix('right_')}"
    return name
