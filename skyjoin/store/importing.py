"""From any input to a stored table: type its columns, choose cells from a sample, and deal the rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import msgspec

from skyjoin import arrays
from skyjoin.driver import Session
from skyjoin.engine.job import Job
from skyjoin.engine.plan import Plan, Side
from skyjoin.engine.planning import prescan, sampling
from skyjoin.engine.planning.planner import Planned
from skyjoin.engine.runner import Runner
from skyjoin.errors import UsageError
from skyjoin.geometry.sky import bodies
from skyjoin.geometry.sky.columns import SkyColumns
from skyjoin.io.sinks import destination
from skyjoin.io.sources import assembling, opening
from skyjoin.io.sources.source import Source, Split
from skyjoin.operations import reading_options
from skyjoin.settings import Settings
from skyjoin.store import columns, import_stage
from skyjoin.store.layout.commits import Commit
from skyjoin.store.layout.manifest import Table
from skyjoin.store.linking import updates
from skyjoin.store.operation import whole_parts
from skyjoin.store.writes import cells
from skyjoin.store.writes.writing import WriteOperation
from tiler import healpix

_DEFAULT_MARGIN, _WIDEST_MARGIN_DEG = "30arcsec", 1.0
_LEAF_ROWS = 250_000
# Beyond so many cells the shuffle's messages get too small, and tasks divide their cells themselves.
_MOST_FIRST_CELLS = 1024


class Imported(NamedTuple):
    table: Table
    counts: dict[str, int]


def new_table(session: Session, name: str, sites: Sequence[bodies.Site] = ()) -> Table:
    """One with no columns yet."""
    margin_deg = bodies.size_deg(session.settings.margin or _DEFAULT_MARGIN, "--margin", sites)
    if margin_deg > _WIDEST_MARGIN_DEG:
        raise UsageError(f"--margin may be up to {_WIDEST_MARGIN_DEG:g}deg. A match may be wider than it.")
    leaf_rows = session.settings.tile_rows or _LEAF_ROWS
    return Table(name, b"", leaf_rows, leaf_rows, margin_deg=margin_deg)


def table_to_extend(commit: Commit, session: Session, name: str) -> Table | None:
    """Check that the table may be written. None if it starts empty."""
    settings = session.settings
    commit.check_target(name, settings.append, settings.replace)
    if not (settings.append and name in commit.manifest.tables):
        return None
    if source := updates.detections_of(commit.manifest, name):
        raise UsageError(f"{name} holds the objects of {source}. Append to {source}.")
    old = commit.table(name)
    if settings.time not in (None, old.time) or (
        settings.margin
        and new_table(session, name, columns.sites_of(commit.source(old))).margin_deg != old.margin_deg
    ):
        raise UsageError(f"An append keeps the --time and --margin of {name}. To change them, use --replace.")
    return old


def import_into(
    commit: Commit, session: Session, name: str, inputs: Sequence[object], label: str = ""
) -> Imported:
    """`label` is what messages call the inputs, if not by their own name."""
    settings, old = session.settings, table_to_extend(commit, session, name)
    destination.check_writable(settings.rejects, "--rejects")
    options = settings.inputs[0].read_options()
    # A stored table need not have a position, so the first is as good as any.
    options = options if options.table else replace(options, position_columns=None)
    sources = [opening.open_source(given, options, session.space) for given in inputs]
    reading_options.refuse_unused_in_parts(settings, inputs, sources)
    source = assembling.concatenated(sources)
    source = msgspec.structs.replace(source, name=label or source.name)
    destination.refuse_overwriting([settings.rejects], [source])
    commit.notes += [f"{source.name}: {note}" for note in (*source.notes, *source.warnings)]
    session.warnings.extend(f"{source.name}: {warning}" for warning in source.warnings)
    position = columns.position_in(source, settings, old)
    advice = "name their columns with --lon and --lat"
    sites = [bodies.Site(source.name, position.body, position.crs, advice)] if position else []
    table = old or new_table(session, name, sites).but(position_options=settings.inputs[0].position_options())
    [written], counts = _ImportOperation(commit, source, position, table, settings).run(session)
    if name in commit.manifest.tables and (time := commit.table(name).time) and not written.table.time:
        commit.notes.append(f"{name} no longer has a time. It was {time}; --time sets it.")
    commit.manifest.tables[name] = written.table.folder
    updates.follow(commit, session, name, written.touched if old else None)
    return Imported(written.table, dict(counts))


class _ImportOperation(WriteOperation):
    """Deals a source's rows to a table, whose columns and cells a prescan settles first."""

    def __init__(
        self, commit: Commit, source: Source, position: SkyColumns | None, table: Table, settings: Settings
    ) -> None:
        super().__init__(commit, import_stage.Import(), [source], [table])
        self._position, self._time, self.rejects = position, settings.time, settings.rejects

    def opened(self, inputs: Sequence[object], session: Session) -> Plan:
        plan = super().opened(inputs, session)
        return plan.but(sides=(Side(0, self._position),)) if self._position else plan

    def prepare(self, job: Job, splits: list[Split], runner: Runner, explaining: bool) -> Planned:
        [table], [source] = self._tables, job.plan.sources
        # What is text in the table stays text, however much the new values look like numbers.
        texts = [field.name for field in table.columns if arrays.is_text(field.type)] if table.folder else []
        untyped = [name for name in source.schema.names if name not in texts] if source.is_text else []
        plan, splits, rows = prescan.find_types(job, splits, [untyped], runner, numbers_rows=True)
        [source] = plan.sources
        if not table.folder:
            time = self._time or _earlier_time(self._commit, table.name, source)
            table = columns.with_columns(table, source, self._position, time)
            if self._position:
                table = _with_cells(table, Job(plan, job.scratch), rows)
        elif (wider := columns.widened(table, source, self._position)) is not table:
            old = self._commit.source(table)
            plan, splits = plan.but(sources=(source, old)), splits + whole_parts([old], 1)
            table = wider.but(leaves=(), margins=())
        self._tables = [table.but(next_id=table.next_id + rows)]
        job = Job(plan.but(operation=import_stage.Import(table.next_id)), job.scratch)
        return super().prepare(job, splits, runner, explaining)


def _earlier_time(commit: Commit, name: str, source: Source) -> str | None:
    """The time column of the table that is replaced, if the new rows have it too, in any letter case."""
    time = commit.table(name).time if name in commit.manifest.tables else None
    names = [column for column in source.schema.names if time and column.lower() == time.lower()]
    if not names:
        return None
    column = time if time in names else names[0]
    if not columns.takes_numbers(source.schema.field(column).type):
        raise UsageError(
            f"{source.name}: {column!r} is the time of {name}, and must hold numbers. "
            f"Name another with --time, or drop {name} first."
        )
    return str(column)


def _with_cells(table: Table, job: Job, rows: int) -> Table:
    sample = sampling.sample(job, 0)
    fill = cells.fill_of(table, job.source_of(0).memory_bytes / max(rows, 1))
    fills = sample["stands_for"] * min(fill, _MOST_FIRST_CELLS / max(rows, 1))
    tiling = cells.divided(table, healpix.finest_pixels(*import_stage.degrees_of(job, sample)), fills)
    return table.but(cell_starts=tuple(tiling.starts.tolist()))
