"""What the driver asks of every operation. Its tasks get only the `Stages` that it puts in its plan."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Protocol

from skyjoin.engine.budget import Budget
from skyjoin.engine.job import Job
from skyjoin.engine.output import choosing
from skyjoin.engine.plan import Output, Plan, Side
from skyjoin.engine.planning.planner import Planned
from skyjoin.engine.runner import Runner
from skyjoin.engine.shuffle.messaging import SIDE_KINDS, Message
from skyjoin.geometry.choice import Position
from skyjoin.io.sinks import destination, pictures
from skyjoin.io.sinks.contract import Sink
from skyjoin.io.sinks.memory import TableSink
from skyjoin.io.sources.source import Source, Split
from skyjoin.settings import Settings


class Observer(Protocol):
    """Makes something beside the result, from what the tasks report."""

    def take(self, message: Message) -> None: ...

    def finish(self, counts: Mapping[str, int]) -> None: ...


class Operation(ABC):
    def __init__(self, settings: Settings, input_count: int) -> None:
        """A subclass checks here all that it can without opening an input."""
        self.settings = settings

    @abstractmethod
    def plan(self, sources: Sequence[Source], budget: Budget, delimiter: str | None) -> Plan:
        """What is wanted, before any choice of how. There is one source if both sides read the same."""

    @abstractmethod
    def prepare(self, job: Job, splits: list[Split], runner: Runner, explaining: bool) -> Planned:
        """Choose the steps. `explaining` spares the passes over the input that have no bearing on them."""

    @abstractmethod
    def facts(self, plan: Plan, counts: Mapping[str, int]) -> list[str]:
        """What the summary says of the result."""

    def sink(self, streams: bool) -> Sink:
        """With no output named, the result goes to standard output if `streams`, and else to the caller."""
        output = self.settings.output
        if self.settings.plot:
            pictures.format_of(self.settings.plot)
        return destination.sink_for(output, self.settings.format) if output or streams else TableSink()

    def found_nothing(self, counts: Mapping[str, int]) -> bool:
        return False

    def observer(self, job: Job) -> Observer | None:
        return None

    def sides_shown(self, plan: Plan) -> Sequence[Side]:
        return plan.sides

    def label(self, side: int) -> str:
        return SIDE_KINDS[side]

    def notes(self, side: int) -> list[str]:
        """What the summary says of an input, after its position."""
        return []

    def findings(self, plan: Plan) -> list[tuple[str, str]]:
        """The summary's last lines, each with a label."""
        return []

    def kind_of(self, plan: Plan) -> str:
        return "tiled" if plan.broadcast is None else "broadcast"


def sides_of(
    settings: Settings, sources: Sequence[Source], positions: Sequence[Position], output: Output
) -> tuple[Side, ...]:
    """Of an operation whose inputs have numbered options. Its two sides may be one source."""
    numbers = [min(side, len(sources) - 1) for side in range(len(positions))]
    return tuple(
        Side(
            number,
            positions[side],
            choosing.carried(sources[number], side, output),
            getattr(settings, f"where{side + 1}"),
            f"--where{side + 1}",
        )
        for side, number in enumerate(numbers)
    )
