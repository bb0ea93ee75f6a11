"""`matchedto`: the nearest rows of a table, found on the fly for a block of rows."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from joiner import sphere
from joiner.pairs import LEFT, RIGHT
from skyjoin import arrays
from skyjoin.bounds import Times
from skyjoin.criteria.contract import Search
from skyjoin.criteria.sky import motion_choice
from skyjoin.criteria.sky.base import Separation
from skyjoin.criteria.sky.radius import WithinRadius
from skyjoin.engine.job import Job
from skyjoin.engine.shuffle import messaging
from skyjoin.engine.shuffle.messaging import Message
from skyjoin.errors import InputError, UsageError
from skyjoin.geometry.contract import Located
from skyjoin.geometry.rows import Rows
from skyjoin.geometry.sky import bodies
from skyjoin.geometry.sky.finder import Finder, sites_of
from skyjoin.io.sources.blocks import Block, TypedBlock
from skyjoin.io.sources.source import Source, Split
from skyjoin.query.parser import FromTable
from skyjoin.query.program import Member, MotionBounds, ProgramStages
from skyjoin.settings import Settings
from skyjoin.tables.search import Partners, Vicinity, nearest_partners
from skyjoin.tables.stored import StoredTable, as_stored
from skyjoin.tables.tiled import ID, KEY
from tiler import healpix, ranges
from tiler.healpix import PIXEL_COUNT

MOTION_BOUNDS = "motions"
"""The name of a stage, and the kind of its reports."""
_MOTION_ADVICE = (
    "Such options are for skyjoin link, whose pairs a query can follow. To match the stored positions, "
    "write nomotion after matchedto."
)


def criterion_for(entry: FromTable, parent: Source, table: Source) -> WithinRadius:
    """The criterion that `xmatch` would use for the two tables. Its scores are in degrees."""
    settings = Settings.of("xmatch", {"no_motion": not entry.applies_motions})
    finders = list(map(Finder, (parent, table), settings.inputs, "12"))
    try:
        dmax_deg = bodies.size_deg(entry.dmax, "dmax", sites_of(finders))
    except UsageError as error:
        raise UsageError(str(error).replace("dmax ", "dmax=")) from None
    try:
        motions = motion_choice.motions_of(settings, finders)
    except UsageError as error:
        raise UsageError(f"{error} {_MOTION_ADVICE}") from None
    return WithinRadius(Search(depth=entry.nmax), Separation(min(dmax_deg, 180.0), per_degree=1.0), motions)


def unused_motions(member: Member) -> list[str]:
    """A warning for each of the two tables that has proper motions which cannot be applied."""
    motions = member.criterion.motions if member.criterion else ()
    return [
        f"{name}: not moved, since {motion.unused}. {_MOTION_ADVICE}"
        for name, motion in zip((member.parent, member.name), motions, strict=False)
        if motion and motion.unused
    ]


def table_moves(member: Member) -> bool:
    """Whether the table that is searched has proper motions, which a prescan must bound."""
    motion = member.criterion.motions[RIGHT] if member.criterion else None
    return bool(motion and motion.speeds)


def floats(column: pa.Array) -> np.ndarray:
    return arrays.numbers(column.cast(pa.float64(), safe=False))


def partners(job: Job, member: Member, block: pa.RecordBatch, present: np.ndarray) -> Iterator[Partners]:
    """The partners of the block's `present` rows. These choose a few at a time, to fit in memory."""
    parent = next(one for one in job.operation(ProgramStages).program.members if one.name == member.parent)
    parent_table, table = (as_stored(job.plan.sources[one.source]) for one in (parent, member))
    criterion = member.criterion
    assert criterion
    names = (KEY, ID, *_columns_read(parent_table, criterion, LEFT))
    parent_rows = pa.record_batch({name: block[parent.slot(name)] for name in names})
    keys = arrays.numbers(parent_rows[KEY].fill_null(0))
    placed = present[keys[present] < PIXEL_COUNT]
    pairs_held = job.plan.budget.pairs_held // 4
    rows_at_once = max(1, pairs_held // min(member.nmax, table.id_count + 1))
    for start in range(0, len(placed), rows_at_once):
        places = placed[start : start + rows_at_once]
        choosers, vicinity = _located(parent_table, parent_rows.take(places), criterion, LEFT), Vicinity()
        vicinity.add_rows(
            healpix.finest_pixels(choosers["ra"], choosers["dec"]), _reach_deg(member, choosers)
        )
        candidates = _candidates(job, table, vicinity, criterion)
        best = nearest_partners(choosers, candidates, criterion, member.nmax, pairs_held)
        yield best._replace(row=places[best.row])


def _reach_deg(member: Member, choosers: Rows) -> np.ndarray | float:
    """How far from each chooser its partners can be stored."""
    assert member.criterion
    bounds = member.motion_bounds
    reach_deg = (
        member.criterion.separation.limit_deg + bounds.shift_deg + member.criterion.drift_deg(LEFT, choosers)
    )
    if not bounds.speed_deg_per_year:
        return reach_deg
    years = np.maximum(choosers["epoch"] - bounds.first_year, bounds.last_year - choosers["epoch"])
    return np.asarray(reach_deg + bounds.speed_deg_per_year * np.nan_to_num(years))


def _candidates(
    job: Job, table: StoredTable, vicinity: Vicinity, criterion: WithinRadius
) -> Iterator[tuple[Rows, np.ndarray]]:
    """The table's rows in the vicinity and within the query's times, with their keys."""
    spans = job.operation(ProgramStages).program.limits.spans
    columns = _columns_read(table, criterion, RIGHT)
    if table.time and spans is not None:
        columns.append(table.time)
    for rows in vicinity.rows_of(table, columns, job.plan.budget.batch_bytes, spans):
        if table.time and spans is not None:
            rows = rows.where(Times(tuple(spans)).contains(floats(rows.batch[table.time])))
        if len(rows.batch):
            yield _located(table, rows.batch, criterion, RIGHT), rows.keys


def _columns_read(table: StoredTable, criterion: WithinRadius, side: int) -> list[str]:
    return [*(table.position or ()), *criterion.columns(side)]


def _stored_positions(table: StoredTable, batch: pa.RecordBatch) -> dict[str, np.ndarray]:
    ra, dec = (floats(batch[name]) for name in table.position or ())
    # A tiny negative angle rounds to 360 the first time.
    return {"ra": ra % 360 % 360, "dec": dec}


def _located(table: StoredTable, batch: pa.RecordBatch, criterion: WithinRadius, side: int) -> Rows:
    """Rows that all have a position, with their proper motions applied as the criterion says."""
    ids, count = arrays.numbers(batch[ID]), len(batch)
    block = TypedBlock(table.schema, ids, np.arange(count), count, [], batch)
    located = criterion.read(
        side, block, Located(dict(_stored_positions(table, batch)), np.ones(count, bool), {})
    )
    if located.faults:
        row, reason = min(located.faults.items())
        raise InputError(f"{table.name_of_row(int(ids[row]))}: {reason}. {_MOTION_ADVICE}")
    return Rows.of(ids, pa.nulls(count), located.positions)


def motion_bounds(job: Job, split: Split, blocks: Iterator[Block]) -> Iterator[Message]:
    """The prescan of a table that moves. It reports the `MotionBounds` of each block."""
    member = next(one for one in job.operation(ProgramStages).program.members if one.source == split.source)
    table, criterion = as_stored(job.plan.sources[split.source]), member.criterion
    assert criterion
    columns = _columns_read(table, criterion, RIGHT)
    for leaf_rows in table.read([table.parts[split.part]], columns, job.plan.budget.block_bytes, ranges.SKY):
        stored, rows = (
            _stored_positions(table, leaf_rows.batch),
            _located(table, leaf_rows.batch, criterion, RIGHT),
        )
        shift_deg = sphere.separation_deg(stored["ra"], stored["dec"], rows["ra"], rows["dec"])
        bounds = MotionBounds(float(shift_deg.max()))
        if "speed" in rows and rows["speed"].any():
            years = rows["epoch"][rows["speed"] > 0]
            bounds = MotionBounds(bounds.shift_deg, rows["speed"].max(), years.min(), years.max())
        yield messaging.report(MOTION_BOUNDS, source=[split.source], bounds=[list(map(float, bounds))])
