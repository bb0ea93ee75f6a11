"""Planning `xmatch` and `join`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from joiner.pairs import LEFT, RIGHT
from skyjoin.criteria import registry
from skyjoin.criteria.contract import AddedColumn, Criterion
from skyjoin.driver import Observer
from skyjoin.engine.budget import Budget
from skyjoin.engine.job import Job
from skyjoin.engine.plan import Plan
from skyjoin.engine.planning.planner import Planned
from skyjoin.engine.runner import Runner
from skyjoin.engine.shuffle.messaging import PAIR_KINDS
from skyjoin.errors import UsageError
from skyjoin.io.sources.source import Source, Split
from skyjoin.operations.contract import Operation, sides_of
from skyjoin.operations.match import plans
from skyjoin.operations.match.matching import Matching
from skyjoin.operations.match.stored import plan as stored_plan
from skyjoin.operations.positions import positions_and_criterion
from skyjoin.results import choosing
from skyjoin.results.columns import ADDED, OutputColumn
from skyjoin.results.description import FILTERED_OUT, Description
from skyjoin.settings import Settings
from skyjoin.wording import count_of

_ROWS_PLOTTED_BYTES = 16_000_000


def _filters_by_both_sides(plan: Plan) -> bool:
    assert isinstance(plan.output, Description)
    filtering = plan.output.aggregation or plan.output
    names = filtering.where.inputs if filtering.where else ()
    return {column.origin for column in filtering.inputs if column.name in names} >= set(PAIR_KINDS)


class Match(Operation):
    def __init__(self, settings: Settings, input_count: int) -> None:
        super().__init__(settings, input_count)
        if settings.neighbors and not settings.find.startswith("nearest"):
            raise UsageError("--neighbors needs --find nearest or nearest-right.")
        keeps_ties = settings.ties == "all"
        if keeps_ties and not settings.find.startswith("nearest"):
            raise UsageError("--ties all needs --find nearest or nearest-right.")
        self._mode = Matching(
            settings.find, settings.neighbors or 1, settings.how, input_count == 1, keeps_ties=keeps_ties
        )
        self._on_sky = settings.command == "xmatch"
        registry.criterion_class(settings, self._on_sky, has_shapes=True)

    def plan(self, sources: Sequence[Source], budget: Budget) -> Plan:
        settings, own, sizes = self.settings, [sources[0], sources[-1]], [one.memory_bytes for one in sources]
        mode, search = self._mode, self._mode.search(settings.index)
        positions, criterion = positions_and_criterion(settings, own, "12", self._on_sky, search)
        columns = self._columns(own, criterion)
        left = (
            choosing.of_side(settings, own[LEFT], LEFT, settings.suffixes[LEFT])
            if mode.writes_pairs
            else None
        )
        output = choosing.output_of(settings, columns, left)
        output = choosing.with_points(
            settings, output, own, positions, RIGHT if mode.how == "right-only" else LEFT
        )
        output = choosing.with_left_fields(output, own[LEFT])
        sides = sides_of(settings, sources, positions, output)
        share = min(1.0, _ROWS_PLOTTED_BYTES / (max(sizes) + 1)) if settings.plot else 0.0
        mode = replace(self._mode, plot_share=share)
        return Plan(mode, (), tuple(sources), sides, budget.for_inputs(sizes), output, criterion)

    def _columns(self, sides: Sequence[Source], criterion: Criterion) -> list[OutputColumn]:
        if not self._mode.writes_pairs:
            side = RIGHT if self._mode.keeps_unmatched(RIGHT) else LEFT
            return choosing.of_side(self.settings, sides[side], side)
        left, right = map(
            partial(choosing.of_side, self.settings), sides, (LEFT, RIGHT), self.settings.suffixes
        )
        wanted = criterion.added_columns()
        if self.settings.neighbors:
            wanted = [*wanted, AddedColumn("rank", "rank", kind="integer")]
        taken = {column.name for column in left + right}
        renamed = (column.beside(taken, self.settings.suffixes[RIGHT]) for column in wanted)
        added = [OutputColumn(one.name, ADDED, one.field, one.unit, one.kind) for one in renamed]
        choosing.refuse_repeats(columns := left + right + added, "Choose other --suffixes.")
        return columns

    def prepare(self, job: Job, splits: list[Split], runner: Runner, explaining: bool) -> Planned:
        tile_rows = self.settings.tile_rows
        # A stored table's cells have the size of its import, so tiles of a given size are made anew.
        in_cells = None if tile_rows else stored_plan.planned(job, splits, runner)
        chosen, own_splits = in_cells or (plans.cheapest(job, splits, runner, tile_rows), splits)
        if (small := chosen.plan.broadcast) is not None:
            # Its splits have little to do, and so even out the workers' ends.
            own_splits = sorted(splits, key=lambda split: split.source == chosen.plan.sides[small].source)
        return Planned(chosen, own_splits)

    def observer(self, job: Job) -> Observer | None:
        if not self.settings.plot:
            return None
        from skyjoin.operations.match.plot.picture import Picture

        return Picture(job, self.settings.plot)

    def facts(self, plan: Plan, counts: Mapping[str, int]) -> list[str]:
        written = f"{count_of(counts.get('written', 0), 'row')} written"
        if self._mode.wants_any_partner:
            return [written]
        facts = [count_of(counts.get("pairs", 0), "pair")]
        if self._mode.allows_several:
            facts.append(f"{count_of(counts.get('several', 0), 'left row')} with several matches")
        return [*facts, written]

    def hints(self, plan: Plan, counts: Mapping[str, int]) -> list[str]:
        removed = counts.get(FILTERED_OUT, 0)
        if not removed or self._mode.find == "all" or not _filters_by_both_sides(plan):
            return []
        return [
            f"--where removed {count_of(removed, 'pair')} that --find {self._mode.find} had chosen. "
            "To choose among the pairs that meet the condition, give it to --match-if."
        ]

    def found_nothing(self, counts: Mapping[str, int]) -> bool:
        return not counts.get("pairs")

    def kind_of(self, plan: Plan) -> str:
        return "stored" if "stored" in plan.steps else super().kind_of(plan)
