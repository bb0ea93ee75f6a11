"""The commands that run an operation on files."""

from functools import partial
from typing import Any

import click

from skyjoin import commands
from skyjoin.cli.options import PassingCommand, click_options, quiet_option
from skyjoin.engine import progress
from skyjoin.operations.registry import OPERATIONS
from skyjoin.settings import Settings

_TWO_INPUTS = """

An input is a file, a folder of parts, a quoted glob, a URI, db:NAME, or - for standard input.
Without RIGHT, rows are paired with the other rows of LEFT."""
_SIDES = "The options from --{} on apply to both inputs. Append 1 or 2 for one of them, as in --geom1."


def _run(name: str, explain: bool, quiet: bool, **options: Any) -> None:
    inputs = [given for argument in OPERATIONS[name].inputs if (given := options.pop(argument)) is not None]
    settings = Settings.of(name, options)
    if explain:
        click.echo(commands.explain(settings, inputs))
        return
    with progress.bars(not quiet) as bars:
        _, summary = commands.execute(settings, inputs, bars, streams=True)
    if not quiet:
        click.echo(summary, err=True)


def command(name: str) -> click.Command:
    arguments = [
        click.Argument([one], required=not place) for place, one in enumerate(OPERATIONS[name].inputs)
    ]
    explain = click.Option(["--explain"], is_flag=True, help="Print the plan and run nothing.")
    return PassingCommand(
        name,
        callback=partial(_run, name),
        params=[*arguments, explain, quiet_option(), *click_options(name)],
        help=OPERATIONS[name].help + _TWO_INPUTS * (len(arguments) > 1),
        epilog=_SIDES.format("ra" if name == "xmatch" else "geom") if len(arguments) > 1 else None,
    )
