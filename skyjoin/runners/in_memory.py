"""A runner for small jobs: stages run in the caller's thread, and their messages never go to disk."""

from collections.abc import Generator, Iterable, Iterator, Sequence

from skyjoin.engine.job import Job
from skyjoin.engine.shuffle import held
from skyjoin.engine.shuffle.messaging import DRIVER, Message
from skyjoin.io.sources.source import Split


class InMemoryRunner:
    """It is in no registry, since only a caller that holds the whole result anyway can afford it."""

    def run(self, job: Job, splits: Sequence[Split]) -> Generator[Message, None, None]:
        waiting: dict[str, list[Message]] = {step: [] for step in job.plan.steps}

        def delivered(messages: Iterable[Message]) -> Iterator[Message]:
            for message in messages:
                if not len(message.batch):
                    continue
                if message.step == DRIVER:
                    yield message
                else:
                    waiting[message.step].append(message)

        for split in splits:
            yield from delivered(job.mapped(split))
        for step in job.plan.steps[1:]:
            for key, inbox in held.inboxes(waiting.pop(step)):
                yield from delivered(job.reduced(step, key, inbox))

    def close(self) -> None:
        pass
