"""Running one failed task again, in the foreground."""

from pathlib import Path

import click

from skyjoin.cli.help import Command
from skyjoin.io.storage.temporary import private_folder
from skyjoin.runners.embedded import tasks


@click.command("rerun", cls=Command)
@click.argument("task", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--pdb", "debug", is_flag=True, help="Open the debugger where the task fails.")
def rerun(task: Path, debug: bool) -> None:
    """Run one failed task again, as its error message names it."""
    failed = tasks.saved(task)
    # The task's files are moved from its scratch folder, which must therefore be on the same disk.
    with private_folder(failed.folder.parent, "skyjoin-") as scratch:
        try:
            failed.run(tasks.job_in(failed.folder, scratch))
        except Exception:
            if debug:
                import pdb

                pdb.post_mortem()
            raise
    click.echo(
        f"Task {failed.number} of the {failed.step} stage is done. Run the first command again to resume.",
        err=True,
    )


def command(name: str) -> click.Command:
    return rerun
