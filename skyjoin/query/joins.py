"""Joining one more table to a block of rows. Its rows are fetched by key, so only what is near is read."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dedup import ranks
from joiner.boxes import runs_within
from joiner.pairs import LEFT, Pairs
from skyjoin import arrays
from skyjoin.bounds import Times
from skyjoin.criteria import nearest
from skyjoin.criteria.contract import Search
from skyjoin.criteria.sky.base import Separation
from skyjoin.criteria.sky.radius import WithinRadius
from skyjoin.engine.job import Job
from skyjoin.geometry.rows import Rows
from skyjoin.io.sources import leaves
from skyjoin.io.sources.leaves import ID, KEY
from skyjoin.io.sources.source import Source
from skyjoin.query.program import DIST, ISNULL, NR, Member, ProgramStages
from skyjoin.store.layout.manifest import DISTANCE, OTHER_ID, OTHER_KEY
from skyjoin.store.linking.key_join import equal_pairs
from tiler import ranges
from tiler.healpix import PIXEL_COUNT


class Partners(NamedTuple):
    row: np.ndarray
    """In the block."""
    key: np.ndarray
    id: np.ndarray
    distance_deg: np.ndarray
    rank: np.ndarray

    def where(self, chosen: np.ndarray) -> "Partners":
        return Partners(*(column[chosen] for column in self))


def floats(column: pa.Array) -> np.ndarray:
    return arrays.numbers(column.cast(pa.float64(), safe=False))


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
        stored = job.plan.sources[member.source].stored
        assert stored
        if number == 0 and program.limits.has_space:
            position = [floats(block[member.slot(name)]) for name in stored.position or ()]
        if stored.time in member.columns and member.slot(KEY) in block.schema.names:
            time = floats(block[member.slot(str(stored.time))])
            times.append(np.ma.MaskedArray(time, arrays.numbers(block[member.slot(ISNULL)])))
    return program.limits.allow(len(block), position, times)


def joined(job: Job, member: Member, block: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    source, budget = job.plan.sources[member.source], job.plan.budget
    present = np.flatnonzero(~arrays.numbers(block[f"{member.parent}.{ISNULL}"]))
    block_bytes, matched = _row_bytes(block), np.zeros(len(block), bool)
    checks_time = (
        source.stored
        and source.stored.time
        and any(one.times for one in job.operation(ProgramStages).program.limits.alternatives)
    )
    for found in (_nearest if member.pairs_source is None else _linked)(job, member, block, present):
        for stored in _read(job, source, member.columns, ranges.of(found.key, found.key + 1)):
            for j, pair in equal_pairs(arrays.numbers(stored[ID]), found.id):
                for run in runs_within(
                    block_bytes[found.row[pair]] + _row_bytes(stored)[j], budget.batch_bytes
                ):
                    own = found.where(pair[run])
                    added = slots_of(member, stored.take(j[run]), **{NR: own.rank, DIST: own.distance_deg})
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
    parts = leaves.overlapping(source.parts, wanted)
    return leaves.read(
        source,
        parts,
        columns,
        job.plan.budget.batch_bytes,
        wanted,
        job.operation(ProgramStages).program.limits.spans,
    )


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


def _nearest(job: Job, member: Member, block: pa.RecordBatch, present: np.ndarray) -> Iterator[Partners]:
    """Rows choose a few at a time, so that their partners fit in memory."""
    parent = next(one for one in job.operation(ProgramStages).program.members if one.name == member.parent)
    source, own = job.plan.sources[member.source], job.plan.sources[parent.source].stored
    assert source.stored and source.stored.position and own and own.position
    keys, spans = (
        arrays.numbers(block[parent.slot(KEY)].fill_null(0)),
        job.operation(ProgramStages).program.limits.spans,
    )
    time = source.stored.time if spans is not None else None
    criterion = WithinRadius(
        Search(depth=member.nmax), Separation(min(member.dmax_deg, 180.0), per_degree=1.0)
    )
    present = present[keys[present] < PIXEL_COUNT]
    step = max(1, job.plan.budget.pairs_held // 4 // min(member.nmax, source.stored.id_count + 1))
    for rows in (present[start : start + step] for start in range(0, len(present), step)):
        choosers = _located(block.take(rows), parent.slot(ID), *map(parent.slot, own.position))
        best = Partners._make([ranges.NOTHING] * 5)
        columns = (*source.stored.position, *[time] * bool(time))
        for stored in _read(job, source, columns, ranges.around(keys[rows], member.dmax_deg)):  # type: ignore[arg-type]
            stored = (
                stored.filter(Times(tuple(spans or ())).contains(floats(stored[time]))) if time else stored
            )
            found = criterion.pairs(choosers, _located(stored, ID, *source.stored.position))
            best = _best_of(best, found, stored, member.nmax, job.plan.budget.pairs_held // 4)
        yield best._replace(row=rows[best.row]).where(np.lexsort((best.rank, best.row)))


def _best_of(
    earlier: Partners, found: Iterator[Pairs], stored: pa.RecordBatch, count: int, held: int
) -> Partners:
    """The partners so far are numbered after the stored rows."""
    keys, ids = (
        np.append(arrays.numbers(stored[name]), known)
        for name, known in ((KEY, earlier.key), (ID, earlier.id))
    )
    so_far = Pairs(earlier.row, np.arange(len(stored), len(ids)), earlier.distance_deg)
    (row, partner, distance_deg), rank = nearest.best(chain([so_far], found), LEFT, ids, count, held)
    return Partners(row, keys[partner], ids[partner], distance_deg, rank - 1)


def _located(batch: pa.RecordBatch, ids: str, ra: str, dec: str) -> Rows:
    position = {"ra": floats(batch[ra]) % 360 % 360, "dec": floats(batch[dec])}
    return Rows.of(arrays.numbers(batch[ids]), pa.nulls(len(batch)), position)
