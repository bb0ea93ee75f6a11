"""`matchedto`: the nearest rows of a table, found on the fly for a block of rows."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from skyjoin import arrays
from skyjoin.bounds import Times
from skyjoin.criteria.contract import Search
from skyjoin.criteria.sky.base import Separation
from skyjoin.criteria.sky.radius import WithinRadius
from skyjoin.engine.job import Job
from skyjoin.geometry.rows import Rows
from skyjoin.query.program import Member, ProgramStages
from skyjoin.tables.search import Partners, Vicinity, nearest_partners
from skyjoin.tables.stored import StoredTable, as_stored
from skyjoin.tables.tiled import ID, KEY
from tiler.healpix import PIXEL_COUNT


def floats(column: pa.Array) -> np.ndarray:
    return arrays.numbers(column.cast(pa.float64(), safe=False))


def partners(job: Job, member: Member, block: pa.RecordBatch, present: np.ndarray) -> Iterator[Partners]:
    """The partners of the block's `present` rows. These choose a few at a time, to fit in memory."""
    parent = next(one for one in job.operation(ProgramStages).program.members if one.name == member.parent)
    parent_table, table = (as_stored(job.plan.sources[one.source]) for one in (parent, member))
    criterion = WithinRadius(
        Search(depth=member.nmax), Separation(min(member.dmax_deg, 180.0), per_degree=1.0)
    )
    names = (KEY, ID, *(parent_table.position or ()))
    parent_rows = pa.record_batch({name: block[parent.slot(name)] for name in names})
    keys = arrays.numbers(parent_rows[KEY].fill_null(0))
    placed = present[keys[present] < PIXEL_COUNT]
    pairs_held = job.plan.budget.pairs_held // 4
    rows_at_once = max(1, pairs_held // min(member.nmax, table.id_count + 1))
    for start in range(0, len(placed), rows_at_once):
        places = placed[start : start + rows_at_once]
        choosers, vicinity = _located(parent_table, parent_rows.take(places)), Vicinity()
        vicinity.add_rows(keys[places], member.dmax_deg)
        candidates = _candidates(job, table, vicinity)
        best = nearest_partners(choosers, candidates, criterion, member.nmax, pairs_held)
        yield best._replace(row=places[best.row])


def _candidates(job: Job, table: StoredTable, vicinity: Vicinity) -> Iterator[tuple[Rows, np.ndarray]]:
    """The table's rows in the vicinity and within the query's times, with their keys."""
    spans = job.operation(ProgramStages).program.limits.spans
    columns = list(table.position or ())
    if table.time and spans is not None:
        columns.append(table.time)
    for rows in vicinity.rows_of(table, columns, job.plan.budget.batch_bytes, spans):
        if table.time and spans is not None:
            rows = rows.where(Times(tuple(spans)).contains(floats(rows.batch[table.time])))
        if len(rows.batch):
            yield _located(table, rows.batch), rows.keys


def _located(table: StoredTable, batch: pa.RecordBatch) -> Rows:
    ra, dec = (floats(batch[name]) for name in table.position or ())
    return Rows.of(arrays.numbers(batch[ID]), pa.nulls(len(batch)), {"ra": ra % 360 % 360, "dec": dec})
