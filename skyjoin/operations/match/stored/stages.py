"""The steps of a cross-match with a stored side.

One side is the anchor: a file, or else the side whose rows choose. Each of its rows is in one cell, and the
cell reads the stored rows that are near them. Only a file's rows are shuffled.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from itertools import chain

import numpy as np
import pyarrow as pa

from joiner import sphere
from joiner.pairs import LEFT, RIGHT
from skyjoin import arrays
from skyjoin.criteria.sky.base import SkyCriterion
from skyjoin.engine import locating
from skyjoin.engine.job import Job
from skyjoin.engine.planning import sampling
from skyjoin.engine.shuffle import messaging, spill
from skyjoin.engine.shuffle.messaging import PAIR_KINDS, SIDE_KINDS, Message
from skyjoin.engine.shuffle.spill import Inbox
from skyjoin.geometry.rows import Rows
from skyjoin.io.sources import leaves
from skyjoin.io.sources.blocks import Block
from skyjoin.io.sources.source import Part, Split
from skyjoin.operations.match import join, tile
from skyjoin.operations.match.mode import Mode
from skyjoin.results.description import Description
from tiler import healpix, ranges
from tiler.healpix import PIXEL_COUNT, HealpixTiling


class _Cells:
    """The finer of the stored sides' cells, everywhere. The smallest leaf over a cell sees to it."""

    def __init__(self, job: Job) -> None:
        stored = [side for side in (LEFT, RIGHT) if job.source_of(side).stored]
        self.anchor = job.operation(Mode).owner if len(stored) == 2 else 1 - stored[0]
        tables = [source.stored for source in job.plan.sources if source.stored]
        self.tiling = HealpixTiling(np.unique(np.concatenate([table.cell_starts for table in tables])))
        self.keepers = np.full((len(self.tiling), 2), -1)
        leaves_on_sky = [
            (part.keys[1] - part.keys[0], source_number, number, part.keys)
            for source_number, source in enumerate(job.plan.sources)
            for number, part in enumerate(source.parts)
            if part.keys and part.keys[0] < PIXEL_COUNT
        ]
        for _, source_number, number, keys in sorted(leaves_on_sky, reverse=True):
            self.keepers[slice(*np.searchsorted(self.tiling.starts, keys))] = source_number, number

    def keys_of(self, cell: int) -> np.ndarray:
        return np.array([self.tiling.starts[cell], self.tiling.starts[cell] + self.tiling.sizes[cell]])


_cells_of = lru_cache(maxsize=1)(_Cells)


def stored(job: Job, split: Split, blocks: Iterator[Block]) -> Iterator[Message]:
    cells, source = _cells_of(job), job.plan.sources[split.source]
    keys = source.parts[split.part].keys
    if keys is None:
        yield from tile.each_side(job, split, blocks, partial(_sent_to_cells, cells.tiling))
        return
    sides = [(side, job.plan.sides[side]) for side in job.sides_of(split.source)]
    reads_more = any(side.where or side.region or job.criterion.columns(number) for number, side in sides)
    reads_more |= job.output(Description).aggregation is not None
    if keys[0] >= PIXEL_COUNT or reads_more or job.operation(Mode).plot_share:
        yield from tile.each_side(job, split, blocks, lambda side, rows: iter(()))
    else:
        yield messaging.count(
            **{f"{SIDE_KINDS[side]}_rows": split.stop for side in job.sides_of(split.source)}
        )
    for cell in np.flatnonzero((cells.keepers == (split.source, split.part)).all(axis=1)).tolist():
        if job.source_of(cells.anchor).stored:
            yield from _joined(job, cell, _stored_anchors(job, cells.anchor, cells.keys_of(cell)))
        elif job.operation(Mode).keeps_unmatched(1 - cells.anchor):
            yield Message("meet", cell, "visit", pa.record_batch({"cell": [cell]}))


def _sent_to_cells(tiling: HealpixTiling, side: int, rows: Rows) -> Iterator[Message]:
    home = tiling.place(healpix.finest_pixels(rows["ra"], rows["dec"]), 0.0).home
    return messaging.addressed("meet", SIDE_KINDS[side], home, rows.batch)


def meet(job: Job, key: int, inbox: Inbox) -> Iterator[Message]:
    anchors = map(Rows, inbox[SIDE_KINDS[_cells_of(job).anchor]].chunks(job.plan.budget.block_bytes))
    return _joined(job, key, ((rows, healpix.finest_pixels(rows["ra"], rows["dec"])) for rows in anchors))


