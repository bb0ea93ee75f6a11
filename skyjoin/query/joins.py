"""Joining one more table to a block of rows. Its rows are fetched by key, so only what is near is read."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from dedup import ranks
from joiner.boxes import runs_within
from skyjoin import arrays
from skyjoin.engine.job import Job
from skyjoin.io.sources.source import Source
from skyjoin.query import matched_to
from skyjoin.query.program import DIST, ISNULL, NR, Member, ProgramStages
from skyjoin.store.layout.manifest import DISTANCE, OTHER_ID, OTHER_KEY
from skyjoin.store.linking.key_join import equal_pairs
from skyjoin.tables.search import Partners
from skyjoin.tables.stored import as_stored
from skyjoin.tables.tiled import ID, KEY
from tiler import ranges


def slots_of(member: Member, stored: pa.RecordBatch, **added: np.ndarray) -> dict[str, pa.Array]:
    columns = {
        ISNULL: np.zeros(len(stored), bool),
        **added,
        **dict(zip(stored.schema.names, stored.columns, strict=True)),
    }
    return {member.slot(name): values for name, values in columns.items()}


def in_bounds(job: Job, block: pa.RecordBatch) -> np.ndarray:
    """By the first table's position, and the times of the tables that the block has so far."""
    program = job.operation(ProgramStages).program
    position, times = [], []
    for number, member in enumerate(program.members):
        stored = as_stored(job.plan.sources[member.source])
        if number == 0 and program.limits.has_space:
            position = [matched_to.floats(block[member.slot(name)]) for name in stored.position or ()]
        if stored.time in member.columns and member.slot(KEY) in block.schema.names:
            time = matched_to.floats(block[member.slot(str(stored.time))])
            times.append(np.ma.MaskedArray(time, arrays.numbers(block[member.slot(ISNULL)])))
    return program.limits.allow(len(block), position, times)


def joined(job: Job, member: Member, block: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    """The block's rows, each beside its partners in one more table, in batches."""
    source, budget = as_stored(job.plan.sources[member.source]), job.plan.budget
    present = np.flatnonzero(~arrays.numbers(block[f"{member.parent}.{ISNULL}"]))
    block_bytes, matched = _row_bytes(block), np.zeros(len(block), bool)
    limits = job.operation(ProgramStages).program.limits
    checks_time = source.time and any(one.times for one in limits.alternatives)
    find_partners = matched_to.partners if member.pairs_source is None else _linked
    for found in find_partners(job, member, block, present):
        for stored in _read(job, source, member.columns, ranges.of(found.key, found.key + 1)):
            for j, pair in equal_pairs(arrays.numbers(stored[ID]), found.id):
                for run in runs_within(
                    block_bytes[found.row[pair]] + _row_bytes(stored)[j], budget.batch_bytes
                ):
                    own = found.where(pair[run])
                    added = slots_of(member, stored.take(j[run]), **{NR: own.rank, DIST: own.score})
                    wider = _beside(block.take(own.row), added)
                    kept = in_bounds(job, wider) if checks_time else slice(None)
                    matched[own.row[kept]] = True
                    yield wider.filter(kept) if checks_time else wider
    alone = np.flatnonzero(~matched) if member.is_outer else ranges.NOTHING
    for rows in np.array_split(alone, len(alone) * _missing_bytes(source, member) // budget.batch_bytes + 1):
        if len(rows):
            yield _beside(block.take(rows), absent(source, member, len(rows)))


def absent(source: Source, member: Member, rows: int) -> dict[str, pa.Array]:
    """The slots of a table that has no partner to give: all missing, but for ISNULL."""
    types = {name: source.schema.field(name).type for name in (KEY, ID, *member.columns)}
    types = {NR: pa.int64(), DIST: pa.float64()} | types
    missing = {member.slot(name): pa.nulls(rows, kind) for name, kind in types.items()}
    return {member.slot(ISNULL): pa.array(np.ones(rows, bool))} | missing


def _missing_bytes(source: Source, member: Member) -> int:
    return int(pa.record_batch(absent(source, member, 1)).nbytes)


def _row_bytes(batch: pa.RecordBatch) -> np.ndarray:
    return np.broadcast_to(arrays.row_bytes(batch.to_struct_array()), len(batch))


def _beside(block: pa.RecordBatch, slots: dict[str, pa.Array]) -> pa.RecordBatch:
    return pa.record_batch(dict(zip(block.schema.names, block.columns, strict=True)) | slots)


def _read(job: Job, source: Source, columns: tuple[str, ...], wanted: np.ndarray) -> Iterator[pa.RecordBatch]:
    spans = job.operation(ProgramStages).program.limits.spans
    for rows in as_stored(source).rows_in(wanted, columns, job.plan.budget.batch_bytes, spans):
        yield rows.batch


def _linked(job: Job, member: Member, block: pa.RecordBatch, present: np.ndarray) -> Iterator[Partners]:
    """A link keeps each row's pairs together, nearest first."""
    assert member.pairs_source is not None
    keys, ids = (arrays.numbers(block[f"{member.parent}.{name}"].take(present)) for name in (KEY, ID))
    names, last_id, last_rank = (OTHER_KEY, OTHER_ID, DISTANCE), -1, 0
    for pairs in _read(job, job.plan.sources[member.pairs_source], names, ranges.of(keys, keys + 1)):
        owners = arrays.numbers(pairs[ID])
        rank = ranks.ranks_in_runs(owners) + last_rank * (owners == last_id)
        last_id, last_rank = owners[-1], rank[-1]
        for i, j in equal_pairs(ids, owners):
            key, other, distance = (arrays.numbers(pairs[name])[j] for name in names)
            yield Partners(present[i], key, other, distance, rank[j] - 1)
