"""From a query's text to its program, its output, and the leaves that it reads."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from skyjoin.errors import UsageError
from skyjoin.expressions.operations import FUNCTIONS
from skyjoin.expressions.syntax import ExpressionError, Node
from skyjoin.io.sources.source import Source
from skyjoin.query import functions, joins, limits, output, parser
from skyjoin.query.binding import Binding
from skyjoin.query.output import OPTION, Formulas
from skyjoin.query.program import DIST, NR, Member, Program
from skyjoin.results.output import Output
from skyjoin.store.layout.snapshots import Snapshot
from skyjoin.tables import leaves
from skyjoin.tables.stored import as_stored
from skyjoin.tables.tiled import overlapping
from tiler import ranges

_TRIAL_BYTES, _TRIAL_ROWS = 1 << 20, 256


class Request(NamedTuple):
    """A query as its user asks it."""

    text: str
    functions: Mapping[str, Callable[..., Any]] = {}
    """The user's own."""
    bounds: object = None
    kernels: tuple[tuple[Any, ...], ...] = ()

    def statement(self) -> parser.Statement:
        if not isinstance(self.text, str):
            raise UsageError(f"A query is text, and not {self.text!r:.80}.")
        try:
            return parser.parse(self.text)
        except ExpressionError as error:
            raise error.shown_in(self.text, OPTION) from None


class PlannedQuery(NamedTuple):
    program: Program
    output: Output
    sources: list[Source]
    """The first has only the leaves in bounds, each with the size of what is read of it."""
    leaf_count: int
    """Of the first table, in bounds or not."""
    time: str | None
    """The output column that holds a table's time."""
    trial_rows: pa.RecordBatch
    """Joined rows from which the types of the output's columns can be learnt."""


def planned(snapshot: Snapshot, request: Request, needs_shapes: bool = False) -> PlannedQuery:
    """Check a query against a snapshot, and plan it."""
    statement, within = request.statement(), limits.limits_of(request.bounds)
    formulas = Formulas(request.text, functions.with_own(request.functions))
    try:
        binding = Binding(statement, snapshot, formulas.functions)
        wanted = output.output_of(statement, binding, formulas)
    except ExpressionError as error:
        raise error.shown_in(request.text, OPTION) from None
    first_name, first = next(iter(binding.tables.items()))
    if needs_shapes and first.position:
        position_slots = [f"{first_name}.{name}" for name in first.position]
        binding.used.update(position_slots)
        wanted = output.with_points(wanted, binding, formulas, position_slots)

    time_slots = [f"{name}.{table.time}" for name, table in binding.tables.items() if table.time]
    has_times = any(alternative.times for alternative in within.alternatives)
    if within.has_space and not first.position:
        raise UsageError(f"Bounds on the sky apply to the first table, and {first.name} has no positions.")
    if has_times and not time_slots:
        raise UsageError(
            "Time bounds need a table that was imported with --time, and none in FROM was. Import it again "
            "with --replace --time COLUMN, or test the column in WHERE."
        )

    members = _with_early_filters(binding.members(has_times, within.has_space), binding, formulas)
    program = Program(members, within, within.keys(), request.kernels)
    trees = [*binding.outputs.values(), *binding.order_by, *binding.group_by, binding.where]
    needs_rows = any(_calls_own_function(tree, formulas) for tree in trees if tree)
    time = next(
        (name for name, tree in binding.outputs.items() if tree.kind == "name" and tree.value in time_slots),
        None,
    )
    sources = [_in_bounds(binding.sources[0], program), *binding.sources[1:]]
    trial_rows = _trial_rows(members, binding.sources, needs_rows)
    return PlannedQuery(program, wanted, sources, len(binding.sources[0].parts), time, trial_rows)


def _calls_own_function(tree: Node, formulas: Formulas) -> bool:
    """Whether it calls a function that is not every expression's, and whose type only values can show."""
    called = (str(node.value).rpartition(".")[2] for node in tree.walk() if node.kind == "call")
    return any(formulas.functions.get(name) is not FUNCTIONS.get(name) for name in called)


def _with_early_filters(members: list[Member], binding: Binding, formulas: Formulas) -> list[Member]:
    """Give each table the terms of WHERE that need no later table. WHERE is still tested whole at the end."""
    known, members = output.slot_columns(binding), list(members)
    places = {member.name: place for place, member in enumerate(members)}
    for term in _terms(binding.where) if binding.where else ():
        names = [str(node.value) for node in term.walk() if node.kind in ("name", "call")]
        has_alias = any(name.startswith("#") for name in names)
        # A user's function may count on seeing each row once, and conversions count what they cannot read.
        if has_alias or {"to_number", "to_time"}.intersection(names) or _calls_own_function(term, formulas):
            continue
        place = max((places[name.partition(".")[0]] for name in names if name in known), default=0)
        if place < len(members) - 1:
            filters = (*members[place].early_filters, formulas.of(term, known))
            members[place] = members[place]._replace(early_filters=filters)
    return members


def _terms(condition: Node) -> Iterator[Node]:
    """The parts of a condition that must all be true."""
    if condition.kind == "operator" and condition.value in ("and", "&"):
        for operand in condition.operands:
            yield from _terms(operand)
    else:
        yield condition


def _trial_rows(members: list[Member], sources: list[Source], needs_rows: bool) -> pa.RecordBatch:
    """The first rows of each table side by side, or no rows unless a function `needs_rows`."""
    firsts: dict[str, pa.RecordBatch] = {}
    for member in members if needs_rows else ():
        table = as_stored(sources[member.source])
        if (first_rows := next(table.read(table.parts, member.columns, 1), None)) is not None:
            firsts[member.name] = first_rows.batch
    row_bytes = sum(batch.nbytes // len(batch) for batch in firsts.values())
    rows = min(_TRIAL_BYTES // row_bytes + 1, _TRIAL_ROWS) if firsts else 0
    slots: dict[str, pa.Array] = {}
    for member in members:
        if (batch := firsts.get(member.name)) is None:
            slots |= joins.absent(sources[member.source], member, rows)
        else:
            added = {NR: np.zeros(rows, np.int64), DIST: np.zeros(rows)}
            slots |= joins.slots_of(member, batch.take(np.arange(rows) % len(batch)), **added)
    return pa.record_batch(slots)


def _in_bounds(source: Source, program: Program) -> Source:
    parts = []
    for part in overlapping(source.parts, program.keys):
        assert part.keys
        if leaves.is_in_time(part.times, program.limits.spans):
            edges = ranges.combined(np.logical_and, program.keys, np.array(part.keys))
            share = np.diff(edges)[::2].sum() / (part.keys[1] - part.keys[0])
            parts.append(msgspec.structs.replace(part, memory_bytes=int(part.memory_bytes * share)))
    return msgspec.structs.replace(source, parts=tuple(parts))
