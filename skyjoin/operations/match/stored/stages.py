"""The steps of a cross-match with a stored side.

One side is the anchor: a file, or else the side whose rows choose. Each of its rows is in one cell, and the
cell reads the stored rows that are near them. Only a file's rows are shuffled. A stored row may be read
by several cells, but only its home cell accounts for it: counts it, or reports it as malformed.
"""

import tempfile
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from joiner import sphere
from joiner.pairs import LEFT, RIGHT
from skyjoin.criteria.sky.base import SkyCriterion
from skyjoin.engine import locating
from skyjoin.engine.job import Job
from skyjoin.engine.planning import sampling
from skyjoin.engine.shuffle import messaging, spill
from skyjoin.engine.shuffle.messaging import SIDE_KINDS, Message
from skyjoin.engine.shuffle.spill import Inbox
from skyjoin.expressions import tally
from skyjoin.geometry.rows import Rows
from skyjoin.io.sources.blocks import Block
from skyjoin.io.sources.source import Split
from skyjoin.operations.match import join, tile
from skyjoin.operations.match.mode import Mode
from skyjoin.operations.match.stored.cells import cells_of, stored_sides
from skyjoin.results.aggregates import groups
from skyjoin.results.description import Description
from skyjoin.tables.search import Vicinity
from skyjoin.tables.stored import as_stored
from skyjoin.tables.tiled import LeafRows, TiledTable
from tiler import healpix, ranges
from tiler.healpix import PIXEL_COUNT, HealpixTiling

_THIS_CELL = ""
"""The step of a message whose rows stay in the task, to be joined."""


def stored(job: Job, split: Split, blocks: Iterator[Block]) -> Iterator[Message]:
    """The map step. A file's rows go to their cells, and a leaf's task sees to the cells that it keeps."""
    cells, sides = cells_of(job), job.sides_of(split.source)
    if sides[0] not in stored_sides(job.plan):
        yield from tile.each_side(job, split, blocks, partial(_sent_to_cells, cells.tiling))
        return
    leaf_keys = job.plan.sources[split.source].parts[split.part].keys
    is_unplaced = leaf_keys is not None and leaf_keys[0] >= PIXEL_COUNT
    accounts_for_rows = _accounts_for_each_row(job, split.source)
    if is_unplaced and (accounts_for_rows or any(map(job.operation(Mode).keeps_unmatched, sides))):
        # These rows have no position, so they are only counted, or written as unmatched.
        yield from tile.each_side(job, split, blocks, _sent_nowhere)
        return
    yield from groups.of_no_rows(job)
    if not accounts_for_rows:
        names = ("rows", "unplaced") if is_unplaced else ("rows",)
        yield messaging.count(
            **{f"{SIDE_KINDS[side]}_{name}": split.stop for side in sides for name in names}
        )
    for cell in cells.kept_by(split):
        if cells.anchor_is_stored:
            yield from joined(job, _rows_of_stored_sides(job, cell))
        elif accounts_for_rows or job.operation(Mode).keeps_unmatched(sides[0]):
            # The cell must be read even if no row of the file falls in it.
            yield Message("meet", cell, "visit", pa.record_batch({"cell": [cell]}))


def meet(job: Job, key: int, inbox: Inbox) -> Iterator[Message]:
    """Join a file's rows in one cell with the stored rows near them."""
    return joined(job, _rows_of_file_and_table(job, key, inbox))


def _sent_to_cells(tiling: HealpixTiling, side: int, rows: Rows) -> Iterator[Message]:
    home = tiling.place(healpix.finest_pixels(rows["ra"], rows["dec"]), 0.0).home
    return messaging.addressed("meet", SIDE_KINDS[side], home, rows.batch)


def _sent_nowhere(side: int, rows: Rows) -> Iterator[Message]:
    return iter(())


def to_join(side: int, rows: Rows) -> Message:
    """Rows as `joined` takes them."""
    return Message(_THIS_CELL, 0, SIDE_KINDS[side], rows.batch)


def _accounts_for_each_row(job: Job, source: int) -> bool:
    """Whether every row of a stored source must be read. If not, the sizes of its leaves give its counts."""
    aggregation = job.output(Description).aggregation
    if job.operation(Mode).plot_share or (
        source == 0 and aggregation and aggregation.left_fields is not None
    ):
        return True
    return any(
        job.plan.sides[side].where or job.plan.sides[side].region or job.criterion.columns(side)
        for side in job.sides_of(source)
    )


def _rows_of_file_and_table(job: Job, cell: int, inbox: Inbox) -> Iterator[Message]:
    anchor, vicinity = cells_of(job).anchor, Vicinity()
    for rows in map(Rows, inbox[SIDE_KINDS[anchor]].chunks(job.plan.budget.block_bytes)):
        vicinity.add_rows(healpix.finest_pixels(rows["ra"], rows["dec"]), job.operation(Mode).search_deg)
        yield to_join(anchor, rows)
    yield from _partners(job, cell, vicinity)


def _rows_of_stored_sides(job: Job, cell: int) -> Iterator[Message]:
    cells, vicinity = cells_of(job), Vicinity()
    source = job.plan.sides[cells.anchor].source
    table, columns = as_stored(job.plan.sources[source]), job.columns_read(source)
    is_accounted = _accounts_for_each_row(job, source)
    for leaf_rows in table.rows_in(cells.keys_of(cell), columns, job.plan.budget.block_bytes):
        rows, keys = yield from _located(job, cells.anchor, leaf_rows, is_accounted)
        vicinity.add_rows(keys, job.operation(Mode).search_deg)
        yield to_join(cells.anchor, rows)
    yield from _partners(job, cell, vicinity)


