"""What a runner does, and what it tells whoever is watching."""

from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from typing import Protocol

from skyjoin.engine import steps
from skyjoin.engine.job import Job
from skyjoin.engine.shuffle.messaging import Message
from skyjoin.io.sources.reading import read_split
from skyjoin.io.sources.source import Split


class Runner(Protocol):
    def run(
        self, job: Job, splits: Sequence[Split], own_splits: bool = False, text_file: Path | None = None
    ) -> Generator[Message, None, None]:
        """Run the plan's steps on the splits, and give the messages for the driver by step, then by key.

        A runner may cut text in its own way, unless `own_splits` says that identities depend on these.
        It may append results to `text_file` itself, if the caller appends each that it is given at once.
        """

    def close(self) -> None: ...


class Progress:
    """Watches nothing. The command line has one that draws."""

    def start(self, step: str, tasks: int | None) -> None:
        pass

    def advance(self) -> None:
        pass


def map_split(job: Job, split: Split) -> Iterator[Message]:
    source = job.plan.sources[split.source]
    read = read_split(source, split, job.columns_read(split.source), job.plan.budget.block_bytes)
    return steps.mapper(job.plan.steps[0])(job, split, read)
