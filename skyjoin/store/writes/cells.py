"""The last step of every write: rows are dealt to the cells of their table, and each cell is written anew.

A task hands its files to the driver as messages. So only the driver writes in the database, and a run
resumes.
"""

import tempfile
from collections.abc import Iterator
from dataclasses import KW_ONLY
from functools import cached_property
from itertools import chain
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from skyjoin import arrays
from skyjoin.engine.job import Job
from skyjoin.engine.shuffle import messaging, sorting, spill
from skyjoin.engine.shuffle.messaging import Message
from skyjoin.engine.shuffle.spill import Inbox, Spilled
from skyjoin.io.batches import every_nth
from skyjoin.io.typed_json import plan_value
from skyjoin.store.layout import hats_files
from skyjoin.store.layout.manifest import DISTANCE, OTHER_ID, PAIRS, Leaf, Table
from skyjoin.store.operation import TableStages
from skyjoin.store.writes import wide_rows
from skyjoin.tables import leaves
from skyjoin.tables.stored import StoredTable
from skyjoin.tables.tiled import ID, KEY
from tiler import healpix, ranges
from tiler.healpix import PIXEL_COUNT, HealpixTiling

ROWS, GONE, _RIM = "rows", "gone", "_rim"
LEAF_BYTES = 24_000_000
# A cell is left whole until it is this full, so that a small append does not split it.
_OVERFULL = 1.5
_FINEST_CELL_ORDER = 20


class Rewritten(msgspec.Struct):
    """What became of one cell. None stands for files that stay as they are."""

    keys: tuple[int, int]
    cell_starts: list[int]
    leaves: list[Leaf] | None
    margins: list[Leaf] | None


class Target:
    """A table that a job writes. Its messages have keys of their own, among those of `count` targets."""

    def __init__(self, table: Table, old: StoredTable, number: int, count: int) -> None:
        self.table, self.old, self.number, self.count = table, old, number, count
        is_link = table.arrow_schema == PAIRS.serialize().to_pybytes()
        self.identity = [ID, OTHER_ID] if is_link else [ID]
        self.order = [KEY, ID, DISTANCE, OTHER_ID] if is_link else [KEY, ID]

    @cached_property
    def tiling(self) -> HealpixTiling:
        return HealpixTiling(np.array(self.table.cell_starts))

    def keys_of(self, cell: int) -> tuple[int, int]:
        if cell < len(self.tiling):
            return _keys_of(self.tiling, cell)
        start = PIXEL_COUNT + (cell - len(self.tiling)) * self.table.ids_per_leaf
        return start, start + self.table.ids_per_leaf

    def deal(self, kind: str, batch: pa.RecordBatch) -> Iterator[Message]:
        """`ROWS` are to be added. Of the rows that are `GONE`, keys and identities are enough."""
        for suffix, cells, rows in _placed(self.table, self.tiling, batch):
            sent = wide_rows.packed(rows) if kind == ROWS else rows
            yield from messaging.addressed("cells", kind + suffix, cells * self.count + self.number, sent)


@plan_value
class Write(TableStages):
    """Stages that end in `cells`. The tables have the leaves that they start from, which `old` reads."""

    _: KW_ONLY
    tables: tuple[Table, ...] = ()
    old: tuple[StoredTable, ...] = ()

    @cached_property
    def targets(self) -> list[Target]:
        return [Target(table, self.old[n], n, len(self.tables)) for n, table in enumerate(self.tables)]


def divided(table: Table, keys: np.ndarray, fills: np.ndarray) -> HealpixTiling:
    """Cells in which the sampled rows' `fills` add up to at most 1, and which are wider than the margin."""
    max_order = min(int(healpix.margin_order(table.margin_deg)) - 1, _FINEST_CELL_ORDER)
    return HealpixTiling.balanced(keys, fills, 1, max_order)


def fill_of(table: Table, row_bytes: float) -> float:
    """The share of a leaf that a row takes."""
    return max(1 / table.leaf_rows, row_bytes / LEAF_BYTES)


def _keys_of(tiling: HealpixTiling, cell: int) -> tuple[int, int]:
    return int(tiling.starts[cell]), int(tiling.starts[cell] + tiling.sizes[cell])


def _placed(
    table: Table, tiling: HealpixTiling, batch: pa.RecordBatch
) -> Iterator[tuple[str, np.ndarray, pa.RecordBatch]]:
    """The rows with their own cells, and then with the cells in whose margins they lie."""
    keys = arrays.numbers(batch[KEY])
    cells, on_sky = (
        len(tiling) + (keys - PIXEL_COUNT) // table.ids_per_leaf,
        np.flatnonzero(keys < PIXEL_COUNT),
    )
    home, copies = tiling.place(keys[on_sky], table.margin_deg and table.margin_deg + ranges.SLACK_DEG)
    cells[on_sky] = home
    yield "", cells, batch
    for row, cell in copies:
        row, cell = np.divmod(np.unique((row * len(tiling) + cell)[cell != home[row]]), len(tiling))
        yield _RIM, cell, batch.take(on_sky[row])


