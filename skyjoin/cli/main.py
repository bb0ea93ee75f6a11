"""The `skyjoin` command: its subcommands, and how failures become messages and exit codes."""

import gc
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

import click

from skyjoin.errors import SkyjoinError, UsageError
from skyjoin.operations.registry import OPERATIONS
from skyjoin.runners import startup
from skyjoin.version import __version__

# Each module has `command(name)`, and is imported only when one of its commands is wanted.
_MODULES = {
    **dict.fromkeys(OPERATIONS, "joins"),
    "info": "info",
    "import": "store",
    "tables": "store",
    "link": "store",
    "objects": "store",
    "footprint": "store",
    "drop": "store",
    "query": "query",
    "emr-steps": "emr_steps",
    "rerun": "rerun",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if "://" in cmd_name:
            # Click's own message would quote the URL's secrets.
            ctx.fail("Name a command before the URL, as in: skyjoin info URL")
        if cmd_name not in _MODULES:
            return None
        found: click.Command = import_module(f"skyjoin.cli.{_MODULES[cmd_name]}").command(cmd_name)
        return found


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(__version__)
def skyjoin() -> None:
    """Join tables by position: catalogs on the sky, and shapes on a plane."""


def run(args: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit code."""
    try:
        skyjoin.main(args, prog_name="skyjoin")
    except SkyjoinError as error:
        from skyjoin.io.storage import printable_text

        # A message may quote a misplaced argument.
        click.echo(f"skyjoin: {printable_text(str(error))}", err=True)
        return 2 if isinstance(error, UsageError) else 1
    except SystemExit as stop:
        return int(stop.code or 0)


def _terminate(number: int, frame: object) -> NoReturn:
    """Unwind, so that temporary files are removed and a job on a cluster is stopped."""
    signal.signal(number, signal.SIG_IGN)
    sys.exit(128 + number)


def main(args: Sequence[str] | None = None) -> NoReturn:
    startup.as_command_line()
    signal.signal(signal.SIGTERM, _terminate)
    # Under nohup, a run goes on when its terminal does not.
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, _terminate)
    status = run(args)
    # Spares the interpreter a last search of all the libraries for garbage.
    gc.freeze()
    sys.exit(status)
