"""All that a job's tasks fetch, gathered in one folder: the plan, a launcher, manifests and local inputs."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import msgspec

from skyjoin.engine.job import PLAN_FILE, Job
from skyjoin.engine.plan import Plan
from skyjoin.errors import UsageError
from skyjoin.io import storage
from skyjoin.io.sources.source import Split
from skyjoin.runners.mrjob import quoting
from skyjoin.runners.mrjob.tasks import input_splits
from skyjoin.runners.mrjob.tasks.config import CONFIG_FILE, JobConfig

LAUNCHER_FILE = "skyjoin_task.py"
NODE_PYTHON = "/opt/skyjoin/bin/python"
REDUCERS = "mapreduce.job.reduces"
_LAUNCHER = b"from skyjoin.runners.mrjob.tasks.process import main\n\nmain()\n"
# Starting a task takes seconds, which should be a small share of its time.
_TASK_BYTES = 256_000_000


class Bundle(NamedTuple):
    config: JobConfig
    file_names: list[str]
    """What each task has in its working folder."""
    inputs: list[str]
    listed: list[Split]
    """The splits in the manifests."""

    def file_uri(self, name: str) -> str:
        """As Hadoop's cache of job files takes it."""
        uri = storage.child(self.config.home, name)
        return quote(uri, safe="/:[]@") if self.config.on_cluster else uri


def gather(
    job: Job,
    splits: Sequence[Split],
    config: JobConfig,
    folder: Path,
    staged: dict[str, str],
) -> Bundle:
    """Fill a new local folder, which is to become `config.home`.

    `staged` has the URIs of local inputs that earlier jobs took along, and gets this one's.
    """
    (folder / "manifests").mkdir(parents=True)
    plan = (
        _with_staged_inputs(job.plan, splits, config.home, folder, staged) if config.on_cluster else job.plan
    )
    keeps_splits = plan.operation.keeps_splits or plan.output.keeps_splits
    split_parts = {} if keeps_splits else input_splits.chosen(plan, job.plan, splits, config.runner)
    read = (part.uri for source in plan.sources for part in source.parts)
    environment = storage.environment_for(
        [config.home, config.parts_folder or "", config.rejects or "", *read]
    )
    config = msgspec.structs.replace(config, split_parts=split_parts, environment=environment)
    cut_by_runner = set(split_parts.values())
    listed = [split for split in splits if (split.source, split.part) not in cut_by_runner]
    # A file of one line is one split, so manifests and plain text can be the input of one job.
    tasks = _manifests(plan, listed) if splits else [[]]
    for number, manifest in enumerate(tasks):
        (folder / "manifests" / f"{number:05}").write_bytes(msgspec.json.encode(manifest) + b"\n")
    manifests = storage.child(config.home, "manifests")
    inputs = list(split_parts)
    if tasks:
        inputs.append(quoting.unglobbed(manifests) if config.on_cluster else manifests)
    files = job.files()
    files |= {PLAN_FILE: plan.to_json(), CONFIG_FILE: msgspec.json.encode(config), LAUNCHER_FILE: _LAUNCHER}
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return Bundle(config, list(files), inputs, listed)


def _with_staged_inputs(
    plan: Plan, splits: Sequence[Split], home: str, folder: Path, staged: dict[str, str]
) -> Plan:
    for split in splits:
        uri = plan.sources[split.source].parts[split.part].uri
        if not storage.is_remote(uri) and uri not in staged:
            name = f"input-{len(staged)}"
            (folder / name).symlink_to(storage.local_path(uri).absolute())
            staged[uri] = storage.child(home, name)
    return plan.with_copies(staged)


def _task_count(plan: Plan, input_bytes: int) -> int:
    """A multiple of the workers, so that on one machine they end together."""
    return plan.budget.workers * max(1, math.ceil(input_bytes / _TASK_BYTES / plan.budget.workers))


def _manifests(plan: Plan, splits: Sequence[Split]) -> list[list[Split]]:
    def size_bytes(split: Split) -> float:
        part = plan.sources[split.source].parts[split.part]
        return part.memory_bytes * (split.stop - split.start) / max(part.extent, 1) + 1

    total_bytes = sum(map(size_bytes, splits))
    count, before_bytes = _task_count(plan, int(total_bytes)), 0.0
    tasks: dict[int, list[Split]] = {}
    for split in splits:
        middle = before_bytes + size_bytes(split) / 2
        tasks.setdefault(int(count * middle / total_bytes), []).append(split)
        before_bytes += size_bytes(split)
    return list(tasks.values())


def step_names(stages: Sequence[str]) -> list[str]:
    """The first step maps, and each step runs one reducing stage, if there is any."""
    return ["+".join(stages[:2]), *stages[2:]]


def step_settings(plan: Plan, jobconf: Mapping[str, object]) -> list[dict[str, str]]:
    """Hadoop's settings for each step. A reducer count in the user's `jobconf` replaces the plan's."""
    wanted = str(jobconf.get(REDUCERS, ""))
    if wanted and not (wanted.isdecimal() and int(wanted)):
        raise UsageError(f"{REDUCERS}={wanted} must be a whole number from 1.")
    most = _task_count(plan, plan.input_bytes)
    counts = [wanted or min(most, _key_count(plan, stage)) for stage in range(1, len(plan.steps))] or [0]
    return [{REDUCERS: str(count), "mapreduce.output.fileoutputformat.compress": "false"} for count in counts]


def _key_count(plan: Plan, stage: int) -> int:
    if plan.stage(plan.steps[stage]).is_single:
        # One reducer does the work, and should not also carry all the rows that wait for the next stage.
        return 1 + plan.buckets // 2
    return plan.layout.task_count if stage == 1 and plan.layout else plan.buckets
