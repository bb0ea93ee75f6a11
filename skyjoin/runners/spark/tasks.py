"""What executors run: a stage on one partition, as a function for `mapInArrow`."""

import base64
import os
import pickle
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import chain, groupby, starmap
from pathlib import Path
from typing import Any, NamedTuple
from zipimport import zipimporter

import msgspec
import pyarrow as pa

from skyjoin.engine.job import PLAN_FILE, SHIPPED_FILE, Job
from skyjoin.engine.shuffle import coding, spill
from skyjoin.engine.shuffle.messaging import DRIVER, RESULT, Message, gathered
from skyjoin.errors import SkyjoinError, TaskError, cause_of
from skyjoin.io.sinks.folder import FolderSink
from skyjoin.io.sources.source import Split
from skyjoin.runners.spark import frames, pieces, shipping
from skyjoin.runners.spark.pieces import Encoded, Header

Batches = Iterator[pa.RecordBatch]


class Tasks(NamedTuple):
    files: Any
    """A broadcast of the job's own."""
    inputs: Mapping[str, Sequence[Any]]
    """The broadcasts of each local input."""
    labels: list[int]
    """Of each partition."""
    split_count: int
    sink: FolderSink | None
    """Where tasks write the results themselves."""
    environment: dict[str, str]
    token: str
    """Marks an error of skyjoin's in the text of Spark's."""

    def of_splits(self, listed: Any, count: int, batches: Batches) -> Batches:
        """A row is one of `count` shares of the splits, which a broadcast has `listed` with numbers."""

        def messages(job: Job) -> Iterator[Encoded]:
            for share in (share for batch in batches for share in batch["id"].to_pylist()):
                texts = listed.value[
                    len(listed.value) * share // count : len(listed.value) * (share + 1) // count
                ]
                own = [msgspec.json.decode(text, type=tuple[int, Split]) for text in texts]
                numbers, splits = zip(*own, strict=True)
                # No request may be under way once the task's variables, such as S3's endpoint, are gone.
                with closing(job.each_mapped(splits)) as mapped:
                    yield from self._sent(job, 0, zip(numbers, mapped, strict=True), numbers[0])

        return self._run(0, messages)

    def of_frame(self, splits: Mapping[int, tuple[int, Split]], batches: Batches) -> Batches:
        """`splits` are those that are wanted, with their numbers, by the DataFrame's partitions."""

        def messages(job: Job) -> Iterator[Encoded]:
            for partition, own in frames.by_partition(batches):
                if partition in splits:
                    number, split = splits[partition]
                    mapped = job.mapped(split, frames.blocks_of(job, split, own))
                    yield from self._sent(job, 0, [(number, mapped)], number)

        return self._run(0, messages)

    def of_messages(self, stage: int, batches: Batches) -> Batches:
        """Those for later stages come last, and pass through."""

        def messages(job: Job) -> Iterator[Encoded]:
            reducer = partial(job.reduced, job.plan.steps[stage])
            rest = pieces.joined(batches)
            for (wanted, label), some in groupby(rest, lambda message: (message[0].stage, message[0].label)):
                if wanted == stage:
                    outputs = ((key, reducer(key, inbox)) for key, inbox in _inboxes(some, job.scratch))
                    yield from self._sent(job, stage, outputs, self.labels.index(label))
                else:
                    yield from some

        return self._run(stage, messages)

    def _run(self, stage: int, messages: Callable[[Job], Iterator[Encoded]]) -> Batches:
        with tempfile.TemporaryDirectory(prefix="skyjoin-") as scratch, _variables(self.environment):
            job = Job.of(self.files.value[PLAN_FILE], self.files.value[SHIPPED_FILE], Path(scratch))
            try:
                job.plan = shipping.received(job.plan, self.inputs)
                yield from pieces.cut(messages(job))
            except Exception as error:
                step = job.plan.steps[stage]
                own = (
                    error
                    if isinstance(error, SkyjoinError)
                    else TaskError(f"A task of the {step} stage failed: {cause_of(error)}.")
                )
                raise RuntimeError(f"{self.token}:{base64.b64encode(pickle.dumps(own)).decode()}") from error
        _forget_archives()

    def _sent(
        self, job: Job, stage: int, outputs: Iterable[tuple[int, Iterator[Message]]], task: int
    ) -> Iterator[Encoded]:
        """`task` is the same in every attempt, and rises with the keys of ordered results."""
        stages = {step: place for place, step in enumerate((*job.plan.steps, DRIVER))}
        own_partition = task if stage else task * len(self.labels) // self.split_count

        def encoded(sender: int, number: int, message: Message) -> Encoded:
            partition = own_partition if message.step == DRIVER else self._partition(job, message)
            address = stages[message.step], message.key, stage, sender, number
            return Header(*address, message.kind, self.labels[partition]), b"".join(
                coding.encode(message.batch)
            )

        numbered = ((sender, *one) for sender, messages in outputs for one in enumerate(gathered(messages)))
        if not self.sink:
            yield from starmap(encoded, numbered)
            return
        others = job.scratch / "others"

        def results() -> Batches:
            """A writer takes these to their end, so the other messages wait on disk."""
            with others.open("wb") as file:
                for sender, number, message in numbered:
                    if (message.step, message.kind) == (DRIVER, RESULT):
                        yield message.batch
                    else:
                        pickle.dump(encoded(sender, number, message), file)

        # Until there is a result, nothing need wait.
        for sender, number, message in numbered:
            if (message.step, message.kind) != (DRIVER, RESULT):
                yield encoded(sender, number, message)
                continue
            batches = chain([message.batch], results())
            self.sink.put_part(
                f"{stage:02}-{task:05}", job.plan.output.schema(job.plan), batches, job.scratch
            )
            with others.open("rb") as file:
                while file.peek(1):
                    yield pickle.load(file)

    def _partition(self, job: Job, message: Message) -> int:
        if key_count := job.plan.stage(message.step).ordered_keys:
            return message.key * len(self.labels) // key_count
        return message.key % len(self.labels)


def _inboxes(messages: Iterable[Encoded], scratch: Path) -> Iterator[tuple[int, spill.Inbox]]:
    for key, own in groupby(messages, lambda message: message[0].key):
        yield key, spill.inbox_of(((header.kind, content) for header, content in own), scratch / "inbox")


def _forget_archives() -> None:
    """Before each task, Spark has every cached importer read its archive's index again, for 0.2 s in all."""
    for path, importer in list(sys.path_importer_cache.items()):
        if isinstance(importer, zipimporter):
            del sys.path_importer_cache[path]


@contextmanager
def _variables(wanted: Mapping[str, str]) -> Iterator[None]:
    """A node's own come first. The worker goes on to run other code, so they do not stay."""
    added = {name: value for name, value in wanted.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]
