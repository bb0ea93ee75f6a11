"""Planning `group`: a self-join in tiles, whose identities are row numbers."""

from collections.abc import Mapping, Sequence

from joiner.pairs import LEFT
from skyjoin.criteria import registry
from skyjoin.criteria.contract import Search
from skyjoin.engine.budget import Budget
from skyjoin.engine.job import Job
from skyjoin.engine.plan import Plan, Side
from skyjoin.engine.planning import planner
from skyjoin.engine.planning.planner import Planned
from skyjoin.engine.runner import Runner
from skyjoin.errors import UsageError
from skyjoin.geometry.sky import footprints
from skyjoin.io.sources.source import Source, Split
from skyjoin.operations.contract import Operation
from skyjoin.operations.group.stages import Grouping
from skyjoin.operations.positions import positions_and_criterion
from skyjoin.results import choosing
from skyjoin.results.columns import ADDED, OutputColumn
from skyjoin.settings import Settings
from skyjoin.wording import count_of


class Group(Operation):
    def __init__(self, settings: Settings, input_count: int) -> None:
        super().__init__(settings, input_count)
        if (settings.radius is None) == (settings.distance is None):
            raise UsageError(
                "Give either --radius, to group on the sky, or --distance, to group on the plane."
            )
        self._on_sky = settings.radius is not None
        registry.criterion_class(settings, self._on_sky, has_shapes=True)

    def plan(self, sources: Sequence[Source], budget: Budget) -> Plan:
        settings, [source], digits = self.settings, sources, ["", ""]
        search = Search(index=settings.index, only_connects=True)
        (position, _), criterion = positions_and_criterion(
            settings, [source] * 2, digits, self._on_sky, search
        )
        columns = choosing.of_side(settings, source, LEFT)
        columns += [OutputColumn(name, ADDED, name, kind="integer") for name in ("group_id", "group_size")]
        choosing.refuse_repeats(columns, "Rename the input's column.")
        output = choosing.output_of(settings, columns)
        output = choosing.with_points(settings, output, [source], [position], LEFT)
        carried, growth = choosing.carried(source, LEFT, output), footprints.growth_of(source, position)
        sides = Side(0, position, carried, growth=growth), Side(0, position)
        steps = ("tile", "connect", "merge", "label")
        reason = "--tile-rows asks for tiles." if settings.tile_rows else "Groups are always found in tiles."
        grouping = Grouping(settings.keep == "first")
        return Plan(grouping, steps, (source,), sides, budget, output, criterion, reason=reason)

    def prepare(self, job: Job, splits: list[Split], runner: Runner, explaining: bool) -> Planned:
        return Planned(planner.tiled(job, splits, runner, self.settings.tile_rows), splits)

    def facts(self, plan: Plan, counts: Mapping[str, int]) -> list[str]:
        several = counts.get("groups_of_several", 0)
        facts = [count_of(counts.get("groups", 0), "group")]
        if several:
            facts.append(f"{several:,} of several rows")
        return [*facts, f"{count_of(counts.get('written', 0), 'row')} written"]

    def sides_shown(self, plan: Plan) -> Sequence[Side]:
        return plan.sides[:1]
