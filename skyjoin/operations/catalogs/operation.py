"""Planning `xmatch` of three or more inputs."""

from collections.abc import Mapping, Sequence

from joiner.pairs import LEFT, RIGHT
from skyjoin.engine.budget import Budget
from skyjoin.engine.job import Job
from skyjoin.engine.plan import Plan
from skyjoin.engine.planning.planner import Planned
from skyjoin.engine.runner import Runner
from skyjoin.engine.shuffle.messaging import SIDE_KINDS
from skyjoin.geometry.sky.columns import SkyColumns
from skyjoin.io.sources.source import Source, Split
from skyjoin.operations.catalogs import gathering, options, planning
from skyjoin.operations.catalogs.criterion import EachCatalog
from skyjoin.operations.catalogs.matches import CatalogMatch, Matches
from skyjoin.operations.catalogs.stages import Catalogs
from skyjoin.operations.contract import Operation, sides_of
from skyjoin.operations.match.matching import Matching
from skyjoin.operations.positions import positions_and_criterion
from skyjoin.results import choosing
from skyjoin.results.columns import ADDED, OutputColumn
from skyjoin.settings import DIGITS, Settings
from skyjoin.wording import count_of


class MatchCatalogs(Operation):
    def __init__(self, settings: Settings, input_count: int) -> None:
        super().__init__(settings, input_count)
        options.check(settings)
        # The gathering tells which rows lack a partner, so each match need only find its pairs.
        self._mode = Matching(settings.find, 1, "inner", False)

    def plan(self, sources: Sequence[Source], budget: Budget) -> Plan:
        settings, search = self.settings, self._mode.search(self.settings.index)
        matches, catalog_positions, criteria = [], [], []
        for side, own in enumerate(options.of_each_catalog(settings, sources), RIGHT):
            pair, digits = [sources[LEFT], sources[side]], DIGITS[LEFT] + DIGITS[side]
            with options.named_in_errors(settings, side):
                (left, right), criterion = positions_and_criterion(own, pair, digits, True, search)
            matches.append(CatalogMatch(self._mode, left))
            catalog_positions.append(right)
            criteria.append(criterion)
        # If any match takes only points, another shape in the first input is malformed.
        readings = [match.first_position for match in matches]
        first = next(
            (one for one in readings if isinstance(one, SkyColumns) and one.points_only), readings[0]
        )
        positions, each_catalog = [first, *catalog_positions], EachCatalog(tuple(criteria))

        first_columns = choosing.of_side(settings, sources[LEFT], LEFT, settings.suffixes[LEFT])
        output = choosing.output_of(settings, self._columns(sources, each_catalog), first_columns)
        output = choosing.with_points(settings, output, sources, positions, LEFT)
        output = choosing.with_left_fields(output, sources[LEFT])
        return Plan(
            Catalogs(tuple(matches), keeps_unmatched=settings.how == "left"),
            (),
            tuple(sources),
            sides_of(settings, sources, positions, output),
            budget.for_inputs([source.memory_bytes for source in sources]),
            output,
            each_catalog,
            reason="Each catalog is matched to the first input alone. Then each row gathers its partners.",
        )

    def _columns(self, sources: Sequence[Source], criterion: EachCatalog) -> list[OutputColumn]:
        """Each input's columns, and after a later catalog's, those that its match adds."""
        suffixes = self.settings.suffixes
        of_sides = [
            choosing.of_side(self.settings, source, side, suffixes[side])
            for side, source in enumerate(sources)
        ]
        taken = {column.name for own in of_sides for column in own}
        columns = list(of_sides[LEFT])
        for side in range(RIGHT, len(sources)):
            columns += of_sides[side]
            for added in criterion.of_catalog(side).added_columns():
                name = added._replace(name=added.name + suffixes[side]).beside(taken, suffixes[side]).name
                columns.append(
                    OutputColumn(name, ADDED, gathering.field_of(side, added.field), added.unit, added.kind)
                )
        choosing.refuse_repeats(columns, "Choose other --suffixes.")
        return columns

    def prepare(self, job: Job, splits: list[Split], runner: Runner, explaining: bool) -> Planned:
        return planning.planned(job, splits, runner, self.settings.tile_rows)

    def label(self, side: int) -> str:
        return f"{('first', 'second')[side] if side < 2 else SIDE_KINDS[side]} "

    def details(self, plan: Plan) -> list[tuple[str, str]]:
        assert isinstance(plan.operation, Matches)
        return [
            ("match", f"{plan.sources[side].name}: {' → '.join(match.steps)}. {match.reason}")
            for side, match in enumerate(plan.operation.matches, RIGHT)
        ]

    def kind_of(self, plan: Plan) -> str:
        return f"{len(plan.sides) - 1} matches in one job"

    def facts(self, plan: Plan, counts: Mapping[str, int]) -> list[str]:
        pairs = [
            f"{count_of(count, 'pair')} with {source.name}"
            for count, source in zip(self._pair_counts(counts), plan.sources[1:], strict=False)
        ]
        return [
            *pairs,
            f"{count_of(counts.get('complete', 0), 'row')} with a partner in every catalog",
            f"{count_of(counts.get('written', 0), 'row')} written",
        ]

    def found_nothing(self, counts: Mapping[str, int]) -> bool:
        return not all(self._pair_counts(counts))

    def _pair_counts(self, counts: Mapping[str, int]) -> list[int]:
        return [counts.get(f"{kind}_pairs", 0) for kind in SIDE_KINDS[RIGHT : len(self.settings.inputs)]]
