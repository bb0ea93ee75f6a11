"""Planning `associate`: a census of the other catalogs, a pass that learns any priors, then the match."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import msgspec
import numpy as np
import pyarrow as pa

from joiner.pairs import LEFT
from skyjoin.criteria.contract import Search
from skyjoin.criteria.sky import motion
from skyjoin.criteria.sky.base import Separation
from skyjoin.driver import Observer
from skyjoin.engine.budget import Budget
from skyjoin.engine.job import Job
from skyjoin.engine.plan import Plan
from skyjoin.engine.planning import planner
from skyjoin.engine.planning.planner import Planned
from skyjoin.engine.runner import Runner
from skyjoin.errors import InputError, UsageError
from skyjoin.geometry.rows import Rows
from skyjoin.io.sources.source import Source, Split
from skyjoin.operations.associate import census, densities, drift, lessons, priors
from skyjoin.operations.associate.calibration import Calibration
from skyjoin.operations.associate.criterion import Nearby
from skyjoin.operations.associate.histograms import Histogram
from skyjoin.operations.associate.priors import Prior
from skyjoin.operations.associate.stages import Weighing
from skyjoin.operations.contract import Operation, sides_of
from skyjoin.operations.positions import positions_of
from skyjoin.results import choosing
from skyjoin.results.columns import ADDED, OutputColumn
from skyjoin.settings import DIGITS, Settings, flag_of
from skyjoin.wording import count_of

Counted = Mapping[tuple[int, int], Histogram]


class Associate(Operation):
    def __init__(self, settings: Settings, input_count: int) -> None:
        super().__init__(settings, input_count)
        _check(settings, input_count)
        self._digits = DIGITS[:input_count]
        completeness = (1.0, *settings.completeness * ((input_count - 1) // len(settings.completeness)))
        control_deg = motion.shift_deg(settings.control, "--control")
        if settings.control is not None and control_deg <= Separation.of(settings).limit_deg:
            raise UsageError(
                "--control must be larger than --radius, or the shifted rows keep their partners."
            )
        self._weighing = Weighing(
            completeness, settings.find == "best", settings.min_probability, control_deg
        )
        self._notes: dict[tuple[int, int], str] = {}
        self._calibration: Calibration | None = None

    def plan(self, sources: Sequence[Source], budget: Budget) -> Plan:
        settings, own = (
            self.settings,
            [sources[min(side, len(sources) - 1)] for side in range(len(self._digits))],
        )
        positions = positions_of(settings, own, self._digits, on_sky=True)
        criterion = Nearby.of(settings, own, self._digits, Search(index=settings.index))
        suffixes = settings.suffixes or [f"_{digit}" for digit in self._digits]
        columns = [
            one
            for side, source in enumerate(own)
            for one in choosing.of_side(settings, source, side, suffixes[side])
        ]
        _, name, unit, _ = criterion.separation
        columns += [
            OutputColumn(name.replace("sep", f"sep{n}"), ADDED, f"sep{n}", unit) for n in self._digits[1:]
        ]
        columns += [
            OutputColumn(name, ADDED, name, kind="integer" if name == "rank" else "double")
            for name in ("p_any", "p_i", "rank")
        ]
        choosing.refuse_repeats(columns, "Choose other --suffixes.")
        output = choosing.with_points(settings, choosing.output_of(settings, columns), own, positions, 0)
        sides, reason = (
            sides_of(settings, sources, positions, output),
            "Counterparts are always found in tiles.",
        )
        return Plan(
            self._weighing, ("tile", "weigh"), tuple(sources), sides, budget, output, criterion, reason=reason
        )

    def prepare(self, job: Job, splits: list[Split], runner: Runner, explaining: bool) -> Planned:
        criterion = job.criterion_as(Nearby)
        if criterion.drifts(LEFT) and not explaining:
            drift_deg = drift.of_primary_deg(_bare(job), splits, runner)
            job = job.but(criterion=replace(criterion, primary_drift_deg=drift_deg))
        job = planner.tiled(job, splits, runner, self.settings.tile_rows)
        layout = job.plan.layout
        assert layout
        # Every partner of a row must reach one task, which reads a tile in parts if it is too large.
        job = job.but(layout=msgspec.structs.replace(layout, grids=((1, 1),) * len(layout.grids)))
        if not explaining:
            areas = [self._area_deg2(job, side) for side in range(len(self._digits))]
            counted = census.count_rows(_bare(job), splits, runner, tuple(area is None for area in areas))
            job = self._with_densities(job, counted, areas)
            if any(side.prior for side in self.settings.inputs):
                learnt = self._learnt(job, splits, runner, counted)
                job = job.but(operation=replace(job.operation(Weighing), priors=learnt))
        return Planned(job, splits)

    def _area_deg2(self, job: Job, side: int) -> float | None:
        """The parts of a catalog may each give their own area or that of the whole, so neither is taken."""
        parts = job.source_of(side).parts
        return self.settings.inputs[side].area or (parts[0].area_deg2 if len(parts) == 1 else None)

    def _with_densities(self, job: Job, counted: Counted, areas: Sequence[float | None]) -> Job:
        rows, maps = [0], []
        for side, area_deg2 in list(enumerate(areas))[1:]:
            pixels = counted.get((side, census.PIXELS))
            rows.append(int(pixels.counts.sum()) if pixels else 0)
            if pixels and not area_deg2:
                order, starts, found = densities.local(pixels)
                width_arcmin = np.degrees(np.sqrt(densities.pixel_steradians(order))) * 60
                self._notes[side, census.PIXELS] = f"local densities, in pixels of {width_arcmin:.3g} arcmin"
            else:
                starts, found = (
                    np.zeros(1, np.int64),
                    np.array([rows[-1] + 1]) / np.radians(1) ** 2 / (area_deg2 or 1),
                )
                self._notes[side, census.PIXELS] = (
                    f"area {area_deg2:g} square degrees" if area_deg2 else "empty"
                )
            maps.append(
                pa.record_batch(
                    {"side": np.full(len(starts), side, np.int8), "start": starts, "density": found}
                )
            )
        plan = job.plan.but(operation=replace(self._weighing, rows=tuple(rows)))
        return Job(plan, job.scratch, Rows.joined(maps))

    def _learnt(
        self, job: Job, splits: Sequence[Split], runner: Runner, counted: Counted
    ) -> tuple[tuple[Prior, ...], ...]:
        criterion = job.criterion_as(Nearby)
        learning = _bare(job).but(
            steps=("tile", "learn"), operation=replace(job.operation(Weighing), control_deg=0.0)
        )
        sample, counts = lessons.Sample(), Counter[str]()
        for message in runner.run(learning, splits):
            if message.kind == lessons.KIND:
                sample.add(message.batch)
            elif message.kind == "secure":
                for entry in message.batch.to_pylist():
                    counts[entry["name"]] += entry["count"]
        fields = {}
        for side, names in enumerate(criterion.priors):
            for place, name in enumerate(names):
                matches = counts[lessons.value_column(side, place)]
                if matches < priors.LEAST_SECURE:
                    raise InputError(
                        f"--prior{side + 1} {name}: a prior needs at least {priors.LEAST_SECURE} secure "
                        f"matches with a value, and {job.source_of(side).name} has {matches}. Check the "
                        "errors, or leave the prior out."
                    )
                self._notes[side, place] = f"prior on {name}, with {matches:,} secure matches"
                fields[side, place] = counted[side, place]
        lone_share = 1 - counts["partnered"] / counts["rows"]
        learnt = priors.learnt(sample.whole(), fields, self._weighing.completeness[1:], lone_share)
        return tuple(
            tuple(learnt[side, place] for place in range(len(names)))
            for side, names in enumerate(criterion.priors)
        )

    def observer(self, job: Job) -> Observer:
        self._calibration = Calibration(job, self.settings.plot)
        return self._calibration

    def label(self, side: int) -> str:
        return ("first", "second")[side] if side < 2 else super().label(side)

    def notes(self, side: int) -> list[str]:
        return [note for (own, _), note in self._notes.items() if own == side]

    def facts(self, plan: Plan, counts: Mapping[str, int]) -> list[str]:
        return [
            count_of(counts.get("candidates", 0), "candidate"),
            f"{count_of(counts.get('likely', 0), 'primary row')} with p_any > 0.5",
            f"{count_of(counts.get('written', 0), 'row')} written",
        ]

    def findings(self, plan: Plan) -> list[tuple[str, str]]:
        return [("cut", line) for line in self._calibration.lines()] if self._calibration else []

    def found_nothing(self, counts: Mapping[str, int]) -> bool:
        return not counts.get("candidates")


def _bare(job: Job) -> Job:
    """For a pass that writes no rows."""
    return job.but(sides=tuple(msgspec.structs.replace(side, carried=()) for side in job.plan.sides))


def _check(settings: Settings, count: int) -> None:
    if not 2 <= count <= len(settings.inputs):
        raise UsageError(f"associate takes 2 to {len(settings.inputs)} catalogs, and was given {count}.")
    if settings.radius is None:
        raise UsageError(
            "Give --radius, such as --radius 15arcsec: several times the largest position error."
        )
    Separation.of(settings)
    if beyond := [name for name in settings.numbered if int(name[-1]) > count]:
        raise UsageError(f"{flag_of(beyond[0])} is for a catalog that is not there: {count} were given.")
    if settings.inputs[0].prior:
        raise UsageError(
            "A prior is about the counterparts. Give --prior2 for the second catalog, and so on."
        )
    if len(settings.completeness) not in (1, count - 1):
        raise UsageError(
            f"--completeness takes one number, or one for each catalog after the first: {count - 1}."
        )
    if len(settings.suffixes) not in (0, count):
        raise UsageError(f"--suffixes takes one for each of the {count} catalogs.")
