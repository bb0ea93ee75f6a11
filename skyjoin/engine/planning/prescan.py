"""A pass over the input before the job, for what its first rows cannot tell.

That is the types of text columns, the rows in each split, and a sample of files that can only be read from
their start.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from skyjoin.engine import locating
from skyjoin.engine.job import Job
from skyjoin.engine.plan import Plan, Stage, Stages
from skyjoin.engine.planning import sampling
from skyjoin.engine.planning.thinning import Thinner
from skyjoin.engine.runner import Runner
from skyjoin.engine.shuffle import messaging
from skyjoin.engine.shuffle.messaging import DRIVER, SIDE_KINDS, Message
from skyjoin.geometry.rows import Rows
from skyjoin.io.sources.blocks import Block, TextBlock, has_decimal_comma
from skyjoin.io.sources.source import Split
from skyjoin.io.text import numbers as text_numbers
from skyjoin.io.text.numbers import Seen
from skyjoin.io.typed_json import plan_value

_STEP = "prescan"
_LEAST_SAMPLED_PER_SPLIT = 100


@plan_value
class Prescan(Stages):
    typed_columns: tuple[tuple[str, ...], ...]
    """For each source, the text columns whose types are wanted."""
    sample_rows_per_split: int = 0
    counts_rows: bool = False

    @property
    def stages(self) -> Mapping[str, Stage]:
        return {_STEP: Stage(prescan)}

    @property
    def keeps_splits(self) -> bool:
        return self.counts_rows


def prescan(job: Job, split: Split, blocks: Iterator[Block]) -> Iterator[Message]:
    """The one stage: report a split's row count, what its columns hold, and any sample."""
    wanted = job.operation(Prescan)
    seen = dict.fromkeys(wanted.typed_columns[split.source], Seen(0))
    samples = {side: Thinner(wanted.sample_rows_per_split) for side in job.sides_of(split.source)}
    rows = 0
    for block in blocks:
        rows += len(block) + len(block.faults)
        well_formed: np.ndarray | slice = slice(None)
        if wanted.sample_rows_per_split or job.plan.keeps_rejects:
            reading = locating.read(job, split.source, block)
            if reading.faults:
                # A row that will be rejected has no say in a column's type.
                well_formed = np.delete(np.arange(len(block)), list(reading.faults))
            for side_rows in reading.sides if wanted.sample_rows_per_split else ():
                samples[side_rows.side].add(side_rows.placed)
        for name, kinds in seen.items():
            if Seen.TEXT not in kinds:
                assert isinstance(block, TextBlock)
                text = block.spans(name).take(well_formed)
                seen[name] |= text_numbers.kinds_seen(text, has_decimal_comma(block.schema.field(name)))
    yield messaging.report("rows", source=[split.source], first_id=[split.first_id], rows=[rows])
    if seen:
        yield messaging.report(
            "seen", source=[split.source] * len(seen), name=list(seen), seen=list(map(int, seen.values()))
        )
    for side, thinner in samples.items():
        if thinner.rows:
            yield Message(DRIVER, 0, SIDE_KINDS[side], thinner.rows.batch)


class Typed(NamedTuple):
    plan: Plan
    """With the types of its text columns."""
    splits: list[Split]
    """With identities that are row numbers from 0, if those were wanted."""
    numbered_rows: int


def find_types(
    job: Job, splits: Sequence[Split], columns: Sequence[Sequence[str]], runner: Runner, numbers_rows: bool
) -> Typed:
    """Find the types of each source's `columns`."""
    plan = job.plan
    wanted = [
        split
        for split in splits
        if columns[split.source] or (numbers_rows and plan.sources[split.source].is_text)
    ]
    sides = tuple(msgspec.structs.replace(side, carried=(), where=None) for side in plan.sides)
    prescanning = plan.but(
        steps=(_STEP,), sides=sides, operation=Prescan(tuple(map(tuple, columns)), 0, numbers_rows)
    )
    seen: dict[tuple[int, str], Seen] = defaultdict(lambda: Seen(0))
    rows: dict[tuple[int, int], int] = {}
    for message in runner.run(Job(prescanning, job.scratch), wanted) if wanted else ():
        for entry in message.batch.to_pylist():
            if message.kind == "seen":
                seen[entry["source"], entry["name"]] |= entry["seen"]
            else:
                rows[entry["source"], entry["first_id"]] = entry["rows"]
    sources = []
    for number, source in enumerate(plan.sources):
        types = {name: text_numbers.type_for(seen[number, name]) for name in columns[number]}
        sources.append(
            source.with_schema(
                pa.schema(field.with_type(types.get(field.name, field.type)) for field in source.schema)
            )
        )
    numbered, next_ids = [], [0] * len(sources)
    for split in splits if numbers_rows else ():
        numbered.append(msgspec.structs.replace(split, first_id=next_ids[split.source]))
        next_ids[split.source] += rows.get((split.source, split.first_id), split.stop - split.start)
    return Typed(plan.but(sources=tuple(sources)), numbered or list(splits), next_ids[0])


def sample(job: Job, side: int, splits: Sequence[Split], runner: Runner) -> Rows:
    """A sample of a side, taken by tasks. It is for remote text that can only be read from its start,
    and for rows that only tasks may read.
    """
    wanted = [split for split in splits if split.source == job.plan.sides[side].source]
    prescanning = Prescan(
        ((),) * len(job.plan.sources), max(sampling.MOST_ROWS // (4 * len(wanted)), _LEAST_SAMPLED_PER_SPLIT)
    )
    empty = Thinner(0)
    empty.add(sampling.no_rows(job, side))
    assert empty.rows is not None
    messages = runner.run(Job(job.plan.but(steps=(_STEP,), operation=prescanning), job.scratch), wanted)
    found = Rows.joined(
        [empty.rows.batch, *(message.batch for message in messages if message.kind == SIDE_KINDS[side])]
    )
    return found.take(found.ids.argsort())