def _partners(job: Job, cell: int, vicinity: Vicinity) -> Iterator[Message]:
    """The other side's rows in the vicinity of a cell's anchors, and the accounts of those at home there."""
    cells, mode = cells_of(job), job.operation(Mode)
    side, cell_keys = 1 - cells.anchor, cells.keys_of(cell)
    source = job.plan.sides[side].source
    # A source that both sides read has been accounted for with the anchors.
    is_accounted = source != job.plan.sides[cells.anchor].source and _accounts_for_each_row(job, source)
    if is_accounted or mode.keeps_unmatched(side):
        vicinity.add_ranges(cell_keys)
    table, columns = as_stored(job.plan.sources[source]), job.columns_read(source)
    for leaf_rows in vicinity.rows_of(table, columns, job.plan.budget.block_bytes, cell=cell_keys):
        portions = [(leaf_rows, False)]
        if is_accounted:
            is_home = ranges.holds(cell_keys, leaf_rows.keys)
            portions = [(leaf_rows.where(is_home), True), (leaf_rows.where(~is_home), False)]
        for portion, is_portion_accounted in portions:
            if len(portion.batch):
                rows, keys = yield from _located(job, side, portion, is_portion_accounted)
                yield to_join(side, _as_copies(job, cell_keys, rows, keys))


def _as_copies(job: Job, cell_keys: np.ndarray, rows: Rows, keys: np.ndarray) -> Rows:
    """Mark the rows that other cells may read too: those from outside this one, and those near its edge."""
    is_home = ranges.holds(cell_keys, keys)
    is_copied, at_home = ~is_home, np.flatnonzero(is_home)
    for near_edge, _ in cells_of(job).tiling.place(keys[at_home], job.operation(Mode).search_deg).copies:
        is_copied[at_home[near_edge]] = True
    return rows.as_copies(is_copied, is_home)


def _located(
    job: Job, side: int, leaf_rows: LeafRows, is_accounted: bool
) -> Generator[Message, None, tuple[Rows, np.ndarray]]:
    """Return the stored rows that pass a side's filters, with their keys. Yield their accounts, if wanted."""
    source = job.plan.sides[side].source
    block = leaf_rows.block(job.plan.sources[source].schema)
    if is_accounted:
        reading = locating.read(job, source, block)
        part = cells_of(job).leaf_numbers[source][leaf_rows.leaf.uri]
        whole_leaf = Split(source, part, 0, leaf_rows.leaf.extent, leaf_rows.leaf.first_id)
        yield from tile.accounted_and_sent(job, whole_leaf, block, reading, _sent_nowhere)
    else:
        # What the filters meet in these rows is counted where the rows are at home.
        with tally.collecting():
            reading = locating.read(job, source, block, side)
    rows, keys = next(one.placed for one in reading.sides if one.side == side), leaf_rows.keys
    return rows, keys if len(rows) == len(keys) else keys[np.isin(block.ids, rows.ids)]


def joined(job: Job, messages: Iterable[Message]) -> Iterator[Message]:
    """Join the rows among a cell's messages, and pass on the other messages.

    A cell that turns out too large to hold goes through the disk, like any other tile.
    """
    held: list[Message] = []
    held_bytes = 0
    spilled: list[Path] = []
    with ExitStack() as folders:

        def spill_held() -> None:
            spilled.append(Path(folders.enter_context(tempfile.TemporaryDirectory(dir=job.scratch)), "rows"))
            spill.write(held, spilled[-1])
            held.clear()

        for message in messages:
            if message.step != _THIS_CELL:
                yield message
                continue
            held.append(message)
            held_bytes += message.batch.nbytes
            if held_bytes > job.plan.budget.held_bytes:
                spill_held()
                held_bytes = 0
        if spilled:
            spill_held()
            yield from _joined_from_disk(job, spilled)
        elif held:
            left, right = (_rows_among(job, held, side) for side in (LEFT, RIGHT))
            held.clear()
            yield from join.join_rows(job, left, right)


def _rows_among(job: Job, messages: list[Message], side: int) -> Rows:
    batches = [message.batch for message in messages if message.kind == SIDE_KINDS[side]]
    return Rows.joined(batches) if batches else sampling.no_rows(job, side)


def _joined_from_disk(job: Job, paths: list[Path]) -> Iterator[Message]:
    indexes = [spill.index_of(path) for path in paths]
    for number, frames in enumerate(indexes):
        frames["file"] = number
    for key, inbox in spill.inboxes(list(map(str, paths)), np.concatenate(indexes)):
        yield from join.join(job, key, inbox)


def extents(job: Job, split: Split, blocks: Iterator[Block]) -> Iterator[Message]:
    """A pass before the match, for the greatest reach, and the farthest that a row moves from its cell."""
    criterion = job.criterion.by_position
    assert isinstance(criterion, SkyCriterion)
    for block in blocks:
        for side in job.sides_of(split.source):
            stored_at = job.geometry.locate(side, block)
            places, present, *_ = locating.completed(job, side, block, stored_at)
            rows = Rows.of(block.ids, pa.nulls(len(block)), places)
            reach_deg = criterion.reach_deg(side, rows)
            ends = (one[name] for one in (stored_at.positions, places) for name in ("ra", "dec"))
            angles_deg = {"reach": reach_deg, "drift": criterion.drift_deg(side, rows), "moved": 0.0}
            if isinstance(job.source_of(side), TiledTable):
                angles_deg["moved"] = sphere.separation_deg(*ends)
            greatest = {name: [np.max(one * present, initial=0.0)] for name, one in angles_deg.items()}
            yield messaging.report("extents", side=[side], **greatest)
