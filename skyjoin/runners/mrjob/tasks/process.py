"""A task's own process, started with mrjob's arguments. It leaves mrjob unloaded, which halves its start."""

import argparse
import os
import sys
from pathlib import Path

from skyjoin.runners import startup
from skyjoin.runners.mrjob.tasks.lines import BUFFER_BYTES
from skyjoin.runners.mrjob.tasks.task import Container, StreamingTask


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--step-num", type=int, required=True)
    parser.add_argument("--mapper", action="store_true")
    parser.add_argument("--reducer", action="store_true")
    given = parser.parse_args()
    startup.without_pandas()
    startup.keep_freed_memory()
    startup.keep_task_alive()
    with (
        open(sys.stdin.fileno(), "rb", BUFFER_BYTES, closefd=False) as stdin,
        open(os.dup(sys.stdout.fileno()), "wb") as stdout,
    ):
        # What a library or a user's function prints goes to the log, and not among the messages.
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        container = Container(Path.cwd(), os.environ, stdin, stdout, sys.stderr.buffer)
        StreamingTask(container, given.step_num + given.reducer).run()
