"""A plan before the run, and the counts after it, in words."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from skyjoin.criteria.sky.base import SkyCriterion
from skyjoin.driver import STOPPED_AT_LIMIT, Result
from skyjoin.engine.locating import REMARK
from skyjoin.engine.plan import Layout, Plan
from skyjoin.engine.shuffle.messaging import SIDE_KINDS
from skyjoin.operations.contract import Operation
from skyjoin.wording import count_of

_TILES_LISTED = 10
_ASIDES = {
    "unplaced": "without position",
    "filtered": "filtered out",
    "rejected": "rejected",
    "unmatched": "unmatched",
}


class Summary(NamedTuple):
    text: str
    warnings: list[str]
    """What it says that may mean a mistake."""


def _inputs(operation: Operation, plan: Plan) -> list[tuple[str, str]]:
    """A label for each input that is worth a line, and what was made of it."""
    sides, lines = operation.sides_shown(plan), []
    for number, side in enumerate(sides):
        source = plan.sources[side.source]
        has_header = source.is_text and "has no header" not in source.notes
        facts = ["header"] if has_header else []
        facts += [
            *source.notes,
            *source.warnings,
            f"{side.position}{plan.criterion.note(number) if plan.criterion else ''}",
            *operation.notes(number),
        ]
        lines.append(
            (operation.label(number) if len(sides) > 1 else "input", f"{source.name}: {'; '.join(facts)}")
        )
    return lines


def explain(operation: Operation, plan: Plan) -> str:
    kind = operation.kind_of(plan)
    lines = [
        *_inputs(operation, plan),
        *operation.details(plan),
        ("plan", f"{kind}, map-only" if len(plan.steps) == 1 else kind),
        ("why", plan.reason),
    ]
    lines.append(("steps", " → ".join(plan.steps)))
    lines += _tiles(plan.layout) if plan.layout else []
    held_mb = plan.budget.held_bytes / 1e6
    workers = count_of(plan.budget.workers, "worker")
    lines.append(("memory", f"{workers}, each with at most {held_mb:,.0f} MB of rows"))
    return _aligned(lines)


def _tiles(layout: Layout) -> Iterator[tuple[str, str]]:
    grids = np.array(layout.grids)
    loads = np.repeat((np.array(layout.loads) / grids).sum(axis=1), grids.prod(axis=1))
    chunked = sum(grid != (1, 1) for grid in layout.grids)
    yield "tiles", f"{len(layout.grids):,} from {len(layout.tile_of_cell):,} cells; {chunked:,} cut in chunks"
    yield (
        "loads",
        f"{count_of(len(loads), 'task')}; expected rows: mean {loads.mean():,.0f}, most {loads.max():,.0f}",
    )
    for tile in np.argsort(-np.sum(layout.loads, axis=1), kind="stable")[:_TILES_LISTED].tolist():
        (left, right), grid = layout.loads[tile], layout.grids[tile]
        chunks = f", in {grid[0]} × {grid[1]} chunks" if grid != (1, 1) else ""
        yield "", f"tile {tile}: {left:,} left and {right:,} right rows{chunks}"
    for side, live in zip(SIDE_KINDS, layout.live_cells, strict=False):
        if live is not None:
            yield "prune", f"{side} rows are kept only in the {len(live):,} cells that the other side reaches"


def summary(operation: Operation, result: Result, seconds: float) -> Summary:
    """What a run has read and written."""
    plan, counts = result.plan, result.counts
    lines, warnings = [], []
    for kind, side, line in zip(SIDE_KINDS, plan.sides, _inputs(operation, plan), strict=False):
        source, own = plan.sources[side.source], _counts_of(kind, counts)
        asides = [f"{own[name]:,} {phrase}" for name, phrase in _ASIDES.items() if own.get(name)]
        remarks = {
            name.removeprefix(REMARK): own[name]
            for name in sorted(own)
            if name.startswith(REMARK) and own[name]
        }
        asides += [f"{count:,} {phrase}" for phrase, count in remarks.items()]
        lines += [line, ("", ", ".join([f"{count_of(own.get('rows', 0), 'row')} read", *asides]))]
        doubts = [
            *source.warnings,
            *(f"{count_of(count, 'row')} {phrase}" for phrase, count in remarks.items()),
        ]
        if reason := _why_not_moved(plan, SIDE_KINDS.index(kind)):
            doubts.append(f"not moved, since {reason}")
        if own.get("unplaced"):
            doubts.append(f"{count_of(own['unplaced'], 'row')} without position")
        warnings += [f"{source.name}: {doubt}" for doubt in doubts]
    for digit, (kind, side) in enumerate(zip(SIDE_KINDS, plan.sides, strict=False), 1):
        if operation.found_nothing(counts) and (
            hint := side.position.doubt(_counts_of(kind, counts), str(digit))
        ):
            lines.append(("hint", f"{plan.sources[side.source].name}: {hint}"))
            warnings.append(lines[-1][1])
    for hint in operation.hints(plan, counts):
        lines.append(("hint", hint))
        warnings.append(hint)
    facts = operation.facts(plan, counts)
    if counts.get(STOPPED_AT_LIMIT):
        facts.append("stopped at the limit")
    lines += [("result", f"{', '.join(facts)}, in {seconds:.1f} s"), *operation.findings(plan)]
    notes = [*operation.warnings(), *result.notes]
    lines += [("note", note) for note in notes]
    return Summary(_aligned(lines), list(dict.fromkeys(warnings + notes)))


def _why_not_moved(plan: Plan, side: int) -> str | None:
    """Why a side's proper motions were not applied, if it has some."""
    criterion = plan.criterion.by_position if plan.criterion else None
    motion = criterion.motions[side] if isinstance(criterion, SkyCriterion) else None
    return motion.unused if motion else None


def _counts_of(kind: str, counts: Mapping[str, int]) -> dict[str, int]:
    return {
        name.removeprefix(f"{kind}_"): count for name, count in counts.items() if name.startswith(f"{kind}_")
    }


def _aligned(lines: list[tuple[str, str]]) -> str:
    return "\n".join(f"{label:7}{text}" for label, text in lines)
