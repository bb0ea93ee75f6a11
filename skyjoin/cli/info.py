"""The command that describes an input."""

from typing import Any

import click

from skyjoin import commands
from skyjoin.cli.help import Command
from skyjoin.cli.options import click_options
from skyjoin.settings import Settings

_HELP = """Describe an input: its format, rows, columns, position and first rows.

Only its metadata and its first block are read."""


def _run(input: str, **options: Any) -> None:
    click.echo(commands.describe(Settings.of("info", options), input))


def command(name: str) -> click.Command:
    return Command(name, callback=_run, params=[click.Argument(["input"]), *click_options(name)], help=_HELP)
