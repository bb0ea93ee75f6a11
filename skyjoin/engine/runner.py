"""What a runner does."""

from collections.abc import Generator, Sequence
from typing import Protocol

from skyjoin.engine.job import Job
from skyjoin.engine.shuffle.messaging import Message
from skyjoin.io.sources.source import Split


class Runner(Protocol):
    def run(self, job: Job, splits: Sequence[Split]) -> Generator[Message, None, None]:
        """Run the plan's steps on the splits, and give the messages for the driver by step, then by key."""

    def close(self) -> None: ...
