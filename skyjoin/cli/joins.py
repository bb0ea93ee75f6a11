"""The commands that run the pipeline on files: xmatch, join, group and density."""

from functools import partial
from typing import Any

import click

from skyjoin import commands
from skyjoin.cli.options import PassingCommand, click_options, quiet_option
from skyjoin.engine import progress
from skyjoin.settings import Settings

_TWO_INPUTS = """

An input is a file, a folder of parts, a quoted glob, a URI, db:NAME, or - for standard input.
Without RIGHT, rows are paired with the other rows of LEFT."""
_SIDES = "The options from --{} on apply to both inputs. Append 1 or 2 for one of them, as in --geom1."
_HELP = {
    "xmatch": f"Pair rows that are close on the sky.{_TWO_INPUTS}",
    "join": f"Pair shapes that meet, or are close, on the plane.{_TWO_INPUTS}",
    "group": "Label each row with its friends-of-friends group.",
    "density": "Count the points within a radius of each pixel of a grid.",
}
_ARGUMENTS = {
    "xmatch": ["left", "right"],
    "join": ["left", "right"],
    "group": ["catalog"],
    "density": ["points"],
}


def _run(name: str, explain: bool, quiet: bool, **options: Any) -> None:
    inputs = [given for argument in _ARGUMENTS[name] if (given := options.pop(argument)) is not None]
    settings = Settings.of(name, options)
    if explain:
        click.echo(commands.explain(settings, inputs))
        return
    with progress.bars(not quiet) as bars:
        outcome = commands.execute(settings, inputs, bars, streams=True)
    if not quiet:
        click.echo(commands.summary(outcome), err=True)


def command(name: str) -> click.Command:
    arguments = [click.Argument([argument], required=argument != "right") for argument in _ARGUMENTS[name]]
    explain = click.Option(["--explain"], is_flag=True, help="Print the plan and run nothing.")
    return PassingCommand(
        name,
        callback=partial(_run, name),
        params=[*arguments, explain, quiet_option(), *click_options(name)],
        help=_HELP[name],
        epilog=_SIDES.format("ra" if name == "xmatch" else "geom") if len(arguments) > 1 else None,
    )
