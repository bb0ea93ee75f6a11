"""What every command that gives a table or a map answers: its plan, its sink, and what its summary says."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import partial

import msgspec

from skyjoin.bounds.regions import Region
from skyjoin.driver import Runnable, Session
from skyjoin.engine.budget import Budget
from skyjoin.engine.plan import Plan, Side
from skyjoin.engine.shuffle.messaging import SIDE_KINDS
from skyjoin.geometry.choice import Position
from skyjoin.geometry.sky import footprints
from skyjoin.io.sinks import destination, pictures
from skyjoin.io.sinks.contract import Sink
from skyjoin.io.sinks.memory import TableSink
from skyjoin.io.sources.source import Source
from skyjoin.operations import provenance, reading_options, skipping
from skyjoin.operations.inputs import outlines_of, region_files, regions_of
from skyjoin.results import choosing, credible_levels
from skyjoin.results.output import Output
from skyjoin.settings import Settings


class Operation(Runnable):
    def __init__(self, settings: Settings, input_count: int) -> None:
        """A subclass checks here all that it can without opening an input."""
        self.settings, self.rejects = settings, settings.rejects

    def opened(self, inputs: Sequence[object], session: Session) -> Plan:
        settings = self.settings
        destination.check_writable(settings.rejects, "--rejects")
        destination.check_writable(settings.plot, "--plot")
        regions = regions_of(settings)
        outlines = outlines_of(settings, inputs, session.space, regions)
        sources = [outline.source for outline in outlines]
        reading_options.refuse_unused(settings, inputs, sources)
        outputs = [settings.output, settings.rejects, settings.plot]
        destination.refuse_overwriting(outputs, sources, region_files(settings))
        plan_for = partial(self.plan_in, regions, budget=session.budget)
        # The file of rejects and a plot speak of all the input.
        reads_all = bool(settings.rejects or settings.plot)
        plan = skipping.planned(outlines, plan_for, session.space.scratch, reads_all)
        return provenance.recorded(plan, settings, inputs)

    def plan_in(self, regions: Sequence[Region | None], sources: Sequence[Source], budget: Budget) -> Plan:
        """The `plan`, with the region that `--in` keeps of each side."""
        plan = credible_levels.with_positions(self.plan(sources, budget))
        sides = zip(plan.sides, regions, strict=False)
        return plan.but(sides=tuple(msgspec.structs.replace(side, region=own) for side, own in sides))

    @abstractmethod
    def plan(self, sources: Sequence[Source], budget: Budget) -> Plan:
        """What is wanted, before any choice of how. There is one source if both sides read the same."""

    @abstractmethod
    def facts(self, plan: Plan, counts: Mapping[str, int]) -> list[str]:
        """What the summary says of the result."""

    def sink(self, prints: bool) -> Sink:
        """With no output named, the result goes to standard output if it `prints`, and else to the caller."""
        output = self.settings.output
        if self.settings.plot:
            pictures.format_of(self.settings.plot)
        return destination.sink_for(output, self.settings.format) if output or prints else TableSink()

    def found_nothing(self, counts: Mapping[str, int]) -> bool:
        return False

    def sides_shown(self, plan: Plan) -> Sequence[Side]:
        return plan.sides

    def label(self, side: int) -> str:
        return SIDE_KINDS[side]

    def notes(self, side: int) -> list[str]:
        """What the summary says of an input, after its position."""
        return []

    def hints(self, plan: Plan, counts: Mapping[str, int]) -> list[str]:
        """What the result suggests that the user meant to ask."""
        return []

    def findings(self, plan: Plan) -> list[tuple[str, str]]:
        """The summary's last lines, each with a label."""
        return []

    def warnings(self) -> list[str]:
        """What may be a mistake, and concerns none of the plan's sides."""
        return []

    def details(self, plan: Plan) -> list[tuple[str, str]]:
        """What `--explain` says before the plan, each line with a label."""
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
            growth=footprints.growth_of(sources[number], positions[side]),
        )
        for side, number in enumerate(numbers)
    )
