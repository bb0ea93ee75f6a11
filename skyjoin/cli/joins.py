"""The commands that run an operation on files."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import click

from skyjoin import commands
from skyjoin.cli.options import PassingCommand, click_options, explain_option, quiet_option
from skyjoin.engine import progress
from skyjoin.operations.registry import OPERATIONS
from skyjoin.settings import Settings

_INPUTS = "An input is a file, a folder of parts, a quoted glob, a URI, db:NAME, or - for standard input."
_SELF = " Without RIGHT, rows are paired with the other rows of LEFT."
_SEVERAL = (
    " With more CATALOGS, each is matched to LEFT alone, by --find nearest or one-to-one. --radius3, "
    "--sigma3, --on3 and --match-if3 are for the third input."
)
_SIDES = (
    "An option that describes an input applies to every input. For one input alone, append its number, as in "
    "--table2."
)


def _run(name: str, explain: bool, quiet: bool, **options: Any) -> None:
    inputs: list[str] = []
    for argument in OPERATIONS[name].inputs:
        given = options.pop(argument.removesuffix("..."))
        if isinstance(given, tuple):
            inputs += given
        elif given is not None:
            inputs.append(given)
    run_or_explain(Settings.of(name, options, len(inputs)), inputs, explain, quiet)


def run_or_explain(settings: Settings, inputs: Sequence[object], explain: bool, quiet: bool) -> None:
    """Run a command that prints rows, with its summary on standard error, or print its plan."""
    if explain:
        click.echo(commands.explain(settings, inputs))
        return
    with progress.bars(not quiet) as bars:
        _, summary = commands.execute(settings, inputs, bars, prints=True)
    if not quiet:
        click.echo(summary.text, err=True)


def command(name: str) -> click.Command:
    arguments = [
        click.Argument([one.removesuffix("...")], required=not place, nargs=-1 if "..." in one else 1)
        for place, one in enumerate(OPERATIONS[name].inputs)
    ]
    entry = OPERATIONS[name]
    help = f"{entry.help}\n\n{_INPUTS}"
    if "right" in entry.inputs:
        help += _SELF
    if entry.class_for_several:
        help += _SEVERAL
    return PassingCommand(
        name,
        callback=partial(_run, name),
        params=[*arguments, *click_options(name), explain_option(), quiet_option()],
        help=help,
        epilog=_SIDES if len(arguments) > 1 else None,
    )
