"""A join as EMR steps that need no driver: planned and staged here, and finished by a closing step."""

import os
import shlex
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

from skyjoin.engine import faults
from skyjoin.engine.budget import Budget
from skyjoin.engine.job import Job
from skyjoin.engine.plan import Plan
from skyjoin.engine.planning import planner
from skyjoin.engine.runner import Progress, Runner
from skyjoin.errors import SkyjoinError, UsageError
from skyjoin.io import storage, workspace
from skyjoin.io.sinks import destination
from skyjoin.io.sinks.destination import Destination
from skyjoin.io.workspace import Workspace
from skyjoin.operations import driver, request
from skyjoin.runners.embedded.runner import EmbeddedRunner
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


def stage(settings: Settings, inputs: Sequence[object], cluster: Cluster, progress: Progress) -> Staged:
    for option, uri in (("-o", settings.output), ("--code", cluster.code), ("--rejects", settings.rejects)):
        if (uri or option != "--rejects") and not storage.is_remote(uri or ""):
            raise UsageError(
                f"{option} must be a place that the cluster can reach, such as s3://BUCKET/NAME."
            )
    python = quoting.one_word(cluster.python)
    target = destination.destination_of(settings.output, settings.format)
    name = f"skyjoin-{os.urandom(6).hex()}"
    home = storage.child(cluster.code, name)
    with driver.disk_errors(), workspace.opened(None) as space:
        job, splits = _planned(replace(settings, runner="emr"), inputs, target, cluster, space, progress)
        config = JobConfig("emr", home, {}, target.uri, target.format.name, settings.rejects)
        folder = space.scratch / name
        bundle = bundles.gather(job, splits, False, config, folder, {})
        steps = _steps(job.plan, bundle, python, cluster.jobconf, f"hdfs:///tmp/{name}")
        if cluster.runs_steps_together:
            script = "".join(f"{shlex.join(for_api(step)['HadoopJarStep']['Args'])}\n" for step in steps)
            (folder / _SCRIPT_FILE).write_text(script)
            steps = [_script_step(storage.child(home, _SCRIPT_FILE))]
        storage.put_folder(folder, home)
    return Staged(home, steps)


def _planned(
    settings: Settings,
    inputs: Sequence[object],
    target: Destination,
    cluster: Cluster,
    space: Workspace,
    progress: Progress,
) -> planner.Planned:
    wish = request.wish_of(settings, is_self=len(inputs) == 1)
    budget = Budget.of(settings.memory, settings.workers, per_task=True)
    sources = driver.open_inputs(settings, inputs, space)
    destination.refuse_overwriting([settings.output, settings.rejects], sources)
    plan = request.plan_of(settings, wish, sources, budget, target.format.delimiter)
    job, splits = Job(plan, space.scratch), planner.splits_for(plan)
    with closing(_surveyor(settings, plan, cluster, space, progress)) as runner:
        try:
            return planner.prepare(job, splits, settings, runner)
        except SkyjoinError as error:
            raise faults.worded(error, job, splits) from None


def _surveyor(
    settings: Settings, plan: Plan, cluster: Cluster, space: Workspace, progress: Progress
) -> Runner:
    """What runs the passes over a whole input that some plans need first."""
    if cluster.id is None:
        return EmbeddedRunner(plan, space, progress)
    from skyjoin.runners.mrjob.runner import MrjobRunner

    arguments = [f"--cluster-id={cluster.id}", f"--cloud-tmp-dir={cluster.code}"]
    arguments += [f"--python-bin={shlex.quote(cluster.python)}", f"--region={cluster.region}"]
    arguments += [f"--jobconf={name}={value}" for name, value in cluster.jobconf.items()]
    return MrjobRunner(replace(settings, mrjob_args=tuple(arguments)), None, space, progress)


def _steps(plan: Plan, bundle: Bundle, python: str, jobconf: Mapping[str, str], temporary: str) -> list[Step]:
    generic, older = quoting.file_options([f"{bundle.file_uri(name)}#{name}" for name in bundle.file_names])
    working = bundles.step_settings(plan, jobconf)
    names = [*bundles.step_names(plan.steps), "finish"]
    outputs = [f"{temporary}/{number}" for number in range(len(working))]
    outputs.append(storage.child(bundle.config.home, "summary"))
    steps = []
    for number, settings in enumerate([*working, working[0] | {REDUCERS: "1"}]):
        arguments = list(generic)
        for flag, values in (("-D", {**jobconf, **settings}), ("-cmdenv", bundles.TASK_ENVIRONMENT)):
            arguments += [word for name, value in values.items() for word in (flag, f"{name}={value}")]
        arguments += older
        for uri in [outputs[number - 1]] if number else bundle.inputs:
            arguments += ["-input", uri]
        # A reducer of step n runs stage n + 1, and the stage after the plan's last is the closing one.
        task = (
            f"{python} {LAUNCHER_FILE} --step-num={number if number < len(working) else len(plan.steps) - 1}"
        )
        arguments += ["-output", outputs[number], "-mapper", "cat" if number else f"{task} --mapper"]
        arguments += ["-reducer", f"{task} --reducer"] * (settings[REDUCERS] != "0")
        steps.append(_step(names[number], Type="STREAMING", Args=arguments))
    removal = ["hadoop", "fs", "-rm", "-r", "-f", "-skipTrash", temporary]
    return [*steps, _step("clean up", Type="CUSTOM_JAR", Jar=_COMMAND_RUNNER, Args=removal)]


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
    arguments = ["hadoop-streaming"] * (step["Type"] == "STREAMING") + step["Args"]
    return {
        "Name": step["Name"],
        "ActionOnFailure": step["ActionOnFailure"],
        "HadoopJarStep": {"Jar": _COMMAND_RUNNER, "Args": arguments},
    }
