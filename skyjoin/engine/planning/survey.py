"""A pass over the input before the job, for what a plan cannot learn from a glance: the types of text
columns, the rows in each split, and a sample of files that can only be read from their start."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from skyjoin.engine import locating
from skyjoin.engine.job import Job
from skyjoin.engine.plan import Stage, Stages
from skyjoin.engine.planning.thinning import Thinner
from skyjoin.engine.shuffle import messaging
from skyjoin.engine.shuffle.messaging import DRIVER, SIDE_KINDS, Message
from skyjoin.io.sources.blocks import Block, TextBlock, has_decimal_comma
from skyjoin.io.sources.source import Split
from skyjoin.io.text import numbers as text_numbers
from skyjoin.io.text.numbers import Seen
from skyjoin.io.typed_json import plan_value


@plan_value
class Survey(Stages):
    stages: ClassVar = {"survey": Stage(f"{__name__}:survey")}
    typed_columns: tuple[tuple[str, ...], ...]
    """For each source, the text columns whose types are wanted."""
    sample_rows_per_split: int = 0
    numbers_rows: bool = False

    @property
    def keeps_splits(self) -> bool:
        return self.numbers_rows


def survey(job: Job, split: Split, blocks: Iterator[Block]) -> Iterator[Message]:
    wanted = job.operation(Survey)
    seen = dict.fromkeys(wanted.typed_columns[split.source], Seen(0))
    samples = {side: Thinner(wanted.sample_rows_per_split) for side in job.sides_of(split.source)}
    rows = 0
    for block in blocks:
        rows += len(block) + len(block.faults)
        sampled = wanted.sample_rows_per_split > 0
        reading = locating.read(job, split.source, block) if sampled or job.plan.keeps_rejects else None
        # A row that will be rejected has no say in a column's type.
        well_formed = (
            np.delete(np.arange(len(block)), list(reading.faults))
            if reading and reading.faults
            else slice(None)
        )
        for name in (name for name, kinds in seen.items() if Seen.TEXT not in kinds):
            assert isinstance(block, TextBlock)
            text = block.spans(name).take(well_formed)
            seen[name] |= text_numbers.survey(text, has_decimal_comma(block.schema.field(name)))
        for side, placed, *_ in reading.sides if reading and sampled else ():
            samples[side].add(placed)
    yield messaging.report("rows", source=[split.source], first_id=[split.first_id], rows=[rows])
    if seen:
        yield messaging.report(
            "seen", source=[split.source] * len(seen), name=list(seen), seen=list(map(int, seen.values()))
        )
    for side, sample in samples.items():
        if sample.rows:
            yield Message(DRIVER, 0, SIDE_KINDS[side], sample.rows.batch)
