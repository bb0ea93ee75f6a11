"""The commands that make and describe stored tables: import, tables, link, objects, footprint and drop."""

from functools import partial
from typing import Any

import click

from skyjoin import commands
from skyjoin.cli.help import Command
from skyjoin.cli.options import click_options, quiet_option
from skyjoin.engine import progress
from skyjoin.settings import Settings

_HELP = {
    "import": "Tile files into a stored table.",
    "tables": "List the stored tables, their columns and their links.",
    "link": "Store the pairs of two tables, so that a query joins them.",
    "objects": "Group repeated detections into a table of objects.",
    "footprint": "Map where a table has rows, and print the area.",
    "drop": "Delete a stored table and its links.",
}
_ARGUMENTS = {
    "import": ["name", "files"],
    "tables": ["names"],
    "link": ["left", "right"],
    "objects": ["objects", "detections"],
    "footprint": ["name"],
    "drop": ["name"],
}
_DESCRIBERS = ("tables", "footprint")
"""What these say is their result, and goes to standard output."""


def _run(name: str, /, quiet: bool = False, **options: Any) -> None:
    arguments = [options.pop(argument) for argument in _ARGUMENTS[name]]
    settings = Settings.of(name, options)
    with progress.bars(not quiet) as bars:
        _, summary = commands.on_database(settings, arguments, bars)
    if name in _DESCRIBERS:
        click.echo(summary.text)
    elif not quiet:
        click.echo(summary.text, err=True)


def command(name: str) -> click.Command:
    arguments = [
        click.Argument(
            [argument], nargs=-1 if argument in ("files", "names") else 1, required=argument != "names"
        )
        for argument in _ARGUMENTS[name]
    ]
    params = [*arguments, *click_options(name)]
    if name != "tables":
        params.append(quiet_option())
    return Command(name, callback=partial(_run, name), params=params, help=_HELP[name])
