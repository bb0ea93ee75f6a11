"""A query as an operation, on one snapshot of a database."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import msgspec

from skyjoin.driver import Session
from skyjoin.engine.budget import Budget
from skyjoin.engine.job import Job
from skyjoin.engine.plan import Plan, Stage
from skyjoin.engine.planning.planner import Planned
from skyjoin.engine.runner import Runner
from skyjoin.errors import UsageError
from skyjoin.io import storage
from skyjoin.io.sinks import destination
from skyjoin.io.sources.source import Source, Split
from skyjoin.io.typed_json import plan_value
from skyjoin.operations import provenance
from skyjoin.operations.contract import Operation
from skyjoin.query import kernels, matched_to, planning, scan, user_code
from skyjoin.query.planning import Request
from skyjoin.query.program import Member, MotionBounds, ProgramStages
from skyjoin.results import choosing, column_types
from skyjoin.results.formulas import pickled_for_tasks
from skyjoin.runners import registry
from skyjoin.settings import Settings
from skyjoin.store.layout.snapshots import Snapshot
from skyjoin.store.operation import plan_for, whole_parts
from skyjoin.wording import count_of

# What a kernel costs is unknown, so two cells count as enough work to start the workers for.
_LEAST_KERNEL_BYTES = 6_000_000


@plan_value
class Scan(ProgramStages):
    @property
    def stages(self) -> Mapping[str, Stage]:
        first, *later = kernels.STEPS
        return {
            "select": Stage(scan.select),
            matched_to.MOTION_BOUNDS: Stage(matched_to.motion_bounds),
            first: Stage(kernels.first),
            **dict.fromkeys(later, Stage(kernels.later)),
        }


class QueryOperation(Operation):
    def __init__(self, settings: Settings, request: Request, snapshot: Snapshot) -> None:
        super().__init__(settings, input_count=0)
        self._request, self._code_digest = request, ""
        self.query = planning.planned(snapshot, request, choosing.needs_shapes(settings))
        output = self.query.output
        if request.kernels and (output.aggregation or output.order_by or output.limit is not None):
            raise UsageError(
                "Kernels take the place of aggregates, ORDER BY and LIMIT. Leave them out, or call fetch."
            )

    def opened(self, inputs: Sequence[object], session: Session) -> Plan:
        destination.refuse_overwriting([self.settings.output], self.query.sources)
        if session.space.resumes:
            self._code_digest = user_code.digest_of((dict(self._request.functions), self._request.kernels))
        arguments: list[object] = [self._request.text]
        if self._request.bounds is not None:
            arguments += ["--bounds", self._request.bounds]
        return provenance.recorded(self.plan(self.query.sources, session.budget), self.settings, arguments)

    def plan(self, sources: Sequence[Source], budget: Budget) -> Plan:
        """It has only the first table, whose leaves in bounds tell how much work there is."""
        program, first = self.query.program, sources[0]
        if program.kernels and budget.workers > 1:
            weighted = (
                msgspec.structs.replace(part, memory_bytes=max(part.memory_bytes, _LEAST_KERNEL_BYTES))
                for part in first.parts
            )
            first = msgspec.structs.replace(first, parts=tuple(weighted))
        plan = plan_for(Scan(pickled_for_tasks(program), self._code_digest), [first], budget)
        return plan.but(
            steps=kernels.STEPS[: len(program.kernels)] or ("select",),
            output=column_types.declared(plan, self.query.output, self.query.trial_rows),
            reason="Each leaf of the first table reads only the rows of the others that it joins.",
        )

    def splits(self, plan: Plan) -> list[Split]:
        return whole_parts(plan.sources)

    def prepare(self, job: Job, splits: list[Split], runner: Runner, explaining: bool) -> Planned:
        job = job.but(sources=(*job.plan.sources, *self.query.sources[1:]))
        if splits and not explaining:
            job = self._with_motion_bounds(job, runner)
        if splits and registry.kind_of(self.settings).is_cluster:
            # A cluster is sent the local files that splits name. An empty split is no work.
            splits = splits + [
                msgspec.structs.replace(split, stop=0)
                for split in whole_parts(self.query.sources[1:], first_number=1)
                if not storage.is_remote(job.plan.sources[split.source].first_uri)
            ]
        return Planned(job, splits)

    def _with_motion_bounds(self, job: Job, runner: Runner) -> Job:
        """Only a pass over a table that moves can tell how far from a row its partners may be stored."""
        program = self.query.program
        bounds = {one.source: MotionBounds() for one in program.members if matched_to.table_moves(one)}
        splits = (
            [split for split in whole_parts(job.plan.sources) if split.source in bounds] if bounds else []
        )
        if not splits:
            return job
        for message in runner.run(job.but(steps=(matched_to.MOTION_BOUNDS,)), splits):
            for entry in message.batch.to_pylist() if message.kind == matched_to.MOTION_BOUNDS else ():
                bounds[entry["source"]] = bounds[entry["source"]].union(MotionBounds(*entry["bounds"]))
        members = [
            one._replace(motion_bounds=bounds.get(one.source, MotionBounds())) for one in program.members
        ]
        pickled = pickled_for_tasks(program._replace(members=members))
        return job.but(operation=replace(job.operation(Scan), pickled=pickled))

    def warnings(self) -> list[str]:
        return [text for member in self.query.program.members for text in matched_to.unused_motions(member)]

    def facts(self, plan: Plan, counts: Mapping[str, int]) -> list[str]:
        return [f"{count_of(counts.get('written', 0), 'row')} written"]

    def kind_of(self, plan: Plan) -> str:
        return "query"

    def details(self, plan: Plan) -> list[tuple[str, str]]:
        first, *others = self.query.program.members
        read = f"{len(plan.sources[0].parts):,} of {self.query.leaf_count:,} leaves are read"
        lines = [("table", f"{first.name}: {read}{_filters_of(first)}")]
        for member in others:
            how = f"linked to {member.parent}"
            if member.criterion:
                dmax_arcsec = member.criterion.separation.limit_deg * 3600
                how = f"up to {member.nmax} nearest to {member.parent}, within {dmax_arcsec:g} arcsec"
                for side, name in enumerate((member.parent, member.name)):
                    if note := member.criterion.note(side):
                        how += f"; {name}{note}"
            outer = ", outer" if member.is_outer else ""
            lines.append(("join", f"{member.name}: {how}{outer}{_filters_of(member)}"))
        return lines


def _filters_of(member: Member) -> str:
    names = dict.fromkeys(name for condition in member.early_filters for name in condition.names)
    return f"; filtered by {', '.join(names)} before the next join" if names else ""
