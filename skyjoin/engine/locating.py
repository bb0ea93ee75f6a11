"""From a block of input to located rows, for each side that reads it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from skyjoin.criteria.contract import Attributes, UnusableRowsError
from skyjoin.engine import faults
from skyjoin.engine.job import Job
from skyjoin.engine.shuffle import messaging
from skyjoin.engine.shuffle.messaging import DRIVER, SIDE_KINDS, Message
from skyjoin.expressions.shapes import UnusableShapeError
from skyjoin.geometry.contract import LOST_POSITIONS, OFF_THE_MAP, Located
from skyjoin.geometry.rows import Rows
from skyjoin.geometry.sky.geometry import equatorial
from skyjoin.io.sources.blocks import Block
from skyjoin.io.sources.source import Split

REMARK = "remark "
_CANNOT_PAIR = "with no key or value that a pair could have"


class SideRows(NamedTuple):
    """One side's rows of a block."""

    side: int
    placed: Rows
    unplaced: Rows
    """Rows that can have no partner, since they lack a position or a key."""
    counts: dict[str, int]
    """Of the rows that were filtered out or came with no position, and of those that each remark is about."""


class Reading(NamedTuple):
    sides: list[SideRows]
    faults: dict[int, str]


def read(job: Job, source: int, block: Block, only_side: int | None = None) -> Reading:
    """A row that is malformed for either side is left out of both."""
    sides = job.sides_of(source)
    sides_at = {job.plan.sides[side].position: side for side in reversed(sides)}
    at = {position: job.geometry.locate(side, block) for position, side in sides_at.items()}
    located = {side: completed(job, side, block, at[job.plan.sides[side].position]) for side in sides}
    malformed = {row: reason for side in sides for row, reason in located[side].faults.items()}
    well_formed = np.ones(len(block), bool)
    well_formed[list(malformed)] = False
    outcome = []
    for side in sides if only_side is None else [only_side]:
        positions, present, _, remarks = located[side]
        wanted = _kept_by_filter(job, side, block, well_formed)
        if (own := job.plan.sides[side]).region:
            wanted = wanted & present & own.region.contains(*equatorial(own.position, at[own.position]))
        rows = Rows.of(block.ids, block.payload(job.plan.sides[side].carried), positions)
        placed = rows if (wanted & present).all() else rows.take(np.flatnonzero(wanted & present))
        unplaced = rows.take(np.flatnonzero(wanted & ~present))
        counted = _remarked(remarks, wanted, present)
        counted["filtered"] = well_formed & ~wanted
        counts = {name: int(np.count_nonzero(some)) for name, some in counted.items()}
        if job.plan.criterion and (read := job.criterion.attributes(side, block, wanted & present)):
            counts[REMARK + _CANNOT_PAIR] = int(np.count_nonzero(~read.can_pair))
            placed, unplaced = _with_attributes(placed, unplaced, read)
        outcome.append(SideRows(side, placed, unplaced, counts))
    return Reading(outcome, malformed)


def _with_attributes(placed: Rows, unplaced: Rows, attributes: Attributes) -> tuple[Rows, Rows]:
    """The placed rows gain their attributes, but those that cannot pair go to the unplaced ones."""
    if not attributes.can_pair.all():
        unplaced = Rows.joined([unplaced.batch, placed.batch.filter(~attributes.can_pair)])
    for name, values in attributes.columns.items():
        placed = placed.with_column(name, values)
    if not attributes.can_pair.all():
        placed = placed.take(np.flatnonzero(attributes.can_pair))
    return placed, unplaced


def _remarked(
    remarks: Mapping[str, np.ndarray], wanted: np.ndarray, present: np.ndarray
) -> dict[str, np.ndarray]:
    """The rows that each remark counts, and those that came with no position."""
    counted = {"unplaced": wanted & ~present}
    for phrase, some in remarks.items():
        if phrase in LOST_POSITIONS:
            counted[REMARK + phrase] = some & counted["unplaced"]
            counted["unplaced"] &= ~some
        else:
            counted[REMARK + phrase] = some & wanted & present
    return counted


def _kept_by_filter(job: Job, side: int, block: Block, well_formed: np.ndarray) -> np.ndarray:
    condition = job.filters[side]
    if not condition:
        return well_formed

    def column(name: str) -> pa.Array:
        """A malformed row is reported as that, and so must not make a function fail."""
        values = block.typed(name)
        return (
            values if well_formed.all() else values.take(pa.array(np.arange(len(block)), mask=~well_formed))
        )

    try:
        return np.asarray(well_formed & condition.keeps(column, len(block), block.has_commas))
    except UnusableShapeError as error:
        row_id = int(block.ids[error.args[1]])
        raise UnusableRowsError(f"<{side}>: {error}", row_id, row_id) from None


def completed(job: Job, side: int, block: Block, located: Located) -> Located:
    """With what the criterion reads, in the frame that the sides share."""
    if job.plan.criterion:
        located = job.criterion.read(side, block, located)
    aligned = job.geometry.aligned(side, located)
    return aligned._replace(remarks={**aligned.remarks, OFF_THE_MAP: located.present & ~aligned.present})


def each_side(
    job: Job, split: Split, blocks: Iterator[Block], send: Callable[[SideRows], Iterable[Message]]
) -> Iterator[Message]:
    """The usual map step: locate each block, account for it, and send on each side's rows."""
    for block in blocks:
        reading = read(job, split.source, block)
        yield from accounts(job, split, block, reading)
        for rows in reading.sides:
            yield from send(rows)


def refuse_faults(job: Job, split: Split, block: Block, reading: Reading) -> None:
    if not job.plan.keeps_rejects and (block.faults or reading.faults):
        found = [(fault.line, fault.reason) for fault in block.faults]
        found += [(int(block.lines[row]), reason) for row, reason in reading.faults.items()]
        raise faults.MalformedRowError(split.source, split.part, split.start, *min(found))


def accounts(job: Job, split: Split, block: Block, reading: Reading) -> Iterator[Message]:
    """What the driver needs to know of a block: its counts and its rejected rows."""
    refuse_faults(job, split, block, reading)
    rejected = len(block.faults) + len(reading.faults)
    for side, placed, _, own_counts in reading.sides:
        counts = {
            "rows": len(block) + len(block.faults),
            **own_counts,
            "rejected": rejected,
            **job.geometry.counts(placed),
        }
        yield messaging.count(**{f"{SIDE_KINDS[side]}_{name}": count for name, count in counts.items()})
    if job.plan.keeps_rejects:
        yield messaging.report(
            "lines", source=[split.source], part=[split.part], start=[split.start], lines=[block.line_count]
        )
    if rejected:
        rows = np.array(list(reading.faults), np.int64)
        found = [
            *block.faults,
            *zip(block.lines[rows].tolist(), reading.faults.values(), block.printed(rows), strict=True),
        ]
        yield Message(DRIVER, 0, "rejects", faults.rejects_of(split, *zip(*found, strict=True)))
