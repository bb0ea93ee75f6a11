"""Progress bars on standard error, one for each step."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import rich.progress


class Progress:
    """What a runner tells of its steps. This one shows nothing."""

    def start(self, step: str, tasks: int | None) -> None:
        pass

    def advance(self) -> None:
        pass


class _Bars(Progress):
    def __init__(self, display: "rich.progress.Progress") -> None:
        self._display = display

    def start(self, step: str, tasks: int | None) -> None:
        # Drawing takes a thread, which must not start before the workers are forked.
        self._display.start()
        self._bar = self._display.add_task(step, total=tasks, visible=tasks != 0)

    def advance(self) -> None:
        self._display.advance(self._bar)


@contextmanager
def bars(wanted: bool) -> Iterator[Progress]:
    """They are drawn only on a terminal or in a notebook, and are wiped at the end."""
    if not wanted or not (sys.stderr.isatty() or "ipykernel" in sys.modules):
        yield Progress()
        return
    from rich import console, progress

    columns = (
        progress.TextColumn("{task.description:9}"),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
    )
    display = progress.Progress(
        *columns, console=console.Console(stderr=True), transient=True, redirect_stdout=False
    )
    try:
        yield _Bars(display)
    finally:
        if display.live.is_started:
            display.stop()
