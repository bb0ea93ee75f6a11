"""A join as EMR steps that need no driver: staged here, and finished by a closing step."""

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, NamedTuple

from skyjoin.engine.job import PLAN_FILE, Job
from skyjoin.engine.plan import Plan
from skyjoin.errors import SkyjoinError, UsageError
from skyjoin.io import storage
from skyjoin.io.sinks.folder import FolderSink
from skyjoin.io.sources.source import Split
from skyjoin.runners import startup
from skyjoin.runners.mrjob import bundles, quoting
from skyjoin.runners.mrjob.bundles import LAUNCHER_FILE, REDUCERS, Bundle
from skyjoin.runners.mrjob.tasks.config import JobConfig
from skyjoin.settings import Settings

Step = dict[str, Any]
_COMMAND_RUNNER = "command-runner.jar"
_SCRIPT_FILE = "steps.sh"


class Cluster(NamedTuple):
    code: str
    """The folder under which each run is staged."""
    python: str
    jobconf: Mapping[str, str]
    id: str | None
    region: str | None
    runs_steps_together: bool
    """Whether its `StepConcurrencyLevel` is above 1."""


class Staged(NamedTuple):
    home: str
    steps: list[Step]
    """As `aws emr add-steps` takes them."""


def check(settings: Settings, cluster: Cluster) -> None:
    for option, uri in (("-o", settings.output), ("--code", cluster.code), ("--rejects", settings.rejects)):
        if (uri or option != "--rejects") and not storage.is_remote(uri or ""):
            raise UsageError(
                f"{option} must be a place that the cluster can reach, such as s3://BUCKET/NAME."
            )
    quoting.one_word(cluster.python)


def for_prescans(settings: Settings, cluster: Cluster) -> Settings:
    """How to run the passes over a whole input that some plans need first."""
    if cluster.id is None:
        return replace(settings, runner="embedded")
    arguments = [f"--cluster-id={cluster.id}", f"--cloud-tmp-dir={cluster.code}"]
    arguments += [f"--python-bin={shlex.quote(cluster.python)}", f"--region={cluster.region}"]
    arguments += [f"--jobconf={name}={value}" for name, value in cluster.jobconf.items()]
    return replace(settings, runner="emr", mrjob_args=tuple(arguments))


def stage(
    job: Job, splits: Sequence[Split], sink: FolderSink, rejects: str | None, cluster: Cluster
) -> Staged:
    name = f"skyjoin-{os.urandom(6).hex()}"
    home, folder = storage.child(cluster.code, name), job.scratch / name
    bundle = bundles.gather(
        job, splits, JobConfig("emr", home, {}, sink.uri, sink.format.name, rejects), folder, {}
    )
    temporary = f"hdfs:///tmp/{name}"
    steps = _steps(job.plan, bundle, quoting.one_word(cluster.python), cluster.jobconf, temporary)
    removal = ["hadoop", "fs", "-rm", "-r", "-f", "-skipTrash", temporary, *_staged_rows(job, home)]
    if cluster.runs_steps_together:
        script = f"trap {shlex.quote(shlex.join(removal))} EXIT\n"
        script += "".join(f"{shlex.join(for_api(step)['HadoopJarStep']['Args'])}\n" for step in steps)
        (folder / _SCRIPT_FILE).write_text(script)
        steps = [_script_step(storage.child(home, _SCRIPT_FILE))]
    else:
        steps.append(_step("clean up", Type="CUSTOM_JAR", Jar=_COMMAND_RUNNER, Args=removal))
    with removed_on_failure(home):
        storage.put_folder(folder, home)
    return Staged(home, steps)


@contextmanager
def removed_on_failure(home: str) -> Iterator[None]:
    """Remove a run's staged files if the block fails, since no step will then do so."""
    try:
        yield
    except BaseException:
        with suppress(OSError, SkyjoinError):
            storage.remove([entry.uri for entry in storage.files_under(home)])
        raise


def _staged_rows(job: Job, home: str) -> list[str]:
    """Hadoop's patterns for the copies of local inputs, and for the rows that every task is sent."""
    names = ["input-*", *(name for name in job.files() if name != PLAN_FILE)]
    return [storage.child(quoting.unglobbed(home), name) for name in names]


def _steps(plan: Plan, bundle: Bundle, python: str, jobconf: Mapping[str, str], temporary: str) -> list[Step]:
    generic, older = quoting.file_options([f"{bundle.file_uri(name)}#{name}" for name in bundle.file_names])
    working = bundles.step_settings(plan, jobconf)
    names = [*bundles.step_names(plan.steps), "finish"]
    outputs = [f"{temporary}/{number}" for number in range(len(working))]
    outputs.append(storage.child(bundle.config.home, "summary"))
    steps = []
    for number, settings in enumerate([*working, working[0] | {REDUCERS: "1"}]):
        arguments = list(generic)
        for flag, values in (("-D", {**jobconf, **settings}), ("-cmdenv", startup.TASK_SETTINGS)):
            arguments += [word for name, value in values.items() for word in (flag, f"{name}={value}")]
        arguments += older
        for uri in [outputs[number - 1]] if number else bundle.inputs:
            arguments += ["-input", uri]
        # A reducer of step n runs stage n + 1, and the stage after the plan's last is the closing one.
        task = (
            f"{python} {LAUNCHER_FILE} --step-num={number if number < len(working) else len(plan.steps) - 1}"
        )
        arguments += ["-output", outputs[number], "-mapper", "cat" if number else f"{task} --mapper"]
        if settings[REDUCERS] != "0":
            arguments += ["-reducer", f"{task} --reducer"]
        steps.append(_step(names[number], Type="STREAMING", Args=arguments))
    return steps


def _script_step(uri: str) -> Step:
    """Where steps run side by side, only the commands of one step keep their order."""
    command = [
        "bash",
        "-c",
        'script=$(hadoop fs -cat "$1") && bash -ec "$script"',
        "bash",
        quoting.unglobbed(uri),
    ]
    return _step(
        "all steps", Type="CUSTOM_JAR", Jar=_COMMAND_RUNNER, Args=command, ActionOnFailure="CONTINUE"
    )


def _step(name: str, **fields: object) -> Step:
    return {"Name": f"skyjoin: {name}", "ActionOnFailure": "CANCEL_AND_WAIT", **fields}


def for_api(step: Step) -> Step:
    """The step as the AWS CLI would send it."""
    arguments = ["hadoop-streaming", *step["Args"]] if step["Type"] == "STREAMING" else step["Args"]
    return {
        "Name": step["Name"],
        "ActionOnFailure": step["ActionOnFailure"],
        "HadoopJarStep": {"Jar": _COMMAND_RUNNER, "Args": arguments},
    }
