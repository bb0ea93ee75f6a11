"""One streaming task: text, a manifest or lines of messages in, and lines of messages out."""

import os
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import chain, groupby
from operator import itemgetter
from pathlib import Path
from typing import IO, NamedTuple

import msgspec

from skyjoin.criteria.contract import UnusableRowsError
from skyjoin.engine import faults
from skyjoin.engine.faults import MalformedRowError
from skyjoin.engine.job import PLAN_FILE, SHIPPED_FILE, Job
from skyjoin.engine.shuffle import spill
from skyjoin.engine.shuffle.messaging import DRIVER, RESULT, Message, gathered
from skyjoin.io import storage
from skyjoin.io.sources import spooling
from skyjoin.io.sources.source import Split
from skyjoin.runners.mrjob.tasks import failures, input_splits, lines
from skyjoin.runners.mrjob.tasks.config import CONFIG_FILE, JobConfig
from skyjoin.runners.mrjob.tasks.lines import DRIVER_STAGE, Sender

Outputs = Iterator[tuple[Sender, Iterator[Message]]]


class Container(NamedTuple):
    """What the runner gives a task."""

    folder: Path
    environment: Mapping[str, str]
    stdin: IO[bytes]
    stdout: IO[bytes]
    stderr: IO[bytes]

    def setting(self, name: str) -> str:
        return self.environment[name.replace(".", "_")]

    def report(self, what: str) -> None:
        self.stderr.write(f"reporter:{what}\n".encode())
        self.stderr.flush()


class StreamingTask:
    def __init__(self, container: Container, stage: int) -> None:
        self._container, self._stage = container, stage
        self._config = msgspec.json.decode((container.folder / CONFIG_FILE).read_bytes(), type=JobConfig)
        self._number = int(container.setting("mapreduce.task.partition"))
        self._sender = Sender(stage, 0, 0)
        self._counts: Counter[str] = Counter()

    def run(self) -> None:
        if self._config.on_cluster:
            # Without Kerberos a task runs as the NodeManager's user, who has no right to the job's files.
            user = {"HADOOP_USER_NAME": self._container.setting("mapreduce.job.user.name")}
            os.environ.update(self._config.environment | user | os.environ)
        with self._loaded() as job:
            if self._stage == len(job.plan.steps):
                from skyjoin.runners.mrjob.tasks import closing

                closing.close(job, self._config, self._container.stdin, self._container.stdout)
                return
            outputs = self._reduced(job) if self._stage else self._mapped(job)
            for label, results in groupby(self._sent(job, outputs), itemgetter(0)):
                self._keep(job, label, map(itemgetter(1), results))
            self._container.stdout.flush()
        for name, count in self._counts.items():
            self._container.report(f"counter:skyjoin,{name},{count}")

    @contextmanager
    def _loaded(self) -> Iterator[Job]:
        folder = self._container.folder
        with tempfile.TemporaryDirectory(prefix="scratch-", dir=folder) as scratch:
            try:
                job = Job.from_files(folder / PLAN_FILE, folder / SHIPPED_FILE, Path(scratch))
                yield job
            except Exception as error:
                if self._config.on_cluster and isinstance(error, (MalformedRowError, UnusableRowsError)):
                    # EMR steps have no driver to put these in words, so the log must.
                    error.add_note(str(faults.worded(error, job, ())))
                attempt = self._container.setting("mapreduce.task.attempt.id")
                failures.leave(error, self._sender, self._number, attempt, self._config, Path(scratch))
                raise

    def _mapped(self, job: Job) -> Outputs:
        uri, start, length = (
            self._container.setting(f"mapreduce.map.input.{name}") for name in ("file", "start", "length")
        )
        if split := input_splits.split_of(job.plan, self._config, uri, int(start), int(length)):
            self._sender = Sender(0, split.source, split.first_id)
            blocks = input_splits.blocks_in(self._container.stdin, job.plan, split)
            yield self._sender, job.mapped(split, blocks)
            return
        manifests = (msgspec.json.decode(line, type=list[Split]) for line in self._container.stdin)
        splits = list(chain.from_iterable(manifests))
        mapped = job.each_mapped(splits)
        for (source, part), some in groupby(splits, lambda split: (split.source, split.part)):
            with _within_reach(job, source, part):
                yield from ((Sender(0, source, split.first_id), next(mapped)) for split in some)

    def _reduced(self, job: Job) -> Outputs:
        step = job.plan.steps[self._stage]
        for (stage, key), some in groupby(self._container.stdin, lines.address_of):
            if stage == self._stage:
                inbox = lines.inbox_of(some, job.scratch / "inbox")
                yield Sender(stage, 0, key), job.reduced(step, key, inbox)
            else:
                self._container.stdout.writelines(some)

    def _sent(self, job: Job, outputs: Outputs) -> Iterator[tuple[str, Message]]:
        """Print the messages, but for results that this task writes to files, which get a file's label."""
        config, stages = self._config, {name: stage for stage, name in enumerate(job.plan.steps)}
        keeps_results = config.parts_folder or not config.on_cluster
        is_ordered = job.plan.stage(job.plan.steps[self._stage]).ordered_keys is not None
        for sender, messages in outputs:
            self._sender = sender
            self._container.report(f"status:{job.plan.steps[self._stage]} {sender.key}")
            # A task has keys from all over, so only a file for each key lists in order.
            place = sender.key if is_ordered and config.parts_folder else self._number
            for number, message in enumerate(gathered(messages)):
                if message.kind == "counts" and message.step == DRIVER:
                    for entry in message.batch.to_pylist():
                        self._counts[entry["name"]] += entry["count"]
                if message.kind == RESULT and message.step == DRIVER and keeps_results:
                    yield f"{self._stage:02}-{place:05}", message
                else:
                    stage = DRIVER_STAGE if message.step == DRIVER else stages[message.step]
                    self._container.stdout.writelines(lines.encoded(message, stage, sender, number))

    def _keep(self, job: Job, label: str, results: Iterator[Message]) -> None:
        """Every attempt at a task writes the same rows under the same name."""
        if sink := self._config.sink:
            batches = (message.batch for message in results)
            sink.put_part(label, job.plan.output.schema(job.plan), batches, job.scratch)
        else:
            with storage.replacing(Path(self._config.results_folder, label)) as temporary:
                spill.write(results, temporary)


@contextmanager
def _within_reach(job: Job, source: int, number: int) -> Iterator[None]:
    """A file that can only be fetched from its start is fetched once, and not for each of its splits."""
    plan, part = job.plan, job.plan.sources[source].parts[number]
    is_read_once = part.text is not None and not part.splittable
    if storage.is_seekable(part.uri) or is_read_once or not plan.sources[source].is_read_by_splits:
        yield
        return
    copy = job.scratch / f"input-{source}-{number}"
    spooling.copy_from(part.uri, copy)
    job.plan = plan.with_copies({part.uri: str(copy)})
    yield
    job.plan = plan
    copy.unlink()
