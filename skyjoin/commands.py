"""What the command line and the Python API both do with settings and inputs."""

from collections.abc import Sequence
from functools import partial

from skyjoin.engine.runner import Progress
from skyjoin.errors import UsageError
from skyjoin.io.sinks import destination
from skyjoin.operations import delivery, driver, explanation
from skyjoin.operations.driver import Outcome
from skyjoin.settings import Settings


def execute(
    settings: Settings, inputs: Sequence[object], progress: Progress | None, streams: bool
) -> Outcome:
    """With no output named, the result goes to standard output if `streams`, and is returned otherwise."""
    if settings.plot:
        from skyjoin.operations.match import plot

        plot.format_of(settings.plot)
    if settings.command == "density":
        from skyjoin.io.sinks import maps

        if settings.output:
            maps.writer_for(settings.output)
            destination.check_writable(settings.output, "-o")
        elif streams:
            raise UsageError("Name the map's file with -o: .fits, .npy or .png.")
        return driver.run(settings, inputs, None, partial(delivery.to_map, settings), progress)
    if not (settings.output or streams):
        return driver.run(settings, inputs, None, partial(delivery.to_table, settings), progress)
    target = destination.destination_of(settings.output, settings.format)
    return driver.run(settings, inputs, target, partial(delivery.to_destination, settings, target), progress)


def explain(settings: Settings, inputs: Sequence[object]) -> str:
    return explanation.explain(driver.run(settings, inputs, None, lambda run: None, explaining=True).plan)


def summary(outcome: Outcome) -> str:
    return explanation.summarize(outcome.plan, outcome.counts, outcome.seconds)
