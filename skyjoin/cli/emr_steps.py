"""`skyjoin emr-steps`: a join as step definitions for the AWS CLI or console."""

import json
from functools import partial
from typing import Any

import click

from skyjoin import commands
from skyjoin.cli.help import Command
from skyjoin.cli.options import click_options, quiet_option
from skyjoin.engine import progress
from skyjoin.errors import TaskError, UsageError
from skyjoin.operations.registry import OPERATIONS
from skyjoin.runners.mrjob import emr_steps
from skyjoin.runners.mrjob.bundles import NODE_PYTHON
from skyjoin.runners.mrjob.emr_steps import Cluster
from skyjoin.settings import Settings, options_of

_NEED_A_DRIVER = ("runner", "master", "work_dir", "plot")


def _run(
    name: str,
    left: str,
    right: str | None,
    code: str,
    cluster_id: str | None,
    region: str | None,
    python_bin: str,
    jobconf: tuple[str, ...],
    quiet: bool,
    catalogs: tuple[str, ...] = (),
    **options: Any,
) -> None:
    import boto3
    from boto3.exceptions import Boto3Error
    from botocore.exceptions import BotoCoreError, ClientError

    if wrong := [setting for setting in jobconf if "=" not in setting]:
        raise UsageError(f"-D {wrong[0]} must be NAME=VALUE.")
    inputs = [left] if right is None else [left, right, *catalogs]
    settings = Settings.of(name, options, len(inputs))
    try:
        client = boto3.client("emr", region_name=region) if cluster_id else None
        region = client.meta.region_name if client else region
        # A wrong id or region should fail before anything is staged.
        described = client.describe_cluster(ClusterId=cluster_id)["Cluster"] if client else {}
        together = described.get("StepConcurrencyLevel", 1) > 1
        hadoop_settings = dict(one.split("=", 1) for one in jobconf)
        cluster = Cluster(code, python_bin, hadoop_settings, cluster_id, region, together)
        with progress.bars(not quiet) as bars:
            staged = commands.stage_for_emr(settings, inputs, cluster, bars)
        said = f"Staged in {staged.home}."
        if client:
            steps = list(map(emr_steps.for_api, staged.steps))
            with emr_steps.removed_on_failure(staged.home):
                ids = client.add_job_flow_steps(JobFlowId=cluster_id, Steps=steps)["StepIds"]
            said += f" Added to {cluster_id}: {', '.join(ids)}."
    except (Boto3Error, BotoCoreError, ClientError) as error:
        raise TaskError(f"AWS: {error}") from error
    click.echo(json.dumps(staged.steps, indent=2))
    if not quiet:
        click.echo(said, err=True)


def _join_command(name: str) -> click.Command:
    own = [
        click.Argument(["left"]),
        click.Argument(["right"], required=False),
        click.Option(["--code"], metavar="URI", required=True, help="Where to stage the plan and launcher."),
        click.Option(["--cluster-id"], metavar="ID", help="Add the steps to this cluster."),
        click.Option(["--region"], metavar="NAME", help="The cluster's region, if it is not your default."),
        click.Option(["--python-bin"], metavar="PATH", default=NODE_PYTHON, help="The nodes' Python."),
        click.Option(["-D", "--jobconf"], metavar="NAME=VALUE", multiple=True, help="A setting for Hadoop."),
        quiet_option(),
    ]
    if OPERATIONS[name].class_for_several:
        own.append(click.Argument(["catalogs"], nargs=-1))
    shared = click_options(name, [option for option, _ in options_of(name) if option not in _NEED_A_DRIVER])
    return Command(
        name, callback=partial(_run, name), params=[*own, *shared], help=f"The steps of `skyjoin {name}`."
    )


def command(name: str) -> click.Command:
    return click.Group(
        name,
        [_join_command("xmatch"), _join_command("join")],
        help="Make the EMR steps of a join. Print them for `aws emr add-steps`, or add them to a cluster.",
    )
