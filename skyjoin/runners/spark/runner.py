"""The runner for Spark: each stage is a `mapInArrow`, and Spark's shuffle lies between them."""

import base64
import getpass
import math
import os
import pickle
import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from functools import partial, reduce
from typing import Any

import msgspec

from skyjoin.engine.budget import DEFAULT_MEMORY_BYTES
from skyjoin.engine.job import Job
from skyjoin.engine.plan import Plan
from skyjoin.engine.progress import Progress
from skyjoin.engine.shuffle.messaging import RESULT, Message
from skyjoin.errors import SkyjoinError, TaskError
from skyjoin.io import storage
from skyjoin.io.sinks.contract import Sink
from skyjoin.io.sinks.folder import FolderSink
from skyjoin.io.sources.source import Split
from skyjoin.io.workspace import Workspace
from skyjoin.runners.spark import collecting, pieces, session, shipping
from skyjoin.runners.spark.tasks import Tasks
from skyjoin.settings import Settings

_PARTITION_BYTES = 128_000_000


class SparkRunner:
    def __init__(
        self, settings: Settings, plan: Plan, sink: Sink | None, workspace: Workspace, progress: Progress
    ) -> None:
        self._master, self._sink, self._frames, self._progress = (
            settings.master,
            sink,
            workspace.frames,
            progress,
        )
        found = next((frame.sparkSession for frame in self._frames.values()), None) or session.active()
        # One is started only for the first job, since explaining a plan may need none.
        self._session, self._is_own = found and session.checked(found, settings.master), not found
        self._task_bytes = settings.memory or DEFAULT_MEMORY_BYTES
        self._inputs: dict[str, list[Any]] = {}
        self._broadcasts: list[Any] = []
        self._keeps_results = bool(sink and sink.stays_in_runner)

    def close(self) -> None:
        """A DataFrame of results needs its broadcasts if an executor is lost. Spark drops them with it."""
        with suppress(Exception):
            for broadcast in () if self._keeps_results else self._broadcasts:
                broadcast.destroy()
            if self._is_own and self._session:
                self._session.stop()

    def run(self, job: Job, splits: Sequence[Split]) -> Generator[Message, None, None]:
        if not splits:
            return
        self._session = self._session or session.started(self._master, self._task_bytes)
        self._progress.start("+".join(job.plan.steps), None)
        tasks = self._tasks(job, splits)
        try:
            with session.cancelling(self._session):
                yield from self._messages(job, splits, tasks)
        except GeneratorExit:
            raise
        except BaseException as error:
            if tasks.sink:
                with suppress(OSError, SkyjoinError):
                    tasks.sink.remove_parts()
            if isinstance(error, SkyjoinError) or not isinstance(error, Exception):
                raise
            if own := re.search(rf"{tasks.token}:([\w+/=]+)", str(error)):
                raise pickle.loads(base64.b64decode(own[1])) from None
            raise TaskError(f"The Spark job failed: {session.cause_of(error)}") from error

    def _tasks(self, job: Job, splits: Sequence[Split]) -> Tasks:
        context, plan, sink = self._session.sparkContext, job.plan, self._sink
        is_local = re.fullmatch(r"local(\[.*\])?", context.master)
        for part in () if is_local else (plan.sources[split.source].parts[split.part] for split in splits):
            if not (storage.is_remote(part.uri) or part.frame or part.uri in self._inputs):
                self._inputs[part.uri] = shipping.sent(context, part.uri)
                self._broadcasts += self._inputs[part.uri]
        self._broadcasts.append(context.broadcast(job.files()))
        place = sink and sink.folder_for_tasks(shares_disk=bool(is_local))
        folder = FolderSink(*place) if place else None
        uris = [folder.uri if folder else "", *(part.uri for source in plan.sources for part in source.parts)]
        user = {"HADOOP_USER_NAME": os.environ.get("HADOOP_USER_NAME") or getpass.getuser()}
        cores = max(context.defaultParallelism, plan.budget.workers)
        labels = pieces.labels_of(cores * math.ceil((plan.input_bytes + 1) / _PARTITION_BYTES / cores))
        environment, token = storage.environment_for(uris) | user, os.urandom(8).hex()
        return Tasks(
            self._broadcasts[-1], dict(self._inputs), labels, len(splits), folder, environment, token
        )

    def _messages(self, job: Job, splits: Sequence[Split], tasks: Tasks) -> Iterator[Message]:
        def shuffled(rows: Any, partitions: int) -> Any:
            return rows.repartition(partitions, "label").sortWithinPartitions(*pieces.ORDER)

        rows = reduce(lambda a, b: a.union(b), self._mapped(job, splits, tasks))
        for stage in range(1, len(job.plan.steps)):
            rows = shuffled(rows, len(tasks.labels)).mapInArrow(
                partial(tasks.of_messages, stage), pieces.SCHEMA
            )
        # An RDD, unlike a DataFrame, reads its shuffle's files again and does not run the stages again.
        rows = shuffled(rows, 1 if tasks.sink else len(tasks.labels)).rdd
        if self._keeps_results:
            self._frames[RESULT] = rows.filter(lambda row: row.kind == RESULT)
            rows = rows.filter(lambda row: row.kind != RESULT)
        return collecting.collected(rows)

    def _mapped(self, job: Job, splits: Sequence[Split], tasks: Tasks) -> Iterator[Any]:
        of_files, of_frames = [], dict[str, dict[int, tuple[int, Split]]]()
        for number, split in enumerate(splits):
            if frame := job.plan.sources[split.source].parts[split.part].frame:
                of_frames.setdefault(frame[0], {})[frame[1]] = number, split
            else:
                of_files.append(msgspec.json.encode([number, split]))
        if of_files:
            listed = self._session.sparkContext.broadcast(of_files)
            self._broadcasts.append(listed)
            count = min(len(tasks.labels), len(of_files))
            yield self._session.range(count, numPartitions=count).mapInArrow(
                partial(tasks.of_splits, listed, count), pieces.SCHEMA
            )
        for key, own in of_frames.items():
            yield self._frames[key].mapInArrow(partial(tasks.of_frame, own), pieces.SCHEMA)