def cells(job: Job, key: int, inbox: Inbox) -> Iterator[Message]:
    cell, number = divmod(key, len(job.operation(Write).targets))
    target = job.operation(Write).targets[number]
    keys = target.keys_of(cell)
    changed = [suffix for suffix in ("", _RIM) if inbox[ROWS + suffix] or inbox[GONE + suffix]]
    tiling = _split(job, target, keys, inbox) if inbox[ROWS] and keys[0] < PIXEL_COUNT else None
    smaller: dict[int, tuple[int, int]] = {0: keys}
    if tiling:
        first, stop = np.searchsorted(tiling.starts, keys).tolist()
        changed, smaller = ["", _RIM], {own: _keys_of(tiling, own) for own in range(first, stop)}

    def routed(suffix: str) -> Iterator[Message]:
        for batch in _content(job, target, keys, inbox, suffix):
            whole = [(suffix, np.zeros(len(batch), np.int64), batch)]
            for place, own, rows in _placed(target.table, tiling, batch) if tiling else whole:
                yield from (
                    one for one in messaging.addressed("", ROWS + place, own, rows) if one.key in smaller
                )

    written: dict[str, list[Leaf]] = {suffix: [] for suffix in changed}
    with spill.sorted_locally(chain.from_iterable(map(routed, changed)), job.scratch) as inboxes:
        for own, inbox_here in inboxes:
            for suffix in (suffix for suffix in changed if inbox_here[ROWS + suffix]):
                yield from _file(
                    job, target, smaller[own], suffix, inbox_here[ROWS + suffix], written[suffix]
                )
    report = Rewritten(keys, [start for start, _ in smaller.values()], written.get(""), written.get(_RIM))
    yield messaging.report("rewritten", target=[number], json=[msgspec.json.encode(report)])


def _content(
    job: Job, target: Target, keys: tuple[int, int], inbox: Inbox, suffix: str
) -> Iterator[pa.RecordBatch]:
    """The rows that the cell, or its margin, has from now on."""
    parts = [part for part in (target.old.margins if suffix else target.old.parts) if part.keys == keys]
    block_bytes = job.plan.budget.block_bytes
    for _, batch, _ in target.old.read(parts, target.old.schema.names, block_bytes):
        kept = pa.table({name: batch[name] for name in target.identity} | {"row": np.arange(len(batch))})
        for gone in inbox[GONE + suffix].chunks(block_bytes):
            doomed = pa.table(gone.select(target.identity))
            kept = kept.join(doomed, target.identity, join_type="left anti", use_threads=False)
        yield batch.take(arrays.whole(kept["row"]))
    for batch in inbox[ROWS + suffix].chunks(block_bytes):
        yield wide_rows.unpacked(batch, target.table.schema)


def _split(job: Job, target: Target, keys: tuple[int, int], inbox: Inbox) -> HealpixTiling | None:
    """A tiling in which the cell is divided, if it has grown too large."""
    sampled, fills = [ranges.NOTHING], [np.zeros(0)]
    for batch in filter(len, _content(job, target, keys, inbox, "")):
        fill = fill_of(target.table, batch.nbytes / len(batch))
        places, stands_for = every_nth(len(batch), int(0.001 / fill))
        sampled.append(arrays.numbers(batch[KEY])[places])
        fills.append(np.full(len(places), fill * stands_for))
    is_overfull = sum(map(np.sum, fills)) > _OVERFULL
    return divided(target.table, np.concatenate(sampled), np.concatenate(fills)) if is_overfull else None


def _file(
    job: Job, target: Target, keys: tuple[int, int], suffix: str, spilled: Spilled, written: list[Leaf]
) -> Iterator[Message]:
    budget, time, name = job.plan.budget, target.table.time, hats_files.leaf_path(keys, bool(suffix))
    counts, checksum = [], xxhash.xxh3_64()
    times: list[float | None] = []

    def noted(batch: pa.RecordBatch) -> pa.RecordBatch:
        counts.append(len(batch))
        times.extend(pc.min_max(batch[time]).as_py().values() if time else ())
        return batch

    with tempfile.NamedTemporaryFile(dir=job.scratch) as file:
        batches = sorting.sorted_batches(spilled, target.order, budget.held_bytes, job.scratch)
        leaves.write(target.table.schema, map(noted, batches), Path(file.name))
        while data := file.read(budget.block_bytes):
            checksum.update(data)
            yield messaging.report("file", target=[target.number], path=[name], data=[data])
    known = [float(time) for time in times if time is not None and time == time]
    span = (min(known), max(known)) if known and np.isfinite(known).all() else None
    written.append(Leaf(name, keys, sum(counts), spilled.nbytes, checksum.hexdigest(), span))
