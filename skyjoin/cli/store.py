"""The commands that make and describe stored tables: import, tables, link, objects, footprint and drop."""

from functools import partial
from importlib import import_module
from typing import Any

import click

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
_WRITERS = {"import": "import_table", "link": "link", "objects": "make_objects", "drop": "drop"}


def _run(name: str, /, quiet: bool = False, **options: Any) -> None:
    arguments = [options.pop(argument) for argument in _ARGUMENTS[name]]
    settings = Settings.of(name, options)
    # Imported here, so that the list of commands comes quickly.
    module = import_module(f"skyjoin.store.{'footprint' if name == 'footprint' else 'commands'}")
    with progress.bars(not quiet) as bars:
        if name == "tables":
            lines = list(module.listing(settings, *arguments))
        elif name == "footprint":
            lines = [str(module.footprint(settings, bars, *arguments))]
        else:
            lines = getattr(module, _WRITERS[name])(settings, bars, *arguments)
    if not (quiet and name in _WRITERS):
        click.echo("\n".join(lines), err=name in _WRITERS)


def command(name: str) -> click.Command:
    arguments = [
        click.Argument(
            [argument], nargs=-1 if argument in ("files", "names") else 1, required=argument != "names"
        )
        for argument in _ARGUMENTS[name]
    ]
    params = [*arguments, *[quiet_option()] * (name != "tables"), *click_options(name)]
    return Command(name, callback=partial(_run, name), params=params, help=_HELP[name])