def _stored_anchors(job: Job, side: int, keys: np.ndarray) -> Iterator[tuple[Rows, np.ndarray]]:
    return _located(job, side, leaves.overlapping(job.source_of(side).parts, keys), keys)


def _located(
    job: Job, side: int, parts: Iterable[Part], wanted: np.ndarray
) -> Iterator[tuple[Rows, np.ndarray]]:
    """Stored rows with their keys."""
    number, source = job.plan.sides[side].source, job.source_of(side)
    for batch in leaves.read(source, parts, job.columns_read(number), job.plan.budget.block_bytes, wanted):
        block = leaves.block_of(source, batch)
        rows, keys = (
            locating.read(job, number, block, side).sides[0].placed,
            arrays.numbers(batch[leaves.KEY]),
        )
        yield rows, keys if len(rows) == len(keys) else keys[np.isin(block.ids, rows.ids)]


def _partners(job: Job, cell: int, wanted: np.ndarray) -> Iterator[Rows]:
    """A margin that is wide enough stands in for all the leaves around."""
    cells, search_deg = _cells_of(job), job.operation(Mode).search_deg
    side, keys = 1 - cells.anchor, cells.keys_of(cell)
    source = job.source_of(side)
    assert source.stored
    if job.operation(Mode).keeps_unmatched(side):
        wanted = ranges.combined(np.logical_or, wanted, keys)
    if search_deg <= source.stored.margin_deg + ranges.SLACK_DEG:
        parts = leaves.overlapping(source.parts + source.stored.margins, keys)
    else:
        parts = leaves.overlapping(source.parts, wanted)
    for rows, own_keys in _located(job, side, parts, wanted) if len(wanted) else ():
        is_home = ranges.holds(keys, own_keys)
        copied, at_home = ~is_home, np.flatnonzero(is_home)
        for near_edge, _ in cells.tiling.place(own_keys[at_home], search_deg).copies:
            copied[at_home[near_edge]] = True
        yield rows.as_copies(copied, is_home)


def _joined(job: Job, cell: int, anchors: Iterator[tuple[Rows, np.ndarray]]) -> Iterator[Message]:
    """A cell that turns out too large to hold goes through the disk, like any other tile."""
    anchor = _cells_of(job).anchor

    def both_sides() -> Iterator[Message]:
        wanted = ranges.NOTHING
        for rows, keys in anchors:
            wanted = ranges.combined(
                np.logical_or, wanted, ranges.around(keys, job.operation(Mode).search_deg)
            )
            yield Message("", 0, SIDE_KINDS[anchor], rows.batch)
        yield from (
            Message("", 0, SIDE_KINDS[1 - anchor], rows.batch) for rows in _partners(job, cell, wanted)
        )

    messages, held, room_bytes = both_sides(), [], job.plan.budget.held_bytes
    for message in messages:
        held.append(message)
        room_bytes -= message.batch.nbytes
        if room_bytes < 0:
            with spill.sorted_locally(chain(_drained(held), messages), job.scratch) as inboxes:
                yield from chain.from_iterable(join.join(job, key, inbox) for key, inbox in inboxes)
            return
    if held:
        left, right = (
            Rows.joined(
                [one.batch for one in held if one.kind == kind] or [sampling.no_rows(job, side).batch]
            )
            for side, kind in enumerate(PAIR_KINDS)
        )
        held.clear()
        yield from join.join_rows(job, left, right)


def _drained(held: list[Message]) -> Iterator[Message]:
    while held:
        yield held.pop(0)


def extents(job: Job, split: Split, blocks: Iterator[Block]) -> Iterator[Message]:
    """A pass before the match, for the greatest reach, and the farthest that a row moves from its cell."""
    criterion = job.criterion
    assert isinstance(criterion, SkyCriterion)
    for block in blocks:
        for side in job.sides_of(split.source):
            stored_at = job.geometry.locate(side, block)
            places, present, *_ = locating.completed(job, side, block, stored_at)
            rows = Rows.of(block.ids, pa.nulls(len(block)), places)
            reach_deg = criterion.reach_deg(side, rows)
            ends = (one[name] for one in (stored_at.positions, places) for name in ("ra", "dec"))
            shift_deg = sphere.separation_deg(*ends) * bool(job.source_of(side).stored)
            shift_deg += criterion.drift_deg(side, rows)
            reach, shift = (np.max(one * present, initial=0.0) for one in (reach_deg, shift_deg))
            yield messaging.report("extents", side=[side], reach=[reach], shift=[shift])
